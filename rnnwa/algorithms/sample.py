"""Random strings from a model, or from the model under a decoder.

A network is run as it stands, so one that leaks has runs that never end; they are cut off at a length and
marked. An automaton gives each string its share of the total mass, which must be finite.

Runs with the same prefix share their steps. Every distribution passes the rounding check. Where one fails it,
or where rounding could change which symbols a decoder keeps, the run goes on from there in higher precision.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnnwa.algorithms.checked import finer_arithmetics, float_arithmetics
from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.predict import Predictor, automaton_predictor, predictor
from rnnwa.algorithms.runs import Lottery, Recorder, Samples
from rnnwa.algorithms.time_limit import TimeLimit
from rnnwa.algorithms.tolerance import TOLERANCE, absolute_error
from rnnwa.automata.model import Automaton
from rnnwa.automata.sampling import PathSampler
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.indices import Indices, Mask
from rnnwa.model import LanguageModel
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.perturbed import LongPerturbedRuns, PerturbedRuns
from rnnwa.recurrent.model import Network

MAX_LENGTH = 10_000

_ERROR = 1e-9
"""The absolute error that is let through in a probability."""

_BATCH_NUMBERS = 2**24
"""Bounds a batch's symbols, even if every run is cut off, and its probabilities at one step."""


def sample(
    model: LanguageModel,
    count: int,
    rng: np.random.Generator,
    max_length: int = MAX_LENGTH,
    decoder: Decoder | None = None,
    budget: Budget | None = None,
    float32: bool = False,
) -> Samples:
    """`count` independent runs. Raises `OutOfTimeError` if the budget is spent.

    With `float32` nothing is checked, and a run is cut off where a network's state overflows.
    """
    return Samples.concatenate(list(sample_batches(model, count, rng, max_length, decoder, budget, float32)))


