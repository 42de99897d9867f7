"""Intervals hold the true value."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from flint import arb
from oracles import CELLS, model_from, random_network

from rnnwa.numeric import long_intervals as limbs
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.long_intervals import LongIntervals
from rnnwa.numeric.numbers import Numbers


@pytest.mark.parametrize("count", [2, 3, 4, 7, limbs.MOST_LIMBS])
def test_the_logistic_function_keeps_well_within_its_stated_error(count):
    rng = np.random.default_rng(count)
    points = np.concatenate(
        [rng.normal(size=150) * scale for scale in (1e-7, 1, 30)] + [[0, 255, -300, 1999]]
    )
    inputs = limbs.multiply(
        limbs.from_floats(points, count), limbs.from_floats(rng.uniform(0.9, 1, 1), count)
    )
    outputs = limbs.logistic(inputs)
    with Balls(600):
        for place in range(len(points)):
            x, y = (sum(arb(limb[place]) for limb in number) for number in (inputs, outputs))
            assert abs(1 / (1 + (-x).exp()) - y) < limbs.LOGISTIC_UNITS / 4 * limbs.unit(count)


@pytest.mark.parametrize("count", [2, 5])
def test_tables_that_two_threads_build_at_once_keep_their_precision(count, request):
    interval = sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(interval))
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(2) as pool:
        tables = list(pool.map(limbs._exp_tables.__wrapped__, [count] * 12))
    with Balls(600):
        for coarse, fine in tables:
            for table, bits in (coarse, 7), (fine, limbs.BITS):
                for place in range(1, 2**14, 509):
                    value = sum(arb(limb[place]) for limb in table)
                    assert abs(arb(-place * 2.0**-bits).exp() - value) < 16 * limbs.unit(count)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("count", [1, 2, 3, 6])
def test_every_neuron_and_probability_is_within_its_radius(cell, count):
    rng, bounded = random.Random(count), 0
    for _ in range(4):
        document = random_network(rng, [cell, rng.choice(CELLS)], 4, denominator=rng.choice([7, 1024]))
        document["layers"][0]["weights"] = [
            [w * Fraction(3, 2) for w in row] for row in document["layers"][0]["weights"]
        ]
        model, string = model_from(document), np.array(rng.choices([0, 1], k=6))
        with np.errstate(all="ignore"), Balls(600) as balls:
            quick, true = (
                (language := model.stepper(arithmetic)).run(language.start(), string)
                for arithmetic in (Intervals() if count == 1 else LongIntervals(count), balls)
            )
            pairs = [
                (a, b)
                for x, y in zip(quick.memories, true.memories, strict=True)
                for a, b in zip(x, y, strict=True)
            ]
            for interval, values in [*pairs, (quick.log_next, true.log_next)]:
                for place, value in enumerate(values[0]):
                    middle = sum(
                        arb(limb[0, place]) for limb in getattr(interval, "limbs", None) or [interval.middle]
                    )
                    radius = interval.radius[0, place]
                    assert not np.isfinite(radius) or abs(middle - value) <= arb(radius) + 2 * value.rad()
            if np.isfinite(quick.log_next.radius).all():
                bounded += 1
                assert "step" in str(document) or pairs[0][0].radius.max() < 1e-7 * limbs.grid(count - 2)
    assert bounded >= 3  # a radius that is infinite or NaN says nothing


@pytest.mark.parametrize("scale", ["real", "neglog", "log10"])
def test_weights_on_every_scale_lie_within_their_bounds(scale):
    values = [1, 0, -3, Fraction(1, 3), Fraction(1, 10**400), 1 + Fraction(1, 10**30), 10**300, -(10**300)]
    numbers = Numbers.of(values)
    with Intervals() as intervals, Balls(2000) as balls:
        bounds = intervals.weights(numbers, scale)
        for place, true in enumerate(balls.weights(numbers, scale)):
            lower, upper = bounds.lower[place], bounds.upper[place]
            assert bounds.may_be_negative[place] == (true < 0)
            if true > 0:
                assert arb(lower) <= true.log() <= arb(upper)
                assert abs(values[place]) > 1e299 or upper - lower < 1e-13 * max(1, abs(upper))
            else:
                assert lower == upper == -np.inf


@pytest.mark.parametrize("floor", [-np.inf, -2.0, 0.0])
def test_the_children_of_a_network_and_the_rest_hold_all_its_mass(floor):
    model, both = model_from(random_network(random.Random(0), ["lstm"], 3)), np.arange(2)
    with Intervals() as intervals, Balls() as balls:
        quick, true = model.stepper(intervals), model.stepper(balls)
        children = quick.children(quick.extend(quick.start(), both * 0, both), floor)
        masses = true.children(true.extend(true.start(), both * 0, both)).masses.reshape(2, 2)
        for place, (row, symbol) in enumerate(zip(children.rows, children.symbols, strict=True)):
            assert children.masses.lower[place] < masses[row, symbol].log() < children.masses.upper[place]
            masses[row, symbol] = arb(0)
        for row, left in enumerate(masses.sum(axis=1)):
            assert left == 0 or left.log() < children.rest.upper[row] < left.log() + 1e-9
