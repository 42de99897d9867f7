"""The bound on the chance of ending, which lets a search see past a leak."""

import random
from decimal import Decimal

import mpmath
import pytest
from oracles import model_from, random_network
from small_networks import EXAMPLES, FIBONACCI, RESET, network

from rnnwa.budget import Budget
from rnnwa.recurrent.consistency.leaks import ending_bound
from rnnwa.recurrent.consistency.polynomial import least_period


@pytest.mark.parametrize("length", [0, 2, 8])
def test_along_a_ray(length):
    bound = ending_bound(network(FIBONACCI, {"a": [1, 0]}, {"a": [1, 0]}), (0,) * length, Budget())
    with mpmath.workdps(120):
        leads = [mpmath.fib(time) - 1 for time in range(3 + length, 30)]
        chance = 1 - mpmath.fprod(1 / (1 + mpmath.exp(-lead)) for lead in leads)
        assert chance <= mpmath.mpf(str(bound)) <= chance * 1.001 + 1e-20


def test_it_depends_on_the_prefix():
    far, back = (ending_bound(RESET, (0,) * 20 + (1,) * returns, Budget()) for returns in (0, 20))
    assert far < Decimal("1e-8") < Decimal("0.8") < back < 1


@pytest.mark.parametrize("name", [name for name in EXAMPLES if EXAMPLES[name][2] == "consistent"])
def test_a_consistent_network_is_sure_to_end(name):
    assert ending_bound(EXAMPLES[name][3], (0,) * 12, Budget()) == 1


def test_nothing_is_claimed_without_time_or_of_a_bounded_network():
    assert ending_bound(RESET, (0,) * 20, Budget(0)) == 1
    assert ending_bound(model_from(random_network(random.Random(0), ["lstm"])), (0,), Budget()) == 1


def test_least_period_against_brute_force():
    rng = random.Random(0)
    for _ in range(500):
        items = (rng.choices("ab", k=rng.randint(1, 4)) * 4)[: rng.randint(0, 12)] + rng.choice([[], ["a"]])
        periods = [p for p in range(1, len(items) // 2 + 1) if items[p:] == items[:-p]]
        assert least_period(items) == min(periods, default=None)
