"""Estimates of the mass at each length, from a population of random runs. They prove nothing.

Each run gives its whole chance of stopping to the estimate, and the population is then drawn anew from the
ways to go on. So it never thins out, and the tail is estimated as well as the head.
"""

from dataclasses import dataclass

import numpy as np

from rnnwa.alphabet import String
from rnnwa.arithmetic.doubles import Doubles
from rnnwa.arithmetic.numbers import Floats
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.mass.decoders import Decoder
from rnnwa.mass.predictors import Predictor

NEGLIGIBLE = 1e-4
"""Estimates end once less mass than this is still running."""


@dataclass(frozen=True, eq=False)
class Estimates:
    masses: Floats
    """(lengths,)"""
    running: float
    """The mass that had not ended after the last length."""
    survivor: String
    """The likeliest of the runs that went furthest."""


def estimate(
    source: Predictor, decoder: Decoder | None, count: int, max_length: int, budget: Budget
) -> Estimates:
    """From `count` runs in doubles, with a fixed seed. It ends early if time is up or doubles overflow."""
    rng, masses = np.random.default_rng(0), list[float]()
    steps: list[tuple[Indices, Indices]] = []
    with Doubles():
        state, weights = source.language.start(), np.ones(1)
        while len(masses) <= max_length:
            chances = source.probabilities(state).floats().clip(0)
            if decoder is not None:
                chances *= decoder.keeps(chances)
            chances *= weights[:, None] / chances.sum(axis=1, keepdims=True)
            if not np.isfinite(chances).all():
                break
            masses.append(chances[:, -1].sum())
            onward = chances[:, :-1].cumsum()
            if (running := onward[-1:].sum()) < NEGLIGIBLE or budget.spent:
                weights = onward[-1:]
                break
            marks = (
                (np.arange(count) + rng.random()) / (count + 1e-9) * running
            )  # evenly spaced, for less noise
            places, copies = np.unique(onward.searchsorted(marks, "right"), return_counts=True)
            steps.append(np.divmod(places, source.end))
            state, weights = source.language.step(state, *steps[-1]), copies * (running / count)
    row, survivor = int(weights.argmax()) if len(weights) else 0, []
    for rows, symbols in reversed(steps):
        survivor.append(int(symbols[row]))
        row = rows[row]
    return Estimates(np.array(masses), float(weights.sum()), tuple(reversed(survivor)))
