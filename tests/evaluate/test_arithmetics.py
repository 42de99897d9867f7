"""Every arithmetic, held to brute force on random models."""

import random
from fractions import Fraction

import mpmath
import pytest
import sympy
from oracles import (
    CELLS,
    all_strings,
    automaton_weight,
    model_from,
    network_weight,
    random_automaton,
    random_network,
)

from rnnwa.algorithms.exact import exact_weights, weight_bounds
from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.score import weigh
from rnnwa.numeric.doubles import Doubles

KINDS = [
    {},
    {"signed": True},
    {"epsilons": True},
    {"signed": True, "epsilons": True},
    {"failures": True},
    {"costs": True},
    {"costs": True, "failures": True},
]


def as_fraction(number):
    return Fraction(number if isinstance(number, Fraction | int) else mpmath.nstr(number, 55))


def check_all_arithmetics(model, texts, truths, closed_forms):
    strings, truths = model.alphabet.encode(texts), [as_fraction(truth) for truth in truths]
    assert list(weigh(model, strings).floats()) == pytest.approx(list(map(float, truths)), rel=1e-9, abs=0)
    for (lower, upper), truth in zip(weight_bounds(model, strings, 30), truths, strict=True):
        slack = abs(truth) / 10**50
        assert Fraction(lower) - slack <= truth <= Fraction(upper) + slack
        assert Fraction(upper) - Fraction(lower) <= abs(truth) / 10**28
    forms = exact_weights(model, model.alphabet.encode(texts[:closed_forms]))
    for form, truth in zip(forms, truths, strict=False):
        value = form if isinstance(form, Fraction) else Fraction(str(sympy.N(form, 50)))
        assert abs(value - truth) <= abs(truth) / 10**40


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_automata_match_the_sum_over_paths(kind):
    rng, texts = random.Random(1), all_strings("ab", 3)
    for _ in range(15):
        document = random_automaton(rng, states=rng.randint(1, 3), **kind)
        model = model_from(document)
        truths = [automaton_weight(document, text) for text in texts]
        check_all_arithmetics(model, texts, truths, closed_forms=3)
        sparse = forward(model.sparse(Doubles()), model.alphabet.encode(texts))
        assert list(sparse.floats()) == pytest.approx(list(map(float, truths)), abs=1e-12)


@pytest.mark.parametrize("cell", CELLS)
def test_networks_match_a_plain_loop(cell):
    rng, texts = random.Random(2), [*all_strings("ab", 2), "ab" * 20]
    for cells in [[cell], [cell], [cell, rng.choice(CELLS)], [rng.choice(CELLS), cell]]:
        document = random_network(rng, cells, units=2, embedding=rng.random() < 0.5)
        truths = [network_weight(document, text) for text in texts]
        check_all_arithmetics(model_from(document), texts, truths, closed_forms=1)


def test_small_batches_give_the_same_weights():
    model = model_from(random_network(random.Random(3), ["lstm"]))
    strings = model.alphabet.encode(all_strings("ab", 6)[::-1] * 2)
    whole = forward(model.doubles, strings).floats()
    model.doubles.batch = 3
    assert forward(model.doubles, strings).floats() == pytest.approx(whole, rel=1e-12)
