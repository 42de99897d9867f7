"""Reading the text lattices of Kaldi and k2, where label 0 is epsilon.

A lattice's alphabet is the words that it uses, since a recogniser's whole table can be far larger.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from itertools import chain

import numpy as np

from rnnwa import limits
from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, LimitError, Location, quoted
from rnnwa.files import PathLike, display_name, refuse_known_format, stream_lines
from rnnwa.formats.fields import Rows, read_rows
from rnnwa.formats.labels import Labels, Side, SymbolTable, one_side
from rnnwa.formats.listing import Listing
from rnnwa.formats.text import weight_parser
from rnnwa.indices import Indices, Mask
from rnnwa.numeric.numbers import EXACT, Numbers, Objects
from rnnwa.spec.records import EPSILON, Arcs, AutomatonSpec, StateWeights

_INTEGER = re.compile(r"-?[0-9]+")
_KALDI_WEIGHT = re.compile(r"([^,]+)(?:,([^,]+)(?:,[0-9_]*)?)?")
_COSTS = re.compile(r"[-+e0-9]*[.,][-+.,e0-9_]*[0-9]")
_INFINITY = Decimal("Infinity")


def _words(arcs: Rows, column: Indices, table: SymbolTable | None) -> tuple[Alphabet, Indices]:
    """Labels are numbers, unless a script has put the words in their place."""
    numbered = arcs.where(column, _INTEGER.fullmatch).all()
    labels = Labels.of(arcs, column, table, "numbers" if numbered else "names")
    epsilon = table.names["0"] if table else "0" if numbered else "<eps>"
    alphabet, codes = labels.encode(labels.in_order(), [epsilon])
    return alphabet.spaced, codes


def _read_table(symbols: PathLike | None) -> SymbolTable | None:
    """A table need not list epsilon."""
    return None if symbols is None else SymbolTable({"0": "<eps>"} | SymbolTable.read(symbols).names)


# k2


def read_k2(path: PathLike, symbols: PathLike | None, project: Side | None) -> AutomatonSpec:
    """An arc is `from to label [label] score`. The last line is the final state, entered by label -1."""
    rows = read_rows(path)
    listing = Listing.of(rows)
    arcs, parse = listing.arcs, weight_parser("log10")  # a score has the sign and the limit of a logarithm
    last = np.arange(len(rows)) == len(rows) - 1
    rows.refuse(last & (rows.widths != 1), "k2's text ends with a line that has only the final state")
    rows.refuse(~last & ((rows.widths < 3) | (rows.widths > 5)), "k2's arc is `from to label [label] score`")
    inputs = arcs.column(2)
    ending = arcs.where(inputs, "-1".__eq__)
    arcs.refuse(
        (ending != (listing.targets == listing.final_states[0]))
        | (listing.sources == listing.final_states[0]),
        "in k2's text the label -1, and no other, enters the final state, and no arc leaves it; "
        "`rnnwa import att` reads OpenFst's text",
    )
    count = 1 + _has_outputs(arcs, ending, project)
    outputs = arcs.column(1 + count)
    arcs.refuse(
        ~arcs.where(inputs, _INTEGER.fullmatch) | ~arcs.where(outputs, _INTEGER.fullmatch),
        f"each arc of this file needs {count} label(s), and k2's labels are whole numbers",
    )
    labels = np.full(len(arcs), EPSILON)
    kept = one_side(arcs[~ending], inputs[~ending], outputs[~ending], project)
    alphabet, labels[~ending] = _words(arcs[~ending], kept, _read_table(symbols))

    def costs(rows: Rows, column: Indices) -> Numbers:
        with localcontext(EXACT):
            return Numbers(-rows.numbers(column, parse))

    return listing.automaton(listing.state_zero(), alphabet, labels, costs, arcs.column(2 + count))


def _has_outputs(arcs: Rows, ending: Mask, project: Side | None) -> bool:
    """A fourth field is a score or an output label. An output label is -1 on the arcs that end a path."""
    if (arcs.widths == 5).any():
        return True
    fourth = arcs.column(3)
    if not (
        arcs.where(fourth, _INTEGER.fullmatch).all()
        and ending.any()
        and (ending == (fourth == arcs.column(2)[ending][0])).all()
    ):
        return False
    if project is None:
        message = "the fourth field may be a score or an output label; write scores as 1.0, or give --project"
        raise InputError(message, arcs.location(0))
    return True


# Kaldi


def read_kaldi(path: PathLike, symbols: PathLike | None, acoustic_scale: Fraction) -> Iterator[AutomatonSpec]:
    """The lattices of a text archive, each named by its key. Only one is in memory at a time."""
    table = _read_table(symbols)
    decimal = Context(prec=100).divide(acoustic_scale.numerator, acoustic_scale.denominator)
    scale = decimal if decimal == acoustic_scale else acoustic_scale
    for key, rows in _entries(path):
        yield replace(_lattice(rows, table, scale), name=key)


def _entries(path: PathLike) -> Iterator[tuple[str, Rows]]:
    """An entry is a line with its key, and the lines from there to a blank one."""
    file, key, size, found = display_name(path), None, 0, False
    held: list[str] = []
    lines = chain.from_iterable(stream_lines(path))
    for number, line in enumerate(chain(lines, [None]), 1):
        if line and not line.isspace():
            if key is None:
                key, size, found = _key(line, path, number), 0, True
            elif (size := size + len(line)) > limits.TEXT_BYTES:
                message = f"this lattice is larger than the limit of {limits.TEXT_BYTES:,} characters"
                raise LimitError(message, Location(file, number))
            else:
                held.append(line + "\n")
        elif key is not None:
            rows = Rows.of(file, ["".join(held)], number - len(held))
            if line is None and not (rows.widths <= 2).any():
                message = f"the file is cut short: the lattice {quoted(key)} has no final state"
                raise InputError(message, Location(file, number - 1))
            yield key, rows
            key, held = None, []
    if not found:
        raise InputError(
            "the archive is empty; `lattice-copy ark:FILE ark,t:-` writes one", Location(file, 1)
        )


def _key(line: str, path: PathLike, number: int) -> str:
    refuse_known_format(line.encode(), path)
    if len(fields := line.split()) > 1:
        message = "a lattice begins with a line that has only its key, and a blank line ends it"
        raise InputError(message, Location(display_name(path), number))
    return fields[0]


def _lattice(rows: Rows, table: SymbolTable | None, scale: Decimal | Fraction) -> AutomatonSpec:
    """A compact arc is `from to word [weight]`, and any other is `from to input word [weight]`."""
    if not len(rows):  # a decoder that finds no path writes this
        return AutomatonSpec(
            Alphabet((), " "), range(1), StateWeights.of({0: 0}), Arcs.of([]), StateWeights.of({}), "neglog"
        )
    listing = Listing.of(rows)
    arcs, fourth = listing.arcs, listing.arcs.column(3)
    _refuse_missing_blank(rows)
    compact = (arcs.widths == 3) | (
        (arcs.widths == 4) & arcs.where(fourth, lambda text: text.count(",") == 2)
    )
    arcs.refuse(
        (arcs.widths > 5)
        | (compact != compact[:1])
        | ((arcs.widths == 4) & ~compact & arcs.where(fourth, _COSTS.fullmatch)),
        "a lattice's arcs are all `from to word graph,acoustic,ids` or all `from to id word graph,acoustic`",
    )
    place = 2 if compact.all() else 3
    alphabet, labels = _words(arcs, arcs.column(place), table)

    def costs(rows: Rows, column: Indices) -> Numbers:
        return Numbers(_costs(rows, column, scale))

    return listing.automaton(listing.first, alphabet, labels, costs, arcs.column(place + 1))


def _refuse_missing_blank(rows: Rows) -> None:
    """A key that is a number would pass for a final state, but Kaldi writes the start's arcs first."""
    first = rows.column(0)
    rows[1:-1].refuse(
        (rows.widths[1:-1] == 1) & (rows.widths[2:] > 2) & (first[2:] == first[0]),
        "a second lattice seems to begin here; put a blank line before its key",
    )


