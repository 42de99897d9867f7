import random
from collections import Counter
from fractions import Fraction

import pytest
from oracles import all_strings, automaton_weight, model_from, random_automaton

from rnnwa import Model
from rnnwa.algorithms.consistency import consistency
from rnnwa.algorithms.exact import exact_weights
from rnnwa.api.algebra import normalize
from rnnwa.automata.algebra.normalization import normalized
from rnnwa.budget import Budget
from rnnwa.errors import InputError

STRINGS = all_strings("ab", 3)


def convergent(seed, **options):
    """A random automaton whose arcs are light enough for a finite mass, and whose empty string has weight."""
    document = random_automaton(random.Random(seed), 4, **options)
    for arc in document["arcs"]:
        arc[3] = arc[3] + 4 if options.get("costs") else arc[3] / 16
    document["initial"]["end"] = document["final"]["end"] = Fraction(1, 7)
    return document


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("options", [{}, {"epsilons": True}, {"failures": True}])
def test_weights_are_divided_by_the_mass_and_each_state_sums_to_one(seed, options):
    document = convergent(seed, **options)
    original = model_from(document)
    result, mass = normalized(original, Budget()).automaton, Fraction(consistency(original, Budget()).exact)
    expected = [automaton_weight(document, string) / mass for string in STRINGS]
    assert exact_weights(result, result.alphabet.encode(STRINGS)) == expected
    spec, sums = result.spec, Counter()
    for states, part in ((spec.arcs.sources, spec.arcs), (spec.final.states, spec.final)):
        for state, weight in zip(states.tolist(), part.weights.fractions(), strict=True):
            sums[state] += weight
    assert sum(spec.initial.weights.fractions()) == 1
    assert "failures" in options or list(sums.values()) == [1] * result.size


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("options", [{"costs": True}, {"costs": True, "failures": True}, {"epsilons": True}])
def test_rounded_weights_are_right_to_double_precision(seed, options):
    document = convergent(seed, **options)
    original = model_from(document)
    mass = float(consistency(original, Budget()).upper)
    expected = [float(automaton_weight(document, string)) / mass for string in STRINGS]
    result = normalize(Model(original), rounded=True)
    assert list(result.weights(STRINGS).floats()) == pytest.approx(expected, rel=1e-13, abs=0)


@pytest.mark.parametrize(
    ("initial", "loops", "final", "message"),
    [
        ([1, 0], [[1, 0], [0, 0]], [1, 0], "diverge|infinite|not finite"),
        ([1, 0], [[0, 0], [0, 0]], [0, 1], "sum to 0"),
        ([1, 1], [[0, -1], [0, 0]], [1, 1], "cancel to 0"),
    ],
)
def test_what_has_no_distribution_is_refused(initial, loops, final, message):
    model = model_from({"kind": "wfa", "initial": initial, "transitions": {"a": loops}, "final": final})
    with pytest.raises(InputError, match=message):
        normalized(model, Budget())
