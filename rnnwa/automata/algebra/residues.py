"""Rationals modulo random primes, where they keep one size, and the way back."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from flint import fmpq, fmpz

from rnnwa.automata.algebra.linear import Linear
from rnnwa.indices import Indices

_CANDIDATES = 200


@dataclass(frozen=True, eq=False)
class Residues:
    prime: int
    initial: Indices
    weights: Indices
    final: Indices


def primes(bits: int, rng: np.random.Generator) -> Iterator[int]:
    while True:
        if fmpz(number := int(rng.integers(2 ** (bits - 1), 2**bits))).is_prime():
            yield number


def residues(linear: Linear, bits: int, rng: np.random.Generator) -> Residues:
    """Modulo a prime of `bits` bits, at most 62, that divides no denominator.

    If none is found, all are 0. That proves nothing, like the residues modulo any other unlucky prime.
    """
    numbers = np.concatenate([linear.initial, linear.weights, linear.final]).tolist()
    denominators = [int(number.q) for number in numbers]
    different = set(denominators)
    inverses = dict.fromkeys(different, 0)
    for prime in islice(primes(bits, rng), _CANDIDATES):
        if all(denominator % prime for denominator in different):
            inverses = {denominator: pow(denominator, -1, prime) for denominator in different}
            break
    values = [
        int(number.p) * inverses[denominator] % prime
        for number, denominator in zip(numbers, denominators, strict=True)
    ]
    return Residues(prime, *np.split(np.array(values, np.int64), [linear.size, len(values) - linear.size]))


def reconstructed(values: list[int], modulus: int) -> list[fmpq] | None:
    """The rationals with these residues, if all are so small that chance cannot explain it."""
    bound, common, rationals = math.isqrt(modulus >> 32), 1, []
    for value in values:
        # Neighbours tend to share a denominator, which saves running Euclid's algorithm for each.
        numerator, denominator = (value * common + bound) % modulus - bound, common
        if numerator > bound:
            numerator, denominator, earlier = value, 1, (modulus, 0)
            while numerator > bound:
                quotient, remainder = divmod(earlier[0], numerator)
                following = remainder, earlier[1] - quotient * denominator
                earlier, (numerator, denominator) = (numerator, denominator), following
            if abs(denominator) > bound:
                return None
            common = multiple if (multiple := math.lcm(common, denominator)) <= bound else abs(denominator)
        rationals.append(fmpq(numerator, denominator))
    return rationals
