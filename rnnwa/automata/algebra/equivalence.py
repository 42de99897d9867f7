"""Whether two models give every string the same weight.

For automata with rational weights this is decided exactly: their difference is an automaton, and it is
zero just when its final vector is orthogonal to all its forward vectors. With a network it is undecidable,
so only a difference can be proved.
"""

from contextlib import suppress
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from itertools import islice
from typing import NamedTuple

from rnnwa.algorithms.probing import probe
from rnnwa.algorithms.scanning import confirmed, scan, strings_in_order
from rnnwa.algorithms.union import Pair
from rnnwa.alphabet import Alphabet, String, Strings
from rnnwa.automata.algebra.elimination import Elimination, FillInError
from rnnwa.automata.algebra.fingerprints import random_witness
from rnnwa.automata.algebra.linear import Linear, linear_form, require_rational, support
from rnnwa.automata.algebra.lumping import lumped
from rnnwa.automata.algebra.restriction import densely_reduced
from rnnwa.automata.algebra.spans import fits_dense, is_dense
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.model import LanguageModel
from rnnwa.numeric.rounding import round_up
from rnnwa.numeric.weight import PLAIN_DIGITS

_SHORT = 24
"""Most differences show on a string this short, and are found long before a proof would fail."""

_FIRST_STRINGS = 15
"""These are weighed before epsilon and failure arcs are replaced, which can take long or pass a limit."""

_ALTERNATIVE = "`rnnwa distance` gives proved bounds on how far apart two models are"


@dataclass(frozen=True)
class Equivalence:
    equivalent: bool | None
    """Proved, or None for unknown."""
    witness: str | None = None
    """The first string on which the models differ, unless the note says that this is not proved."""
    weights: tuple[Decimal, Decimal] | None = None
    """Those of the witness, to enough digits to tell them apart if 300 will do."""
    note: str = ""
    """What is known when the answer is not, or why the witness may not be a shortest one."""

    def __bool__(self) -> bool:
        """The proved answer. An unknown one has no truth value."""
        if self.equivalent is None:
            raise TypeError("the answer is unknown, so it is neither true nor false; look at `equivalent`")
        return self.equivalent


class Nonzero(NamedTuple):
    string: String
    first: bool
    """Whether it is proved to be the first string of non-zero weight, and not just very likely so."""


def equivalence(first: LanguageModel, second: LanguageModel, budget: Budget) -> Equivalence:
    pair = Pair.of(first, second)
    if isinstance(first, Automaton) and isinstance(second, Automaton):
        try:
            witness, note = _compare_automata(first, second, budget)
        except OutOfTimeError:
            return Equivalence(None, note="Time ran out with no difference found, and no proof.")
        if witness is None:
            return Equivalence(True)
    else:
        witness, note = probe(pair, budget)
        if witness is None:
            return Equivalence(None, note=note)
    return Equivalence(False, pair.alphabet.join(witness), _distinct_weights(pair, witness), note)


def _compare_automata(first: Automaton, second: Automaton, budget: Budget) -> tuple[String | None, str]:
    """A witness and a note on it. None is a proof that there is no witness."""
    automata = [require_rational(automaton, _ALTERNATIVE) for automaton in (first, second)]
    pair = Pair.of(*automata)
    if any(automaton.has_epsilons or automaton.has_failures for automaton in automata):
        early = scan(pair, islice(strings_in_order(len(pair.alphabet)), _FIRST_STRINGS), budget)
        if early.witness is not None and early.exact:
            return early.witness, ""
    if (found := first_nonzero(_difference(automata, pair.alphabet, budget), budget)) is None:
        return None, ""
    return (found.string, "") if found.first else confirmed(pair, found.string, budget)


def _difference(automata: list[Automaton], alphabet: Alphabet, budget: Budget) -> Linear:
    """One minus the other. Relations are simplest in terms of the one with smaller numbers, so it leads."""
    forms = [linear_form(automaton, budget, alphabet) for automaton in automata]
    one, other = sorted(forms, key=lambda form: sum(weight.height_bits() for weight in form.weights[::16]))
    return one.minus(other)


def _distinct_weights(pair: Pair, witness: String) -> tuple[Decimal, Decimal]:
    for digits in (PLAIN_DIGITS, 30, 100, 300):
        (one,), (other,) = pair.enclose(Strings.of([witness]), 4 * digits + 32)
        context = Context(digits, Emin=MIN_EMIN, Emax=MAX_EMAX)
        weights = [context.plus(round_up(value, digits + 5)) for value in (one, other)]
        if weights[0] != weights[1]:
            break
    return round_up(weights[0], digits), round_up(weights[1], digits)


def first_nonzero(linear: Linear, budget: Budget) -> Nonzero | None:
    """The first string of non-zero weight in a trimmed automaton. None is a proof that there is none."""
    if not is_dense(linear):
        budget.report("merging states")
        linear = lumped(linear, budget)
        with suppress(FillInError):
            return _by_elimination(linear, budget, patient=False)
    if (witness := random_witness(linear, _SHORT, budget)) is not None:
        return Nonzero(witness, first=False)
    if fits_dense(linear):
        budget.report(f"reducing {linear.size:,} states")
        if not len(support(densely_reduced(linear, budget).final)):
            return None
    budget.report("looking for a long witness")
    if (witness := random_witness(linear, linear.size, budget)) is not None:
        return Nonzero(witness, first=False)
    budget.report("very likely equivalent; looking for the proof")
    return _by_elimination(linear, budget, patient=True)


def _by_elimination(linear: Linear, budget: Budget, patient: bool) -> Nonzero | None:
    witness = Elimination(linear, budget, patient).witness()
    return None if witness is None else Nonzero(witness, first=True)
