"""Intervals hold the true value, and the assumptions that they rest on are true here."""

import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from flint import arb
from oracles import CELLS, model_from, random_network

from rnnwa.numeric import limbs
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.intervals import LIBRARY_ULPS, Intervals
from rnnwa.numeric.long_intervals import LongIntervals


@pytest.mark.parametrize(
    ("function", "truth", "low", "high"),
    [
        (np.exp, mpmath.exp, -700, 700),
        (np.exp, mpmath.exp, -2, 2),
        (np.expm1, mpmath.expm1, -1e-3, 1e-3),
        (np.exp2, lambda x: 2**x, -1, 1),
        (np.tanh, mpmath.tanh, -20, 20),
        (np.tanh, mpmath.tanh, -0.5, 0.5),
        (np.log, mpmath.log, 0.5, 2),
        (np.log, mpmath.log, 1, 1e6),
    ],
)
def test_the_library_functions_are_as_good_as_assumed(function, truth, low, high):
    points = np.random.default_rng(1).uniform(low, high, 2000)
    with mpmath.workdps(40):
        for point, value in zip(points.tolist(), function(points).tolist(), strict=True):
            assert abs(truth(mpmath.mpf(point)) - value) <= LIBRARY_ULPS * np.spacing(abs(value))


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
