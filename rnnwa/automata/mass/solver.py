"""The solution of x = Mx + b on a graph, one strongly connected block at a time, in rationals or balls.

A small block is solved as a dense matrix, a large one by `refinement`, and one on which those fail by state
elimination. A solution is only a proposal, which a checker has to accept.

Cost: linear in the edges, plus the cost of each block.
"""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, islice
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from flint import fmpq

from rnnwa import limits
from rnnwa.automata.mass.block_methods import (
    PRODUCT_WORK,
    Block,
    Dense,
    Elimination,
    Entry,
    TooLargeError,
    UnsolvedError,
    is_clear,
    middle,
)
from rnnwa.budget import Budget
from rnnwa.check.paths import PathGraph
from rnnwa.errors import LimitError
from rnnwa.indices import run_starts
from rnnwa.numeric.balls import Balls, Enclosure, Rationals, as_fraction, rationals
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Floats, Objects, object_array
from rnnwa.numeric.precision import ball_rungs
from rnnwa.numeric.rounding import log_sums_above

if TYPE_CHECKING:
    from rnnwa.automata.mass.double_length import EnclosedMasses

_KNOWN: WeakKeyDictionary[PathGraph, list[list[int]]] = WeakKeyDictionary()


def blocks(graph: PathGraph) -> list[list[int]]:
    """The strongly connected components, each after all that it leads to.

    Within one, the nodes are in the order in which a depth-first search leaves them, so that most of the
    weight leads to earlier ones.
    """
    if graph not in _KNOWN:
        _KNOWN[graph] = _blocks(graph)
    return _KNOWN[graph]


def _leaving_nodes(graph: PathGraph) -> set[int]:
    """The nodes with an edge to another block."""
    found, numbers = blocks(graph), np.empty(graph.size, np.int64)
    numbers[list(chain.from_iterable(found))] = np.arange(len(found)).repeat(list(map(len, found)))
    return set(graph.edges.sources[numbers[graph.edges.sources] != numbers[graph.edges.targets]].tolist())


def _blocks(graph: PathGraph) -> list[list[int]]:
    """A component goes after all that it leads to if it is placed by its last node to finish."""
    order = np.array(_finishing_order(graph))
    finish = np.argsort(order)
    if (finish[graph.edges.targets] <= finish[graph.edges.sources]).all():
        return [[node] for node in order.tolist()]
    components = Graph(graph.size, graph.edges.sources, graph.edges.targets).components()
    last = np.zeros(graph.size, np.int64)
    np.maximum.at(last, components, finish)
    order = np.lexsort([finish, last[components]])
    nodes, starts = order.tolist(), run_starts(components[order]).tolist()
    return [nodes[start:end] for start, end in zip(starts, [*starts[1:], graph.size], strict=True)]


def _finishing_order(graph: PathGraph) -> list[int]:
    """The nodes as a depth-first search leaves them, if it takes the heaviest edge first."""
    heaviest_first = np.lexsort([-graph.logs, graph.edges.sources])
    targets, offsets = graph.edges.targets[heaviest_first].data, graph.offsets.tolist()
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


def log_times(graph: PathGraph, logs: Floats, vector: Floats) -> Floats:
    """About log(Mx), from the logarithms of the weights and of x. It leaves out the nodes with no edge."""
    with np.errstate(all="ignore"):
        return log_sums_above(logs + vector[graph.edges.targets], run_starts(graph.edges.sources))


def entries_of(graph: PathGraph, weights: Objects) -> Iterator[Entry]:
    return zip(graph.edges.sources.tolist(), graph.edges.targets.tolist(), weights, strict=True)


DENSE_BALLS = 64
"""Up to this many nodes, a block is solved as a dense matrix of balls."""

DENSE_RATIONALS = 500
"""Up to this many nodes, a block is solved exactly as a dense matrix."""

_DENSE_WITH_PATIENCE = 1200


_FRACTION_BITS = 2**25
"""About how many bits of fractions are worth working through when an enclosure would do."""