def _costs(rows: Rows, column: Indices, scale: Decimal | Fraction) -> Objects:
    """The graph cost plus `scale` times the acoustic cost, exactly. A lone cost is a graph cost."""
    texts, places = rows.distinct(column)
    matches = [_KALDI_WEIGHT.fullmatch(text or "0") for text in texts]
    pairs = [match.groups("0") for match in matches if match]
    if len(pairs) < len(texts):
        rows.refuse(
            places == matches.index(None),
            lambda fields: f"{quoted(fields[-1])} is not `graph,acoustic` or `graph,acoustic,ids`",
        )
    parse = weight_parser("neglog")
    graph, acoustic = (rows.parsed([pair[side] for pair in pairs], places, parse) for side in (0, 1))
    finite = (graph != _INFINITY) & (acoustic != _INFINITY)
    graph, acoustic, costs = graph[finite], acoustic[finite], np.full(len(rows), _INFINITY, object)
    if not all(isinstance(number, Decimal) for number in chain([scale], graph, acoustic)):
        graph, acoustic, scale = Numbers(graph).fractions(), Numbers(acoustic).fractions(), Fraction(scale)
    with localcontext(EXACT):
        costs[finite] = graph + acoustic * np.array(scale, object)
        rows[finite].refuse(
            abs(costs[finite]) > limits.COST, f"the cost is past the limit of ±{limits.COST:,}"
        )
    return costs
