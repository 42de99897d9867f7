"""The error that a weight may have, and whether perturbed runs show it to be within that."""

import numpy as np

from rnnwa.indices import Indices, Mask
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.perturbed import Perturbed
from rnnwa.numeric.wide import Wide

TOLERANCE = 1e-11
"""The relative error that is let through. It grows with a logarithm past ±100, or a length past 1,000."""

ROUNDOFF = 2.0**-53

_ERROR_PER_DEVIATION = 4 / Perturbed.GAIN
"""The factor 4 allows for a perturbation that happens to be small where it matters."""


def allowed_error(values: Wide, lengths: Indices | int) -> Floats:
    """The relative error that is let through in the weights of strings of some lengths."""
    allowed: Floats = TOLERANCE * np.maximum(np.abs(values.log()) / 100, np.maximum(lengths, 1000) / 1000)
    return allowed


def agrees(values: Wide, perturbed: Wide, lengths: Indices | int) -> Mask:
    """Where a perturbed run is so close that the error is within the tolerance. A 0 never passes."""
    ratio = perturbed / values
    close = np.abs(ratio.log()) * _ERROR_PER_DEVIATION <= allowed_error(values, lengths)
    passed: Mask = close & (ratio.mantissa > 0) & (values.mantissa != 0)
    return passed


def agreed(runs: Wide, lengths: Indices | int = 0) -> Wide:
    """The network's own values among those of `PerturbedRuns`, with NaN where they fail the check."""
    passed = agrees(runs[..., :1], runs[..., 1:], np.asarray(lengths)[..., None]).all(axis=-1)
    return Wide(np.where(passed, runs.mantissa[..., 0], np.nan), runs.exponent[..., 0].copy())


def absolute_error(runs: Floats) -> Floats:
    """The estimated error of the network's own values among those of `PerturbedRuns`."""
    errors: Floats = np.abs(runs - runs[..., :1]).max(axis=-1) * _ERROR_PER_DEVIATION
    return errors
