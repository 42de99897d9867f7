"""Decoders: rules that keep only the likeliest next symbols, which then share all the probability.

A temperature T first raises each probability to the power 1/T, and scales them to sum to 1 again.
Symbols are ranked by probability. In a tie the end marker comes first, since it gives the shorter string,
and then the alphabet's order. Greedy decoding keeps the first symbol, top-k the first k, and nucleus the
fewest whose probabilities sum to P or more. A symbol of probability 0 is never kept.

Source: Fan, Lewis and Dauphin (2018) for top-k; Holtzman and others (2020) for nucleus decoding.
Arrays here are (batch, symbols + 1), with the end marker last.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from rnnwa.errors import InputError, quoted
from rnnwa.indices import Indices, Mask
from rnnwa.model import Stepper
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Number, Objects
from rnnwa.numeric.rounding import (
    SLACK,
    UNIT,
    above,
    below,
    exp_above,
    exp_below,
    positive_above,
    positive_below,
)
from rnnwa.spec.expressions import parse_fraction

_NEGLIGIBLE = 1e-30
"""No run draws a symbol of this probability, so it does not matter to sampling whether it is kept."""

_USAGE = "use greedy, top-k:K with a whole K from 1 up, or nucleus:P with P above 0 and at most 1"
_HOTTEST = 1000
"""The temperature is at most this, and at least its reciprocal."""
_EXACT_POWER = 64
"""Rational probabilities are raised to a whole power up to this one exactly."""


@dataclass(frozen=True)
class Decoder:
    """A symbol is kept if fewer than `count` rank above it, and those hold less than `share` of the mass."""

    name: str
    count: int = 2**62
    share: Fraction = Fraction(1)
    temperature: Fraction = Fraction(1)

    @staticmethod
    def of(text: str | None, temperature: Number | None = None) -> "Decoder | None":
        """The rule of `--decoder` and `--temperature`, or None if they leave the model as it is."""
        decoder = None if text is None else Decoder.parse(text)
        try:
            number = Fraction(1) if temperature is None else parse_fraction(temperature)
        except InputError as error:
            raise InputError(f"--temperature cannot be read: {error.message}") from None
        if not Fraction(1, _HOTTEST) <= number <= _HOTTEST:
            advice = "; `--decoder greedy` is its limit at 0" if 0 <= number < 1 else ""
            raise InputError(f"--temperature must be from 1/{_HOTTEST} to {_HOTTEST}{advice}")
        if number == 1:
            return decoder
        name = f"temperature {temperature}" if decoder is None else f"{decoder} at temperature {temperature}"
        return replace(decoder or Decoder(""), name=name, temperature=number)

    @staticmethod
    def parse(text: str) -> "Decoder":
        """From `greedy`, `top-k:K` or `nucleus:P`."""
        method, _, argument = text.strip().lower().partition(":")
        if method == "greedy" and not argument:
            return Decoder(method, count=1)
        try:
            number = parse_fraction(argument)
        except InputError:
            number = Fraction(0)
        if method == "top-k" and number >= 1 and number.denominator == 1:
            return Decoder(f"{method}:{argument}", count=min(int(number), Decoder.count))
        if method == "nucleus" and 0 < number <= 1:
            return Decoder(f"{method}:{argument}", share=number)
        raise InputError(f"{quoted(text)} is not a decoder; {_USAGE}")

    def __str__(self) -> str:
        return self.name

    def keeps_all(self, symbols: int) -> bool:
        return self.count > symbols and self.share == 1

    def tempered(self, logs: LogBounds) -> tuple[Floats, Floats]:
        """Bounds on the probabilities at this temperature, from bounds on the model's own."""
        top, power = logs.lower.max(axis=1, keepdims=True), float(1 / self.temperature)
        top[top == -np.inf] = 0
        lower, upper = below((logs.lower - top) * power), above((logs.upper - top) * power)
        return shares(exp_below(lower), np.where(logs.upper == -np.inf, 0.0, exp_above(upper.clip(-1e300))))

    def tempered_exactly(self, odds: Objects) -> Objects:
        """Exact or ball numbers in proportion to the probabilities at this temperature."""
        from flint import arb, fmpq

        if self.temperature == 1:
            return odds
        power = 1 / fmpq(*self.temperature.as_integer_ratio())
        if power.q == 1 and power <= _EXACT_POWER:
            return each(lambda chance: fmpq(0) if chance <= 0 else chance ** int(power), odds)
        return each(lambda chance: fmpq(0) if chance <= 0 else arb(chance) ** arb(power), odds)

    def keeps(self, probabilities: Floats) -> Mask:
        """Which symbols are kept, if the probabilities in doubles are taken to be exact."""
        order = _ranking(probabilities)
        ranked = np.take_along_axis(probabilities, order, axis=1)
        kept = (ranked > 0) & (np.arange(ranked.shape[1]) < self.count)
        if self.share < 1:
            kept[:, 1:] &= ranked.cumsum(axis=1)[:, :-1] < float(self.share)
        np.put_along_axis(kept, order, kept.copy(), axis=1)
        return kept

    def keeps_despite(
        self, probabilities: Floats, errors: Floats, ties: Indices | None = None
    ) -> tuple[Mask, Mask]:
        """What is kept, and the rows in which absolute errors of the given sizes could change that.

        Columns with the same number in `ties` are known to be equal.
        """
        rows, width = np.arange(len(probabilities)), probabilities.shape[1]
        ranked = np.sort(probabilities, axis=1)[:, ::-1]
        counts, doubted = np.full(len(rows), min(self.count, width)), np.zeros(len(rows), bool)
        if self.share < 1:
            held = ranked.cumsum(axis=1)[:, :-1]
            slack = errors.sum(axis=1, keepdims=True) + (width + 2) * UNIT
            fewest, most = ((held < float(self.share) + shift).sum(axis=1) + 1 for shift in (-slack, slack))
            counts, doubted = np.minimum(counts, most), np.minimum(counts, fewest) < np.minimum(counts, most)
        last = probabilities == ranked[rows, counts - 1, None]
        kept = probabilities > ranked[rows, counts - 1, None]
        places = np.roll(np.roll(last, 1, axis=1).cumsum(axis=1), -1, axis=1)  # the end marker comes first
        weakest = (last & (places == (counts - kept.sum(axis=1))[:, None])).argmax(axis=1)
        kept |= last & (places <= places[rows, weakest, None])
        ties = np.arange(width) if ties is None else ties
        others = ties != ties[weakest, None]
        for winners, losers in ((kept & others, ~kept), (kept, ~kept & others)):
            least = (probabilities - errors).min(axis=1, where=winners, initial=np.inf)
            most = (probabilities + errors).max(axis=1, where=losers, initial=0)
            doubted |= (most >= least) & (most > _NEGLIGIBLE)
        return kept & (probabilities > 0), doubted

    def keeps_within(self, lower: Floats, upper: Floats) -> tuple[Mask, Mask]:
        """What is surely kept and what is possibly kept, given bounds on probabilities that sum to 1."""
        if self.keeps_all(lower.shape[1] - 1):
            return lower > 0, upper > 0
        if self.count >= lower.shape[1] // 8:
            return self._keeps_among(lower, upper)
        # In a large alphabet, most symbols fall short of `count` others and need no sorting.
        floor = np.partition(lower, -self.count, axis=1)[:, -self.count, None]
        width = int((upper >= floor).sum(axis=1).max(initial=1))
        best = np.argpartition(upper, -width, axis=1)[:, -width:]
        rows, (surely, possibly) = np.arange(len(best))[:, None], np.zeros((2, *lower.shape), bool)
        surely[rows, best], possibly[rows, best] = self._keeps_among(lower[rows, best], upper[rows, best])
        return surely, possibly

    def _keeps_among(self, lower: Floats, upper: Floats) -> tuple[Mask, Mask]:
        # A symbol's rivals may rank above it, and its leaders surely do. It counts as one of its own rivals
        # and is then taken away, so that each row needs only one sort.
        rivals, rival_mass = _above(upper, lower, "left")
        leaders, leader_mass = _above(lower, upper, "right")
        surely, possibly = (rivals - 1 < self.count) & (lower > 0), (leaders < self.count) & (upper > 0)
        if self.share < 1:
            slack = 8 * UNIT * (lower.shape[1] + 4) * np.maximum(1, np.abs(upper).sum(axis=1, keepdims=True))
            surely &= (rival_mass - upper + slack < float(self.share)) | (rivals == 1)
            possibly &= (leader_mass - slack < float(self.share)) | (leaders == 0)
        return surely, possibly

    def keeps_exactly(self, scores: Sequence[Any], odds: Sequence[Any]) -> list[int] | None:
        """The symbols that one prefix keeps, or None if a ball is too wide to tell.

        `scores` are exact numbers in the order of the probabilities, and `odds` are exact numbers or balls
        in proportion to them. A score of None stands for probability 0.
        """
        end = len(scores) - 1
        possible = [symbol for symbol in (end, *range(end)) if scores[symbol] is not None]
        ranked = sorted(possible, key=scores.__getitem__, reverse=True)[: self.count]
        if self.share == 1:
            return ranked
        needed, held = sum(odds) * self.share.numerator, 0
        for place, symbol in enumerate(ranked):
            if place and held >= needed:
                return ranked[:place]
            if place and not held < needed:
                return None
            held += odds[symbol] * self.share.denominator
        return ranked


