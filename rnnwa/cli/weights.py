"""Weighed strings as lines of text or JSON. These run once a string, so they work on whole columns."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from json.encoder import encode_basestring
from typing import Annotated, Any

import numpy as np
import typer

from rnnwa.cli import output
from rnnwa.numeric.weight import JSON_DIGITS
from rnnwa.numeric.weights import Weights

Float32Option = Annotated[
    bool,
    typer.Option("--float32", help="Run a network in single precision, as PyTorch does, with no check."),
]

Columns = Mapping[str, Sequence[Any]]
"""Further fields by name, with a value for each string."""


def write_lines(lines: Iterable[str]) -> None:
    """Print some lines at once, for a reader who may be waiting for them."""
    sys.stdout.write("\n".join([*lines, ""]))
    sys.stdout.flush()


def plain_lines(texts: Sequence[str], weights: Weights, extras: Columns) -> Iterator[str]:
    strings = texts if "".join(texts).isprintable() else map(output.escaped, texts)
    others = [map(output.cell, column) for column in extras.values()]
    return map("\t".join, zip(strings, weights.texts(), *others, strict=True))


def json_lines(texts: Sequence[str], weights: Weights, extras: Columns) -> Iterator[str]:
    logs = weights.logs()
    log_texts = list(map(f"%.{JSON_DIGITS + 1}g".__mod__, logs.tolist()))
    for number in np.flatnonzero(np.isinf(logs)).tolist():
        log_texts[number] = output.to_json(weights[number].decimal_log) if weights[number] else "null"
    fields: dict[str, Iterable[str]] = {
        "string": map(encode_basestring, texts),
        "weight": weights.texts(JSON_DIGITS),
        "log_weight": log_texts,
    }
    fields |= {name: map(output.to_json, column) for name, column in extras.items()}
    layout = "{" + ", ".join(f'"{name}": %s' for name in fields) + "}"
    return map(layout.__mod__, zip(*fields.values(), strict=True))
