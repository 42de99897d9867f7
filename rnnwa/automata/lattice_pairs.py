"""The completions of an acyclic automaton times a deterministic one, such as a lattice and an n-gram model.

Result: for each reachable pair of states, the total weight of its completions or a bound on the best one.
That bound is the best completion's weight if the lattice is deterministic too.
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
from rnnwa.automata.failures import ArcIndex
from rnnwa.automata.table import ArcTable
from rnnwa.budget import Budget
from rnnwa.indices import Indices, KeySet, distinct, run_starts
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, above
from rnnwa.numeric.semirings import Semiring
from rnnwa.spec.records import EPSILON, FAILURE

_PAIRS_AT_ONCE = 1 << 13
_MOST_ENTRIES = 1 << 25
"""The most row entries that one level of the lattice may have."""
_WIDTH_BITS = 3
"""Rows are padded to the same width if their widths are within about this many bits."""


class TooLargeError(Exception):
    """The pairs would not fit in memory."""


@dataclass(frozen=True)
class Best:
    """Upper bounds on the logarithm of the best completion. The `semiring` sums the paths of one string."""

    semiring: Semiring

    def logs(self, weights: LogBounds) -> Floats:
        return weights.upper

    def times(self, first: Floats, second: Floats) -> Floats:
        return above(first + second)

    def plus(self, first: Floats, second: Floats) -> Floats:
        return self.semiring.log_plus_above(first, second)

    def sums(self, logs: Floats, starts: Indices) -> Floats:
        return self.semiring.log_sums_above(logs, starts)

    def of_rows(self, rows: Floats, additions: int, largest: float) -> Floats:
        """Each entry has taken up to this many `additions` of terms that are at most `largest` in size."""
        best = rows.max(axis=1)
        return above(best + np.abs(best.clip(-1e300)) * (additions * SLACK), SLACK * additions**2 * largest)


class Total:
    """The same operations for the logarithm of the sum of all completions, in plain doubles."""

    def logs(self, weights: LogBounds) -> Floats:
        return (weights.lower + weights.upper) / 2

    times, plus, sums = np.add, np.logaddexp, np.logaddexp.reduceat

    def of_rows(self, rows: Floats, additions: int, largest: float) -> Floats:
        top = rows.max(axis=1).clip(-1e300)
        totals: Floats = top + np.log(np.exp(rows - top[:, None]).sum(axis=1))
        return totals


class _Moves(NamedTuple):
    """Arcs between pairs. Those of one source and label are together."""

    sources: Indices
    places: Indices
    """The place of the label in the source's row, or `EPSILON`."""
    targets: Indices
    logs: Floats


