"""Reading the text format of OpenFst, AT&T's FSM library, HFST and foma.

A line is an arc, `from to label [label] [weight]`, or a final state, `state [weight]`.
"""

import re
import sys
import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rnnwa.errors import InputError, InputWarning, Location, quoted
from rnnwa.files import PathLike, display_name
from rnnwa.formats.att_labels import read_labels
from rnnwa.formats.text import Row, rows, weight_parser
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Numbers, Scale, object_array, zero_weights
from rnnwa.spec.failures import failure_fault
from rnnwa.spec.records import EPSILON, FAILURE, Arcs, AutomatonSpec, StateWeights

Side = Literal["input", "output"]


_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|\.\d+)([eE][-+−]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)


@dataclass(frozen=True)
class AttOptions:
    symbols: PathLike | None = None
    """A symbol table, with a name and a number on each line."""
    acceptor: bool | None = None
    """Whether an arc has one label and not two. None leaves it to the file."""
    project: Side | None = None
    """Which label to keep, where an arc's two differ."""
    epsilon: str | None = None
    failure: str | None = None
    scale: Scale = "neglog"


def read_att(path: PathLike, options: AttOptions) -> AutomatonSpec:
    file = display_name(path)
    lines = _read_rows(path)
    states = _number_states(lines, file)
    arc_rows = [row for row in lines if len(row[1]) > 2]
    labels_an_arc = _count_labels(arc_rows, options.acceptor, file)
    written = _label_rows(arc_rows, labels_an_arc, options, file)
    alphabet, labels = read_labels(written, options.symbols, options.epsilon, options.failure, file)
    arcs = Arcs(
        _column(arc_rows, 0, states),
        labels,
        _column(arc_rows, 1, states),
        _weights(arc_rows, 2 + labels_an_arc, options.scale, file),
    )
    # An arc of weight 0 matters only where it keeps a failure arc from being taken.
    kept = np.flatnonzero(~zero_weights(arcs.weights, options.scale) | ((labels >= 0) & (FAILURE in labels)))
    final = _read_final(lines, states, options.scale, file)
    initial = StateWeights.of({states[lines[0][1][0]]: int(options.scale == "real")})
    spec = AutomatonSpec(alphabet, _state_names(states), initial, arcs[kept], final, options.scale)
    if fault := failure_fault(spec):
        arc, message = fault
        raise InputError(message, Location(file, arc_rows[kept[arc]][0]))
    if options.epsilon is None and options.failure is None and _backs_off(spec):
        label = arc_rows[int(np.argmax(labels == EPSILON))][1][2]
        warnings.warn(
            f"{file}: this has the shape of an n-gram model, whose {quoted(label)} arcs mean back-off. They "
            f"were read as epsilon arcs, which counts strings many times; you may want --failure {label!r}",
            InputWarning,
            stacklevel=3,
        )
    return spec


def _read_rows(path: PathLike) -> list[Row]:
    """Equal fields share one string, which halves the memory."""
    advice = "if it is a binary automaton, run `fstprint` on it"
    return [(line, tuple(map(sys.intern, fields))) for line, fields in rows(path, advice)]


def _number_states(lines: list[Row], file: str) -> dict[str, int]:
    """A position for each state, in the order of their numbers."""
    if not lines:
        raise InputError("the file is empty; `fstprint` writes the text of an automaton", Location(file, 1))
    names = {fields[0] for _, fields in lines} | {fields[1] for _, fields in lines if len(fields) > 2}
    if strange := {name for name in names if not (name.isascii() and name.isdecimal() and len(name) < 19)}:
        line, name = next(
            (line, name)
            for line, fields in lines
            for name in fields[: 1 + (len(fields) > 2)]
            if name in strange
        )
        advice = "keep one automaton a file" if name == "--" else "a line is `from to label [label] [weight]`"
        raise InputError(f"{quoted(name)} is not the number of a state; {advice}", Location(file, line))
    positions = {number: position for position, number in enumerate(sorted(set(map(int, names))))}
    return {name: positions[int(name)] for name in names}


