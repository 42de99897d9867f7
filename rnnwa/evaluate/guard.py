"""Telling when doubles have misled, and moving to higher precision when they have.

A non-negative automaton cannot mislead. Any other model is run again with its numbers shaken, and a
result that moves too far is computed anew in rigorous arithmetic. That test is a guard and not a proof;
`rnnwa.evaluate.enclosures` gives proofs.
"""

import warnings
from collections.abc import Callable, Iterator

import numpy as np

from rnnwa.arithmetic.base import Arithmetic, WeightArray
from rnnwa.arithmetic.doubles import Doubles, Shaken, Twinned
from rnnwa.arithmetic.numbers import Floats
from rnnwa.arithmetic.weights import Weights
from rnnwa.arithmetic.wide import Wide
from rnnwa.errors import InputWarning
from rnnwa.indices import Indices, Mask
from rnnwa.models.loading import LanguageModel
from rnnwa.models.network import Network

TOLERANCE = 1e-11
"""The relative error that is let through. It grows with a logarithm past ±100, or a length past 1,000."""

_BITS = 56


def twinned(network: Network) -> Twinned:
    """A shaken twin on each side of any kink, step or steep slope. One will do where there are none."""
    return Twinned([1] if network.smooth and network.tame else [1, -1])


def steady(values: Wide, shaken: Wide, lengths: Indices | int, tolerance: float = TOLERANCE) -> Mask:
    """Where shaking the model has moved a value by so little that its error is within the tolerance."""
    ratio = shaken / values
    allowed = (
        Shaken.GAIN * tolerance * np.maximum(np.abs(values.log()) / 100, np.maximum(lengths, 1000) / 1000)
    )
    close = (ratio.mantissa > 0) & (values.mantissa != 0) & (np.abs(ratio.log()) <= allowed)
    result: Mask = close | ((values.mantissa == 0) & (shaken.mantissa == 0))
    return result


def near(twins: Floats, error: float) -> Mask:
    """Where values in `Twinned` arithmetic lie so close that their absolute error is within `error`."""
    result: Mask = np.abs(twins - twins[..., :1]).max(axis=-1) <= Shaken.GAIN * error
    return result


def agreed(twins: Wide, lengths: Indices | int = 0, tolerance: float = TOLERANCE) -> Wide:
    """From weights in `Twinned` arithmetic, the network's own; NaN where they cannot be trusted."""
    trusted = steady(twins[..., :1], twins[..., 1:], np.asarray(lengths)[..., None], tolerance).all(axis=-1)
    return Wide(np.where(trusted, twins.mantissa[..., 0], np.nan), twins.exponent[..., 0].copy())


def out_of_reach(network: Network, lengths: Indices | int) -> Mask:
    """Whether balls would take minutes on a trained network, whose radii gain some bits with every step."""
    products = sum(layer.weights.size + layer.input.size + 100 * layer.units for layer in network.spec.layers)
    nanoseconds = np.multiply(lengths, products * (30 + np.divide(lengths, 32) ** 1.6))
    beyond: Mask = (nanoseconds > 6e10) & network.tame
    return beyond


def warn_of_drift(length: int) -> None:
    warnings.warn(
        f"rounding errors grow along a string of {length:,} symbols, and higher precision would take too "
        "long on this network; the result is that of plain doubles, and may be far off",
        InputWarning,
        stacklevel=2,
    )


def arithmetics(model: LanguageModel, length: int) -> Iterator[Arithmetic]:
    """Ever finer arithmetics for strings of `length` symbols, the quickest first.

    Asking for one past the finest is a `LimitError`, so a loop over them ends only with its result.
    """
    if isinstance(model, Network):
        yield twinned(model)
        if out_of_reach(model, length):
            warn_of_drift(length)
            yield Doubles()
    elif not model.signed:
        yield Doubles()
    from rnnwa.evaluate.enclosures import rigorous_arithmetics, too_much_precision

    yield from rigorous_arithmetics(model, _BITS, length)
    raise too_much_precision()


def trusted(
    model: LanguageModel, compute: Callable[[Arithmetic], WeightArray], length: int, error: float = 0
) -> Weights:
    """A vector of weights, from the quickest arithmetic in which `compute` gets all of them right.

    Right means to a small relative error, or else within the absolute `error`.
    """
    finer = arithmetics(model, length)
    while True:
        with next(finer) as arithmetic:
            if (weights := _if_right(arithmetic, compute(arithmetic), error)) is not None:
                return weights


def _if_right(arithmetic: Arithmetic, values: WeightArray, error: float) -> Weights | None:
    if isinstance(arithmetic, Twinned):
        twins, values = values, agreed(values)
        if error:
            close = near(twins.floats(), error)
            values[close] = twins[close, 0]
    if isinstance(arithmetic, Doubles):
        return Weights(values) if np.isfinite(values.mantissa).all() else None
    from rnnwa.arithmetic.balls import is_tight, nearest_weight

    tight = all(is_tight(value, _BITS) or value.rad() < error for value in values)
    return Weights.of([nearest_weight(value) for value in values]) if tight else None
