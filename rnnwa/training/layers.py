"""Feed-forward networks. Each layer computes z = W a + b, and then a = f(z)."""

from collections.abc import Sequence

import numpy as np

from rnnwa.numeric.arithmetic import Arithmetic, Array, Matrix
from rnnwa.numeric.cells import activate
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats
from rnnwa.spec.feedforward import DenseLayer, FeedForwardSpec, Scaling, Unit
from rnnwa.training.tape import Tape


def dense(
    arithmetic: Arithmetic | Tape, inputs: Array, weights: Matrix, bias: Array, unit: Unit, slope: Array
) -> tuple[Array, Array]:
    """One layer's sums z and values a, both (rows, units)."""
    sums = arithmetic.matmul(inputs, weights) + bias
    return sums, activate(arithmetic, "leaky-relu" if unit == "parametric-relu" else unit, sums, slope)


def run_layers(layers: Sequence[DenseLayer], inputs: Floats) -> tuple[Floats, Floats]:
    """The last layer's sums and values, in doubles."""
    doubles = Doubles()
    sums = values = inputs
    for layer in layers:
        weights = doubles.matrix(layer.weights)
        sums, values = dense(
            doubles, values, weights, layer.bias.floats, layer.activation, layer.slope.floats
        )
    return sums, values


def outputs(spec: FeedForwardSpec, values: Floats) -> Floats:
    """What the network answers, in the targets' own units, given its last layer's values."""
    if spec.softmax:
        values = np.exp(Doubles().log_softmax(values))
    scaling = spec.target_scaling
    return values if scaling is None else values * scaling.scale.floats + scaling.center.floats


def scaled(values: Floats, scaling: Scaling | None) -> Floats:
    return values if scaling is None else (values - scaling.center.floats) / scaling.scale.floats
