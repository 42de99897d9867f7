"""Distance bounds, against brute force and closed forms."""

import random
from fractions import Fraction

import numpy as np
import pytest
from oracles import all_strings, model_from, network_weight, random_automaton, random_network

import rnnwa
from rnnwa import Model, example
from rnnwa.algorithms.consistency import total_mass
from rnnwa.algorithms.distance.largest import terms_of
from rnnwa.algorithms.distance.variation import total_variation
from rnnwa.algorithms.union import Pair
from rnnwa.api.algebra import distance, extract
from rnnwa.automata.signs import absolute_masses
from rnnwa.budget import Budget

KINDS = [{}, {"signed": True}, {"epsilons": True}, {"epsilons": True, "signed": True}, {"failures": True}]
KINDS += [{"costs": True}, {"failures": True, "signed": True}]


def light_automaton(rng, symbols, kind):
    """So light that strings of more than eight symbols weigh under 1e-8 in all."""
    document = random_automaton(rng, 3, symbols, **kind)
    for arc in document["arcs"]:
        if arc[1]:
            arc[3] = arc[3] + 8 if kind.get("costs") else arc[3] / 300
    return Model(model_from(document))


def gaps(first, second, longest):
    strings = all_strings(sorted({*first.symbols, *second.symbols}), longest)
    one, other = (model.weights(strings, unknown="zero").floats() for model in (first, second))
    return dict(zip(strings, np.abs(one - other), strict=True))


def assert_encloses(bounds, value, width):
    lower, upper = float(bounds.lower), float(bounds.upper)
    assert lower - 1e-11 <= value <= upper + 1e-13
    assert upper - lower < width


@pytest.mark.parametrize("seed", range(28))
def test_bounds_on_automata_enclose_brute_force(seed):
    rng = random.Random(seed)
    first = light_automaton(rng, "ab", KINDS[seed % len(KINDS)])
    second = light_automaton(rng, rng.choice(["ab", "ba", "bc", "b"]), rng.choice(KINDS))
    result, known = distance(first, second, samples=0), gaps(first, second, 7)
    assert_encloses(result, max(known.values()), 1e-9)
    assert_encloses(result.total_variation, sum(known.values()) / 2, 1e-7)
    assert known[result.witness] == pytest.approx(max(known.values()))


@pytest.mark.parametrize("cell", ["relu", "tanh", "lstm"])
@pytest.mark.parametrize("other", ["network", "automaton"])
def test_bounds_with_a_network_enclose_brute_force(cell, other):
    rng = random.Random(cell)

    def hasty(symbols):
        document = random_network(rng, [cell], 2, symbols)
        document["prediction_bias"]["$"] = 7
        document["prediction"] = {name: [w / 10 for w in row] for name, row in document["prediction"].items()}
        return document

    document = hasty("ab")
    first = Model(model_from(document))
    second = Model(model_from(hasty("bc"))) if other == "network" else light_automaton(rng, "ab", KINDS[1])
    result, known = distance(first, second, timeout=5, samples=0), gaps(first, second, 7)
    assert float(first.weight("ab")) == pytest.approx(float(network_weight(document, "ab")))
    assert_encloses(result, max(known.values()), 1e-9)
    assert_encloses(result.total_variation, sum(known.values()) / 2, 1e-7)


def test_two_geometric_distributions():
    half, third = (rnnwa.loads(LOOP, {"p": p}) for p in ("1/2", "1/3"))
    result = distance(half, third)
    assert result.lower <= Fraction(1, 6) <= result.upper
    assert result.total_variation.lower <= Fraction(1, 6) <= result.total_variation.upper
    kl = result.kl_divergence
    assert abs(kl.estimate - np.log(9 / 8)) < 4 * kl.standard_error < 0.03


LOOP = "kind: wfa\nparameters: {p: 1/2}\ninitial: [1]\ntransitions: {a: [[p]]}\nfinal: [1 - p]\n"