class Solver:
    """The solver of a whole graph. It may raise `UnsolvedError`, `TooLargeError` or `OutOfTimeError`."""

    def __init__(
        self,
        graph: PathGraph,
        arithmetic: Balls,
        budget: Budget,
        absolute: bool = False,
        patient: bool = False,
    ) -> None:
        """With `absolute` the matrix is |M|. A `patient` solver also tries what is likely to be slow."""
        self._graph, self._arithmetic, self._budget, self._patient = graph, arithmetic, budget, patient
        self._exact = isinstance(arithmetic, Rationals)
        self._signed = graph.signed and not absolute
        self._blocks = blocks(graph)
        self._dense = (_DENSE_WITH_PATIENCE if patient else DENSE_RATIONALS) if self._exact else DENSE_BALLS
        if self._exact and not patient and max(map(len, self._blocks)) > self._dense:
            raise TooLargeError
        weights = graph.weights(arithmetic)
        self._weights = np.abs(weights) if absolute and graph.signed else weights
        self._lists = graph.offsets.tolist(), graph.edges.targets.tolist(), self._weights.tolist()
        self._leaving = _leaving_nodes(graph)
        self._prepared: dict[int, Block] = {}

    def masses(self, bits: int = 0) -> Objects:
        """The solution for b = e: the total weight of the paths from each node to the end."""
        inflow = self._arithmetic.zeros(self._graph.size)
        inflow[-1] += 1
        return self.solve(inflow, bits)

    def solve(self, inflow: Objects, bits: int) -> Objects:
        """x for b = `inflow`. Unless it is exact, it is meant to have `bits` good bits."""
        zero = self._arithmetic.zero
        values = [zero] * self._graph.size
        room = _FRACTION_BITS * (64 if self._patient else 1) + 256 * len(values)

        def from_outside(node: int) -> Enclosure:
            known = (weight * values[end] for end, weight in self._row(node) if values[end] is not zero)
            return sum(known, inflow[node])

        self._budget.count(10 * PRODUCT_WORK * len(self._weights))
        for number, nodes in enumerate(self._blocks):
            if number % 64 == 0:
                self._budget.check()
            totals = [from_outside(node) if node in self._leaving else inflow[node] for node in nodes]
            if self._exact:
                room -= len(nodes) * min(len(nodes), 64) * max(total.height_bits() for total in totals)
                if room < 0:
                    raise TooLargeError
            try:
                solved = self._solve_block(nodes, totals, bits)
            except UnsolvedError as error:
                error.nodes = np.array(nodes)
                raise
            for node, value in zip(nodes, solved, strict=True):
                values[node] = value
        return object_array(values)

    def _row(self, node: int) -> Iterator[tuple[int, Enclosure]]:
        offsets, targets, weights = self._lists
        start, end = offsets[node], offsets[node + 1]
        return zip(targets[start:end], weights[start:end], strict=True)

    def _solve_block(self, nodes: list[int], inflow: list[Enclosure], bits: int) -> list[Enclosure]:
        if len(nodes) == 1:
            gap = 1 - sum(weight for end, weight in self._row(nodes[0]) if end == nodes[0])
            if not is_clear(gap):
                raise UnsolvedError
            return [middle(inflow[0] / gap)]
        vector = object_array(inflow)
        for block in self._methods(nodes, vector):
            with suppress(UnsolvedError):
                solved: list[Enclosure] = block.solve(vector, bits).tolist()
                if len(nodes) > DENSE_BALLS:
                    self._prepared[nodes[0]] = block
                return solved
        raise UnsolvedError

    def _methods(self, nodes: list[int], inflow: Objects) -> Iterator[Block]:
        """Ways to solve a block, the quickest first."""
        if nodes[0] in self._prepared:
            yield self._prepared[nodes[0]]
        elif len(nodes) <= self._dense:
            yield Dense(len(nodes), self._entries(nodes), self._exact)
            if self._exact:
                return
        elif not self._exact:
            from rnnwa.automata.mass.refinement import Refinement

            graph, positions = self._graph.within(np.array(nodes)), self._graph.edges_within(np.array(nodes))
            with suppress(UnsolvedError):
                yield Refinement(graph, self._weights[positions], inflow, self._signed, self._budget)
        if self._patient or len(nodes) <= DENSE_BALLS:
            yield Elimination(len(nodes), self._entries(nodes), self._budget)

    def _entries(self, nodes: list[int]) -> Iterator[Entry]:
        numbers = {node: number for number, node in enumerate(nodes)}
        for number, node in enumerate(nodes):
            yield from ((number, numbers[end], weight) for end, weight in self._row(node) if end in numbers)


