"""An automaton as exact algebra needs it: a table of FLINT rationals with no epsilon or failure arcs.

The string a1...ak weighs initial · M[a1] ··· M[ak] · final. The arcs are the entries of the matrices that are
not 0, in order of source, label and target.
"""

from dataclasses import replace

import numpy as np
from flint import fmpq

from rnnwa.algorithms.union import positions
from rnnwa.alphabet import Alphabet
from rnnwa.automata.model import Automaton
from rnnwa.automata.operations import remove_silent_arcs, sum_parallel_arcs, trim
from rnnwa.automata.table import ArcTable, SpecNumbers
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.balls import Rationals, as_fraction
from rnnwa.numeric.numbers import Floats, Numbers, Objects, object_array, zero_weights

RationalTable = ArcTable[Objects]

_POWER_OF_TEN = 1000


def linear_form(automaton: Automaton, budget: Budget, alphabet: Alphabet | None = None) -> RationalTable:
    """An automaton with real weights, trimmed, and with its symbols numbered as in a larger `alphabet`."""
    table = remove_silent_arcs(automaton.sparse(Rationals()), budget)
    if alphabet is not None:
        table = replace(
            table, symbols=len(alphabet), labels=positions(automaton.alphabet, alphabet)[table.labels]
        )
    return trim(
        of_entries(
            table.symbols,
            table.initial,
            table.sources,
            table.labels,
            table.targets,
            table.weights,
            table.final,
        )
    )


def of_entries(
    symbols: int,
    initial: Objects,
    sources: Indices,
    labels: Indices,
    targets: Indices,
    weights: Objects,
    final: Objects,
) -> RationalTable:
    """The table of two whole vectors and of entries in any order. Those in the same place add up."""
    starts, ends = support(initial), support(final)
    arcs = sources, labels, targets, weights
    table = sum_parallel_arcs(
        ArcTable(Rationals(), len(initial), symbols, starts, initial[starts], *arcs, ends, final[ends])
    )
    return table.take(table.weights.astype(bool))


def as_automaton(table: RationalTable, alphabet: Alphabet) -> Automaton:
    return Automaton(
        table.map(lambda weights: Numbers(each(as_fraction, weights)), SpecNumbers()).spec(alphabet)
    )


def support(vector: Objects) -> Indices:
    return np.flatnonzero(vector.astype(bool))


def zeros(*shape: int) -> Objects:
    return np.full(shape, fmpq(0), object)


def with_rational_weights(automaton: Automaton) -> Automaton | None:
    """The automaton on the real scale, or None if a logarithm in it stands for no rational number."""
    if automaton.rational:
        return automaton
    scale = automaton.spec.scale

    def powers(numbers: Numbers) -> Floats:
        return np.where(zero_weights(numbers, scale), 0, numbers.floats).round()

    def rational(numbers: Numbers) -> bool:
        whole = (numbers.values == powers(numbers)) | zero_weights(numbers, scale)
        return bool((whole & (np.abs(powers(numbers)) <= (_POWER_OF_TEN if scale == "log10" else 0))).all())

    def real(numbers: Numbers) -> Numbers:
        weights = object_array([as_fraction(fmpq(10) ** int(power)) for power in powers(numbers)])
        return Numbers(np.where(zero_weights(numbers, scale), 0, weights))

    if not all(map(rational, automaton.table.all_weights)):
        return None
    return Automaton(automaton.table.map(real).spec_like(replace(automaton.spec, scale="real")))


def require_rational(automaton: Automaton, alternative: str) -> Automaton:
    rational = with_rational_weights(automaton)
    if rational is None:
        raise InputError(
            f"the weights are logarithms (`weights: {automaton.spec.scale}`) of numbers that are not "
            f"rational, so exact algebra cannot use them; {alternative}"
        )
    return rational
