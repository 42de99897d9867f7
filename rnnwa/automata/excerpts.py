"""The part of a large automaton that some strings use. Lifting all of it to exact numbers would be slow."""

from dataclasses import replace

import numpy as np

from rnnwa.algorithms.forward import forward
from rnnwa.alphabet import Strings
from rnnwa.automata.model import Automaton
from rnnwa.automata.sparse import SparseState, SparseStepper
from rnnwa.automata.table import Entries
from rnnwa.budget import Budget
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.graphs import Graph


class Excerpts(SparseStepper):
    """A stepper that notes every state that a prefix reaches."""

    def __init__(self, automaton: Automaton) -> None:
        super().__init__(automaton, Doubles())
        silent = automaton.table.take(automaton.table.labels < 0)
        self._silent = Graph(silent.size, silent.sources, silent.targets)
        self._visited = np.zeros(self.table.size, bool)

    def settle(self, entries: Entries, size: int) -> SparseState:
        self._visited[entries.states] = True
        return super().settle(entries, size)

    def of(self, strings: Strings, budget: Budget) -> Automaton:
        """An automaton that gives these strings the same weights."""
        table = self.model.table
        self._visited[:] = False
        with self.arithmetic:
            forward(self, strings, budget)
        used = self._silent.reachable(np.flatnonzero(self._visited[: table.size]))
        table = table.take(
            used[table.sources] & ((table.labels < 0) | np.isin(table.labels, strings.symbols))
        )
        ends = used[table.final_states]
        table = replace(table, final_states=table.final_states[ends], final_weights=table.final_weights[ends])
        return Automaton(table.spec_like(self.model.spec), self.model.semiring)
