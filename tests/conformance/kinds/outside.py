"""A function as an outside model: an urn whose probabilities are given as floats, against its fractions."""

from fractions import Fraction

import numpy as np
from conformance.cases import Case

import rnnwa


def following(prefix):
    stop, a = Fraction(len(prefix), len(prefix) + 2), Fraction(prefix.count("a") + 1, len(prefix) + 2)
    return {"a": (1 - stop) * a, "b": (1 - stop) * (1 - a), "$": stop}


def function(prefixes):
    with np.errstate(divide="ignore"):
        return np.log([list(map(float, following(prefix).values())) for prefix in prefixes])


def oracle(string):
    mass = Fraction(1)
    for length, symbol in enumerate(string):
        mass *= following(string[:length])[symbol]
    return mass * following(string)["$"], mass


CASES = [Case("function", lambda: rnnwa.from_function(function, "ab").core, oracle, floating=True)]
