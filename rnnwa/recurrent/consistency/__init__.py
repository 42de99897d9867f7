"""Finders of certificates for the consistency of a network. `portfolio.decide` runs them all.

A finder works in doubles and proves nothing; `rnnwa.check` decides whether its proposal holds.
`rnnwa.check.core` defines the *core*, a symbol's *gap*, and the map h, a step with no input and no bias.
"""

from collections.abc import Generator, Iterator

import numpy as np

from rnnwa.budget import Budget
from rnnwa.check.claims import Certificate
from rnnwa.check.core import Core
from rnnwa.numeric.numbers import Floats

Proposals = Iterator[Certificate | None]
"""A finder, which counts its work on the budget and yields None whenever another may take a turn."""

_POWER_STEPS = 128


def step_work(core: Core, rows: int = 1) -> float:
    """The work of one step of the core in doubles, beyond the fixed cost of a turn."""
    return core.size * (core.size + core.end) * (2 + rows) / 8 + 10 * rows * (core.size + core.end)


def asymptotic_growth(
    core: Core, states: Floats, budget: Budget
) -> Generator[None, None, tuple[Floats, Floats]]:
    """Power iteration of h: for each state, its growth in a late step, and its least lead over stopping."""
    logs, leads = [], []
    for _ in range(2 * _POWER_STEPS):
        states = core.step(states / np.linalg.norm(states, axis=1, keepdims=True))
        logs.append(np.log(np.linalg.norm(states, axis=1)))
        leads.append(core.gaps(states).max(axis=1))
        budget.count(step_work(core, len(states)))
        yield None
    # The mean is tapered, so that an oscillation in the norm averages out.
    growth = np.exp(np.average(logs[_POWER_STEPS:], 0, np.hanning(_POWER_STEPS)))
    return growth, np.min(leads[_POWER_STEPS:], axis=0)
