"""Every gradient against finite differences, and every loss against evaluation or a worked value."""

import math
import random

import numpy as np
import pytest
from oracles import model_from, network_weight, random_network

from rnnwa.spec.feedforward import UNITS
from rnnwa.training import feedforward as dense_networks
from rnnwa.training import losses, recurrent_weights
from rnnwa.training import objective as objectives
from rnnwa.training.feedforward import FeedForwardObjective
from rnnwa.training.objective import Dropout, loss_and_gradient, mean_loss
from rnnwa.training.recurrent import RecurrentObjective, segments_of
from rnnwa.training.tape import Tape, product

CELLS = ["relu", "leaky-relu", "linear", "step", "tanh", "sigmoid", "lstm", "gru"]
TEXTS = ["abba", "ab", "", "abab", "b", "ab", "bbbbba"]


def assert_matches_finite_differences(objective, parameters, dropout=0.0):
    examples = np.arange(len(objective.weights))
    parameters = parameters.in_doubles()
    parameters.vector[:] += np.random.default_rng(0).normal(0, 0.01, len(parameters.vector))  # off any kink

    def evaluate():
        same_masks = Dropout(dropout, np.random.default_rng(1)) if dropout else None
        return loss_and_gradient(objective, parameters, examples, same_masks)

    differences = []
    for position, value in enumerate(parameters.vector.copy()):
        parameters.vector[position] = value + 1e-6
        above, _ = evaluate()
        parameters.vector[position] = value - 1e-6
        below, _ = evaluate()
        parameters.vector[position] = value
        differences.append((above - below) / 2e-6)
    assert np.any(differences)
    assert evaluate()[1].vector == pytest.approx(differences, rel=1e-5, abs=1e-7)


def recurrent(cells, embedding=False, average="symbols", window=100):
    document = random_network(random.Random(3), cells, units=2, embedding=embedding)
    spec = model_from(document).spec
    segments = segments_of(spec.alphabet.encode(TEXTS), len(spec.alphabet), window, average)
    return document, RecurrentObjective(spec, segments), recurrent_weights.parameters_of(spec)


@pytest.mark.parametrize("cell", CELLS)
def test_backpropagation_through_time(cell):
    assert_matches_finite_differences(*recurrent([cell])[1:])


def test_backpropagation_through_stacked_layers_an_embedding_and_dropout():
    _, objective, parameters = recurrent(["gru", "lstm", "relu"], embedding=True, average="strings")
    assert_matches_finite_differences(objective, parameters, dropout=0.3)


@pytest.mark.parametrize("cells", [[cell] for cell in CELLS if cell != "step"] + [["lstm", "gru"]])
@pytest.mark.parametrize("average", ["symbols", "strings"])
def test_the_loss_is_that_of_the_model_as_evaluated(cells, average):
    document, objective, parameters = recurrent(cells, embedding=len(cells) > 1, average=average)
    costs = np.array([-math.log(network_weight(document, text)) for text in TEXTS])
    lengths = np.array([len(text) + 1 for text in TEXTS])
    expected = costs.sum() / lengths.sum() if average == "symbols" else (costs / lengths).mean()
    assert mean_loss(objective, parameters, np.arange(len(TEXTS))) == pytest.approx(expected, rel=1e-5)


def test_segments_hand_their_state_on():
    _, whole, parameters = recurrent(["lstm", "gru"])
    _, cut, _ = recurrent(["lstm", "gru"], window=2)
    # Each pass carries the true state across one more cut.
    passes = [mean_loss(cut, parameters, np.arange(len(cut.weights))) for _ in range(4)]
    expected = mean_loss(whole, parameters, np.arange(len(TEXTS)))
    assert passes[0] != pytest.approx(expected, rel=1e-5)
    assert passes[-1] == pytest.approx(expected, rel=1e-5)


def test_a_batch_in_pieces_has_the_same_gradient(monkeypatch):
    _, objective, parameters = recurrent(["lstm"])
    examples = np.arange(len(TEXTS))
    loss, gradient = loss_and_gradient(objective, parameters, examples)
    monkeypatch.setattr(objectives, "PIECE", 50)
    assert len(objectives.pieces(objective, examples)) > 2
    loss_in_pieces, gradient_in_pieces = loss_and_gradient(objective, parameters, examples)
    assert loss_in_pieces == pytest.approx(loss, rel=1e-5)
    assert gradient_in_pieces.vector == pytest.approx(gradient.vector, abs=1e-6)


