import random

import numpy as np
import pytest
from oracles import model_from, random_automaton

from rnnwa.algorithms.predictors import automaton_predictor
from rnnwa.automata.mass.states import completion_enclosures, state_masses
from rnnwa.errors import InputError
from rnnwa.numeric.balls import Balls, Rationals


def prefix_masses(model, arithmetic, completions):
    """For the empty prefix and each symbol: its mass, and its own weight plus its children's masses."""
    language = model.sparse(arithmetic)
    symbols, first = np.arange(len(model.alphabet)), np.zeros(1, np.int64)

    def mass(state):
        return (state.entries.weights * completions[state.entries.states]).sum()

    start = language.start()
    for state in [start, *(language.extend(start, first, np.array([symbol])) for symbol in symbols)]:
        own = language.weight(state, first)[0]
        yield mass(state), own + mass(language.extend(state, 0 * symbols, symbols))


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
            masses = state_masses(model)
        except InputError as error:
            assert "diverges" in str(error)
            continue
        finite += 1
        rounded = automaton_predictor(model).masses.floats()
        assert rounded == pytest.approx(masses.astype(float), rel=1e-12)
        with (Rationals if model.rational else Balls)() as arithmetic:
            for mass, parts in prefix_masses(model, arithmetic, completion_enclosures(model, masses)):
                assert mass == parts if model.rational else abs(mass - parts) < 1e-25
    assert finite > 15
