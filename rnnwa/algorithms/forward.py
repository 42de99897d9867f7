"""The weights of many strings on any stepper.

Method: the tree of the strings' prefixes is walked depth first, a batch at a time.
Cost: one step for each distinct prefix, and memory for one batch at each depth.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rnnwa.alphabet import Strings
from rnnwa.budget import Budget
from rnnwa.indices import Indices, run_starts, starts_run
from rnnwa.model import FIRST_ROW, Stepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.threads import blas_threads, map_on_threads

_LONG_TAIL = 32
"""Strings with this many symbols to go are run one by one once only `_FEW` of them are left."""
_FEW = 3
_COSTLY = 200_000
"""From this work for each step, the last string is run by itself however short it is."""
_MANY = 256
"""Fewer strings than this are not shared between threads."""


class _Step(NamedTuple):
    """Row `parents[i]` of a state reads `symbols[i]`. String `members[j]` is then at row `rows[j]`."""

    parents: Indices
    symbols: Indices
    members: Indices
    rows: Indices


def forward(
    stepper: Stepper[Any], strings: Strings, budget: Budget | None = None, piece: int = 4096, work: float = 0
) -> WeightArray:
    """The weight of each string.

    Each step of each prefix counts `work`. A long string looks at the budget once in `piece` symbols.
    """
    budget = budget or Budget()
    if (weights := stepper.whole_weights(strings, budget)) is not None:
        return weights
    weights = stepper.arithmetic.zeros(len(strings))
    width = int(strings.symbols.max(initial=0)) + 1
    waiting: list[tuple[Any, int, _Step]] = []
    state, depth = stepper.start(), 0
    members, rows = np.arange(len(strings)), np.zeros(len(strings), np.int64)
    while True:
        budget.spend(len(state) * work)
        left = strings.lengths[members] - depth
        if (ended := left == 0).any():
            weights[members[ended]] = stepper.weight(state, rows[ended])
            members, rows, left = members[~ended], rows[~ended], left[~ended]
        least = 2 if len(members) == 1 and work >= _COSTLY else _LONG_TAIL
        if 0 < len(members) <= _FEW and left.min() >= least and starts_run(rows).all():
            for member, row in zip(members.tolist(), rows.tolist(), strict=True):
                tail = strings.symbols_of(member)[depth:]
                weights[[member]] = _finish(stepper, state, row, tail, budget, piece)
                budget.count(len(tail) * work)
        elif len(members):
            keys = rows * width + strings.symbols[strings.offsets[members] + depth]
            steps = _steps(members, keys, width, stepper.batch_after(state))
            waiting += [(state, depth + 1, step) for step in steps]
        if not waiting:
            return weights
        state, depth, (parents, symbols, members, rows) = waiting.pop()
        state = stepper.extend(state, parents, symbols)


def _steps(members: Indices, keys: Indices, width: int, most: int) -> Iterator[_Step]:
    """Steps of even size, to at most `most` children each. A string's key is its row * `width` + symbol."""
    order = np.argsort(keys, kind="stable")
    keys, members = keys[order], members[order]
    starts = np.append(run_starts(keys), len(keys))
    children = len(starts) - 1
    size = math.ceil(children / math.ceil(children / most))
    for first in range(0, children, size):
        edges = starts[first : first + size + 1]
        parents, symbols = np.divmod(keys[edges[:-1]], width)
        rows = np.arange(len(parents)).repeat(edges[1:] - edges[:-1])
        yield _Step(parents, symbols, members[edges[0] : edges[-1]], rows)


def _finish(
    stepper: Stepper[Any], state: Any, row: int, tail: Indices, budget: Budget, piece: int
) -> WeightArray:
    state = stepper.extend(state, np.array([row]), tail[:1])
    for first in range(1, len(tail), piece):
        budget.check()
        state = stepper.run(state, tail[first : first + piece])
    return stepper.weight(state, FIRST_ROW)


def forward_on_threads(
    stepper: Stepper[Any], strings: Strings, budget: Budget, work: float = 0
) -> WeightArray:
    """`forward` on arrays of floats, with half of the strings on each of two threads if that pays."""
    if len(strings) < _MANY or len(strings.symbols) < stepper.threads_from or blas_threads() < 2:
        return forward(stepper, strings, budget, work=work)
    shared, weights = budget.allowing(np.inf), stepper.arithmetic.zeros(len(strings))

    def weigh(half: Indices) -> None:
        weights[half] = forward(stepper, strings.take(half), shared, work=work)

    map_on_threads(weigh, _halves(strings), shared.interrupt)
    return weights


def _halves(strings: Strings) -> list[Indices]:
    """Two sets with about as many symbols each. Strings that begin alike stay together, to share steps."""
    order = np.argsort(strings.symbols.take(strings.offsets[:-1], mode="clip"), kind="stable")
    return np.split(order, [strings.lengths[order].cumsum().searchsorted(len(strings.symbols) / 2)])
