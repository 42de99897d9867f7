"""The Kullback-Leibler divergence of one model from another, estimated from samples. Nothing is proved."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rnnwa.algebra.union import Pair, translated
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import InputError
from rnnwa.evaluate.weights import Scorer
from rnnwa.mass.result import Consistency
from rnnwa.mass.sampling import sample
from rnnwa.models.automaton import Automaton

_LONGEST = 2_000
_FIRST_BATCH = 64


@dataclass(frozen=True)
class Divergence:
    estimate: float | None
    """In nats a string, over the samples that are not `missed`. None if those are fewer than two."""
    standard_error: float | None
    samples: int
    missed: int
    """Samples that get no positive weight from the second model. Even one makes the divergence infinite."""


def divergence(
    pair: Pair, masses: list[Consistency], samples: int, seed: int, budget: Budget
) -> Divergence | None:
    """Between the two models, each divided by its mass. None if the first cannot be sampled."""
    first, second = pair.models
    log_masses = [
        _log_mass(mass, isinstance(model, Automaton)) for model, mass in zip(pair.models, masses, strict=True)
    ]
    if log_masses[0] is None or log_masses[1] is None or (isinstance(first, Automaton) and first.signed):
        return None
    rng, scorers, gaps, drawn, finished = (
        np.random.default_rng(seed),
        (Scorer(first), Scorer(second)),
        [],
        0,
        0,
    )
    with suppress(OutOfTimeError, InputError):
        while drawn < samples:
            runs = sample(first, min(max(drawn, _FIRST_BATCH), samples - drawn), rng, _LONGEST, budget=budget)
            strings = runs.strings.take(np.flatnonzero(runs.finished))
            own = scorers[0].weigh(strings)
            other = scorers[1].weigh(translated(strings, first.alphabet, second.alphabet))
            positive = other.wide.mantissa > 0
            gaps += (own.logs()[positive] - other.logs()[positive] - log_masses[0] + log_masses[1]).tolist()
            drawn, finished = drawn + len(runs.strings), finished + len(strings)
    if len(gaps) < 2:
        return Divergence(None, None, finished, finished - len(gaps)) if finished else None
    error = float(np.std(gaps, ddof=1)) / math.sqrt(len(gaps))
    return Divergence(float(np.mean(gaps)), error, finished, finished - len(gaps))


def _log_mass(mass: Consistency, automaton: bool) -> float | None:
    """A network whose mass is in doubt is taken at its word, as is an automaton that was learnt from one."""
    if mass.verdict == "unknown" and (not automaton or mass.upper is None):
        return 0.0
    return float(mass.upper.ln()) if mass.upper is not None and mass.upper > 0 else None
