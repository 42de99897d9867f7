"""The softmax over a large vocabulary, by one matrix product and with one error bound for each prefix.

Let the last layer's state h be within r of m, entry by entry, and let z = W h + b be the true logits. The
product of the rounded W, m and b has n + 1 terms, so with γ = `dot_error(n + 4)` the Cauchy-Schwarz
inequality puts every computed logit within

    e = max ‖W_j‖ (‖r‖ + γ ‖m‖) + γ max |b_j|

of z_j. Moving every logit by at most e moves the logarithm of any sum of their exponentials by at most e.
So no interval product is needed, and single precision is enough to prune with.
Cost: one product and one exponential for each prefix and symbol. The logits are not kept.
Source: Higham, Accuracy and Stability of Numerical Algorithms (2002), section 3.1.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rnnwa.indices import Indices
from rnnwa.model import Children, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, Array, WeightArray
from rnnwa.numeric.blas import product
from rnnwa.numeric.cells import Memory
from rnnwa.numeric.intervals import SUM_UP, Interval, Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.rounding import LIBRARY_ULPS, SINGLE_UNDERFLOW, SLACK, dot_error
from rnnwa.numeric.threads import blas_threads, map_on_threads
from rnnwa.recurrent.layers import Recurrence
from rnnwa.recurrent.model import RUN_STEPS
from rnnwa.spec.records import NetworkSpec

_GROUP = 64
"""This many exponentials are summed in the layer's own precision, and those sums are added in doubles."""
_ENTRIES, _CACHED = 1 << 21, 1 << 17
"""About how many logits are made at once, and how many of their exponentials."""
_LEAST_SHARED = 96
"""Fewer rows than this are not shared between threads."""
_OVERFLOW = 1e30
"""No sum overflows if the sizes of its terms add up to less than this."""
_MODEST = 20.0
"""If the logarithm of a row's total is within this of 0, its exponentials need no shift."""


class Softmax(NamedTuple):
    """Some rows' logits as they were computed, reduced to what a search needs."""

    totals: Floats
    """(batch,): the logarithm of the sum of the exponentials of all logits."""
    rows: Indices
    symbols: Indices
    logits: Floats
    """The logits of the children that were kept."""
    rest: Floats
    """(batch,): as `totals`, over the symbols that were left out. Underflow does not lower it."""


