"""All that `distance` reports, within one budget: two proved distances, and a sampled divergence.

With each model divided by its mass, the Kullback-Leibler divergence is the mean of log A(x) - log B(x) over
strings x drawn from A. Its estimate proves nothing.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Decimal

import numpy as np

from rnnwa.algorithms.consistency import Consistency, total_mass
from rnnwa.algorithms.distance.largest import DIGITS, largest_difference, terms_of
from rnnwa.algorithms.distance.variation import Bounds, total_variation
from rnnwa.algorithms.estimates import Estimate, measured_runs, sampled_lengths
from rnnwa.algorithms.sample import MAX_LENGTH, Samples
from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.union import Pair, translated
from rnnwa.budget import DEFAULT_SECONDS, SECOND, Budget, OutOfTimeError
from rnnwa.errors import InputError
from rnnwa.model import Basis, Comparison, LanguageModel
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import decimal_context
from rnnwa.spec.writing import spec_text

_CLOSE = Decimal("1e-6")
"""Bounds on the logarithm of a mass that agree this well stand for it."""
_LONGEST_PLAN = 10 * DEFAULT_SECONDS * SECOND
"""The parts that only prepare or estimate share at most this much work, however long the time limit."""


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


@dataclass(frozen=True)
class Distance:
    lower: Decimal
    """On the largest difference in weight, like `upper`."""
    upper: Decimal | None
    """None if no finite bound is known."""
    witness: str | None
    """A string whose weights differ by at least `lower`. None if no string was found to differ."""
    total_variation: Bounds
    kl_divergence: Divergence | None
    """A sampled estimate. None if the models are no distributions, or time ran out."""
    basis: Basis = "real"
    """Bounds are proved unless they rest on an outside model's floating-point outputs."""


NOTHING_PROVED = Distance(Decimal(0), None, None, Bounds(Decimal(0), None), None)


def distance(
    first: LanguageModel, second: LanguageModel, budget: Budget, samples: int, seed: int
) -> Distance:
    if samples < 0:
        raise InputError("the number of samples cannot be negative")
    pair, exact = Pair.of(first, second), Comparison(None) if _same_spec(first, second) else None
    with suppress(OutOfTimeError, InputError):  # an exact comparison is only a short cut
        exact = exact or first.compare_exactly(second, _share(budget, 0.2))
    if exact and exact.witness is None:
        return Distance(Decimal(0), Decimal(0), None, Bounds(Decimal(0), Decimal(0)), None)
    if (terms := terms_of(pair.models)) is None:
        return NOTHING_PROVED
    largest = largest_difference(pair, terms, exact.witness if exact else None, budget.share(0.5))
    half = decimal_context(DIGITS, ROUND_FLOOR).divide(largest.lower, 2)
    result = Distance(*largest, Bounds(half, None), None)
    budget.publish(result)
    budget.report("summing the weights")
    masses = [total_mass(model, _share(budget, 0.1)) for model in pair.models]
    budget.report("sampling")
    result = replace(result, kl_divergence=_divergence(pair, masses, samples, seed, _share(budget, 0.5)))
    budget.publish(result)
    variation = total_variation(pair, terms, masses, budget)
    return replace(result, total_variation=replace(variation, lower=max(variation.lower, half)))


def _share(budget: Budget, fraction: float) -> Budget:
    return budget.share(fraction, fraction * _LONGEST_PLAN)


def _same_spec(first: LanguageModel, second: LanguageModel) -> bool:
    """Whether the two are one model. No search can prove that of a network, but reading its spec does."""
    if first is second:
        return True
    if (
        not (first.spec and second.spec)
        or type(first) is not type(second)
        or first.alphabet != second.alphabet
    ):
        return False
    one, other = (spec_text(replace(spec, name="", description="")) for spec in (first.spec, second.spec))
    return one == other


def _divergence(
    pair: Pair, masses: list[Consistency], samples: int, seed: int, budget: Budget
) -> Divergence | None:
    """None if the first model cannot be sampled, a mass is not known, or there is no time for one batch."""
    first, second = pair.models
    if not samples or first.signed:
        return None
    own, other = (_log_mass(model, mass, budget) for model, mass in zip(pair.models, masses, strict=True))
    if own is None or other is None:
        return None

    def log_ratios(runs: Samples) -> Floats:
        """NaN for a run that was cut off, and infinity for a string that the second model misses."""
        ratios = np.full(len(runs.finished), np.nan)
        if runs.finished.any():
            strings = runs.strings.take(np.flatnonzero(runs.finished))
            weights = weigh(second, translated(strings, first.alphabet, second.alphabet))
            logs = np.where(weights.wide.mantissa > 0, weights.logs(), -np.inf)
            ratios[runs.finished] = weigh(first, strings).logs() - logs - own[0] + other[0]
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
    if not model.may_leak:
        return None
    sampled = sampled_lengths(model, None, budget.share(1 / 3))
    total = None if sampled is None else sampled.total
    return None if total is None else (math.log(total.estimate), total.standard_error)
