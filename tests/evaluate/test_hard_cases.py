"""The default evaluation where doubles mislead, and on very long strings."""

import math
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy
from oracles import automaton_weight, model_from, random_automaton, random_network

from rnnwa import Model, loads
from rnnwa.algorithms import exact
from rnnwa.algorithms.exact import precise_weights
from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.score import weigh
from rnnwa.alphabet import Strings
from rnnwa.automata.dense import CompressedStepper
from rnnwa.errors import InputError, LimitError
from rnnwa.numeric.doubles import Doubles


def unary(weights, start, drive, stop, bias=0, more=""):
    """A network over one symbol, whose logit is 0."""
    return loads(
        f"kind: rnn\nalphabet: [a]\nweights: {weights}\ninput: {{$: {start}, a: {drive}}}\n{more}\n"
        f"prediction: {{$: {stop}, a: {[0] * (stop.count(',') + 1)}}}\nprediction_bias: {{$: {bias}}}"
    )


def automaton(initial, arcs, final, more=""):
    return loads(f"kind: wfa\ninitial: {initial}\narcs: {arcs}\nfinal: {final}\n{more}")


def assert_as_proved(model, text):
    (truth,) = precise_weights(model.core, model.core.alphabet.encode([text]))
    weight = model.weight(text)
    assert bool(weight) == bool(truth) and weight.mantissa * truth.mantissa >= 0
    assert weight.log == pytest.approx(truth.log, rel=1e-11, abs=1e-10)


HALF = math.log(0.5)
AUTOMATA = {
    "near cancellation": (
        ("{s: 1, t: -1}", "[[s, a, s, 1 + 10^-30], [t, a, t, 1]]", "{s: 1, t: 1}"),
        7,
        7e-30,
    ),
    "exact cancellation": (("{s: 1}", "[[s, a, t, .1], [s, a, t, .2], [s, a, t, -.3]]", "{t: 1}"), 1, 0),
    "a hidden growing mode": (
        ("{s: 1, t: 1}", "[[s, a, s, 1/3], [t, a, t, 7], [s, a, t, -20/3]]", "{t: 1}"),
        90,
        3.0**-90,
    ),
    "entries far apart": (("{s: 1, t: 1}", "[[s, a, s, 1e-30], [t, a, t, 1e30]]", "{s: 1e-100 ^ -6}"), 20, 1),
    "a slow epsilon cycle": (("{s: 1}", "[[s, '', s, 1 - 10^-30], [s, a, t, 10^-30]]", "{t: 1}"), 1, 1),
    "a signed epsilon cycle": (
        ("{s: 1}", "[[s, '', t, -1/2], [t, '', s, 1], [t, a, u, 3]]", "{u: 1}"),
        1,
        -1,
    ),
    "costs that cancel": (
        ("{s: 999999999.1}", "[[s, a, t, -999999999]]", "{t: 0}", "weights: neglog"),
        1,
        math.exp(-0.1),
    ),
    "numbers beyond doubles": (("{s: 1e-400}", "[[s, a, s, 1e4000]]", "{s: 1e-3600}"), 1, 1),
}


@pytest.mark.parametrize("name", AUTOMATA)
def test_automata_that_mislead_doubles(name):
    parts, length, weight = AUTOMATA[name]
    assert float(automaton(*parts).weight("a" * length)) == pytest.approx(weight, rel=1e-12, abs=0)


