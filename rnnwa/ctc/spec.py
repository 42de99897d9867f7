"""`kind: ctc`: a matrix with a row for each frame and a column for each token."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rnnwa import limits
from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.arrays import ArrayWriter
from rnnwa.spec.expressions import on_scale
from rnnwa.spec.nodes import HEADER_KEYS, Node, make_alphabet, read_symbols, write_alphabet
from rnnwa.spec.records import Spec

_TEXT_COST = 100
"""A binary float takes dozens of digits to write exactly, so only a tiny matrix is written as text."""


@dataclass(frozen=True, eq=False)
class CtcSpec(Spec):
    """The columns are the alphabet's symbols in order, with the blank put in at column `blank`."""

    kind = "ctc"
    alphabet: Alphabet
    blank: int
    matrix: Numbers
    logits: bool
    """Whether each row goes through a softmax, in which minus infinity stands for 0."""

    @property
    def blank_last(self) -> Indices:
        """The matrix's columns in the order that the algorithms use: the symbols, and then the blank."""
        return np.append(np.delete(np.arange(self.matrix.shape[1]), self.blank), self.blank)

    def check(self) -> None:
        """Raise an `InputError` that names the first entry at fault, if there is one."""
        values = self.matrix.values if self.matrix.binary else self.matrix.floats
        if self.logits:
            unusable = (values != -np.inf) & ~(np.abs(values) <= np.float64(limits.COST))
            rule = f"a logit must be -inf, or a number between -{limits.COST:,} and {limits.COST:,}"
        else:
            negative = values < 0 if self.matrix.binary else self.matrix.signs < 0
            unusable, rule = negative | ~(values <= 2), "a probability must be a number from 0 to 1"
        if unusable.any():
            frame, column = np.argwhere(unusable)[0]
            value = values[frame, column]
            error = LimitError if self.logits and np.isfinite(value) else InputError
            shown = "NaN" if np.isnan(value) else f"{value:g}"
            raise error(f"frame {frame}, column {column} (counting from 0) holds {shown}; {rule}")
        empty = ~(values > -np.inf if self.logits else self.matrix.signs > 0).any(axis=1)
        if empty.any():
            raise InputError(f"frame {empty.argmax()} (counting from 0) gives every token the probability 0")


def read(root: Node) -> CtcSpec:
    fields = root.fields(["alphabet", "blank"], [*HEADER_KEYS, "separator", "probabilities", "logits"])
    if ("logits" in fields) == ("probabilities" in fields):
        raise root.error("a CTC spec needs either `probabilities` or `logits`, with a row for each frame")
    alphabet = make_alphabet(read_symbols(fields["alphabet"]), fields, fields["alphabet"])
    columns, blank = len(alphabet) + 1, fields["blank"].whole_number()
    if blank >= columns:
        raise fields["blank"].error(f"`blank` is a column of the matrix, so it must be 0 to {columns - 1}")
    logits, document = "logits" in fields, root.document
    node = fields["logits" if logits else "probabilities"]
    parse = on_scale("log10" if logits else "real", document.parse_number)
    with node.locating():
        if document.arrays and node.is_array_name:
            matrix = document.arrays.numbers(node.text(), (None, columns), parse, finite=False)
        else:
            matrix = node.numbers(None, columns, parse=parse)
        spec = CtcSpec(alphabet, blank, matrix, logits)
        spec.check()
    return spec


def size(spec: CtcSpec) -> int:
    return spec.matrix.size * (_TEXT_COST if spec.matrix.binary else 1)


def write(spec: CtcSpec, arrays: ArrayWriter) -> dict[str, Any]:
    key = "logits" if spec.logits else "probabilities"
    matrix = arrays.numbers(key, spec.matrix, finite=False)
    return write_alphabet(spec.alphabet) | {"blank": spec.blank, key: matrix}


def describe(spec: CtcSpec) -> dict[str, Any]:
    return {
        "symbols": len(spec.alphabet),
        "frames": len(spec.matrix),
        "blank": spec.blank,
        "weights": "logits" if spec.logits else "probabilities",
        "alphabet": list(spec.alphabet.symbols),
    }
