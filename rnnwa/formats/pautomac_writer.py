"""Writing an automaton as a PAutomaC model, whose tables `rnnwa.formats.pautomac` describes."""

import warnings
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal, localcontext
from typing import Any

from rnnwa import limits
from rnnwa.alphabet import Alphabet
from rnnwa.automata.model import Automaton
from rnnwa.errors import InputWarning, quoted
from rnnwa.formats.pautomac import SECTIONS, Table, Tables
from rnnwa.formats.plain_arcs import with_plain_arcs
from rnnwa.formats.text import decimal_text, is_index
from rnnwa.numeric.decimals import Rounding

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


def pautomac_tables(automaton: Automaton, symbols: list[int], rounding: Rounding) -> Tables:
    """A model that gives each string the weight that a non-negative automaton does, but for the rounding."""
    working = replace(rounding, digits=rounding.digits + _SPARE_DIGITS)
    spec, written = with_plain_arcs(automaton, working), rounding.context.plus
    initial: Table = {(state,): weight for state, weight in spec.initial.rows()}
    final: Table = {(state,): weight for state, weight in spec.final.rows()}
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
    with localcontext(Rounding().context):
        for (state, _), weight in tables["S"].items():
            emitted[state] += weight
        stopping = [weight for (state,), weight in tables["F"].items() if not emitted.get(state)]
        totals: list[Any] = [sum(tables["I"].values()), *filter(None, emitted.values()), *stopping]
        return all(abs(total - 1) < _TOLERANCE for total in totals)
