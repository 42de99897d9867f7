"""The weights of many strings in any language, with one step for each distinct prefix."""

from typing import Any

import numpy as np

from rnnwa.alphabet import Strings
from rnnwa.arithmetic.base import WeightArray
from rnnwa.budget import Budget
from rnnwa.indices import Indices, run_starts
from rnnwa.models.language import FIRST_ROW, Language

_LONG_TAIL = 32
"""Strings with this many symbols to go are run one by one once only `_FEW` of them are left."""
_FEW = 3


def forward(
    language: Language[Any], strings: Strings, budget: Budget | None = None, piece: int = 4096
) -> WeightArray:
    """Walk the tree of prefixes depth first, a batch at a time, so that few states are held at once.

    On a long string the budget is looked at once for each `piece` of so many symbols.
    """
    budget = budget or Budget()
    language, strings = language.prepared(strings)
    weights = language.arithmetic.zeros(len(strings))
    # Each task is one step: a state, its rows and their symbols, and the strings that go that way.
    tasks: list[tuple[Any, Indices, Indices, Indices, Indices, int]] = []
    state, members, rows, depth = (
        language.start(),
        np.arange(len(strings)),
        np.zeros(len(strings), np.int64),
        0,
    )
    width = int(strings.symbols.max(initial=0)) + 1
    while True:
        budget.check()
        left = strings.lengths[members] - depth
        if (ended := left == 0).any():
            weights[members[ended]] = language.stop(state, rows[ended])
            members, rows, left = members[~ended], rows[~ended], left[~ended]
        if 0 < len(members) <= _FEW and left.min() >= _LONG_TAIL and len(run_starts(rows)) == len(rows):
            for member, row in zip(members.tolist(), rows.tolist(), strict=True):
                tail = strings.symbols[strings.offsets[member] + depth : strings.offsets[member + 1]]
                weights[[member]] = _finish(language, state, row, tail, budget, piece)
        elif len(members):
            keys = rows * width + strings.symbols[strings.offsets[members] + depth]
            order = np.argsort(keys, kind="stable")
            keys, members = keys[order], members[order]
            starts = np.append(run_starts(keys), len(keys))
            count = len(starts) - 1
            batch = -(
                -count // -(-count // language.batch_after(state))
            )  # even ones, with no small remainder
            for first in range(0, count, batch):
                edges = starts[first : first + batch + 1]
                parents, symbols = np.divmod(keys[edges[:-1]], width)
                children = np.arange(len(parents)).repeat(edges[1:] - edges[:-1])
                tasks.append((state, parents, symbols, members[edges[0] : edges[-1]], children, depth + 1))
        if not tasks:
            return weights
        state, parents, symbols, members, rows, depth = tasks.pop()
        state = language.step(state, parents, symbols)


def _finish(
    language: Language[Any], state: Any, row: int, tail: Indices, budget: Budget, piece: int
) -> WeightArray:
    state = language.step(state, np.array([row]), tail[:1])
    for first in range(1, len(tail), piece):
        budget.check()
        state = language.run(state, tail[first : first + piece])
    return language.stop(state, FIRST_ROW)