def sample_batches(
    model: LanguageModel,
    count: int,
    rng: np.random.Generator,
    max_length: int = MAX_LENGTH,
    decoder: Decoder | None = None,
    budget: Budget | None = None,
    float32: bool = False,
) -> Iterator[Samples]:
    """The same, in bounded memory."""
    if count < 0 or max_length < 0:
        raise InputError("the number of samples and their greatest length cannot be negative")
    budget, paths = budget or Budget(), None
    if isinstance(model, Automaton) and not model.signed and decoder is None:
        paths = PathSampler.of(automaton_predictor(model, budget))
    widest = max_length + 1 if paths else max(max_length + 1, 4 * _step_size(model))
    batch = min(max(_BATCH_NUMBERS // widest, 16), 2**15)
    for first in range(0, count, batch):
        size = min(batch, count - first)
        if paths:
            yield paths.sample(size, rng, max_length, budget)
        else:
            yield _PrefixSampler(model, rng, max_length, decoder, budget, float32).sample(size)


def _step_size(model: LanguageModel) -> int:
    """About how many numbers one step of one run takes. A dense automaton follows most of its arcs."""
    width = len(model.alphabet) + 1
    if isinstance(model, Automaton) and len(model.spec.arcs) > 4 * model.size * width:
        return len(model.spec.arcs)
    return width


@dataclass(frozen=True)
class _PrefixSampler:
    """Draws each symbol from the distribution that follows the prefix so far."""

    model: LanguageModel
    rng: np.random.Generator
    max_length: int
    decoder: Decoder | None
    budget: Budget
    float32: bool

    def sample(self, count: int) -> Samples:
        recorder, pending = Recorder(count), np.arange(count)
        arithmetics = float_arithmetics(self.model, self.float32)
        if isinstance(self.model, Network) and not (self.model.smooth or self.float32):
            arithmetics.append(LongPerturbedRuns())
        for arithmetic in arithmetics:
            if len(pending):
                pending = self._extend(arithmetic, recorder, pending)
        if len(pending) and not self.float32:
            limit = TimeLimit(self.model, recorder.lengths[pending].max(), extra_seconds=len(pending) - 1)
            finer = finer_arithmetics(self.model, 0, limit)
            while len(pending):
                pending = self._extend(next(finer), recorder, pending, limit)
        return recorder.samples()

    def _extend(
        self, arithmetic: Arithmetic, recorder: Recorder, runs: Indices, limit: TimeLimit | None = None
    ) -> Indices:
        """Replay some runs and draw the rest of them. Gives those that need a finer arithmetic."""
        with arithmetic:
            source = predictor(self.model, arithmetic, self.budget)
            language, past, width = source.language, recorder.samples().strings, source.end + 1
            state, rows, doubted = language.start(), np.zeros(len(runs), np.int64), []
            for length in range(self.max_length + 1):
                self.budget.check()
                if limit is not None:
                    limit.check()
                replayed = past.lengths[runs] > length
                symbols = np.full(len(runs), -1)
                if not replayed.all():
                    symbols[~replayed] = self._draw(source, state, rows[~replayed], length)
                symbols[replayed] = past.symbols[past.offsets[runs[replayed]] + length]
                doubted.append(runs[symbols < 0])
                recorder.finished[runs[symbols == width - 1]] = True
                going: Mask = (symbols >= 0) & (symbols < width - 1)
                if length == self.max_length or not going.any():
                    break
                recorder.add(runs[going & ~replayed], symbols[going & ~replayed])
                keys, rows = np.unique(rows[going] * width + symbols[going], return_inverse=True)
                state, runs = language.extend(state, *np.divmod(keys, width)), runs[going]
        return np.concatenate(doubted)

    def _draw(self, source: Predictor, state: Any, rows: Indices, length: int) -> Indices:
        """A symbol or the end for each run, given its row of the state; -1 where that is in doubt."""
        arithmetic, values = source.language.arithmetic, source.probabilities(state)
        odds, errors = _floats(arithmetic, values, length)
        known: Mask = errors.max(axis=1) <= _ERROR
        odds[~known], errors[~known] = 1, 0
        if (odds < -_ERROR).any():
            raise InputError("this automaton gives some strings a negative weight, so it cannot be sampled")
        odds = odds.clip(0)
        if not odds.any(axis=1).all():
            raise InputError("the weights of this automaton sum to 0, so it cannot be sampled")
        if self.decoder is not None:
            kept, doubted = self.decoder.keeps_despite(odds, errors)
            if self.float32:
                kept[doubted] = self.decoder.keeps(odds[doubted])
            else:
                for row in np.flatnonzero(known & doubted).tolist():
                    exact = _kept_exactly(self.decoder, source, state, row, values)
                    known[row] = exact is not None
                    kept[row] = True if exact is None else np.isin(np.arange(source.end + 1), exact)
            odds *= kept
        symbols, ready = np.full(len(rows), -1), known[rows]
        symbols[ready] = Lottery.of_table(odds).draw(rows[ready], self.rng)
        return symbols


def _kept_exactly(
    decoder: Decoder, source: Predictor, state: Any, row: int, probabilities: WeightArray
) -> list[int] | None:
    if isinstance(source.language.arithmetic, Doubles):
        return None
    from rnnwa.algorithms.ties import kept_symbols

    return kept_symbols(decoder, source, state, row, probabilities[row])


def _floats(arithmetic: Arithmetic, probabilities: WeightArray, length: int) -> tuple[Floats, Floats]:
    """The probabilities after prefixes of some length as doubles, and their absolute errors."""
    if isinstance(arithmetic, Doubles):
        values: Floats = probabilities.floats()
        relative = min(TOLERANCE * max(1, length / 1000), _ERROR / 2)
        if isinstance(arithmetic, PerturbedRuns):
            return values[..., 0].copy(), absolute_error(values) + relative * values[..., 0]
        return values, relative * np.abs(values)
    from rnnwa.numeric.balls import float_bounds

    lower, upper = float_bounds(probabilities)
    with np.errstate(invalid="ignore"):
        return (lower + upper) / 2, 2 * (upper - lower)
