"""The Kullback-Leibler divergence of one model from another, estimated from samples. Nothing is proved.

With each model divided by its mass, it is the mean of log A(x) - log B(x) over strings x drawn from A.
"""

import math
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from rnnwa.algorithms.consistency import Consistency
from rnnwa.algorithms.estimates import Estimate, measured_runs, sampled_lengths
from rnnwa.algorithms.sample import MAX_LENGTH, Samples
from rnnwa.algorithms.score import Scorer
from rnnwa.algorithms.union import Pair, translated
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Floats

_CLOSE = Decimal("1e-6")
"""Bounds on the logarithm of a mass that agree this well stand for it."""


@dataclass(frozen=True)
class Divergence:
    estimate: float | None
    """In nats a string. None if a sample was `missed` or `unfinished`, or if there is only one."""
    standard_error: float | None
    samples: int
    missed: int
    """Samples that get no positive weight from the second model. Even one makes the divergence infinite."""
    unfinished: int = 0
    """Samples that were cut off at the length limit. The others alone would give a biased estimate."""
    without_missed: Estimate | None = None
    """If some samples were missed, the mean over the strings to which the second model gives weight."""


def divergence(
    pair: Pair, masses: list[Consistency], samples: int, seed: int, budget: Budget
) -> Divergence | None:
    """None if the first model cannot be sampled, a mass is not known, or there is no time for one batch."""
    first, second = pair.models
    if not samples or (isinstance(first, Automaton) and first.signed):
        return None
    own, other = (_log_mass(model, mass, budget) for model, mass in zip(pair.models, masses, strict=True))
    if own is None or other is None:
        return None
    scorers = Scorer(first), Scorer(second)

    def log_ratios(runs: Samples) -> Floats:
        """NaN for a run that was cut off, and infinity for a string that the second model misses."""
        ratios = np.full(len(runs.finished), np.nan)
        if runs.finished.any():
            strings = runs.strings.take(np.flatnonzero(runs.finished))
            weights = scorers[1].weigh(translated(strings, first.alphabet, second.alphabet))
            logs = np.where(weights.wide.mantissa > 0, weights.logs(), -np.inf)
            ratios[runs.finished] = scorers[0].weigh(strings).logs() - logs - own[0] + other[0]
        return ratios

    try:
        ratios = measured_runs(
            first, log_ratios, samples, np.random.default_rng(seed), MAX_LENGTH, None, budget
        )
    except InputError:
        return None
    return _summary(ratios, math.hypot(own[1], other[1])) if len(ratios) else None


def _summary(ratios: Floats, error_of_masses: float) -> Divergence:
    missed, unfinished = int(np.isinf(ratios).sum()), int(np.isnan(ratios).sum())
    mean = Estimate.mean(ratios[~np.isinf(ratios)])
    mean = mean and replace(mean, standard_error=math.hypot(mean.standard_error, error_of_masses))
    if mean is None or missed:
        return Divergence(None, None, len(ratios), missed, unfinished, mean)
    return Divergence(mean.estimate, mean.standard_error, len(ratios), 0)


def _log_mass(model: LanguageModel, mass: Consistency, budget: Budget) -> tuple[float, float] | None:
    """The logarithm of a mass and its standard error, from close bounds or from runs that all end."""
    if mass.lower and mass.upper and mass.lower > 0 and mass.upper.ln() - mass.lower.ln() <= _CLOSE:
        return float(mass.upper.ln()), 0.0
    if isinstance(model, Automaton):
        return None
    sampled = sampled_lengths(model, None, budget.portion(budget.remaining / 3))
    total = None if sampled is None else sampled.total
    return None if total is None else (math.log(total.estimate), total.standard_error)
