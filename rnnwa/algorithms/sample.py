"""Random strings from a model, or from the model under a decoder.

Result: each string comes with its share of the total mass, which must be finite. A model that may leak is
run as it stands, so some runs never end; they are cut off at a length and marked.
Method: ancestral sampling, in which runs with the same prefix share their steps. Every distribution passes
the rounding check. Where one fails it, or where rounding could change which symbols a decoder keeps, the run
goes on from there on the next rung of precision. A tie that `ties` cannot settle is an error.
Cost: one step and one next-symbol distribution for each distinct prefix.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rnnwa.algorithms.decoders import Decoder
from rnnwa.alphabet import Alphabet, String, Strings
from rnnwa.budget import STEP, Budget
from rnnwa.errors import InputError
from rnnwa.indices import Indices, Mask, offsets_of, run_starts
from rnnwa.model import LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import TOLERANCE, Doubles, allowed_error
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import TINY
from rnnwa.numeric.wide import Wide

if TYPE_CHECKING:
    from rnnwa.algorithms.events import Event
    from rnnwa.algorithms.ties import Ties

MAX_LENGTH = 10_000

_ERROR = 1e-9
"""This absolute error is let through in a probability."""
_BATCH_NUMBERS = 2**24
"""This bounds a batch's symbols, even if every run is cut off, and its probabilities at one step."""


@dataclass(frozen=True, eq=False)
class Samples:
    strings: Strings
    finished: Mask
    """False where a run was cut off, so that its string is only a prefix."""

    def symbols(self, alphabet: Alphabet) -> list[list[str]]:
        names = alphabet.names[self.strings.symbols].tolist()
        return [names[first:end] for first, end in pairwise(self.strings.offsets.tolist())]

    def texts(self, alphabet: Alphabet) -> list[str]:
        return list(map(alphabet.text, self.symbols(alphabet)))

    def take(self, runs: Indices) -> "Samples":
        return Samples(self.strings.take(runs), self.finished[runs])

    @staticmethod
    def concatenate(parts: Sequence["Samples"]) -> "Samples":
        none = np.zeros(0, np.int64)
        symbols = np.concatenate([none, *(part.strings.symbols for part in parts)])
        lengths = np.concatenate([none, *(part.strings.lengths for part in parts)])
        finished = np.concatenate([none.astype(bool), *(part.finished for part in parts)])
        return Samples(Strings(symbols, offsets_of(lengths)), finished)


class Recorder:
    """The symbols of some numbered runs, which arrive a step at a time."""

    def __init__(self, count: int) -> None:
        self.finished: Mask = np.zeros(count, bool)
        self.lengths: Indices = np.zeros(count, np.int64)
        self._steps: list[tuple[Indices, Indices]] = []

    @staticmethod
    def after(starts: Strings) -> "Recorder":
        """The runs that have read some prefixes."""
        recorder, runs = Recorder(len(starts)), np.arange(len(starts))
        for length in range(starts.lengths.max(initial=0)):
            runs = runs[starts.offsets[runs] + length < starts.offsets[runs + 1]]
            recorder.add(runs, starts.symbols[starts.offsets[runs] + length])
        return recorder

    def add(self, runs: Indices, symbols: Indices) -> None:
        """One more symbol for each of some distinct runs."""
        self._steps.append((runs, symbols))
        self.lengths[runs] += 1

    def samples(self) -> Samples:
        offsets = offsets_of(self.lengths)
        symbols, ends = np.zeros(offsets[-1], np.int64), offsets[:-1].copy()
        for runs, step in self._steps:
            symbols[ends[runs]] = step
            ends[runs] += 1
        return Samples(Strings(symbols, offsets), self.finished)


class Sampler(Protocol):
    def sample(self, count: int, rng: np.random.Generator, max_length: int, budget: Budget) -> Samples: ...


def sample(
    model: LanguageModel,
    count: int,
    rng: np.random.Generator,
    max_length: int = MAX_LENGTH,
    decoder: Decoder | None = None,
    budget: Budget | None = None,
) -> Samples:
    """`count` independent runs. This raises `OutOfTimeError` if the budget is spent.

    If the model's basis is floating-point, a run is cut off where its state overflows.
    """
    return Samples.concatenate(list(sample_batches(model, count, rng, max_length, decoder, budget)))


def sample_batches(
    model: LanguageModel,
    count: int,
    rng: np.random.Generator,
    max_length: int = MAX_LENGTH,
    decoder: Decoder | None = None,
    budget: Budget | None = None,
    prefix: String = (),
) -> Iterator[Samples]:
    """The same runs, in bounded memory. They begin with `prefix`, whether or not the decoder would."""
    budget = budget or Budget()
    own = model.sampler(budget) if decoder is None and not prefix else None
    batch = runs_at_once(max_length, 0 if own else len(model.alphabet))
    for first in range(0, count, batch):
        size = min(batch, count - first)
        if own:
            yield own.sample(size, rng, max_length, budget)
        else:
            starts = Strings(np.tile(np.array(prefix, np.int64), size), len(prefix) * np.arange(size + 1))
            yield continued(model, starts, rng, max_length, decoder, budget)


