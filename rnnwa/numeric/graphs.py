"""Questions about a directed graph that is given as two arrays: the sources and targets of its arcs."""

from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rnnwa.indices import Groups, Indices, Mask, distinct

_ROUNDS, _FEW_STATES = 200, 256
"""A graph this shallow, or this small, is done in NumPy in less time than SciPy takes to load."""


class Graph:
    def __init__(self, size: int, sources: Indices, targets: Indices) -> None:
        self.size, self.sources, self.targets = size, sources, targets
        self._by_source = Groups(sources, size)

    def reversed(self) -> "Graph":
        return Graph(self.size, self.targets, self.sources)

    def arcs_from(self, states: Indices) -> Indices:
        """The numbers of the arcs that leave some states."""
        return self.owned_arcs(states)[1]

    def owned_arcs(self, states: Indices) -> tuple[Indices, Indices]:
        """For each arc that leaves some states: the position of its source among them, and its number."""
        return self._by_source.of(states)

    def reachable(self, starts: Indices) -> Mask:
        seen = np.zeros(self.size, bool)
        for _ in range(_ROUNDS):
            seen[starts] = True
            found = self.targets[self.arcs_from(starts)]
            starts = distinct(found[~seen[found]])
            if not len(starts):
                return seen
        from scipy.sparse.csgraph import dijkstra

        seen |= np.isfinite(dijkstra(self._matrix(), indices=starts, min_only=True))
        return seen

    def closure(self) -> NDArray[np.float32]:
        """The dense matrix that is 1 where a path, perhaps empty, leads from a row to a column."""
        paths = np.identity(self.size, np.float32)
        paths[self.sources, self.targets] = 1
        for _ in range(self.size.bit_length()):
            paths = np.minimum(paths @ paths, 1)
        return paths

    def components(self) -> Indices:
        """The number of each state's strongly connected component."""
        if self.size <= _FEW_STATES:
            paths = self.closure()
            firsts = np.where(paths * paths.T, np.arange(self.size), self.size).min(axis=1, initial=self.size)
            return np.asarray(np.searchsorted(distinct(firsts), firsts), np.int64)
        from scipy.sparse.csgraph import connected_components

        labels: Indices = connected_components(self._matrix(), connection="strong")[1].astype(np.int64)
        return labels

    def ordered_components(self) -> list[list[int]]:
        """The states of each strongly connected component, after all the components that it leads to."""
        labels = self.components()
        members: dict[int, list[int]] = {}
        for state, label in enumerate(labels.tolist()):
            members.setdefault(label, []).append(state)
        successors: dict[int, set[int]] = {label: set() for label in members}
        for source, target in zip(labels[self.sources].tolist(), labels[self.targets].tolist(), strict=True):
            if source != target:
                successors[source].add(target)
        return [members[label] for label in TopologicalSorter(successors).static_order()]

    def levels(self) -> Indices:
        """The length of the longest path into each state, or -1 for a state on or after a cycle."""
        waiting = np.bincount(self.targets, minlength=self.size)
        levels = np.full(self.size, -1)
        ready, level = np.flatnonzero(waiting == 0), 0
        while len(ready):
            levels[ready] = level
            found = self.targets[self.arcs_from(ready)]
            np.subtract.at(waiting, found, 1)
            ready, level = distinct(found[waiting[found] == 0]), level + 1
        return levels

    def _matrix(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix((np.ones(len(self.sources)), (self.sources, self.targets)), (self.size, self.size))
