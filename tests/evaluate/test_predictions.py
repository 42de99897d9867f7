"""`next`, `eval --trace` and `sample`, held to sums over all strings."""

import math
import random
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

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

import rnnwa
from rnnwa import Model, load, next_symbols, sample, trace
from rnnwa.automata import sampling as paths
from rnnwa.errors import InputError

KINDS = [{}, {"epsilons": True}, {"failures": True}, {"signed": True}, {"costs": True, "failures": True}]
STACK = """
kind: rnn
alphabet: [a, b, x]
neurons: [pushed, popped, top, over]
weights: [[1/4, 1/4, -1/2, 1/2], [4, 4, -8, 8], [4, 4, -8, 8], [4, 4, -8, 8]]
input: {$: [0, 0, 0, 0], a: [1/4, -9, -9, -9], b: [3/4, -9, -9, -9], x: [-9, -1, -2, -3]}
prediction: {$: [0, 0, 40, -40], a: [0, 0, 0, 0], b: [0, 0, 0, 0], x: [0, 0, 0, 0]}
"""


def finite_automaton(rng, **kind):
    """One whose strings have at most three symbols, by keeping a copy of each state for each length."""
    base = random_automaton(rng, states=3, **kind)

    def ends(name, lengths):
        return {f"{state}.{length}": weight for state, weight in base[name].items() for length in lengths}

    arcs = [
        [f"{source}.{length}", symbol, f"{target}.{length + bool(symbol)}", weight]
        for source, symbol, target, weight in base["arcs"]
        for length in range(3)
    ]
    failures = [
        [f"{s}.{n}", f"{t}.{n}", weight] for s, t, weight in base.get("failures", []) for n in range(4)
    ]
    document = base | {"initial": ends("initial", [0]), "final": ends("final", range(4)), "arcs": arcs}
    document |= {"failures": failures} if failures else {}
    return Model(model_from(document)), {
        text: automaton_weight(document, text) for text in all_strings("ab", 3)
    }


def assert_frequencies(samples, chances):
    counts = Counter(item.string for item in samples if item.finished)
    for text, chance in chances.items():
        expected = float(chance) * len(samples)
        assert abs(counts[text] - expected) <= 5 * math.sqrt(expected), text


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_next_is_the_ratio_of_prefix_masses(kind):
    rng = random.Random(4)
    for _ in range(6):
        model, weights = finite_automaton(rng, **kind)
        for prefix in all_strings("ab", 2):
            masses = {s: sum(w for text, w in weights.items() if text.startswith(prefix + s)) for s in "ab"}
            masses["$"] = weights[prefix]
            if not (total := sum(masses.values())):
                with pytest.raises(InputError, match="total weight of 0"):
                    next_symbols(model, prefix)
                continue
            expected = {symbol: pytest.approx(float(mass / total)) for symbol, mass in masses.items() if mass}
            assert {symbol: float(p) for symbol, p in next_symbols(model, prefix).items()} == expected
            assert {symbol: float(p) for symbol, p in trace(model, prefix)[-1].next.items()} == expected


@pytest.mark.parametrize("cell", CELLS)
def test_a_network_s_trace_multiplies_to_its_weight(cell):
    document = random_network(random.Random(5), [cell, "lstm"], units=2)
    steps = trace(Model(model_from(document)), "abba")
    product = math.prod(float(step.next[symbol]) for step, symbol in zip(steps, "abba$", strict=True))
    assert product == pytest.approx(float(network_weight(document, "abba")), rel=1e-12)
    assert list(steps[0].state)[-4:] == ["h2.1", "h2.2", "c2.1", "c2.2"]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "signed" not in kind], ids=str)
@pytest.mark.parametrize("tries", [100, 0], ids=["paths", "prefixes"])
def test_samples_of_an_automaton_follow_its_weights(kind, tries, monkeypatch):
    monkeypatch.setattr(paths, "_TRIES", tries)
    rng = random.Random(6)
    for _ in range(4):
        model, weights = finite_automaton(rng, **kind)
        if total := sum(weights.values()):
            assert_frequencies(sample(model, 4000, seed=1), {text: w / total for text, w in weights.items()})


def test_samples_of_a_network_follow_its_weights():
    document = random_network(random.Random(7), ["relu", "gru"])
    samples = sample(Model(model_from(document)), 5000, seed=2)
    assert_frequencies(samples, {text: network_weight(document, text) for text in all_strings("ab", 2)})


def test_epsilon_cycles_are_summed(cli):
    Path("m.yaml").write_text(
        "kind: wfa\ninitial: {s: 1}\nfinal: {t: 1/4}\n"
        "arcs: [[s, '', t, 1/2], [t, '', s, 1/2], [s, a, t, 1/2], [t, b, s, 1/4]]\n"
    )
    first = cli("eval m.yaml '' --trace --json").json["trace"][0]
    assert {name: float(value) for name, value in first["state"].items()} == pytest.approx(
        {"s": 4 / 3, "t": 2 / 3}
    )
    assert {name: float(p) for name, p in first["next"].items()} == pytest.approx(
        {"a": 2 / 3, "b": 1 / 6, "$": 1 / 6}
    )
    model, texts = load("m.yaml"), all_strings("ab", 2)
    assert_frequencies(sample(model, 4000, seed=3), {text: model.exact_weight(text) for text in texts})


