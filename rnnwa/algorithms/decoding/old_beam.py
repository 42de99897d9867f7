"""Proved bounds on the mass at each length, from the likeliest prefixes.

Result: the strings that end inside the beam give the lower bounds. What falls out of the beam may end at
any later length, so it is added to the upper bounds.
Cost: one row of options for each prefix in the beam.
"""

import time
from dataclasses import dataclass

import numpy as np

from rnnwa.algorithms.decoding.graphs import onward
from rnnwa.algorithms.decoding.views import View
from rnnwa.budget import Budget
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import positive_above, positive_below

_STEP_SECONDS = 0.5
"""The beam narrows so that a step takes no longer, since the budget is looked at only between steps."""


@dataclass(frozen=True, eq=False)
class Beam:
    lower: Floats
    """(lengths,): bounds on the mass of the strings of each length that ended inside the beam."""
    upper: Floats
    dropped: Floats
    """(lengths,): at least the mass that left the beam with the symbol after that length."""

    @property
    def mass(self) -> float:
        """A lower bound on the total mass."""
        return float(positive_below(self.lower.sum(), len(self.lower)))


def beam(view: View, width: int, max_length: int, budget: Budget, negligible: float = 0) -> Beam:
    """All that is still running is dropped at `max_length`, when time is up, or once it is negligible."""
    state, least, most = view.start(), np.ones(1), np.ones(1)
    rows_of_beam: list[tuple[Floats, Floats, Floats]] = []
    began = time.thread_time()
    for length in range(max_length + 1):
        options = view.options(state)
        lower, upper = least[:, None] * options.lower, most[:, None] * options.upper
        rows, symbols = onward(options)
        least, most = positive_below(lower[rows, symbols]), positive_above(upper[rows, symbols])
        last = length == max_length or budget.spent or least.sum() <= negligible
        kept = np.zeros(len(rows), bool)
        affordable = int(_STEP_SECONDS * len(lower) / max(time.thread_time() - began, 1e-6)) + 1
        kept[np.argsort(-least)[: 0 if last else min(width, affordable)]] = True
        ended = positive_above(upper[:, -1].sum(), len(upper)) * options.possibly[:, -1].any()
        dropped = positive_above(most[~kept].sum(), len(most)) * (not kept.all())
        rows_of_beam.append((positive_below(lower[:, -1].sum(), len(lower)), ended, dropped))
        if not kept.any():
            break
        began = time.thread_time()
        state, least, most = view.extend(state, rows[kept], symbols[kept]), least[kept], most[kept]
    return Beam(*np.minimum(np.array(rows_of_beam), 1).T)
