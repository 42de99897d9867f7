"""Whether two models give every string the same weight.

For automata with rational weights this is decided exactly: their difference is an automaton, and it is
zero just when its final vector is orthogonal to all its forward vectors. With a network it is undecidable,
so only a difference can be proved.
"""

from contextlib import suppress
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

from rnnwa.algebra.elimination import Elimination, FillInError
from rnnwa.algebra.fingerprints import random_witness
from rnnwa.algebra.linear import Linear, linear_form, require_rational, support
from rnnwa.algebra.lumping import lumped
from rnnwa.algebra.probing import probe
from rnnwa.algebra.restriction import densely_reduced
from rnnwa.algebra.spans import fits_dense, is_dense
from rnnwa.algebra.union import Pair
from rnnwa.alphabet import Alphabet, String, Strings
from rnnwa.arithmetic.bounds import round_up
from rnnwa.arithmetic.weight import PLAIN_DIGITS
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.models.automaton import Automaton
from rnnwa.models.loading import LanguageModel

_SHORT = 24
"""Most differences show on a string this short, and are found long before a proof would fail."""

_ALTERNATIVE = "`rnnwa distance` gives proved bounds on how far apart two models are"


@dataclass(frozen=True)
class Equivalence:
    equivalent: bool | None
    """Proved, or None for unknown."""
    witness: str | None = None
    """A shortest string on which the models differ."""
    weights: tuple[Decimal, Decimal] | None = None
    """Those of the witness, to enough digits to tell them apart if 300 will do."""
    note: str = ""
    """What is known when the answer is not, or why the witness may not be a shortest one."""

    def __bool__(self) -> bool:
        """True only if the models are proved equivalent."""
        return self.equivalent is True


def equivalence(first: LanguageModel, second: LanguageModel, budget: Budget) -> Equivalence:
    pair = Pair.of(first, second)
    if isinstance(first, Automaton) and isinstance(second, Automaton):
        try:
            witness, note = first_nonzero(_difference(first, second, pair.alphabet), budget), ""
        except OutOfTimeError:
            return Equivalence(None, note="Time ran out with no difference found, and no proof.")
        if witness is None:
            return Equivalence(True)
    else:
        witness, note = probe(pair, budget)
        if witness is None:
            return Equivalence(None, note=note)
    return Equivalence(False, pair.alphabet.join(witness), _distinct_weights(pair, witness), note)


def _difference(first: Automaton, second: Automaton, alphabet: Alphabet) -> Linear:
    """One minus the other. Relations are simplest in terms of the one with smaller numbers, so it leads."""
    forms = [linear_form(require_rational(model, _ALTERNATIVE), alphabet) for model in (first, second)]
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


def first_nonzero(linear: Linear, budget: Budget) -> String | None:
    """The first string of non-zero weight in a trimmed automaton. None is a proof that there is none."""
    if not is_dense(linear):
        budget.report("merging states")
        linear = lumped(linear, budget)
        with suppress(FillInError):
            return Elimination(linear, budget, patient=False).witness()
    if (witness := random_witness(linear, _SHORT, budget)) is not None:
        return witness
    if fits_dense(linear):
        budget.report(f"reducing {linear.size:,} states")
        if not len(support(densely_reduced(linear, budget).final)):
            return None
    budget.report("looking for a long witness")
    if (witness := random_witness(linear, linear.size, budget)) is not None:
        return witness
    budget.report("very likely equivalent; looking for the proof")
    return Elimination(linear, budget, patient=True).witness()
