"""Verdicts under decoders, held to plain runs in exact or high-precision numbers."""

import random
from decimal import Decimal

import numpy as np
import pytest
from conformance.toy import Toy
from oracles import model_from, random_automaton, random_network

from rnnwa import load
from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding.consistency import decoded_consistency
from rnnwa.algorithms.decoding.cycles import Ellipsoid, followed_graphs
from rnnwa.algorithms.decoding.graphs import END, ROOT
from rnnwa.algorithms.sample import sample
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.slopes import point
from rnnwa.recurrent.vectors import Directions, Neurons


def decide(model, rule, seconds=60):
    return decoded_consistency(model, Decoder.parse(rule), Budget(seconds))


def automaton(arcs, final, initial=None, **more):
    arcs = [arc.split() for arc in arcs.split(",")]
    return model_from({"kind": "wfa", "initial": initial or {"s": 1}, "arcs": arcs, "final": final, **more})


def unary(weights, start, drive, stop, bias, **more):
    prediction = {"prediction": {"$": stop, "a": [0] * len(stop)}, "prediction_bias": {"$": bias}}
    return model_from(
        {"kind": "rnn", "alphabet": ["a"], "weights": weights, "input": {"$": start, "a": drive}}
        | prediction
        | more
    )


def along_ray(model):
    with Doubles():
        *_, graph = followed_graphs(Directions(model), Decoder.parse("greedy"), (), Budget())
    return graph


def ended_share(model, rule, runs=400, length=120):
    return sample(model, runs, np.random.default_rng(0), length, Decoder.parse(rule)).finished.mean()


@pytest.mark.parametrize(
    ("spec", "settings", "rule", "exact", "details"),
    [
        ("loop", {"p": ".6", "q": ".4"}, "greedy", "0", {"prefix": "", "loop": "a"}),
        ("loop", {}, "greedy", "1", {"string": ""}),
        ("loop", {"p": "1/2 + 10^-40"}, "greedy", "0", {"loop": "a"}),
        ("loop", {"p": ".9"}, "nucleus:.9", "0", {"loop": "a"}),
        ("loop", {"p": ".9"}, "nucleus:.9 + 10^-40", "1", {}),
        ("halts", {}, "greedy", "1", {"string": "a" * 23}),
        ("halts", {"l": "200"}, "greedy", "1", {"string": "a" * 605}),
        ("never-halts", {}, "greedy", "0", {"prefix": "", "loop": "a"}),
        ("never-halts", {}, "top-k:2", "1 - 2/qp(-1, exp(-2))", {}),
        ("geometric", {}, "nucleus:.9", "1", {}),
        ("two-paths", {}, "greedy", "1", {"string": "a"}),
    ],
)
def test_the_bundled_specs(cli, spec, settings, rule, exact, details):
    result = decide(load(f"{spec}.yaml", settings).core, rule)
    assert (result.verdict, result.exact) == ("consistent" if exact == "1" else "inconsistent", exact)
    assert details.items() <= result.details.items()


def test_a_leak_under_nucleus_has_the_mass_of_its_first_step(cli):
    result = decide(load("never-halts.yaml").core, "nucleus:0.9")
    assert result.verdict == "inconsistent"
    assert result.lower <= Decimal("0.11920292202211755594") <= result.upper < result.lower + Decimal("1e-12")


def test_a_trap_in_an_automaton_has_an_exact_mass():
    model = automaton("s a s .5, s b t .2, t a t .5, t b t .4", {"s": ".3", "t": ".1"}, alphabet=list("abc"))
    assert decide(model, "top-k:2").exact == "1"
    result = decide(model, "nucleus:0.85")
    assert (result.verdict, result.exact, result.details["prefix"]) == ("inconsistent", "3/5", "b")


def test_failure_arcs_and_costs():
    failures = [["s", "u", 1], ["t", "u", 1]]
    model = automaton("s a t .1, t b s .2, u a s 3, u b u 3", {"u": 2}, failures=failures, weights="neglog")
    result = decide(model, "greedy")
    assert (result.verdict, result.details["loop"]) == ("inconsistent", "ab")


def test_a_tie_between_costs_is_never_broken_by_rounding():
    assert decide(automaton("s a t 1, s b t 1, t a t .1", {"t": 3}, weights="neglog"), "greedy").exact == "0"
    # A cost of ln 2 would tie the loop with stopping.
    for nudge, wrong in [("-", "consistent"), ("+", "inconsistent")]:
        model = automaton(
            f"s a s 0.69314718055994530941723212145817657{nudge}10^-30", {"s": 0}, weights="neglog"
        )
        assert decide(model, "greedy", 0.3).verdict != wrong