def test_a_signed_automaton_is_sampled_only_if_no_string_is_negative(cli):
    spec = (
        "kind: wfa\nalphabet: [a]\ninitial: [1, -1]\ntransitions: {a: [[1/2, 0], [0, 1/4]]}\nfinal: [1, %s]"
    )
    Path("m.yaml").write_text(spec % 1)
    chances = {"a" * k: (Fraction(1, 2**k) - Fraction(1, 4**k)) * Fraction(3, 2) for k in range(4)}
    assert_frequencies(sample(load("m.yaml"), 2000, seed=4), chances)
    assert "negative weight" in cli("sample", spec % "1.2").err


def test_next_reads_a_stack_that_doubles_cannot_hold(cli):
    Path("m.yaml").write_text(STACK)
    for bottom, stops in [("b", True), ("a", False)]:
        prefix = bottom + "ab" * 30 + "x" * 61
        assert (cli(f"next m.yaml {prefix} --json").json["next"]["$"] > 0.99) == stops
        last = cli(f"eval m.yaml {prefix} --trace --json").json["trace"][-1]
        assert last["state"]["top"] == stops


def test_next_survives_an_exploding_state(cli):
    spec = "kind: rnn\nalphabet: [a]\nweights: [[2]]\ninput: {$: [1], a: [0]}\nprediction: {$: [-1], a: [0]}"
    outcome = cli(f"next - {'a' * 1100}", spec)
    certain, tiny = (line.split("\t") for line in outcome.out.splitlines())
    assert certain == ["a", "1"]
    assert float(Decimal(tiny[1].partition("e")[2]) / 2**1100) == pytest.approx(-math.log10(math.e))


def test_samples_are_right_where_doubles_are_not(cli):
    # The neuron stays at exactly 1/3, but its rounding error grows fourfold at each step.
    spec = (
        "kind: rnn\nalphabet: [a]\nweights: [[4, 0], [0, 1]]\ninput: {$: [1/3, 0], a: [-1, 1]}\n"
        "prediction: {$: [3000, 100], a: [0, 0]}\nprediction_bias: {$: -1000 - 7950}\n"
    )
    assert cli("sample -n 3 --seed 1", spec).out.split() == ["a" * 80] * 3


def test_a_leaking_network_is_cut_off(cli):
    outcome = cli("sample never-halts.yaml -n 2000 --seed 1 --max-len 50 --json")
    cut = [line for line in outcome.lines if not line["finished"]]
    assert len(cut) / 2000 == pytest.approx(1 - 0.1375, abs=0.03)
    assert {line["string"] for line in cut} == {"a" * 50}
    assert f"{len(cut):,} of 2,000 runs had not ended" in outcome.err


def test_a_run_may_end_at_the_greatest_length(cli):
    lines = cli("sample loop.yaml -n 200 --seed 1 --max-len 1").out.splitlines()
    assert set(lines) == {"", "a", "a\tunfinished"}


def test_a_seed_repeats_and_a_decoder_prunes(cli):
    assert cli("sample a-star-b.yaml --seed 5").out == cli("sample a-star-b.yaml --seed 5").out
    assert cli("sample a-star-b.yaml -n 50 --decoder greedy").out == "b\n" * 50
    assert cli("sample a-star-b.yaml -n 0").out == ""
    assert "top-k:K" in cli("sample a-star-b.yaml --decoder top-k:0").err


def test_divergent_automata_have_a_trace_but_no_distribution(cli):
    assert cli("eval doubling.yaml a --trace").out == "0\t$\t0=1 1=1\t-\n1\ta\t0=2 1=2\t-\na\t4\n"
    for command in ("next doubling.yaml", "sample doubling.yaml"):
        assert "diverges" in cli(command).err


def test_stopping_has_another_name_if_the_dollar_is_a_symbol():
    document = {"kind": "wfa", "initial": {"s": 1}, "arcs": [["s", "$", "s", "1/4"]], "final": {"s": 1}}
    distribution = next_symbols(Model(model_from(document)))
    assert np.array(list(map(float, distribution.values()))) == pytest.approx([0.75, 0.25])
    assert list(distribution) == ["<$>", "$"]


def test_sampling_ranks_tiny_rational_logits_exactly():
    model = rnnwa.loads(
        "kind: rnn\nalphabet: [a]\nweights: [[0]]\ninput: {$: [1], a: [1]}\nprediction: {$: [0], a: [1e-200]}"
    )
    assert [run.string for run in model.sample(1, max_len=3, decoder="greedy")] == ["aaa"]


def test_sampling_ranks_tiny_irrational_logits_that_balls_can_part():
    model = rnnwa.loads(
        "kind: rnn\nalphabet: [a]\nactivation: sigmoid\nweights: [[0]]\n"
        "input: {$: [-900], a: [-900]}\nprediction: {$: [0], a: [1]}"
    )
    assert [run.string for run in model.sample(1, max_len=3, decoder="greedy")] == ["aaa"]
