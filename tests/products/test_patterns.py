"""Patterns against Python's `re`, and random models under them against brute force."""

import itertools
import random
import re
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
)

import rnnwa
from rnnwa import limits
from rnnwa.alphabet import Alphabet, Strings, TokenAlphabet
from rnnwa.api.products import pattern_of, product_of
from rnnwa.budget import Budget
from rnnwa.products.model import Matches

PLAIN = ["a", "b", ".", "[ab]", "[^a]", ""]
RICH = [*PLAIN, r"\w", r"\W", r"\d", r"[\W\d]", r"\s", "É", "^", "$", r"\b", r"\B", r"\A", r"\Z"]
RICH += ["(?<=a)", "(?<!b.)", r"(?<=\ba)"]
GROUPS = ["(%s)*", "(%s)+?", "(%s)?", "(%s){2}", "(%s){1,3}", "(%s){2,}", "(?=%s)", "(?!%s)"]
FLAGS = ["(?i:%s)", "(?s:%s)", "(?m:%s)", "(?a:%s)"]


def random_regex(rng, atoms=PLAIN, groups=GROUPS, depth=3):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(atoms)
    one, other = (random_regex(rng, atoms, groups, depth - 1) for _ in range(2))
    return rng.choice([one + other, one + other, f"({one}|{other})", rng.choice(groups) % one, one + ".*"])


def assert_as_re(regex, alphabet, longest):
    lengths = range(longest + 1)
    strings = [string for n in lengths for string in itertools.product(range(len(alphabet)), repeat=n)]
    expected = [bool(re.fullmatch(regex, alphabet.join(string))) for string in strings]
    assert pattern_of(alphabet, Budget(), match=regex).matches(Strings.of(strings)).tolist() == expected, (
        regex
    )


@pytest.mark.parametrize(
    "alphabet",
    [Alphabet.of("abé٣\n"), Alphabet.of(["a", "ab", "é.", "b"], " "), Alphabet.of(["a", "ab", " b"], "")],
    ids=["characters", "words", "pieces"],
)
def test_a_pattern_means_what_it_does_in_python(alphabet):
    rng = random.Random(0)
    for _ in range(120):
        assert_as_re(random_regex(rng, RICH, GROUPS + FLAGS), alphabet, 4)


@pytest.mark.parametrize("regex", ["a.?", r"\w+", "(?s).*€.*", "[^é]\ufffd+", r"(?i)É\b.*"])
def test_tokens_may_split_a_character(regex):
    pieces = (b" a", b"\xc3", b"\xa9", b"\xe2\x82", b"\xaca", "é".encode(), b"\xe0", b"")
    names = tuple(map(str, range(len(pieces))))
    assert_as_re(regex, TokenAlphabet(names, "", pieces, (b"a", *pieces[1:]), str.split), 4)


def test_states_that_no_symbols_complete_are_dropped():
    words = Alphabet.of(["one", "two"])
    assert pattern_of(words, Budget(), match=".*wot.*").size == 0
    pattern = pattern_of(words, Budget(), match=r".*\btwo\b.*")
    assert pattern.size == 2
    assert [pattern.universal[pattern.after(prefix)][0] for prefix in [(), (0,), (0, 1)]] == [0, 0, 1]


@pytest.mark.parametrize(
    ("regex", "message"),
    [
        (r"(a+)b\1", "no backreference"),
        ("(a)?(?(1)b)", "no backreference"),
        ("a++", "possessive"),
        ("(a", "position 0"),
        ("(?<=a*)b", "fixed-width"),
        ("a{99999999999}", "not a regular expression"),
        ("(" * 2000 + ")" * 2000, "nested too deeply"),
        (".*a.{7}", "limit of 100 states"),
        (".*a.{40}", "limit of 0.2 seconds"),
    ],
    ids=range(9),
)
def test_refusals(regex, message, monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_STATES", 100)
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.2)
    with pytest.raises(rnnwa.InputError, match=message):
        pattern_of(Alphabet.of("ab"), Budget(), match=regex)


