"""Random strings from a model, or from the model under a decoder.

A network is run as it stands, so one that leaks has runs that never end; they are cut off at a length and
marked. An automaton gives each string its share of the total mass, which must be finite.

Runs with the same prefix share their steps. Where doubles cannot be trusted with a distribution, the run
goes on from there in higher precision. A trained network stays in doubles, where rounding can only turn one
typical run into another; if its state overflows, the run is cut off there.
"""

from collections.abc import Iterator

import numpy as np

from rnnwa.arithmetic.base import Arithmetic, WeightArray
from rnnwa.arithmetic.doubles import Doubles, Twinned
from rnnwa.arithmetic.numbers import Floats
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.evaluate import guard
from rnnwa.indices import Indices, Mask
from rnnwa.mass.decoders import Decoder
from rnnwa.mass.paths import PathSampler
from rnnwa.mass.predictors import Predictor, automaton_predictor, predictor
from rnnwa.mass.runs import Lottery, Recorder, Samples
from rnnwa.models.automaton import Automaton
from rnnwa.models.loading import LanguageModel
from rnnwa.models.network import Network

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
) -> Samples:
    """`count` independent runs. Raises `OutOfTimeError` if the budget is spent."""
    return Samples.concatenate(list(sample_batches(model, count, rng, max_length, decoder, budget)))


def sample_batches(
    model: LanguageModel,
    count: int,
    rng: np.random.Generator,
    max_length: int = MAX_LENGTH,
    decoder: Decoder | None = None,
    budget: Budget | None = None,
) -> Iterator[Samples]:
    """The same, in bounded memory."""
    if count < 0 or max_length < 0:
        raise InputError("the number of samples and their greatest length cannot be negative")
    budget, paths = budget or Budget(), None
    if isinstance(model, Automaton) and not model.signed and decoder is None:
        paths = PathSampler.of(automaton_predictor(model))
    widest = max_length + 1 if paths else max(max_length + 1, 16 * (len(model.alphabet) + 1))
    batch = min(max(_BATCH_NUMBERS // widest, 16), 2**15)
    for first in range(0, count, batch):
        size = min(batch, count - first)
        if paths:
            yield paths.sample(size, rng, max_length, budget)
        else:
            yield _sample_prefixes(model, size, rng, max_length, decoder, budget)


def _sample_prefixes(
    model: LanguageModel,
    count: int,
    rng: np.random.Generator,
    max_length: int,
    decoder: Decoder | None,
    budget: Budget,
) -> Samples:
    recorder, pending = Recorder(count), np.arange(count)
    trained = isinstance(model, Network) and model.tame
    for arithmetic in [Doubles()] if trained else guard.arithmetics(model, 0):
        with arithmetic:
            source = predictor(model, arithmetic)
            pending = _extend(source, recorder, pending, rng, max_length, decoder, budget)
        if not len(pending):
            break
    return recorder.samples()


def _extend(
    source: Predictor,
    recorder: Recorder,
    runs: Indices,
    rng: np.random.Generator,
    max_length: int,
    decoder: Decoder | None,
    budget: Budget,
) -> Indices:
    """Replay some runs and draw the rest of them. Gives those that need a finer arithmetic."""
    language, past = source.language, recorder.samples().strings
    width = source.end + 1
    state, rows, doubted = language.start(), np.zeros(len(runs), np.int64), []
    for length in range(max_length + 1):
        budget.check()
        replayed = past.lengths[runs] > length
        symbols = _draw_next(source, state, rows, ~replayed, decoder, rng)
        symbols[replayed] = past.symbols[past.offsets[runs[replayed]] + length]
        doubted.append(runs[symbols < 0])
        recorder.finished[runs[symbols == width - 1]] = True
        going: Mask = (symbols >= 0) & (symbols < width - 1)
        if length == max_length or not going.any():
            break
        recorder.add(runs[going & ~replayed], symbols[going & ~replayed])
        keys, rows = np.unique(rows[going] * width + symbols[going], return_inverse=True)
        state, runs = language.step(state, *np.divmod(keys, width)), runs[going]
    return np.concatenate(doubted)


def _draw_next(
    source: Predictor,
    state: object,
    rows: Indices,
    wanted: Mask,
    decoder: Decoder | None,
    rng: np.random.Generator,
) -> Indices:
    """A symbol or the end for each wanted run, given its row of the state; -1 where that is in doubt."""
    symbols = np.full(len(rows), -1)
    if not wanted.any():
        return symbols
    probabilities = _floats(source.language.arithmetic, source.probabilities(state))
    known = np.isfinite(probabilities.sum(axis=1))
    probabilities[~known] = 1
    if (probabilities < -_ERROR).any():
        raise InputError("this automaton gives some strings a negative weight, so it cannot be sampled")
    probabilities = probabilities.clip(0)
    if not probabilities.any(axis=1).all():
        raise InputError("the weights of this automaton sum to 0, so it cannot be sampled")
    if decoder is not None:
        probabilities *= decoder.keeps(probabilities)
    wanted = wanted & known[rows]
    symbols[wanted] = Lottery.of_table(probabilities).draw(rows[wanted], rng)
    return symbols


def _floats(arithmetic: Arithmetic, probabilities: WeightArray) -> Floats:
    """As doubles, with NaN where the error may be too large."""
    if isinstance(arithmetic, Doubles):
        values: Floats = probabilities.floats()
        if not isinstance(arithmetic, Twinned):
            return values
        return np.where(guard.near(values, _ERROR), values[..., 0], np.nan)
    from rnnwa.arithmetic.balls import float_bounds

    lower, upper = float_bounds(probabilities)
    with np.errstate(invalid="ignore"):
        return np.where(upper - lower <= _ERROR, (lower + upper) / 2, np.nan)
