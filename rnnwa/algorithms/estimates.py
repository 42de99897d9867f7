"""Unbiased estimates from independent random runs, each with its standard error. They prove nothing.

A clock favours short runs, since those are the ones that finish. So runs are drawn in equal batches, and the
batch that the clock interrupts is dropped whole. The batches that fit into a given time are exchangeable, so
their mean is unbiased, provided that the first one is always waited for. If the budget does not allow even
that, there is no estimate.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.sample import Samples, sample
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Floats

_LARGE_MODEL = 30_000
"""A model with more multiplications a step than this is drawn from in small batches."""
_SMALL_BATCH, _LARGE_BATCH = 250, 2000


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


def batch_size(model: LanguageModel, decoder: Decoder | None) -> int:
    """The number of runs that are kept or dropped together, and so the fewest behind an estimate."""
    if isinstance(model, Automaton):
        work = 0 if decoder is None else len(model.spec.arcs)
    else:
        work = model.spec.prediction.size + sum(layer.weights.size for layer in model.spec.layers)
    return _SMALL_BATCH if work > _LARGE_MODEL else _LARGE_BATCH


def measured_runs(
    model: LanguageModel,
    measure: Callable[[Samples], Floats],
    count: int,
    rng: np.random.Generator,
    max_length: int,
    decoder: Decoder | None,
    budget: Budget,
    seconds: float = math.inf,
) -> Floats:
    """What `measure` gives for each of up to `count` runs, those cut off at `max_length` included.

    The first batch may take the whole budget. The others must be done within `seconds` of the start.
    """
    batches, soon = -(-count // batch_size(model, decoder)), budget.portion(seconds)
    kept = [np.zeros(0)]
    with suppress(OutOfTimeError):
        for number in range(batches):
            clock = soon if number else budget
            values = measure(sample(model, (count + number) // batches, rng, max_length, decoder, clock))
            if number:
                clock.check()
            kept.append(values)
    return np.concatenate(kept)
