"""An automaton's mass as the total weight of the paths through one plain graph.

The graph has a start node first and an end node last, whose edges carry the initial and final weights. With
M its matrix and e the vector that is 1 at the end node, the masses of the nodes satisfy x = Mx + e, and the
automaton's mass is x[0]. Building it takes time nearly linear in the number of arcs.

This is the only translation of an automaton that the checker trusts. It sums parallel arcs, reads failure
arcs and finds the useful states by itself, and shares no code for these with `rnnwa.automata`.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rnnwa import limits
from rnnwa.errors import LimitError
from rnnwa.indices import Indices, Mask, expand_ranges, offsets_of, starts_run
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.numbers import Floats, Numbers, Objects, Scale, object_array, zero_weights
from rnnwa.numeric.wide import Wide
from rnnwa.spec.records import EPSILON, FAILURE, Arcs, AutomatonSpec

ONE = -1
"""The place of the weight 1, which is the last in the table."""
_MANY_EDGES = 200_000
"""Past this many edges, SciPy's search repays the time that SciPy takes to load."""


class Edges(NamedTuple):
    """Columns of one length. `places` holds the position of each edge's weight in a table, or `ONE`."""

    sources: Indices
    labels: Indices
    targets: Indices
    places: Indices

    @staticmethod
    def silent(sources: Indices, targets: Indices, places: Indices | int = ONE) -> "Edges":
        """Edges that read no symbol."""
        return Edges(sources, np.full_like(sources, EPSILON), targets, np.broadcast_to(places, len(sources)))

    @staticmethod
    def concatenate(parts: list["Edges"]) -> "Edges":
        return Edges(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, index: Indices | np.ndarray) -> "Edges":
        return Edges(*(column[index] for column in self))


@dataclass(frozen=True, eq=False)
class PathGraph:
    states: Indices
    """(nodes,): the automaton's state that each node stands for, or -1."""
    edges: Edges
    """The edges are in order of source, and none has weight 0."""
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
    def wide(self) -> Wide:
        """The weight of each edge, rounded."""
        return Wide.from_numbers(self.numbers, self.scale)[self.edges.places]

    @cached_property
    def logs(self) -> Floats:
        """The logarithm of each edge's absolute weight, rounded. It only guides the finders."""
        if self.scale == "real":
            return self.wide.log()
        logs: Floats = self.numbers.floats[self.edges.places] * (-1 if self.scale == "neglog" else np.log(10))
        return logs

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
        """Mx, given the edges' weights in the vector's arithmetic. Those at `ONE` need no product."""
        terms, weighted = vector[self.edges.targets], self.edges.places != ONE
        terms[weighted] *= weights[weighted]
        product = np.zeros(self.size, object)
        busy = np.flatnonzero(np.diff(self.offsets))
        product[busy] = np.add.reduceat(terms, self.offsets[busy])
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
        return _reachable(self.size, self.edges.sources, self.edges.targets, 0)

    @cached_property
    def useful(self) -> Mask:
        """The nodes on some path from start to end."""
        return self.reached & _reachable(self.size, self.edges.targets, self.edges.sources, self.size - 1)

    def trimmed(self) -> "PathGraph":
        """The graph of the useful nodes. Loops of the others could leave x = Mx + e with no solution."""
        kept = self.useful.copy()
        kept[[0, -1]] = True
        numbering = np.cumsum(kept) - 1
        edges = self.edges.take(self.useful[self.edges.sources] & self.useful[self.edges.targets])
        edges = edges._replace(sources=numbering[edges.sources], targets=numbering[edges.targets])
        return replace(self, states=self.states[kept], edges=edges)


def _reachable(size: int, sources: Indices, targets: Indices, start: int) -> Mask:
    """The nodes that some path from `start` reaches, by breadth-first search."""
    if len(sources) > _MANY_EDGES:
        from scipy.sparse import csgraph, csr_array

        matrix = csr_array((np.ones(len(sources)), (sources, targets)), (size, size))
        return np.bincount(csgraph.breadth_first_order(matrix, start)[0], minlength=size) > 0
    following = targets[np.argsort(sources, kind="stable")].data  # a memoryview, which gives plain integers
    offsets = offsets_of(np.bincount(sources, minlength=size)).tolist()
    seen, queue = [False] * size, [start]
    seen[start] = True
    for node in queue:
        for target in following[offsets[node] : offsets[node + 1]]:
            if not seen[target]:
                seen[target] = True
                queue.append(target)
    return np.array(seen)


