"""Reading the probabilistic automata of the PAutomaC competition.

A state q starts with probability I(q) and stops with F(q). Otherwise it emits a with S(q, a), and then moves
to r with T(q, a, r). So an arc weighs (1 - F(q)) S(q, a) T(q, a, r). A missing entry is 0.
"""

import re
from decimal import Decimal, localcontext
from typing import Any

from rnnwa import limits
from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, LimitError, Location, quoted
from rnnwa.files import PathLike, display_name
from rnnwa.formats.text import rows, weight_parser
from rnnwa.numeric.numbers import EXACT
from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights

Table = dict[tuple[int, ...], Any]
"""The probability at each tuple of indices."""
Tables = dict[str, Table]

SECTIONS = {"I": "(state)", "F": "(state)", "S": "(state,symbol)", "T": "(state,symbol,state)"}
_ENTRY = re.compile(r"\(((?: ?[0-9]{1,18} ?,){0,2} ?[0-9]{1,18} ?)\) ?(\S+)")


def read_pautomac(path: PathLike) -> AutomatonSpec:
    return spec_of_tables(_read_tables(path))


def spec_of_tables(tables: Tables) -> AutomatonSpec:
    numbers = {key[0] for table in tables.values() for key in table} | {key[2] for key in tables["T"]}
    states = {number: position for position, number in enumerate(sorted(numbers))}
    symbols = 1 + max((key[1] for section in "ST" for key in tables[section]), default=-1)
    with localcontext(EXACT):
        emitted = {key: (1 - tables["F"].get(key[:1], 0)) * weight for key, weight in tables["S"].items()}
        arcs = [
            (states[source], symbol, states[target], weight)
            for (source, symbol, target), move in tables["T"].items()
            if (weight := emitted.get((source, symbol), 0) * move)
        ]
    initial, final = (
        StateWeights.of({states[state]: weight for (state,), weight in tables[section].items() if weight})
        for section in "IF"
    )
    names = range(len(states)) if max(states) < len(states) else list(map(str, states))
    return AutomatonSpec(Alphabet.of(map(str, range(symbols))), names, initial, Arcs.of(arcs), final)


def _read_tables(path: PathLike) -> Tables:
    file, parse = display_name(path), weight_parser("real")
    tables: Tables = {}
    section = None
    for line, fields in rows(path):
        try:
            if fields[0][1:2] == ":" and fields[0][0] in SECTIONS:
                section = fields[0][0]
                if section in tables:
                    raise InputError(f"the section `{section}:` comes twice; keep one model a file")
                tables[section] = {}
            elif section is None:
                raise InputError("a model begins with `I: (state)`; a sample is read with --corpus-format")
            else:
                key, text = _read_entry(" ".join(fields), section)
                if key in tables[section]:
                    raise InputError("this entry is listed twice; keep one")
                tables[section][key] = probability = parse(text.replace("−", "-"))
                if not isinstance(probability, Decimal) or probability < 0:
                    raise InputError(f"{quoted(text)} is not a probability such as 0.25 or 2.5e-3")
        except InputError as error:
            raise error.at(Location(file, line)) from None
    for section, indices in SECTIONS.items():
        if section not in tables:
            raise InputError(f"the section `{section}: {indices}` is missing", Location(file, 1))
    if not tables["I"]:
        raise InputError("the section `I:` is empty; give at least one initial state", Location(file, 1))
    return tables


def _read_entry(text: str, section: str) -> tuple[tuple[int, ...], str]:
    match = _ENTRY.fullmatch(text)
    if not match or match[1].count(",") != SECTIONS[section].count(","):
        raise InputError(f"an entry of `{section}:` must be `{SECTIONS[section]} probability`")
    key = tuple(map(int, match[1].split(",")))
    if len(key) > 1 and key[1] >= limits.NUMBERED_SYMBOLS:
        raise LimitError(f"the symbol {key[1]} is past the limit of {limits.NUMBERED_SYMBOLS:,} symbols")
    return key, match[2]