def test_prefixes_are_computed_once():
    _, objective, _ = recurrent(["relu"])
    prefixes = {"$" + text[:length] for text in TEXTS for length in range(len(text) + 1)}
    assert sorted(objective.row_names(np.arange(len(TEXTS)))) == sorted(prefixes)


def test_repeated_rows_of_a_large_table_add_their_gradients():
    tape, rows = Tape(), np.array([7, 299, 7, 0])
    table = tape.variable(np.zeros((300, 2)))
    targets = np.arange(8.0).reshape(4, 2)
    tape.backward(losses.squared_error(tape.take(table, rows), targets))
    assert table.gradient[[0, 7, 299]].tolist() == [[-12, -14], [-8, -12], [-4, -6]]
    assert np.count_nonzero(table.gradient) == 6


def feedforward(hidden, last, softmax, loss):
    rng = np.random.default_rng(5)
    layers = [
        dense_networks.fresh_layer(*size, rng) for size in [(2, 3, hidden), (3, 3, hidden), (3, 3, last)]
    ]
    features, targets = rng.normal(size=(5, 2)), np.identity(3)[rng.integers(3, size=5)]
    objective = FeedForwardObjective(layers, features, targets, range(5), softmax, loss)
    return objective, dense_networks.parameters_of(layers)


@pytest.mark.parametrize("unit", UNITS)
def test_backpropagation_through_each_unit(unit):
    assert_matches_finite_differences(*feedforward(unit, "linear", True, "cross-entropy"), dropout=0.2)


@pytest.mark.parametrize(
    ("last", "softmax", "loss"),
    [
        ("relu", True, "cross-entropy"),
        ("linear", True, "squared-error"),
        ("sigmoid", False, "binary-cross-entropy"),
        ("sigmoid", False, "squared-error"),
        ("linear", False, "squared-error"),
    ],
)
def test_backpropagation_from_each_loss(last, softmax, loss):
    assert_matches_finite_differences(*feedforward("tanh", last, softmax, loss))


@pytest.mark.parametrize(
    ("predictions", "squared_error", "cross_entropy"),
    [
        ([[0.3, 0.4, 0.3], [0.1, 0.2, 0.7], [0.3, 0.3, 0.4]], 0.8067, 1.3784),
        ([[0.1, 0.7, 0.2], [0.3, 0.4, 0.3], [0.1, 0.2, 0.7]], 0.34, 0.6391),
    ],
)
def test_worked_losses(cli, tmp_path, predictions, squared_error, cross_entropy):
    (tmp_path / "softmax.yaml").write_text(
        "kind: network\nclasses: [a, b, c]\nsoftmax: true\n"
        "layers: [{activation: linear, weights: [[1, 0, 0], [0, 1, 0], [0, 0, 1]]}]"
    )
    rows = [",".join([*map(str, np.log(row)), name]) for row, name in zip(predictions, "bac", strict=True)]
    score = cli("net predict softmax.yaml - --no-header --score --json", "\n".join(rows)).json
    expected = {"accuracy": 2 / 3, "mse": squared_error, "cross_entropy": cross_entropy}
    assert {name: float(value) for name, value in score.items()} == pytest.approx(expected, abs=5e-5)


def test_binary_cross_entropy_survives_huge_logits():
    logits = Tape().variable(np.array([[0.0, 1000.0, -1000.0]]))
    loss = losses.binary_cross_entropy(logits, np.array([[1.0, 0.0, 0.0]]))
    assert loss.value == pytest.approx(math.log(2) + 1000)


@pytest.mark.parametrize("order", "CF")
def test_every_form_of_a_product_is_the_product(order):
    random = np.random.default_rng(0)
    matrix = np.array(random.integers(9, size=(200, 170)), float, order=order)
    for count in range(10):
        rows = random.integers(9, size=(count, 200)).astype(float)
        np.testing.assert_array_equal(product(rows, matrix), rows @ matrix)
