"""Reading the text format of OpenFst and of AT&T's FSM library.

A line is an arc, `from to label [label] [weight]`, or a final state, `state [weight]`. The first line's state
is the start. Kaldi, k2 and HFST write lines that look the same and mean something else, so a file that bears
one of their marks is refused with the name of its reader.
"""

import re
import warnings
from dataclasses import dataclass

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, InputWarning, Location, quoted
from rnnwa.files import PathLike
from rnnwa.formats.fields import Rows, read_rows
from rnnwa.formats.labels import (
    EPSILON_NAMES,
    ESCAPES,
    FAILURE_NAME,
    FLAG,
    HFST_EPSILONS,
    WILDCARDS,
    LabelForm,
    Labels,
    Side,
    SymbolTable,
    check_failure,
    one_side,
)
from rnnwa.formats.listing import Listing, refuse_empty_labels
from rnnwa.formats.text import weight_parser
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Numbers, Scale
from rnnwa.spec.records import EPSILON, AutomatonSpec

_NUMBER = r"[-+−]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+−]?\d+)?|[-+]?(?i:inf(?:inity)?)"
_OTHER_THAN_NUMBER = re.compile(rf"\n(?!-?[0-9]+\.[0-9]+\n|(?:{_NUMBER})\n|\Z)")
"""The start of a line that is not a number. The commonest form is tried first."""
_SPACE_LABEL = re.compile(r"(?<=\t) (?=\t|$)", re.MULTILINE)
_COST = r"-?(?:[0-9.]+(?:e[-+]?[0-9]+)?|Infinity)"
_KALDI_WEIGHT = re.compile(rf"{_COST},{_COST},[0-9_]*|(?=.*\.){_COST},{_COST}")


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
    labels: LabelForm | None = None
    """Whether labels are the table's names or its numbers. None leaves it to the file."""


def read_att(path: PathLike, options: AttOptions) -> AutomatonSpec:
    rows = read_rows(path, _mark_spaces)
    _refuse_kaldi(rows)
    listing = Listing.of(rows)
    _refuse_archive(rows)
    if options.epsilon is None:
        _refuse_k2(listing)
    count = _count_labels(listing.arcs, options.acceptor)
    alphabet, labels = _read_labels(listing, count, options)
    parse, absent = weight_parser(options.scale), "1" if options.scale == "real" else "0"

    def weights(rows: Rows, column: Indices) -> Numbers:
        return Numbers(rows.numbers(column, parse, absent))

    spec = listing.automaton(
        listing.first, alphabet, labels, weights, listing.arcs.column(2 + count), options.scale
    )
    if options.epsilon is None and options.failure is None and _backs_off(spec):
        label = listing.arcs.row(int(np.argmax(labels == EPSILON)))[2]
        warnings.warn(
            f"{rows.file}: this has the shape of an n-gram model, whose {quoted(label)} arcs mean "
            f"back-off. They were read as epsilon arcs, which counts strings many times; "
            f"you may want --failure {label!r}",
            InputWarning,
            stacklevel=3,
        )
    return spec


def _mark_spaces(text: str, start: Location) -> str:
    """A field that is one space between tabs is that label."""
    refuse_empty_labels(text, start)
    return _SPACE_LABEL.sub(ESCAPES[" "], text) if "\t " in text else text


def _count_labels(arcs: Rows, acceptor: bool | None) -> int:
    """1 or 2. Four fields are a label and a weight, or two labels, so other evidence must decide."""
    if acceptor is None:
        acceptor = _is_acceptor(arcs)
    count = 1 if acceptor else 2
    kind = "an acceptor's arc is `from to" if acceptor else "a transducer's arc is `from to label"
    arcs.refuse(
        (arcs.widths < 2 + count) | (arcs.widths > 3 + count),
        lambda fields: (
            f"this line has {len(fields)} fields, but {kind} label [weight]`"
            + "; `rnnwa import hfst` reads labels that hold spaces" * (len(fields) > 5)
        ),
    )
    return count


def _is_acceptor(arcs: Rows) -> bool:
    if (telling := arcs.widths != 4).any():
        return bool(arcs.widths[telling.argmax()] == 3)
    lasts = arcs.column(3)
    if _OTHER_THAN_NUMBER.search("\n".join(["", *arcs.distinct(lasts)[0], ""])):
        return False
    if not len(arcs) or not all(map(str.isdecimal, arcs.texts[lasts[lasts != arcs.column(2)]])):
        return True
    raise InputError(
        "every arc has four fields, so the last may be a weight or a second label; "
        "say which with --acceptor or --transducer",
        arcs.location(0),
    )


