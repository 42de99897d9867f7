"""The part of a large automaton that some strings use. Lifting all of it to exact numbers would be slow."""

from dataclasses import replace

import numpy as np

from rnnwa.alphabet import Strings
from rnnwa.arithmetic.doubles import Doubles
from rnnwa.budget import Budget
from rnnwa.evaluate.forward import forward
from rnnwa.indices import Indices
from rnnwa.models.automaton import Automaton
from rnnwa.models.graphs import Graph
from rnnwa.models.lifted import lift_automaton
from rnnwa.models.sparse import Entries, SparseLanguage, SparseState
from rnnwa.spec.records import StateWeights


class _Tracer(SparseLanguage):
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
        self._tracer = _Tracer(lift_automaton(automaton.spec, Doubles()), Doubles())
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
        return replace(self._automaton, spec=replace(spec, arcs=arcs, final=final))