def attempts(graph: PathGraph, bits: int) -> Iterator[tuple[int, Balls]]:
    """The numbered rungs of precision from `bits` up, while they fit in memory.

    Signed weights get few, as nothing ends the attempts on a sum that does not converge absolutely.
    """
    most = limits.HELD_BITS // (len(graph.edges.sources) + 1)
    if bits > max(most, 1024):
        raise LimitError("this many digits would not fit in memory for so large an automaton; ask for fewer")
    rungs = ball_rungs(first=bits, most=min(max(most, bits), limits.PRECISION_BITS))
    return enumerate(islice(rungs, 2 if graph.signed else None))


_MANY_EDGES = 5000
"""Past this many edges, `double_length` repays the time that SciPy takes to load."""


def quick_enclosure(graph: PathGraph, budget: Budget) -> "EnclosedMasses | None":
    """The masses of a trimmed graph by `double_length`, if that suits the graph and succeeds."""
    sources, targets = graph.edges.sources, graph.edges.targets
    # A lattice is solved by substitution, and its masses may span more than doubles do.
    if graph.signed or len(sources) <= _MANY_EDGES or (targets > sources).all():
        return None
    from rnnwa.automata.mass.double_length import enclose

    return enclose(graph, budget)


def masses_and_margins(
    graph: PathGraph, balls: Balls, budget: Budget, patient: bool
) -> tuple[Objects, Objects]:
    """x and z for an enclosure. z = |M|z + |x| leaves each node room in proportion to its mass."""
    bits = balls.bits // 3
    solver = Solver(graph, balls, budget, True, patient)
    masses = solver.masses(bits)
    margins = solver.solve(masses, bits // 3)
    return Solver(graph, balls, budget, False, patient).masses(bits) if graph.signed else masses, margins


_SAMPLED_NODES = 50


def exact_masses(graph: PathGraph, budget: Budget, patient: bool) -> tuple[Objects, Objects | None]:
    """The solution of x = Mx + e and, for signed weights, that of x = |M|x + e, in rationals."""
    if not graph.signed and (masses := _locally_normalised(graph)) is not None:
        return masses, None
    absolute = Solver(graph, Rationals(), budget, True, patient).masses() if graph.signed else None
    return Solver(graph, Rationals(), budget, False, patient).masses(), absolute


def _locally_normalised(graph: PathGraph) -> Objects | None:
    """The masses if the weights out of every state add up to 1, so that each state's mass is 1."""
    # Two cheap tests spare most large models the exact one.
    if (np.abs(np.bincount(graph.edges.sources, np.exp(graph.logs.clip(None, 1)))[1:] - 1) > 1e-9).any():
        return None
    for node in range(1, graph.size - 1, graph.size // _SAMPLED_NODES + 1):
        places = graph.edges.places[graph.offsets[node] : graph.offsets[node + 1]]
        if rationals(graph.numbers[places]).sum() != 1:
            return None
    masses = np.full(graph.size, fmpq(1), object)
    sums = graph.times(graph.weights(Rationals()), masses)
    masses[0] = fmpq(sums[0])
    return masses if (sums[1:-1] == 1).all() else None


def nearby_fractions(masses: Objects, bits: int) -> Objects:
    """Simple fractions that agree with positive masses to `bits` bits, in case they are the masses."""
    fractions = []
    for mass in masses:
        if not abs(mass.log()) < bits:
            raise TooLargeError
        value = as_fraction(mass)
        fraction = value.limit_denominator(2 ** (bits * 2 // 5))
        if abs(fraction - value) > value * Fraction(1, 2**bits):
            raise TooLargeError
        fractions.append(fmpq(fraction.numerator, fraction.denominator))
    return object_array(fractions)
