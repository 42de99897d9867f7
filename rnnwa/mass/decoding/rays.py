"""A flow for one layer of ReLUs whose state may explode: it follows the state's direction.

The vector is (s, 1) divided by the sum of its entries; call it (x, t). A ReLU commutes with scaling, so the
next vector is (relu(Wx + t·input), t), divided by its sum again. A state that runs off along a ray then comes
to rest at t = 0, where a ball can be shown to hold it.
"""

from typing import Any

import numpy as np

from rnnwa.arithmetic.intervals import Interval
from rnnwa.arithmetic.numbers import Numbers
from rnnwa.arithmetic.slopes import Boxes, Sloped, Slopes, point
from rnnwa.indices import Indices
from rnnwa.mass.decoders import Decoder
from rnnwa.mass.decoding.flows import Flow, NetworkFlow, softmax_options
from rnnwa.mass.decoding.options import Options
from rnnwa.models.network import Network


def has_rays(network: Network) -> bool:
    layer, *others = network.spec.layers
    return not others and layer.cell == "plain" and layer.activation == "relu"


class RayFlow(Flow):
    """For one row at a time."""

    def __init__(self, network: Network, decoder: Decoder) -> None:
        spec, boxes = network.spec, Boxes()
        self.end, self._decoder = network.end, decoder
        language = network.language(boxes)
        symbols = np.arange(network.end)
        rest = point(np.zeros((1, network.neurons)))
        self._inputs = language.layers[0].drive(language.embed(symbols)) + language.layers[0].echo(rest)
        self._weights, self._prediction = boxes.matrix(spec.layers[0].weights), boxes.matrix(spec.prediction)
        self._bias = boxes.lift(spec.prediction_bias)
        self._ones = boxes.matrix(Numbers(np.ones((1, network.neurons + 1))))
        self._first = NetworkFlow(network, decoder).start()

    def start(self) -> Interval:
        start: Interval = self._normalized(Boxes(), self._first, point(np.ones((1, 1))))
        return start

    def step(self, state: Interval, rows: Indices, symbols: Indices) -> Interval:
        following: Interval = self._advance(Boxes(), state[rows], self._inputs[symbols])
        return following

    def slopes(self, state: Sloped, symbol: int) -> Interval:
        following: Sloped = self._advance(Slopes(), state, Sloped.constant(self._inputs[[symbol]]))
        return following.slopes

    def options(self, state: Interval) -> Options:
        """The logits are `scaled` over t, and every true state has t > 0."""
        scale = state[:, -1:]
        scaled = Boxes().matmul(state[:, :-1], self._prediction) + self._bias * scale
        top = int(scaled.middle.argmax())
        lower, upper = (scaled - scaled[:, top : top + 1]).ends()
        least, most = (np.maximum(end, 0.0) for end in scale.ends())
        lower = np.nextafter(lower / np.where(lower < 0, least, most), -np.inf)
        upper = np.nextafter(upper / np.where(upper < 0, most, least), np.inf)
        lower, upper = np.fmax(lower, -np.inf), np.fmin(upper, np.inf)  # NaN is no bound
        lower[:, top] = upper[:, top] = 0
        return softmax_options(lower, upper, self._decoder)

    def _advance(self, arithmetic: Boxes, state: Any, inputs: Any) -> Any:
        neurons, scale = state[:, :-1], state[:, -1:]
        neurons = arithmetic.relu(arithmetic.matmul(neurons, self._weights) + inputs * scale)
        return self._normalized(arithmetic, neurons, scale)

    def _normalized(self, arithmetic: Boxes, neurons: Any, scale: Any) -> Any:
        vector = arithmetic.join([neurons, scale])
        return vector * arithmetic.reciprocal(arithmetic.matmul(vector, self._ones))
