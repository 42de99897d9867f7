"""How results are printed: as tables on a terminal, as tab-separated lines in a pipe, or as JSON."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import chain, islice
from json.encoder import encode_basestring
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import rnnwa
from rnnwa import JSON_DIGITS, PLAIN_DIGITS, Weight, Weights, exact_text
from rnnwa.errors import escaped as escaped

if TYPE_CHECKING:
    from rich.console import Console


_TABLE_ROWS = 1000
"""Rich takes a millisecond a row, so a terminal gets a longer table as plain lines."""
_LONGEST = 240
"""The characters of a string, a tape or a fraction that a terminal shows among other facts."""
_ANSWERS = ("verdict", "valid", "equivalent", "halted")
_COLOURS = {"yes": "green", "consistent": "green", "unknown": "yellow"}


def on_terminal() -> bool:
    return sys.stdout.isatty()


@cache
def console(stderr: bool = False) -> "Console":
    """Rich, set so that a user's text is never read as markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def cell(value: Any) -> str:
    """A value as one field of a line or a table."""
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.{PLAIN_DIGITS}g}"
        case Decimal():
            return str(value).lower().replace("infinity", "inf")
        case Fraction():
            return exact_text(value)
        case _:
            return escaped(str(value))


def shown(string: str) -> str:
    """A string of symbols as people see it: the empty one is ε on a terminal, and empty in a pipe."""
    return string or ("ε" if on_terminal() else "")


def shortened(string: str) -> str:
    """As `shown`, but only the two ends of a string that would fill a terminal."""
    if len(string) <= _LONGEST or not on_terminal():
        return shown(string)
    return f"{string[:50]}…{string[-20:]} ({len(string):,} characters; --json gives them all)"


def shown_symbol(symbol: str) -> str:
    """A symbol in a list, in quotes if it is or ends with a space or a comma."""
    return symbol if symbol.strip().strip(",") == symbol else repr(symbol)


def between(lower: Decimal | None, upper: Decimal | None) -> str | None:
    """Two bounds in words. None is no bound."""
    if upper is None:
        return None if lower is None else f"at least {cell(lower)}"
    if lower is None:
        return f"at most {cell(upper)}"
    return cell(lower) if lower == upper else f"{cell(lower)} to {cell(upper)}"


def to_json(value: Any) -> str:
    """One line of JSON. Weights and Decimals are numbers whatever their size; what is not finite is null."""
    match value:
        case Weight():
            return value.text(JSON_DIGITS)
        case Decimal():
            return str(value).lower() if value.is_finite() else "null"
        case float():
            return repr(float(value)) if math.isfinite(value) else "null"
        case Fraction():
            return f'"{exact_text(value)}"'
        case Mapping():
            return (
                "{" + ", ".join(f"{to_json(str(key))}: {to_json(item)}" for key, item in value.items()) + "}"
            )
        case list() | tuple():
            return "[" + ", ".join(map(to_json, value)) + "]"
        case _:
            return json.dumps(value, ensure_ascii=False)


def weight_fields(string: str, weight: Weight) -> dict[str, Any]:
    """The JSON fields of a weighed string."""
    log = weight.log
    return {
        "string": string,
        "weight": weight,
        "log_weight": weight.decimal_log if weight and math.isinf(log) else log,
    }


@dataclass
class _Subject:
    """The spec or prompt that the output is about."""

    name: str = ""
    """The spec's name, which JSON gets."""
    label: str | None = None
    """What begins each row and note, if there are several specs or prompts."""
    in_rows: bool = True


_subject = _Subject()


@contextmanager
def about(name: str, label: str | None = None, in_rows: bool = True) -> Iterator[None]:
    """Within the block, JSON has the field `name`, and notes and perhaps rows begin with `label`."""
    _subject.name, _subject.label, _subject.in_rows = name, label, in_rows
    try:
        yield
    finally:
        _subject.name, _subject.label = "", None


