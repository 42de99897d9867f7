"""Writing OpenFst's text format, with five fields an arc so that no line is ambiguous."""

import re
from dataclasses import replace

import numpy as np

from rnnwa.errors import InputError, quoted
from rnnwa.formats.att_labels import EPSILON_NAMES, ESCAPES, FAILURE_NAME, unescaped
from rnnwa.formats.text import is_index
from rnnwa.numeric.numbers import Numbers, Scale, zero_weights
from rnnwa.spec.records import EPSILON, FAILURE, Arcs, AutomatonSpec, StateWeights

_LARGEST_LABEL = 2**31 - 2
_UNESCAPABLE = re.compile(r"[\v\f\x1c-\x1f]")
"""White space that parts fields, and has no spelling inside a label."""


def att_text(spec: AutomatonSpec) -> str:
    """The weights must be on the real scale, or be costs in decimals, as `rescaled` gives them."""
    spec = _with_one_start(spec)
    start, labels = int(spec.initial.states[0]), _labels(spec)
    if FAILURE in spec.arcs.labels:
        blocked = spec.final.states[zero_weights(spec.final.weights, spec.scale)]
        if np.isin(blocked, spec.arcs.sources[spec.arcs.labels == FAILURE]).any():
            raise InputError("OpenFst cannot say that a final weight of 0 keeps a state from backing off")
    zero = "0" if spec.scale == "real" else "Infinity"
    arcs = replace(spec.arcs, weights=Numbers(np.array(_texts(spec.arcs.weights, spec.scale), object)))
    # Arcs of weight 0 keep unused symbols in the alphabet, and `<eps>` tells a reader that 0 is a symbol.
    mentioned = [*range(len(spec.alphabet)), *([EPSILON] if "0" in spec.alphabet.index else [])]
    unused = [
        (start, label, start, zero) for label in np.setdiff1d(mentioned, arcs.labels).astype(int).tolist()
    ]
    lines = [
        (source, f"{source}\t{target}\t{labels[label]}\t{labels[label]}\t{weight}\n")
        for source, label, target, weight in [*arcs.rows(), *unused]
    ]
    finals = {start: zero} if all(source != start for source, _ in lines) else {}
    finals |= zip(spec.final.states.tolist(), _texts(spec.final.weights, spec.scale), strict=True)
    lines += [(state, f"{state}\t{weight}\n") for state, weight in finals.items()]
    return "".join(line for _, line in sorted(lines, key=lambda line: -1 if line[0] == start else line[0]))


def symbol_table_text(spec: AutomatonSpec) -> str:
    """The table with which `fstcompile` reads `att_text`."""
    labels = _labels(spec)
    numbers = (
        [int(symbol) for symbol in spec.alphabet.symbols] if _numbered(spec) else range(1, len(labels) - 1)
    )
    entries = {labels[EPSILON]: 0} | {labels[label]: number for label, number in enumerate(numbers)}
    if FAILURE in spec.arcs.labels:
        entries[FAILURE_NAME] = max(entries.values()) + 1
    return "".join(f"{name}\t{number}\n" for name, number in entries.items())


def _numbered(spec: AutomatonSpec) -> bool:
    """Whether the symbols are labels that OpenFst takes without a table."""
    symbols = spec.alphabet.symbols
    numbers = all(is_index(symbol) and 0 < int(symbol) <= _LARGEST_LABEL for symbol in symbols)
    return numbers and FAILURE not in spec.arcs.labels


def _labels(spec: AutomatonSpec) -> dict[int, str]:
    for symbol in (*EPSILON_NAMES, FAILURE_NAME):
        if symbol in spec.alphabet.index:
            raise InputError(f"the symbol {quoted(symbol)} has a special meaning in this format; rename it")
    escapes = str.maketrans(ESCAPES)
    labels = {label: symbol.translate(escapes) for label, symbol in enumerate(spec.alphabet.symbols)}
    for symbol, label in zip(spec.alphabet.symbols, labels.values(), strict=True):
        if unescaped(label) != symbol or _UNESCAPABLE.search(label):
            raise InputError(f"the symbol {quoted(symbol)} would not be read back as itself; rename it")
    return labels | {EPSILON: "0" if _numbered(spec) else EPSILON_NAMES[0], FAILURE: FAILURE_NAME}


def _with_one_start(spec: AutomatonSpec) -> AutomatonSpec:
    """OpenFst has one initial state, of weight 1. A new one leads to the old ones where need be."""
    one, initial = int(spec.scale == "real"), spec.initial.rows()
    if len(initial) == 1 and initial[0][1] == one:
        return spec
    label = FAILURE if FAILURE in spec.arcs.labels else EPSILON
    if label == FAILURE and len(initial) > 1:
        raise InputError("OpenFst has one initial state, and with failure arcs several cannot be joined")
    start = len(spec.states)
    arcs = Arcs.of([(start, label, state, weight) for state, weight in initial] + spec.arcs.rows())
    arcs = replace(arcs, weights=Numbers.of(arcs.weights.values))
    return replace(spec, states=range(start + 1), initial=StateWeights.of({start: one}), arcs=arcs)


def _texts(numbers: Numbers, scale: Scale) -> list[str]:
    return numbers.texts() if scale == "real" else list(map(str, numbers.values.tolist()))
