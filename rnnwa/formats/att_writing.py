"""Writing the text of OpenFst and of HFST. Each arc has five fields, so that no line is ambiguous.

The start is state 0 and comes first, since OpenFst starts on the first line and HFST at state 0.
"""

import re
from dataclasses import replace
from operator import itemgetter

import numpy as np

from rnnwa.errors import InputError, quoted
from rnnwa.formats.labels import (
    EPSILON_NAMES,
    ESCAPES,
    FAILURE_NAME,
    FLAG,
    HFST_EPSILONS,
    WILDCARDS,
    unescaped,
)
from rnnwa.formats.text import is_index
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Numbers, Scale, zero_weights
from rnnwa.spec.records import EPSILON, FAILURE, Arcs, AutomatonSpec, StateWeights

_LARGEST_LABEL = 2**31 - 2
_UNESCAPABLE = re.compile(r"[\v\f\x1c-\x1f]")
"""White space that parts fields, and has no spelling inside a label."""


def att_text(spec: AutomatonSpec) -> str:
    """The weights must be on the real scale, or be costs in decimals, as `rescaled` gives them."""
    if FAILURE in spec.arcs.labels:
        blocked = spec.final.states[zero_weights(spec.final.weights, spec.scale)]
        if np.isin(blocked, spec.arcs.sources[spec.arcs.labels == FAILURE]).any():
            raise InputError("OpenFst cannot say that a final weight of 0 keeps a state from backing off")
    # Arcs of weight 0 keep unused symbols in the alphabet, and `<eps>` tells a reader that 0 is a symbol.
    mentioned = [*range(len(spec.alphabet)), *([EPSILON] if "0" in spec.alphabet.index else [])]
    return _text(_with_one_start(spec), _labels(spec), mentioned)


def hfst_text(spec: AutomatonSpec) -> str:
    """The weights must be costs in decimals, and there must be no failure arcs."""
    spec = _with_one_start(spec)
    # HFST's look-up does not stop at an infinite cost, and would list such strings.
    arcs, final = spec.arcs[~zero_weights(spec.arcs.weights, spec.scale)], spec.final
    is_final = ~zero_weights(final.weights, spec.scale)
    spec = replace(spec, arcs=arcs, final=StateWeights(final.states[is_final], final.weights[is_final]))
    return _text(spec, _spellings(spec, HFST_EPSILONS) | {EPSILON: HFST_EPSILONS[0]}, [])


def _text(spec: AutomatonSpec, labels: dict[int, str], mentioned: list[int]) -> str:
    """`mentioned` has the labels that get a loop of weight 0 if no arc has them."""
    start, zero = int(spec.initial.states[0]), "0" if spec.scale == "real" else "Infinity"

    def renumbered(states: Indices) -> Indices:
        return np.where(states == start, 0, states + (states < start))

    weights = Numbers(np.array(_texts(spec.arcs.weights, spec.scale), object))
    arcs = Arcs(renumbered(spec.arcs.sources), spec.arcs.labels, renumbered(spec.arcs.targets), weights)
    unused = [(0, label, 0, zero) for label in np.setdiff1d(mentioned, arcs.labels).astype(int).tolist()]
    lines = [
        (source, f"{source}\t{target}\t{labels[label]}\t{labels[label]}\t{weight}\n")
        for source, label, target, weight in [*arcs.rows(), *unused]
    ]
    finals = {0: zero} if all(source for source, _ in lines) else {}
    finals |= zip(renumbered(spec.final.states).tolist(), _texts(spec.final.weights, spec.scale), strict=True)
    lines += [(state, f"{state}\t{weight}\n") for state, weight in finals.items()]
    return "".join(line for _, line in sorted(lines, key=itemgetter(0)))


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
    special = {EPSILON: "0" if _numbered(spec) else EPSILON_NAMES[0], FAILURE: FAILURE_NAME}
    return _spellings(spec, (*EPSILON_NAMES, FAILURE_NAME)) | special


def _spellings(spec: AutomatonSpec, reserved: tuple[str, ...]) -> dict[int, str]:
    escapes = str.maketrans(ESCAPES)
    labels = {label: symbol.translate(escapes) for label, symbol in enumerate(spec.alphabet.symbols)}
    for symbol, label in zip(spec.alphabet.symbols, labels.values(), strict=True):
        if symbol in reserved or symbol in WILDCARDS or FLAG.fullmatch(symbol):
            raise InputError(f"the symbol {quoted(symbol)} has a special meaning in this format; rename it")
        if unescaped(label) != symbol or _UNESCAPABLE.search(label):
            raise InputError(f"the symbol {quoted(symbol)} would not be read back as itself; rename it")
    return labels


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
