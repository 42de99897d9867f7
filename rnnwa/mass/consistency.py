"""Do a model's weights sum to 1?"""

from fractions import Fraction

from rnnwa.arithmetic.bounds import DEFAULT_DIGITS
from rnnwa.budget import Budget
from rnnwa.mass.result import Consistency
from rnnwa.models.automaton import Automaton
from rnnwa.models.loading import LanguageModel
from rnnwa.proofs.tolerance import within, working_digits


def consistency(
    model: LanguageModel, budget: Budget, digits: int = DEFAULT_DIGITS, tolerance: Fraction | None = None
) -> Consistency:
    """The verdict, with bounds of `digits` digits. A mass proved within `tolerance` of 1 is consistent."""
    digits = working_digits(digits, tolerance)
    if isinstance(model, Automaton):
        from rnnwa.mass.automata.explanations import explained
        from rnnwa.mass.automata.portfolio import decide
        from rnnwa.proofs.automata.paths import path_graph

        graph = path_graph(model.spec)
        return explained(decide(graph.trimmed(), budget, digits, tolerance), model, graph)
    from rnnwa.mass.networks import portfolio

    return within(portfolio.decide(model, budget, digits), tolerance)