def ranked(weights, top):
    """Equal weights keep their order. Those that agree to 40 digits are equal."""
    with mpmath.workdps(40):
        keys = {text: weight if isinstance(weight, Fraction) else +weight for text, weight in weights.items()}
        return sorted((text for text in keys if keys[text]), key=lambda text: -keys[text])[:top]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("feature", ["plain", "epsilons", "failures", "costs", "signed"])
def test_the_best_matches_of_an_automaton(feature, lazy):
    rng = random.Random(feature)
    for _ in range(12):
        document = random_automaton(rng, **{} if feature == "plain" else {feature: True})
        core, prefix, least = model_from(document), rng.choice(["", "", "a"]), rng.randrange(3)
        regex, among = random_regex(rng), rng.choice([None, rng.sample(all_strings("ab", 5), 25)])
        pattern = pattern_of(core.alphabet, Budget(), match=regex, among=among)
        model = rnnwa.Model(Matches(core, pattern) if lazy else core.matching(pattern, Budget()))
        texts = [text for text in all_strings("ab", 5, least) if text.startswith(prefix)]
        texts = [text for text in texts if re.fullmatch(regex, text) and (among is None or text in among)]
        weights = {text: automaton_weight(document, text) for text in texts}
        best = model.best_strings(4, min_len=least, max_len=5, prefix=prefix)
        assert (best.status, [found.string for found in best.results]) == ("proved", ranked(weights, 4))
        assert [float(found.weight) for found in best.results] == pytest.approx(
            [float(weights[found.string]) for found in best.results]
        )


def test_the_best_matches_of_a_network():
    rng = random.Random(0)
    for cell in ["relu", "tanh", "lstm", "step"] * 2:
        document, regex = random_network(rng, [cell]), random_regex(rng)
        model = rnnwa.Model(product_of(model_from(document), Budget(), match=regex))
        texts = [text for text in all_strings("ab", 4) if re.fullmatch(regex, text)]
        best = model.best_strings(3, max_len=4)
        expected = ranked({text: network_weight(document, text) for text in texts}, 3)
        assert (best.status, [found.string for found in best.results]) == ("proved", expected)


UNIFORM = {"kind": "wfa", "initial": [1], "transitions": {a: [[0.3]] for a in "abc"}, "final": [0.1]}


@pytest.mark.parametrize("lazy", [False, True])
def test_prefixes_that_tie_in_the_model_may_differ_in_the_pattern(lazy):
    core = model_from(UNIFORM | {"alphabet": list("abc")})
    pattern = pattern_of(core.alphabet, Budget(), match=".*cb.*bc")
    model = rnnwa.Model(Matches(core, pattern) if lazy else core.matching(pattern, Budget()))
    best = model.best_strings(min_len=30, max_len=30)
    assert (best.status, best.results[0].string) == ("proved", "a" * 26 + "cbbc")


def test_a_string_that_is_ruled_out_does_not_reach_a_threshold_of_zero():
    model = rnnwa.Model(product_of(rnnwa.loads(rnnwa.example("a-star-b")).core, Budget(), match="bba"))
    assert model.best_strings(threshold=0).answer == "yes"
    assert model.best_strings(threshold=0, max_len=2).answer == "no"
    assert model.best_strings(threshold=0, prefix="a").answer == "no"


def test_a_long_list_of_choices():
    rng = np.random.default_rng(0)
    choices = ["".join(row) for row in rng.choice(list("ab"), (100_000, 20)).tolist()] + ["a" * 25 + "b"]
    model = rnnwa.Model(product_of(rnnwa.loads(rnnwa.example("a-star-b")).core, Budget(), among=choices))
    expected = [text for text in ("a" * 19 + "b", "a" * 25 + "b") if text in choices]
    assert [found.string for found in model.best_strings(5).results] == expected


def test_a_choice_with_an_unknown_symbol_is_located(tmp_path):
    (file := tmp_path / "choices.txt").write_text("ab\naxb\n")
    core = rnnwa.loads(rnnwa.example("a-star-b")).core
    with pytest.raises(rnnwa.InputError, match=r"choices\.txt:2: the symbol 'x'"):
        product_of(core, Budget(), among=file)
    model = rnnwa.Model(product_of(core, Budget(), among=file, unknown="zero"))
    assert [found.string for found in model.best_strings(5).results] == ["ab"]