def test_a_forward_vector_that_never_repeats():
    model = automaton("s a s .9, t a t .3", {"s": ".1", "t": ".7"}, {"s": ".9", "t": ".1"})
    assert decide(model, "greedy").exact == "0"
    # On a's, the state that prefers to stop after one more a gains on the other, and in the end wins.
    arcs = "s a s .5, s b z .4, t a u .9, u a t .4"
    slow = automaton(arcs, {"s": ".1", "t": ".1", "u": ".6", "z": 1}, {"s": 1, "t": "1e-9"})
    result = decide(slow, "greedy")
    assert result.verdict == "consistent" and len(result.string) > 100


@pytest.mark.parametrize(("nudge", "verdict"), [("+ 10^-30", "inconsistent"), ("- 10^-30", "consistent")])
def test_a_limit_that_differs_in_its_last_digit(nudge, verdict):
    # The neuron rises to 2, so stopping wins after 100 steps, or never.
    assert decide(unary([["1/2"]], [1], [1], [1], f"-(2 {nudge})"), "greedy").verdict == verdict


@pytest.mark.parametrize("activation", ["relu", "linear"])
def test_a_slow_drift_is_left_unknown_and_not_taken_for_a_cycle(activation):
    # The state moves by 1e-9 a step, and so looks at rest. Stopping wins after some billion steps.
    result = decide(unary([[1]], [0], ["1e-9"], [1], -5, activation=activation), "greedy", 0.3)
    assert (result.verdict, result.lower, result.upper, result.estimate) == ("unknown", 0, 1, None)


def test_an_unstable_point_of_rest_is_not_taken_for_a_cycle():
    # The state starts 1e-20 away from it, which is less than the width of a box of doubles.
    model, greedy = unary([[2]], ["1e-20"], [0], [10], -5, activation="tanh"), Decoder.parse("greedy")
    with Doubles():
        assert not any(
            graph and graph.leaks for graph in followed_graphs(Neurons(model), greedy, (), Budget())
        )
    assert decide(model, "greedy").string == (0,) * 66


def test_an_exploding_state_loops_along_its_ray():
    model = unary([[1, 1], [1, 0]], [1, 0], [1, 0], [-1, 1], -1)
    assert decide(model, "greedy").exact == "0"
    # Stopping gains on the ray, though too slowly to show in the first 60 steps.
    late = unary([[1, 1], [1, 0]], [1, 0], [1, 0], [0, "1e-15"], -1)
    assert along_ray(late).loop is None
    assert decide(late, "greedy").verdict == "consistent"


@pytest.mark.parametrize("cell", ["lstm", "gru", "tanh", "sigmoid", "step"])
def test_greedy_loops_of_random_networks_are_real(cell):
    rng, loops = random.Random(3), 0
    for _ in range(3):
        document = random_network(rng, [cell], units=3)
        document["prediction_bias"]["$"] -= 1
        model = model_from(document)
        result = decide(model, "greedy")
        run = sample(model, 1, np.random.default_rng(0), 300, Decoder.parse("greedy")).strings[0]
        if result.loop:
            loops += 1
            assert run == (result.loop.prefix + result.loop.cycle * 300)[:300]
        else:
            assert (result.verdict, result.string) == ("consistent", run)
    assert loops


@pytest.mark.parametrize("rule", ["top-k:2", "nucleus:0.7"])
@pytest.mark.parametrize("kind", ["sigmoid", "step", "lstm", "automaton"])
def test_bounds_hold_the_share_of_runs_that_end(rule, kind):
    rng, widths = random.Random(5), []
    for _ in range(3):
        if kind == "automaton":
            document = random_automaton(rng, states=2, symbols="abc", costs=True)
            for arc in document["arcs"]:
                arc[3] += 3
        else:
            document = random_network(rng, [kind], units=2, symbols="abc")
        model = model_from(document)
        result, share = (
            decide(model, rule, 0.1 if min(widths, default=1) < 0.2 else 2),
            ended_share(model, rule),
        )
        assert float(result.lower) - 0.1 <= share <= float(result.upper) + 0.1
        widths.append(result.upper - result.lower)
    assert min(widths) < 0.2