NETWORKS = {
    "an unstable point of rest": (("[[4]]", "[1/3]", "[-1]", "[3]", -1), 100, 101 * HALF),
    "a step on its threshold": (("[[.3]]", "[1]", "[-.1 - .2]", "[9]", -9, "activation: step"), 0, HALF),
    "a state that underflows and returns": (
        ("[[1e-200, 0, 0], [1e-200, 0, 0], [0, 1e400, 0]]", "[1e-200, 0, 0]", "[0, 0, 0]", "[0, 0, 1]"),
        2,
        2 * HALF - math.log1p(math.exp(-1)),
    ),
    "huge states that cancel": (("[[3, 0], [0, 3]]", "[1, 1]", "[0, 0]", "[1, -1]"), 1000, 1001 * HALF),
    "a small number lost in a large one": (
        ("[[0, 0], [0, 0]]", "[10^30 + 1, 10^30]", "[0, 0]", "[1, -1]"),
        0,
        -math.log1p(math.exp(-1)),
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_that_mislead_doubles(name):
    parts, length, log = NETWORKS[name]
    assert unary(*parts).weight("a" * length).log == pytest.approx(log, rel=1e-12)


def test_steps_that_must_flip_together():
    # The first neuron is just on and the second just off, and the third fires only on that pair.
    model = unary(
        "[[0, 0, 0, .1], [0, 0, 0, .1], [1, -1, 0, 0], [0, 0, 0, 0]]",
        "[0, 0, 0, 1]",
        "[-.1 + 10^-30, -.1, -.5, 1]",
        "[0, 0, 5, 0]",
        more="activation: step",
    )
    assert model.weight("aa").log == pytest.approx(2 * HALF - math.log1p(math.exp(-5)))


def test_a_run_that_is_lost_alike_by_all_perturbed_runs():
    # The first neuron stays at 1/3. Once rounding has thrown it off, the second never fills to its threshold.
    model = unary(
        "[[4, 0, 0, 0, 0], [4, 0, 0, 0, 0], [4, 0, 0, 0, 0], [0, 4, -8, 1, 0], [0, 0, 0, 1, 0]]",
        "[1/3, 0, 0, 0, 0]",
        "[-1, -13/12, -4/3, 0, -50]",
        "[0, 0, 0, 0, 1]",
    )
    assert_as_proved(model, "a" * 60)


def test_an_exploding_state_has_a_weight_of_any_size():
    weight = unary("[[2]]", "[1]", "[0]", "[-1]").weight("a" * 1100)
    assert float(weight.decimal_log / 2**1100) == pytest.approx(-1)


def test_a_chaotic_network_is_run_in_higher_precision():
    model = unary("[[4, -4], [4, -4]]", "[.3, 0]", "[0, -2]", "[1, -2]", more="activation: leaky-relu")
    assert_as_proved(model, "a" * 150)
    rng = random.Random(1)
    for cell in ("tanh", "gru", "lstm"):
        document = random_network(rng, [cell], units=4)
        document["layers"][0]["weights"] = [[8 * w for w in row] for row in document["layers"][0]["weights"]]
        assert_as_proved(Model(model_from(document)), "".join(rng.choices("ab", k=150)))


@pytest.mark.parametrize(
    "kind", [{}, {"signed": True}, {"epsilons": True}, {"failures": True}, {"costs": True}], ids=str
)
def test_long_strings_on_automata(kind):
    rng = random.Random(2)
    for _ in range(6):
        model = model_from(random_automaton(rng, states=4, **kind))
        strings = Strings.of([rng.choices([0, 1], k=150), [0] * 150])
        truths = np.array([weight.log for weight in precise_weights(model, strings)])
        assert weigh(model, strings).logs() == pytest.approx(truths, rel=1e-11)
        if "signed" not in kind:
            assert forward(model.sparse(Doubles()), strings).log() == pytest.approx(truths, rel=1e-11)


def test_a_long_rotation_stays_in_doubles(monkeypatch):
    monkeypatch.setattr(exact, "precise_weights", None)
    model = automaton("{s: 1}", "[[s, a, s, .6], [s, a, t, .8], [t, a, s, -.8], [t, a, t, .6]]", "{s: 1}")
    turns = 200_000
    assert float(model.weight("a" * turns)) == pytest.approx(math.cos(turns * math.atan2(4, 3)), rel=1e-8)


def test_many_strings_are_read_through_dense_or_sparse_matrices():
    rng = random.Random(3)
    document = random_automaton(rng, states=2)
    model, texts = model_from(document), ["".join(rng.choices("ab", k=rng.randrange(7))) for _ in range(4000)]
    strings, truths = (
        model.alphabet.encode(texts),
        {text: float(automaton_weight(document, text)) for text in set(texts)},
    )
    for language in (model.doubles, CompressedStepper.of(model.sparse(Doubles()))):
        assert forward(language, strings).floats() == pytest.approx(
            [truths[text] for text in texts], rel=1e-12
        )


def test_an_automaton_in_many_states_at_once():
    rng = random.Random(4)
    arcs = [[str(state), symbol, str(rng.randrange(600)), "1/2"] for state in range(600) for symbol in "aabb"]
    model = Model(
        model_from(
            {
                "kind": "wfa",
                "initial": {"0": 1},
                "arcs": arcs,
                "final": dict.fromkeys(map(str, range(600)), 1),
            }
        )
    )
    assert model.weights(["".join(rng.choices("ab", k=3000))]).floats() == pytest.approx([1])


def test_symbolic_weights(cli):
    p, z = sympy.symbols("p z", real=True)
    form = cli("eval a-star-b.yaml aaab --symbolic --set p=0 --json").json["exact"]
    assert sympy.expand(sympy.parse_expr(form, {"p": p}) - p**3 * (1 - p)) == 0
    form = cli("eval geometric.yaml aaa --symbolic --json").json["exact"]
    assert float(sympy.parse_expr(form, {"z": z}).subs(z, 1)) == pytest.approx(0.0913823223287506)
    cycle = automaton("{s: 1}", "[[s, '', s, p], [s, a, t, 1]]", "{t: 1}", "parameters: {p: 1/2}")
    assert sympy.simplify(cycle.exact_weight("a", symbolic=True) - 1 / (1 - p)) == 0


def test_a_divergent_epsilon_cycle_is_refused():
    with pytest.raises(InputError, match="epsilon cycle"):
        automaton("{s: 1}", "[[s, '', s, 1], [s, a, t, 1]]", "{t: 1}").weight("a")


def test_exact_results_past_their_limit_are_refused_quickly():
    with pytest.raises(LimitError, match="digits="):
        Model(model_from(random_network(random.Random(6), ["lstm"], units=4))).exact_weight("abababab")
    loop = automaton("{s: 1}", "[[s, a, s, 10^-9000]]", "{s: 1}")
    assert loop.exact_weight("aa") == Fraction(1, 10**18000)
    with pytest.raises(LimitError, match="digits="):
        loop.exact_weight("a" * 100_000)
    assert loop.weight_bounds("a" * 1000, 5)[0] >= Decimal("0.99e-9000000")


@pytest.mark.parametrize("sign", [1, -1])
def test_a_difference_of_saturated_neurons_that_is_blown_up(sign):
    model = loads(
        "kind: rnn\nalphabet: [a]\nactivation: tanh\n"
        f"weights: [[0, 0, 0], [0, 0, 0], [{sign}e20, {-sign}e20, 0]]\n"
        f"input: {{$: [100, 20, 0], a: [0, 0, {-100 * sign}]}}\n"
        f"prediction: {{$: [0, 0, {5 * sign}], a: [0, 0, 0]}}"
    )
    assert float(model.weight("a")) == pytest.approx(0.5 / (1 + math.exp(-5)), rel=1e-9)


def test_a_closed_form_never_guesses_the_sign_of_an_irrational():
    model = loads(
        "kind: rnn\nalphabet: [a]\nprediction: {$: [1], a: [0]}\nlayers:\n"
        "- {activation: sigmoid, input: {$: [400], a: [0]}, weights: [[0]]}\n"
        "- {activation: tanh, input: [[-10^176]], bias: [10^176 - 1], weights: [[0]]}\n"
        "- {activation: step, input: [[1]], bias: [-1/2], weights: [[0]]}"
    )
    (step,) = model.exact_weight("").atoms(sympy.Heaviside)
    assert model.exact_weight("").xreplace({step: 1}) == 1 / (1 + sympy.exp(-1))


def test_a_sigmoid_that_underflows_and_is_blown_up_again():
    model = loads(
        "kind: rnn\nalphabet: [a]\nprediction: {$: [1e156], a: [0]}\nlayers:\n"
        "- {activation: sigmoid, input: {$: [-720], a: [0]}, weights: [[0]]}\n"
        "- {activation: relu, input: [[1e157]], weights: [[0]]}"
    )
    logit = math.exp(313 * math.log(10) - 720)
    assert float(model.weight("")) == pytest.approx(1 / (1 + math.exp(-logit)), rel=1e-9)


def test_a_step_on_its_threshold_below_a_smooth_layer():
    model = loads(
        "kind: rnn\nalphabet: [a]\nprediction: {$: [1], a: [0]}\nlayers:\n"
        "- {activation: step, input: {$: [0.1], a: [1]}, bias: [0.2], recurrent_bias: [-0.3],"
        " weights: [[0]]}\n"
        "- {activation: tanh, input: [[5]], weights: [[0]]}"
    )
    assert model.weight("") == 0.5
    assert model.best_strings().results == [("", 0.5)]


def test_a_long_chain_of_epsilon_arcs():
    arcs = [[state, symbol, state + 1, "1/2"] for state in range(600) for symbol in ("", "a")]
    model = Model(model_from({"kind": "wfa", "initial": {0: 1}, "arcs": arcs, "final": {600: 1}}))
    assert float(model.weight("aaa")) == pytest.approx(math.comb(600, 3) / 2**600, rel=1e-11)
