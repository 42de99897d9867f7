"""Every algorithm on every kind of model, by the public API and against brute force."""

import math
from collections import Counter
from fractions import Fraction

import mpmath
import pytest
from conformance.cases import each_case, encloses
from oracles import all_strings, real

import rnnwa

STRINGS = all_strings("ab", 7)
SHORT = all_strings("ab", 3)
every_case, unsigned = each_case(), each_case(lambda case: not case.signed)
without_proof = each_case(lambda case: not case.signed, floating=True)

OTHER = "kind: wfa\ninitial: [1]\ntransitions: {b: [[1/4]], c: [[1/8]]}\nfinal: [1/2]\n"


def other_weight(string):
    return 0 if "a" in string else real(Fraction(1, 2 * 4 ** string.count("b") * 8 ** string.count("c")))


def near(values, tolerance=1e-9):
    return pytest.approx([float(value) for value in values], rel=tolerance, abs=0)


def ranked(case, strings):
    """The strings of positive weight, heaviest first. Ties stay in the order given."""
    return sorted((s for s in strings if case.weight(s) > 0), key=lambda s: -float(case.weight(s)))


@every_case
def test_weights(case):
    model, strings = case.model, [*SHORT, "ba" * 30]
    assert list(model.weights(strings).floats()) == near(map(case.weight, strings))
    assert float(model.weight("ac", unknown="zero")) == 0
    for string in ["", "a", "baa"]:
        lower, upper = model.weight_bounds(string, 40)
        assert encloses(lower, case.weight(string), upper)
        assert upper - lower <= abs(upper) / 10**38


@each_case(lambda case: case.rational)
def test_exact_weights(case):
    model = case.model
    for string in SHORT:
        weight = model.exact_weight(string)
        assert isinstance(weight, Fraction)
        assert encloses(real(weight), case.weight(string), real(weight))


@without_proof
def test_next_symbols(case):
    for prefix in ["", "a", "ba"]:
        found, expected = rnnwa.next_symbols(case.model, prefix), case.following(prefix)
        assert [float(found.get(name, 0)) for name in expected] == near(expected.values())


@without_proof
def test_perplexity(case):
    corpus = ranked(case, SHORT)
    expected = mpmath.fprod(map(case.weight, corpus)) ** (-1 / real(sum(len(s) + 1 for s in corpus)))
    assert [rnnwa.perplexity(case.model, corpus).perplexity] == near([expected])


@without_proof
def test_samples_follow_the_weights(case):
    draws = 4000
    counts = Counter(sample.string for sample in rnnwa.sample(case.model, draws, seed=1))
    assert all(case.weight(string) > 0 for string in counts)
    for string in SHORT:
        expected = draws * case.weight(string) / case.mass()
        assert abs(counts[string] - expected) <= 5 * math.sqrt(expected) + 2


@each_case(floating=True)
def test_best_strings_with_ties_in_order(case):
    expected = ranked(case, STRINGS)[:6]
    assert all(abs(case.mass(s)) < case.weight(expected[-1]) for s in STRINGS if len(s) == 7)
    best = case.model.best_strings(6)
    assert best.status == ("exhaustive" if case.floating else "proved")
    assert [found.string for found in best.results] == expected
    assert [float(found.weight) for found in best.results] == near(map(case.weight, expected))


@each_case(floating=True)
def test_best_strings_within_limits(case):
    expected = ranked(case, [s for s in STRINGS if s.startswith("b") and 3 <= len(s) <= 5])[:3]
    best = case.model.best_strings(3, prefix="b", min_len=3, max_len=5)
    assert best.status == ("exhaustive" if case.floating else "proved")
    assert [found.string for found in best.results] == expected


@each_case(floating=True)
def test_a_threshold_is_decided(case):
    top = float(case.weight(ranked(case, STRINGS)[0]))
    answers = [case.model.best_strings(threshold=top * factor).answer for factor in (0.999999, 1.000001)]
    assert answers == ["yes", "no"]


