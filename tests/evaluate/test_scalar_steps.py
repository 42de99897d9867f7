"""One long string on sparse forward vectors, against the sum over its paths."""

import random
from fractions import Fraction

import numpy as np
import pytest
from oracles import automaton_weight, model_from, random_automaton

from rnnwa import Model
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.doubles import Doubles


def weight_by_run(document, string):
    model = model_from(document)
    with Doubles() as doubles:
        stepper = model.sparse(doubles)
        state = stepper.run(stepper.start(), model.alphabet.encode([string]).symbols)
        return stepper.weight(state, FIRST_ROW).weight(0)


@pytest.mark.parametrize("feature", ["signed", "epsilons", "failures", "costs"])
@pytest.mark.parametrize("states", [3, 11])
def test_a_run_sums_all_paths(feature, states):
    """With 11 states, some steps take too many arcs and are made on arrays."""
    rng, nonzero = random.Random(states), 0
    for _ in range(15):
        document = random_automaton(rng, states, **{feature: True})
        string = "".join(rng.choices("ab", k=20))
        truth = float(automaton_weight(document, string))
        assert float(weight_by_run(document, string)) == pytest.approx(truth, rel=1e-9, abs=0)
        nonzero += truth != 0
    assert nonzero >= 3


def test_a_path_far_lighter_than_another_is_not_lost():
    arcs = [["p", "a", "p", 1], ["q", "a", "q", Fraction(1, 10**100)], ["q", "b", "p", 1]]
    document = {"kind": "wfa", "initial": {"p": 1, "q": 1}, "arcs": arcs, "final": {"p": 1}}
    assert weight_by_run(document, "a" * 50 + "b").log == pytest.approx(-5000 * np.log(10), rel=1e-14)


def test_an_exact_weight_keeps_every_state_of_a_long_path_in_a_large_automaton():
    arcs = [[f"s{state}", "a", f"s{state + 1}", Fraction(1, 2)] for state in range(2100)]
    model = Model(model_from({"kind": "wfa", "initial": {"s0": 1}, "arcs": arcs, "final": {"s99": 1}}))
    assert model.exact_weight("a" * 99) == Fraction(1, 2**99)
    assert model.weight_bounds("a" * 99, 80) == (Fraction(1, 2**99),) * 2
