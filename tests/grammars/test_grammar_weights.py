"""Weights, prefix masses, samples, best strings and best derivations of grammars."""

import math
import random
import subprocess
import sys
from collections import Counter
from fractions import Fraction

import pytest
from grammar_oracles import by_iteration, derivations, model_of, random_grammar, tree_weight
from oracles import all_strings

import rnnwa

SHORT = all_strings("ab", 3)
HALF = Fraction(1, 2)


def near(values):
    return pytest.approx(values, rel=1e-10, abs=0)


@pytest.mark.parametrize("seed", range(20))
def test_exact_weights_are_sums_over_derivations(seed):
    rules = random_grammar(random.Random(seed), lengths=(1, 1, 2, 2, 3), total=Fraction(3))
    rules = [(left, "a" if len(right) == 1 and right.isupper() else right, w) for left, right, w in rules]
    model, strings = model_of(rules), all_strings("ab", 4)
    expected = [sum(derivations(rules, "S", string)) for string in strings]
    assert [model.exact_weight(string) for string in strings] == expected
    assert list(model.weights(strings).floats()) == near(list(map(float, expected)))


@pytest.mark.parametrize("seed", range(25))
def test_weights_and_next_symbols_with_empty_and_cyclic_rules(seed):
    rules = random_grammar(random.Random(seed))
    model, strings = model_of(rules), ["", "a", "b", "ab", "baa", "abab"]
    expected = [by_iteration(rules, string) for string in strings]
    assert list(model.weights(strings).floats()) == near(expected)
    assert [float(model.weight_bounds(string, 25)[0]) for string in strings] == near(expected)
    for prefix, weight in zip(strings[:4], expected, strict=False):
        masses = [weight, *(by_iteration(rules, prefix + symbol, prefix=True) for symbol in "ab")]
        if any(masses):
            found = model.next_symbols(prefix)
            assert [float(found.get(name, 0)) for name in "$ab"] == near([m / sum(masses) for m in masses])


@pytest.mark.parametrize("seed", range(25))
def test_best_derivations_and_their_trees(seed):
    rules = random_grammar(random.Random(seed))
    model, strings = model_of(rules), [*SHORT, "abab", "aabba"]
    expected = [by_iteration(rules, string, best=True) for string in strings]
    for string, weight, found in zip(strings, expected, model.parse(strings), strict=True):
        assert (found is None) == (weight == 0)
        if found:
            own, derived = tree_weight(rules, found.tree)
            assert (found.tree.label, derived) == ("S", string)
            assert [float(own), float(found.weight)] == near([weight] * 2)
    best = model.best_strings(3, best_path=True, max_len=3)
    assert best.status == "proved"
    heaviest = sorted(filter(None, expected[: len(SHORT)]), reverse=True)[:3]
    assert [float(found.weight) for found in best.results] == near(heaviest)
    longest = model.best_strings(best_path=True, min_len=3, max_len=3).results
    assert max((float(found.weight) for found in longest), default=0) == near(max(expected[7:15]))


@pytest.mark.parametrize("seed", range(15))
def test_best_strings_and_samples(seed):
    rules = random_grammar(random.Random(seed), total=Fraction(3, 5))
    model, strings = model_of(rules), all_strings("ab", 7)
    weights = dict(zip(strings, model.weights(strings).floats(), strict=True))
    best = model.best_strings(3, max_len=7)
    assert best.status == "proved"
    heaviest = sorted(filter(None, weights.values()), reverse=True)[:3]
    assert [float(found.weight) for found in best.results] == near(heaviest)
    long = sorted((weight for string, weight in weights.items() if weight and len(string) >= 4), reverse=True)
    best = model.best_strings(3, min_len=4, max_len=7)
    assert (best.status, [float(found.weight) for found in best.results]) == ("proved", near(long[:3]))
    if total := by_iteration(rules, "", prefix=True):
        counts = Counter(sample.string for sample in model.sample(3000, seed=seed))
        for string in SHORT:
            expected = 3000 * weights[string] / total
            assert abs(counts[string] - expected) <= 5 * math.sqrt(expected) + 2 * bool(expected)


