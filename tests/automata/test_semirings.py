"""One suite of laws for every semiring, in exact rationals."""

import random
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq

from rnnwa.errors import InputError
from rnnwa.numeric.arithmetic import ArcMatrix
from rnnwa.numeric.balls import Balls, Rationals
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Numbers, object_array
from rnnwa.numeric.semirings import REAL, VITERBI

pytestmark = pytest.mark.parametrize("semiring", [REAL, VITERBI], ids=["real", "viterbi"])

START = np.zeros(1, np.int64)


def fractions(rng, count):
    return [Fraction(rng.randint(0, 9), rng.randint(30, 60)) for _ in range(count)]


def total(semiring, *terms):
    return semiring.sum_runs(Rationals(), object_array(terms), START)[0]


def test_the_sum_is_a_commutative_monoid_that_products_distribute_over(semiring):
    rng = random.Random(0)
    for _ in range(50):
        x, y, z = Rationals().weights(Numbers.of(fractions(rng, 3)))
        assert total(semiring, x, y) == total(semiring, y, x)
        assert total(semiring, total(semiring, x, y), z) == total(semiring, x, total(semiring, y, z))
        assert total(semiring, x, fmpq(0)) == x
        assert z * total(semiring, x, y) == total(semiring, z * x, z * y)
    assert (total(semiring, fmpq(1), fmpq(1)) == 1) == semiring.idempotent


def test_every_arithmetic_gives_the_same_sums(semiring):
    numbers, starts = Numbers.of(fractions(random.Random(1), 12)), np.array([0, 1, 5, 7])
    exact = semiring.sum_runs(Rationals(), Rationals().weights(numbers), starts)
    with Doubles() as doubles, Balls() as balls:
        rounded = semiring.sum_runs(doubles, doubles.weights(numbers), starts).floats()
        enclosed = semiring.sum_runs(balls, balls.weights(numbers), starts)
        logs = np.log(numbers.floats)
        runs = np.exp(semiring.log_sums_above(logs, starts))
        pair = np.exp(semiring.log_plus_above(logs[5:6], logs[6:7]))
        assert all(ball.overlaps(ball * 0 + value) for ball, value in zip(enclosed, exact, strict=True))
    assert rounded == pytest.approx(exact.astype(float), rel=1e-14)
    assert [*runs, *pair] == pytest.approx([*rounded, rounded[2]], rel=1e-12)


def test_the_star_solves_its_equation(semiring):
    entries = [weight + Fraction(1, 99) for weight in fractions(random.Random(2), 9)]
    matrix = ArcMatrix(3, *np.divmod(np.arange(9), 3), Numbers.of(entries), "real")
    step, star = (
        Rationals().weights(matrix.numbers).reshape(3, 3),
        semiring.star(Rationals(), matrix).reshape(3, 3),
    )
    for row, column in np.ndindex(3, 3):
        assert star[row, column] == total(semiring, fmpq(int(row == column)), *(step[row] * star[:, column]))


def test_a_loop_above_one_has_no_star(semiring):
    with pytest.raises(InputError):
        semiring.star(Rationals(), ArcMatrix(1, START, START, Numbers.of([Fraction(3, 2)]), "real"))
