"""The tree of an automaton on sparse forward vectors, under the one-vector bound.

It works on absolute weights, whose sums lose at most a known share to rounding. A signed automaton is run
beside that, and its error is at most the same share of the absolute weight.
"""

from dataclasses import dataclass

import numpy as np

from rnnwa.algorithms.search.bounds import Candidates, Children, Prefixes, Scope, Tree, last_symbols
from rnnwa.automata.bounds.completions import Completions, Layers
from rnnwa.automata.model import Automaton
from rnnwa.automata.sparse import SparseState, SparseStepper
from rnnwa.indices import Indices, expand_ranges, run_starts
from rnnwa.numeric.doubles import Doubles, Magnitudes
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, above, below
from rnnwa.numeric.wide import Wide
from rnnwa.spec.records import FAILURE


class Forward:
    """An automaton's sparse languages in doubles, with a bound on what rounding does to them."""

    def __init__(self, automaton: Automaton) -> None:
        self.completions = Completions(automaton)
        self.values = self.sizes = automaton.sparse(Doubles())
        lifted = self.values.table
        self.deterministic = len(lifted.initial_states) <= 1 and not self.completions.branching
        """Whether no string has more than one path."""
        if automaton.signed:
            self.sizes = automaton.sparse(Magnitudes())
        parts = Wide.concatenate([lifted.initial_weights, lifted.weights, lifted.final_weights])
        widest = 0 if automaton.rational else np.abs(parts.exponent[parts.mantissa != 0]).max(initial=0)
        terms = np.bincount(lifted.targets).max(initial=0)
        if automaton.has_failures and not self.deterministic:
            terms *= lifted.size  # every state may fail into the same one
        hops = self.completions.silent_depth + 1
        # On each hop a weight is rounded and multiplied, and the product joins a sum of up to `terms`.
        self._step_error = float(hops * (hops * (terms + 1) + 4 * widest + 16)) * 2.0**-52
        self._end_error = hops * lifted.size * 2.0**-52 + SLACK

    def error(self, length: int) -> float:
        """A bound on the relative error, and on the error of the logarithm, after so many symbols."""
        error = (length + 2) * self._step_error + self._end_error
        return error if error < 0.1 else np.inf

    def after(self, language: SparseStepper, scope: Scope) -> SparseState:
        return language.run_by_steps(language.start(), np.array(scope.prefix, np.int64))


@dataclass(frozen=True)
class _Batch:
    sizes: SparseState
    values: SparseState
    length: int

    @property
    def rows(self) -> Indices:
        return np.arange(len(self.sizes.offsets) - 1)


class SparseTree(Tree[_Batch]):
    def __init__(self, forward: Forward, scope: Scope, layers: Layers, top: int) -> None:
        self._forward, self._scope, self._layers = forward, scope, layers
        self._signed = forward.values is not forward.sizes
        completions = forward.completions
        self._symbols = forward.values.end
        # How many arcs one prefix may have to follow.
        counts = np.diff(completions.offsets)
        single = forward.deterministic
        width = counts.max(initial=0) * (completions.silent_depth + 1) if single else counts.sum()
        most = max(1, (1 << 21) // (int(width) + 1))
        self.block, self.beam = min(1024, most), min(top + top // 8 + (4 if single else 32), 8 * most)
        self.dive += completions.size  # a path through every state

    def root(self) -> _Batch:
        sizes = self._forward.after(self._forward.sizes, self._scope)
        values = self._forward.after(self._forward.values, self._scope) if self._signed else sizes
        return _Batch(sizes, values, len(self._scope.prefix))

    def extend(self, state: _Batch, rows: Indices, prefixes: Prefixes) -> _Batch:
        symbols = last_symbols(prefixes)
        sizes = self._forward.sizes.extend(state.sizes, rows, symbols)
        values = self._forward.values.extend(state.values, rows, symbols) if self._signed else sizes
        return _Batch(sizes, values, state.length + 1)

    def weigh(self, state: _Batch) -> Candidates:
        sizes = self._forward.sizes.weight(state.sizes, state.rows)
        rows = np.flatnonzero(sizes.mantissa)
        logs, error = sizes[rows].log(), self._forward.error(state.length)
        if not self._signed:
            return Candidates(rows, below(logs, error), above(logs, error))
        share = (self._forward.values.weight(state.values, rows) / sizes[rows]).floats()
        lower, upper = (np.log(np.maximum(share + 4 * sign * error, 0)) for sign in (-1, 1))
        return Candidates(
            rows, below(below(logs, error) + below(lower)), above(above(logs, error) + above(upper))
        )

    def branch(self, state: _Batch, prefixes: Prefixes, floor: float) -> Children:
        keys, paths, skipped = self._paths(state, floor if self._forward.deterministic else -np.inf)
        if not (keys[1:] >= keys[:-1]).all():
            order = np.argsort(keys, kind="stable")
            keys, paths = keys[order], paths[order]
        starts = run_starts(keys)
        total = np.maximum.reduceat if self._forward.deterministic else self._forward.completions.total
        keys, bounds = keys[starts], total(paths, starts)
        if skipped > -np.inf:
            keys, bounds = np.append(0, keys), np.append(skipped, bounds)
        rows, symbols = np.divmod(keys, max(self._symbols, 1))
        return Children(rows, symbols, bounds)

    def _paths(self, state: _Batch, floor: float) -> tuple[Indices, Floats, float]:
        """For each arc out of a batch: its row and symbol as one key, and a bound on all that follows.

        The arcs behind a failure arc are counted even where the state has its own, which only adds. They
        may be thousands, so those below `floor` are skipped; the last result bounds them.
        """
        graph, now, later = (
            self._forward.completions,
            self._layers[state.length],
            self._layers[state.length + 1],
        )
        entries = state.sizes.entries[np.flatnonzero(state.sizes.entries.weights.mantissa)]
        rows, states = entries.rows, entries.states
        logs = above(entries.weights.log(), self._forward.error(state.length))
        keys, paths, skipped = [np.zeros(0, np.int64)], [np.zeros(0)], -np.inf
        while len(states):
            owners, arcs = expand_ranges(graph.offsets[states], graph.offsets[states + 1])
            labels = graph.labels[arcs]
            live = np.flatnonzero((labels >= 0) & (later[graph.targets[arcs]] > -np.inf))
            keys.append(rows[owners[live]] * self._symbols + labels[live])
            onward = above(graph.weights[arcs[live]] + later[graph.targets[arcs[live]]])
            paths.append(above(logs[owners[live]] + onward))
            owners, arcs = owners[labels == FAILURE], arcs[labels == FAILURE]
            rows, states, logs = rows[owners], graph.targets[arcs], above(logs[owners] + graph.weights[arcs])
            bounds = above(logs + now[states])
            low = bounds < floor
            skipped = max(skipped, bounds[low].max(initial=-np.inf))
            rows, states, logs = rows[~low], states[~low], logs[~low]
        return np.concatenate(keys), np.concatenate(paths), skipped

    def bytes_held(self, state: _Batch) -> int:
        return (64 if self._signed else 32) * len(state.sizes.entries)