def _summed(arcs: Arcs) -> Arcs:
    """The arcs, with an exact sum in place of parallel ones that may cancel, such as 0.7 and -0.4.

    A sum of 0 stays, as it keeps a failure arc from being taken.
    """
    if not (arcs.weights.signs < 0).any():
        return arcs
    order = np.lexsort((arcs.targets, arcs.labels, arcs.sources))
    fresh = starts_run(arcs.sources[order]) | starts_run(arcs.labels[order]) | starts_run(arcs.targets[order])
    if fresh.all():
        return arcs
    sums = np.add.reduceat(arcs.weights.fractions()[order], np.flatnonzero(fresh))
    return replace(arcs[order[fresh]], weights=Numbers(sums))


def path_graph(spec: AutomatonSpec, sum_parallel_arcs: bool = True) -> PathGraph:
    """The graph of an automaton, not yet trimmed."""
    size, arcs = len(spec.states), spec.arcs
    if sum_parallel_arcs and spec.scale == "real":
        arcs = _summed(arcs)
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
        edges, nodes = _resolve_failures(edges, nodes, len(spec.alphabet))
    edges = Edges.concatenate([Edges.silent(np.zeros_like(initial), spec.initial.states + 1, initial), edges])
    edges.targets[edges.targets == -1] = nodes
    edges = edges.take(~zero_weights(numbers, spec.scale)[edges.places])
    states = np.concatenate([[-1], np.arange(size), np.full(nodes - size, -1)])
    return PathGraph(states, edges.take(np.argsort(edges.sources, kind="stable")), numbers, spec.scale)


# Failure arcs


def _resolve_failures(edges: Edges, size: int, symbols: int) -> tuple[Edges, int]:
    """Edges with no failure arc that give the first `size` nodes the same masses, and their number of nodes.

    Here an edge that reads nothing is a final weight, as failure arcs never occur with epsilon arcs, and
    stopping counts as one more symbol. An *item* is the mass that a state sends on by one symbol. A state
    lists an item for each symbol of its own arcs, and for each symbol that is listed by a state that fails to
    it. Then, with f the state that q fails to, and b the weight of a failure arc:

        mass(q) = the items that q lists + b(q) rest(q)
        rest(q) = the items that f lists for other symbols than those + b(f) rest(f)

    The items left to rest(q) lie in runs between those that q takes, and each run is the sum of a few nodes
    of one segment tree over all the items. So nothing is subtracted, and there are O(items · log symbols)
    edges.
    """
    failures, arcs = edges.take(edges.labels == FAILURE), edges.take(edges.labels != FAILURE)
    fallback, place = np.full(size, -1), np.zeros(size, np.int64)
    fallback[failures.sources], place[failures.sources] = failures.targets, failures.places
    stride = symbols + 1
    own = arcs.sources * stride + (arcs.labels - EPSILON)
    keys = _listed(own, fallback, stride)
    owners = keys // stride
    behind = keys.searchsorted(keys + (fallback[owners] - owners) * stride)  # the same symbol, one state on

    rest, tree = size, 2 * size  # where the new nodes start
    items = tree + len(keys) + np.arange(len(keys))
    inner = np.arange(1, len(keys))
    borrowed = np.flatnonzero((fallback[owners] >= 0) & ~np.isin(keys, own))
    twice = failures.take(fallback[failures.targets] >= 0)
    gap_owners, gap_nodes = _cover(*_gaps(owners, behind, fallback), len(keys))
    parts = [
        arcs,
        Edges.silent(owners[borrowed], items[borrowed]),
        Edges.silent(failures.sources, rest + failures.sources, failures.places),
        arcs._replace(sources=items[keys.searchsorted(own)]),
        Edges.silent(items[borrowed], items[behind[borrowed]], place[owners[borrowed]]),
        Edges.silent(rest + gap_owners, tree + gap_nodes),
        Edges.silent(rest + twice.sources, rest + twice.targets, place[twice.targets]),
        Edges.silent(tree + inner, tree + 2 * inner),
        Edges.silent(tree + inner, tree + 2 * inner + 1),
    ]
    return Edges.concatenate(parts), tree + 2 * len(keys)


