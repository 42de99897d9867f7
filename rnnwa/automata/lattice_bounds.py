"""The search bound of a lattice times a deterministic automaton, from the best completion of each pair.

If the lattice is deterministic too, the search walks straight to the best strings. A step looks up all the
contexts down a chain of failure arcs at once, since its batches are small and each array operation counts.
"""

from dataclasses import dataclass

import numpy as np

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.automata.intervals import IntervalState, IntervalStepper
from rnnwa.automata.lattice_pairs import PairValues
from rnnwa.automata.table import ArcTable
from rnnwa.indices import Indices, run_starts
from rnnwa.model import Children, Stepper
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.rounding import above


@dataclass(frozen=True)
class _State:
    lattice: IntervalState
    contexts: Indices
    factors: LogBounds
    """What the model has given each row so far."""

    def __len__(self) -> int:
        return len(self.contexts)

    @property
    def nbytes(self) -> int:
        return self.lattice.nbytes + 24 * len(self)


class LatticeStepper(Stepper[_State]):
    def __init__(
        self, lattice: IntervalStepper, model: ArcTable[LogBounds], best: PairValues, scope: Scope
    ) -> None:
        super().__init__(lattice.arithmetic, lattice.end)
        self._lattice, self._model, self._best = lattice, model, best
        self._prefix = np.array(scope.prefix, np.int64)
        self._stops = lattice.sizes.table.final.mantissa != 0
        chains, backoffs = [np.arange(model.size)], [LogBounds(np.zeros(model.size), np.zeros(model.size))]
        for _ in range(1, best.longest_chain):
            backoffs.append(backoffs[-1] * best.backoffs[chains[-1]])
            chains.append(best.fallbacks[chains[-1]])
        self._chains, self._backoffs = np.column_stack(chains), LogBounds.concatenate(backoffs)
        """For each context and number of failure arcs, where those lead and what they weigh together."""
        arcs = best.lattice.label_counts.max() if lattice.deterministic else len(best.lattice.targets)
        self.batch = min(max((1 << 22) // (int(arcs) * best.longest_chain + 1), 1), 1024)

    def start(self) -> _State:
        state = _State(self._lattice.start(), self._model.initial_states, self._model.initial_weights)
        return self.run(state, self._prefix)

    def extend(self, state: _State, rows: Indices, symbols: Indices) -> _State:
        contexts, weights = self._read(state.contexts[rows], symbols)
        lattice = self._lattice.extend(state.lattice, rows, symbols)
        return _State(lattice, contexts, state.factors[rows] * weights)

    def weight(self, state: _State, rows: Indices) -> LogBounds:
        if not self._stops[state.lattice.sizes.entries.states].any():
            return LogBounds.zeros(len(rows))
        ends = self._read(state.contexts[rows], np.full(len(rows), self.end))[1]
        return self._lattice.weight(state.lattice, rows) * state.factors[rows] * ends

    def children(self, state: _State, floor: float = -np.inf) -> Children:
        lattice, entries = self._best.lattice, state.lattice.sizes.entries
        logs = above(entries.weights.log(), self._lattice.error(state.lattice.length))
        logs = above(logs + state.factors.upper[entries.rows])
        owners, groups = lattice.groups_of(entries.states)
        rows, symbols = entries.rows[owners], lattice.labels[groups]
        contexts, weights = self._read(state.contexts[rows], symbols)
        logs = above(logs[owners] + weights.upper)
        live = np.flatnonzero((logs > -np.inf) & (symbols != self.end))
        ways, arcs = lattice.arcs_of(groups[live])
        ways, onward = live[ways], self._best.of(lattice.targets[arcs], contexts[live[ways]])
        paths = above(logs[ways] + above(lattice.weights.upper[arcs] + onward))
        keys = (rows * self.end + symbols)[ways]
        order = np.argsort(keys, kind="stable")
        order = order[paths[order] > -np.inf]
        starts = run_starts(keys[order])
        bounds = self._lattice.sizes.semiring.log_sums_above(paths[order], starts)
        firsts = ways[order[starts]]
        return Children(rows[firsts], symbols[firsts], LogBounds.at_most(bounds))

    def _read(self, contexts: Indices, labels: Indices) -> tuple[Indices, LogBounds]:
        """The context after each label, and the label's weight. That is 0 if the model cannot read it."""
        model = self._best.model
        groups, found = model.find(self._chains[contexts], labels[:, None])
        hit = np.arange(len(labels)), found.argmax(axis=1)
        arcs = model.offsets[groups[hit] * found[hit]]
        weights = self._backoffs[hit[1] * self._model.size + contexts] * model.weights[arcs]
        weights.lower[~found[hit]] = weights.upper[~found[hit]] = -np.inf
        return model.targets[arcs], weights
