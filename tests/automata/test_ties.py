"""Searches of automata in which exponentially many strings tie."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from oracles import all_strings, model_from

from rnnwa.algorithms.search.best import best_strings
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.api.products import product_of
from rnnwa.budget import Budget
from rnnwa.numeric.formal import Formal, _adjugate
from rnnwa.numeric.numbers import Numbers


def ring(size, arcs, starts):
    """A cycle of epsilon arcs of cost 1, in which every state is final."""
    cycle = [[state, "", (state + 1) % size, 1] for state in range(size)]
    ends = {"initial": dict.fromkeys(starts, 0), "final": dict.fromkeys(range(size), 0)}
    return {"kind": "wfa", "weights": "neglog", "arcs": cycle + arcs, **ends}


def texts_of(best):
    assert best.status == "proved"
    return [found.string for found in best.results]


@pytest.mark.parametrize(("last", "first"), [("2", "a"), ("1.99999999999999999999999", "g")])
def test_ties_round_a_long_epsilon_cycle(last, first):
    arcs = [[state, symbol, state, last if symbol == "g" else 2] for state, symbol in enumerate("abcdefg")]
    best = best_strings(model_from(ring(7, arcs, range(7))), Scope(min_len=1), Budget(20), 3)
    assert texts_of(best) == [first, *sorted(set("abc") - {first})[:2]]
    assert float(best.results[0].weight) == pytest.approx(math.exp(-2) / (1 - math.exp(-1)) ** 2, rel=1e-12)


@pytest.mark.parametrize("size", range(1, 8))
def test_the_formal_adjugate_over_its_determinant_is_the_star(size):
    rng = np.random.default_rng(size)
    costs = np.where(rng.random((size, size)) < 0.6, rng.integers(2, 5, (size, size)), np.inf)
    adjugate, determinant = _adjugate(Formal().weights(Numbers(costs.ravel()), "neglog").reshape(size, size))
    *entries, divisor = (
        math.fsum(share * math.exp(power) for power, share in form.terms) for form in (*adjugate, determinant)
    )
    star = np.linalg.inv(np.identity(size) - np.exp(-costs))
    assert np.array(entries) / divisor == pytest.approx(star.ravel(), abs=1e-13)


def test_every_long_string_ties_across_an_epsilon_cycle():
    arcs = [[state, symbol, state, 1] for state in range(3) for symbol in "ab"]
    best = best_strings(model_from(ring(3, arcs, [0])), Scope(min_len=25), Budget(20), 2)
    assert texts_of(best) == ["a" * 25, "a" * 24 + "b"]
    assert float(best.results[0].weight) == pytest.approx(math.exp(-25) / (1 - math.exp(-1)) ** 26, rel=1e-11)


def best_path(document, text):
    vector = document["initial"]
    for symbol in text:
        before, vector = vector, {}
        for source, label, target, weight in document["arcs"]:
            if label == symbol and source in before:
                vector[target] = max(vector.get(target, 0), before[source] * weight)
    return max((weight * document["final"].get(state, 0) for state, weight in vector.items()), default=0)


@pytest.mark.parametrize("seed", range(6))
def test_best_paths_that_tie(seed, monkeypatch):
    monkeypatch.setattr("rnnwa.algorithms.search.frontiers.BestFirst.tied", True)
    rng, half = random.Random(seed), Fraction(1, 2)
    triples = [(source, symbol, target) for source in range(4) for symbol in "ab" for target in range(4)]
    arcs = [[*triple, rng.choice([half, half, half**2])] for triple in triples if rng.random() < 0.6]
    document = {"kind": "wfa", "alphabet": ["a", "b"], "initial": {0: 1}, "final": {1: 1, 2: 1}, "arcs": arcs}
    model, order = model_from(document), all_strings("ab", 8, 7)
    if seed % 2:
        even = document | {"final": {0: 1}, "arcs": [[0, symbol, 0, half] for symbol in "ab"]}
        model = product_of(model, Budget(), times=model_from(even), scale=half)
    squares = {text: best_path(document, text) ** 2 * half ** (seed % 2 * len(text)) for text in order}
    best = best_strings(model.best_paths(), Scope((), 7, 8), Budget(20), 5)
    assert texts_of(best) == sorted(filter(squares.get, squares), key=lambda text: -squares[text])[:5]
