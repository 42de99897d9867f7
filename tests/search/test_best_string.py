"""Cases with known answers: ties, growth, leaks, time-outs, and the command's output."""

import random
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from oracles import all_strings, model_from, random_automaton, random_network

import rnnwa
from rnnwa import limits
from rnnwa.algorithms.exact import exact_weights
from rnnwa.algorithms.search import frontiers
from rnnwa.automata.exact_strings import Excerpts
from rnnwa.budget import Budget

SPECS = Path(__file__).parents[2] / "specs"


def example(name, **parameters):
    return rnnwa.load(SPECS / f"{name}.yaml", parameters)


def sparse(arcs, final, initial="{s: 1}", extra=""):
    return rnnwa.loads(f"kind: wfa\n{extra}\ninitial: {initial}\narcs: {arcs}\nfinal: {final}")


def strings(best):
    assert best.status == "proved", best.reason
    return [found.string for found in best.results]


def dense(rng, states, symbols, low=0.0):
    matrices = rng.uniform(low, 1, (len(symbols), states, states)) ** 3 / states
    document = {"kind": "wfa", "initial": [1] * states, "final": rng.uniform(low, 1, states).tolist()}
    return rnnwa.Model(
        model_from(document | {"transitions": dict(zip(symbols, matrices.tolist(), strict=True))})
    )


def top_by_doubles(model, texts, top):
    return [texts[place] for place in np.argsort(-model.weights(texts).floats(), kind="stable")[:top]]


@pytest.mark.parametrize("extra", ["", "weights: neglog", "weights: log10"])
def test_ties_everywhere_are_cut_by_order(extra):
    model = sparse("[[s, a, s, .3], [s, b, s, .3], [s, c, s, .3]]", "{s: .1}", extra=extra)
    assert strings(model.best_strings(2, min_len=30, max_len=30)) == ["a" * 30, "a" * 29 + "b"]


def test_ties_on_a_nondeterministic_automaton():
    arcs = [[s, a, t, "1/4"] for s in "st" for a in "ab" for t in "st"]
    assert strings(sparse(arcs, "{t: 1}").best_strings(2, min_len=40)) == ["a" * 40, "a" * 39 + "b"]


@pytest.mark.parametrize("cell", ["", "activation: tanh"])
def test_ties_on_a_network(cell):
    model = rnnwa.loads(
        f"kind: rnn\nalphabet: [a, b]\n{cell}\nweights: [[1/2]]\n"
        "input: {$: [1], a: [1/3], b: [1/3]}\nprediction: {$: [0], a: [1], b: [1]}"
    )
    assert strings(model.best_strings(2, min_len=25)) == ["a" * 25, "a" * 24 + "b"]


def test_an_unweighted_cycle_ties_at_every_length():
    best = sparse(
        "[[s, a, t, 0], [s, b, t, 0], [t, a, s, 0]]", "{t: 0}", "{s: 0}", "weights: neglog"
    ).best_strings(3)
    assert (strings(best), best.all_lengths) == (["a", "b", "aaa"], True)


def test_a_different_tiny_edge_at_every_position_stays_polynomial():
    arcs = [[n, a, n + 1, f"0.5 + {int(a == 'b')} * 3^-{60 + n}"] for n in range(50) for a in "ab"]
    assert strings(sparse(arcs, "{50: 1}", "{0: 1}").best_strings(2)) == ["b" * 50, "b" * 49 + "a"]


def test_an_automaton_that_cancels_to_zero_has_no_best_string():
    arcs = [[s, a, s, weight] for s in "st" for a, weight in [("a", ".3"), ("b", ".7")]]
    best = sparse(arcs, "{s: .1, t: -.1}", "{s: 1, t: 1}").best_strings(max_len=60)
    assert strings(best) == []


def test_weights_far_outside_the_range_of_a_double():
    arcs = "[[s, a, s, 1e-200], [t, a, t, 1/2], [s, b, end, 1], [t, a, s, 0], [s, a, x, 1], [x, a, x, 1]]"
    best = sparse(arcs, "{end: 1}", "{s: 1, t: 1}").best_strings(min_len=11)
    assert (strings(best), str(best.results[0].weight)) == (["a" * 10 + "b"], "1e-2000")


