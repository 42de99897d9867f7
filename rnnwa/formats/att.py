"""The text format of OpenFst, AT&T's FSM library, HFST and foma.

A line is an arc, `from to label [label] [weight]`, or a final state, `state [weight]`. The writer gives every
arc five fields, so that no line is ambiguous.
"""

import re
import sys
import warnings
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, InputWarning, Location, quoted, suggestion
from rnnwa.files import PathLike, display_name
from rnnwa.formats.text import Row, is_index, rows, typable_alphabet, weight_parser
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Numbers, Scale, object_array, zero_weights
from rnnwa.spec.records import EPSILON, FAILURE, Arcs, AutomatonSpec, StateWeights, failure_fault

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


# Labels: symbol tables, and which labels mean epsilon and failure

EPSILON_NAMES = ("<eps>", "<epsilon>", "@0@", "@_EPSILON_SYMBOL_@")
FAILURE_NAME = "<phi>"
ESCAPES = {" ": "@_SPACE_@", "\t": "@_TAB_@", "\n": "@_NEWLINE_@", "\r": "@_RETURN_@"}
"""How white space is spelt inside a label. The first two are HFST's."""


def read_labels(
    labels: list[tuple[int, str]],
    table_file: PathLike | None,
    epsilon: str | None,
    failure: str | None,
    file: str,
) -> tuple[Alphabet, Indices]:
    """The alphabet, and each label as a position in it, `EPSILON` or `FAILURE`."""
    first_lines = {label: line for line, label in reversed(labels)}
    used = sorted(first_lines, key=first_lines.__getitem__)
    if table_file is None:
        numbered = all(map(str.isdecimal, used))
        symbols = sorted(used, key=lambda label: (len(label), label)) if numbered else used
        names, zero = {label: label for label in used}, "0" if numbered and epsilon is None else None
    else:
        table = _read_symbol_table(table_file)
        symbols, zero = list(table.values()), table.get("0")
        names = _name_labels(first_lines, table, file)
    epsilons = [zero, *EPSILON_NAMES] if epsilon is None else [zero, epsilon]
    codes = {names.get(name, name): EPSILON for name in epsilons if name is not None}
    if failure is None:
        codes.setdefault(FAILURE_NAME, FAILURE)
    else:
        if failure not in (known := [*names, *names.values()]):
            advice = suggestion(failure, dict.fromkeys(known))
            raise InputError(f"no arc has the failure label {quoted(failure)}; {advice}", Location(file))
        codes[names.get(failure, failure)] = FAILURE
    symbols = [symbol for symbol in symbols if symbol not in codes]
    codes |= {symbol: position for position, symbol in enumerate(symbols)}
    alphabet = typable_alphabet(list(map(unescaped, symbols)))
    return alphabet, np.array([codes[names[label]] for _, label in labels], np.int64)


def unescaped(label: str) -> str:
    for character, escape in ESCAPES.items():
        label = label.replace(escape, character)
    return label


def _read_symbol_table(path: PathLike) -> dict[str, str]:
    """The name of each number."""
    table: dict[str, str] = {}
    names = set()
    for line, fields in rows(path):
        where = Location(display_name(path), line)
        if len(fields) != 2 or not fields[1].isdecimal():
            raise InputError("a line of a symbol table must be a name and then its number", where)
        name, number = fields
        if number in table or name in names:
            raise InputError(f"the table already has {quoted(name)} or its number; keep one", where)
        table[number] = name
        names.add(name)
    return table


def _name_labels(first_lines: dict[str, int], table: dict[str, str], file: str) -> dict[str, str]:
    """Labels are the table's names, as `fstcompile` takes them, or else all are its numbers."""
    names = {name: name for name in table.values()}
    if not first_lines.keys() <= names.keys() and all(map(str.isdecimal, first_lines)):
        names = table
    if missing := first_lines.keys() - names.keys():
        label = min(missing, key=first_lines.__getitem__)
        raise InputError(
            f"the label {quoted(label)} is not in the symbol table; add it there",
            Location(file, first_lines[label]),
        )
    return names


# Writing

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