def test_a_difference_that_doubles_cannot_see_is_bounded_from_below():
    result = distance(rnnwa.loads(LOOP), rnnwa.loads(LOOP, {"p": "1/2 + 10^-30"}), samples=0)
    assert result.witness == ""
    assert result.lower <= Fraction(1, 10**30) <= result.upper < Fraction(2, 10**30)
    assert result.total_variation.lower > 0


def test_mass_that_never_ends_is_no_part_of_the_distance():
    leaky = rnnwa.loads(example("never-halts"))
    nothing = rnnwa.loads("kind: wfa\ninitial: [1]\ntransitions: {a: [[1]]}\nfinal: [0]\n")
    assert_encloses(distance(leaky, nothing, samples=0).total_variation, 0.1375184617570186905548 / 2, 1e-8)


def test_equal_models_are_at_distance_zero():
    network = rnnwa.loads(example("geometric"))
    doubling = rnnwa.loads(example("doubling"))
    one_state = rnnwa.loads("kind: wfa\ninitial: [2]\ntransitions: {a: [[2]]}\nfinal: [1]\n")
    for pair in [(network, network), (doubling, one_state)]:
        result = distance(*pair)
        assert (result.upper, result.total_variation.upper, result.witness) == (0, 0, None)


@pytest.mark.parametrize("timeout", [0, 0.02, 0.3])
def test_bounds_stay_true_when_time_runs_out(timeout):
    half, slow = rnnwa.loads(LOOP), rnnwa.loads(LOOP, {"p": "0.999"})
    result = distance(half, slow, timeout=timeout)
    variation = sum(max(Fraction(1, 2 ** (k + 1)) - Fraction(999**k, 1000 ** (k + 1)), 0) for k in range(20))
    for bounds, value in ((result, Fraction(499, 1000)), (result.total_variation, variation)):
        assert bounds.lower <= value
        assert bounds.upper is None or value <= bounds.upper


def test_a_divergent_automaton_has_no_upper_bounds():
    result = distance(rnnwa.loads(example("doubling")), rnnwa.loads(LOOP), timeout=0.3)
    assert (result.upper, result.total_variation.upper, result.kl_divergence) == (None, None, None)


def test_signs_that_cancel_still_give_a_finite_sum():
    turn = {"a": [["0.54", "0.72"], ["-0.72", "0.54"]]}  # 0.9 times a rotation; without signs it diverges
    model = Model(model_from({"kind": "wfa", "initial": [1, 0], "transitions": turn, "final": [1, 0]}))
    total = np.abs(model.weights(all_strings("a", 400)).floats()).sum()
    with np.errstate(all="ignore"):
        assert total <= absolute_masses(model.core, Budget()).floats()[0] < 2 * total


def test_an_extracted_automaton_is_proved_near_its_network():
    network = rnnwa.loads(example("geometric"))
    result = distance(network, extract(network).model, samples=0)
    assert result.upper < 1e-12
    assert result.total_variation.upper < 1e-8


def loop_model(weight, final=1):
    return Model(
        model_from({"kind": "wfa", "initial": [1], "transitions": {"a": [[weight]]}, "final": [final]})
    )


def test_a_difference_far_below_the_weights_has_its_witness():
    result = distance(loop_model("1/2"), loop_model("1/2 + 1e-70"), timeout=0.5, samples=0)
    length, gap = len(result.witness), Fraction(1, 10**70)
    assert 0 < Fraction(result.lower) <= (Fraction(1, 2) + gap) ** length - Fraction(1, 2) ** length


def test_the_masses_bound_total_variation_when_there_is_no_time_to_walk():
    models = loop_model("1/2", "1/2").core, loop_model("1/2", "1/8").core
    bounds = total_variation(
        Pair.of(*models), terms_of(models), [total_mass(model, Budget()) for model in models], Budget(0)
    )
    assert bounds.lower <= Fraction(3, 8) <= bounds.upper
    assert (float(bounds.lower), float(bounds.upper)) == pytest.approx((3 / 8, 5 / 8))
