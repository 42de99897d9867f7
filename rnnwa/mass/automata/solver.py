"""x = Mx + b on a whole graph, block by block, in rationals or at the working precision of balls."""

from operator import mul

import numpy as np

from rnnwa.arithmetic.balls import Balls, Enclosure, Rationals
from rnnwa.arithmetic.numbers import Objects, object_array
from rnnwa.budget import Budget
from rnnwa.mass.automata.blocks import Block, TooLargeError, UnsolvedError, blocks
from rnnwa.mass.automata.elimination import DenseRationals, Elimination, middle
from rnnwa.proofs.automata.paths import PathGraph

SMALL_BLOCK = 24
"""Up to this many nodes, elimination is the quickest way."""

DENSE_BLOCK = 500
"""Up to this many nodes, a block is solved exactly as a dense matrix."""

_FRACTION_BITS = 2**25
"""The total size of an exact solution that is worth having when an enclosure would do."""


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
        if self._exact and not patient and max(map(len, self._blocks)) > DENSE_BLOCK:
            raise TooLargeError
        weights = graph.weights(arithmetic)
        self._weights = np.abs(weights) if absolute and graph.signed else weights
        self._prepared: dict[int, Block] = {}

    def masses(self, bits: int = 0) -> Objects:
        """The solution for b = e: the total weight of the paths from each node to the end."""
        inflow = self._arithmetic.zeros(self._graph.size)
        inflow[-1] += 1
        return self.solve(inflow, bits)

    def solve(self, inflow: Objects, bits: int) -> Objects:
        zero = self._arithmetic.zero
        values, weights = [zero] * self._graph.size, self._weights.tolist()
        targets, offsets = self._graph.edges.targets.tolist(), self._graph.offsets.tolist()
        room = _FRACTION_BITS * (64 if self._patient else 1) + 256 * len(values)

        def loop_and_total(node: int) -> tuple[Enclosure, Enclosure]:
            row, ends = weights[offsets[node] : offsets[node + 1]], targets[offsets[node] : offsets[node + 1]]
            loops = (
                [weight for weight, end in zip(row, ends, strict=True) if end == node] if node in ends else []
            )
            return sum(loops), sum(map(mul, row, map(values.__getitem__, ends)), inflow[node])

        for number, nodes in enumerate(self._blocks):
            if number % 64 == 0:
                self._budget.check()
            try:
                if len(nodes) == 1:
                    solved = [_sum_loop(*loop_and_total(nodes[0]))]
                else:
                    solved = self._solve_block(nodes, values, inflow, bits).tolist()
            except UnsolvedError as error:
                error.nodes = np.array(nodes)
                raise
            for node, value in zip(nodes, solved, strict=True):
                values[node] = value
            if self._exact and (room := room - sum(value.height_bits() for value in solved)) < 0:
                raise TooLargeError
        return object_array(values)

    def _solve_block(
        self, members: list[int], values: list[Enclosure], inflow: Objects, bits: int
    ) -> Objects:
        nodes = np.array(members)
        edges = self._graph.unweighted.arcs_from(nodes)
        inside = np.isin(self._graph.edges.targets[edges], nodes)
        leaving = edges[~inside]
        beyond = object_array([values[target] for target in self._graph.edges.targets[leaving].tolist()])
        owners = np.arange(len(nodes)).repeat(self._graph.offsets[nodes + 1] - self._graph.offsets[nodes])
        inflow = inflow[nodes]
        np.add.at(inflow, owners[~inside], self._weights[leaving] * beyond)
        if members[0] in self._prepared:
            return self._prepared[members[0]].solve(inflow, bits)
        graph, weights = self._graph.within(nodes), self._weights[edges[inside]]
        try:
            block = self._quickest(graph, weights, inflow)
            solved = block.solve(inflow, bits)
        except UnsolvedError:
            if self._exact or not self._patient:
                raise
            block = Elimination(graph, weights, self._budget)
            solved = block.solve(inflow, bits)
        self._prepared[members[0]] = block
        return solved

    def _quickest(self, graph: PathGraph, weights: Objects, inflow: Objects) -> Block:
        if graph.size <= SMALL_BLOCK or (self._exact and graph.size > DENSE_BLOCK):
            return Elimination(graph, weights, self._budget)
        if self._exact:
            return DenseRationals(graph, weights)
        from rnnwa.mass.automata.refinement import Refinement

        return Refinement(graph, weights, inflow, self._signed, self._budget)


def _sum_loop(loop: Enclosure, total: Enclosure) -> Enclosure:
    gap = middle(1 - loop)
    if not gap > 0:
        raise UnsolvedError
    return middle(total / gap)


def masses_and_margins(
    graph: PathGraph, balls: Balls, budget: Budget, patient: bool
) -> tuple[Objects, Objects]:
    """x and z for an enclosure. z = |M|z + |x| leaves each node room in proportion to its mass."""
    bits = balls.bits * 3 // 8
    solver = Solver(graph, balls, budget, True, patient)
    masses = solver.masses(bits)
    margins = solver.solve(masses, bits // 3)
    return Solver(graph, balls, budget, False, patient).masses(bits) if graph.signed else masses, margins
