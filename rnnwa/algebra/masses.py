"""A model's total mass, without the time that `consistency` spends on explaining an automaton's."""

from rnnwa.budget import Budget
from rnnwa.mass.automata.portfolio import decide
from rnnwa.mass.consistency import consistency
from rnnwa.mass.result import Consistency
from rnnwa.models.automaton import Automaton
from rnnwa.models.loading import LanguageModel
from rnnwa.proofs.automata.paths import path_graph


def total_mass(model: LanguageModel, budget: Budget, digits: int = 17) -> Consistency:
    if isinstance(model, Automaton):
        return decide(path_graph(model.spec).trimmed(), budget, digits, None)
    return consistency(model, budget, digits)
