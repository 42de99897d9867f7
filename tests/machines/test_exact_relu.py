import random
from fractions import Fraction

import pytest
from oracles import model_from, random_network

from rnnwa.numeric import exact_relu
from rnnwa.numeric.exact_relu import ExactStepper


def plain_step(rows, feed, values):
    return [
        max(0, feed.get(neuron, 0) + sum(weight * values[sender] for sender, weight in row.items()))
        for neuron, row in enumerate(rows)
    ]


def random_weights(rng):
    """Small numbers, so that neurons often sit exactly on 0 or 1, and some rows that are equal."""
    size, denominators = rng.randint(1, 6), rng.choice([[1], [1, 2, 4], [1, 3, 10]])

    def vector(density):
        chosen = [neuron for neuron in range(size) if rng.random() < density]
        return {neuron: Fraction(rng.randint(-3, 3), rng.choice(denominators)) for neuron in chosen}

    rows = []
    for _ in range(size):
        rows.append(rng.choice(rows) if rows and rng.random() < 0.3 else vector(0.5))
    return rows, [vector(0.7), vector(0.7)], vector(0.5)


@pytest.mark.parametrize("cache", [300, exact_relu._CACHE_WORDS])
def test_branching_runs_match_a_loop_over_fractions(cache, monkeypatch):
    monkeypatch.setattr(exact_relu, "_CACHE_WORDS", cache)
    rng = random.Random(cache)
    for _ in range(150):
        rows, inputs, initial = random_weights(rng)
        stepper = ExactStepper(rows, inputs, initial)
        visited = [(stepper.start(), plain_step(rows, inputs[1], [initial.get(i, 0) for i in range(6)]))]
        for _ in range(50):
            state, values = visited[-1] if rng.random() < 0.97 else rng.choice(visited)
            assert state.values() == values
            assert list(state.numerators()) == [neuron for neuron, value in enumerate(values) if value]
            symbol = rng.randrange(2)
            visited.append((stepper.step(state, symbol), plain_step(rows, inputs[symbol], values)))


@pytest.mark.parametrize("ratio", [Fraction(1, 2), Fraction(2, 3), Fraction(7, 10)])
def test_a_long_run_gives_the_geometric_sum(ratio):
    stepper = ExactStepper([{0: ratio}], [{0: 1}, {}], {})
    state, taken = stepper.run(stepper.start(), 0, 3000)
    assert (taken, state.values()) == (3000, [(1 - ratio**3000) / (1 - ratio)])


def test_a_run_ends_when_the_watched_neuron_goes_out():
    stepper = ExactStepper([{0: 1}, {1: 1}], [{0: Fraction(-1, 3), 1: 1}, {0: 5}], {})
    state, taken = stepper.run(stepper.start(), 0, 100, while_active=0)
    assert (taken, state.values()) == (15, [0, 15])


def test_a_spec_brings_its_embedding_biases_and_initial_state():
    model = model_from(
        {
            "kind": "rnn",
            "alphabet": ["a"],
            "embedding": {"a": [1, 2], "$": [0, "1/3"]},
            "input": [[1, 1], [0, -3]],
            "bias": ["0.1", 0],
            "recurrent_bias": [0, 2],
            "initial": [-1, 1],
            "weights": [[-1, 0], [0, "1/2"]],
            "prediction": {"a": [0, 0], "$": [0, 0]},
        }
    )
    stepper = ExactStepper.of(model.spec)
    assert stepper.start().values() == [Fraction(43, 30), Fraction(3, 2)]
    assert stepper.step(stepper.start(), 0).values() == [Fraction(5, 3), 0]


@pytest.mark.parametrize("cells", [("tanh",), ("lstm",), ("relu", "relu")])
def test_other_networks_have_no_stepper(cells):
    assert ExactStepper.of(model_from(random_network(random.Random(0), cells)).spec) is None
