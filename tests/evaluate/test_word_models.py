"""The checked weights of a network with a large vocabulary, against long doubles."""

import numpy as np
import pytest

from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.score import weigh
from rnnwa.alphabet import Alphabet
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.precision import LARGE_ALPHABET
from rnnwa.recurrent.model import Network
from rnnwa.spec.records import Layer, NetworkSpec

SIZE, UNITS = 2 * LARGE_ALPHABET + 9, 12


def network(rng, gain, shift):
    embedding, prediction = rng.normal(size=(2, SIZE + 1, UNITS))
    weights, inputs = rng.normal(size=(2, UNITS, UNITS)) / UNITS
    layer = Layer("plain", Numbers(gain * weights), Numbers(inputs), *[Numbers.zeros(UNITS)] * 3, "tanh")
    tables = map(Numbers, (prediction, rng.normal(size=SIZE + 1) + shift, embedding))
    return Network(NetworkSpec(Alphabet(tuple(f"w{n}" for n in range(SIZE)), " "), (layer,), *tables))


def true_log(spec, string):
    layer, state, total = spec.layers[0], np.zeros(UNITS, np.longdouble), 0
    for symbol, following in zip([SIZE, *string], [*string, SIZE], strict=True):
        word = spec.embedding.values[symbol].astype(np.longdouble)
        state = np.tanh(layer.weights.values @ state + layer.input.values @ word)
        logits = spec.prediction.values @ state + spec.prediction_bias.values
        logits -= logits.max()
        total += logits[following] - np.log(np.exp(logits).sum())
    return float(total)


def encoded(model, strings):
    return model.alphabet.encode([[f"w{symbol}" for symbol in string] for string in strings])


@pytest.mark.parametrize("shift", [0, -30, -800, 800])
def test_weights_are_right_whatever_is_added_to_every_logit(shift):
    rng = np.random.default_rng(0)
    model = network(rng, 1, shift)
    strings = [rng.integers(SIZE, size=length) for length in [0, 300, *rng.integers(1, 4, 150)]]
    logs = weigh(model, encoded(model, strings)).logs()
    assert logs == pytest.approx([true_log(model.spec, string) for string in strings], rel=1e-13, abs=1e-11)


def test_the_quick_check_passes_a_chaotic_network_only_on_short_strings():
    rng = np.random.default_rng(0)
    model = network(rng, 20, 0)
    strings = [rng.integers(SIZE, size=length) for length in [1, 100, 100, 100, 1000]]
    stepper = next(model.checked_steppers("weights"))
    with stepper.arithmetic:
        short, *long = forward(stepper, encoded(model, strings)).log()
    assert short == pytest.approx(true_log(model.spec, strings[0]), abs=1e-11)
    assert np.isnan(long).all()
