"""The rounding check: right weights where doubles go wrong, a refusal if that is too slow, and `float32`."""

import math
import random

import mpmath
import numpy as np
import pytest
from oracles import model_from, network_weight, random_network
from threadpoolctl import threadpool_limits

import rnnwa
from rnnwa import Model, limits, loads
from rnnwa.algorithms.exact import precise_weights
from rnnwa.algorithms.forward import forward, forward_on_threads
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.numeric.doubles import Doubles
from rnnwa.recurrent.rounding_check import QuickCheck


@pytest.fixture(scope="module")
def chaotic():
    """A network whose weights look trained. It settles on `a`, and is chaotic on `b`."""
    rng = np.random.default_rng(11)
    weights, prediction = (
        rng.normal(0, 1.3, (8, 8)).round(2).tolist(),
        rng.normal(0, 1, (3, 8)).round(2).tolist(),
    )
    return (
        f"kind: rnn\nalphabet: [a, b]\nactivation: tanh\nweights: {weights}\n"
        f"input: {{$: {[0.5] * 8}, a: {[9] * 8}, b: {[0.01] * 8}}}\n"
        f"prediction: {{$: {prediction[0]}, a: {prediction[1]}, b: {prediction[2]}}}"
    )


def true_log(model, text):
    lower, upper = model.weight_bounds(text, 20)
    return float(((lower + upper) / 2).ln())


def test_one_chaotic_string_among_many_calm_ones(chaotic):
    model, text = loads(chaotic), "b" * 401
    truth = true_log(model, text)
    with Doubles():
        assert abs(forward(model.core.doubles, model.core.alphabet.encode([text])).log()[0] - truth) > 0.1
    assert model.weights([*("a" * n for n in range(1, 601)), text])[-1].log == pytest.approx(truth, rel=1e-12)


def test_predictions_after_a_chaotic_prefix(chaotic):
    model, prefix = loads(chaotic), "b" * 300
    after = rnnwa.next_symbols(model, prefix)
    steps = rnnwa.trace(model, prefix)
    log = sum(step.next["b"].log for step in steps[:-1]) + after["$"].log
    assert log == pytest.approx(true_log(model, prefix), rel=1e-12)


def test_a_weight_that_would_take_too_long_is_refused(chaotic, monkeypatch):
    monkeypatch.setattr(limits, "WEIGHT_SECONDS", 0.2)
    model, text = loads(chaotic), "b" * 10_000
    for job in (model.weight, lambda text: rnnwa.next_symbols(model, text)):
        with pytest.raises(LimitError, match="float32=True"):
            job(text)
    assert -1e6 < model.weight(text, float32=True).log < 0


def test_a_saturated_update_gate_keeps_its_complement():
    model = loads(
        "kind: rnn\nalphabet: [a]\nprediction: {$: [0], a: [1]}\nlayers:\n"
        "- {cell: gru, weights: [[0], [0], [0]], input: {$: [0, 37, 20], a: [0, 37, 20]}}\n"
        "- {activation: relu, weights: [[2]], input: [[1]]}"
    )
    assert float(model.weight("a" * 60)) == pytest.approx(4.2731123478565e-187, rel=1e-10, abs=0)


def test_a_difference_that_no_float_holds():
    model = loads(
        "kind: rnn\nalphabet: [a]\ninitial: [1.00000000000000000001]\nweights: [[2]]\n"
        "input: {$: [-1], a: [-1]}\nprediction: {$: [0], a: [1]}"
    )
    assert model.weight("a" * 70).log == pytest.approx(-45.05517916442, rel=1e-11)


def test_an_unstable_rest_that_both_precisions_hit_exactly():
    # The third neuron triples the difference of two that are both 1 in any float.
    model = loads(
        "kind: rnn\nalphabet: [a]\nactivation: tanh\nweights: [[0, 0, 0], [0, 0, 0], [1, -1, 3]]\n"
        "input: {$: [25, 30, 0], a: [25, 30, 0]}\nprediction: {$: [0, 0, 2], a: [0, 0, 0]}"
    )
    assert model.weight("a" * 60).log == pytest.approx(true_log(model, "a" * 60), rel=1e-12)


def test_paths_that_cancel_on_every_symbol():
    arcs = [[0, f"s{n}", *end] for n in range(1500) for end in ([1, "0.30000000000000001"], [2, "-0.3"])]
    model = Model(model_from({"kind": "wfa", "initial": {0: 1}, "final": {1: 1, 2: 1}, "arcs": arcs}))
    assert model.weights(model.symbols).floats() == pytest.approx(1e-17, rel=1e-12, abs=0)


def test_large_costs_that_cancel_at_every_step():
    arcs = "[[s, a, t, 987.654321], [t, a, s, -987.654320]]"
    model = loads(f"kind: wfa\nweights: neglog\ninitial: {{s: 0}}\nfinal: {{s: 0}}\narcs: {arcs}")
    assert model.weight("a" * 1000).log == pytest.approx(-500e-6, abs=1e-12)


@pytest.mark.parametrize("cell", ["tanh", "gru", "lstm"])
@pytest.mark.parametrize("scale", [1, 4, 12])
def test_what_the_quick_check_passes_is_right(cell, scale):
    rng = random.Random(scale)
    document = random_network(rng, [cell], units=4)
    document["layers"][0]["weights"] = [[scale * w for w in row] for row in document["layers"][0]["weights"]]
    model = model_from(document)
    strings = model.alphabet.encode(["".join(rng.choices("ab", k=length)) for length in range(0, 100, 9)])
    stepper = next(model.checked_steppers("weights"))
    assert isinstance(stepper.arithmetic, QuickCheck)
    with stepper.arithmetic:
        logs = forward(stepper, strings).log()
    truths, passed = np.array([weight.log for weight in precise_weights(model, strings)]), ~np.isnan(logs)
    assert passed[0] and logs[passed] == pytest.approx(truths[passed], rel=1e-13, abs=1e-11)


