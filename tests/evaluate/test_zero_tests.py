"""Networks that test a sum for zero, which doubles miss by one rounding."""

import math

import pytest

import rnnwa

ABSOLUTE_VALUE = """kind: rnn
alphabet: [a]
layers:
- initial: [1, 0, 0{zeros}]
  weights: {weights}
  input: {{$: [0, 0.2, -0.2{zeros}], a: [0, 0.2, -0.2{zeros}]}}
  bias: [0, -0.3, 0.3{zeros}]
"""
"""The second and third neurons add up to |0.1 + 0.2 - 0.3|. Spare neurons change the perturbations."""

LAYER = "- {{weights: [[0]], {}}}\nprediction: {{$: [{}], a: [0]}}"
READERS = {
    "step": (LAYER.format("activation: step, input: [[0, 1, 1SPARE]]", 5), 0),
    "relu": (LAYER.format("input: [[0, -1, -1SPARE]], bias: [1e-20]", "1e20"), 1),
    "tanh": (LAYER.format("activation: tanh, input: [[0, 1e20, 1e20SPARE]]", 5), 0),
    "sigmoid": (LAYER.format("activation: sigmoid, input: [[0, 1e20, 1e20SPARE]]", 4), 2),
    "softmax": ("prediction: {$: [0, 1e20, 1e20SPARE], a: [0, 0, 0SPARE]}", 0),
}
"""What reads the absolute value, and the true logit of stopping."""


@pytest.mark.parametrize("reader", READERS)
def test_a_flat_function_does_not_hide_the_rounding_error_of_an_absolute_value(reader):
    text, logit = READERS[reader]
    stopping = pytest.approx(1 / (1 + math.exp(-logit)), rel=1e-11)
    for spare in range(8):
        zeros, size = ", 0" * spare, 3 + spare
        weights = [[first] + [0] * (size - 1) for first in [1, 0.1, -0.1] + [0] * spare]
        spec = ABSOLUTE_VALUE.format(zeros=zeros, weights=weights) + text.replace("SPARE", zeros)
        model = rnnwa.loads(spec)
        assert float(model.weight("")) == stopping
        assert float(model.next_symbols("")["$"]) == stopping