@dataclass(frozen=True, eq=False)
class Options:
    """Proved bounds on what a decoded run may do next. Each row holds for every state in some set."""

    lower: Floats
    """Bounds on the probabilities after decoding."""
    upper: Floats
    surely: Mask
    """Where the probability has a lower bound above 0, even if that is too small for `lower` to show."""
    exact: Objects | None = None
    """The probabilities themselves, if they are known and rational."""

    @property
    def possibly(self) -> Mask:
        return self.upper > 0

    @property
    def onward(self) -> tuple[Indices, Indices]:
        """The rows and symbols by which runs may go on."""
        rows, symbols = np.nonzero(self.possibly[:, :-1])
        return rows, symbols

    @staticmethod
    def of(stepper: Stepper[Any], state: Any, decoder: Decoder | None) -> "Options":
        """The options after a batch of prefixes, in any proved arithmetic. Only exact ones show ties."""
        probabilities = stepper.probabilities(state)
        if isinstance(probabilities, LogBounds):
            if decoder is not None and decoder.temperature != 1:  # logarithms keep what doubles would lose
                return Options._decoded(*decoder.tempered(probabilities), decoder)
            return Options.within(*probabilities.floats(), decoder)
        from flint import fmpq

        from rnnwa.numeric.balls import float_bounds

        logits, exact = stepper.logits_of(state), None
        if logits is not None and all(isinstance(logit, fmpq) for logit in logits.flat):
            exact = Options.of_logits(logits, decoder)
        elif all(isinstance(chance, fmpq) for chance in probabilities.flat):
            scores = probabilities.copy()
            scores[probabilities <= 0] = None
            odds = probabilities if decoder is None else decoder.tempered_exactly(probabilities)
            exact = Options._exactly(scores, odds, decoder)
        return exact or Options.within(*float_bounds(probabilities), decoder)

    @staticmethod
    def within(lower: Floats, upper: Floats, decoder: Decoder | None) -> "Options":
        """The options, from bounds on the model's own probabilities. A bound may be infinite but not NaN."""
        if decoder is None:
            return Options(np.maximum(lower, 0), np.clip(upper, 0, 1), lower > 0)
        if decoder.temperature != 1:
            least, most = np.log(np.maximum(lower, 0)), np.log(np.maximum(upper, 0))
            lower, upper = decoder.tempered(LogBounds(below(least, SLACK), above(most, SLACK)))
        return Options._decoded(lower, upper, decoder)

    @staticmethod
    def _decoded(lower: Floats, upper: Floats, decoder: Decoder) -> "Options":
        surely, possibly = decoder.keeps_within(lower, upper)
        only = possibly & (possibly.sum(axis=1, keepdims=True) == 1)
        least, most = shares(np.where(surely, lower, 0), np.where(possibly, upper, 0))
        return Options(np.where(only, 1.0, least), most, surely | only)

    @staticmethod
    def of_logits(logits: Objects, decoder: Decoder | None) -> "Options | None":
        """The options under a softmax of rationals, or None if the edge of a nucleus is too near to tell."""
        return Options._exactly(logits, odds_of(logits - logits.max(axis=1, keepdims=True), decoder), decoder)

    @staticmethod
    def _exactly(scores: Objects, odds: Objects, decoder: Decoder | None) -> "Options | None":
        from flint import fmpq

        from rnnwa.numeric.balls import float_bounds

        surely, chances = np.zeros(odds.shape, bool), np.full(odds.shape, fmpq(0), object)
        for row in range(len(odds)):
            kept = (decoder or Decoder("all")).keeps_exactly(scores[row].tolist(), odds[row].tolist())
            if kept is None:
                return None
            surely[row, kept], chances[row, kept] = True, odds[row, kept] / odds[row, kept].sum()
        lower, upper = np.zeros((2, *odds.shape))
        lower[surely], upper[surely] = float_bounds(chances[surely])
        rational = all(isinstance(chance, fmpq) for chance in chances[surely])
        return Options(np.maximum(lower, 0), np.minimum(upper, 1), surely, chances if rational else None)


