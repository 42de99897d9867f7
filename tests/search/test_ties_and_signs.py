"""Searches that no rounded bound can finish: negative weights only, and ties across epsilon cycles."""

import math
import random

import pytest
from oracles import all_strings, automaton_weight, model_from

from rnnwa.algorithms.search.best import best_strings
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.budget import Budget


def search(document, top, scope=Scope(), best_path=False):  # noqa: B008
    model = model_from(document)
    return best_strings(model.best_paths() if best_path else model, scope, Budget(20), top)


@pytest.mark.parametrize("seed", range(6))
def test_negative_weights_that_fall_are_ranked(seed):
    rng = random.Random(seed)
    signs = [rng.choice([-1, 1]) for _ in range(3)]
    pairs = [(state, symbol, rng.randrange(3)) for state in range(3) for symbol in "ab"]
    arcs = [[p, symbol, q, signs[p] * signs[q] * rng.choice([2, 3])] for p, symbol, q in pairs]
    final = {state: -sign * rng.choice([1, 2]) for state, sign in enumerate(signs)}
    document = {"kind": "wfa", "alphabet": ["a", "b"], "initial": {0: signs[0]}, "final": final, "arcs": arcs}
    weights = {text: automaton_weight(document, text) for text in all_strings("ab", 6)}
    best = search(document, 5)
    assert (best.status, best.upper_bound) == ("proved", 0)
    assert best.results == [
        (text, int(weights[text])) for text in sorted(weights, key=lambda t: -weights[t])[:5]
    ]


def test_negative_weights_that_rise_have_no_best_and_one_positive_weight_is_found():
    document = {
        "kind": "wfa",
        "initial": {0: 1},
        "final": {0: -1},
        "arcs": [[0, "a", 0, "1/3"], [0, "b", 0, 2]],
    }
    best = search(document, 1)
    assert "towards 0" in best.reason
    assert 3 ** -best.unbounded.loop.count("a") * 2 ** best.unbounded.loop.count("b") < 1
    document["arcs"][1] = [0, "b", 0, "-1/2"]
    assert search(document, 1).results == [("b", 0.5)]


@pytest.mark.parametrize(("cost", "order"), [("0.5", "ab"), ("0.4999999999999999999999999", "ba")])
def test_ties_across_epsilon_cycles_with_costs(cost, order):
    cycles = [[1, "", 2, 1], [2, "", 1, "0.5"], [3, "", 4, cost], [4, "", 3, 1]]
    arcs = [[0, "a", 1, 1], [0, "b", 3, 1], *cycles]
    best = search(
        {"kind": "wfa", "weights": "neglog", "initial": {0: 0}, "final": {1: 1, 3: 1}, "arcs": arcs}, 2
    )
    assert (best.status, [found.string for found in best.results]) == ("proved", list(order))
    assert float(best.results[0].weight) == pytest.approx(math.exp(-2) / (1 - math.exp(-1.5)), rel=1e-12)


def test_every_best_path_ties():
    arcs = [[p, symbol, q, 0] for p in (0, 1) for q in (0, 1) for symbol in ("a", "b", "")]
    document = {"kind": "wfa", "weights": "neglog", "initial": {0: 0}, "final": {0: 1, 1: 1}, "arcs": arcs}
    best = search(document, 4, best_path=True)
    assert (best.status, [found.string for found in best.results]) == ("proved", ["", "a", "b", "aa"])


@pytest.mark.parametrize(("min_len", "texts"), [(0, ["", "w0", "w1"]), (2, ["w0 w0", "w0 w1", "w0 w2"])])
def test_a_state_with_many_tied_arcs(min_len, texts):
    arcs = [[0, f"w{number}", 0, "1/1000"] for number in range(500)]
    document = {"kind": "wfa", "alphabet": [arc[1] for arc in arcs], "initial": {0: 1}, "final": {0: 1}}
    best = search(document | {"arcs": arcs}, 3, Scope(min_len=min_len))
    assert (best.status, [found.string for found in best.results]) == ("proved", texts)
