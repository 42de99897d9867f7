"""The arithmetics in which a result is tried, from the quickest to the finest, until one passes its check."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from rnnwa.algorithms.time_limit import TimeLimit
from rnnwa.algorithms.tolerance import absolute_error, agreed
from rnnwa.errors import InputError
from rnnwa.indices import Indices
from rnnwa.model import LanguageModel
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import Doubles, Singles
from rnnwa.numeric.perturbed import PerturbedRuns
from rnnwa.numeric.weights import Weights
from rnnwa.numeric.wide import Wide
from rnnwa.recurrent.model import Network
from rnnwa.recurrent.rounding_check import QuickCheck, quick_check_applies

Pieces = Iterable[Indices]
"""A string, a few symbols at a time."""


def float_arithmetics(model: LanguageModel, float32: bool = False) -> list[Doubles]:
    """The floating-point arithmetics whose results can be checked, or with `float32` an unchecked one."""
    if not isinstance(model, Network):
        return [Doubles()] if float32 or not model.signed else []
    if float32:
        return [Singles()]
    return [QuickCheck(), PerturbedRuns()] if quick_check_applies(model) else [PerturbedRuns()]


def finer_arithmetics(model: LanguageModel, length: int, limit: TimeLimit) -> Iterator[Arithmetic]:
    """Ever finer balls or rationals. Asking for one past the finest raises the error of `limit`."""
    from rnnwa.algorithms.enclosures import WEIGHT_BITS, rigorous_arithmetics

    for arithmetic in rigorous_arithmetics(model, WEIGHT_BITS, length):
        limit.check()
        yield arithmetic
    raise limit.error()


def overflow_error() -> InputError:
    return InputError("the network's numbers overflow in single precision; leave out `--float32`")


def checked_values(
    model: LanguageModel,
    compute: Callable[[Arithmetic, Pieces], WeightArray],
    string: Indices,
    float32: bool = False,
    error: float = 0,
    neurons: bool = False,
) -> Weights:
    """The vector that `compute` gives for a string, in the quickest arithmetic that gets all of it right.

    Right means to a small relative error, or else within the absolute `error`. With `neurons` the values are
    those of neurons, for which the quick check does not vouch.
    """
    for doubles in float_arithmetics(model, float32):
        if neurons and isinstance(doubles, QuickCheck):
            continue
        with doubles:
            values = compute(doubles, [string])
            if isinstance(doubles, PerturbedRuns):
                values = _own_values(values, len(string), error)
        if np.isfinite(values.mantissa).all():
            return Weights(values)
    if float32:
        raise overflow_error()
    from rnnwa.algorithms.enclosures import WEIGHT_BITS
    from rnnwa.numeric.balls import is_tight, nearest_weight

    limit = TimeLimit(model, len(string))
    finer = finer_arithmetics(model, len(string), limit)
    while True:
        with next(finer) as arithmetic:
            values = compute(arithmetic, limit.pieces(string))
            if all(is_tight(value, WEIGHT_BITS) or value.rad() < error for value in values):
                return Weights.of([nearest_weight(value) for value in values])


def _own_values(runs: Wide, length: int, error: float) -> Wide:
    values = agreed(runs, length)
    close = (absolute_error(runs.floats()) < error) | (runs.mantissa == 0).all(axis=-1)
    values[close] = runs[close, 0]
    return values