@every_case
def test_total_mass(case):
    result = case.model.consistency()
    assert encloses(result.lower, case.mass(), result.upper)
    assert result.upper - result.lower < 1e-3
    assert result.verdict in (("consistent", "unknown") if encloses(1, case.mass(), 1) else ("inconsistent",))


@every_case
def test_mass_by_length(case):
    lengths = rnnwa.mass_by_length(case.model)
    assert len(lengths.masses) >= 3
    for length, bounds in enumerate(lengths.masses[:6]):
        assert encloses(bounds.lower, sum(map(case.weight, all_strings("ab", length, length))), bounds.upper)
        assert bounds.upper - bounds.lower < 1e-6


@unsigned
@pytest.mark.parametrize("kept", [1, 2])
def test_decoders(case, kept):
    ended, running = Counter(), {"": 1}
    for _ in range(8):
        running, before = {}, running
        for prefix, probability in before.items():
            options = sorted(case.following(prefix).items(), key=lambda item: -float(item[1]))[:kept]
            for name, share in options:
                if share:
                    table, string = (ended, prefix) if name == "$" else (running, prefix + name)
                    table[string] = probability * share / sum(share for _, share in options)
    samples = rnnwa.sample(case.model, 200, seed=0, max_len=7, decoder=f"top-k:{kept}")
    assert {sample.string for sample in samples if sample.finished} <= set(ended)
    result = case.model.consistency(decoder=f"top-k:{kept}")
    least, unexplored = sum(ended.values()), sum(running.values())
    assert encloses(0, least, result.upper)
    assert encloses(result.lower, least + unexplored, math.inf)
    assert float(result.lower) >= least - 1e-6


@every_case
def test_the_first_difference_is_found(case):
    """The other model has the same weights on the first strings, if fractions can give them."""
    copied = SHORT[:4] if case.rational else []
    model = case.model
    arcs = [[f"_{s[:-1]}", s[-1], f"_{s}", 1] for s in SHORT[1:4]]
    final = {f"_{string}": str(model.exact_weight(string)) for string in copied} or {"_": 7}
    other = rnnwa.loads(f"kind: wfa\nalphabet: [a, b]\ninitial: {{_: 1}}\narcs: {arcs}\nfinal: {final}\n")
    if case.rational or model.kind != other.kind:
        result = rnnwa.equivalent(model, other)
        witness = next(string for string in STRINGS[len(copied) :] if case.weight(string))
        assert (result.equivalent, result.witness) == (False, witness)
        assert [float(result.weights[0])] == near([case.weight(witness)])
    else:
        with pytest.raises(rnnwa.InputError, match="not rational"):
            rnnwa.equivalent(model, other)


@each_case(floating=True)
def test_distance(case):
    strings = dict.fromkeys(STRINGS + all_strings("bc", 7))
    gaps = {s: abs((0 if "c" in s else case.weight(s)) - other_weight(s)) for s in strings}
    result = rnnwa.distance(case.model, rnnwa.loads(OTHER), samples=0, timeout=1)
    assert encloses(result.lower, max(gaps.values()), result.upper)
    assert [gaps[result.witness], result.upper] == [max(gaps.values()), pytest.approx(result.lower)]
    # Longer strings add at most their masses, which signs can make a few times larger.
    longer = 0.001 + 4 * sum(abs(case.mass(string + symbol)) for string in STRINGS[-128:] for symbol in "ab")
    variation, least = result.total_variation, sum(gaps.values()) / 2
    assert encloses(least - 0.01, real(variation.lower), least + longer)
    assert encloses(least, real(variation.upper), least + longer + 0.01)


@each_case(floating=True)
def test_extraction(case, monkeypatch):
    monkeypatch.setattr("rnnwa.algorithms.extraction.sources._WORK", 1e9)
    automaton, report = rnnwa.extract(case.model, 12)
    assert list(automaton.weights(SHORT).floats()) == pytest.approx(
        [float(case.weight(string)) for string in SHORT], abs=0.01
    )
    assert report.fidelity.median_error < 0.05
