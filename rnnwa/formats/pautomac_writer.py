"""Writing an automaton as a PAutomaC model, whose tables `rnnwa.formats.pautomac` describes."""

import warnings
from collections import defaultdict
from decimal import Decimal, localcontext
from typing import Any

from rnnwa import limits
from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, InputWarning, quoted
from rnnwa.formats.pautomac import SECTIONS, Table, Tables
from rnnwa.formats.plain_arcs import with_plain_arcs
from rnnwa.formats.text import WORKING, decimal_text, decimal_weight, is_index
from rnnwa.models.automaton import Automaton
from rnnwa.spec.records import AutomatonSpec

_TOLERANCE = Decimal("1e-6")


def pautomac_text(automaton: Automaton) -> str:
    """A model that gives each string the automaton's weight, to 17 digits."""
    if automaton.signed:
        raise InputError("this automaton has negative weights, but a PAutomaC model holds probabilities")
    with localcontext(WORKING):
        tables = _tables(with_plain_arcs(automaton), _symbol_numbers(automaton.alphabet))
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


def _symbol_numbers(alphabet: Alphabet) -> list[int]:
    if all(is_index(symbol) and int(symbol) < limits.NUMBERED_SYMBOLS for symbol in alphabet.symbols):
        return list(map(int, alphabet.symbols))
    examples = ", ".join(
        f"{quoted(symbol)} is {number}" for number, symbol in enumerate(alphabet.symbols[:5])
    )
    message = f"PAutomaC symbols are numbers, given in the alphabet's order: {examples}"
    warnings.warn(message + (", ..." if len(alphabet) > 5 else ""), InputWarning, stacklevel=4)
    return list(range(len(alphabet)))


def _tables(spec: AutomatonSpec, symbols: list[int]) -> Tables:
    initial: Table = {(state,): decimal_weight(number, spec.scale) for state, number in spec.initial.rows()}
    final: Table = {(state,): decimal_weight(number, spec.scale) for state, number in spec.final.rows()}
    arcs: Table = defaultdict(Decimal)
    emitted: Table = defaultdict(Decimal)
    for source, label, target, number in spec.arcs.rows():
        if weight := decimal_weight(number, spec.scale):
            arcs[source, symbols[label], target] += weight
            emitted[source, symbols[label]] += weight
    # Arcs are divided by 1 - F, so where that is not safely positive, weight moves from F to I.
    if (largest := max((final.get(key[:1], Decimal(0)) for key in emitted), default=0)) > 1 - _TOLERANCE**2:
        initial = {key: weight * 2 * largest for key, weight in initial.items()}
        final = {key: weight / (2 * largest) for key, weight in final.items()}
    final = {key: Decimal(decimal_text(weight)) for key, weight in final.items()}
    emissions = {key: total / (1 - final.get(key[:1], 0)) for key, total in emitted.items()}
    if symbols and max(symbols) not in {symbol for _, symbol in emissions}:
        emissions[0, max(symbols)] = Decimal(0)  # keeps the size of the alphabet
    moves = {key: weight / emitted[key[:2]] for key, weight in arcs.items()}
    return {"I": initial or {(0,): Decimal(0)}, "F": final, "S": emissions, "T": moves}


def _is_probabilistic(tables: Tables) -> bool:
    emitted: dict[int, Decimal] = defaultdict(Decimal)
    for (state, _), weight in tables["S"].items():
        emitted[state] += weight
    stopping = [weight for (state,), weight in tables["F"].items() if not emitted.get(state)]
    totals: list[Any] = [sum(tables["I"].values()), *filter(None, emitted.values()), *stopping]
    return all(abs(total - 1) < _TOLERANCE for total in totals)
