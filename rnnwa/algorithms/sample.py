"""Random strings from a model, or from the model under a decoder.

Result: each string comes with its share of the total mass, which must be finite. A model that may leak is
run as it stands, so some runs never end; they are cut off at a length and marked.
Method: ancestral sampling, in which runs with the same prefix share their steps. Every distribution passes
the rounding check. Where one fails it, or where rounding could change which symbols a decoder keeps, the run
goes on from there on the next rung of precision.
Cost: one step and one next-symbol distribution for each distinct prefix.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rnnwa.algorithms.decoders import Decoder
from rnnwa.alphabet import Alphabet, Strings
from rnnwa.budget import STEP, Budget
from rnnwa.errors import InputError
from rnnwa.indices import Indices, Mask, offsets_of, run_starts
from rnnwa.model import LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import TOLERANCE, Doubles
from rnnwa.numeric.numbers import Floats, Objects
from rnnwa.numeric.wide import Wide

MAX_LENGTH = 10_000

_ERROR = 1e-9
"""This absolute error is let through in a probability."""
_BATCH_NUMBERS = 2**24
"""This bounds a batch's symbols, even if every run is cut off, and its probabilities at one step."""
_TIE_BITS = 320
"""Irrational probabilities that agree to so many bits count as tied, since no ball can show them equal."""


