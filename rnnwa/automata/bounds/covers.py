"""Covers: a few vectors for each length, such that every backward vector lies below one of them.

For a non-negative automaton the largest product of a forward vector with a member then bounds each
completion. A cover of the next length, multiplied by each symbol's matrix, is a cover of this one. It is
kept small by replacing groups of like vectors by their maximum, and by dropping those that cannot reach
the floor after any prefix, which a cover of the forward vectors shows. Any grouping is sound.

A pass costs about lengths * symbols * states * size² multiplications.
"""

import math

import numpy as np

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.automata.bounds.dense import LOG_2, DenseAutomaton, raised
from rnnwa.budget import Budget
from rnnwa.indices import Indices, run_starts
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import above

_SINGLE_SMALLEST = 2.0**-60
_PRODUCT_ENTRIES = 1 << 18
_SETTLING_STEPS = 8


class Cover:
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
        return best.astype(np.float64) * np.float64(1 + (rows.shape[1] + 6) * 2.0**-23)


def _singles(values: Floats) -> np.ndarray:
    """Single precision is twice as quick. Every entry is raised a little, so that no product underflows."""
    singles = values.astype(np.float32)
    singles += np.float32(_SINGLE_SMALLEST)
    return singles


class Covers:
    """The covers of one automaton, for the lengths of prefix from the scope's own up to `last`."""

    def __init__(self, automaton: DenseAutomaton, scope: Scope, last: int, tail: Floats | None) -> None:
        """If `last` is no limit, `tail` is the logarithm of a vector for every length from there on."""
        self._automaton, self._scope, self.last, self._tail = automaton, scope, last, tail
        self.backward: dict[int, Cover] = {}

    def build(self, size: int, floor: float, budget: Budget) -> None:
        """Make covers of `size` vectors. They bound only the strings that may reach `floor`."""
        transitions = self._automaton.transitions.sizes
        first = len(self._scope.prefix)
        forward = {first: Cover(self._automaton.start.sizes[None] * self._up, self._automaton.start.exponent)}
        for length in range(first + 1, self.last + 1):
            budget.check()
            spread = self._spread(forward[length - 1], transitions, may_stop=False)
            forward[length] = _reduced(spread, size if self.backward else 1, self.backward.get(length), floor)
        backward, backwards = {}, np.ascontiguousarray(transitions.transpose(0, 2, 1))
        cover = self._last_cover(size, backwards)
        for length in range(self.last, first, -1):
            budget.check()
            backward[length] = cover
            if length - 1 > first:
                spread = self._spread(cover, backwards, may_stop=length - 1 >= self._scope.min_len)
                cover = _reduced(spread, size, forward[length - 1], floor)
        self.backward = backward

    @property
    def _up(self) -> float:
        return 1 + 2 * self._automaton.error

    def _last_cover(self, size: int, backwards: Floats) -> Cover:
        if self._tail is None:
            return Cover(self._automaton.final.sizes[None] * self._up, self._automaton.final.exponent)
        powers = above(self._tail[self._automaton.states] / LOG_2)
        exponent = math.ceil(powers.max())
        cover = Cover(np.exp2(np.maximum(above(powers - exponent), -1000))[None] * self._up, exponent)
        # This cover serves every greater length, so any state may be reached and nothing may be dropped.
        anywhere = Cover(np.ones_like(cover.vectors), 0)
        for _ in range(_SETTLING_STEPS):
            cover = _reduced(self._spread(cover, backwards, may_stop=True), size, anywhere, -math.inf)
        return cover

    def _spread(self, cover: Cover, matrices: Floats, may_stop: bool) -> Cover:
        """A cover one symbol further on, with a vector for each member and symbol."""
        vectors = (cover.vectors @ matrices).reshape(-1, matrices.shape[1]) * self._up
        parts = [(vectors, cover.exponent + self._automaton.transitions.exponent)]
        if may_stop:
            parts.append((self._automaton.final.sizes[None] * self._up, self._automaton.final.exponent))
        exponent = max((power for part, power in parts if part.any()), default=0)
        # A part that is far smaller than the other is raised, lest it underflow.
        shifted = [part * 2.0 ** min(0, max(power - exponent, -400)) for part, power in parts]
        return Cover(np.concatenate(shifted), exponent)


def _reduced(cover: Cover, size: int, opposite: Cover | None, floor: float) -> Cover:
    """At most `size` vectors that cover those which may reach `floor` with a member of `opposite`."""
    if opposite is None:
        return Cover(cover.top[None], cover.exponent)
    vectors = cover.vectors
    least = math.exp(min(700, float(-above((cover.exponent + opposite.exponent) * LOG_2 - floor, 1e-6))))
    vectors = vectors[vectors @ opposite.top > least]
    scores = opposite.best_products(vectors)
    order = np.argsort(-scores)[: np.count_nonzero(scores > least)]
    vectors = vectors[order]
    if len(vectors) > size:
        groups = _groups(vectors * opposite.top, size)
        order = np.argsort(groups, kind="stable")
        vectors = np.maximum.reduceat(vectors[order], run_starts(groups[order]), axis=0)
    return Cover(vectors, cover.exponent)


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
