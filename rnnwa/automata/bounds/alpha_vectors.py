"""Alpha vectors: a few for each length, such that every backward vector lies below one of them.

For an automaton with no negative weight, the largest product of a forward vector with one of them then
bounds each completion, as in the value iteration of Smallwood and Sondik (1973). The set for the next length,
multiplied by each symbol's matrix, is a set for this one. It is kept small by replacing groups of like
vectors by their maximum, and by dropping those that cannot reach the floor after any prefix, which a like
set above the forward vectors shows. Any grouping is sound.

A pass costs about lengths * symbols * states * size² multiplications.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnnwa.algorithms.search.bounds import OutOfRangeError, Scope, children_at_most
from rnnwa.automata.bounds.dense import LOG_2, DenseAutomaton, flushed, raised, row_exponents, stepped
from rnnwa.budget import Budget
from rnnwa.indices import Indices, run_starts
from rnnwa.model import Children, Stepper
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SINGLE_SMALL, SINGLE_UNIT, SLACK, above, below

_PRODUCT_ENTRIES = 1 << 18
_SETTLING_STEPS = 8


class AlphaSet:
    """`vectors` times 2^exponent. All rounding has been upward."""

    def __init__(self, vectors: Floats, exponent: int) -> None:
        bits = math.frexp(vectors.max(initial=0))[1]
        self.vectors = raised(vectors * 2.0**-bits)
        self.exponent = exponent + bits
        self.top: Floats = self.vectors.max(axis=0, initial=0)
        self._singles = _singles(self.vectors)

    def best_products(self, rows: Floats) -> Floats:
        """A bound on the largest product of each row with a member. No entry of a row may be above 2^60."""
        best = np.zeros(len(rows), np.float32)
        rows32, step = _singles(rows), max(64, _PRODUCT_ENTRIES // (len(self.vectors) + 1))
        for first in range(0, len(rows) if len(self.vectors) else 0, step):
            (self._singles @ rows32[first : first + step].T).max(axis=0, out=best[first : first + step])
        return best.astype(np.float64) * np.float64(1 + (rows.shape[1] + 6) * 2 * SINGLE_UNIT)


def _singles(values: Floats) -> np.ndarray:
    """Single precision is twice as quick. Every entry is raised a little, so that no product underflows."""
    singles = values.astype(np.float32)
    singles += np.float32(SINGLE_SMALL)
    return singles


class Backward(NamedTuple):
    """A set for each length of prefix after `first`. The set for `last` also serves greater lengths."""

    sets: dict[int, AlphaSet]
    first: int
    last: int


class AlphaVectors:
    """The sets of one automaton, for the lengths of prefix from the scope's own up to `last`."""

    def __init__(self, automaton: DenseAutomaton, scope: Scope, last: int, tail: Floats | None) -> None:
        """If `last` is no limit, `tail` is the logarithm of a vector for every length from there on."""
        self._automaton, self._scope, self._last, self._tail = automaton, scope, last, tail
        self._backward: dict[int, AlphaSet] = {}

    def build(self, size: int, floor: float, budget: Budget) -> "Backward":
        """A set of `size` vectors for each length. They bound only the strings that may reach `floor`."""
        transitions = self._automaton.transitions.sizes
        first, work = len(self._scope.prefix), size * size * len(transitions) * transitions.shape[1] / 10
        forward = {
            first: AlphaSet(self._automaton.start.sizes[None] * self._up, self._automaton.start.exponent)
        }
        for length in range(first + 1, self._last + 1):
            budget.spend(work)
            spread = self._spread(forward[length - 1], transitions, may_stop=False)
            forward[length] = _reduced(
                spread, size if self._backward else 1, self._backward.get(length), floor
            )
        backward, backwards = {}, np.ascontiguousarray(transitions.transpose(0, 2, 1))
        alphas = self._last_set(size, backwards)
        for length in range(self._last, first, -1):
            budget.spend(work)
            backward[length] = alphas
            if length - 1 > first:
                spread = self._spread(alphas, backwards, may_stop=length - 1 >= self._scope.min_len)
                alphas = _reduced(spread, size, forward[length - 1], floor)
        self._backward = backward
        return Backward(backward, first, self._last)

    @property
    def _up(self) -> float:
        return 1 + 2 * self._automaton.error

    def _last_set(self, size: int, backwards: Floats) -> AlphaSet:
        if self._tail is None:
            return AlphaSet(self._automaton.final.sizes[None] * self._up, self._automaton.final.exponent)
        powers = above(self._tail[self._automaton.states] / LOG_2)
        exponent = math.ceil(powers.max())
        alphas = AlphaSet(np.exp2(np.maximum(above(powers - exponent), -1000))[None] * self._up, exponent)
        # This set serves every greater length, so any state may be reached and nothing may be dropped.
        anywhere = AlphaSet(np.ones_like(alphas.vectors), 0)
        for _ in range(_SETTLING_STEPS):
            alphas = _reduced(self._spread(alphas, backwards, may_stop=True), size, anywhere, -math.inf)
        return alphas

    def _spread(self, alphas: AlphaSet, matrices: Floats, may_stop: bool) -> AlphaSet:
        """The set one symbol further on, with a vector for each member and symbol."""
        vectors = (alphas.vectors @ matrices).reshape(-1, matrices.shape[1]) * self._up
        parts = [(vectors, alphas.exponent + self._automaton.transitions.exponent)]
        if may_stop:
            parts.append((self._automaton.final.sizes[None] * self._up, self._automaton.final.exponent))
        exponent = max((power for part, power in parts if part.any()), default=0)
        # A part that is far smaller than the other is raised, lest it underflow.
        shifted = [part * 2.0 ** min(0, max(power - exponent, -400)) for part, power in parts]
        return AlphaSet(np.concatenate(shifted), exponent)


