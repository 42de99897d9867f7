"""What docs/proofs.md assumes of floating point holds on this machine."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest

from rnnwa.numeric.rounding import LIBRARY_ULPS, SINGLE_UNIT, UNIT

RANDOM = np.random.default_rng(0)
SIGNED = np.concatenate([RANDOM.uniform(-700, 700, 200), RANDOM.normal(size=200)])
SIGNED = np.concatenate([SIGNED, RANDOM.normal(size=200) * 10.0 ** RANDOM.integers(-300, 0, 200)])
POSITIVE = np.concatenate([np.exp(SIGNED), 1 + RANDOM.normal(size=200) * 1e-9])


@pytest.mark.parametrize(("kind", "unit"), [(np.float64, UNIT), (np.float32, SINGLE_UNIT)])
def test_sums_round_to_nearest_and_underflow_gradually(kind, unit):
    halves = np.array([0.5, 1, 1.5, 3], kind) * kind(unit)
    assert ((kind(1) + halves - kind(1)) / kind(unit)).tolist() == [0, 0, 2, 4]
    assert (np.full(8, np.finfo(kind).tiny, kind) / kind(4) > 0).all()


@pytest.mark.parametrize(
    ("function", "truth", "points"),
    [
        (np.exp, mpmath.exp, SIGNED),
        (np.exp2, lambda x: 2**x, SIGNED),
        (np.expm1, mpmath.expm1, SIGNED),
        (np.tanh, mpmath.tanh, SIGNED),
        (np.log, mpmath.log, POSITIVE),
        (np.log2, lambda x: mpmath.log(x, 2), POSITIVE),
        (np.log1p, mpmath.log1p, POSITIVE),
        (np.vectorize(math.exp), mpmath.exp, SIGNED),
        (np.vectorize(math.log), mpmath.log, POSITIVE),
        (np.vectorize(lambda x: 2 ** float(x)), lambda x: 2**x, SIGNED),
    ],
)
def test_library_functions_are_within_their_units_in_the_last_place(function, truth, points):
    with mpmath.workdps(40):
        for point, value in zip(points.tolist(), function(points).tolist(), strict=True):
            assert abs(truth(mpmath.mpf(point)) - value) <= LIBRARY_ULPS * math.ulp(value)


def test_exp_in_single_precision_is_within_its_units_in_the_last_place():
    points = np.linspace(-87, 21, 100_001).astype(np.float32)
    values = np.exp(points)
    assert (np.abs(values - np.exp(points.astype(np.float64))) <= LIBRARY_ULPS * np.spacing(values)).all()


def test_logaddexp_is_off_by_at_most_16_units_times_1_plus_its_size():
    shares = RANDOM.uniform(size=200)  # their sums are 1, so that the logarithm cancels
    first = np.concatenate([SIGNED, SIGNED, SIGNED * 1e12, np.log(shares)])
    second = np.concatenate([SIGNED[::-1], SIGNED + 0.5, SIGNED * 1e12 - 3, np.log1p(-shares)])
    with mpmath.workdps(60):
        for x, y, value in zip(first.tolist(), second.tolist(), np.logaddexp(first, second), strict=True):
            assert abs(mpmath.log(mpmath.exp(x) + mpmath.exp(y)) - value) <= 16 * UNIT * (1 + abs(value))


@pytest.mark.parametrize(("kind", "unit"), [(np.float64, UNIT), (np.float32, SINGLE_UNIT)])
@pytest.mark.parametrize("terms", [3, 256])
def test_each_entry_of_a_matrix_product_is_as_good_as_its_own_roundings(kind, unit, terms):
    """Rows of very different sizes would expose Strassen's method, and short sums a reduced precision."""
    left, right = (
        (RANDOM.normal(size=(256, terms)) * 2.0 ** RANDOM.integers(-30, 30, (256, 1))) for _ in "lr"
    )
    left, right = left.astype(kind), right.astype(kind)
    product = left @ right.T
    for row, column in RANDOM.integers(0, 256, (40, 2)):
        pairs = zip(left[row].tolist(), right[column].tolist(), strict=True)
        exact = [Fraction(x) * Fraction(y) for x, y in pairs]
        allowed = Fraction(terms * unit / (1 - terms * unit)) * sum(map(abs, exact))
        assert abs(Fraction(float(product[row, column])) - sum(exact)) <= allowed
