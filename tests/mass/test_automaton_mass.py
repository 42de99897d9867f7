"""Verdicts on automata, each against a second route to its mass, and against closed forms."""

import random
from decimal import Decimal
from fractions import Fraction

import mpmath
import pytest
from mass_oracle import assert_true_of
from oracles import automaton_weight, model_from, random_automaton

from rnnwa.algorithms.consistency import consistency
from rnnwa.budget import Budget
from rnnwa.check.automata import check


def decided(document, **options):
    """The result, after its certificate has been read back and has given the same claim, which is true."""
    model = model_from({"kind": "wfa"} | document)
    result = consistency(model, Budget(), **options)
    claim = check(model.spec, result.certificate, options.get("digits", 17))
    assert (claim.verdict, claim.lower, claim.upper) == (result.verdict, result.lower, result.upper)
    assert_true_of(document, result)
    return result


def loop(*weights, final=1, scale="real"):
    arcs = [["s", f"a{number}", "s", weight] for number, weight in enumerate(weights)]
    return {"weights": scale, "initial": {"s": int(scale == "real")}, "arcs": arcs, "final": {"s": final}}


def ring(*weights, scale="real", symbol="a"):
    one = int(scale == "real")
    arcs = [[n, symbol, (n + 1) % len(weights), weight] for n, weight in enumerate(weights)]
    return {"weights": scale, "alphabet": ["a"], "initial": {0: one}, "arcs": arcs, "final": {0: one}}


def encloses(result, value):
    return mpmath.mpf(str(result.lower)) <= value <= mpmath.mpf(str(result.upper))


@pytest.mark.parametrize("costs", [False, True])
@pytest.mark.parametrize("form", ["plain", "epsilons", "failures"])
def test_random_automata_match_the_second_route(form, costs):
    verdicts = set()
    for seed in range(60):
        rng = random.Random(seed)
        states, forms = rng.randint(1, 5), {} if form == "plain" else {form: True}
        document = random_automaton(rng, states, "abcde"[: rng.randint(1, 5)], costs=costs, **forms)
        document["arcs"] = [arc for arc in document["arcs"] if rng.random() < 0.6]
        lighter = rng.choice([1, 2, 4])
        for arc in document["arcs"]:
            arc[3] = arc[3] + lighter - 1 if costs else arc[3] / lighter
        if form == "epsilons":
            document["arcs"].append([str(states - 1), "", "0", Fraction(1, 3)])
        result = decided(document)
        verdicts.add(result.verdict)
        assert result.verdict == "divergent" or result.upper - result.lower <= result.upper * Decimal("1e-14")
    assert {"divergent", "inconsistent"} <= verdicts


def test_signed_automata_match_the_second_route():
    methods = set()
    for seed in range(60):
        document = random_automaton(random.Random(seed), 3, "ab", signed=True, failures=seed % 3 == 0)
        if seed % 3 == 1:  # a parallel arc that cancels in part, and an epsilon cycle
            document["arcs"] += [["0", "a", "0", Fraction(-1, 2)], ["0", "", "1", Fraction(seed - 30, 20)]]
            document["arcs"].append(["1", "", "0", 1])
        result = decided(document)
        methods.add((result.method, result.verdict))
        if "negative_string" in result.details and seed % 3 != 1:  # the oracle takes no epsilon cycle
            assert automaton_weight(document, result.details["negative_string"]) < 0
    assert {("series", "divergent"), ("series", "inconsistent"), ("solution", "inconsistent")} <= methods


@pytest.mark.parametrize(
    ("document", "exact"),
    [
        (loop("0.7", "0.2", final="0.1"), "1"),
        (loop("1 - 10^-500", final="10^-500"), "1"),
        (loop("1/2", final="1/2 + 10^-60"), f"{5 * 10**59 + 1}/{5 * 10**59}"),
        (loop("-1/2", final=-3), "-2"),
        (loop(3, -3, "1/2", final="1/2"), "1"),
        (loop(0, final=0), "0"),
        (loop(*[-1] * 9, final=-1, scale="log10"), "1"),
        (ring("-0.5", "-0.5", scale="log10"), "10/9"),
        (ring("1/2", 1, symbol=""), "2"),
        ({"weights": "neglog", "initial": {0: 600}, "arcs": [[0, "a", 1, -900]], "final": {1: 300}}, "1"),
        ({"weights": "neglog", "initial": {0: 0}, "arcs": [[0, "a", 1, 0]] * 2, "final": {0: 0, 1: 0}}, "3"),
    ],
)
def test_exact_masses(document, exact):
    result = decided(document)
    assert (result.exact, result.verdict) == (exact, "consistent" if exact == "1" else "inconsistent")


