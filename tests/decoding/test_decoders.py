"""What a decoder keeps, in doubles, within bounds and exactly."""

import random
from fractions import Fraction

import numpy as np
import pytest

from rnnwa.algorithms.decoders import Decoder
from rnnwa.errors import InputError

RULES = ["greedy", "top-k:2", "top-k:3", "nucleus:1/2", "nucleus:0.75", "nucleus:1"]


@pytest.mark.parametrize(
    ("rule", "probabilities", "kept"),
    [
        ("greedy", [4, 4, 0, 0], [0]),
        ("greedy", [4, 0, 0, 4], [3]),
        ("top-k:3", [5, 0, 0, 3], [0, 3]),
        ("top-k:2", [2, 2, 2, 2], [0, 3]),
        ("nucleus:0.5", [4, 2, 1, 1], [0]),
        ("nucleus:0.51", [4, 2, 1, 1], [0, 1]),
        ("nucleus:7/8", [4, 2, 1, 1], [0, 1, 3]),
    ],
)
def test_ties_go_to_the_end_marker_and_then_to_the_alphabet(rule, probabilities, kept):
    decoder = Decoder.parse(rule)
    assert np.flatnonzero(decoder.keeps(np.array([probabilities]) / 8)).tolist() == kept
    assert sorted(decoder.keeps_exactly([p or None for p in probabilities], probabilities)) == kept


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("symbols", [4, 40])
def test_bounds_bracket_what_is_kept(rule, symbols):
    rng, decoder = random.Random(1), Decoder.parse(rule)
    for _ in range(100):
        odds = [rng.randint(0, symbols) for _ in range(symbols)] + [1]
        kept = np.isin(range(symbols + 1), decoder.keeps_exactly([value or None for value in odds], odds))
        middle = np.array([[float(Fraction(value, sum(odds))) for value in odds]])
        widths = np.array([[rng.choice([1e-12, 1e-12, 1e-3, 1 / symbols]) for _ in odds] for _ in range(2)])
        surely, possibly = decoder.keeps_within(middle - widths[0], middle + widths[1])
        assert (surely[0] <= kept).all() and (kept <= possibly[0]).all()


@pytest.mark.parametrize(
    "text",
    [
        "",
        "beam",
        "greedy:1",
        "top-k",
        "top-k:0",
        "top-k:1.5",
        "nucleus:0",
        "nucleus:1.1",
        "nucleus:x",
        "top-k:9^9^9",
    ],
)
def test_a_bad_decoder_is_refused(text):
    with pytest.raises(InputError, match="not a decoder"):
        Decoder.parse(text)


@pytest.mark.parametrize("text", ["greedy", "top-k:3", "nucleus:1/2", "nucleus:0.9", "nucleus:1"])
def test_a_choice_that_errors_leave_in_no_doubt_is_the_exact_one(text):
    rng, decoder = np.random.default_rng(1), Decoder.parse(text)
    odds = rng.integers(0, 9, (400, 5)) + np.eye(1, 5, dtype=int)
    rounded = odds / odds.sum(axis=1, keepdims=True) * (1 + rng.uniform(-1e-12, 1e-12, odds.shape))
    kept, doubted = decoder.keeps_despite(rounded, 2e-12 * rounded)
    assert doubted.mean() < 0.5
    for row, mask in zip(odds[~doubted].tolist(), kept[~doubted], strict=True):
        assert sorted(decoder.keeps_exactly([x or None for x in row], row)) == np.flatnonzero(mask).tolist()
