"""The models of the conformance suite. Each file in `kinds` lists those of one kind as `CASES`.

To add a kind, add one file there, with an oracle that shares no code with the product. Every model has the
symbols `a` and `b`, a finite mass, and so little weight on long strings that brute force finds its best ones.
"""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mpmath
import pytest

import rnnwa

DIGITS = 60
"""The precision in which an oracle is called."""


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    build: Callable
    """It makes the `LanguageModel` anew."""
    oracle: Callable
    """It gives a string's weight, and the total weight of the strings that begin with it."""
    rational: bool = False
    """Whether `exact_weight` gives fractions."""
    signed: bool = False
    floating: bool = False
    """Whether its basis is floating-point, so that nothing about it is proved."""

    @property
    def model(self):
        return rnnwa.Model(self.build())

    def weight(self, string):
        return _answers(self, string)[0]

    def mass(self, prefix=""):
        return _answers(self, prefix)[1]

    def following(self, prefix):
        """The probability of stopping and of each symbol, in the order in which decoders break ties."""
        masses = {"$": self.weight(prefix), "a": self.mass(prefix + "a"), "b": self.mass(prefix + "b")}
        return {name: mass / self.mass(prefix) for name, mass in masses.items()}


@functools.cache
def _answers(case, string):
    with mpmath.workdps(DIGITS):
        return [mpmath.mpmathify(value) for value in case.oracle(string)]


def each_case(keep=lambda case: True, floating=False):
    """Run a test on the cases that `keep` accepts. One that asks for no proof takes `floating` ones too."""
    files = sorted(Path(__file__).with_name("kinds").glob("*.py"))
    cases = [
        case for file in files for case in importlib.import_module(f"conformance.kinds.{file.stem}").CASES
    ]
    cases = [case for case in cases if floating or not case.floating]
    return pytest.mark.parametrize("case", [*filter(keep, cases)], ids=lambda case: case.name)


def encloses(lower, value, upper):
    """Whether two bounds hold an oracle's value, to within the oracle's own rounding."""
    slack = abs(value) * mpmath.mpf(10) ** (10 - DIGITS)
    return mpmath.mpf(str(lower)) <= value + slack and value - slack <= mpmath.mpf(str(upper))