def _state_names(states: dict[str, int]) -> list[str] | range:
    numbers = sorted(set(map(int, states)))
    return range(len(numbers)) if numbers[-1] < len(numbers) else list(map(str, numbers))


def _column(lines: list[Row], field: int, states: dict[str, int]) -> Indices:
    return np.array([states[fields[field]] for _, fields in lines], np.int64)


def _weights(lines: list[Row], field: int, scale: Scale, file: str) -> Numbers:
    parse, missing = weight_parser(scale), "1" if scale == "real" else "0"
    weights = []
    for line, fields in lines:
        try:
            weights.append(parse(fields[field] if len(fields) > field else missing))
        except InputError as error:
            raise error.at(Location(file, line)) from None
    return Numbers(object_array(weights))


def _read_final(lines: list[Row], states: dict[str, int], scale: Scale, file: str) -> StateWeights:
    """A state's last line counts. A weight of 0 means that the state is not final, so it may back off."""
    final = list({states[row[1][0]]: row for row in lines if len(row[1]) <= 2}.values())
    weights = _weights(final, 1, scale, file)
    kept = ~zero_weights(weights, scale)
    return StateWeights(_column(final, 0, states)[kept], weights[kept])


def _count_labels(arcs: list[Row], acceptor: bool | None, file: str) -> int:
    """1 or 2. Four fields are a label and a weight, or two labels, so other evidence must decide."""
    if acceptor is None:
        acceptor = _is_acceptor(arcs, file)
    count = 1 if acceptor else 2
    for line, fields in arcs:
        if not 2 + count <= len(fields) <= 3 + count:
            kind = "an acceptor's arc is `from to" if acceptor else "a transducer's arc is `from to label"
            raise InputError(
                f"this line has {len(fields)} fields, but {kind} label [weight]`", Location(file, line)
            )
    return count


def _is_acceptor(arcs: list[Row], file: str) -> bool:
    for _, fields in arcs:
        if len(fields) != 4:
            return len(fields) == 3
    lasts = {fields[3] for _, fields in arcs}
    if not all(map(_NUMBER.fullmatch, lasts)):
        return False
    if not arcs or any(not fields[3].isdecimal() and fields[2] != fields[3] for _, fields in arcs):
        return True
    raise InputError(
        "every arc has four fields, so the last may be a weight or a second label; "
        "say which with --acceptor or --transducer",
        Location(file, arcs[0][0]),
    )


def _label_rows(arcs: list[Row], count: int, options: AttOptions, file: str) -> list[tuple[int, str]]:
    """The line and the one label of each arc."""
    if count == 2 and options.project is None:
        for line, fields in arcs:
            if fields[2] not in (fields[3], options.failure):
                advice = (
                    "if it is Kaldi's back-off arc, add --failure '#0'"
                    if fields[2] == "#0"
                    else "keep one side with --project input or output, or add --acceptor if that is a weight"
                )
                raise InputError(
                    f"this arc reads {quoted(fields[2])} and writes {quoted(fields[3])}, but an automaton "
                    f"has one label; {advice}",
                    Location(file, line),
                )
    field = 1 + count if options.project == "output" else 2
    return [(line, fields[2 if fields[2] == options.failure else field]) for line, fields in arcs]


def _backs_off(spec: AutomatonSpec) -> bool:
    """Whether the epsilon arcs form a tree of most states, whose root has an arc for nearly every symbol."""
    arcs = spec.arcs
    counts = np.bincount(arcs.sources[arcs.labels == EPSILON], minlength=len(spec.states))
    roots = np.flatnonzero(counts == 0)
    if counts.max() != 1 or len(roots) > 2 or len(roots) >= counts.sum():
        return False
    symbols = arcs.labels[np.isin(arcs.sources, roots)]
    return len(symbols) == len(set(symbols.tolist())) >= max(1, 0.9 * (len(set(arcs.labels.tolist())) - 1))
