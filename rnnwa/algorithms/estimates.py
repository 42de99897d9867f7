"""Unbiased estimates from independent random runs, each with its standard error. They prove nothing.

A limit on time or work favours short runs, since those are the ones that finish. So runs are drawn in equal
batches, and the batch that the limit interrupts is dropped whole. The batches that fit are exchangeable, so
their mean is unbiased, provided that the first one is always waited for (Glynn and Heidelberger 1990). If the
budget does not allow even that, there is no estimate.

A run that is cut off may end later or never, so whatever depends on its length has no estimate. A few trial
runs choose the length limit and the size of the table. They are then discarded, since an estimate from the
runs that made those choices would be biased.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from rnnwa.algorithms.consistency import Consistency
from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.sample import Samples, continued, sample
from rnnwa.alphabet import Strings
from rnnwa.budget import SECOND, Budget, OutOfTimeError
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import decimal_context

if TYPE_CHECKING:
    from rnnwa.algorithms.events import Event

_Result = TypeVar("_Result", bound=Consistency)

_LARGE_STEP = 10_000
"""A model whose step takes more work than this is drawn from in small batches."""
_SMALL_BATCH, _LARGE_BATCH = 250, 2000
_RUNS = 20_000
_LOW_LIMIT, _HIGH_LIMIT = 256, 10_000


@dataclass(frozen=True)
class Estimate:
    estimate: float
    standard_error: float
    samples: int

    @staticmethod
    def mean(values: Floats) -> "Estimate | None":
        """The mean of independent values. There is none if they are fewer than two, or one is not finite."""
        if len(values) < 2 or not np.isfinite(values).all():
            return None
        return Estimate(float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values)), len(values))

    @staticmethod
    def probability(hits: int, samples: int) -> "Estimate":
        """The share of hits. The error counts one more hit and one more miss, so that it is never 0."""
        smoothed = (hits + 1) / (samples + 2)
        return Estimate(hits / samples, math.sqrt(smoothed * (1 - smoothed) / samples), samples)

    @staticmethod
    def share(values: Floats) -> "Estimate | None":
        """The mean of values from 0 to 1. The error allows for a 1 that is too rare to have been drawn."""
        mean = Estimate.mean(values)
        return mean and replace(mean, standard_error=math.hypot(mean.standard_error, 1 / mean.samples))

    def scaled(self, base: Decimal, unit: Decimal) -> tuple[Decimal, Decimal]:
        """The estimate and error of `base` plus `unit` times this, rounded to suit the error."""
        error = decimal_context(3).multiply(unit, Decimal(self.standard_error))
        value = decimal_context(40).fma(unit, Decimal(self.estimate), base)
        digits = min(max(value.adjusted() - error.adjusted() + 3, 3), 17)
        return decimal_context(digits).plus(value), error


def batch_size(model: LanguageModel) -> int:
    """The number of runs that are kept or dropped together, and so the fewest behind an estimate."""
    return _SMALL_BATCH if model.step_work > _LARGE_STEP else _LARGE_BATCH


def measured_runs(
    model: LanguageModel,
    measure: Callable[[Samples], Floats],
    count: int,
    rng: np.random.Generator,
    max_length: int,
    decoder: Decoder | None,
    budget: Budget,
    work: float = math.inf,
    starts: Strings | None = None,
    event: "Event | None" = None,
) -> Floats:
    """What `measure` gives for each of up to `count` runs, those cut off at `max_length` included.

    The first batch may take the whole budget. The others must be done within `work` of the start.
    The runs go on from `starts` if those are given, and stop once it is settled whether they are in `event`.
    """
    batches, soon = -(-count // batch_size(model)), budget.allowing(work)
    kept = [np.zeros(0)]
    with suppress(OutOfTimeError):
        for number in range(batches):
            part = soon if number else budget
            size, done = (count + number) // batches, sum(map(len, kept))
            if starts is None:
                values = measure(sample(model, size, rng, max_length, decoder, part))
            else:
                prefixes = starts.take(np.arange(done, done + size))
                values = measure(continued(model, prefixes, rng, max_length, decoder, part, event))
            if number:
                part.check()
            kept.append(values)
            if np.isnan(values).any():  # there can be no estimate
                break
    return np.concatenate(kept)


@dataclass(frozen=True, eq=False)
class SampledLengths:
    lengths: Floats
    """One for each run. It is infinite if the run was cut off."""
    limit: int
    """The length at which runs were cut off."""
    horizon: int
    """A length that few strings exceed. It is at most `limit`, and does not depend on `lengths`."""

    @property
    def ended(self) -> int:
        return int(np.isfinite(self.lengths).sum())

    @property
    def total(self) -> Estimate | None:
        """The probability that a run ends."""
        return self.longer_than(-1, consistent=False)

    @property
    def mean(self) -> Estimate | None:
        return Estimate.mean(self.lengths)

    def within(self, span: range) -> Estimate | None:
        """The mass of the strings whose lengths are in a range."""
        hits = np.count_nonzero((self.lengths >= span.start) & (self.lengths < span.stop))
        return Estimate.probability(int(hits), len(self.lengths)) if span.stop <= self.limit + 1 else None

    def longer_than(self, length: int, consistent: bool) -> Estimate | None:
        """The mass of the longer strings. In a `consistent` model, a run that was cut off is one of them."""
        known = self.ended == len(self.lengths) or (consistent and length <= self.limit)
        return Estimate.probability(int((self.lengths > length).sum()), len(self.lengths)) if known else None

    def added_to(self, result: _Result) -> _Result:
        """The result with an estimate of the total mass, or else with a count of the runs that ended."""
        if self.total is not None:
            return replace(result, **vars(self.total))
        return replace(result, details={**result.details, "random_runs": str(self)})

    def __str__(self) -> str:
        return f"{self.ended:,} of {len(self.lengths):,} ended within {self.limit:,} symbols"


def sampled_lengths(
    model: LanguageModel, decoder: Decoder | None, budget: Budget, seed: int = 0
) -> SampledLengths | None:
    """None if there is no time for one batch of runs, or if the model cannot be sampled."""
    rng = np.random.default_rng(seed)
    try:
        longest = _longest_trial(model, decoder, rng, budget)
        limit = min(max(10 * longest, _LOW_LIMIT), _HIGH_LIMIT)
        lengths = measured_runs(model, _lengths, _RUNS, rng, limit, decoder, budget, SECOND)
    except (OutOfTimeError, InputError):
        return None
    return SampledLengths(lengths, limit, min(2 * longest, limit)) if len(lengths) else None


def _longest_trial(
    model: LanguageModel, decoder: Decoder | None, rng: np.random.Generator, budget: Budget
) -> int:
    """The length of the longest string among a few runs."""
    count = batch_size(model) // 8
    runs = sample(model, count, rng, _LOW_LIMIT, decoder, budget)
    if not runs.finished.all():
        with suppress(OutOfTimeError):
            runs = sample(model, count, rng, _HIGH_LIMIT, decoder, budget.share(1 / 4, SECOND))
    return int(runs.strings.lengths[runs.finished].max(initial=0))


def _lengths(runs: Samples) -> Floats:
    return np.where(runs.finished, runs.strings.lengths, np.inf)
