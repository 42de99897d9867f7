"""`Weight` against Fractions."""

import math
import operator
import random
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np
import pytest

from rnnwa import Weight

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
OPERATIONS = [operator.add, operator.sub, operator.mul, operator.truediv]
EXACT = Context(prec=20_000)


def exact(number):
    if isinstance(number, Weight):
        return Fraction(number.mantissa) * Fraction(2) ** number.exponent
    return Fraction(int(number)) if isinstance(number, np.integer) else Fraction(*number.as_integer_ratio())


def weights():
    draw = random.Random(0)
    exponents = [0, 1, -1, 53, 60, -1074, -1100, 1030, -5000, 5000]
    drawn = [Weight.of(draw.uniform(-1, 1), exponent) for exponent in exponents]
    return [*drawn, *map(Weight.of, [0, 0.1, 0.5, -3, 2.0**53]), Weight.of(0.5, -5000)]


def numbers_near(weight):
    value = exact(weight)
    decimal = EXACT.divide(value.numerator, value.denominator)
    yield from [value, value * (1 + Fraction(1, 3**70)), math.floor(value), math.floor(value) + 1]
    yield from [decimal, Context(prec=60).plus(decimal), Context(prec=5).plus(decimal), Decimal("0e-99")]
    yield from [
        0.1,
        np.float32(0.1),
        np.float64(0.5),
        np.longdouble(1) / 10,
        np.int64(2**53 + 1),
        np.uint8(0),
    ]
    yield from weights()


@pytest.mark.parametrize("weight", weights())
def test_comparison_and_hash_are_exact_from_both_sides(weight):
    assert hash(weight) == hash(exact(weight))
    for number in numbers_near(weight):
        one, other = exact(weight), exact(number)
        for holds in COMPARISONS:
            assert (holds(weight, number), holds(number, weight)) == (holds(one, other), holds(other, one))


@pytest.mark.parametrize("kind", [float, Decimal, np.float32, np.longdouble])
@pytest.mark.parametrize("text", ["inf", "-inf", "nan"])
def test_infinity_and_nan_compare_as_with_any_finite_number(kind, text):
    for weight in (Weight.of(0), Weight.of(1, 10**30), Weight.of(-1, 10**30)):
        for holds in COMPARISONS:
            assert holds(weight, kind(text)) == holds(1.0, float(text))
            with np.errstate(invalid="ignore"):  # NumPy 2.0 warns of its own NaN beside any object
                assert holds(kind(text), weight) == holds(float(text), 1.0)


def test_vast_exponents_are_not_multiplied_out():
    tiny = Weight.of(1, -(10**15))  # 10^15 log10(2) is 301029995663981.1952...
    assert Decimal("6.37e-301029995663982") < tiny < Decimal("6.38e-301029995663982")
    assert 0 < tiny < Fraction(1, 10**400)
    assert float(tiny / Decimal("1e-301029995663982")) == pytest.approx(10 ** (1 - 0.19521373889472))
    assert tiny + 1 == 1
    assert hash(tiny) == pow(2, -(10**15), 2**61 - 1)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_arithmetic_is_correctly_rounded(operation):
    others = [*weights(), 3, 0.1, Fraction(3, 8), Decimal("0.25"), np.float32(0.1), np.int64(7)]
    for weight in weights():
        for pair in [pair for other in others for pair in [(weight, other), (other, weight)]]:
            if operation is operator.truediv and not pair[1]:
                with pytest.raises(ZeroDivisionError):
                    operation(*pair)
                continue
            right = Weight.from_ratio(*operation(*map(exact, pair)).as_integer_ratio())
            assert vars(operation(*pair)) == vars(right)


def test_sums_products_and_signs():
    tiny = Weight.of(0.75, -2000)
    assert sum([tiny] * 4) == Fraction(3, 2**2000)
    assert math.prod([tiny, -tiny]) == -Fraction(9, 2**4004)
    assert abs(-tiny) == +tiny
    assert (tiny * math.inf, 1 - tiny * -math.inf, tiny / math.inf) == (math.inf, math.inf, 0)
    assert f"{tiny:.3g}" == "6.53e-603"
    assert tiny != "text"
    with pytest.raises(TypeError):
        tiny + "text"