@pytest.mark.parametrize(
    "model",
    [
        example("doubling"),
        example("loop", p=-2),
        sparse("[[s, a, t, 2], [t, b, u, 1], [u, a, v, 1], [v, a, s, 0.6]]", "{v: 1}"),
        example("loop", p="1.000001"),
        sparse("[[s, a, s, 1], [s, a, t, 1], [t, a, t, 1]]", "{t: 1}"),
        sparse("[[s, a, s, 1], [s, a, t, 1], [t, a, t, 1]]", "{t: 1, s: -5}"),
        sparse(
            "[[s, c, t, 9], [t, a, u, -3], [u, b, t, 2.5], [t, d, v, 1]]",
            "{v: 0}",
            "{s: 0}",
            "weights: neglog",
        ),
    ],
)
def test_growth_without_bound_is_reported_with_a_witness(model):
    best = model.best_strings(timeout=20)
    assert (best.status, best.upper_bound) == ("unproved", None)
    head, loop, tail = best.unbounded
    near, far = (max(model.weights([head + loop * (n + odd) + tail for odd in (0, 1)])) for n in (10, 1000))
    assert far > near and far > 0


def test_a_threshold_on_growing_weights_is_met():
    best = example("doubling").best_strings(threshold=10**6)
    assert best.answer == "yes" and best.results[0].weight >= 10**6


def test_weights_that_fall_without_bound_are_not_called_growth():
    best = example("loop", p=2, q=-1).best_strings(timeout=0.3)
    assert (best.unbounded, best.results[0]) == (None, ("", -1))


def test_the_theorems():
    assert strings(example("halts", l=21).best_strings()) == ["a" * 68]
    leaky = example("never-halts").best_strings(3)
    assert (strings(leaky), leaky.all_lengths) == (["", "a", "aa"], True)
    assert example("never-halts").best_strings(threshold="0.2").answer == "no"
    hidden = example("delay").best_strings(max_len=50)
    assert (hidden.status, hidden.all_lengths) == ("proved", False)


def test_a_threshold_that_a_network_meets_exactly():
    model = rnnwa.loads(
        "kind: rnn\nalphabet: [a, b]\nweights: [[0]]\n"
        "input: {$: [0], a: [0], b: [0]}\nprediction: {$: [0], a: [0], b: [0]}"
    )
    assert model.best_strings(min_len=1, threshold="1/9").answer == "yes"
    assert model.best_strings(min_len=1, threshold="1/9 + 10^-40").answer == "no"


@pytest.mark.parametrize("low", [0.0, -1.0])
@pytest.mark.parametrize("max_len", [12, None])
def test_larger_dense_automata_match_a_full_ranking(low, max_len):
    model = dense(np.random.default_rng(1), 12, "ab", low)
    best = model.best_strings(20, min_len=12, max_len=max_len)
    assert strings(best) == top_by_doubles(model, all_strings("ab", max_len or 15, 12), 20)


def test_a_sensitive_network_is_followed_deep():
    document = random_network(random.Random(5), ["tanh"], units=12, denominator=997)
    document["layers"][0]["weights"] = [
        [weight * 6 for weight in row] for row in document["layers"][0]["weights"]
    ]
    document["prediction"] = {
        name: [3 * weight for weight in row] for name, row in document["prediction"].items()
    }
    model = rnnwa.Model(model_from(document))
    assert strings(model.best_strings(50, min_len=13, max_len=13)) == top_by_doubles(
        model, all_strings("ab", 13, 13), 50
    )


def test_a_stopped_search_gives_a_true_bound():
    model = dense(np.random.default_rng(2), 30, "abcd")
    heaviest = model.best_strings(min_len=25, max_len=25).results[0].weight
    for timeout in (0, 0.003, 0.01, 0.02, None):
        best = model.best_strings(min_len=25, max_len=25, timeout=timeout)
        assert best.upper_bound is None or float(best.upper_bound) >= float(heaviest)
        assert timeout != 0 or (best.status, best.proved_results) == ("unproved", 0)
    assert float(best.upper_bound) == pytest.approx(float(heaviest), rel=1e-9)


def test_short_memory_costs_the_proof_at_worst(monkeypatch):
    model = rnnwa.Model(model_from(random_network(random.Random(1), ["tanh"], denominator=997)))
    (truth,) = top_by_doubles(model, all_strings("ab", 13, 13), 1)
    monkeypatch.setattr(frontiers, "_BEST_FIRST_BYTES", 0)
    assert strings(model.best_strings(min_len=13, max_len=13)) == [truth]
    monkeypatch.setattr(frontiers, "_MOST_BYTES", 0)
    best = model.best_strings(min_len=13, max_len=13)
    assert (best.status, best.reason) == ("unproved", "the search ran out of memory before it had a proof")
    assert float(best.upper_bound) >= float(model.weight(truth))


