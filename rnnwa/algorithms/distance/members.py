"""One model's tree of prefixes, followed in step with another's over the union of their alphabets."""

from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from rnnwa.algorithms.search.bounds import SYMBOL, Prefixes, last_symbols
from rnnwa.algorithms.union import positions
from rnnwa.alphabet import UNKNOWN, Alphabet
from rnnwa.indices import Indices


class Steps(Protocol):
    """The part of `Tree` that makes batches."""

    block: int

    def root(self) -> Any: ...
    def extend(self, state: Any, rows: Indices, prefixes: Prefixes) -> Any: ...


Inner = TypeVar("Inner", bound=Steps)


@dataclass(frozen=True)
class Share:
    """The prefixes of a batch that a model can read. It gives 0 to all that follows the others."""

    state: Any
    """None if there are none."""
    prefixes: Prefixes
    """In the model's own alphabet."""
    rows: Indices
    """Where they stand in the whole batch, in increasing order."""


class Member(Generic[Inner]):
    def __init__(self, tree: Inner, own: Alphabet, union: Alphabet) -> None:
        self.tree = tree
        self.symbols = positions(own, union)
        """Where each of the model's symbols stands in the union."""
        self._own_symbols = positions(union, own)

    def root(self) -> Share:
        return Share(self.tree.root(), np.zeros((1, 0), SYMBOL), np.zeros(1, np.int64))

    def extend(self, share: Share, rows: Indices, prefixes: Prefixes) -> Share:
        readable = np.isin(rows, share.rows) & (self._own_symbols[last_symbols(prefixes)] != UNKNOWN)
        own = self._own_symbols[prefixes[readable]].astype(SYMBOL)
        parents = np.searchsorted(share.rows, rows[readable])
        state = self.tree.extend(share.state, parents, own) if len(own) else None
        return Share(state, own, np.flatnonzero(readable))
