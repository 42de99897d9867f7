"""`--times` and `intersect` on random models, against brute force."""

import functools
import math
import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from oracles import (
    all_strings,
    automaton_weight,
    model_from,
    network_weight,
    random_automaton,
    random_network,
    real,
)
from products.test_patterns import ranked

import rnnwa
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.api.products import product_of
from rnnwa.budget import Budget
from rnnwa.products.posterior import product_mass

FEATURES = ["plain", "epsilons", "failures", "costs"]


def random_model(rng, feature, symbols="ab"):
    """A spec, and the weight that it gives a tuple of symbols."""
    if feature == "network":
        document = random_network(rng, [rng.choice(["relu", "gru"])], 2, symbols)
        return document, functools.partial(network_weight, document)
    document = random_automaton(rng, 3, symbols, **{} if feature == "plain" else {feature: True})
    return document, functools.partial(automaton_weight, document)


def precise(value):
    return real(value) if isinstance(value, Fraction | int) else value


def assert_best(rng, first, second, read, symbols="ab", longest=4, **options):
    """`read` gives the second model's string for one of the first's, or None if that weighs 0."""
    scale, bonus = rng.choice(["1", "1", "1/2", "2", "0", "1.7"]), rng.choice(["0", "0", "1/2", "-1"])
    prefix, least, weights = rng.choice(["", "", "a", "ab"]), rng.randrange(3), {}
    with mpmath.workdps(60):
        for text in all_strings(symbols, longest, least):
            if text.startswith(prefix) and (own := read(text)) is not None:
                factor = precise(second[1](own)) ** real(scale) * mpmath.exp(real(bonus) * len(own))
                weights[text] = precise(first[1](text)) * factor
    one, other = model_from(first[0]), model_from(second[0])
    model = rnnwa.Model(product_of(one, Budget(), times=other, scale=scale, bonus=bonus, **options))
    best = model.best_strings(3, min_len=least, max_len=longest, prefix=prefix)
    assert (best.status, [found.string for found in best.results]) == ("proved", ranked(weights, 3))
    for found in best.results:
        assert float(found.weight) == pytest.approx(float(weights[found.string]), rel=1e-10)
    scope = Scope.checked(one.alphabet.parse(prefix), least, longest)
    with np.errstate(all="ignore"):
        for stepper in model.core.search_bounds(Budget()).steppers(scope):
            assert_bounds_hold(stepper, symbols, prefix, longest, weights)


def assert_bounds_hold(stepper, symbols, prefix, longest, weights):
    state, prefixes = stepper.start(), [prefix]
    while prefixes and len(prefixes[0]) < longest:
        rows, labels, masses, _ = stepper.children(state)
        length = len(prefixes[0]) + 1
        prefixes = [prefixes[row] + symbols[label] for row, label in zip(rows, labels, strict=True)]
        bounds = dict(zip(prefixes, masses.upper, strict=True))
        for text, weight in weights.items():
            assert (
                len(text) < length or weight <= 1e-50 or mpmath.log(weight) <= bounds[text[:length]] + 1e-15
            )
        state = stepper.extend(state, rows, labels) if prefixes else None


def test_a_bound_counts_the_bonus_of_a_string_that_ends_in_spaces():
    network = random_network(random.Random(0), symbols="a ")
    words = {"kind": "wfa", "initial": {0: 1}, "arcs": [[0, "aa", 1, 1]], "final": {1: 1}}
    model = product_of(model_from(network), Budget(), times=model_from(words), bonus=9)
    weights = {text: network_weight(network, text) * mpmath.exp(9) for text in ("aa", "aa ", "aa  ", " aa")}
    with np.errstate(all="ignore"):
        assert_bounds_hold(next(model.search_bounds(Budget()).steppers(Scope())), "a ", "", 4, weights)


@pytest.mark.parametrize("second", [*FEATURES, "network"])
@pytest.mark.parametrize("first", [*FEATURES, "signed", "network"])
def test_symbols_are_matched_by_name(first, second):
    rng = random.Random(first + second)
    for _ in range(2):
        assert_best(rng, random_model(rng, first), random_model(rng, second, "ba"), tuple)