class PairValues:
    """A pair is its lattice state times the model's size, plus its model state, which is its context."""

    def __init__(
        self,
        lattice: ArcTable[LogBounds],
        levels: Indices,
        model: ArcTable[LogBounds],
        operations: Best | Total,
        budget: Budget,
    ) -> None:
        """`levels` are those of the lattice's graph."""
        self._size, self._operations, self._budget = model.size, operations, budget
        self.lattice, self.model = ArcIndex(lattice), ArcIndex(model)
        self._has_epsilons, self._stopped = lattice.has_epsilons, lattice.size * model.size
        self._end = lattice.symbols
        self._logs = operations.logs(self.lattice.weights), operations.logs(self.model.weights)
        failures = model.take(np.flatnonzero(model.labels == FAILURE))
        self.fallbacks, self.backoffs = np.arange(model.size), LogBounds.zeros(model.size)
        """For each context, the target and weight of its failure arc, or else itself and 0."""
        self.fallbacks[failures.sources], self.backoffs[failures.sources] = failures.targets, failures.weights
        depths = Graph(model.size, failures.targets, failures.sources).levels()
        self.longest_chain = int(depths.max()) + 1
        """The most contexts on one chain of failure arcs."""
        if self.longest_chain * max(model.size, lattice.size) > _MOST_ENTRIES // 4:
            raise TooLargeError
        seeds = np.add.outer(lattice.initial_states * model.size, model.initial_states).ravel()
        if len(roots := distinct(failures.targets[depths[failures.targets] == 0])) == 1:
            # Every lattice state meets the unigram state, and from those all pairs are a few steps away.
            seeds = np.append(seeds, np.arange(lattice.size) * model.size + roots)
        self._pairs, moves = self._reached(seeds)
        states, contexts = np.divmod(self._pairs[:-1], model.size)
        self._values = self._backward(moves, (levels.max() - levels)[states], depths[contexts])

    def of(self, states: Indices, contexts: Indices) -> Floats:
        """The values of some reachable pairs."""
        return self._values[self._pairs.searchsorted(states * self._size + contexts)]

    def _reached(self, waiting: Indices) -> tuple[Indices, _Moves]:
        """The pairs in order, of which the last stands for having stopped, and their moves."""
        seen, count, none = KeySet(), 0, waiting[:0]
        parts = [self._moves(none, none, none)]
        seen.add(np.array([self._stopped]))
        while len(waiting := seen.add(waiting)):
            found = []
            for pairs in np.split(waiting, range(_PAIRS_AT_ONCE, len(waiting), _PAIRS_AT_ONCE)):
                self._budget.spend(300 * len(pairs))
                states, contexts = np.divmod(pairs, self._size)
                parts.append(self._moves(pairs, states, contexts))
                found += [parts[-1].targets, pairs - contexts + self.fallbacks[contexts]]
                if (count := count + len(parts[-1].targets)) > 2 * limits.PRODUCT_ARCS:
                    raise TooLargeError
            waiting = np.concatenate(found)
        return seen.keys(), _Moves._make(map(np.concatenate, zip(*parts, strict=True)))

    def _moves(self, pairs: Indices, states: Indices, contexts: Indices) -> _Moves:
        """The arcs that take no failure arc."""
        lattice, model, (lattice_logs, model_logs) = self.lattice, self.model, self._logs
        counts = lattice.label_counts[states], model.label_counts[contexts]
        if np.minimum(*counts).sum() > 2 * limits.PRODUCT_ARCS:
            raise TooLargeError
        one, other = np.flatnonzero(counts[0] <= counts[1]), np.flatnonzero(counts[0] > counts[1])
        rows, groups, grams = _shared(lattice, states[one], model, contexts[one])
        more_rows, more_grams, more_groups = _shared(model, contexts[other], lattice, states[other])
        rows, groups = np.append(one[rows], other[more_rows]), np.append(groups, more_groups)
        owners, arcs = lattice.arcs_of(groups)
        rows, groups, grams = (
            rows[owners],
            groups[owners],
            model.offsets[np.append(grams, more_grams)[owners]],
        )
        targets = lattice.targets[arcs] * self._size + model.targets[grams]
        targets[lattice.labels[groups] == self._end] = self._stopped
        logs = self._operations.times(lattice_logs[arcs], model_logs[grams])
        moves = _Moves(pairs[rows], groups - lattice.first_groups[states[rows]], targets, logs)
        if not self._has_epsilons:
            return moves
        groups, found = lattice.find(states, EPSILON)
        owners, arcs = lattice.arcs_of(groups[found])
        rows = np.flatnonzero(found)[owners]
        targets = lattice.targets[arcs] * self._size + contexts[rows]
        silent = pairs[rows], np.full(len(rows), EPSILON), targets, lattice_logs[arcs]
        return _Moves._make(map(np.append, moves, silent))

    def _backward(self, moves: _Moves, heights: Indices, depths: Indices) -> Floats:
        """The pairs go in tables by height in the lattice and by width, and then by failure depth."""
        operations, chain, pairs = self._operations, self.longest_chain, self._pairs
        states, contexts = np.divmod(pairs[:-1], self._size)
        widths = self.lattice.label_counts[states].clip(1)
        classes = np.frexp(widths)[1] // _WIDTH_BITS
        blocks = (heights * (classes.max(initial=0) + 1) + classes) * chain + depths
        order = _stable_order(blocks)
        ranks = np.full(len(pairs), len(order))
        ranks[order] = np.arange(len(order))
        fallbacks = ranks[pairs.searchsorted(pairs[:-1] - contexts + self.fallbacks[contexts])][order]
        backoffs = operations.logs(self.backoffs)[contexts[order], None]
        largest = np.abs(backoffs[backoffs > -np.inf]).max(initial=0)
        sources, targets = pairs.searchsorted(moves.sources), ranks[pairs.searchsorted(moves.targets)]
        by_block = _stable_order(blocks[sources])
        sources, targets = ranks[sources[by_block]], targets[by_block]
        places, logs = moves.places[by_block], moves.logs[by_block]
        blocks, widths = blocks[order], widths[order]
        tables = blocks[run_starts(blocks // chain)] // chain
        ends = tables[:, None] * chain + np.arange(chain + 1)
        values, repeats = np.zeros(len(pairs)), self.lattice.largest_group > 1
        for rows, spans in zip(
            blocks.searchsorted(ends).tolist(), blocks[sources].searchsorted(ends), strict=True
        ):
            first, own = rows[0], slice(spans[0], spans[-1])
            # The last column holds the epsilon arcs, if there are any.
            shape = rows[-1] - first, int(widths[first : rows[-1]].max()) + self._has_epsilons
            if shape[0] * shape[1] > _MOST_ENTRIES:
                raise TooLargeError
            self._budget.spend(2 * shape[0] * shape[1])
            cells = (sources[own] - first) * shape[1] + places[own] % shape[1]
            paths, spans = operations.times(logs[own], values[targets[own]]), spans - spans[0]
            if repeats and len(runs := run_starts(cells)) < len(cells):
                cells, paths, spans = cells[runs], operations.sums(paths, runs), runs.searchsorted(spans)
            table = np.empty(shape)
            table[: rows[1] - first] = -np.inf
            for (low, high), (start, end) in zip(pairwise(rows), pairwise(spans.tolist()), strict=True):
                if first < low < high:
                    behind = table.take(fallbacks[low:high] - first, axis=0)
                    np.add(behind, backoffs[low:high], out=table[low - first : high - first])
                table.put(cells[start:end], paths[start:end])
            found = operations.of_rows(table[:, : shape[1] - self._has_epsilons], chain, largest)
            values[first : rows[-1]] = operations.plus(found, table[:, -1]) if self._has_epsilons else found
        in_order: Floats = values[ranks]
        return in_order


def _shared(
    one: ArcIndex, states: Indices, other: ArcIndex, others: Indices
) -> tuple[Indices, Indices, Indices]:
    """A position, a group of one table and that of the other, for each label that both states there have."""
    owners, groups = one.groups_of(states)
    matches, found = other.find(others[owners], one.labels[groups])
    kept = np.flatnonzero(found)
    return owners[kept], groups[kept], matches[kept]


def _stable_order(keys: Indices) -> Indices:
    """NumPy sorts short integers by radix."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")