@dataclass(frozen=True, eq=False)
class Samples:
    strings: Strings
    finished: Mask
    """False where a run was cut off, so that its string is only a prefix."""

    def symbols(self, alphabet: Alphabet) -> list[list[str]]:
        names = np.array(alphabet.symbols, object)[self.strings.symbols].tolist()
        return [names[first:end] for first, end in pairwise(self.strings.offsets.tolist())]

    def texts(self, alphabet: Alphabet) -> list[str]:
        return list(map(alphabet.separator.join, self.symbols(alphabet)))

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
) -> Iterator[Samples]:
    """The same runs, in bounded memory."""
    if count < 0 or max_length < 0:
        raise InputError("the number of samples and their greatest length cannot be negative")
    budget = budget or Budget()
    own = model.sampler(budget) if decoder is None else None
    sampler = own or _AncestralSampler(model, decoder)
    widest = max(max_length + 1, 0 if own else 4 * (len(model.alphabet) + 1))
    batch = min(max(_BATCH_NUMBERS // widest, 16), 2**15)
    for first in range(0, count, batch):
        yield sampler.sample(min(batch, count - first), rng, max_length, budget)


@dataclass(frozen=True)
class _AncestralSampler:
    """This draws each symbol from the distribution that follows the prefix so far."""

    model: LanguageModel
    decoder: Decoder | None

    def sample(self, count: int, rng: np.random.Generator, max_length: int, budget: Budget) -> Samples:
        model, recorder, pending = self.model, Recorder(count), np.arange(count)
        with np.errstate(all="ignore"):
            steppers = iter(model.checked_steppers("sampling"))
            while len(pending) and (stepper := next(steppers, None)):
                model.prepare_masses(stepper.arithmetic, budget)
                pending = self._extend(stepper, recorder, pending, rng, max_length, budget)
        if not len(pending) or model.basis == "floating-point":
            return recorder.samples()
        from rnnwa.algorithms.exact import WEIGHT_BITS, TimeLimit, rigorous_arithmetics

        limit = TimeLimit.of_precision(model, recorder.lengths[pending].max(), budget, len(pending) - 1)
        for arithmetic in rigorous_arithmetics(model, WEIGHT_BITS, 0):
            with arithmetic:
                model.prepare_masses(arithmetic, budget)
                pending = self._extend(model.stepper(arithmetic), recorder, pending, rng, max_length, limit)
            if not len(pending):
                return recorder.samples()
        raise limit.error

    def _extend(
        self,
        stepper: Stepper[Any],
        recorder: Recorder,
        runs: Indices,
        rng: np.random.Generator,
        max_length: int,
        budget: Budget,
    ) -> Indices:
        """Replay some runs and draw the rest of them. The result is those that need a finer arithmetic."""
        past, width = recorder.samples().strings, stepper.end + 1
        state, rows, doubted = stepper.start(), np.zeros(len(runs), np.int64), []
        row_work = self.model.step_work + width * (60 if self.decoder is None else 180)
        for length in range(max_length + 1):
            budget.spend(4 * STEP + 100 * len(runs) + len(state) * row_work)
            replayed = past.lengths[runs] > length
            symbols = np.full(len(runs), -1)
            if not replayed.all():
                odds, known = self._odds(stepper, state, length)
                ready = ~replayed & known[rows]
                symbols[ready] = CategoricalSampler.of_table(odds).draw(rows[ready], rng)
            symbols[replayed] = past.symbols[past.offsets[runs[replayed]] + length]
            doubted.append(runs[symbols < 0])
            recorder.finished[runs[symbols == stepper.end]] = True
            going: Mask = (symbols >= 0) & (symbols < stepper.end)
            if length == max_length or not going.any():
                break
            recorder.add(runs[going & ~replayed], symbols[going & ~replayed])
            keys, rows = np.unique(rows[going] * width + symbols[going], return_inverse=True)
            state, runs = stepper.extend(state, *np.divmod(keys, width)), runs[going]
        return np.concatenate(doubted)

    def _odds(self, stepper: Stepper[Any], state: Any, length: int) -> tuple[Floats, Mask]:
        """The odds of each row's symbols and end under the decoder, and the rows in which they are sure."""
        probabilities = stepper.probabilities(state)
        odds, errors = _estimates(stepper.arithmetic, probabilities, length)
        known: Mask = errors.max(axis=1) <= _ERROR
        odds[~known], errors[~known] = 1, 0
        if (odds < -_ERROR).any():
            raise InputError("this model gives some strings a negative weight, so it cannot be sampled")
        odds = odds.clip(0)
        if not odds.any(axis=1).all():
            raise InputError("the weights of this model sum to 0, so it cannot be sampled")
        if self.decoder is None:
            return odds, known
        if self.model.basis == "floating-point":
            return odds * self.decoder.keeps(odds), known
        kept, doubted = self.decoder.keeps_despite(odds, errors)
        if isinstance(stepper.arithmetic, Doubles):
            known &= ~doubted
        elif (known & doubted).any():
            logits = stepper.logits_of(state)
            for row in np.flatnonzero(known & doubted).tolist():
                exact = _kept_exactly(
                    self.decoder, probabilities[row], None if logits is None else logits[row]
                )
                known[row], kept[row] = exact is not None, np.isin(np.arange(stepper.end + 1), exact or [])
        return odds * (kept | ~known[:, None]), known


def _estimates(arithmetic: Arithmetic, probabilities: WeightArray, length: int) -> tuple[Floats, Floats]:
    """The probabilities after prefixes of some length as doubles, and their absolute errors."""
    if isinstance(arithmetic, Doubles):
        values, errors = arithmetic.estimates(probabilities)
        return values, errors + min(TOLERANCE * max(1, length / 1000), _ERROR / 2) * np.abs(values)
    lower, upper = arithmetic.float_bounds(probabilities)
    with np.errstate(invalid="ignore"):
        return (lower + upper) / 2, 2 * (upper - lower)


def _kept_exactly(decoder: Decoder, probabilities: Objects, logits: Objects | None) -> list[int] | None:
    """The symbols that one prefix keeps, or None if its balls are too wide to tell.

    Rational probabilities or logits are compared exactly, as the proofs about decoders compare them. So are
    balls that do not overlap, however small they are.
    """
    from flint import arb, ctx, fmpq

    from rnnwa.numeric.balls import Balls, is_tight

    scores = odds = probabilities.tolist()
    if logits is not None:
        scores = logits.tolist()
        top = max(scores, key=lambda logit: arb(logit).mid())
        odds = [arb(logit - top).exp() for logit in scores]
    ranked = sorted(scores, key=lambda score: arb(score).mid())
    rational = all(isinstance(score, fmpq) for score in scores)
    if rational or (logits is not None and all(low < high or low == high for low, high in pairwise(ranked))):
        possible = [None if chance <= 0 else score for score, chance in zip(scores, odds, strict=True)]
        kept = decoder.keeps_exactly(possible, odds)
        if rational or kept is not None:
            return kept
    # Tiny logits give tight odds even on the first rung, where rational logits are not yet exact.
    if ctx.prec < _TIE_BITS or not all(is_tight(chance, _TIE_BITS + 64) for chance in odds):
        return None
    # The factor moves round numbers such as 1/4 off the edges between the values that they are rounded to.
    scaled = [arb.pi() * chance for chance in odds]
    with Balls(_TIE_BITS):
        rounded = [(+chance.mid()).mid() for chance in scaled]
    if decoder.share < 1:
        decoder = replace(decoder, share=decoder.share * (1 - Fraction(16, 2**_TIE_BITS)))
    return decoder.keeps_exactly([chance if chance > 0 else None for chance in rounded], rounded)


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