def _listed(own: Indices, fallback: Indices, stride: int) -> Indices:
    """The items in order, each as state * stride + symbol."""
    listed = set(own.tolist())
    following = fallback.tolist()
    for key in own.tolist():
        state, symbol = divmod(key, stride)
        while (state := following[state]) >= 0 and (key := state * stride + symbol) not in listed:
            listed.add(key)
        if len(listed) > limits.FAILURE_PAIRS:
            raise LimitError(
                f"more pairs of a state and a symbol back off than the limit of {limits.FAILURE_PAIRS:,}"
            )
    return np.sort(np.fromiter(listed, np.int64, len(listed)))


def _gaps(owners: Indices, behind: Indices, fallback: Indices) -> tuple[Indices, Indices, Indices]:
    """The state, start and end of each run of items that a state leaves to the one that it fails to."""
    offsets = offsets_of(np.bincount(owners, minlength=len(fallback)))
    failing, taken = np.flatnonzero(fallback >= 0), fallback[owners] >= 0
    # A run starts with the list or after a taken item, and ends at a taken item or with the list.
    states = np.concatenate([failing, owners[taken]])
    starts = np.concatenate([offsets[fallback[failing]], behind[taken] + 1])
    ends = np.concatenate([offsets[fallback[failing] + 1], behind[taken]])
    return np.sort(states), starts[np.lexsort([starts, states])], ends[np.lexsort([ends, states])]


def _cover(owners: Indices, starts: Indices, ends: Indices, leaves: int) -> tuple[Indices, Indices]:
    """Pairs of an owner and a tree node, whose nodes hold each leaf of the owner's runs once.

    Node k of the tree has the children 2k and 2k + 1, and leaf i is the node `leaves` + i.
    """
    starts, ends = starts + leaves, ends + leaves
    found, nodes = [owners[:0]], [starts[:0]]
    while (unfinished := starts < ends).any():
        owners, starts, ends = owners[unfinished], starts[unfinished], ends[unfinished]
        left, right = starts % 2 == 1, ends % 2 == 1
        found += [owners[left], owners[right]]
        nodes += [starts[left], ends[right] - 1]
        starts, ends = (starts + 1) // 2, ends // 2
    return np.concatenate(found), np.concatenate(nodes)


# Weights that are given as logarithms


_LARGEST_POWER = 10_000


def whole_logarithms(graph: PathGraph, closed: bool = False) -> list[int] | None:
    """A whole logarithm for each edge that keeps the weight of every path from the first node to the last.

    Weights that are given as logarithms add up to a rational number only if every path has cost 0, or on the
    scale `log10` a whole logarithm: e is transcendental, and the powers 10^(k/n) for 0 <= k < n are linearly
    independent over the rationals. The logarithms can then be moved along the paths until each is whole.

    With `closed`, only the weights of cycles need be kept. None if there are no such logarithms, or if some
    node cannot be reached from the first.
    """
    offsets, targets, places = graph.offsets, graph.edges.targets, graph.edges.places
    logarithms = [0] * len(targets)
    owed = {0: Fraction(0)} if closed else {0: Fraction(0), graph.size - 1: Fraction(0)}
    waiting = [0]
    for node in waiting:
        for edge in range(offsets[node], offsets[node + 1]):
            total, target = owed[node] + Fraction(graph.numbers.values.item(places[edge])), int(targets[edge])
            logarithms[edge], left = divmod(total, 1) if graph.scale == "log10" else (0, total)
            if target not in owed:
                owed[target] = left
                waiting.append(target)
            elif owed[target] != left:
                return None
    return logarithms if len(owed) == graph.size else None


def rational_graph(graph: PathGraph, closed: bool = False) -> PathGraph | None:
    """A graph with rational weights whose paths weigh the same, if there is one of a reasonable size."""
    if graph.scale == "real":
        return graph
    logarithms = whole_logarithms(graph, closed)
    if logarithms is None or max(map(abs, logarithms), default=0) > _LARGEST_POWER:
        return None
    powers = {logarithm: Fraction(10) ** logarithm for logarithm in set(logarithms)}
    table = object_array([*(powers[logarithm] for logarithm in logarithms), 1])
    return PathGraph(
        graph.states, graph.edges._replace(places=np.arange(len(logarithms))), Numbers(table), "real"
    )