def named(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    return {"name": _subject.name, **fields} if _subject.name else fields


def print_json(value: Any) -> None:
    print(to_json(named(value) if isinstance(value, Mapping) else value))


def write_rows(lines: str, headings: Sequence[str] = ()) -> None:
    """Print lines of escaped fields, of which the first is a string. One spec of several adds its name.

    A terminal gets the `headings` first, with one for the name.
    """
    if lines and headings and on_terminal():
        _print_aligned([["name"] * _subject.in_rows + list(headings)], "bold")
    if lines and _subject.label is not None and _subject.in_rows:
        start = f"{escaped(_subject.label)}\t"
        lines = start + lines[:-1].replace("\n", f"\n{start}") + "\n"
    if on_terminal() and 0 < lines.count("\n") <= _TABLE_ROWS:
        _print_aligned([line.split("\t") for line in lines[:-1].split("\n")])
    else:
        sys.stdout.write(lines)
        sys.stdout.flush()


def _print_aligned(rows: list[list[str]], style: str = "") -> None:
    """Strings and their numbers in columns that depend only on the terminal, so that later rows line up."""
    from rich.table import Column, Table

    names = [Column(style="bold", min_width=10, max_width=24, overflow="fold")] if _subject.in_rows else []
    numbers = [Column(width=18, overflow="fold") for _ in rows[0][len(names) + 1 :]]
    table = Table.grid(*names, Column(ratio=1, overflow="fold"), *numbers, padding=(0, 2), expand=True)
    for row in rows:
        table.add_row(*map(shown, row), style=style)
    console().print(table)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A table on a terminal. In a pipe, only its rows."""
    if _subject.label is not None:
        if not on_terminal():
            write_rows("".join("\t".join(map(cell, row)) + "\n" for row in rows))
            return
        console().print(f"\n{escaped(shown(_subject.label))}", style="bold")
    rows = iter(rows)
    first = list(islice(rows, _TABLE_ROWS + 1))
    if not on_terminal() or len(first) > _TABLE_ROWS:
        lines = chain([columns] if on_terminal() else [], first, rows)
        sys.stdout.write("".join("\t".join(map(cell, row)) + "\n" for row in lines))
        return
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in columns:
        table.add_column(escaped(column), overflow="fold")
    for row in first:
        table.add_row(*map(cell, row))
    console().print(table)


def print_facts(facts: Mapping[str, Any]) -> None:
    """Names and values, one pair a line. A terminal leaves out those that are None."""
    if not on_terminal():
        print_table([], facts.items())
        return
    from rich.table import Column, Table
    from rich.text import Text

    table = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    if _subject.label is not None:
        console().print()
        table.add_row("name", Text(escaped(_subject.label), "bold"))
    for name, value in facts.items():
        if value is not None:
            text = f"{value:,}" if type(value) is int else cell(value)
            style = f"bold {_COLOURS.get(text, 'red')}" if name in _ANSWERS else ""
            table.add_row(escaped(name).replace("_", " "), Text(text, style))
    console().print(table)


def print_note(note: str, style: str = "") -> None:
    """A remark for the person, which goes to standard error so that a pipe carries only results."""
    note = f"{_subject.label}: {note}" if _subject.label else note
    with suppress(OSError):  # the terminal may have hung up, which must not keep a result from being saved
        if sys.stderr.isatty():
            console(stderr=True).print(escaped(note), style=style)
        else:
            print(escaped(note), file=sys.stderr)


def is_standard_output(target: Path | None) -> bool:
    """Whether `-o` was left out, or given as `-`."""
    return target is None or str(target) == "-"


def emit_spec(model: "rnnwa.Model | rnnwa.FeedForward", target: Path | None) -> None:
    """Write a model's spec to the file of `-o`, or else to standard output."""
    model.save(target or "-")
    _note_written(target)


def emit_specs(models: "Iterable[rnnwa.Model]", target: Path | None) -> None:
    """As `emit_spec`, for a stream of models that are made one by one."""
    rnnwa.save_all(models, target or "-")
    _note_written(target)


def _note_written(target: Path | None) -> None:
    if sys.stderr.isatty() and not is_standard_output(target):
        print_note(f"Wrote {target}.", "dim")


# Weighed strings. These functions run once for each string, so they work on whole columns.

Columns = Mapping[str, Sequence[Any]]
"""Further fields by name, with a value for each string."""


def write_lines(lines: Iterable[str]) -> None:
    """Print some lines at once, for a reader who may be waiting for them."""
    sys.stdout.write("\n".join([*lines, ""]))
    sys.stdout.flush()


def plain_lines(texts: Sequence[str], weights: Weights, extras: Columns) -> Iterator[str]:
    strings = texts if "".join(texts).isprintable() else map(escaped, texts)
    others = [map(cell, column) for column in extras.values()]
    return map("\t".join, zip(strings, weights.texts(), *others, strict=True))


def json_lines(
    texts: Sequence[str], weights: Weights, extras: Columns, **encoded: Iterable[str]
) -> Iterator[str]:
    """An object for each string. The columns that are `encoded` are JSON already."""
    logs = weights.logs()
    log_texts = list(map(f"%.{JSON_DIGITS + 1}g".__mod__, logs.tolist()))
    for number in np.flatnonzero(np.isinf(logs)).tolist():
        log_texts[number] = to_json(weights[number].decimal_log) if weights[number] else "null"
    fields: dict[str, Iterable[str]] = {
        "string": map(encode_basestring, texts),
        "weight": weights.texts(JSON_DIGITS),
        "log_weight": log_texts,
        **encoded,
    }
    fields |= {name: map(to_json, column) for name, column in extras.items()}
    layout = "{" + ", ".join(f'"{name}": %s' for name in fields) + "}"
    return map(layout.__mod__, zip(*fields.values(), strict=True))


# Bar charts for a terminal

_EIGHTHS = " ▏▎▍▌▋▊▉"


def bar(share: float, width: int) -> str:
    """A bar that is `width` characters long when the share is 1."""
    whole, eighths = divmod(round(8 * width * min(max(share, 0), 1)), 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()
