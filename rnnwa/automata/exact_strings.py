"""What the exact weights of given strings need of an automaton: the part that they use, and their size."""

from copy import copy
from dataclasses import replace

import numpy as np

from rnnwa.algorithms.forward import forward
from rnnwa.alphabet import Strings
from rnnwa.automata.model import Automaton
from rnnwa.automata.sparse import SparseState, SparseStepper
from rnnwa.automata.table import Entries
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import ArcMatrix
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Numbers, Scale, zero_weights
from rnnwa.numeric.wide import Wide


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


class _PathCounts(Doubles):
    """Every weight other than 0 counts as 1, and so does every way round an epsilon cycle."""

    def weights(self, numbers: Numbers, scale: Scale = "real") -> Wide:
        return Wide.of(np.where(zero_weights(numbers, scale), 0.0, 1.0))

    def star(self, matrix: ArcMatrix) -> Wide:
        return Wide.of(np.ones(matrix.size**2))


def closed_form_size(automaton: Automaton, strings: Strings) -> tuple[float, float]:
    """A rational weight gains an arc's digits with each symbol. Any other has a term for each path."""
    if automaton.rational:
        return int(strings.lengths.max(initial=0)) * automaton.spec.arcs.weights.digits(), 0
    with _PathCounts() as counts:
        return 0, float(forward(automaton.sparse(counts), strings).floats().max(initial=0))
