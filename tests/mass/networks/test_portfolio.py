"""Verdicts and bounds on networks whose mass is known by other means."""

import random
from decimal import Decimal
from fractions import Fraction

import mpmath
import pytest
from oracles import CELLS, all_strings, model_from, network_weight, random_network
from small_networks import COUNTER, EXAMPLES, HIDDEN_LEAK, RESET, network, proof

from rnnwa.budget import Budget
from rnnwa.check.networks import check
from rnnwa.recurrent.consistency.portfolio import PartialMass, decide

LAST_DIGIT = Fraction(1, 10**30)


def decided(model, digits=17, seconds=20):
    result = decide(model, Budget(seconds), digits)
    if result.certificate:
        assert check(model.spec, result.certificate).verdict == result.verdict
    return result


def unary_mass(leads):
    return 1 - mpmath.fprod(1 / (1 + mpmath.exp(-mpmath.mpf(lead))) for lead in leads)


def assert_encloses(result, value, width):
    assert mpmath.mpf(str(result.lower)) <= value <= mpmath.mpf(str(result.upper))
    assert result.upper - result.lower <= Decimal(width)


def assert_undecided(model):
    """No finder reaches this network, and rounding tempts none into a verdict."""
    result = decided(model, seconds=0.2)
    assert (result.verdict, result.upper, result.certificate) == ("unknown", 1, None)
    return result


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(130):
        yield


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_finder_proves_its_example(name):
    finder, method, verdict, model = EXAMPLES[name]
    certificate, claim = proof(model, finder)
    assert (certificate.method, claim.verdict) == (method, verdict)


def test_a_cone_may_leave_neurons_unsettled():
    certificate, _ = proof(EXAMPLES["an explosion with a swing that never settles"][3], "leaks")
    assert any(certificate.data["unsettled"])


def test_a_lyapunov_function_that_needs_cases():
    eighths = [
        [7, 1, 6, -8, 5],
        [0, -5, 6, -8, -3],
        [-9, 2, 6, 3, -9],
        [7, -7, -7, 3, -9],
        [2, -8, -6, -9, -1],
    ]
    rows = {"a": [1] * 5, "b": [0] * 5}
    certificate, claim = proof(network([[x / 8 for x in row] for row in eighths], rows, rows), "quadratic")
    assert (claim.verdict, certificate.data["steps"]) == ("consistent", 2)
    assert len(certificate.data["cases"]) > 1


@pytest.mark.parametrize("cell", ["step", "tanh", "sigmoid", "lstm", "gru"])
def test_a_bounded_top_layer_stops_at_least_as_often_as_claimed(cell):
    document = random_network(random.Random(cell), ["relu", cell])
    document["layers"][-1]["initial"] = [Fraction(7), Fraction(-9), Fraction(0)]
    result = decided(model_from(document))
    assert (result.verdict, result.method, result.exact) == ("consistent", "bounded", "1")
    least = mpmath.mpf(str(result.details["least_stopping_probability"]))
    assert 0 < least <= network_weight(document, "")


def test_a_gru_is_bounded_by_its_initial_state():
    keep = {"cell": "gru", "bias": [0, 50, 0], "initial": [20]}
    model = network([[0], [0], [0]], {"a": [0, 0, 0]}, {"a": [1]}, prediction={"a": [1], "$": [0]}, **keep)
    assert Decimal("1e-9") < decided(model).details["least_stopping_probability"] < Decimal("2.07e-9")


def test_no_symbols():
    document = {
        "kind": "rnn",
        "alphabet": [],
        "weights": [[2]],
        "input": {"$": [1]},
        "prediction": {"$": [-1]},
    }
    assert decided(model_from(document)).verdict == "consistent"


def test_the_mass_of_a_counter_to_a_hundred_digits():
    result = decided(network([[1]], {"a": [1]}, {"a": [2]}), digits=100)
    assert result.exact == "1 - 2/qp(-1, exp(-2))"
    assert_encloses(result, 1 - 2 / mpmath.qp(-1, mpmath.exp(-2)), "2e-100")


