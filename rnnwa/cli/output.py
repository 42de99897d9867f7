"""Everything that is printed: Rich tables on a terminal, tab-separated lines in a pipe, and JSON."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rnnwa.alphabet import EMPTY_SIGN
from rnnwa.errors import escaped as escaped
from rnnwa.numeric.numbers import exact_text
from rnnwa.numeric.weight import JSON_DIGITS, PLAIN_DIGITS, Weight
from rnnwa.spec.records import Spec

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
    return string or (EMPTY_SIGN if on_terminal() else "")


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


def print_json(value: Any) -> None:
    print(to_json(value))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A table on a terminal. In a pipe, only its rows."""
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
    for name, value in facts.items():
        if value is not None:
            text = f"{value:,}" if type(value) is int else cell(value)
            style = f"bold {_COLOURS.get(text, 'red')}" if name in _ANSWERS else ""
            table.add_row(escaped(name).replace("_", " "), Text(text, style))
    console().print(table)


def print_note(note: str, style: str = "") -> None:
    """A remark for the person, which goes to standard error so that a pipe carries only results."""
    with suppress(OSError):  # the terminal may have hung up, which must not keep a result from being saved
        if sys.stderr.isatty():
            console(stderr=True).print(escaped(note), style=style)
        else:
            print(escaped(note), file=sys.stderr)


def is_standard_output(target: Path | None) -> bool:
    """Whether `-o` was left out, or given as `-`."""
    return target is None or str(target) == "-"


def emit_spec(spec: Spec, target: Path | None) -> None:
    """Write a spec to the file of `-o`, or else to standard output."""
    from rnnwa.spec.writing import write_spec

    write_spec(spec, target or "-")
    if sys.stderr.isatty() and not is_standard_output(target):
        print_note(f"Wrote {target}.", "dim")
