"""Sums over epsilon cycles in doubles and in balls, against exact inverses."""

import random
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, fmpq, fmpq_mat

from rnnwa.numeric.arithmetic import ArcMatrix
from rnnwa.numeric.balls import Balls, DivergenceError, is_tight, rounded_star, star
from rnnwa.numeric.float_star import float_star
from rnnwa.numeric.numbers import Numbers

SIZE = 20


def cycle(seed, total, chords=2, signed=False):
    """A strongly connected matrix in each of whose rows the sizes add up to `total`."""
    rng, entries = random.Random(seed), {}
    for row in range(SIZE):
        shares = {
            column: rng.randint(1, 99) for column in [(row + 1) % SIZE, *rng.sample(range(SIZE), chords)]
        }
        for column, share in shares.items():
            sign = rng.choice([-1, 1]) if signed else 1
            entries[row, column] = sign * total * Fraction(share, sum(shares.values()))
    return entries


def arc_matrix(entries):
    rows, columns = np.array(list(entries)).T
    return ArcMatrix(SIZE, rows, columns, Numbers.of(list(entries.values())), "real")


def exact_sums(entries):
    system = fmpq_mat(np.identity(SIZE, int).tolist())
    for place, weight in entries.items():
        system[place] -= fmpq(*weight.as_integer_ratio())
    return system.inv().entries()


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("chords", [0, 3])
@pytest.mark.parametrize(
    "total", [Fraction(1, 10**30), Fraction(1, 3), *(1 - Fraction(1, 10**power) for power in (3, 9, 20, 100))]
)
def test_every_entry_is_enclosed_and_sharp(total, chords, signed):
    entries = cycle(chords, total, chords, signed)
    matrix, expected = arc_matrix(entries), exact_sums(entries)
    sums, rounded = star(matrix, 64), rounded_star(matrix)
    with Balls(4096):
        for place, (found, exact) in enumerate(zip(sums, expected, strict=True)):
            assert is_tight(found, 64)
            assert arb(found).overlaps(arb(exact))
            double = arb(float(rounded.mantissa[place])) * arb(2) ** int(rounded.exponent[place])
            assert abs(double - exact) <= abs(arb(exact)) * 2.0**-52


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("total", [Fraction(1), 1 + Fraction(1, 10**40), Fraction(3)])
def test_a_sum_that_does_not_converge_absolutely_is_refused(total, signed):
    with pytest.raises(DivergenceError):
        star(arc_matrix(cycle(0, total, signed=signed)), 64)


def test_doubles_alone_prove_the_largest_cycle():
    """With 1/1024 in every place, the sum is I + 1/(1024 - n)."""
    found = float_star(np.full((500, 500), 1 / 1024), np.zeros((500, 500)), 64)
    for place, exact in (((7, 7), 1 + Fraction(1, 524)), ((7, 8), Fraction(1, 524))):
        assert abs(Fraction(found.high[place]) + Fraction(found.low[place]) - exact) <= found.radius[place]
