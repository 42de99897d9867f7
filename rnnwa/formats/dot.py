"""Pictures in Graphviz's DOT language: an automaton's states and arcs, or a network's neurons and weights."""

from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from rnnwa.alphabet import EMPTY_SIGN
from rnnwa.errors import InputError
from rnnwa.formats.text import as_decimal
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import EPSILON, FAILURE, AutomatonSpec, NetworkSpec, Spec

_CAPTIONS = {"neglog": "numbers are costs, -ln w", "log10": "numbers are logarithms to base 10"}


def dot_text(spec: Spec) -> str:
    drawings: dict[str, Callable[[Any], list[str]]] = {"wfa": _automaton, "rnn": _network}
    if spec.kind not in drawings:
        raise InputError(f"`kind: {spec.kind}` cannot be drawn; give a `wfa` or an `rnn`")
    lines = drawings[spec.kind](spec)
    body = "".join(f"  {line};\n" for line in ["rankdir=LR", "node [shape=circle]", *lines])
    return f"digraph {{\n{body}}}\n"


def _label(*lines: str) -> str:
    """Graphviz reads backslashes and HTML entities even inside quotes."""
    texts = ("".join(sign if sign.isprintable() else repr(sign)[1:-1] for sign in line) for line in lines)
    escaped = (text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for text in texts)
    return 'label="' + "\\n".join(escaped) + '"'


def _number(number: Any) -> str:
    if isinstance(number, Fraction) and max(abs(number.numerator), number.denominator) < 10_000:
        return str(number)
    return f"{as_decimal(number):.6g}"


def _automaton(spec: AutomatonSpec) -> list[str]:
    lines = [_label(_CAPTIONS[spec.scale])] if spec.scale in _CAPTIONS else []
    final = dict(spec.final.rows())
    for state, name in enumerate(map(str, spec.states)):
        if state in final:
            lines.append(f"{state} [{_label(f'{name} / {_number(final[state])}')}, shape=doublecircle]")
        else:
            lines.append(f"{state} [{_label(name)}]")
    for state, weight in spec.initial.rows():
        lines += [f"start{state} [shape=point]", f"start{state} -> {state} [{_label(_number(weight))}]"]
    symbols = dict(enumerate(spec.alphabet.symbols)) | {EPSILON: EMPTY_SIGN, FAILURE: "φ"}
    edges = defaultdict(list)
    for source, label, target, weight in spec.arcs.rows():
        edges[source, target, label < 0].append(f"{symbols[label].replace(' ', '␣')} / {_number(weight)}")
    for (source, target, silent), texts in edges.items():
        lines.append(f"{source} -> {target} [{_label(*texts)}{', style=dashed' if silent else ''}]")
    return lines


def _network(spec: NetworkSpec) -> list[str]:
    """Symbols are boxes, which feed the neurons on the left and are predicted on the right."""
    if spec.embedding is not None or any(layer.cell != "plain" for layer in spec.layers):
        raise InputError(
            "only networks of plain cells without an embedding can be drawn; "
            "`rnnwa extract` makes an automaton from any network"
        )
    tokens = spec.tokens
    lines = [f"in{row} [{_label(token)}, shape=box]" for row, token in enumerate(tokens)]
    senders, first = [f"in{row}" for row in range(len(tokens))], 0
    for layer in spec.layers:
        neurons = [f"n{first + unit}" for unit in range(layer.units)]
        biases = layer.bias.fractions() + layer.recurrent_bias.fractions()
        for unit, (neuron, bias) in enumerate(zip(neurons, biases, strict=True)):
            name = spec.neurons[first + unit] if spec.neurons else str(first + unit + 1)
            lines.append(f"{neuron} [{_label(name, *_bias(bias))}]")
        lines += _edges(layer.input, senders, neurons) + _edges(layer.weights, neurons, neurons)
        senders, first = neurons, first + layer.units
    for row, (token, bias) in enumerate(zip(tokens, spec.prediction_bias.fractions(), strict=True)):
        lines.append(f"out{row} [{_label(f'next: {token}', *_bias(bias))}, shape=box]")
    return lines + _edges(spec.prediction, senders, [f"out{row}" for row in range(len(tokens))])


def _bias(bias: Fraction) -> list[str]:
    return [f"bias {_number(bias)}"] if bias else []


def _edges(weights: Numbers, senders: list[str], receivers: list[str]) -> list[str]:
    rows, columns = np.nonzero(weights.signs)
    return [
        f"{senders[column]} -> {receivers[row]} [{_label(_number(weight))}]"
        for row, column, weight in zip(rows, columns, weights.values[rows, columns].tolist(), strict=True)
    ]
