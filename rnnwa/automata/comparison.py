"""What an automaton can prove when it is compared with another model.

Equivalence is decided exactly for rational weights (Schützenberger 1961; Tzeng 1992). The difference of two
automata is an automaton, and it is zero just when its final vector is orthogonal to all its forward vectors.
That costs symbols * states³ at worst, and is near linear for the sparse cases that `algebra` recognises.
"""

from contextlib import suppress
from itertools import islice

from rnnwa.algorithms.equivalence import scan
from rnnwa.algorithms.union import Pair, strings_in_order
from rnnwa.automata.algebra.linear import (
    RationalTable,
    as_automaton,
    linear_form,
    require_rational,
    support,
    with_rational_weights,
)
from rnnwa.automata.algebra.lumping import lumped
from rnnwa.automata.algebra.modular import fits_dense, is_dense, random_witness
from rnnwa.automata.algebra.reduction import Elimination, FillInError, densely_reduced
from rnnwa.automata.model import Automaton
from rnnwa.automata.operations import difference
from rnnwa.budget import Budget
from rnnwa.model import Comparison

_SHORT = 24
"""Most differences show on a string this short, and are found long before a proof would fail."""

_FIRST_STRINGS = 15
"""These are weighed before epsilon and failure arcs are replaced, which can take long or pass a limit."""

_SMALL_DIFFERENCE = 256
"""The most states for which the Gram bound of a difference is worth its cost."""

_ALTERNATIVE = "`rnnwa distance` gives proved bounds on how far apart two models are"


def compare_exactly(first: Automaton, second: Automaton, budget: Budget) -> Comparison:
    """The first string that differs, or a proof that none does. Irrational weights are an `InputError`."""
    automata = [require_rational(automaton, _ALTERNATIVE) for automaton in (first, second)]
    pair = Pair.of(*automata)
    if any(automaton.has_epsilons or automaton.has_failures for automaton in automata):
        witness, exact = scan(pair, islice(strings_in_order(len(pair.alphabet)), _FIRST_STRINGS), budget)
        if witness is not None and exact:
            return Comparison(witness)
    # Relations between states are simplest in terms of the automaton with smaller numbers, so that one leads.
    forms = [linear_form(automaton, budget, pair.alphabet) for automaton in automata]
    one, other = sorted(forms, key=lambda form: sum(weight.height_bits() for weight in form.weights[::16]))
    return _first_nonzero(difference(one, other), budget)


def _first_nonzero(linear: RationalTable, budget: Budget) -> Comparison:
    """The first string of non-zero weight in a trimmed automaton."""
    if not is_dense(linear):
        budget.report("merging states")
        linear = lumped(linear, budget)
        with suppress(FillInError):
            return Comparison(Elimination(linear, budget, patient=False).witness())
    if (witness := random_witness(linear, _SHORT, budget)) is not None:
        return Comparison(witness, first=False)
    if fits_dense(linear):
        budget.report(f"reducing {linear.size:,} states")
        if not len(support(densely_reduced(linear, budget).final)):
            return Comparison(None)
    budget.report("looking for a long witness")
    if (witness := random_witness(linear, linear.size, budget)) is not None:
        return Comparison(witness, first=False)
    budget.report("very likely equivalent; looking for the proof")
    return Comparison(Elimination(linear, budget, patient=True).witness())


def small_difference(first: Automaton, second: Automaton, budget: Budget) -> Automaton | None:
    """The first minus the second, if both are small and have rational weights."""
    if first.size + second.size > _SMALL_DIFFERENCE:
        return None
    one, other = with_rational_weights(first), with_rational_weights(second)
    if one is None or other is None:
        return None
    alphabet = Pair.of(first, second).alphabet
    table = difference(linear_form(one, budget, alphabet), linear_form(other, budget, alphabet))
    return as_automaton(table, alphabet) if table.size else None