def _read_labels(listing: Listing, count: int, options: AttOptions) -> tuple[Alphabet, Indices]:
    arcs = listing.arcs
    inputs, outputs = arcs.column(2), arcs.column(1 + count)
    table, form = None, options.labels or "names"
    if options.symbols is not None:
        table = SymbolTable.read(options.symbols)
        kept, _ = arcs.distinct(outputs if options.project == "output" else inputs)
        form = options.labels or table.form_of(kept, Location(arcs.file, 1))
    names = table.names if table and form == "numbers" else {}
    failure = options.failure and names.get(options.failure, options.failure)
    if failure:  # a back-off arc is one whatever it writes
        outputs = np.where(arcs.where(inputs, lambda text: names.get(text, text) == failure), inputs, outputs)
    differing = [names.get(text, text) for text in arcs.texts[inputs[inputs != outputs][:1]]]
    advice = (
        "add --failure '#0' if it is Kaldi's back-off arc"
        if differing == ["#0"]
        else "add --acceptor if that is a weight"
    )
    labels = Labels.of(arcs, one_side(arcs, inputs, outputs, options.project, f", or {advice}"), table, form)
    _refuse_hfst(listing, labels, zero_is_open=table is None and options.epsilon is None)
    symbols = list(table.numbers) if table else labels.in_order()
    epsilons: list[str | None] = (
        [*EPSILON_NAMES] if options.epsilon is None else [names.get(options.epsilon, options.epsilon)]
    )
    if table:
        epsilons.append(table.names.get("0"))
    elif options.epsilon is None and labels.numbered:
        epsilons.append("0")
    if failure:
        check_failure(failure, symbols, arcs.file)
    return labels.encode(symbols, epsilons, failure or (None if FAILURE_NAME in epsilons else FAILURE_NAME))


def _backs_off(spec: AutomatonSpec) -> bool:
    """Whether the epsilon arcs form a tree of most states, whose root has an arc for nearly every symbol."""
    arcs = spec.arcs
    counts = np.bincount(arcs.sources[arcs.labels == EPSILON], minlength=len(spec.states))
    roots = np.flatnonzero(counts == 0)
    if counts.max() != 1 or len(roots) > 2 or len(roots) >= counts.sum():
        return False
    symbols = arcs.labels[np.isin(arcs.sources, roots)]
    return len(symbols) == len(set(symbols.tolist())) >= max(1, 0.9 * (len(set(arcs.labels.tolist())) - 1))


# The marks of other dialects


def _refuse_kaldi(rows: Rows) -> None:
    advice = "read the file with `rnnwa import kaldi`"
    lasts = rows.column(rows.widths - 1)
    if "," in "".join(rows.texts.tolist()):
        rows.refuse(
            rows.where(lasts, _KALDI_WEIGHT.fullmatch) & (lasts != rows.column(2)),
            lambda fields: f"{quoted(fields[-1])} is a Kaldi lattice's pair of costs; {advice}",
        )
    if len(rows) > 1 and rows.widths[0] == 1 and rows.widths[1] > 2 and rows.row(1)[0] == "0":
        key, first = rows.row(0)[0], rows.column(0)
        if not key.isdecimal() or first[0] not in first[rows.widths > 2]:
            message = f"{quoted(key)} looks like the key of an archive; remove the line, or {advice}"
            raise InputError(message, rows.location(0))


def _refuse_archive(rows: Rows) -> None:
    """In an archive, arcs from the start follow a final state, a blank line and perhaps a key."""
    is_arc, sources = rows.widths > 2, rows.column(0)
    after_blank = np.diff(rows.lines, prepend=rows.lines[0] - 1) > 1
    if after_blank[1:].all() or not is_arc.any():  # a double-spaced file
        return
    after_key = np.roll(after_blank & (rows.widths == 1), 1)
    restarts = (
        is_arc & (sources == sources[is_arc.argmax()]) & np.roll(~is_arc, 1) & (after_blank | after_key)
    )
    restarts[: is_arc.argmax() + 1] = False
    rows.refuse(
        restarts,
        "a second automaton seems to begin here; keep one automaton a file, or read an archive with "
        "`rnnwa import kaldi`, or remove the blank line above if the automaton goes on",
    )


def _refuse_k2(listing: Listing) -> None:
    """k2 has one final state, with no weight, and the arcs into it have the label -1."""
    arcs = listing.arcs
    if listing.finals.widths.tolist() == [1]:
        ending = listing.targets == listing.final_states[0]
        if (ending == arcs.where(arcs.column(2), "-1".__eq__)).all():
            arcs.refuse(
                ending,
                "the label -1 ends a path in k2's text, whose numbers are scores and not costs; "
                "read the file with `rnnwa import k2`, or add --epsilon 0 if -1 is a symbol",
            )


def _refuse_hfst(listing: Listing, labels: Labels, zero_is_open: bool) -> None:
    arcs, advice = listing.arcs, "read the file with `rnnwa import hfst`"

    def refuse(name: str, message: str) -> None:
        arcs.refuse(labels.places == labels.names.index(name), message)

    for name in [name for name in labels.names if name.startswith("@")]:
        if FLAG.fullmatch(name):
            refuse(name, f"{quoted(name)} is a flag diacritic, and not a symbol; {advice}, which obeys it")
        if name in WILDCARDS:
            refuse(name, f"{name} stands for any other symbol; write out its arcs")
        if name in HFST_EPSILONS and listing.numbers[0] == 0 != listing.first:
            refuse(
                name, f"{name} is HFST's label, and HFST starts at state 0, not on the first line; {advice}"
            )
    # `fstprint` leaves out a cost of 0, and `hfst-fst2txt` writes it with six places.
    if zero_is_open and labels.numbered and "0" in labels.names and "0.000000" in arcs.texts[arcs.column(4)]:
        refuse("0", f"the costs are printed as by HFST, where 0 is a symbol; {advice}, or add --epsilon 0")