class OutputLayer:
    def __init__(self, spec: NetworkSpec, dtype: type[np.floating[Any]]) -> None:
        (size, units), self._unit = spec.prediction.shape, float(np.finfo(dtype).epsneg)
        self._end = size - 1
        self._width = size + -size % _GROUP
        self._weights = _nearest(spec.prediction)
        self._table = np.zeros((units + 1, self._width), dtype)
        """A column for each symbol, with its bias last. The padding has logits of minus infinity."""
        for first in range(0, size, _GROUP):  # a large matrix is transposed several times sooner in pieces
            piece = self._weights[first : first + _GROUP]
            self._table[:-1, first : first + len(piece)] = piece.T
        self._table[-1, :size], self._table[-1, size:] = _nearest(spec.prediction_bias), -np.inf
        self.norm = _norms(self._table[:-1].T).max() * (1 + 4 * self._unit)
        self._bias = float(np.abs(self._table[-1, :size]).max()) * (1 + 4 * self._unit)

    def error(self, states: Interval) -> Floats:
        """How far a row's computed logits, and the logarithms of `softmax`, can be from the true ones."""
        gamma, sizes = dot_error(states.shape[1] + 4, self._unit), _norms(states.middle)
        products = self.norm * sizes + self._bias
        error = self.norm * _norms(states.radius) + gamma * products
        error += SINGLE_UNDERFLOW * (1 + sizes + self.norm) * (states.shape[1] + 4)
        # A shifted logit is rounded once more, and the sums have the errors of `exp` and of adding.
        error += 4 * self._unit * products + dot_error(_GROUP + 2 * LIBRARY_ULPS, self._unit)
        error += (self._width / _GROUP + products + 100) * SLACK
        return np.where(np.maximum(products, sizes) < _OVERFLOW, error * SUM_UP, np.inf)

    def logits(self, states: Array, symbols: Indices) -> Floats:
        """One logit for each row."""
        weights = self._weights[symbols].astype(self._table.dtype, copy=False)
        logits: Floats = np.einsum("ij,ij->i", states, weights, dtype=np.float64) + self._table[-1, symbols]
        return logits

    def totals(self, states: Array) -> Floats:
        """Those of `softmax`, from blocks of logits that stay in the cache and need no shift in most rows."""
        shared = len(states) >= _LEAST_SHARED and blas_threads() > 1
        parts = map_on_threads(self._sums, np.array_split(states, 2)) if shared else [self._sums(states)]
        totals: Floats = np.log(np.concatenate(parts))
        if len(extreme := np.flatnonzero((totals < -_MODEST) | (totals == np.inf))):
            totals[extreme] = self.softmax(states[extreme]).totals
        return totals

    def _sums(self, states: Array) -> Floats:
        inputs, sums = self._inputs(states), np.zeros(len(states))
        size = max(_CACHED // max(len(states), 1) // _GROUP, 8) * _GROUP
        for first in range(0, self._width, size):
            sums += _group_sums(product(inputs, self._table[:, first : first + size])).sum(axis=1)
        return sums

    def _inputs(self, states: Array) -> Array:
        """The states in the layer's precision, each with a 1 for the bias."""
        inputs = np.ones((len(states), len(self._table)), self._table.dtype)
        inputs[:, :-1] = states
        return inputs

    def softmax(self, states: Array, least: Floats | None = None) -> Softmax:
        """The symbols are kept whose computed log-probability is not below `least`. By default none is."""
        bars = np.full(len(states), np.inf) if least is None else least
        if len(states) < _LEAST_SHARED:
            return self._softmax(states, bars, np.arange(len(states)))
        size = max(_ENTRIES // self._width, 96)
        pieces = np.array_split(np.arange(len(states)), 2 * math.ceil(len(states) / size / 2))
        parts = map_on_threads(lambda piece: self._softmax(states[piece], bars[piece], piece), pieces)
        return Softmax._make(map(np.concatenate, zip(*parts, strict=True)))

    def _softmax(self, states: Array, least: Floats, numbers: Indices) -> Softmax:
        logits = product(self._inputs(states), self._table)
        stops, logits[:, self._end] = logits[:, self._end].copy(), -np.inf
        shifts = np.zeros(len(states), logits.dtype)
        sums = _group_sums(logits)
        totals = np.log(sums.sum(axis=1) + np.exp(stops))
        if len(extreme := np.flatnonzero(~(np.abs(totals) < _MODEST))):
            shifts[extreme] = np.maximum(logits[extreme].max(axis=1), stops[extreme])
            sums[extreme] = _group_sums(logits[extreme] - shifts[extreme, None])
            totals = np.log(sums.sum(axis=1) + np.exp(stops - shifts)) + shifts
        # A group can hold a symbol that is kept only if its sum is near the bar. The comparisons keep NaN.
        bars, lost = least + totals, float(np.finfo(logits.dtype).tiny) * 8
        light = sums < (np.exp(bars - shifts) / 2 - _GROUP * lost)[:, None]
        rows, groups = np.nonzero(~light & (least != np.inf)[:, None])
        logits = logits.reshape(len(states), sums.shape[1], _GROUP)[rows, groups]
        pairs, places = np.nonzero(~(logits < np.nextafter(bars.astype(logits.dtype), -np.inf)[rows, None]))
        symbols = groups[pairs] * _GROUP + places
        pairs, places, symbols = (column[symbols < self._end] for column in (pairs, places, symbols))
        kept, logits[pairs, places] = logits[pairs, places].astype(np.float64), -np.inf
        sums[rows, groups] = _group_sums(logits - shifts[rows, None])[:, 0]
        rest = np.log(sums.sum(axis=1) + self._width * lost) + shifts
        return Softmax(totals, numbers[rows[pairs]], symbols, kept, rest)


def _nearest(numbers: Numbers) -> Array:
    return numbers.values if numbers.binary else numbers.floats


def _norms(rows: Array) -> Floats:
    """Upper bounds on the Euclidean norms."""
    norms: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64)) * SUM_UP + SINGLE_UNDERFLOW
    return norms


