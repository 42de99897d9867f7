"""The mass of each state, and the prefix masses that come from them."""

import random

import mpmath
import numpy as np
import pytest
from mass_oracle import true_mass
from oracles import model_from, random_automaton

from rnnwa.automata.mass.states import state_masses
from rnnwa.errors import InputError
from rnnwa.model import FIRST_ROW


def prefix_masses(model):
    """For each child of the empty prefix: its mass, and its own weight plus its children's masses."""
    with model.exact_arithmetic(128) as arithmetic:
        stepper = model.stepper(arithmetic)
        start = stepper.start()
        children = stepper.children(start)
        for symbol, mass in zip(children.symbols, children.masses, strict=True):
            state = stepper.extend(start, FIRST_ROW, np.array([symbol]))
            yield mass, stepper.weight(state, FIRST_ROW)[0] + stepper.children(state).masses.sum()


@pytest.mark.parametrize("form", ["plain", "epsilons", "failures", "signed", "costs"])
def test_a_prefix_weighs_itself_and_its_children(form):
    finite = 0
    for seed in range(40):
        document = random_automaton(
            random.Random(seed), 4, "abc", **({} if form == "plain" else {form: True})
        )
        for arc in document["arcs"]:
            arc[3] = arc[3] + 2 if form == "costs" else arc[3] / 4
        if form == "epsilons":
            document["arcs"].append(["3", "", "0", "1/50"])
        model = model_from(document)
        try:
            masses = state_masses(model).astype(float)
        except InputError as error:
            assert "diverges" in str(error)
            continue
        finite += 1
        assert model.masses.rounded().floats() == pytest.approx(masses, rel=1e-12)
        for state in model.spec.initial.states[model.spec.initial.weights.signs != 0]:
            alone = document | {"initial": {model.spec.states[state]: int(form != "costs")}}
            with mpmath.workdps(30):
                assert masses[state] == pytest.approx(float(true_mass(alone)), rel=1e-12)
        for mass, parts in prefix_masses(model):
            assert mass == parts if model.rational else abs(mass - parts) < 1e-25
    assert finite > 15
