"""Where given strings go in an automaton: the forward weights along one, and the part that several use."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.predict import Pieces, check_trace_size, checked_values, prefix_states
from rnnwa.alphabet import Strings
from rnnwa.automata.model import Automaton
from rnnwa.automata.sparse import SparseState, SparseStepper
from rnnwa.automata.table import Entries
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import Stepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.weight import Weight


def forward_weights(automaton: Automaton, string: Indices, budget: Budget) -> list[dict[str, Weight]]:
    """For each prefix, the states whose forward weight is not 0, by name."""

    def compute(stepper: Stepper[Any], pieces: Pieces) -> WeightArray:
        states = prefix_states(automaton.sparse(stepper.arithmetic), pieces)
        return stepper.arithmetic.concatenate([state.entries.weights for state in states])

    # Which states are reached does not depend on the arithmetic.
    with Doubles() as doubles:
        stepper, reached, count = automaton.sparse(doubles), [], 0
        origins = np.full(stepper.table.size, -1)
        origins[stepper.table.exits] = np.arange(automaton.size)
        for state in prefix_states(stepper, [string]):
            reached.append(origins[state.entries.states].tolist())
            check_trace_size(count := count + len(reached[-1]))
    steppers = automaton.checked_steppers("probabilities")
    weights, names = iter(checked_values(automaton, steppers, compute, string, budget)), automaton.spec.states
    return [
        {str(names[at]): weight for at, weight in zip(states, weights, strict=False) if weight and at >= 0}
        for states in reached
    ]


class Excerpts(SparseStepper):
    """A stepper that notes the states that prefixes reach, so that only those have to be made exact."""

    def __init__(self, automaton: Automaton) -> None:
        super().__init__(automaton, Doubles())
        self._spec, self._numbers = automaton.spec, automaton.table
        silent = automaton.table.take(automaton.table.labels < 0)
        self._silent = Graph(silent.size, silent.sources, silent.targets)
        self._visited = np.zeros(self.table.size, bool)

    def settle(self, entries: Entries, size: int) -> SparseState:
        self._visited[entries.states] = True
        return super().settle(entries, size)

    def run_narrow(self, state: SparseState, symbols: Indices) -> tuple[SparseState, int]:
        """Every step must go through `settle` to be noted."""
        return state, 0

    def of(self, strings: Strings, budget: Budget) -> Automaton:
        """An automaton that gives these strings the same weights."""
        table, noting = self._numbers, copy(self)  # threads that share a model must not share their notes
        noting._visited = np.zeros_like(self._visited)
        with self.arithmetic:
            forward(noting, strings, budget)
        used = self._silent.reachable(np.flatnonzero(noting._visited[: table.size]))
        table = table.take(
            used[table.sources] & ((table.labels < 0) | np.isin(table.labels, strings.symbols))
        )
        ends = used[table.final_states]
        table = replace(table, final_states=table.final_states[ends], final_weights=table.final_weights[ends])
        return Automaton(table.spec_like(self._spec), self.semiring)