@pytest.mark.parametrize("kind", [{}, {"epsilons": True}])
def test_best_paths_match_brute_force(kind):
    def best_path(document, state, string):
        ways = [Fraction(0) if string else document["final"].get(state, 0)]
        for source, symbol, target, weight in document["arcs"]:
            if source == state and string.startswith(symbol):
                ways.append(weight * best_path(document, target, string[len(symbol) :]))
        return max(ways)

    rng = random.Random(4)
    for _ in range(15):
        document = random_automaton(rng, **kind)
        weights = {
            string: max(
                weight * best_path(document, state, string) for state, weight in document["initial"].items()
            )
            for string in all_strings("ab", 3)
        }
        order = sorted(filter(weights.get, weights), key=lambda string: -weights[string])
        assert (
            strings(rnnwa.Model(model_from(document)).best_strings(4, max_len=3, best_path=True)) == order[:4]
        )


@pytest.mark.parametrize(
    ("extra", "weights", "best"),
    [
        ("", (1, 0.5, 0.5, 2, 0.3), [1, 0.25]),
        ("weights: neglog", (0, 1, 2, -3, 3.5), [1, np.exp(-3)]),
        ("weights: log10", (0, -1, -2, 1, -2.5), [1, 10**-2.5]),
    ],
)
def test_a_best_path_takes_no_turn_of_an_epsilon_cycle(extra, weights, best):
    one, first, second, back, shortcut = weights
    arcs = [["s", "", "t", first], ["t", "", "u", second], ["u", "", "s", back], ["s", "", "s", one]]
    arcs += [["s", "a", "z", one], ["u", "b", "z", one]] + [["s", "", "u", shortcut]] * bool(extra)
    model = sparse(arcs, {"z": one}, {"s": one}, extra)
    found = model.best_strings(5, best_path=True)
    assert strings(found) == ["a", "b"]
    assert [float(weight) for _, weight in found.results] == pytest.approx(best, rel=1e-12)


def test_an_epsilon_loop_that_gains_weight_has_no_best_path():
    with pytest.raises(rnnwa.InputError, match="state s has a loop of weight above 1"):
        sparse("[[s, '', t, 0.6], [t, '', s, 2]]", "{t: 1}").best_strings(best_path=True)


@pytest.mark.parametrize("kind", [{"epsilons": True}, {"failures": True, "signed": True}])
def test_an_excerpt_keeps_the_weights_of_its_strings(kind):
    rng = random.Random(6)
    for _ in range(20):
        model = model_from(random_automaton(rng, states=6, symbols="abc", **kind))
        chosen = model.alphabet.encode(rng.sample(all_strings("abc", 2), 2))
        assert exact_weights(Excerpts(model).of(chosen, Budget()), chosen) == exact_weights(model, chosen)


def test_the_command_in_a_pipe(cli):
    done = cli("best-string --top 5", stdin=(SPECS / "two-paths.yaml").read_text())
    assert (done.status, done.out, done.err) == (0, "a\t0.6\nb\t0.4\n", "")


def test_the_command_as_json(cli):
    fields = cli("best-string mixture.yaml --threshold 7/12 --json").json
    assert (fields["status"], fields["answer"], fields["all_lengths"]) == ("proved", "yes", True)
    assert Fraction(7, 12) <= Fraction(fields["upper_bound"]) < Decimal("0.5833333334")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("loop.yaml --threshold 1/2", 0),
        ("loop.yaml --threshold .6", 1),
        ("loop.yaml --timeout 0", 3),
        ("doubling.yaml", 1),
    ],
)
def test_check(cli, arguments, status):
    assert cli(f"best-string {arguments} --check").status == status


def test_compare_shows_search_errors(cli):
    Path("m.yaml").write_text(
        "kind: wfa\ninitial: {s: 1}\nfinal: {z: 1}\n"
        "arcs: [[s, a, t, .6], [t, a, z, .55], [t, b, z, .45], [s, b, z, .2], [s, b, u, .2], [u, '', z, 1]]"
    )
    fields = cli("best-string m.yaml --compare --beam 2 --json").json
    assert fields["results"][0]["string"] == "b"
    assert [(rival["method"], rival["string"]) for rival in fields["compare"]] == [
        ("greedy", "aa"),
        ("beam 2", "b"),
        ("best path", "aa"),
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        "loop.yaml --top 0",
        "loop.yaml --min-len 3 --max-len 2",
        "loop.yaml --prefix z",
        "loop.yaml --threshold x",
        "halts.yaml --best-path",
    ],
)
def test_bad_options(cli, arguments):
    done = cli(f"best-string {arguments}")
    assert done.status == 2 and done.err and not done.out


