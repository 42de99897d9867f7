"""An automaton whose paths all have negative weights, as the model in which a string weighs -1 / weight.

The search bounds only positive weights, and the reciprocals are positive and in the same order. A string of
weight 0 keeps that weight. Nothing cancels in such an automaton, so it is run with its absolute weights.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.alphabet import Strings
from rnnwa.automata.model import Automaton
from rnnwa.automata.table import ArcTable
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import Children, LanguageModel, StateKey, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Numbers

if TYPE_CHECKING:
    from rnnwa.algorithms.search.bounds import SearchBounds


def has_positive_path(table: ArcTable[Numbers]) -> bool:
    """A failure arc counts as an ordinary one, so False is certain."""
    # Node 2q is the state q after a path of positive weight, and node 2q + 1 after one of negative weight.
    arcs, first, last = table.take(table.weights.signs != 0), table.initial_weights, table.final_weights
    sources, targets = 2 * arcs.sources, 2 * arcs.targets + (arcs.weights.signs < 0)
    graph = Graph(2 * table.size, np.append(sources, sources + 1), np.append(targets, targets ^ 1))
    reached = graph.reachable((2 * table.initial_states + (first.signs < 0))[first.signs != 0])
    return bool(reached[2 * table.final_states + (last.signs < 0)][last.signs != 0].any())


class Reciprocal(LanguageModel):
    """A string weighs 1 over its weight in an automaton with no negative weight, or 0 if that is 0."""

    rational_weights = True

    def __init__(self, automaton: Automaton) -> None:
        self.automaton, self.alphabet = automaton, automaton.alphabet
        self.step_work = automaton.step_work

    def stepper(self, arithmetic: Arithmetic) -> Stepper[Any]:
        return ReciprocalStepper(self.automaton.stepper(arithmetic))

    def restricted(self, strings: Strings, budget: Budget) -> "Reciprocal":
        part = self.automaton.restricted(strings, budget)
        return self if part is self.automaton else Reciprocal(part)

    def search_bounds(self, budget: Budget) -> "SearchBounds":
        from rnnwa.automata.bounds.lightest import ReciprocalBounds

        return ReciprocalBounds(self, budget)


class ReciprocalStepper(Stepper[Any]):
    def __init__(self, inner: Stepper[Any]) -> None:
        super().__init__(inner.arithmetic, inner.end)
        self._inner, self.batch = inner, inner.batch

    def start(self) -> Any:
        return self._inner.start()

    def extend(self, state: Any, rows: Indices, symbols: Indices) -> Any:
        return self._inner.extend(state, rows, symbols)

    def weight(self, state: Any, rows: Indices) -> WeightArray:
        weights = self._inner.weight(state, rows)
        live = np.flatnonzero(self.arithmetic.may_be_nonzero(weights))
        weights[live] = self.arithmetic.weights(Numbers(np.ones(len(live)))) / weights[live]
        return weights

    def children(self, state: Any, floor: float = -np.inf) -> Children:
        raise TypeError("reciprocal weights have no prefix masses")

    def keys(self, state: Any) -> list[StateKey | None] | None:
        if (keys := self._inner.keys(state)) is None:
            return None
        return [key._replace(factor=1 / key.factor) if key and key.ordered else key for key in keys]
