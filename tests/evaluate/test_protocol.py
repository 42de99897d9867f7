"""Scoring as a model's capabilities steer it: its basis, its checked steppers and the budget."""

import random

import numpy as np
import pytest
from conformance.toy import Toy
from oracles import model_from, random_network

from rnnwa.algorithms import exact
from rnnwa.algorithms.predict import next_probabilities, trace
from rnnwa.algorithms.sample import sample
from rnnwa.algorithms.score import weigh
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.numeric.doubles import Doubles

MODELS = {
    "toy": Toy,
    "network": lambda: model_from(random_network(random.Random(0), ["gru"])),
    "automaton": lambda: model_from(
        {"kind": "wfa", "initial": {0: 1}, "final": {0: 1}, "arcs": [[0, "a", 0, "1/2"]]}
    ),
}


def test_a_floating_point_model_never_climbs_the_ladder(monkeypatch):
    monkeypatch.setattr(exact, "rigorous_arithmetics", None)
    toy = Toy()
    model = toy.float32()
    assert (toy.basis, model.basis) == ("real", "floating-point")
    assert weigh(model, model.alphabet.encode(["", "a", "bb"])).floats() == pytest.approx([0, 1 / 6, 1 / 9])
    assert next_probabilities(model, np.array([0])).floats() == pytest.approx([4 / 9, 2 / 9, 1 / 3])
    assert sample(model, 20, np.random.default_rng(0)).finished.all()


def test_float32_leaves_the_check_of_the_model_itself():
    arcs = [[0, "a", 1, "0.30000000000000001"], [0, "a", 2, "-0.3"]]
    model = model_from({"kind": "wfa", "initial": {0: 1}, "final": {1: 1, 2: 1}, "arcs": arcs})
    strings = model.alphabet.encode(["a"])
    assert weigh(model.float32(), strings).floats()[0] == 0
    assert weigh(model, strings).floats()[0] == pytest.approx(1e-17, rel=1e-12, abs=0)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "job",
    [
        weigh,
        lambda model, strings, budget: exact.weight_bounds(model, strings, 30, budget),
        lambda model, strings, budget: exact.exact_weights(model, strings, budget=budget),
        lambda model, strings, budget: next_probabilities(model, strings.symbols, budget),
        lambda model, strings, budget: trace(model, strings.symbols, budget),
        lambda model, strings, budget: sample(model, 2, np.random.default_rng(0), budget=budget),
    ],
)
def test_a_spent_budget_stops_every_job(name, job):
    model = MODELS[name]()
    model.prepare_masses(Doubles(), Budget())
    with pytest.raises(OutOfTimeError):
        job(model, model.alphabet.encode(["a"]), Budget(0))


def test_a_trace_that_runs_out_of_time_is_not_taken_for_one_that_diverges(monkeypatch):
    model = MODELS["automaton"]()
    monkeypatch.setattr(model, "states_along", lambda string, budget: [{}, {}])
    with pytest.raises(OutOfTimeError):
        trace(model, np.array([0]), Budget(0))
