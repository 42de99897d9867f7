"""The search on models that have only the protocol, and its parts against plain sorting."""

import random
from fractions import Fraction

import numpy as np
import pytest
from conformance.toy import Toy
from oracles import all_strings, model_from, network_weight, random_network

import rnnwa
from rnnwa.algorithms.search.bounds import PrefixMasses, Scope
from rnnwa.algorithms.search.incumbents import SYMBOL, Shortlist, strings_of
from rnnwa.budget import Budget
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.log_bounds import LogBounds


def test_a_long_list_of_a_model_with_no_bounds_of_its_own():
    model, texts = rnnwa.Model(Toy()), all_strings("ab", 6)
    weights = {text: Fraction(model.exact_weight(text)) for text in texts}
    best = model.best_strings(60, max_len=6)
    assert best.status == "proved"
    assert [found.string for found in best.results] == sorted(texts, key=lambda text: -weights[text])[:60]


def test_prefix_masses_stay_sharp_where_intervals_blow_up():
    document = random_network(random.Random(5), ["tanh"], units=2, denominator=997)
    layer = document["layers"][0]
    layer["weights"] = [[30, -30], [30, -30]]  # the two neurons are equal, but their errors add up
    layer["input"] = {name: [Fraction(place, 10)] * 2 for place, name in enumerate(layer["input"])}
    layer |= {name: [0, 0] for name in ("initial", "bias", "recurrent_bias") if name in layer}
    masses, rungs = PrefixMasses(model_from(document), Scope(), Budget()), set()
    with np.errstate(all="ignore"):
        state = masses.start()
        for symbol in [0, 1] * 30:
            state = masses.extend(state, FIRST_ROW, np.array([symbol]))
            masses.children(state)
            rungs.add(state.rung)
        weight = masses.weight(state, FIRST_ROW)
    truth = np.log(float(network_weight(document, "ab" * 30)))
    assert len(rungs) > 3
    assert weight.lower[0] - 1e-12 <= truth <= weight.upper[0] + 1e-12 < truth + 0.1


@pytest.mark.parametrize("top", [1, 7, 500])
def test_a_string_that_is_offered_twice_counts_once(top):
    rng, shortlist = np.random.default_rng(top), Shortlist(top)
    logs, seen = rng.normal(size=3000), set()
    for _ in range(60):
        offered = rng.choice(len(logs), 100, replace=False)
        shortlist.offer(offered[:, None].astype(SYMBOL), LogBounds(logs[offered], logs[offered]))
        seen.update(offered.tolist())
    shortlist.raise_floor()
    best = sorted(seen, key=lambda symbol: -logs[symbol])[:top]
    assert strings_of(shortlist.leaders()).symbols.tolist() == best
    assert shortlist.floor == logs[best[-1]]
