"""A flow for a piecewise linear network whose state may explode: it follows the state's direction.

The vector is (s, K) divided by the sum of the sizes of its entries; call it (x, Kt). Each activation f
commutes with scaling, so the next vector is (f(Wx + t·input), Kt), divided by that sum again. A state that
runs off along a ray then comes to rest at t = 0, where a ball can be shown to hold it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding.flows import Flow, NetworkFlow, softmax_options
from rnnwa.algorithms.decoding.options import Options
from rnnwa.check.core import Core, CoreLayer
from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import Matrix
from rnnwa.numeric.cells import activate
from rnnwa.numeric.intervals import Interval
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.slopes import Boxes, Sloped, Slopes, point
from rnnwa.recurrent.model import Network

_K = 2.0**12
"""It makes t a small part of any ball. Neurons that do not explode sit on their kinks at t = 0, where a slope
is not known, and there the inputs would otherwise keep the ball from shrinking."""
_PER_K = point(np.full((1, 1), 1 / _K))


@dataclass(frozen=True, eq=False)
class _Layer:
    core: CoreLayer
    weights: Matrix
    feed: Matrix
    """From the layer below. The first layer does not use it."""
    inputs: Interval
    """(symbols, units): what the layer receives while all neurons are 0, over K."""


class RayFlow(Flow):
    """For one row at a time. Every layer must be piecewise linear."""

    def __init__(self, network: Network, decoder: Decoder) -> None:
        spec, boxes = network.spec, Boxes()
        self.end, self._decoder = network.end, decoder
        language = network.stepper(boxes)
        below, self._layers = language.embed(np.arange(network.end)), []
        for layer, lifted in zip(Core(network.spec, boxes).layers, language.layers, strict=True):
            rest = point(np.zeros((network.end, layer.spec.units)))
            inputs, below = (
                (lifted.input_projection(below) + lifted.recurrent_projection(rest)) * _PER_K,
                rest,
            )
            matrices = boxes.matrix(layer.spec.weights), boxes.matrix(layer.spec.input)
            self._layers.append(_Layer(layer, *matrices, inputs))
        self._prediction, self._bias = boxes.matrix(spec.prediction), boxes.lift(spec.prediction_bias)
        self._ones = boxes.matrix(Numbers(np.ones((1, network.neurons + 1))))
        self._first = NetworkFlow(network, decoder).start()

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

    def options(self, state: Interval) -> Options:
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
        return softmax_options(lower, upper, self._decoder)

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