def test_long_strings_do_not_underflow():
    n, tiny = 150, Fraction(1, 10**9)
    trees = model_of([("S", "SS", tiny), ("S", "a", HALF)])
    expected = math.log(math.comb(2 * n - 2, n - 1) // n) + (n - 1) * math.log(tiny) + n * math.log(HALF)
    assert trees.weight("a" * n).log == pytest.approx(expected, rel=1e-13)
    assert trees.parse(["a" * n])[0].weight.log == pytest.approx((n - 1) * math.log(tiny) - n * math.log(2))


@pytest.mark.parametrize("word", ["1e-30", "1e30"])
def test_a_chart_is_rescaled_and_stays_in_plain_doubles(word, monkeypatch):
    monkeypatch.setattr("rnnwa.grammars.chart._Extended.zeros", None)
    model = model_of([("S", "SS", "1e-3"), ("S", "a", word), ("S", "bS", word)])
    log, n = math.log(float(word)), 40
    tree = n * log - 3 * (n - 1) * math.log(10)
    shapes = math.log(math.comb(2 * n - 2, n - 1) // n)
    strings = ["a" * n, "b" * (n - 1) + "a"]
    assert [w.log for w in model.weights(strings)] == pytest.approx([tree + shapes, n * log], rel=1e-13)
    first, second = model.parse(strings)
    assert [first.weight.log, second.weight.log] == pytest.approx([tree, n * log], rel=1e-13)
    assert str(second.tree) == "(S b " * (n - 1) + "(S a" + ")" * n


def test_a_light_nonterminal_is_not_lost_beside_a_heavy_one():
    rules = [("S", "Ab", 1), ("S", "B", 1), ("A", "aA", "1e-5"), ("A", "", 1), ("B", "Ba", 1), ("B", "", 1)]
    model, string = model_of(rules), "a" * 1100 + "b"
    assert model.weight(string).log == pytest.approx(-5500 * math.log(10), rel=1e-13)
    assert str(model.parse([string])[0].tree) == "(S " + "(A a " * 1100 + "(A)" + ")" * 1100 + " b)"


def test_a_run_that_is_cut_off_gives_its_prefix():
    samples = model_of([("S", "abS", "0.999999"), ("S", "", "1e-6")]).sample(5, seed=0, max_len=5)
    assert {(sample.string, sample.finished) for sample in samples} == {("ababa", False)}


def test_a_best_string_is_proved_where_the_mass_diverges():
    model = model_of([("S", "aS", "0.7"), ("S", "bS", "0.6"), ("S", "b", 1)])
    assert model.consistency().verdict == "divergent"
    best = model.best_strings(3)
    assert (best.status, [found.string for found in best.results]) == ("proved", ["b", "ab", "bb"])


@pytest.mark.parametrize("options", [{"match": "a+"}, {"among": ["a", "aa"]}])
def test_a_best_derivation_matches_a_pattern_where_sums_diverge(options):
    model = model_of([("S", "S", 1), ("S", "", HALF), ("S", "a", "1/4")])
    best = model.best_strings(2, best_path=True, **options)
    assert (best.status, [(f.string, float(f.weight)) for f in best.results]) == ("proved", [("a", 0.25)])


def test_a_finite_set_is_summed_where_the_mass_diverges():
    model = model_of([("S", "aS", "0.7"), ("S", "bS", "0.6"), ("S", "b", 1)])
    for options, expected in [
        ({"max_len": 3}, "3.99"),
        ({"among": ["ab", "ba", "bb"]}, "1.3"),
        ({"match": "a.{0,2}", "prefix": "ab", "min_len": 3}, "0.42"),
        ({"match": "a{1,9}"}, "0"),
    ]:
        mass = model.mass(**options)
        assert mass.lower <= Fraction(expected) <= mass.upper < float(expected) + 1e-11
    with pytest.raises(rnnwa.InputError, match="infinite"):
        model.mass(match="a*b")


def test_a_bonus_for_each_symbol():
    model = model_of([("S", "SS", "1/5"), ("S", "a", "1/2"), ("S", "b", "1/4")])
    other = rnnwa.loads("kind: wfa\ninitial: [1]\ntransitions: {a: [[1/4]], b: [[3/4]]}\nfinal: [1]")
    weights = {
        s: float(model.weight(s)) * float(other.weight(s)) * math.exp(len(s) / 2)
        for s in all_strings("ab", 5)
    }
    best = model.best_strings(3, times=other, bonus="1/2")
    assert best.status == "proved"
    assert [float(found.weight) for found in best.results] == near(sorted(weights.values())[:-4:-1])


def test_ever_heavier_strings_have_a_best_only_within_a_length():
    model = model_of([("S", "SS", 2), ("S", "a", 1)])
    for best_path in (False, True):
        best = model.best_strings(max_len=4, best_path=best_path)
        assert (best.status, best.results[0].string, best.all_lengths) == ("proved", "aaaa", False)
    with pytest.raises(rnnwa.InputError, match="mass of 'S' is infinite"):
        model.next_symbols("a")


@pytest.mark.parametrize(
    "rules",
    [
        [("S", "S", 1), ("S", "a", 1)],
        [("S", "SS", 1), ("S", "", 1), ("S", "a", 1)],
        [("S", "SS", HALF), ("S", "", HALF), ("S", "a", 1)],
    ],
)
def test_a_string_with_no_finite_weight_is_an_error(rules):
    with pytest.raises(rnnwa.InputError, match=r"'S'.* finite"):
        model_of(rules).weight("a")


def test_a_unary_cycle_of_nearly_1_keeps_its_digits():
    assert float(model_of([("S", "A", "1 - 1e-40"), ("A", "S", 1), ("S", "a", 1)]).weight("a")) == near(1e40)


def test_closed_forms():
    model = model_of([("S", "SS", "1/4"), ("S", "", "1/4"), ("S", "a", HALF)])
    assert str(model.exact_weight("")) == "2 - sqrt(3)"
    assert float(model.exact_weight("a")) == near(3**-0.5)
    assert model_of([("S", "SS", "1/4"), ("S", "", "3/4"), ("S", "a", HALF)]).exact_weight("a") == 1
    text = "kind: grammar\nparameters: {p: 0}\nrules: [[S, [S], p], [S, [a, N], 1], [N, [], 1], [N, [N], p]]"
    formula = rnnwa.loads(text).exact_weight("a", symbolic=True)
    assert formula.subs(dict.fromkeys(formula.free_symbols, HALF)) == 4


def test_a_plain_eval_loads_no_heavy_library():
    code = (
        "import rnnwa, sys; rnnwa.loads(rnnwa.example('binary-trees')).weight('aaa');"
        "print(*{'flint', 'scipy', 'sympy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
