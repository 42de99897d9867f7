"""The best strings of automata whose paths all have negative weights, against exact brute force."""

import random
from fractions import Fraction

import pytest
from oracles import all_strings, automaton_weight, model_from, random_automaton

from rnnwa.algorithms.search.best import best_strings
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.budget import Budget

LONGEST = 5


def negative_automaton(seed, factor):
    """Random signs on the states hide that every path is negative. `factor` multiplies each symbol's arcs."""
    rng = random.Random(seed)
    document = random_automaton(rng, epsilons=seed % 3 == 1, failures=seed % 3 == 2)
    sign = {str(state): rng.choice([-1, 1]) for state in range(3)}
    for arc in document["arcs"] + document.get("failures", []):
        arc[-1] *= sign[arc[0]] * sign[arc[-2]] * (factor if arc[1] in ("a", "b") else 1)
    document["initial"] = {
        state: sign[state] * (weight or 1) for state, weight in document["initial"].items()
    }
    document["final"] = {state: -sign[state] * (weight or 1) for state, weight in document["final"].items()}
    return document


def ranking(document, texts):
    weights = {text: automaton_weight(document, text) for text in texts}
    return weights, sorted(filter(weights.get, weights), key=lambda text: -weights[text])


@pytest.mark.parametrize("seed", range(24))
def test_within_length_limits_and_thresholds(seed):
    document, shortest = negative_automaton(seed, 1 + seed % 2), seed % 4
    weights, order = ranking(document, all_strings("ab", LONGEST, shortest))
    nearest = [weights[text] for text in order[:1] + order[2:3]]
    for threshold in (None, Fraction(0), Fraction(1, 9), *nearest, *(weight / 2 for weight in nearest)):
        best = best_strings(model_from(document), Scope((), shortest, LONGEST), Budget(20), 4, threshold)
        wanted = [text for text in order if threshold is None or weights[text] >= threshold][:4]
        assert (best.status, [found.string for found in best.results]) == ("proved", wanted)
        assert [float(found.weight) for found in best.results] == pytest.approx([weights[t] for t in wanted])
        if threshold is not None:
            assert best.answer == ("yes" if max(weights.values()) >= threshold else "no")


@pytest.mark.parametrize("seed", range(12))
def test_weights_that_fall_have_a_best_string(seed):
    document = negative_automaton(seed, 10**7)
    best = best_strings(model_from(document), Scope(), Budget(20), 2)
    order = ranking(document, all_strings("ab", LONGEST))[1]
    assert (best.status, [found.string for found in best.results]) == ("proved", order[:2])


@pytest.mark.parametrize("seed", range(12))
def test_weights_that_rise_have_none(seed):
    document = negative_automaton(seed, Fraction(1, 20))
    best = best_strings(model_from(document), Scope(), Budget(20))
    if ranking(document, all_strings("ab", LONGEST, 3))[1]:
        head, loop, tail = best.unbounded
        early, late = (automaton_weight(document, head + loop * turns + tail) for turns in (20, 40))
        assert early / 1000 < late < 0
    else:
        assert best.status == "proved"


def test_paths_that_shrink_but_add_up_to_more_have_a_best_string():
    arcs = [[source, symbol, target, "0.4"] for source in range(3) for symbol in "ab" for target in range(3)]
    document = {"kind": "wfa", "initial": {0: 1}, "final": {2: -1}, "arcs": arcs}
    best = best_strings(model_from(document), Scope(), Budget(20), 3)
    assert (best.status, [found.string for found in best.results]) == ("proved", ["a", "b", "aa"])