def test_two_threads_give_the_weights_of_one():
    rng = random.Random(1)
    model = model_from(random_network(rng, ["lstm"]))
    strings = model.alphabet.encode(["".join(rng.choices("ab", k=rng.randrange(9))) for _ in range(300)])
    stepper = next(model.checked_steppers("weights"))
    stepper.threads_from = 0
    with threadpool_limits(2):
        halves = forward_on_threads(stepper, strings, Budget())
    assert halves.log() == pytest.approx(forward(model.doubles, strings).log(), rel=1e-13)


@pytest.mark.parametrize("cell", ["relu", "gru", "lstm"])
def test_float32_is_single_precision(cell):
    document = random_network(random.Random(4), [cell])
    model, truth = Model(model_from(document)), float(mpmath.log(network_weight(document, "abba")))
    assert 1e-10 < abs(model.weight("abba", float32=True).log - truth) < 1e-4
    assert 1e-10 < abs(rnnwa.perplexity(model, ["abba"], float32=True).log_weight - truth) < 1e-4
    single, double = (float(rnnwa.next_symbols(model, "ab", float32=flag)["a"]) for flag in (True, False))
    assert 1e-12 < abs(single - double) < 1e-5


def test_float32_gives_no_number_after_an_overflow():
    model = loads(
        "kind: rnn\nalphabet: [a]\nweights: [[2]]\ninput: {$: [1], a: [0]}\nprediction: {$: [-1], a: [0]}"
    )
    with pytest.raises(InputError, match="overflow"):
        model.weight("a" * 200, float32=True)


def test_the_commands_take_float32(cli):
    single, double = (
        float(cli(f"eval geometric.yaml aa --json {flag}").json["weight"]) for flag in ("--float32", "")
    )
    assert single != double and single == pytest.approx(double, rel=1e-5)
    assert cli("sample geometric.yaml -n 1 --max-len 0 --json --float32").json["symbols"] == []
    following = cli(f"next geometric.yaml --json --float32 --top {10**30}").json["next"]
    assert math.fsum(following.values()) == pytest.approx(1)


def choice(weights, more=""):
    arcs = [[0, symbol, 1, weight] for symbol, weight in zip("abc", weights, strict=True)]
    return f"kind: wfa\ninitial: {{0: 1}}\nfinal: {{1: 1}}\narcs: {arcs}\n{more}"


def first_symbol(activation, biases):
    """A network that reads one symbol, with the given logits, and then stops."""
    a, b, c = biases
    return (
        f"kind: rnn\nalphabet: [a, b, c]\nactivation: {activation}\nweights: [[0]]\n"
        "input: {$: [0], a: [1], b: [1], c: [1]}\nprediction: {$: [3000], a: [0], b: [0], c: [0]}\n"
        f"prediction_bias: {{$: -1000, a: {a}, b: {b}, c: {c}}}"
    )


@pytest.mark.parametrize(
    ("spec", "decoder", "kept"),
    [
        (choice([0.7, 0.2, 0.1]), "nucleus:0.9", "ab"),
        (choice([0.7, "0.2 - 10^-30", "0.1 + 10^-30"]), "nucleus:0.9", "abc"),
        (choice(["1/3", "1/3", "1/3 + 10^-30"]), "top-k:2", "ac"),
        (choice([0.1, 0.3, 0.3]), "greedy", "b"),
        (choice([1, 1, 1], "weights: neglog"), "nucleus:2/3", "ab"),
        (choice([-1, -1, "-1 + 10^-30"], "weights: log10"), "greedy", "c"),
        (first_symbol("relu", [0, "10^-200", 0]), "greedy", "b"),
        (first_symbol("tanh", [0, "10^-30", 0]), "top-k:2", "ab"),
        (first_symbol("tanh", [-1, 0, 0]), "greedy", "b"),
    ],
)
def test_samples_keep_just_the_symbols_of_the_decoder(spec, decoder, kept):
    samples = rnnwa.sample(loads(spec), 300, seed=1, decoder=decoder)
    assert {sample.string for sample in samples} == set(kept)


def test_a_sample_keeps_its_symbols():
    model = loads(
        "kind: wfa\nalphabet: [a, b, ab]\nseparator: ''\ninitial: {0: 1}\nfinal: {2: 1}\n"
        "arcs: [[0, a, 1, .5], [1, b, 2, 1], [0, ab, 2, .5]]"
    )
    assert {sample.symbols for sample in rnnwa.sample(model, 50, seed=1)} == {("a", "b"), ("ab",)}


def test_a_run_goes_on_past_the_range_of_doubles():
    # The first neuron passes 1e308 after 103 steps. The second overtakes it after 121, and ends the run.
    model = loads(
        "kind: rnn\nalphabet: [a]\nweights: [[1000, 0], [0, 10000]]\n"
        "input: {$: [1000, 3e-118], a: [0, 0]}\nprediction: {$: [0, 1], a: [1, 0]}"
    )
    assert [(len(run.string), run.finished) for run in rnnwa.sample(model, 2, seed=1)] == [(121, True)] * 2
