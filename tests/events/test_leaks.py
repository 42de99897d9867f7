"""`mass` on a network that leaks, against the closed form of its weights."""

import math
import re
from decimal import Decimal

import pytest

import rnnwa

# At step t it stops with odds of e^-(2t+2), and otherwise picks each letter alike.
LEAKY = """
kind: rnn
alphabet: [a, b]
weights: [[1, 0, 0], [3, 1, 0], [0, 0, 1]]
input: {$: [0, 0, 1], a: [0, 0, 1], b: [0, 0, 1]}
prediction: {$: [0, 1, -1], a: [0, 0, 1], b: [0, 0, 1]}
"""


def mass_of_length(length, letters):
    stops = [1 / (1 + letters * math.exp(2 * step + 2)) for step in range(length + 1)]
    return math.prod(1 - stop for stop in stops[:-1]) * stops[-1]


@pytest.mark.parametrize(
    "options",
    [
        {"match": "a+"},
        {"match": "(aa)*"},
        {"prefix": "aa"},
        {"min_len": 2},
        {"match": "a(aa)*", "min_len": 2},
    ],
)
def test_the_bounds_meet_though_most_runs_never_end(options):
    mass = rnnwa.loads(rnnwa.example("never-halts")).mass(**options, digits=9)
    shortest = max(options.get("min_len", 0), len(options.get("prefix", "")))
    lengths = [n for n in range(shortest, 40) if re.fullmatch(options.get("match", ".*"), "a" * n)]
    truth = math.fsum(mass_of_length(length, 1) for length in lengths)
    assert not mass.reason
    assert mass.upper - mass.lower < mass.upper * Decimal("2e-9")
    assert float(mass.lower) * (1 - 1e-14) <= truth <= float(mass.upper) * (1 + 1e-14)


@pytest.mark.parametrize(
    ("options", "share"),
    [
        ({"prefix": "ab"}, lambda n: (n >= 2) / 4),
        ({"match": ".*a"}, lambda n: (n >= 1) / 2),
        ({"match": ".*b.*", "prefix": "a"}, lambda n: (n >= 1) * (0.5 - 0.5**n)),
    ],
)
def test_runs_also_leak_outside_the_event(options, share, monkeypatch):
    model, total = rnnwa.loads(LEAKY), Decimal(math.fsum(mass_of_length(length, 2) for length in range(40)))
    known = rnnwa.Consistency(
        "inconsistent", total - Decimal("1e-15"), total + Decimal("1e-15"), method="given"
    )
    monkeypatch.setattr(type(model.core), "total_mass", lambda *_: known)
    mass = model.mass(**options, digits=5, timeout=10)
    truth = math.fsum(mass_of_length(length, 2) * share(length) for length in range(40))
    assert not mass.reason
    assert float(mass.lower) <= truth <= float(mass.upper) <= float(mass.lower) * (1 + 2e-5)
