"""The search bound of an acyclic automaton times a deterministic one, such as a lattice and an n-gram model.

Result: for each reachable pair of states, a bound on its best completion, which is that completion's weight
if the lattice is deterministic too. The search then walks straight to the best strings.
Method: one backward pass over the lattice's levels. A pair has a row with a value for each label of its
lattice state. The row is that of the pair behind its failure arc, overwritten where the model's state has an
arc of its own, so failure arcs are never expanded and hidden arcs never count.
Cost: one look-up for each arc that the two states of a pair may share, and one addition for each row entry.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.automata.failures import ArcIndex
from rnnwa.automata.intervals import IntervalState, IntervalStepper
from rnnwa.automata.table import ArcTable, Entries
from rnnwa.budget import Budget
from rnnwa.indices import Indices, KeySet, distinct, expand_ranges, offsets_of, run_starts
from rnnwa.model import Children, Stepper
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, above
from rnnwa.numeric.semirings import Semiring
from rnnwa.spec.records import EPSILON, FAILURE

_PAIRS_AT_ONCE = 1 << 15
_LEVEL_ENTRIES = 1 << 25
"""The most row entries that one level of the lattice may have."""


class _ArcGroups:
    """A table's arcs by state and label, with bounds on their log weights. Stopping is the last label."""

    def __init__(self, table: ArcTable[LogBounds], stopped: int) -> None:
        """Stopping leads to the state `stopped`."""
        self.width, reading = table.symbols + 1, np.flatnonzero(table.labels >= 0)
        keys = (table.sources * self.width + table.labels)[reading]
        keys = np.append(keys, table.final_states * self.width + table.symbols)
        order = np.argsort(keys, kind="stable")
        self.targets = np.append(table.targets[reading], np.full(len(table.final_states), stopped))[order]
        self.logs = np.append(table.weights.upper[reading], table.final_weights.upper)[order]
        starts = run_starts(keys[order])
        self.arcs = np.append(starts, len(keys))
        """Where the arcs of each group start."""
        self._keys = np.append(keys[order][starts], np.iinfo(np.int64).max)
        sources, self.labels = np.divmod(self._keys[:-1], self.width)
        self.counts = np.bincount(sources, minlength=table.size + 1)
        self.offsets = offsets_of(self.counts)
        """Where the groups of each state start."""

    def of(self, states: Indices) -> tuple[Indices, Indices]:
        """The position of a state and a group, for each group of some states."""
        return expand_ranges(self.offsets[states], self.offsets[states + 1])

    def shared(
        self, states: Indices, other: "_ArcGroups", others: Indices
    ) -> tuple[Indices, Indices, Indices]:
        """A position, a group and the other table's group, for each label that both states there have."""
        owners, groups = self.of(states)
        keys = others[owners] * self.width + self.labels[groups]
        places = other._keys.searchsorted(keys)
        found = np.flatnonzero(other._keys[places] == keys)
        return owners[found], groups[found], places[found]


class _Moves(NamedTuple):
    """Arcs between pairs. A pair is its lattice state times the model's size, plus its model state."""

    sources: Indices
    places: Indices
    """The place of the label in the source's row, or `EPSILON`."""
    targets: Indices
    logs: Floats


class TooLargeError(Exception):
    """The pairs would not fit in memory."""


