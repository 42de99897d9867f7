"""The limit on the processor time that higher precision may take for one string."""

import time
from collections.abc import Iterator

import numpy as np

from rnnwa import limits
from rnnwa.errors import LimitError
from rnnwa.indices import Indices
from rnnwa.model import LanguageModel
from rnnwa.recurrent.model import Network

_PIECE = 32
_TRIAL_SECONDS = 0.25
"""A run is timed for at least this long before its total is predicted."""

_LIFT_SECONDS = 2e-6
_PRODUCT_SECONDS = 1e-8
"""The least time that FLINT takes to convert one parameter, and to multiply by it once."""


class TooSlowError(LimitError):
    """Doubles fail the rounding check, and higher precision cannot give the result within the limits."""


class TimeLimit:
    """Raises a `TooSlowError` as soon as it is clear that the work will take too long."""

    def __init__(self, model: LanguageModel, length: int, extra_seconds: float = 0) -> None:
        self._length = length
        self._deadline = time.process_time() + limits.WEIGHT_SECONDS + extra_seconds
        if isinstance(model, Network):
            matrices = [model.spec.prediction, *(layer.weights for layer in model.spec.layers)]
            parameters = sum(np.count_nonzero(matrix.floats) for matrix in matrices)
            self.check(float(parameters * (_LIFT_SECONDS + length * _PRODUCT_SECONDS)))

    def check(self, seconds_to_go: float = 0) -> None:
        if time.process_time() + seconds_to_go > self._deadline:
            raise self.error()

    def pieces(self, symbols: Indices) -> Iterator[Indices]:
        """The string in pieces. The time that the caller takes over them predicts that of the rest."""
        start = time.process_time()
        for first in range(0, len(symbols), _PIECE):
            spent = time.process_time() - start
            self.check(spent / first * (len(symbols) - first) if first and spent > _TRIAL_SECONDS else 0)
            yield symbols[first : first + _PIECE]

    def error(self) -> TooSlowError:
        return TooSlowError(
            f"doubles cannot give a sure result after {self._length:,} symbols, and higher precision "
            f"would pass the limit of {limits.WEIGHT_SECONDS} seconds or {limits.PRECISION_BITS:,} bits; "
            "`--float32` gives an unchecked result, which may be far off"
        )
