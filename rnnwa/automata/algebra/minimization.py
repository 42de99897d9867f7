"""The automaton with the fewest states that gives every string the same weight, over the rationals.

An automaton is minimal just when its forward vectors are independent and so are its backward vectors
(Schützenberger). Reducing it in one direction and then in the other achieves both. The result may need
negative weights even if the original has none.
"""

from contextlib import suppress

from rnnwa.automata.algebra.elimination import Elimination, FillInError
from rnnwa.automata.algebra.linear import Linear, linear_form, require_rational
from rnnwa.automata.algebra.lumping import lumped
from rnnwa.automata.algebra.restriction import densely_reduced
from rnnwa.automata.algebra.spans import fits_dense, is_dense
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import InputError, LimitError
from rnnwa.model import LanguageModel

_ALTERNATIVE = "`rnnwa extract` finds a small automaton with nearly the same weights"


def minimal(model: LanguageModel, budget: Budget) -> Automaton:
    if not isinstance(model, Automaton):
        raise InputError(f"this is a network, and minimising one is undecidable; {_ALTERNATIVE}")
    try:
        linear = linear_form(require_rational(model, _ALTERNATIVE), budget)
        if not is_dense(linear):
            budget.report("merging states")
            linear = lumped(linear, budget)
        linear = _reduced(_reduced(linear, budget).reversed(), budget).reversed()
    except OutOfTimeError:
        raise LimitError(f"stopped before the minimal automaton was found; {_ALTERNATIVE}") from None
    return Automaton(linear.spec(model.alphabet))


def _reduced(linear: Linear, budget: Budget) -> Linear:
    budget.report(f"reducing {linear.size:,} states")
    if not is_dense(linear):
        with suppress(FillInError):
            return Elimination(linear, budget, patient=not fits_dense(linear)).reduced().trimmed()
    return densely_reduced(linear, budget).trimmed()
