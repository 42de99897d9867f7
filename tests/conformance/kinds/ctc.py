"""CTC matrices, against the sum over all their alignments."""

from fractions import Fraction
from functools import partial
from itertools import groupby, product

import mpmath
from conformance.cases import Case

import rnnwa

PROBABILITIES = [["1/2", "1/4", "1/4"], ["1/4", "1/2", "1/8"], ["1/3", "1/3", "1/3"], ["1/2", "0", "1/2"]]
LOGITS = [["0.5", "1", "-1"], ["2", "1.25", "-inf"], ["0", "0", "0"], ["-1", "0.75", "0"], ["1", "2", "0"]]


def build(key, rows, blank):
    return rnnwa.loads(f"kind: ctc\nalphabet: [a, b]\nblank: {blank}\n{key}: {rows}\n").core


def oracle(key, rows, tokens, string):
    if key == "logits":
        odds = [[mpmath.exp(mpmath.mpf(logit)) for logit in row] for row in rows]
        rows = [[value / sum(row) for value in row] for row in odds]
    else:
        rows = [list(map(Fraction, row)) for row in rows]
    weight = mass = 0
    for columns in product(range(3), repeat=len(rows)):
        text = "".join(tokens[column] for column, _ in groupby(columns)).replace("_", "")
        if text.startswith(string):
            share = 1
            for row, column in zip(rows, columns, strict=True):
                share *= row[column]
            weight, mass = weight + share * (text == string), mass + share
    return weight, mass


CASES = [
    Case(
        f"ctc-{key}",
        partial(build, key, rows, tokens.index("_")),
        partial(oracle, key, rows, tokens),
        rational=key == "probabilities",
    )
    for key, rows, tokens in [("probabilities", PROBABILITIES, "_ab"), ("logits", LOGITS, "a_b")]
]
