"""Do a model's weights sum to 1?"""

from fractions import Fraction

from rnnwa import limits
from rnnwa.arithmetic.bounds import DEFAULT_DIGITS
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.mass.result import Consistency
from rnnwa.models.automaton import Automaton
from rnnwa.models.loading import LanguageModel
from rnnwa.proofs.tolerance import digits_for, within


def consistency(
    model: LanguageModel, budget: Budget, digits: int = DEFAULT_DIGITS, tolerance: Fraction | None = None
) -> Consistency:
    """The verdict, with bounds of `digits` digits. A mass proved within `tolerance` of 1 is consistent."""
    digits = working_digits(digits, tolerance)
    if isinstance(model, Automaton):
        from rnnwa.mass.automata.portfolio import decide
        from rnnwa.proofs.automata.paths import path_graph

        result = decide(path_graph(model.spec).trimmed(), budget, digits)
    else:
        from rnnwa.mass.networks import portfolio

        result = portfolio.decide(model, budget, digits)
    return within(result, tolerance)


def working_digits(digits: int, tolerance: Fraction | None) -> int:
    if not 1 <= digits <= limits.DIGITS:
        raise InputError(f"the number of digits must be from 1 to {limits.DIGITS:,}")
    if tolerance and not tolerance >= Fraction(1, 10**1000):
        raise InputError("the tolerance must be 0, or 1e-1000 or more; try 1e-6")
    return digits_for(tolerance, digits)
