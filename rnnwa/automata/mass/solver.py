"""x = Mx + b on a whole graph, block by block, in rationals or at the working precision of balls."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile

import numpy as np

from rnnwa import limits
from rnnwa.automata.mass.blocks import Block, TooLargeError, UnsolvedError, blocks, leaving_nodes
from rnnwa.automata.mass.elimination import Dense, Elimination, Entry, is_clear, middle
from rnnwa.budget import Budget
from rnnwa.check.automata.paths import PathGraph
from rnnwa.errors import LimitError
from rnnwa.numeric.balls import Balls, Enclosure, Rationals, precisions
from rnnwa.numeric.numbers import Objects, object_array

DENSE_BALLS = 64
"""Up to this many nodes, a block is solved as a dense matrix of balls."""

DENSE_RATIONALS = 500
"""Up to this many nodes, a block is solved exactly as a dense matrix."""

_DENSE_WITH_PATIENCE = 1200


_FRACTION_BITS = 2**25
"""About how many bits of fractions are worth working through when an enclosure would do."""


class Solver:
    """Raises `UnsolvedError` with the block that it fails on, `TooLargeError` or `OutOfTimeError`."""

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
        self._leaving = leaving_nodes(graph)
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


def attempts(graph: PathGraph, bits: int) -> Iterator[tuple[int, int]]:
    """Numbered precisions from `bits` up, while they fit in memory.

    Signed weights get few, as nothing ends the attempts on a sum that does not converge absolutely.
    """
    most = limits.HELD_BITS // (len(graph.edges.sources) + 1)
    if bits > max(most, 1024):
        raise LimitError("so many digits of so large an automaton would not fit in memory; ask for fewer")
    fitting = takewhile(lambda precision: precision <= max(most, bits), precisions(bits))
    return enumerate(islice(fitting, 2 if graph.signed else None))


def masses_and_margins(
    graph: PathGraph, balls: Balls, budget: Budget, patient: bool
) -> tuple[Objects, Objects]:
    """x and z for an enclosure. z = |M|z + |x| leaves each node room in proportion to its mass."""
    bits = balls.bits // 3
    solver = Solver(graph, balls, budget, True, patient)
    masses = solver.masses(bits)
    margins = solver.solve(masses, bits // 3)
    return Solver(graph, balls, budget, False, patient).masses(bits) if graph.signed else masses, margins
