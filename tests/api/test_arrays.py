"""Models from arrays, against matrix products."""

from fractions import Fraction

import numpy as np
import pytest

import rnnwa


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, ">f8", np.uint8, np.int32, bool])
def test_an_automaton_is_its_matrix_product(dtype):
    rng = np.random.default_rng(0)
    initial, final, *rows = (rng.random((8, 3)) * 4).astype(dtype)
    matrices = {"no": np.array(rows[:3]).T, "1": np.array(rows[3:])}
    exact = np.vectorize(lambda value: Fraction(float(value)), [object])
    expected = exact(initial) @ exact(matrices["no"]) @ exact(matrices["1"]) @ exact(final)
    model = rnnwa.automaton(initial, matrices, final)
    matrices["1"][:] = 0
    assert model.exact_weight(["no", "1"]) == expected


def test_lists_are_exact_and_survive_saving(tmp_path):
    model = rnnwa.automaton([1], {"a": [[0.1]], "b": [["1/3"]], "": [[Fraction(1, 2)]]}, [Fraction(1, 15)])
    model.save(tmp_path / "model.yaml")
    assert rnnwa.load(tmp_path / "model.yaml").exact_weight("ab") == Fraction(8, 450)


@pytest.mark.parametrize(
    ("matrices", "complaint"),
    [
        ({"a": np.ones((2, 3))}, r"transitions\[a\]' has the shape \[2, 3\]"),
        ({"a": np.full((2, 2), np.nan)}, "finite"),
        ({"a": np.ones((2, 2), complex)}, "j"),
        ({"a": [[1, 2], [3]]}, "differ in length"),
        ({"a": [np.ones(2), np.ones((2, 2))]}, "differ in length"),
        ({"a": [[1, 2], [3, None]]}, "None"),
        ({"a": [[1, 2], ["", "3 4"]]}, "one number"),
        ({0: np.eye(2)}, "must be text"),
        (np.ones((1, 2, 2)), "map each symbol"),
    ],
)
def test_bad_arrays_are_refused(matrices, complaint):
    with pytest.raises(rnnwa.InputError, match=complaint) as caught:
        rnnwa.automaton([1, 0], matrices, [0, 1])
    assert caught.value.location is None


def test_a_network_follows_its_equations():
    rng = np.random.default_rng(1)
    weights, inputs, prediction, bias = (rng.normal(size=shape) for shape in [(4, 4), (3, 4), (3, 4), 3])
    layer = {"activation": "tanh", "weights": weights, "input": inputs}
    model = rnnwa.recurrent_network("ab", layer, prediction, prediction_bias=bias)
    state, expected = np.zeros(4), 1.0
    for read, predicted in [(2, 1), (1, 0), (0, 2)]:
        state = np.tanh(weights @ state + inputs[read])
        odds = np.exp(prediction @ state + bias)
        expected *= odds[predicted] / odds.sum()
    assert float(model.weight("ba")) == pytest.approx(expected, rel=1e-11)
    with pytest.raises(rnnwa.InputError, match="did you mean 'weights'"):
        rnnwa.recurrent_network("ab", {"weigths": weights, "input": inputs}, prediction)
