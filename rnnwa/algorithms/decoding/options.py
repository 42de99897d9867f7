"""Proved bounds on what a run may do next. Arrays are (batch, symbols + 1), with stopping last."""

from dataclasses import dataclass

import numpy as np

from rnnwa.algorithms.decoders import Decoder
from rnnwa.indices import Mask
from rnnwa.numeric.numbers import Floats, Objects
from rnnwa.numeric.rounding import positive_above, positive_below


def shares(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Bounds on each number's share of the sum of its row, from bounds of at least 0 on the numbers."""
    width = lower.shape[1]
    most_others = positive_above(upper.sum(axis=1, keepdims=True), width) - upper
    least_others = np.maximum(positive_below(lower.sum(axis=1, keepdims=True), width) - lower, 0)
    most = np.minimum(positive_above(upper / (upper + least_others), 4), 1)
    return positive_below(lower / (lower + most_others), 4), np.where(upper == 0, 0.0, most)


@dataclass(frozen=True, eq=False)
class Options:
    """Each row holds for every state in some set. One symbol or more is kept in each such state."""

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

    @staticmethod
    def within(lower: Floats, upper: Floats, decoder: Decoder | None) -> "Options":
        """From bounds on the model's own probabilities, which may be infinite but not NaN."""
        if decoder is None:
            return Options(np.maximum(lower, 0), np.clip(upper, 0, 1), lower > 0)
        surely, possibly = decoder.keeps_within(lower, upper)
        only = possibly & (possibly.sum(axis=1, keepdims=True) == 1)
        least, most = shares(np.where(surely, lower, 0), np.where(possibly, upper, 0))
        return Options(np.where(only, 1.0, least), most, surely | only)
