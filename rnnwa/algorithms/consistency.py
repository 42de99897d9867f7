"""Do a model's weights sum to 1?"""

from fractions import Fraction

from rnnwa.algorithms.consistency_result import Consistency
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.check.tolerance import within, working_digits
from rnnwa.model import LanguageModel
from rnnwa.numeric.rounding import DEFAULT_DIGITS


def consistency(
    model: LanguageModel, budget: Budget, digits: int = DEFAULT_DIGITS, tolerance: Fraction | None = None
) -> Consistency:
    """The verdict, with bounds of `digits` digits. A mass proved within `tolerance` of 1 is consistent."""
    digits = working_digits(digits, tolerance)
    if isinstance(model, Automaton):
        from rnnwa.automata.mass.explanations import explained
        from rnnwa.automata.mass.portfolio import decide
        from rnnwa.check.automata.paths import path_graph

        graph = path_graph(model.spec)
        return explained(decide(graph.trimmed(), budget, digits, tolerance), model, graph)
    from rnnwa.recurrent.consistency import portfolio

    return within(portfolio.decide(model, budget, digits), tolerance)