@pytest.mark.parametrize(
    ("model", "leads"),
    [
        (HIDDEN_LEAK, [2] + [6 * 1.5**time - 2 for time in range(30)]),
        (
            network([[1, 0], [1, 1]], {"a": [1, 0]}, {"a": [0, 1]}),
            [time * (time + 1) // 2 for time in range(40)],
        ),
        (
            network([[1, 1], [1, 0]], {"a": [1, 0]}, {"a": [1, 0]}),
            [mpmath.fib(time) - 1 for time in range(3, 30)],
        ),
    ],
)
def test_faster_growth_has_bounds_but_no_closed_form(model, leads):
    result = decided(model, digits=40)
    assert (result.verdict, result.exact) == ("inconsistent", None)
    assert_encloses(result, unary_mass(leads), "2e-40")


def test_a_closed_form_with_a_late_start_and_two_rates():
    # A clock, a neuron that starts to count at step 3, and a blinker.
    weights = [[1, 0, 0], [1, 0, 0], [0, 0, -1]]
    model = network(weights, {"$": [1, 0, 0], "a": [1, -2, 1]}, {"a": [0, Fraction(1, 2), 3]})
    result = decided(model, digits=30)
    mass = unary_mass(mpmath.mpf(max(time - 2, 0)) / 2 + 3 * (time % 2) for time in range(700))
    assert_encloses(result, mass, "2e-30")
    names = {"qp": mpmath.qp, "exp": mpmath.exp}
    assert abs(eval(result.exact, names) - mass) < 1e-14


@pytest.mark.parametrize("symbols", ["a", "ab"])
@pytest.mark.parametrize(
    ("weight", "step", "gap", "verdict"),
    [
        (1, 1, LAST_DIGIT, "inconsistent"),
        (1, 1, 0, "consistent"),
        (1, 1, -LAST_DIGIT, "consistent"),
        (1, LAST_DIGIT, 1, "inconsistent"),
        (1, 0, 1, "consistent"),
        (1, -LAST_DIGIT, 1, "consistent"),
        (1 + LAST_DIGIT, 0, 1, "inconsistent"),
        (1 - LAST_DIGIT, 0, 1, "consistent"),
    ],
)
def test_counters_that_flip_in_their_last_digit(symbols, weight, step, gap, verdict):
    inputs = {"$": [1]} | {symbol: [step] for symbol in symbols}
    gaps = dict(zip(symbols, [[gap], [0]], strict=False))
    assert decided(network([[weight]], inputs, gaps)).verdict == verdict


def test_a_counter_that_levels_off_beyond_doubles():
    weights, inputs = [[1 - LAST_DIGIT]], {"a": [1], "b": [1]}
    assert decided(network(weights, {"a": [1]}, {"a": [1]})).verdict == "consistent"
    assert_undecided(network(weights, inputs, {"a": [1], "b": [0]}))


def test_a_way_back_to_stopping_does_not_prevent_a_leak():
    result = decided(RESET)
    leak = mpmath.fprod(1 / (1 + 2 * mpmath.exp(-time)) for time in range(100))
    assert (result.verdict, result.details["prefix"], result.details["loop"]) == ("inconsistent", "", "a")
    assert leak - 1e-4 < mpmath.mpf(str(result.details["leak_at_least"])) <= leak
    assert result.lower < result.upper <= 1 - result.details["leak_at_least"]


def test_a_loop_of_two_symbols():
    # The count moves from one neuron to the other, and a symbol that is repeated knocks it down.
    weights = [[0, 1], [1, 0]]
    model = network(weights, {"$": [0, 1], "a": [1, -99], "b": [-99, 1]}, {"a": [0, 1], "b": [1, 0]})
    certificate, claim = proof(model, "leaks")
    assert (certificate.method, sorted(claim.details["loop"])) == ("polynomial", ["a", "b"])


@pytest.mark.parametrize("below", CELLS)
def test_a_stable_layer_and_an_unstable_one_on_top_of_any_other(below):
    document = random_network(random.Random(below), [below, "relu"], units=2, embedding=True)
    if below in ("relu", "leaky-relu", "linear"):
        document["layers"][0]["weights"] = [[Fraction(1, 2), 0], [Fraction(-1, 4), Fraction(1, 4)]]
    document["prediction"] = {"a": [1, 1], "b": [0, -1], "$": [0, 0]}
    top = document["layers"][1]
    top |= {"weights": [[Fraction(1, 2), Fraction(-1, 2)], [Fraction(1, 2), 0]], "bias": [20, 20]}
    assert decided(model_from(document)).verdict == "consistent"
    top["weights"] = [[1, 1], [1, 0]]
    assert proof(model_from(document), "leaks")[1].verdict == "inconsistent"


def test_unknown():
    # An explosion that turns by an irrational angle, so that stopping wins again and again but in no cycle.
    document = random_network(random.Random(0), ["linear"], units=2)
    document["layers"][0]["weights"] = [[1, Fraction(-1, 2)], [Fraction(1, 2), 1]]
    document["prediction"] = {"a": [1, 0], "b": [0, 1], "$": [0, 0]}
    assert 0 <= assert_undecided(model_from(document)).lower <= 1


def test_the_lower_bound_and_the_estimate_where_only_short_strings_end():
    document = random_network(random.Random(3), ["relu"], units=2)
    document["layers"][0] |= {"weights": [[1, 1], [1, 0]], "bias": [1, 1]}
    document["prediction"] = {"a": [1, 0], "b": [0, 1], "$": [0, 0]}
    result = PartialMass(model_from(document), 17)
    for turn, _ in enumerate(result.improve(Budget())):
        if turn and result.sampled:
            break
    short = sum(network_weight(document, string) for string in all_strings("ab", 7))
    assert short * (1 - 1e-9) < mpmath.mpf(str(result.lower)) < short * (1 + 1e-6)
    ended = result.sampled.within(range(8))
    assert abs(ended.estimate - short) < 4 * ended.standard_error
    assert result.sampled.total is None  # a run that is cut off leaves no estimate of the total


def test_a_spent_budget_gives_unknown():
    result = decide(COUNTER, Budget(0))
    assert (result.verdict, result.lower, result.upper) == ("unknown", 0, 1)


@pytest.mark.parametrize(
    ("weight", "step", "gap", "verdict"),
    [
        ("1e400", 1, 1, "inconsistent"),
        ("1e200", 1, 1, "inconsistent"),
        ("1e-400", 1, 1, "consistent"),
        (1, "1e400", "1e-400", "inconsistent"),
        (1, "1e-400", "1e400", "inconsistent"),
        (1, "1e400", "-1e400", "consistent"),
    ],
)
def test_numbers_beyond_doubles_get_the_right_verdict(weight, step, gap, verdict):
    model = network([[weight, 0], [0, 0.3]], {"a": [step, 1]}, {"a": [gap, 0]})
    assert decided(model).verdict == verdict


def counter_with_rival(size):
    return network([[1, 0], [0, 0.3]], {"a": [size, 1], "b": [size, 0]}, {"a": [1, 0], "b": [0, 1]})


@pytest.mark.parametrize("size", ["1e400", "1e200"])
def test_a_counter_beyond_doubles_with_a_rival_symbol_leaks(size):
    assert decided(counter_with_rival(size)).verdict == "inconsistent"


def test_a_counter_below_doubles_with_a_rival_symbol_is_left_open():
    assert_undecided(counter_with_rival("1e-400"))


def test_a_lead_that_turns_very_late_is_judged_by_where_it_ends():
    # The first neuron counts the steps, and the second adds up the first.
    weights, inputs = [[1, 0], [1, 1]], {"a": [1, 0]}
    assert decided(network(weights, inputs, {"a": [1, -LAST_DIGIT]})).verdict == "consistent"
    assert_undecided(network(weights, inputs, {"a": [-1, LAST_DIGIT]}))


def test_the_turns_and_the_result_do_not_depend_on_the_time_limit():
    budgets = [Budget(), Budget(1000)]
    first, second = (decide(RESET, budget) for budget in budgets)
    assert first.verdict == "inconsistent"
    assert (first.certificate, first.lower, first.upper) == (second.certificate, second.lower, second.upper)
    assert budgets[0].work == budgets[1].work
