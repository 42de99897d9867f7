"""Looking up a table's arcs by state and label, under the rule for failure arcs.

A state takes its failure arc just for the symbols that it has no arc for (Allauzen, Mohri and Roark, 2003).
Stopping counts as one more symbol, whose arcs carry the final weights. An arc of weight 0 still hides those
behind the failure arc. Failure arcs are never expanded, so a look-up costs one search for each that it takes.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from rnnwa.automata.table import ArcTable, Entries
from rnnwa.indices import Indices, Mask, expand_ranges, offsets_of, run_starts
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import log_times_above
from rnnwa.spec.records import FAILURE

_LAST_KEY = np.iinfo(np.int64).max


class ArcIndex:
    """The arcs and final weights of a table in groups, one for each state and label."""

    def __init__(self, table: ArcTable[Any]) -> None:
        self._table, self._end, finals = table, table.symbols, table.final_states
        self._stride = self._end + 1 - FAILURE
        keys = self._key(
            np.concatenate([table.sources, finals]),
            np.concatenate([table.labels, np.full(len(finals), self._end)]),
        )
        order = np.argsort(keys, kind="stable")
        self.targets = np.concatenate([table.targets, np.zeros_like(finals)])[order]
        self.weights = table.arithmetic.concatenate([table.weights, table.final_weights])[order]
        starts = run_starts(keys[order])
        self._keys = np.append(keys[order][starts], _LAST_KEY)
        self.offsets = np.append(starts, [len(keys), len(keys)])
        """Where the arcs of each group start, in `targets` and `weights`."""
        self.largest_group = int(np.diff(self.offsets).max())
        self._groups = None
        if (cells := table.size * self._stride) <= min(2**24, 64 * len(keys)):
            self._groups = np.full(cells, len(starts), np.int32)  # a look-up is quicker than a search
            self._groups[self._keys[:-1]] = np.arange(len(starts))

    @cached_property
    def labels(self) -> Indices:
        """The label of each group."""
        labels: Indices = self._keys[:-1] % self._stride + FAILURE
        return labels

    @cached_property
    def first_groups(self) -> Indices:
        """For each state, its first group that reads a symbol or stops. The others follow it."""
        return self._keys.searchsorted(self._key(np.arange(self._table.size), 0))

    @cached_property
    def label_counts(self) -> Indices:
        """For each state, how many of its groups read a symbol or stop."""
        return np.bincount(self._keys[:-1][self.labels >= 0] // self._stride, minlength=self._table.size)

    def groups_of(self, states: Indices) -> tuple[Indices, Indices]:
        """The position of a state and a group, for each group of some states that reads a symbol or stops."""
        firsts = self.first_groups[states]
        return expand_ranges(firsts, firsts + self.label_counts[states])

    def arcs_of(self, groups: Indices) -> tuple[Indices, Indices]:
        """The position of a group and an arc, for each arc of some groups."""
        if self.largest_group == 1:
            return np.arange(len(groups)), groups
        return expand_ranges(self.offsets[groups], self.offsets[groups + 1])

    def find(self, states: Indices, labels: Indices | int) -> tuple[Indices, Mask]:
        """Which group each state has for its label, and whether it has one."""
        keys = self._key(states, labels)
        if self._groups is None:
            return (groups := self._keys.searchsorted(keys)), self._keys[groups] == keys
        return (groups := self._groups[keys].astype(np.int64)), groups < len(self._keys) - 1

    def follow(self, entries: Entries, labels: Indices | int) -> tuple[Entries, Indices]:
        """The entries moved along their own arcs of one label each, and the positions of those with none."""
        groups, matched = self.find(entries.states, labels)
        owners, arcs = expand_ranges(self.offsets[groups], self.offsets[groups + matched])
        weights = entries.weights[owners] * self.weights[arcs]
        return Entries(entries.rows[owners], self.targets[arcs], weights), (~matched).nonzero()[0]

    def read(self, entries: Entries, symbols: Indices) -> Entries:
        """Where the entries go when row i reads `symbols[i]`, by way of failure arcs where they must."""
        parts = []
        while True:
            moved, unmatched = self.follow(entries, symbols[entries.rows])
            parts.append(moved)
            if not (self._table.has_failures and len(unmatched)):
                return Entries.concatenate(parts, self._table.arithmetic)
            entries, _ = self.follow(entries[unmatched], FAILURE)

    def readers(self, states: Indices, labels: Indices) -> Indices:
        """The first state with an arc for each label, down each state's failure arcs. There must be one."""
        states, waiting = states.copy(), np.arange(len(states))
        while len(waiting := waiting[~self.find(states[waiting], labels[waiting])[1]]):
            states[waiting] = self.targets[self.offsets[self.find(states[waiting], FAILURE)[0]]]
        return states

    def visible(self, entries: Entries) -> Iterator[tuple[Entries, Indices, Indices]]:
        """Every group that reads a symbol or stops, and that some entry can take. Rows must be distinct.

        For each number of failure arcs in turn, this gives the entries that have taken that many, and for
        each group that no earlier state hides, the position of its entry and its own number.
        """
        seen = np.array([_LAST_KEY])
        while True:
            owners, groups = self.groups_of(entries.states)
            if not self._table.has_failures:
                yield entries, owners, groups
                return
            keys = self._key(entries.rows[owners], self.labels[groups])
            fresh = np.flatnonzero(seen[seen.searchsorted(keys)] != keys)
            yield entries, owners[fresh], groups[fresh]
            if not len(entries := self.follow(entries, FAILURE)[0]):
                return
            seen = np.sort(np.append(seen, keys[fresh]))

    def scalar_lookup(self) -> Callable[[int, int], range]:
        """A function from one state and label to the positions of their arcs in `targets` and `weights`."""
        keys, offsets, stride = self._keys.data, self.offsets.data, self._stride

        def lookup(state: int, label: int) -> range:
            group = bisect_left(keys, key := state * stride + label - FAILURE)
            return range(offsets[group], offsets[group + 1]) if keys[group] == key else range(0)

        return lookup

    def group_masses(self, masses: WeightArray) -> WeightArray:
        """For each group, the sum of its weights times the `masses` of their targets."""
        arithmetic, offsets = self._table.arithmetic, self.offsets[:-1]
        onward = np.flatnonzero((self.labels != self._end).repeat(np.diff(offsets)))
        products = arithmetic.concatenate([self.weights])
        products[onward] = products[onward] * masses[self.targets[onward]]
        return arithmetic.sum_runs(products, offsets[:-1])

    def _key(self, states: Indices, labels: Indices | int) -> Indices:
        return states * self._stride + (labels - FAILURE)


