"""Decoders: rules that keep only the likeliest next symbols, which then share all the probability.

Symbols are ranked by probability. In a tie the end marker comes first, since it gives the shorter string,
and then the alphabet's order. Greedy decoding keeps the first symbol, top-k the first k, and nucleus the
fewest whose probabilities sum to P or more. A symbol of probability 0 is never kept.

Arrays here are (batch, symbols + 1), with the end marker last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from rnnwa.errors import InputError, quoted
from rnnwa.indices import Indices, Mask
from rnnwa.numeric.numbers import Floats
from rnnwa.spec.expressions import parse_fraction

_NEGLIGIBLE = 1e-30
"""No run draws a symbol of this probability, so it does not matter to sampling whether it is kept."""

_USAGE = "use greedy, top-k:K with a whole K from 1 up, or nucleus:P with P above 0 and at most 1"


@dataclass(frozen=True)
class Decoder:
    """A symbol is kept if fewer than `count` rank above it, and those hold less than `share` of the mass."""

    name: str
    count: int = 2**62
    share: Fraction = Fraction(1)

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

    def keeps(self, probabilities: Floats) -> Mask:
        """What is kept, as far as doubles can tell."""
        order = _ranking(probabilities)
        ranked = np.take_along_axis(probabilities, order, axis=1)
        kept = (ranked > 0) & (np.arange(ranked.shape[1]) < self.count)
        if self.share < 1:
            kept[:, 1:] &= ranked.cumsum(axis=1)[:, :-1] < float(self.share)
        np.put_along_axis(kept, order, kept.copy(), axis=1)
        return kept

    def keeps_despite(self, probabilities: Floats, errors: Floats) -> tuple[Mask, Mask]:
        """What is kept, and the rows in which absolute errors of the given sizes could change that."""
        rows, width = np.arange(len(probabilities)), probabilities.shape[1]
        ranked = np.sort(probabilities, axis=1)[:, ::-1]
        counts, doubted = np.full(len(rows), min(self.count, width)), np.zeros(len(rows), bool)
        if self.share < 1:
            above = ranked.cumsum(axis=1)[:, :-1]
            slack = errors.sum(axis=1, keepdims=True) + (width + 2) * 2.0**-53
            fewest, most = ((above < float(self.share) + shift).sum(axis=1) + 1 for shift in (-slack, slack))
            counts, doubted = np.minimum(counts, most), np.minimum(counts, fewest) < np.minimum(counts, most)
        kept = probabilities >= ranked[rows, counts - 1, None]
        weakest = (probabilities - errors).min(axis=1, where=kept, initial=np.inf)
        strongest = (probabilities + errors).max(axis=1, where=~kept, initial=0)
        tied = (kept.sum(axis=1) > counts) & (ranked[rows, counts - 1] > _NEGLIGIBLE)
        doubted |= tied | ((strongest >= weakest) & (strongest > _NEGLIGIBLE))
        return kept & (probabilities > 0), doubted

    def keeps_within(self, lower: Floats, upper: Floats) -> tuple[Mask, Mask]:
        """What is surely kept and what is possibly kept, given bounds on probabilities that sum to 1."""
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
        # Counting a symbol among its own rivals and then taking it away again keeps this one sort a row.
        rivals, rival_mass = _above(upper, lower, "left")
        leaders, leader_mass = _above(lower, upper, "right")
        surely, possibly = (rivals - 1 < self.count) & (lower > 0), (leaders < self.count) & (upper > 0)
        if self.share < 1:
            slack = 2.0**-50 * (lower.shape[1] + 4) * np.maximum(1, np.abs(upper).sum(axis=1, keepdims=True))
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