def _group_sums(logits: Array) -> Floats:
    """(batch, groups): the sums of the exponentials, a few rows at a time so that they stay in the cache."""
    sums, size = np.empty((len(logits), logits.shape[1] // _GROUP)), max(_CACHED // logits.shape[1], 1)
    ones = np.ones(_GROUP, logits.dtype)
    for first in range(0, len(logits), size):
        odds = np.exp(logits[first : first + size])
        sums[first : first + size] = (odds.reshape(-1, _GROUP) @ ones).reshape(len(odds), -1)
    return sums


@dataclass(eq=False)
class LazyState:
    memories: tuple[Memory, ...]
    weight: WeightArray
    outputs: Array
    """(batch, units): the last layer's state, or the middle of its intervals."""
    error: Floats | None
    """(batch,): the bound e, in intervals."""
    totals: Floats | None = None
    """Those of `Softmax`, once they have been needed."""

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def nbytes(self) -> int:
        parts = [self.weight, self.outputs, *(part for memory in self.memories for part in memory)]
        return sum(part.nbytes for part in parts)


class LargeVocabularyStepper(Recurrence, Stepper[LazyState]):
    """A network in intervals or in floating point. Call `children` first, and a state costs one product."""

    batch = 1024

    def __init__(self, spec: NetworkSpec, arithmetic: Arithmetic, output: OutputLayer) -> None:
        super().__init__(spec, arithmetic)
        self._output = output
        self.threads_from = 2**21 / sum(layer.units for layer in spec.layers)

    def start(self) -> LazyState:
        return self._start

    @cached_property
    def _start(self) -> LazyState:
        memories = self.first_memories()
        return self._state(memories, self.arithmetic.weights(Numbers(np.ones(1))), memories[-1][0])

    def extend(self, state: LazyState, rows: Indices, symbols: Indices) -> LazyState:
        weight = state.weight[rows] * self.arithmetic.probabilities(self._logs(state, rows, symbols))
        memories = self.advance(state.memories, rows, symbols)
        return self._state(memories, weight, memories[-1][0])

    def weight(self, state: LazyState, rows: Indices) -> WeightArray:
        logs = self._logs(state, rows, np.full(len(rows), self.end))
        return state.weight[rows] * self.arithmetic.probabilities(logs)

    def children(self, state: LazyState, floor: float = -np.inf) -> Children:
        least = np.full(len(state), -np.inf)
        if floor > -np.inf:
            upper = self.arithmetic.log_bounds(state.weight).upper
            least = floor - upper - (np.abs(upper) + abs(floor)) * SLACK
            least = np.fmax(least - (0 if state.error is None else 2 * state.error), -np.inf)
        state.totals, rows, symbols, logits, rest = self._output.softmax(state.outputs, least)
        masses = state.weight[rows] * self.arithmetic.probabilities(self._over_total(state, rows, logits))
        if floor == -np.inf:
            return Children(rows, symbols, masses)
        others = self.arithmetic.probabilities(self._over_total(state, np.arange(len(state)), rest))
        others = state.weight * others
        return Children(
            rows, symbols, masses, others if state.error is None else LogBounds.at_most(others.upper)
        )

    def probabilities(self, state: LazyState) -> WeightArray:
        state.totals, _, _, logits, _ = self._output.softmax(state.outputs, np.full(len(state), -np.inf))
        every = np.arange(len(state))
        stops = self._output.logits(state.outputs, np.full(len(state), self.end))
        table = np.column_stack([logits.reshape(len(state), self.end), stops])
        rows = np.broadcast_to(every[:, None], table.shape)
        return self.arithmetic.probabilities(self._over_total(state, rows, table))

    def run(self, state: LazyState, symbols: Indices) -> LazyState:
        for first in range(0, len(symbols), RUN_STEPS):
            state = self.run_piece(state, symbols[first : first + RUN_STEPS])[0]
        return state

    def run_piece(self, state: LazyState, symbols: Indices) -> tuple[LazyState, list[Array]]:
        """The state after a few symbols, and each layer's outputs along the way."""
        memories, outputs = self.unroll(state.memories, symbols)
        # The states before and after each symbol are the rows of one batch, so that they share one product.
        along = self._state((), None, self.arithmetic.stack([state.memories[-1][0], outputs[-1]]))
        logs = self._logs(along, np.arange(len(symbols)), symbols)
        weight = state.weight * self.arithmetic.probabilities(logs.sum(axis=0, keepdims=True))
        after = self._state(memories, weight, memories[-1][0])
        after.totals = None if along.totals is None else along.totals[-1:]
        return after, outputs

    def _state(self, memories: tuple[Memory, ...], weight: WeightArray, outputs: Array) -> LazyState:
        if not isinstance(self.arithmetic, Intervals):
            return LazyState(memories, weight, outputs, None)
        outputs = outputs.short()
        return LazyState(memories, weight, outputs.middle, self._output.error(outputs))

    def _logs(self, state: LazyState, rows: Indices, symbols: Indices) -> Array:
        """The log-probability of one symbol after each of some rows."""
        if state.totals is None:
            state.totals = self._output.totals(state.outputs)
        return self._over_total(state, rows, self._output.logits(state.outputs[rows], symbols))

    @staticmethod
    def _over_total(state: LazyState, rows: Indices, logits: Floats) -> Array:
        assert state.totals is not None
        logs = logits - state.totals[rows]
        return logs if state.error is None else Interval.rounded(logs, 2 * state.error[rows])