def odds_of(logits: Objects, decoder: Decoder | None) -> Objects:
    """Balls in proportion to the softmax of rationals or balls, at the decoder's temperature."""
    from flint import arb, fmpq

    temperature = 1 if decoder is None else fmpq(*decoder.temperature.as_integer_ratio())
    return each(lambda logit: arb(logit / temperature).exp(), logits)


def has_one_run(symbols: int, decoder: Decoder | None) -> bool:
    """Whether there is at most one way to go on from each prefix."""
    return symbols <= 1 or (decoder is not None and decoder.count == 1)


def shares(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Bounds on each number's share of the sum of its row, from bounds of at least 0 on the numbers."""
    width = lower.shape[1]
    most_others = positive_above(upper.sum(axis=1, keepdims=True), width) - upper
    least_others = np.maximum(positive_below(lower.sum(axis=1, keepdims=True), width) - lower, 0)
    most = np.minimum(positive_above(upper / (upper + least_others), 4), 1)
    return positive_below(lower / (lower + most_others), 4), np.where(upper == 0, 0.0, most)


def _ranking(probabilities: Floats) -> Indices:
    order = np.argsort(-np.roll(probabilities, 1, axis=1), axis=1, kind="stable")
    return np.asarray((order - 1) % probabilities.shape[1])


def _above(values: Floats, marks: Floats, side: str) -> tuple[Indices, Floats]:
    """For each mark, how many of its row's values are above it, and their sum.

    With `side` "left" a value that equals the mark counts too.
    """
    width = values.shape[1]
    parts = [values, marks] if side == "left" else [marks, values]
    order = np.argsort(-np.concatenate(parts, axis=1), axis=1, kind="stable")
    counted = order < width if side == "left" else order >= width
    summands = np.where(counted, np.take_along_axis(values, order % width, axis=1), 0.0)
    counts, sums = np.empty(order.shape, np.int64), np.empty(order.shape)
    np.put_along_axis(counts, order, counted.cumsum(axis=1), axis=1)
    np.put_along_axis(sums, order, summands.cumsum(axis=1), axis=1)
    own = slice(width, None) if side == "left" else slice(width)
    return counts[:, own], sums[:, own]
