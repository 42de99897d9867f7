"""The activation functions with their slopes, exactly as training computes them."""

from dataclasses import dataclass

from rnnwa.numeric.cells import activate
from rnnwa.spec.records import DEFAULT_SLOPE, Activation
from rnnwa.training.tape import Reals, Tape


@dataclass(frozen=True)
class ActivationCurve:
    """An activation function at some points."""

    values: Reals
    slopes: Reals
    """The derivative that backpropagation uses. At a corner or a jump it is the one from the left."""


def activation_curve(activation: Activation, points: Reals) -> ActivationCurve:
    tape = Tape()
    inputs = tape.variable(points)
    outputs = activate(tape, activation, inputs, tape.constant(DEFAULT_SLOPE.floats[0]))
    tape.backward(outputs)
    return ActivationCurve(outputs.value, inputs.gradient_or_zeros())