class PairBounds:
    """The admissible heuristic of the product: a bound for each reachable pair of states."""

    def __init__(
        self,
        lattice: ArcTable[LogBounds],
        levels: Indices,
        model: ArcTable[LogBounds],
        semiring: Semiring,
        budget: Budget,
    ) -> None:
        """`levels` are those of the lattice's graph, and `semiring` sums the lattice's paths."""
        self.size, self.semiring, self._budget = model.size, semiring, budget
        self.lattice, self._model = _ArcGroups(lattice, lattice.size), _ArcGroups(model, 0)
        self._epsilons = lattice.take(np.flatnonzero(lattice.labels == EPSILON))
        self._epsilon_graph = Graph(lattice.size + 1, self._epsilons.sources, self._epsilons.targets)
        failures = model.take(np.flatnonzero(model.labels == FAILURE))
        self._fallbacks, self._backoffs = np.arange(model.size), np.full(model.size, -np.inf)
        self._fallbacks[failures.sources] = failures.targets
        self._backoffs[failures.sources] = failures.weights.upper
        depths = Graph(model.size, failures.targets, failures.sources).levels()
        starts = np.add.outer(lattice.initial_states * self.size, model.initial_states).ravel()
        if len(roots := distinct(failures.targets[depths[failures.targets] == 0])) == 1:
            # Every lattice state meets the unigram state, and from those all pairs are a few steps away.
            starts = np.append(starts, np.arange(lattice.size) * self.size + roots)
        self.pairs, moves = self._reached(distinct(np.append(starts, lattice.size * self.size)))
        states, contexts = np.divmod(self.pairs, self.size)
        heights = np.append(levels.max(initial=0) + 1 - levels, 0)[states]
        self.values = self._backward(moves, heights, depths[contexts])
        """For each of the `pairs`, which are in order, a bound on the log weight of its best completion."""

    def _reached(self, waiting: Indices) -> tuple[Indices, _Moves]:
        seen, parts, count = KeySet(), [], 0
        while len(waiting := seen.add(waiting)):
            found = []
            for pairs in np.split(waiting, range(_PAIRS_AT_ONCE, len(waiting), _PAIRS_AT_ONCE)):
                self._budget.spend(300 * len(pairs))
                states, contexts = np.divmod(pairs, self.size)
                parts.append(self._moves(pairs, states, contexts))
                found += [parts[-1].targets, pairs - contexts + self._fallbacks[contexts]]
                if (count := count + len(parts[-1].targets)) > 2 * limits.PRODUCT_ARCS:
                    raise TooLargeError
            waiting = np.concatenate(found)
        return seen.keys(), _Moves._make(map(np.concatenate, zip(*parts, strict=True)))

    def _moves(self, pairs: Indices, states: Indices, contexts: Indices) -> _Moves:
        """The arcs that take no failure arc. Those of one pair and label are together."""
        lattice, model = self.lattice, self._model
        fewer = lattice.counts[states] <= model.counts[contexts]
        if np.minimum(lattice.counts[states], model.counts[contexts]).sum() > 2 * limits.PRODUCT_ARCS:
            raise TooLargeError
        one, other = np.flatnonzero(fewer), np.flatnonzero(~fewer)
        rows, groups, grams = lattice.shared(states[one], model, contexts[one])
        more_rows, more_grams, more_groups = model.shared(contexts[other], lattice, states[other])
        rows, groups = np.append(one[rows], other[more_rows]), np.append(groups, more_groups)
        owners, arcs = expand_ranges(lattice.arcs[groups], lattice.arcs[groups + 1])
        rows, grams = rows[owners], np.append(grams, more_grams)[owners]
        moves = _Moves(
            pairs[rows],
            groups[owners] - lattice.offsets[states[rows]],
            lattice.targets[arcs] * self.size + model.targets[grams],
            above(lattice.logs[arcs] + model.logs[grams]),
        )
        if not len(self._epsilons.sources):
            return moves
        rows, arcs = self._epsilon_graph.owned_arcs(states)
        targets = self._epsilons.targets[arcs] * self.size + contexts[rows]
        silent = pairs[rows], np.full(len(rows), EPSILON), targets, self._epsilons.weights.upper[arcs]
        return _Moves._make(map(np.append, moves, silent))

    def _backward(self, moves: _Moves, heights: Indices, depths: Indices) -> Floats:
        """The pairs go in blocks, by their height above the lattice's end and then by failure depth."""
        deepest, (states, contexts) = int(depths.max()) + 1, np.divmod(self.pairs, self.size)
        blocks = heights * deepest + depths
        order = _stable_order(blocks)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        fallbacks = ranks[self.pairs.searchsorted(self.pairs - contexts + self._fallbacks[contexts])][order]
        blocks, backoffs = blocks[order], self._backoffs[contexts[order]]
        widths = self.lattice.counts[states[order]].clip(1)
        rows, edges = offsets_of(widths), np.append(run_starts(blocks), len(blocks))
        sources = ranks[self.pairs.searchsorted(moves.sources)]
        by_block = _stable_order(blocks[sources])
        sources, places, logs = sources[by_block], moves.places[by_block], moves.logs[by_block]
        targets = ranks[self.pairs.searchsorted(moves.targets)][by_block]
        ends = np.append(blocks[sources].searchsorted(blocks[edges[:-1]]), len(sources))
        level_ends = rows[blocks.searchsorted((blocks[edges[:-1]] // deepest + 1) * deepest)].tolist()
        error = SLACK * deepest**2 * np.abs(backoffs[backoffs > -np.inf]).max(initial=0)
        values, entries, base = np.zeros(len(order)), np.zeros(0), 0
        for (first, end), (low, high), level_end in zip(
            pairwise(edges.tolist()), pairwise(ends.tolist()), level_ends, strict=True
        ):
            self._budget.spend(5 * (rows[end] - rows[first]))
            if level_end > base + len(entries):
                if level_end - (base := rows[first]) > _LEVEL_ENTRIES:
                    raise TooLargeError
                entries = np.full(level_end - base, -np.inf)
            starts, own = rows[first:end] - base, slice(rows[first] - base, rows[end] - base)
            if blocks[first] % deepest:
                behind = (rows[fallbacks[first:end]] - rows[first:end]).repeat(widths[first:end])
                behind += np.arange(own.start, own.stop)
                np.add(entries[behind], backoffs[first:end].repeat(widths[first:end]), out=entries[own])
            owners, labels = sources[low:high], places[low:high]
            paths = above(logs[low:high] + values[targets[low:high]])
            if len(runs := run_starts(rows[owners] + owners + labels)) < len(paths):
                owners, labels, paths = owners[runs], labels[runs], self.semiring.log_sums_above(paths, runs)
            silent = labels == EPSILON
            entries[(rows[owners] - base + labels)[~silent]] = paths[~silent]
            best = np.maximum.reduceat(entries[: own.stop], starts)
            if blocks[first] >= deepest:  # the pairs that have stopped keep the value 0
                values[first:end] = above(best + np.abs(best.clip(-1e300)) * (deepest * SLACK), error)
            if silent.any():
                values[owners[silent]] = self.semiring.log_plus_above(values[owners[silent]], paths[silent])
        return values[ranks]


def _stable_order(keys: Indices) -> Indices:
    """NumPy sorts short integers by radix."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


@dataclass(frozen=True)
class _State:
    lattice: IntervalState
    model: Entries
    """The model's state and the factor so far, for each row that the model can read."""

    def __len__(self) -> int:
        return len(self.lattice)

    @property
    def nbytes(self) -> int:
        return self.lattice.nbytes + 32 * len(self.model)


class LatticeStepper(Stepper[_State]):
    def __init__(
        self, lattice: IntervalStepper, model: ArcTable[LogBounds], pair_bounds: PairBounds, scope: Scope
    ) -> None:
        super().__init__(lattice.arithmetic, lattice.end)
        self._lattice, self._table, self._model = lattice, model, ArcIndex(model)
        self._pair_bounds, self._prefix = pair_bounds, np.array(scope.prefix, np.int64)
        counts = pair_bounds.lattice.counts
        arcs = counts.max() if lattice.deterministic else len(pair_bounds.lattice.targets)
        self.batch = min(max((1 << 21) // (int(arcs) + 1), 1), 1024)

    def start(self) -> _State:
        states = self._table.initial_states
        model = Entries(np.zeros_like(states), states, self._table.initial_weights)
        return self.run(_State(self._lattice.start(), model), self._prefix)

    def extend(self, state: _State, rows: Indices, symbols: Indices) -> _State:
        return _State(self._lattice.extend(state.lattice, rows, symbols), self._read(state, rows, symbols))

    def weight(self, state: _State, rows: Indices) -> LogBounds:
        weights, factors = self._lattice.weight(state.lattice, rows), LogBounds.zeros(len(rows))
        if not weights.may_be_nonzero.any():
            return weights
        ends = self._read(state, rows, np.full(len(rows), self.end))
        factors[ends.rows] = ends.weights
        return weights * factors

    def children(self, state: _State, floor: float = -np.inf) -> Children:
        known, lattice, entries = self._pair_bounds, self._pair_bounds.lattice, state.lattice.sizes.entries
        logs = above(entries.weights.log(), self._lattice.error(state.lattice.length))
        owners, groups = lattice.of(entries.states)
        reading = np.flatnonzero(lattice.labels[groups] != self.end)
        owners, groups = owners[reading], groups[reading]
        read = self._read(state, entries.rows[owners], lattice.labels[groups])
        owners, groups = owners[read.rows], groups[read.rows]
        ways, arcs = expand_ranges(lattice.arcs[groups], lattice.arcs[groups + 1])
        onward = known.values[
            known.pairs.searchsorted(lattice.targets[arcs] * known.size + read.states[ways])
        ]
        paths = above(above(logs[owners] + read.weights.upper)[ways] + above(lattice.logs[arcs] + onward))
        keys = (entries.rows[owners] * self.end + lattice.labels[groups])[ways]
        order = np.argsort(keys, kind="stable")
        order = order[paths[order] > -np.inf]
        starts = run_starts(keys[order])
        rows, symbols = np.divmod(keys[order][starts], max(self.end, 1))
        return Children(rows, symbols, LogBounds.at_most(known.semiring.log_sums_above(paths[order], starts)))

    def _read(self, state: _State, rows: Indices, symbols: Indices) -> Entries:
        """The model's entries after some rows read a symbol each, in any order."""
        places = np.full(len(state), -1)
        places[state.model.rows] = np.arange(len(state.model))
        live = np.flatnonzero(places[rows] >= 0)
        before = state.model[places[rows[live]]]
        return self._model.read(Entries(live, before.states, before.weights), symbols)