@pytest.mark.parametrize("cell", ["lstm", "gru", "relu", "leaky-relu"])
def test_an_ellipsoid_holds_the_images_of_its_points(cell):
    rng = np.random.default_rng(1)
    neurons = Neurons(model_from(random_network(random.Random(2), [cell, cell], units=2)))
    with Doubles():
        for radius in (1e-6, 1e-2, 0.3):
            held = Ellipsoid.ball(neurons.start().middle, radius)
            directions = rng.normal(size=(200, len(held.axes)))
            points = held.center + radius * directions / np.linalg.norm(directions, axis=1, keepdims=True)
            for symbol in (0, 1, 1):
                held = held.image(neurons, symbol)
                points = neurons.extend(point(points), np.arange(200), FIRST_ROW.repeat(200) + symbol).middle
                assert np.linalg.norm((points - held.center) @ np.linalg.inv(held.axes), axis=1).max() <= 1


def test_boxes_prove_that_every_run_ends():
    document = random_network(random.Random(4), ["sigmoid"], units=2, symbols="abc")
    document["prediction_bias"] = {"$": 0, "a": 1, "b": 1, "c": -9}
    with Doubles():
        *_, graph = dict(model_from(document).run_graphs(Decoder.parse("top-k:3"), ()))["boxes"](Budget())
    assert graph.ending[ROOT]
    assert graph.chance(np.arange(graph.size) == END, Budget()) > 0.999


def test_an_automaton_needs_a_finite_mass_other_than_0(cli):
    with pytest.raises(InputError, match="diverges"):
        decide(load("doubling.yaml").core, "greedy")
    with pytest.raises(InputError, match="sum to 0"):
        decide(load("loop.yaml", {"q": 0}).core, "greedy")
    with pytest.raises(InputError, match="sum to 0"):
        decide(automaton("s a s .5, t b t .5", {"s": 1, "t": 1}, {"s": 1, "t": -1}), "top-k:2")


def test_a_model_with_only_a_stepper_gets_a_verdict():
    # The first symbol is a tie, and after it stopping (1/3) loses to `a` (4/9); after `aa` it wins with 1/2.
    result = decide(Toy(), "greedy")
    assert (result.verdict, result.method, result.details["string"]) == ("consistent", "states", "aa")
    assert decide(Toy(), "nucleus:1/2").exact == "1"


def test_a_long_lattice_ends_by_its_structure():
    arcs = [
        [f"{n}{x}", s, f"{n + 1}{y}", 1 + n % 3]
        for n in range(300)
        for x in "pq"
        for y in "pq"
        for s in "abc"
    ]
    document = {"kind": "wfa", "weights": "neglog", "initial": {"0p": 0}, "arcs": arcs, "final": {"300p": 0}}
    result = decide(model_from(document), "top-k:2")
    assert (result.verdict, result.method) == ("consistent", "structure")


def test_no_time_gives_true_bounds():
    result = decide(model_from(random_network(random.Random(6), ["lstm"])), "nucleus:0.9", 0)
    assert (result.verdict, result.upper) == ("unknown", 1)


def test_the_prefix_of_a_loop_holds_every_step_that_may_stop():
    model = automaton("s a t 1/2, t a t 9/10", {"s": "1/2", "t": "1/10"})
    result = decide(model, "nucleus:.8")
    assert (result.exact, result.details["prefix"], result.details["loop"]) == ("1/2", "a", "a")


def test_no_loop_is_shown_that_a_near_tie_could_make_wrong():
    model = automaton("s a s 1+10^-25, s b s 1", {"s": 3}, {"s": 0}, weights="neglog")
    result = decide(model, "greedy", 0.5)
    assert (result.verdict, result.exact) == ("inconsistent", "0")
    assert result.details.get("loop", "b") == "b"


@pytest.mark.parametrize("activation", ["relu", "leaky-relu", "linear"])
def test_a_stack_of_exploding_layers_loops_along_its_ray(activation):
    layers = [
        {"weights": [[1, 1], [1, 0]], "input": {"$": [1, 0], "a": [1, 0]}},
        {"activation": activation, "weights": [["1/2", 0], [0, "1/2"]], "input": [[1, 0], [0, -1]]},
    ]

    def model(stop):
        prediction = {"prediction": {"$": [stop, 0], "a": [0, 0]}, "prediction_bias": {"$": -1}}
        return model_from({"kind": "rnn", "alphabet": ["a"], "layers": layers} | prediction)

    assert decide(model(-1), "greedy").exact == "0"
    assert not along_ray(model("1e-15")).leaks


def test_a_neuron_that_stays_small_does_not_hide_a_ray():
    weights = [["1/10", 0, 0], [1, "3/2", "3/2"], [0, "1/10", "3/2"]]
    model = unary(weights, [1, 1, 1], ["3/2", 0, 0], [0, -1, 0], 0)
    assert along_ray(model).loop.cycle == (0,)