def summed_down_chains(table: ArcTable[Any], own: WeightArray) -> WeightArray:
    """Add to each state's `own` mass that of all states down its failure arcs, as if no arc were hidden."""
    failures = table.take(table.labels == FAILURE)
    sources, targets = failures.sources, failures.targets
    depths = Graph(table.size, targets, sources).levels()[sources]
    order = np.argsort(depths)
    for arcs in np.split(order, run_starts(depths[order])[1:]):
        own[sources[arcs]] = own[sources[arcs]] + failures.weights[arcs] * own[targets[arcs]]
    return own


class Backoff:
    """The best way on from each state, among the labels that no earlier state hides.

    A normalised n-gram model has back-off weights above 1, and would seem to have cycles of weight above 1 if
    hidden arcs counted. Each state tries the choices of its fallbacks best first, so the work is small.
    """

    def __init__(self, size: int, sources: Indices, targets: Indices, weights: Floats) -> None:
        """From the failure arcs, with bounds on the logarithms of their weights."""
        self._fallbacks, self.weights = np.full(size, -1), np.zeros(size)
        self._fallbacks[sources], self.weights[sources] = targets, weights

    def best(self, owners: Indices, labels: Indices, values: Floats) -> Floats:
        """For each state, the largest value that it can reach. A state has each label at most once."""
        size, stride = len(self._fallbacks), int(labels.max(initial=0)) + 1
        keys = np.append(np.sort(owners * stride + labels), size * stride)
        order = np.lexsort((-values, owners))
        labels, values, offsets = (
            labels[order],
            values[order],
            offsets_of(np.bincount(owners, minlength=size)),
        )
        best = np.full(size, -np.inf)
        chains, gains = np.arange(size)[:, None], np.zeros(size)
        while len(chains):
            rows, places = np.arange(len(chains)), offsets[chains[:, -1]]
            while len(rows):
                left = places < offsets[chains[rows, -1] + 1]
                rows, places = rows[left], places[left]
                offers = log_times_above(gains[rows], values[places])
                wanted = chains[rows, :-1] * stride + labels[places, None]
                hidden = (keys[keys.searchsorted(wanted)] == wanted).any(axis=1)
                better = offers > best[chains[rows, 0]]
                best[chains[rows[better & ~hidden], 0]] = offers[better & ~hidden]
                rows, places = rows[better & hidden], places[better & hidden] + 1
            going = self._fallbacks[chains[:, -1]] >= 0
            chains, gains = chains[going], log_times_above(gains[going], self.weights[chains[going, -1]])
            chains = np.column_stack([chains, self._fallbacks[chains[:, -1]]])
        return best
