"""A network as a map on vectors, run on boxes of vectors in interval arithmetic, with its slopes.

Result: bounds on the next state and on the probabilities that hold for every vector in a box, however wide.
Cost: a few times that of a step in doubles, and that again for each direction of a slope.
"""

from dataclasses import dataclass
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np

from rnnwa.algorithms.decoders import shares
from rnnwa.algorithms.decoding.cycles import VectorStepper
from rnnwa.check.core import Core, CoreLayer
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.arithmetic import Matrix
from rnnwa.numeric.cells import activate
from rnnwa.numeric.intervals import Interval
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.rounding import LIBRARY_ULPS, positive_above, positive_below
from rnnwa.numeric.slopes import Boxes, Sloped, Slopes, point
from rnnwa.recurrent.model import Network, NetworkStepper

_K = 2.0**12
"""The scale of the constant entry in `Directions`. A large K keeps t small within any ball. Neurons that do
not explode sit on their kinks at t = 0, where no slope is known, and their inputs t·input must not stop the
ball from shrinking."""
_PER_K = point(np.full((1, 1), 1 / _K))


def softmax_bounds(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Bounds on probabilities, from bounds on their logits that may be far apart."""
    top = np.nan_to_num(lower.max(axis=1, keepdims=True), neginf=0)
    least = positive_below(np.exp(np.nextafter(lower - top, -np.inf)), LIBRARY_ULPS)
    most = positive_above(np.exp(np.nextafter(upper - top, np.inf)), LIBRARY_ULPS)
    return shares(least, most)


class Neurons(VectorStepper):
    """The vector is all the memories of all the layers."""

    def __init__(self, network: Network) -> None:
        super().__init__(network.end)
        self.step_work = network.step_work
        self._boxes, self._sloped = network.stepper(Boxes()), network.stepper(Slopes())
        self._initial = [layer.initial for layer in self._boxes.layers]
        widths = [part.shape[1] for memory in self._initial for part in memory]
        self._columns = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]

    def start(self) -> Interval:
        initial = Boxes().join([part for memory in self._initial for part in memory])
        return self.extend(initial, FIRST_ROW, np.array([self.end]))

    def extend(self, state: Interval, rows: Indices, symbols: Indices) -> Interval:
        return Boxes().join(self._advance(self._boxes, state, rows, symbols))

    def slopes(self, state: Sloped, symbol: int) -> Interval:
        return Boxes().join(
            [part.slopes for part in self._advance(self._sloped, state, FIRST_ROW, np.array([symbol]))]
        )

    def probability_bounds(self, state: Interval) -> tuple[Floats, Floats]:
        outputs = state[:, self._columns[-len(self._initial[-1])]]
        lower, upper = self._boxes.logits(outputs).ends()
        return softmax_bounds(lower, upper)

    def _advance(self, stepper: NetworkStepper, state: Any, rows: Indices, symbols: Indices) -> list[Any]:
        parts = (state[:, columns] for columns in self._columns)
        memories = tuple(tuple(islice(parts, len(memory))) for memory in self._initial)
        return [part for memory in stepper.advance(memories, rows, symbols) for part in memory]


@dataclass(frozen=True, eq=False)
class _Layer:
    core: CoreLayer
    weights: Matrix
    feed: Matrix
    """From the layer below. The first layer does not use it."""
    inputs: Interval
    """(symbols, units): what the layer receives while all neurons are 0, over K."""


class Directions(VectorStepper):
    """The direction of a piecewise linear network's state, which may explode. A batch has one row.

    The vector is (s, K) divided by the sum of the sizes of its entries; call it (x, Kt). Each activation f
    commutes with scaling, so the next vector is (f(Wx + t·input), Kt), divided by that sum again. A state
    that runs off along a ray then comes to rest at t = 0, where a ball can be shown to hold it.
    """

    def __init__(self, network: Network) -> None:
        spec, boxes = network.spec, Boxes()
        super().__init__(network.end)
        stepper = network.stepper(boxes)
        below, self._layers = stepper.embed(np.arange(network.end)), []
        for layer, lifted in zip(Core(network.spec, boxes).layers, stepper.layers, strict=True):
            rest = point(np.zeros((network.end, layer.spec.units)))
            inputs, below = (
                (lifted.input_projection(below) + lifted.recurrent_projection(rest)) * _PER_K,
                rest,
            )
            matrices = boxes.matrix(layer.spec.weights), boxes.matrix(layer.spec.input)
            self._layers.append(_Layer(layer, *matrices, inputs))
        self._prediction, self._bias = boxes.matrix(spec.prediction), boxes.lift(spec.prediction_bias)
        self._ones = boxes.matrix(Numbers(np.ones((1, network.neurons + 1))))
        self._first = Neurons(network).start()

    def start(self) -> Interval:
        parts = [self._first[:, layer.core.place] for layer in self._layers]
        start: Interval = self._normalized(Boxes(), parts, point(np.full((1, 1), _K)))
        return start

    def extend(self, state: Interval, rows: Indices, symbols: Indices) -> Interval:
        inputs = [layer.inputs[symbols] for layer in self._layers]
        following: Interval = self._advance(Boxes(), state[rows], inputs)
        return following

    def slopes(self, state: Sloped, symbol: int) -> Interval:
        inputs = [Sloped.constant(layer.inputs[[symbol]]) for layer in self._layers]
        following: Sloped = self._advance(Slopes(), state, inputs)
        return following.slopes

    def probability_bounds(self, state: Interval) -> tuple[Floats, Floats]:
        """The logits are `scaled` over t, and every true state has t > 0."""
        scale = state[:, -1:] * _PER_K
        outputs = state[:, self._layers[-1].core.place]
        scaled = Boxes().matmul(outputs, self._prediction) + self._bias * scale
        top = int(scaled.middle.argmax())
        lower, upper = (scaled - scaled[:, top : top + 1]).ends()
        least, most = (np.maximum(end, 0.0) for end in scale.ends())
        lower = np.nextafter(lower / np.where(lower < 0, least, most), -np.inf)
        upper = np.nextafter(upper / np.where(upper < 0, most, least), np.inf)
        lower, upper = np.fmax(lower, -np.inf), np.fmin(upper, np.inf)  # NaN is no bound
        lower[:, top] = upper[:, top] = 0
        return softmax_bounds(lower, upper)

    def _advance(self, arithmetic: Boxes, state: Any, inputs: list[Any]) -> Any:
        scale, outputs = state[:, -1:], list[Any]()
        for layer, own in zip(self._layers, inputs, strict=True):
            spec = layer.core.spec
            values = arithmetic.matmul(state[:, layer.core.place], layer.weights) + own * scale
            if outputs:
                values = values + arithmetic.matmul(outputs[-1], layer.feed)
            outputs.append(activate(arithmetic, spec.activation, values, arithmetic.lift(spec.slope)))
        return self._normalized(arithmetic, outputs, scale)

    def _normalized(self, arithmetic: Boxes, outputs: list[Any], scale: Any) -> Any:
        sizes = []
        for layer, values in zip(self._layers, outputs, strict=True):
            positive = arithmetic.relu(values)
            sizes.append(positive + positive - values if layer.core.slope > 0 else values)
        total = arithmetic.matmul(arithmetic.join([*sizes, scale]), self._ones)
        return arithmetic.join([*outputs, scale]) * arithmetic.reciprocal(total)
