"""An automaton's mass as the total weight of the paths through one plain graph.

The graph has a start node first and an end node last, whose edges carry the initial and final weights. With
M its matrix and e the vector that is 1 at the end node, the masses of the nodes satisfy x = Mx + e, and the
automaton's mass is x[0]. Building it takes time nearly linear in the number of arcs.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rnnwa.check.automata.failures import UNIT, Edges, resolve_failures
from rnnwa.indices import Indices, Mask, expand_ranges, offsets_of
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Floats, Numbers, Objects, Scale, object_array, zero_weights
from rnnwa.numeric.wide import Wide
from rnnwa.spec.records import FAILURE, AutomatonSpec


@dataclass(frozen=True, eq=False)
class PathGraph:
    states: Indices
    """(nodes,): the automaton's state that each node stands for, or -1."""
    edges: Edges
    """In order of source. None has weight 0."""
    numbers: Numbers
    """The table of weights, whose last entry stands for 1."""
    scale: Scale

    @property
    def size(self) -> int:
        return len(self.states)

    @cached_property
    def offsets(self) -> Indices:
        """The edges from node i are those from `offsets[i]` up to `offsets[i + 1]`."""
        return offsets_of(np.bincount(self.edges.sources, minlength=self.size))

    @cached_property
    def signed(self) -> bool:
        return self.scale == "real" and bool((self.numbers.signs[self.edges.places] < 0).any())

    @cached_property
    def unweighted(self) -> Graph:
        return Graph(self.size, self.edges.sources, self.edges.targets)

    @cached_property
    def wide(self) -> Wide:
        """The weight of each edge, rounded."""
        return Wide.from_numbers(self.numbers, self.scale)[self.edges.places]

    @cached_property
    def logs(self) -> Floats:
        return self.wide.log()

    def weights(self, arithmetic: Balls) -> Objects:
        """The weight of each edge, as a ball or a rational."""
        key = (type(arithmetic), arithmetic.bits)
        if key not in self._lifted:
            used, positions = np.unique(self.edges.places, return_inverse=True)
            self._lifted.clear()
            self._lifted[key] = arithmetic.weights(self.numbers[used], self.scale)[positions]
        return self._lifted[key]

    @cached_property
    def _lifted(self) -> dict[tuple[type, int], Objects]:
        return {}

    def times(self, weights: Objects, vector: Objects) -> Objects:
        """Mx, where the edges have the given weights."""
        product = np.zeros(self.size, object)
        busy = np.flatnonzero(np.diff(self.offsets))
        product[busy] = np.add.reduceat(weights * vector[self.edges.targets], self.offsets[busy])
        return product

    def edges_within(self, nodes: Indices) -> Indices:
        """The positions of the edges between some distinct nodes, source by source in the order given."""
        _, positions = expand_ranges(self.offsets[nodes], self.offsets[nodes + 1])
        return positions[np.isin(self.edges.targets[positions], nodes)]

    def within(self, nodes: Indices) -> "PathGraph":
        """The graph on some distinct nodes, which are numbered anew in the order given."""
        edges, order = self.edges.take(self.edges_within(nodes)), np.argsort(nodes)
        sources, targets = (order[nodes[order].searchsorted(ends)] for ends in (edges.sources, edges.targets))
        return replace(
            self, states=self.states[nodes], edges=edges._replace(sources=sources, targets=targets)
        )

    @cached_property
    def reached(self) -> Mask:
        return self.unweighted.reachable(np.array([0]))

    @cached_property
    def useful(self) -> Mask:
        """The nodes on some path from start to end."""
        return self.reached & self.unweighted.reversed().reachable(np.array([self.size - 1]))

    def trimmed(self) -> "PathGraph":
        """Without useless nodes, whose loops add no mass but can leave x = Mx + e with no solution."""
        kept = self.useful.copy()
        kept[[0, -1]] = True
        numbering = np.cumsum(kept) - 1
        edges = self.edges.take(self.useful[self.edges.sources] & self.useful[self.edges.targets])
        edges = edges._replace(sources=numbering[edges.sources], targets=numbering[edges.targets])
        return replace(self, states=self.states[kept], edges=edges)


def path_graph(spec: AutomatonSpec) -> PathGraph:
    """The graph of an automaton, not yet trimmed."""
    size, arcs = len(spec.states), spec.arcs
    parts = [spec.initial.weights, arcs.weights, spec.final.weights]
    unit = np.array([int(spec.scale == "real")], float if arcs.weights.binary else object)
    numbers = Numbers.concatenate([*parts, Numbers(unit)])
    initial, middle, final = np.split(np.arange(len(numbers) - 1), np.cumsum(list(map(len, parts[:2]))))
    # Until the number of nodes is known, the end node is -1.
    edges = Edges.concatenate(
        [
            Edges(arcs.sources + 1, arcs.labels, arcs.targets + 1, middle),
            Edges.silent(spec.final.states + 1, np.full_like(final, -1), final),
        ]
    )
    nodes = size + 1
    if (arcs.labels == FAILURE).any():
        edges, nodes = resolve_failures(edges, nodes, len(spec.alphabet))
    edges = Edges.concatenate([Edges.silent(np.zeros_like(initial), spec.initial.states + 1, initial), edges])
    edges.targets[edges.targets == -1] = nodes
    edges = edges.take(~zero_weights(numbers, spec.scale)[edges.places])
    states = np.concatenate([[-1], np.arange(size), np.full(nodes - size, -1)])
    return PathGraph(states, edges.take(np.argsort(edges.sources, kind="stable")), numbers, spec.scale)


def with_weights(graph: PathGraph, weights: list[object]) -> PathGraph:
    """The same edges with new exact weights, on the real scale."""
    edges = graph.edges._replace(places=np.arange(len(weights)))
    table = object_array([*weights, 0])
    table[UNIT] = 1
    return PathGraph(graph.states, edges, Numbers(table), "real")
