"""Sampling under a decoder shows a tie or parts it, and never guesses. A temperature has its closed form."""

import math
from collections import Counter
from fractions import Fraction

import pytest
from oracles import model_from

import rnnwa
from rnnwa import InputError, Model

LOOP = "kind: wfa\nparameters: {p: 3/4}\ninitial: [1]\ntransitions: {a: [[p]]}\nfinal: [1 - p]\n"


def network(inputs, prediction, bias):
    layer = {
        "activation": "tanh",
        "weights": [[0] * len(inputs)] * len(inputs),
        "input": dict.fromkeys("a$", inputs),
    }
    document = {"alphabet": ["a"], "layers": [layer], "prediction": prediction, "prediction_bias": bias}
    return Model(model_from({"kind": "rnn", **document}))


def greedy(model):
    return model.sample(decoder="greedy", max_len=2)[0].string


def test_a_near_tie_is_parted_and_a_true_one_is_shown():
    assert greedy(network([800], {"a": [0], "$": [1]}, {"a": 1, "$": 0})) == "aa"
    assert greedy(network([800], {"a": [1], "$": [0]}, {"a": 0, "$": 1})) == ""
    assert greedy(network([1, -1], {"a": [1, 0], "$": [0, -1]}, {"a": 0, "$": 0})) == ""


def test_a_tie_that_nothing_settles_gives_no_sample():
    with pytest.raises(InputError, match="neither told apart nor proved equal"):
        greedy(network([10**6], {"a": [0], "$": [1]}, {"a": 1, "$": 0}))


def test_paths_of_equal_cost_tie():
    arcs = "[[0, b, 1, 0.5], [0, a, 2, 0.25], [1, c, 3, 0.25], [2, c, 3, 0.5]]"
    header = "kind: wfa\nweights: neglog\nalphabet: [a, b, c]\ninitial: {0: 0}\nfinal: {3: 0}\n"
    assert greedy(rnnwa.loads(f"{header}arcs: {arcs}\n")) == "ac"


@pytest.mark.parametrize("temperature", ["1/2", "2/3", "3"])
def test_a_temperature_has_its_closed_form(temperature):
    odds, model = 3 ** (1 / float(Fraction(temperature))), rnnwa.loads(LOOP)
    stop = 1 / (1 + odds)
    counts = Counter(map(str, model.sample(4000, prefix="aa", temperature=temperature, seed=0)))
    assert counts["aa"] / 4000 == pytest.approx(stop, abs=0.03) and min(map(len, counts)) == 2
    report = model.mass_report(temperature=temperature)
    assert report.consistency.verdict == "consistent"
    second = report.lengths.masses[1]
    assert [float(second.lower), float(second.upper)] == pytest.approx([stop * (1 - stop)] * 2, rel=1e-9)


def test_a_high_temperature_lifts_a_probability_that_underflows():
    model = network([0], {"a": [0], "$": [0]}, {"a": -1000, "$": 0})
    empty = sum(not drawn.string for drawn in model.sample(4000, temperature=1000, seed=0))
    assert empty / 4000 == pytest.approx(1 / (1 + math.exp(-1)), abs=0.03)


def test_a_temperature_acts_before_the_nucleus():
    model = rnnwa.loads(LOOP)
    assert model.consistency(decoder="nucleus:0.9").verdict == "consistent"
    assert model.consistency(decoder="nucleus:0.9", temperature="1/2").exact == "0"
    with pytest.raises(InputError, match="greedy"):
        model.sample(temperature=0)
