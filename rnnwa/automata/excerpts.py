"""The part of a large automaton that some strings use. Lifting all of it to exact numbers would be slow."""

from dataclasses import replace

import numpy as np

from rnnwa.algorithms.forward import forward
from rnnwa.alphabet import Strings
from rnnwa.automata.model import Automaton
from rnnwa.automata.sparse import Entries, SparseState, SparseStepper
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.graphs import Graph
from rnnwa.spec.records import StateWeights


class _Tracer(SparseStepper):
    """Notes every state that a prefix reaches."""

    visited: np.ndarray

    def settle(self, entries: Entries, size: int) -> SparseState:
        self.visited[entries.states] = True
        return super().settle(entries, size)

    def run(self, state: SparseState, symbols: Indices) -> SparseState:
        return self.run_by_steps(state, symbols)


class Excerpts:
    def __init__(self, automaton: Automaton) -> None:
        self._automaton = automaton
        self._tracer = _Tracer(automaton, Doubles())
        silent = automaton.spec.arcs[automaton.spec.arcs.labels < 0]
        self._silent = Graph(automaton.size, silent.sources, silent.targets)

    def of(self, strings: Strings, budget: Budget) -> Automaton:
        """An automaton that gives these strings the same weights."""
        spec = self._automaton.spec
        self._tracer.visited = np.zeros(self._tracer.automaton.size, bool)
        forward(self._tracer, strings, budget)
        used = self._silent.reachable(np.flatnonzero(self._tracer.visited[: self._automaton.size]))
        arcs = spec.arcs[
            used[spec.arcs.sources] & ((spec.arcs.labels < 0) | np.isin(spec.arcs.labels, strings.symbols))
        ]
        ends = used[spec.final.states]
        final = StateWeights(spec.final.states[ends], spec.final.weights[ends])
        return type(self._automaton)(replace(spec, arcs=arcs, final=final))