@pytest.mark.parametrize(
    "document",
    [
        loop(1),
        loop(2),
        loop("1/3", "2/3"),
        loop(-1),
        loop("1 + 10^-200"),
        loop(0, final=0, scale="neglog"),
        loop("-1e-100", final=0, scale="neglog"),
        loop(*[-1] * 10, final="0.5", scale="log10"),
        ring(3, "1/3"),
        ring(-1, 1),
        ring(1, 1, symbol=""),
        ring(-2, 1, symbol=""),
        ring(600, "-600", scale="neglog"),
        ring("1e9", "0.25", "-1e9", "-0.25", scale="neglog"),
        ring("0.3", "-0.3", scale="log10"),
        ring(*["2/3", "3/2"] * 50),
        ring(*["2/3", "3/2"] * 400),
        ring(*["-0.7", "0.7"] * 100, scale="neglog"),
    ],
)
def test_sums_with_no_limit(document):
    result = decided(document)
    assert (result.verdict, result.lower, result.upper) == ("divergent", None, None)


@pytest.mark.parametrize("cost", ["1e-100", "1e-7", "0.5", "600", "1e9"])
@pytest.mark.parametrize("final", ["-1e9", "-600", "0", "700"])
def test_costs_of_any_size(cost, final):
    result = decided(loop(cost, final=final, scale="neglog"), digits=40)
    assert result.verdict == "inconsistent"
    with mpmath.workdps(400):
        mass = mpmath.exp(-mpmath.mpf(final)) / -mpmath.expm1(-mpmath.mpf(cost))
        assert encloses(result, mass)
        assert mpmath.mpf(str(result.upper)) - mpmath.mpf(str(result.lower)) <= mass * 1e-38


def test_a_mass_too_near_1_for_any_precision_is_irrational():
    result = decided(loop("1e9", final=0, scale="neglog"))
    assert result.verdict == "inconsistent"
    assert "irrational" in result.reason


def test_a_hidden_growing_part_that_cancels_does_not_diverge():
    arcs = [["up", "a", "up", 2], ["down", "a", "down", 2], ["s", "a", "s", "1/2"]]
    result = decided(
        {"initial": {"up": 1, "down": -1, "s": 1}, "arcs": arcs, "final": {"up": 1, "down": 1, "s": "1/2"}}
    )
    assert (result.exact, result.details["absolutely_convergent"]) == ("1", None)


def test_a_failure_arc_does_not_reach_a_cycle_behind_a_symbol_that_is_taken():
    arcs = [["s", "a", "s", "1/2"], ["back", "a", "wild", 1], ["wild", "a", "wild", 5]]
    document = {
        "initial": {"s": 1},
        "arcs": arcs,
        "failures": [["s", "back", "1/2"]],
        "final": {"back": 1, "wild": 1},
    }
    assert decided(document).exact == "1"


def test_a_tolerance_is_exact_at_its_edge():
    model = model_from({"kind": "wfa"} | loop(0, final="1 - 1/3000"))
    for tolerance, verdict in [(Fraction(1, 3000), "consistent"), (Fraction(1, 3001), "inconsistent")]:
        assert consistency(model, Budget(), 2, tolerance).verdict == verdict


def test_no_time_gives_unknown_with_true_bounds():
    result = consistency(model_from({"kind": "wfa"} | loop("0.5", final="0.5", scale="neglog")), Budget(0))
    assert (result.verdict, result.lower, result.upper, result.certificate) == ("unknown", 0, None, None)


def test_the_explanations_name_their_causes():
    arcs = [["s", "a", "trap", "1/2"], ["trap", "a", "trap", 1]]
    assert decided({"initial": {"s": 1}, "arcs": arcs, "final": {"s": "1/2"}}).details == {
        "trapping_states": ["trap"]
    }
    arcs = [["s", "a", "s", "1/4"], ["s", "b", "t", 4], ["t", "c", "s", "1/2"]]
    growing = decided({"initial": {"s": 1}, "arcs": arcs, "final": {"s": 1}})
    assert growing.details["cycle"] in ("bc", "cb")
    assert "has weight 2." in growing.reason
    assert "single strings" in decided(ring(1, 1, symbol="")).reason
    assert decided(loop("0.5", final="0.4999999999995")).details["defect"] == Decimal("1e-12")


@pytest.mark.parametrize(
    ("document", "explains"),
    [
        (loop("0.333", "0.333", final="0.333"), True),
        (loop("0.693147", final="0.693147", scale="neglog"), True),
        (loop("0.333", "0.333", final="0.330"), False),
        (loop("333/1000", "333/1000", final="333/1000"), False),
    ],
)
def test_rounding_is_blamed_only_when_the_digits_allow(document, explains):
    assert decided(document).details.get("rounding_could_explain", False) == explains
