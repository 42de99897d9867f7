"""Grammars, against closed forms: Catalan numbers for binary trees, and a product for a linear grammar."""

from functools import partial
from math import comb

import mpmath
from conformance.cases import Case

import rnnwa

TREES = """
kind: grammar
alphabet: [a, b]
rules: [[S, [S, S], 1/16], [S, [a], 1/2], [S, [b], 1/5], [S, [], EMPTY], [S, [T], 1/5], [T, [S], 1/2]]
"""
LEFT_RECURSIVE = """
kind: grammar
alphabet: [a, b]
rules:
  - [S, [S, a], 1/5]
  - [S, [S, N, b, N, N], 1/8]
  - [S, [], 1/2]
  - [S, [a, Endless], 1/4]
  - [N, [], 1/2]
  - [N, [N], 1/2]
  - [Endless, [Endless, b], 1]
  - [Unused, [Unused], 2]
  - [Unused, [a], 1]
"""


def trees(empty, string):
    """Without its empty and unary rules the grammar is S -> S S | a | b, with weights over `rest`."""
    pair, a, b, kept = (mpmath.mpf(1) / 16, mpmath.mpf(1) / 2, mpmath.mpf(1) / 5, mpmath.mpf(9) / 10)

    def root(constant):
        return (kept - mpmath.sqrt(kept**2 - 4 * pair * constant)) / (2 * pair)

    def of_length(n):
        shapes = comb(2 * n - 2, n - 1) // n if n else 0
        return shapes * (pair / rest) ** (n - 1) * ((a + b) / rest) ** n if n else root(empty)

    with mpmath.workdps(200):
        rest = kept - 2 * pair * root(empty)
        share = (a / (a + b)) ** string.count("a") * (b / (a + b)) ** string.count("b")
        longer = root(a + b + empty) - sum(map(of_length, range(len(string))))
        return share * of_length(len(string)), share * longer


def left_recursive(string):
    weight = mpmath.mpf(1) / (2 * 5 ** string.count("a") * 8 ** string.count("b"))
    return weight, weight * 40 / 27


def build(text):
    return rnnwa.loads(text).core


CASES = [
    Case("grammar", partial(build, TREES.replace("EMPTY", "0")), partial(trees, 0), rational=True),
    Case("irrational-grammar", partial(build, TREES.replace("EMPTY", "1/8")), partial(trees, 0.125)),
    Case("left-recursive-grammar", partial(build, LEFT_RECURSIVE), left_recursive, rational=True),
]
