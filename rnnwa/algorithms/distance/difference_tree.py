"""The tree of |A - B|, for the search driver.

A search tree bounds the positive part of a model, so A - B is written as a sum of positive parts with
signs: P - N. Below any prefix, |P - N| is at most the larger of the bounds on P and on N.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rnnwa.algorithms.distance.members import Member, Share
from rnnwa.algorithms.search.bounds import Candidates, Children, Prefixes, Tree, every_child
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, above, below, log_plus_above


class Term(NamedTuple):
    member: Member[Tree[Any]]
    side: int
    """0 for a term of P, and 1 for a term of N."""


@dataclass(frozen=True)
class _Batch:
    shares: list[Share]
    size: int


class DifferenceTree(Tree[_Batch]):
    def __init__(self, terms: list[Term], symbols: int) -> None:
        self._terms, self._symbols = terms, symbols
        self.block = min(*(term.member.tree.block for term in terms), max(1, 2**20 // (symbols + 1)))
        self.beam = min(self.beam, self.block)

    def root(self) -> _Batch:
        return _Batch([term.member.root() for term in self._terms], 1)

    def extend(self, state: _Batch, rows: Indices, prefixes: Prefixes) -> _Batch:
        pairs = zip(self._terms, state.shares, strict=True)
        return _Batch([term.member.extend(share, rows, prefixes) for term, share in pairs], len(rows))

    def _live(self, state: _Batch) -> list[tuple[Term, Share]]:
        return [pair for pair in zip(self._terms, state.shares, strict=True) if len(pair[1].rows)]

    def weigh(self, state: _Batch) -> Candidates:
        lower, upper = np.full((2, 2, state.size), -np.inf)
        for (member, side), share in self._live(state):
            found = member.tree.weigh(share.state)
            rows = share.rows[found.rows]
            lower[side, rows] = below(np.logaddexp(lower[side, rows], np.fmax(found.lower, -np.inf)), SLACK)
            upper[side, rows] = log_plus_above(upper[side, rows], np.fmin(found.upper, np.inf))
        rows = np.flatnonzero(upper.max(axis=0) > -np.inf)
        lower, upper = lower[:, rows], upper[:, rows]
        least, most = _excess(lower, upper[::-1], -1), _excess(upper, lower[::-1], 1)
        return Candidates(rows, below(least, SLACK).max(axis=0), above(most, SLACK).max(axis=0))

    def branch(self, state: _Batch, prefixes: Prefixes, floor: float) -> Children:
        bounds = np.full((2, state.size, self._symbols), -np.inf)
        for (member, side), share in self._live(state):
            children = member.tree.branch(share.state, share.prefixes, -np.inf)  # the terms add up
            places = side, share.rows[children.rows], member.symbols[children.symbols]
            bounds[places] = log_plus_above(bounds[places], np.fmin(children.bounds, np.inf))
        return every_child(bounds.max(axis=0))

    def bytes_held(self, state: _Batch) -> int:
        return sum(
            term.member.tree.bytes_held(share.state) + share.prefixes.nbytes
            for term, share in self._live(state)
        )


def _excess(first: Floats, second: Floats, direction: int) -> Floats:
    """The logarithm of the positive part of e^first - e^second, with the rounding on the given side."""
    share = np.log(np.fmax(direction * SLACK - np.expm1(second - first), 0))
    logs = first + (above if direction > 0 else below)(share, SLACK)
    return np.where(np.isinf(first), first, logs)
