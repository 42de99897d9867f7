"""The toy, against a simulation of its urn draw by draw."""

from fractions import Fraction
from functools import partial

from conformance.cases import Case
from conformance.toy import Toy


def oracle(mass, string):
    for length, symbol in enumerate(string):
        mass *= Fraction(2, length + 2) * Fraction(string[:length].count(symbol) + 1, length + 2)
    return mass * Fraction(len(string), len(string) + 2), mass


CASES = [
    Case(name, partial(Toy, total), partial(oracle, total), rational=True)
    for name, total in [("toy", Fraction(1)), ("light-toy", Fraction(3, 4))]
]