def test_many_best_paths_keep_the_weights_of_their_paths():
    model = dense(np.random.default_rng(3), 30, "ab")
    few, many = (model.best_strings(top, min_len=9, best_path=True).results for top in (3, 300))
    assert many[:3] == few


def test_best_paths_stay_paths_on_long_strings():
    arcs = [[s, "a", t, "1/2"] for s in "st" for t in "st"] + [
        ["s", "b", "z", 1],
        ["u", "a", "u", ".6"],
        ["u", "c", "z", 1],
    ]
    model = sparse(arcs, "{z: 1}", "{s: 1, u: 1}")
    best = model.best_strings(2, prefix="a" * 100, max_len=101, best_path=True)
    assert strings(best) == ["a" * 100 + "c", "a" * 100 + "b"]
    assert float(best.results[1].weight) == 2.0**-100


def test_a_vast_length_limit_is_as_good_as_none():
    model = sparse("[[s, a, t, 2], [t, b, s, 1/2]]", "{s: 1}")
    assert strings(model.best_strings(3, max_len=10**21)) == ["", "ab", "abab"]


def test_results_that_would_fill_the_memory_end_the_search(monkeypatch):
    monkeypatch.setattr(limits, "RESULT_SYMBOLS", 1000)
    best = example("loop").best_strings(1000)
    assert best.status == "unproved" and "limit of 1,000 symbols" in best.reason
    assert best.proved_results >= 16
    assert [found.string for found in best.results] == ["a" * length for length in range(len(best.results))]


def test_ties_on_a_network_whose_state_does_not_matter():
    model = rnnwa.loads(
        "kind: rnn\nalphabet: [a, b]\nactivation: tanh\nweights: [[1/2]]\n"
        "input: {$: [1], a: [1], b: [2]}\nprediction: {$: [0], a: [0], b: [0]}"
    )
    assert strings(model.best_strings(min_len=30)) == ["a" * 30]


def test_a_long_deterministic_lattice_takes_a_few_prefixes_a_length():
    weights = np.random.default_rng(4).uniform(0.1, 1, (700, 2))
    arcs = [[n, "ab"[symbol], n + 1, float(weight)] for (n, symbol), weight in np.ndenumerate(weights)]
    best = sparse(arcs, "{700: 1}", "{0: 1}").best_strings(2)
    assert strings(best)[0] == "".join("ab"[symbol] for symbol in weights.argmax(axis=1))
    assert best.nodes < 20 * 700


@pytest.mark.parametrize("activation", ["relu", "step"])
def test_ties_behind_a_neuron_that_is_surely_off(activation):
    model = rnnwa.loads(
        "kind: rnn\nalphabet: [a, b]\nprediction: {$: [1], a: [2], b: [3]}\nlayers:\n"
        "- {activation: sigmoid, input: {$: [1], a: [2], b: [3]}, weights: [[0.4]]}\n"
        f"- {{activation: {activation}, input: [[-1]], weights: [[0]]}}"
    )
    assert strings(model.best_strings(4, min_len=2)) == ["aa", "ab", "ba", "bb"]


def test_a_back_off_weight_above_1_makes_no_false_cycle():
    """After `x`, the heavy `a` is the state's own, and only the light `b` gets the factor 9."""
    arcs = "[[s, a, x, 0.9], [s, b, s, 0.05], [x, a, x, 0.1]]"
    best = sparse(arcs, "{s: 0.05}", extra="failures: [[x, s, 9]]").best_strings(3, timeout=5)
    assert (strings(best), best.all_lengths) == (["a", "aba", "ababa"], True)


def test_a_long_list_has_the_weights_that_eval_gives():
    """Vast biases make the search's own intervals wide, so their middles would not do."""
    table = {name: [0] * 4 for name in "ab$"}
    bias = {"a": 10**12 - 20, "b": f"{10**12} - 21.37", "$": 10**12}
    document = {"kind": "rnn", "alphabet": ["a", "b"], "activation": "tanh", "weights": [[1] * 4] * 4}
    model = rnnwa.Model(model_from(document | {"input": table, "prediction": table, "prediction_bias": bias}))
    empty = 1 / (1 + np.exp(-20) + np.exp(-21.37))
    assert float(model.best_strings(101).results[0].weight) == pytest.approx(empty, rel=1e-11)
