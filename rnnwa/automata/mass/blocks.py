"""The order in which to solve x = Mx + b: one strongly connected block at a time. Linear in the edges."""

from abc import ABC, abstractmethod
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np

from rnnwa.check.automata.paths import PathGraph
from rnnwa.indices import Indices, run_starts
from rnnwa.numeric.numbers import Objects

_KNOWN: WeakKeyDictionary[PathGraph, list[list[int]]] = WeakKeyDictionary()


class UnsolvedError(Exception):
    """A method failed on a block. Its cycles may grow, or be too near to growing for this precision."""

    nodes: Indices
    """The block, once the solver has filled it in."""


class TooLargeError(Exception):
    """A method would need more memory or time than it is worth."""


class Block(ABC):
    """The equations x = Mx + b of a strongly connected graph, made ready for any b."""

    @abstractmethod
    def solve(self, inflow: Objects, bits: int) -> Objects:
        """x for b = `inflow`. Unless it is exact, it is meant to have `bits` good bits."""


def blocks(graph: PathGraph) -> list[list[int]]:
    """The strongly connected components, each after all that it leads to.

    Within one, the nodes are in the order in which a depth-first search leaves them, so that most of the
    weight leads to earlier ones.
    """
    if graph not in _KNOWN:
        _KNOWN[graph] = _blocks(graph)
    return _KNOWN[graph]


def leaving_nodes(graph: PathGraph) -> set[int]:
    """The nodes with an edge to another block."""
    found, numbers = blocks(graph), np.empty(graph.size, np.int64)
    numbers[list(chain.from_iterable(found))] = np.arange(len(found)).repeat(list(map(len, found)))
    return set(graph.edges.sources[numbers[graph.edges.sources] != numbers[graph.edges.targets]].tolist())


def _blocks(graph: PathGraph) -> list[list[int]]:
    order = np.array(_finishing_order(graph))
    finish = np.argsort(order)
    if (finish[graph.edges.targets] <= finish[graph.edges.sources]).all():
        return [[node] for node in order.tolist()]
    components = graph.unweighted.components()
    last = np.zeros(graph.size, np.int64)
    np.maximum.at(last, components, finish)
    order = np.lexsort([finish, last[components]])
    nodes, starts = order.tolist(), run_starts(components[order]).tolist()
    return [nodes[start:end] for start, end in zip(starts, [*starts[1:], graph.size], strict=True)]


def _finishing_order(graph: PathGraph) -> list[int]:
    heaviest_first = np.lexsort([-graph.logs, graph.edges.sources])
    targets, offsets = graph.edges.targets[heaviest_first].tolist(), graph.offsets.tolist()
    seen, order = [False] * graph.size, []
    stack = [(-1, iter(range(graph.size)))]
    while stack:
        for node in stack[-1][1]:
            if not seen[node]:
                seen[node] = True
                stack.append((node, iter(targets[offsets[node] : offsets[node + 1]])))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]
