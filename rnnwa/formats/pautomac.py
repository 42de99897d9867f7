"""The probabilistic automata of the PAutomaC competition.

A state q starts with probability I(q) and stops with F(q). Otherwise it emits a with S(q, a), and then moves
to r with T(q, a, r). So an arc weighs (1 - F(q)) S(q, a) T(q, a, r). A missing entry is 0.
"""

import re
import warnings
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal, localcontext
from typing import TYPE_CHECKING, Any

from rnnwa import limits
from rnnwa.alphabet import WORD, Alphabet
from rnnwa.errors import InputError, InputWarning, LimitError, Location, quoted
from rnnwa.files import PathLike, display_name, read_lines
from rnnwa.formats.text import decimal_text, is_index, weight_parser
from rnnwa.numeric.numbers import EXACT
from rnnwa.numeric.rounding import UP
from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights

if TYPE_CHECKING:
    from rnnwa.automata.model import Automaton
    from rnnwa.numeric.decimals import Rounding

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
    for line, fields in enumerate(map(WORD.findall, read_lines(path)), 1):
        if not fields:
            continue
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


# Writing

_TOLERANCE = Decimal("1e-6")
_SPARE_DIGITS = 10


def pautomac_text(tables: Tables) -> str:
    if not _is_probabilistic(tables):
        warnings.warn(
            "the weights that leave some state do not sum to 1. Each string keeps its weight, but other "
            "tools expect probabilities, which `rnnwa normalize` gives",
            InputWarning,
            stacklevel=3,
        )
    lines = []
    for section, indices in SECTIONS.items():
        lines.append(f"{section}: {indices}\n")
        for key, weight in sorted(tables[section].items()):
            lines.append(f"\t({','.join(map(str, key))}) {decimal_text(weight)}\n")
    return "".join(lines)


def symbol_numbers(alphabet: Alphabet) -> list[int]:
    if all(is_index(symbol) and int(symbol) < limits.NUMBERED_SYMBOLS for symbol in alphabet.symbols):
        return list(map(int, alphabet.symbols))
    examples = ", ".join(
        f"{quoted(symbol)} is {number}" for number, symbol in enumerate(alphabet.symbols[:5])
    )
    message = f"PAutomaC symbols are numbers, given in the alphabet's order: {examples}"
    warnings.warn(message + (", ..." if len(alphabet) > 5 else ""), InputWarning, stacklevel=3)
    return list(range(len(alphabet)))


def pautomac_tables(automaton: "Automaton", symbols: list[int], rounding: "Rounding") -> Tables:
    """A model that gives each string the weight that a non-negative automaton does, but for the rounding."""
    from rnnwa.formats.rescaling import with_plain_arcs  # it loads FLINT, which the reader does without

    working = replace(rounding, digits=rounding.digits + _SPARE_DIGITS)
    spec, written = with_plain_arcs(automaton, working), rounding.context.plus
    initial: Table = {(state,): weight for state, weight in spec.initial.rows()}
    final: Table = {(state,): weight for state, weight in spec.final.rows() if weight}
    arcs: Table = defaultdict(Decimal)
    emitted: Table = defaultdict(Decimal)
    with localcontext(working.context):
        for source, label, target, weight in spec.arcs.rows():
            if weight > 0:
                arcs[source, symbols[label], target] += weight
                emitted[source, symbols[label]] += weight
        # Arcs are divided by 1 - F, so where that is not safely positive, weight moves from F to I.
        if (factor := 2 * max((final.get(key[:1], 0) for key in emitted), default=0)) > 2 - 2 * _TOLERANCE**2:
            initial = {key: weight * factor for key, weight in initial.items()}
            final = {key: weight / factor for key, weight in final.items()}
        initial, final = ({key: written(weight) for key, weight in part.items()} for part in (initial, final))
        # A divisor must be rounded the other way, as -(F - 1) is.
        emissions = {
            key: written(total / -(final.get(key[:1], Decimal(0)) - 1)) for key, total in emitted.items()
        }
        moves = {key: written(weight / emitted[key[:2]]) for key, weight in arcs.items()}
    if symbols and max(symbols) not in {symbol for _, symbol in emissions}:
        emissions[0, max(symbols)] = Decimal(0)  # keeps the size of the alphabet
    return {"I": initial or {(0,): Decimal(0)}, "F": final, "S": emissions, "T": moves}


def _is_probabilistic(tables: Tables) -> bool:
    emitted: dict[int, Decimal] = defaultdict(Decimal)
    with localcontext(UP):
        for (state, _), weight in tables["S"].items():
            emitted[state] += weight
        stopping = [weight for (state,), weight in tables["F"].items() if not emitted.get(state)]
        totals: list[Any] = [sum(tables["I"].values()), *filter(None, emitted.values()), *stopping]
        return all(abs(total - 1) < _TOLERANCE for total in totals)
