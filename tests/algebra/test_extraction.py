import math
import random

import numpy as np
import pytest
from oracles import all_strings, model_from, random_network

import rnnwa
from rnnwa import Model
from rnnwa.algorithms.consistency import consistency, total_mass
from rnnwa.algorithms.extraction import sources
from rnnwa.algorithms.extraction.spectral import Learnt
from rnnwa.alphabet import Alphabet
from rnnwa.api.algebra import extract
from rnnwa.automata.extraction import learnt_automaton
from rnnwa.budget import Budget
from rnnwa.errors import InputError


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    monkeypatch.setattr(sources, "_WORK", 2e9)


def stochastic(rng, transitions):
    final = rng.uniform(0.05, 0.2, transitions.shape[1])
    transitions = transitions * ((1 - final) / transitions.sum(axis=(0, 2)))[:, None]
    return Learnt(np.identity(len(final))[0], transitions, final)


def automaton(kind, states=20):
    rng, shape = np.random.default_rng(1), (2, states, states)
    if kind == "signed":
        learnt = Learnt(rng.normal(size=states), rng.normal(size=shape) / 8, rng.normal(size=states))
    elif kind == "divergent":
        learnt = Learnt(rng.random(states), rng.random(shape), rng.random(states))
    else:
        pattern = {
            "dense": 1,
            "deterministic": np.array([rng.permutation(np.identity(states)) for _ in "ab"]),
            "left to right": np.identity(states) + np.eye(states, k=1),
        }[kind]
        learnt = stochastic(rng, rng.uniform(0.1, 1, shape) * pattern)
    return Model(learnt_automaton(learnt, Alphabet.of("ab")))


@pytest.mark.parametrize("kind", ["dense", "signed", "divergent", "deterministic", "left to right"])
def test_an_automaton_is_recovered_on_long_unseen_strings(kind):
    source, rng = automaton(kind), random.Random(0)
    result, report = extract(source)
    strings = ["".join(rng.choices("ab", k=length)) for length in (0, 5, 50, 500, 500)]
    ratios = result.weights(strings).wide / source.weights(strings).wide
    assert list(ratios.floats()) == pytest.approx([1] * 5, rel=1e-6)
    assert result.core.size <= 20
    assert report.learnt_from == "weights" or kind == "left to right"


def test_a_deterministic_automaton_gets_its_zeros_back():
    result, report = extract(automaton("deterministic", 8))
    assert len(result.core.spec.arcs) == 2 * result.core.size
    assert report.negative is None


def test_fewer_states_are_given_when_asked_for():
    result, report = extract(automaton("dense"), 4)
    assert result.core.size == 4
    assert 1e-9 < report.fidelity.median_error < 0.01
    assert report.singular_values == sorted(report.singular_values, reverse=True)


def test_a_network_is_approximated_and_the_report_is_true():
    source = Model(model_from(random_network(random.Random(3), ["gru"])))
    result, report = extract(source, 16)
    strings = all_strings("ab", 4)
    assert list(result.weights(strings).floats()) == pytest.approx(
        list(source.weights(strings).floats()), rel=0.1
    )
    assert report.fidelity.perplexity == pytest.approx(report.fidelity.source_perplexity, rel=1e-3)
    assert float(report.mass.lower) == pytest.approx(1, abs=1e-2)


def test_a_corpus_gives_back_the_automaton_that_made_it():
    rng = random.Random(0)
    corpus = ["a" * int(math.log2(1 / rng.random())) + "b" + rng.choice(["", "c"]) for _ in range(5000)]
    result, report = extract(corpus)
    assert result.core.size == 3
    expected = [1 / 4, 1 / 16, 0, 0]
    assert list(result.weights(["b", "aabc", "bb", ""]).floats()) == pytest.approx(
        expected, rel=0.1, abs=1e-3
    )
    assert report.fidelity.perplexity == pytest.approx(2 ** (3 / 3.5), rel=0.05)


def test_a_negative_weight_that_is_reported_is_real():
    result, report = extract(automaton("signed", 3))
    string, weight = report.negative
    assert float(result.exact_weight(string)) == pytest.approx(float(weight))
    assert weight < 0 < report.fidelity.negative


@pytest.mark.parametrize("corpus", [["", ""], ["a", "b"], ["abc"] * 50, ["x" * 3000, "xy"]])
def test_small_corpora_are_learnt_without_fault(corpus):
    result, report = extract(corpus, 5)
    assert 1 <= result.core.size <= 5
    assert math.isfinite(report.fidelity.perplexity)


def test_what_cannot_be_learnt_is_refused():
    nothing = rnnwa.loads("kind: wfa\ninitial: [1]\ntransitions: {a: [[1]]}\nfinal: [0]\n")
    for source, states, message in [
        ([], 2, "two strings"),
        (["a", "b"], 0, "from 1"),
        (nothing, 1, "weighs 0"),
    ]:
        with pytest.raises(InputError, match=message):
            extract(source, states)


def test_summing_over_symbols_keeps_the_mass_exactly():
    rng, symbols = np.random.default_rng(0), [f"w{number}" for number in range(1500)]
    learnt = Learnt(rng.normal(size=2), rng.normal(size=(1500, 2, 2)) / 200, rng.normal(size=2))
    wide = learnt_automaton(learnt, Alphabet.of(symbols))
    assert total_mass(wide, Budget()).exact == consistency(wide, Budget()).exact is not None


def test_signs_that_cancel_between_symbols_are_not_called_absolutely_convergent():
    transitions = np.array([0.5, -0.5] * 1500).reshape(-1, 1, 1)
    wide = learnt_automaton(Learnt(np.ones(1), transitions, np.ones(1)), Alphabet.of(map(str, range(3000))))
    mass = total_mass(wide, Budget())
    assert (mass.exact, mass.details.get("absolutely_convergent")) == ("1", None)


@pytest.mark.parametrize("seed", [2, 7, 10])
def test_negative_weights_are_counted_on_the_automaton_that_is_returned(seed):
    rng = random.Random(seed)
    corpus = ["".join(rng.choice("abc") for _ in range(rng.randint(1, 6))) for _ in range(300)]
    result, report = extract(corpus, 8)
    alphabet = result.core.alphabet
    _, held = sources.split(alphabet.encode(corpus), np.random.default_rng(0))
    exact = [result.exact_weight(alphabet.join(held[number])) for number in range(len(held))]
    assert report.fidelity.negative == sum(weight < 0 for weight in exact)


@pytest.mark.parametrize("kind", ["corpus", "model"])
def test_the_report_is_on_strings_that_chose_nothing(kind, monkeypatch):
    seen, rng = {"loss": set(), "fidelity": set()}, random.Random(0)

    def watched(name):
        method = getattr(sources.HeldOut, name)

        def call(held_out, learnt):
            seen[name] |= {held_out.strings[number] for number in range(len(held_out.strings))}
            return method(held_out, learnt)

        return call

    for name in seen:
        monkeypatch.setattr(sources.HeldOut, name, watched(name))
    corpus = ["".join(rng.choices("ab", k=40)) for _ in range(100)]
    extract(corpus if kind == "corpus" else automaton("dense"), 2)
    # Strings this long do not come twice by chance.
    chosen_by, reported_on = ({string for string in seen[name] if len(string) > 30} for name in seen)
    assert chosen_by and reported_on and not chosen_by & reported_on
