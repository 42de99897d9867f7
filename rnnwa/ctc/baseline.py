"""The baseline of `--compare` on a CTC matrix: a beam search under the same options as the exact search."""

from collections.abc import Sequence
from functools import reduce
from operator import mul
from typing import Any

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.alphabet import String
from rnnwa.budget import Budget
from rnnwa.ctc.beam import GuidedTrie, PrefixTrie, frame_beam
from rnnwa.errors import LimitError
from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.numbers import Floats
from rnnwa.products.factor import Factor, FactorStepper
from rnnwa.products.rescoring import Rescoring
from rnnwa.products.scopes import of_scope


def decode(logs: Floats, width: int, scope: Scope, factors: Sequence[Factor], budget: Budget) -> list[String]:
    """The best string of the beam, if it ends with any."""
    symbols = logs.shape[1] - 1
    if width * symbols > limits.FRAME_BEAM:
        raise LimitError(f"the width times the tokens is past the limit of {limits.FRAME_BEAM:,}")
    trie = PrefixTrie(symbols)
    if factors or scope != Scope():
        # With no room for more symbols, a word model's bounds hold only the bonuses that have been earned.
        guides = [
            factor.bounds(Scope(max_len=0 if isinstance(factor, Rescoring) else None), budget)
            for factor in factors or [of_scope(Scope(), symbols)]
        ]
        trie = GuidedTrie(symbols, scope, _FactorProduct(guides), budget)
    return frame_beam(logs, trie, width, 1, budget).strings


class _FactorProduct(FactorStepper[list[Any]]):
    """The product of some factors."""

    def __init__(self, parts: list[FactorStepper[Any]]) -> None:
        self._parts = parts

    def start(self) -> list[Any]:
        return [part.start() for part in self._parts]

    def extend(self, state: list[Any], rows: Indices, symbols: Indices) -> list[Any]:
        return [part.extend(own, rows, symbols) for part, own in zip(self._parts, state, strict=True)]

    def weight(self, state: list[Any], rows: Indices) -> WeightArray:
        return reduce(mul, (part.weight(own, rows) for part, own in zip(self._parts, state, strict=True)))

    def upper(self, state: list[Any], rows: Indices, symbols: Indices, floor: float) -> Floats:
        pairs = zip(self._parts, state, strict=True)
        logs = np.array([part.upper(own, rows, symbols, -np.inf) for part, own in pairs])
        return np.asarray(logs.clip(max=1e9).sum(axis=0))

    def keys(self, state: list[Any]) -> None:
        return None