def runs_at_once(max_length: int, symbols: int) -> int:
    return min(max(_BATCH_NUMBERS // max(max_length + 1, 4 * (symbols + 1)), 16), 2**15)


def continued(
    model: LanguageModel,
    starts: Strings,
    rng: np.random.Generator,
    max_length: int,
    decoder: Decoder | None,
    budget: Budget,
    event: "Event | None" = None,
) -> Samples:
    """A run from each of some prefixes. One is also cut off once it is settled whether it is in `event`."""
    max_length = max_length if model.longest is None else min(max_length, model.longest)
    runs = _Runs(model, decoder, Recorder.after(starts), rng, max_length, event)
    pending = np.arange(len(starts))
    with np.errstate(all="ignore"):
        steppers = iter(model.checked_steppers("sampling"))
        while len(pending) and (stepper := next(steppers, None)):
            model.prepare_masses(stepper.arithmetic, budget)
            pending = runs.extend(stepper, pending, budget)
        if len(pending) and model.basis == "real":
            runs.extend_rigorously(pending, budget)
    return runs.recorder.samples()


@dataclass
class _Runs:
    """This draws each symbol of some runs from the distribution that follows the prefix so far."""

    model: LanguageModel
    decoder: Decoder | None
    recorder: Recorder
    rng: np.random.Generator
    max_length: int
    event: "Event | None"
    ties: "Ties | None" = None

    def extend_rigorously(self, pending: Indices, budget: Budget) -> None:
        from rnnwa.algorithms.exact import WEIGHT_BITS, TimeLimit, rigorous_arithmetics
        from rnnwa.algorithms.ties import Ties

        model, longest = self.model, self.recorder.lengths[pending].max()
        limit = TimeLimit.of_precision(model, longest, budget, len(pending) - 1)
        self.ties = Ties(model, self.decoder, limit) if self.decoder else None
        for arithmetic in rigorous_arithmetics(model, WEIGHT_BITS, 0):
            with arithmetic:
                model.prepare_masses(arithmetic, budget)
                if not len(pending := self.extend(model.stepper(arithmetic), pending, limit)):
                    return
        raise limit.error

    def extend(self, stepper: Stepper[Any], runs: Indices, budget: Budget) -> Indices:
        """Replay some runs and draw the rest of them. The result is those that need a finer arithmetic."""
        recorder, event, width = self.recorder, self.event, stepper.end + 1
        past, doubted = recorder.samples().strings, []
        state, rows = stepper.start(), np.zeros(len(runs), np.int64)
        marks = np.full(len(runs), event.pattern.start if event else 0)
        history: list[Indices] = []
        row_work = self.model.step_work + width * (60 if self.decoder is None else 180)
        for length in range(self.max_length + 1):
            budget.spend(4 * STEP + 100 * len(runs) + len(state) * row_work)
            replayed = past.lengths[runs] > length
            symbols = np.full(len(runs), -1)
            symbols[replayed] = past.symbols[past.offsets[runs[replayed]] + length]
            if not replayed.all():
                wanted = np.bincount(rows[~replayed], minlength=len(state)) > 0
                odds, known = next_odds(self.model, self.decoder, stepper, state, length, wanted)
                if self.ties:
                    self.ties.settle(stepper, state, odds, known, partial(_prefix_of, history, width))
                ready = ~replayed & known[rows]
                symbols[ready] = CategoricalSampler.of_table(odds.values).draw(rows[ready], self.rng)
            doubted.append(runs[symbols < 0])
            recorder.finished[runs[symbols == stepper.end]] = True
            going: Mask = (symbols >= 0) & (symbols < stepper.end)
            if length == self.max_length:
                break
            recorder.add(runs[going & ~replayed], symbols[going & ~replayed])
            if event:
                marks[going] = event.pattern.step(marks[going], symbols[going])
                going &= replayed | event.undecided(marks, length + 1)
            if not going.any():
                break
            keys, rows = np.unique(rows[going] * width + symbols[going], return_inverse=True)
            state, runs, marks = stepper.extend(state, *np.divmod(keys, width)), runs[going], marks[going]
            history += [keys] if self.ties else []
        return np.concatenate(doubted)


def _prefix_of(history: list[Indices], width: int, row: int) -> String:
    """The symbols of a row. At each length, a row was made as its parent times `width` plus its symbol."""
    backward = []
    for keys in reversed(history):
        row, symbol = divmod(int(keys[row]), width)
        backward.append(symbol)
    return tuple(reversed(backward))


class Odds(NamedTuple):
    values: Floats
    """(batch, symbols + 1): numbers in proportion to the probabilities under the decoder."""
    tied: Mask
    """The rows in which the numbers are sure, but not which of them the decoder keeps. They hold them all."""


def next_odds(
    model: LanguageModel,
    decoder: Decoder | None,
    stepper: Stepper[Any],
    state: Any,
    length: int,
    wanted: Mask,
) -> tuple[Odds, Mask]:
    """The odds of each row's symbols and end, and the `wanted` rows in which they are sure."""
    probabilities = stepper.probabilities(state)
    odds, errors = _estimates(stepper.arithmetic, probabilities, length)
    known: Mask = wanted & (errors.max(axis=1) <= _ERROR)
    if (odds[known] < -_ERROR).any():
        raise InputError("this model gives some strings a negative weight, so it cannot be sampled")
    if not (odds[known] > 0).any(axis=1).all():
        strings = "strings that begin with --prefix" if length else "strings of this model"
        raise InputError(f"the weights of the {strings} sum to 0, so they cannot be sampled")
    if decoder is not None and decoder.temperature != 1:
        logs = _log_bounds(stepper.arithmetic, probabilities, odds + errors, length, model.basis == "real")
        lower, upper = decoder.tempered(logs)
        odds, errors = (lower + upper) / 2, upper - lower
        known &= errors.max(axis=1) <= _ERROR
    odds[~known], errors[~known] = 1, 0
    odds, tied = odds.clip(0), np.zeros(len(odds), bool)
    if decoder is None or decoder.keeps_all(stepper.end):
        return Odds(odds, tied), known
    if model.basis == "floating-point":
        return Odds(odds * decoder.keeps(odds), tied), known
    if (ties := model.tied_symbols) is not None:
        odds = odds[:, ties]
    kept, doubted = decoder.keeps_despite(odds, errors, ties)
    return Odds(odds * (kept | doubted[:, None]), known & doubted), known & ~doubted


def _estimates(arithmetic: Arithmetic, probabilities: WeightArray, length: int) -> tuple[Floats, Floats]:
    """The probabilities after prefixes of some length as doubles, and their absolute errors."""
    if isinstance(arithmetic, Doubles):
        values, errors = arithmetic.estimates(probabilities)
        return values, errors + min(TOLERANCE * max(1, length / 1000), _ERROR / 2) * np.abs(values)
    lower, upper = arithmetic.float_bounds(probabilities)
    return (lower + upper) / 2, 2 * (upper - lower)


def _log_bounds(
    arithmetic: Arithmetic, probabilities: WeightArray, most: Floats, length: int, checking: bool
) -> LogBounds:
    """A high temperature makes tiny probabilities matter. `most` bounds those that fail the check."""
    if not (checking and isinstance(arithmetic, Doubles)):
        return arithmetic.log_bounds(probabilities.reshape(-1)).reshape(*most.shape)
    values = arithmetic.checked(probabilities, length)
    logs, errors = values.log(), np.where(values.mantissa == 0, 0, allowed_error(values, length))
    lost = np.isnan(logs)
    return LogBounds(
        np.where(lost, -np.inf, logs - errors), np.where(lost, np.log(most + TINY), logs + errors)
    )


class CategoricalSampler:
    """Many draws at once, each from one of many finite distributions, by inverting its cumulative sums."""

    def __init__(self, owners: Indices, shares: Floats, outcomes: Indices) -> None:
        """`owners` numbers the distribution of each outcome, in order. The `shares` of each rise to 1."""
        # NumPy orders complex numbers by real part first, so one exact search serves all distributions.
        self._keys: NDArray[np.complex128] = (owners + 1j * shares).ravel()
        self._outcomes = outcomes

    @staticmethod
    def of_table(odds: Floats) -> "CategoricalSampler":
        """Each row is a distribution, and its outcomes are the numbers of the columns."""
        shares, (height, width) = odds.cumsum(axis=1), odds.shape
        return CategoricalSampler(
            np.arange(height)[:, None], shares / shares[:, -1:], np.tile(np.arange(width), height)
        )

    @staticmethod
    def of_list(owners: Indices, odds: Wide) -> "CategoricalSampler":
        """The outcomes are the positions in the two lists."""
        outcomes = np.flatnonzero(odds.mantissa > 0)
        outcomes = outcomes[np.argsort(owners[outcomes], kind="stable")]
        owners, odds = owners[outcomes], odds[outcomes]
        starts = run_starts(owners)
        runs = np.arange(len(starts)).repeat(np.diff(starts, append=len(owners)))
        sums = np.append(0, (odds / odds.sum_runs(starts)[runs]).floats().cumsum())
        before, after = sums[starts][runs], sums[np.append(starts[1:], len(owners))][runs]
        return CategoricalSampler(owners, (sums[1:] - before) / (after - before), outcomes)

    def draw(self, owners: Indices, rng: np.random.Generator) -> Indices:
        return self._outcomes[self._keys.searchsorted(owners + 1j * rng.random(len(owners)), "right")]