def _reduced(alphas: AlphaSet, size: int, opposite: AlphaSet | None, floor: float) -> AlphaSet:
    """At most `size` vectors that lie above those which may reach `floor` with a member of `opposite`."""
    if opposite is None:
        return AlphaSet(alphas.top[None], alphas.exponent)
    vectors = alphas.vectors
    least = math.exp(min(700, float(-above((alphas.exponent + opposite.exponent) * LOG_2 - floor, 1e-6))))
    vectors = vectors[vectors @ opposite.top > least]
    scores = opposite.best_products(vectors)
    order = np.argsort(-scores)[: np.count_nonzero(scores > least)]
    vectors = vectors[order]
    if len(vectors) > size:
        groups = _groups(vectors * opposite.top, size)
        order = np.argsort(groups, kind="stable")
        vectors = np.maximum.reduceat(vectors[order], run_starts(groups[order]), axis=0)
    return AlphaSet(vectors, alphas.exponent)


def _groups(points: Floats, count: int) -> Indices:
    """For each point, the seed nearest in direction. Seeds are denser among the first, best points."""
    directions = points / points.max(axis=1, keepdims=True)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    directions -= directions.mean(axis=0)  # or single precision would lose the differences
    singles = (directions * (np.abs(directions) > 1e-15)).astype(np.float32)
    places = np.arange(count)
    seeds = singles[places + ((len(points) - count) * (places / count) ** 1.3).astype(np.int64)]
    halves = (seeds * seeds).sum(axis=1) / 2
    parts = np.array_split(singles, len(points) * count // _PRODUCT_ENTRIES + 1)
    return np.concatenate([(part @ seeds.T - halves).argmax(axis=1) for part in parts])


@dataclass(frozen=True)
class _Vectors:
    lower: Floats
    """(batch, states): forward vectors over 2^exponent, with entries that could underflow flushed."""
    upper: Floats
    """The same, with those entries raised."""
    exponents: Floats
    steps: int

    def __len__(self) -> int:
        return len(self.upper)

    @property
    def nbytes(self) -> int:
        return 2 * self.upper.nbytes + self.exponents.nbytes


class AlphaStepper(Stepper[_Vectors]):
    """Dense forward vectors, all of whose children are bounded by a few matrix products."""

    def __init__(self, automaton: DenseAutomaton, backward: Backward) -> None:
        super().__init__(Intervals(), len(automaton.transitions.values))
        self._automaton, self._backward = automaton, backward
        self._lower_transitions = flushed(automaton.transitions.values)
        self._side_by_side = np.concatenate(list(automaton.transitions.sizes), axis=1)
        self.most_rows = max(1, (1 << 21) // self._side_by_side.shape[1])
        self.batch = min(1024, self.most_rows)
        self.out_of_range = False
        """Whether it has raised `OutOfRangeError`."""

    def start(self) -> _Vectors:
        start = self._automaton.start
        return _Vectors(flushed(start.values[None]), start.sizes[None], np.array([float(start.exponent)]), 0)

    def extend(self, state: _Vectors, rows: Indices, symbols: Indices) -> _Vectors:
        transitions = self._automaton.transitions
        lower = stepped(state.lower[rows], self._lower_transitions, symbols)
        upper = stepped(state.upper[rows], transitions.sizes, symbols)
        bits = row_exponents(upper)
        factors = np.ldexp(1.0, -bits)
        exponents = state.exponents[rows] + bits[:, 0] + transitions.exponent
        return _Vectors(flushed(lower * factors), raised(upper * factors), exponents, state.steps + 1)

    def weight(self, state: _Vectors, rows: Indices) -> LogBounds:
        final, exponents = self._automaton.final, state.exponents[rows]
        lower, upper = (state.lower @ flushed(final.values))[rows], (state.upper @ final.sizes)[rows]
        if upper.any() and (lower < upper / 2)[np.argmax(np.log2(upper) + exponents)]:
            self.out_of_range = True  # the raised entries have come to matter
            raise OutOfRangeError
        scales, error = (exponents + final.exponent) * LOG_2, self._error(state)
        return LogBounds(
            below(below(np.log(lower)) + below(scales), error),
            above(above(np.log(upper)) + above(scales), error),
        )

    def children(self, state: _Vectors, floor: float = -np.inf) -> Children:
        sets, first, last = self._backward
        alphas, (size, states) = sets[min(first + state.steps + 1, last)], state.upper.shape
        children = (state.upper @ self._side_by_side).reshape(-1, states)
        scales = (state.exponents + self._automaton.transitions.exponent + alphas.exponent) * LOG_2
        products = (children @ alphas.top).reshape(size, -1)
        if len(alphas.vectors) > 1:
            close = np.flatnonzero(products > np.exp(floor - 1e-3 - scales)[:, None])
            products.flat[close] = np.minimum(products.flat[close], alphas.best_products(children[close]))
        return children_at_most(above(above(np.log(products)) + above(scales)[:, None], self._error(state)))

    def _error(self, state: _Vectors) -> float:
        return 2 * (state.steps + 3) * self._automaton.error + SLACK
