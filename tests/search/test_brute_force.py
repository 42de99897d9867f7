"""The search against a ranking of every string, on random models that are rich in ties."""

import os
import random
from fractions import Fraction
from itertools import islice

import mpmath
import numpy as np
import pytest
from oracles import (
    CELLS,
    all_strings,
    automaton_weight,
    model_from,
    network_weight,
    random_automaton,
    random_network,
)

from rnnwa import Model
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.algorithms.search.branch_and_bound import Search, keyed_stepper
from rnnwa.algorithms.search.comparison import ExactComparison
from rnnwa.algorithms.search.frontiers import Dominance, Problem
from rnnwa.algorithms.search.incumbents import Incumbents, strings_of
from rnnwa.budget import Budget

ROUNDS = int(os.environ.get("SEARCH_ROUNDS", "1"))
"""Raise this to try more models."""
KINDS = [
    {},
    {"signed": True},
    {"epsilons": True},
    {"signed": True, "epsilons": True},
    {"failures": True},
    {"signed": True, "failures": True},
    {"costs": True},
    {"costs": True, "epsilons": True},
    {"costs": True, "failures": True},
]


def exactly(weight):
    """Forty-five digits of an irrational weight, so that equal ones compare equal."""
    return Fraction(weight if isinstance(weight, Fraction | int) else mpmath.nstr(weight, 45))


def ranking(weigh, strings):
    weights = {string: exactly(weigh(string)) for string in strings}
    return sorted(
        (string for string in strings if weights[string]), key=lambda string: -weights[string]
    ), weights


def nudged(document, rng):
    """Turn some ties into differences that doubles cannot see."""
    for arc in document["arcs"]:
        if rng.random() < 0.1:
            arc[3] += Fraction(1, 10**25)
    for arc in document.get("failures", []):
        arc[2] *= rng.choice([1, 5])  # back-off weights above 1 have a bound of their own
    return document


def random_query(rng):
    max_len = rng.randint(0, 4)
    prefix = "".join(rng.choices("ab", k=rng.choice([0, 0, min(max_len, 2)])))
    query = {"top": rng.choice([1, 2, 5, 40]), "min_len": rng.randint(0, max_len), "max_len": max_len}
    strings = [string for string in all_strings("ab", max_len, query["min_len"]) if string.startswith(prefix)]
    return query | {"prefix": prefix}, strings


def check(document, weigh, rng):
    query, strings = random_query(rng)
    order, weights = ranking(lambda string: weigh(document, string), strings)
    model = model_from(document)
    best = Model(model).best_strings(**query)
    assert (best.status, [found.string for found in best.results]) == ("proved", order[: query["top"]]), (
        document
    )
    assert Fraction(best.upper_bound) >= max(weights.values())
    if best.all_lengths:
        longer = all_strings("ab", query["max_len"] + 1, query["min_len"])
        longer = [string for string in longer if string.startswith(query["prefix"])]
        assert (
            ranking(lambda string: weigh(document, string), longer)[0][: query["top"]]
            == order[: query["top"]]
        )
    if document["kind"] == "wfa" and "weights" not in document:
        bar = rng.choice([0, *weights.values()]) + rng.choice([0, 0, Fraction(1, 10**30)])
        asked = Model(model).best_strings(threshold=bar, **query)
        assert asked.answer == ("yes" if max(weights.values()) >= bar else "no"), (document, query, bar)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_automata(kind):
    rng = random.Random(1)
    for _ in range(25 * ROUNDS):
        check(nudged(random_automaton(rng, states=rng.randint(1, 3), **kind), rng), automaton_weight, rng)


@pytest.mark.parametrize("cell", CELLS)
def test_networks(cell):
    rng = random.Random(2)
    for _ in range(12 * ROUNDS):
        cells = [cell] if rng.random() < 0.7 else [cell, rng.choice(CELLS)]
        document = random_network(rng, cells, units=rng.randint(1, 2), denominator=rng.choice([1, 10]))
        check(document, network_weight, rng)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_each_bound_and_dominance_alone(kind):
    """Small models end at the first stage, so the later ones are run here by themselves."""
    rng, tried = random.Random(3), 0
    for _ in range(8 * ROUNDS):
        document = nudged(random_automaton(rng, states=rng.randint(2, 3), **kind), rng)
        model, scope, top = model_from(document), Scope((), rng.randint(0, 4), 4), rng.choice([1, 3])
        order, _ = ranking(
            lambda string, d=document: automaton_weight(d, string), all_strings("ab", 4, scope.min_len)
        )

        def new_incumbents(model=model, top=top):
            return Incumbents(ExactComparison(model, Budget()), top)

        def strings(incumbents, model=model):
            keys = incumbents.ranked()
            return [model.alphabet.join(strings_of(keys)[place]) for place in range(len(keys))]

        with np.errstate(all="ignore"):
            shared = new_incumbents()
            for stage in islice(model.search_bounds(Budget()).stages(scope, shared), 3):
                best_first, by_length = new_incumbents(), new_incumbents()
                search = Search(iter([stage._replace(nodes=np.inf)]), scope, best_first, Budget())
                list(search.slices())
                dominance = Dominance(stage, Problem(scope, by_length, Budget(), 1), keyed_stepper(model))
                list(dominance.steps())
                assert strings(best_first) == strings(by_length) == order[:top], (stage, document)
                # A cutoff is the floor of another search, which this one's own bounds may just miss.
                assert (search.finished and dominance.proved) or stage.cutoff > -np.inf
                shared.adopt(best_first)
                tried += 1
    assert tried > 8 * ROUNDS


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("periodic", [False, True])
def test_layered_automata_with_no_length_limit(signed, periodic):
    """Each length has states of its own, so a bound for all lengths cannot lean on those of one."""
    rng, tried = random.Random(4), 0
    for _ in range(4 * ROUNDS):
        layers = rng.randint(2, 4)
        states = [[f"{layer}.{place}" for place in range(6)] for layer in range(layers)]

        def weight():
            return Fraction(rng.randint(-100 if signed else 0, 100), 100) ** 3 / 8

        pairs = zip(states, states[1:] + states[:periodic], strict=False)
        arcs = [[s, a, t, weight()] for here, there in pairs for s in here for t in there for a in "ab"]
        final = {state: weight() for layer in rng.sample(states, layers - 1) for state in layer}
        document = {"kind": "wfa", "initial": dict.fromkeys(states[0], 1), "arcs": arcs, "final": final}
        model, min_len = Model(model_from(document)), rng.randint(0, 1)
        texts = all_strings("ab", 11, min_len)
        weights = model.weights(texts).floats()
        order = [texts[place] for place in np.argsort(-weights, kind="stable")[:3] if weights[place] > 0]
        if order:
            best = model.best_strings(len(order), min_len=min_len)
            assert (best.status, [found.string for found in best.results]) == ("proved", order), document
            tried += 1
    assert tried >= 2 * ROUNDS