def lattice_and_backoff_model(rng, feature):
    lattice = random_automaton(rng, 5, "abc", **{} if feature == "plain" else {feature: True})
    lattice["arcs"] = [arc for arc in lattice["arcs"] if arc[0] < arc[2]]
    model = random_automaton(rng, 4, "abc", failures=rng.random() < 0.8)
    arcs = {(arc[0], arc[1]): arc for arc in rng.sample(model["arcs"], len(model["arcs"]) // 3)}
    model |= {"arcs": list(arcs.values()), "initial": {"3": Fraction(1, 2)}}
    model["failures"] = [[*arc[:2], 3 * arc[2]] for arc in model.get("failures", [])]
    return lattice, model


@pytest.mark.parametrize("feature", ["plain", "epsilons", "costs"])
def test_a_lattice_and_a_backoff_model(feature):
    rng = random.Random(feature)
    for _ in range(12):
        documents = lattice_and_backoff_model(rng, feature)
        pairs = [(document, functools.partial(automaton_weight, document)) for document in documents]
        assert_best(rng, *pairs, tuple, "abc")


@pytest.mark.parametrize("feature", ["plain", "epsilons", "costs"])
def test_the_mass_of_a_rescored_lattice(feature):
    rng = random.Random(feature)
    for _ in range(12):
        lattice, model = lattice_and_backoff_model(rng, feature)
        scale, bonus, prefix = rng.choice([1, 0.5, 2]), rng.choice([0, 1]), rng.choice(["", "", "a", "cb"])
        truth = sum(
            float(automaton_weight(lattice, text))
            * float(automaton_weight(model, text)) ** scale
            * math.exp(bonus * len(text))
            for text in all_strings("abc", 4)
            if text.startswith(prefix)
        )
        product = product_of(model_from(lattice), Budget(), times=model_from(model), scale=scale, bonus=bonus)
        mass = product_mass(product, product.alphabet.parse(prefix), Budget())
        assert float(mass) == pytest.approx(truth, rel=1e-12, abs=0)


def test_the_posterior_in_a_lattice_of_very_many_strings():
    widths = [(2, 9, 70)[step % 3] for step in range(300)]
    arcs = [
        [step, f"w{word}", step + 1, 1 + word] for step, width in enumerate(widths) for word in range(width)
    ]
    lattice = {"kind": "wfa", "weights": "neglog", "initial": {0: 0}, "final": {300: 0}, "arcs": arcs}
    loops = [[0, f"w{word}", 0, word] for word in range(70)]
    model = lattice | {"final": {0: 0}, "arcs": loops}
    best = rnnwa.Model(model_from(lattice)).best_strings(times=rnnwa.Model(model_from(model)), posterior=True)
    truth = math.prod(-math.expm1(-2) / -math.expm1(-2 * width) for width in widths)
    assert float(best.results[0].posterior) == pytest.approx(truth, rel=1e-10, abs=0)


@pytest.mark.parametrize("second", ["failures", "network"])
def test_unknown_symbols(second):
    rng = random.Random(0)
    for _ in range(3):
        models = random_model(rng, "plain", "abc"), random_model(rng, second, "ca")
        assert_best(rng, *models, lambda text: text.replace("b", "c"), "abc", 3, unknown="c")
        assert_best(rng, *models, lambda text: None if "b" in text else text, "abc", 3, unknown="zero")
    with pytest.raises(rnnwa.InputError, match="lacks the symbol 'b'"):
        product_of(model_from(models[0][0]), Budget(), times=model_from(models[1][0]))


@pytest.mark.parametrize("unknown", [None, "bb"])
@pytest.mark.parametrize(
    ("first", "second"), [("plain", "failures"), ("network", "costs"), ("epsilons", "network")]
)
def test_letters_are_spelt_into_words(first, second, unknown):
    rng, words = random.Random(first), ["bb", "a", "aba", "ab"]

    def read(text):
        own = tuple(word if word in words else unknown for word in text.split())
        return None if None in own else own

    for _ in range(3):
        models = random_model(rng, first, "ab "), random_model(rng, second, words)
        assert_best(rng, *models, read, "ab ", unknown=unknown)


def choice(scale, a, b):
    arcs = [[0, "a", 1, a], [0, "b", 1, b]]
    one = int(scale == "real")
    return model_from({"kind": "wfa", "weights": scale, "initial": {0: one}, "arcs": arcs, "final": {1: one}})


@pytest.mark.parametrize(
    ("first", "second", "scale"),
    [
        (("neglog", 1, 2), ("neglog", 2, 0), "1/2"),
        (("real", "1/2", "1/3"), ("real", "1/9", "1/4"), "1/2"),
        (("real", 10, 100), ("log10", -1, -2), 1),
    ],
)
def test_ties_across_the_two_models_are_proved(first, second, scale):
    best = rnnwa.Model(product_of(choice(*first), Budget(), times=choice(*second), scale=scale)).best_strings(
        2
    )
    assert (best.status, [found.string for found in best.results]) == ("proved", ["a", "b"])


@pytest.mark.filterwarnings("ignore::rnnwa.InputWarning")
@pytest.mark.parametrize(
    ("first", "second", "weights"),
    [
        (("log10", -1, 2), ("real", 1, 0), [0.1, 0]),
        (("real", "1/3", 5), ("neglog", 0, "Infinity"), [1 / 3, 0]),
        (("log10", -1, 2), ("real", "1/3", 0), [1 / 30, 0]),
        (("neglog", 1, 2), ("log10", 3, "0.5"), [1000 / math.e, 10**0.5 / math.e**2]),
        (("real", -2, 3), ("neglog", 1, "Infinity"), [-2 / math.e, 0]),
    ],
)
def test_intersect_across_scales(first, second, weights):
    product = rnnwa.intersect(rnnwa.Model(choice(*first)), rnnwa.Model(choice(*second)))
    assert list(product.weights(["a", "b"]).floats()) == pytest.approx(weights, rel=1e-13, abs=0)


def test_powers_of_e_and_of_ten_are_not_confused():
    """The two products differ only after 60 digits, while their exponents have equal sums."""
    tiny = "1e-60"
    model = product_of(choice("neglog", 0, tiny), Budget(), times=choice("log10", 0, tiny))
    best = rnnwa.Model(model).best_strings(2)
    assert (best.status, [found.string for found in best.results]) == ("proved", ["b", "a"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": -1}, "must be 0, or"),
        ({"bonus": "1e9"}, "must be 0, or"),
        ({"unknown": "z"}, "substitute 'z'"),
        ({"times": None, "scale": 2}, "is missing"),
        ({"times": choice("real", 1, -1)}, "no negative weight"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(rnnwa.InputError, match=message):
        product_of(choice("real", 1, 1), Budget(), **{"times": choice("real", 1, 1)} | options)


@pytest.mark.filterwarnings("ignore:the weights are on the scales")
@pytest.mark.parametrize("second", [*FEATURES, "signed"])
@pytest.mark.parametrize("first", [*FEATURES, "signed"])
def test_intersect(first, second):
    rng = random.Random(first + second)
    for _ in range(3):
        (one, weight), (other, factor) = random_model(rng, first, "ab"), random_model(rng, second, "cba")
        product = rnnwa.intersect(rnnwa.Model(model_from(one)), rnnwa.Model(model_from(other)))
        texts = all_strings("abc", 3)
        expected = [float(precise(weight(text)) * precise(factor(text))) for text in texts]
        assert product.weights(texts).floats().tolist() == pytest.approx(expected, rel=1e-10, abs=1e-20)
        if "costs" not in (first, second):
            assert product.exact_weight("aba") == weight("aba") * factor("aba")


def test_the_command_keeps_failure_arcs_and_counts_epsilon_paths_once(cli, tmp_path):
    loop = (
        "kind: wfa\ninitial: {0: 1}\narcs: [[0, '', 1, 1/2], [1, '', 1, 1/3], [1, a, 2, 1]]\nfinal: {2: 1}\n"
    )
    backoff = "kind: wfa\ninitial: {0: 1}\narcs: [[1, a, 0, .5]]\nfailures: [[0, 1, .5]]\nfinal: {1: 1}\n"
    (tmp_path / "loop.yaml").write_text(loop)
    (tmp_path / "backoff.yaml").write_text(backoff)
    assert cli("eval - a --exact --json", cli("intersect loop.yaml loop.yaml").out).json["exact"] == "9/16"
    written = cli("intersect backoff.yaml backoff.yaml").out
    assert "failures" in written
    assert cli("eval - a --exact --json", written).json["exact"] == "1/64"
    assert "needs an automaton" in cli("intersect backoff.yaml halts.yaml").err


@pytest.mark.parametrize("float32", [False, True])
def test_the_baselines_search_the_product(float32):
    first, second = (rnnwa.Model(model_from(random_network(random.Random(n), ["gru"]))) for n in (0, 1))
    best = first.best_strings(times=second, scale=0.5, min_len=2, max_len=2, compare=True, float32=float32)
    weights = {
        text: first.weight(text) * float(second.weight(text)) ** 0.5 for text in all_strings("ab", 2, 2)
    }
    assert best.results[0].string == max(weights, key=weights.get)
    for rival in best.rivals[:2]:
        assert float(rival.weight) == pytest.approx(float(weights[rival.string]), rel=1e-5)
