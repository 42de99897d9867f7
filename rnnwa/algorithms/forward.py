"""The weights of many strings in any language, with one step for each distinct prefix."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rnnwa.alphabet import Strings
from rnnwa.budget import Budget
from rnnwa.indices import Indices, run_starts, starts_run
from rnnwa.model import FIRST_ROW, Stepper
from rnnwa.numeric.arithmetic import WeightArray

_LONG_TAIL = 32
"""Strings with this many symbols to go are run one by one once only `_FEW` of them are left."""
_FEW = 3


class _Step(NamedTuple):
    """Rows of a state and the symbol that each reads; the strings that go that way, and their new rows."""

    parents: Indices
    symbols: Indices
    members: Indices
    rows: Indices


def forward(
    language: Stepper[Any], strings: Strings, budget: Budget | None = None, piece: int = 4096
) -> WeightArray:
    """Walk the tree of prefixes depth first, a batch at a time, so that few states are held at once.

    On a long string the budget is looked at once for each `piece` of so many symbols.
    """
    budget = budget or Budget()
    language, strings = language.prepared(strings)
    weights = language.arithmetic.zeros(len(strings))
    width = int(strings.symbols.max(initial=0)) + 1
    waiting: list[tuple[Any, int, _Step]] = []
    state, depth = language.start(), 0
    members, rows = np.arange(len(strings)), np.zeros(len(strings), np.int64)
    while True:
        budget.check()
        left = strings.lengths[members] - depth
        if (ended := left == 0).any():
            weights[members[ended]] = language.weight(state, rows[ended])
            members, rows, left = members[~ended], rows[~ended], left[~ended]
        if 0 < len(members) <= _FEW and left.min() >= _LONG_TAIL and starts_run(rows).all():
            for member, row in zip(members.tolist(), rows.tolist(), strict=True):
                tail = strings.symbols_of(member)[depth:]
                weights[[member]] = _finish(language, state, row, tail, budget, piece)
        elif len(members):
            keys = rows * width + strings.symbols[strings.offsets[members] + depth]
            steps = _steps(members, keys, width, language.batch_after(state))
            waiting += [(state, depth + 1, step) for step in steps]
        if not waiting:
            return weights
        state, depth, (parents, symbols, members, rows) = waiting.pop()
        state = language.extend(state, parents, symbols)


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
    language: Stepper[Any], state: Any, row: int, tail: Indices, budget: Budget, piece: int
) -> WeightArray:
    state = language.extend(state, np.array([row]), tail[:1])
    for first in range(1, len(tail), piece):
        budget.check()
        state = language.run(state, tail[first : first + piece])
    return language.weight(state, FIRST_ROW)
