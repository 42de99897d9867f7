"""Direct solutions of x = Mx + b on one block, in rationals or at any precision.

`Elimination` removes the nodes one by one, the least connected first. It subtracts only to sum a loop, so it
is accurate for weights of any range. It is nearly linear on rings, chains and trees, and cubic at worst.
"""

import heapq
from collections.abc import Iterable, Iterator

from flint import arb, arb_mat, ctx, fmpq_mat

from rnnwa.automata.mass.blocks import Block, TooLargeError, UnsolvedError
from rnnwa.budget import Budget
from rnnwa.check.automata.paths import PathGraph
from rnnwa.numeric.balls import Enclosure
from rnnwa.numeric.numbers import Objects, object_array

Entry = tuple[int, int, Enclosure]
"""An edge's source, target and weight."""

Row = dict[int, Enclosure]
_PRODUCTS = 10_000_000
"""The most that elimination may take. It bounds both time and memory."""


def middle(value: Enclosure) -> Enclosure:
    """A ball's midpoint. Finders use balls as mere floating-point numbers, and leave errors to checkers."""
    return value.mid() if isinstance(value, arb) else value


def is_clear(gap: Enclosure) -> bool:
    """Whether 1 minus a loop's weight is positive, and has not lost most of its bits to cancellation."""
    return bool(gap > 0) and (not isinstance(gap, arb) or gap.rel_accuracy_bits() >= ctx.prec // 2)


class Elimination(Block):
    def __init__(self, size: int, entries: Iterable[Entry], budget: Budget) -> None:
        self._rows: list[Row] = [{} for _ in range(size)]
        self._callers: list[set[int]] = [set() for _ in range(size)]
        for source, target, weight in entries:
            self._rows[source][target] = self._rows[source].get(target, 0) + weight
            self._callers[target].add(source)
        self._room = _PRODUCTS
        self._steps: list[tuple[int, Enclosure, Row]] = []
        """Each removed node, 1 minus the weight of its loop, and the edges that then led into it."""
        self.growing: int | None = None
        """The node at which elimination stopped, because its loop weighed about 1 or more."""
        for node in self._cheapest_first():
            gap = 1 - self._rows[node].pop(node, 0)
            if not is_clear(gap):
                self.growing = node
                break
            self._steps.append((node, gap, self._remove(node, gap, budget)))

    def _cheapest_first(self) -> Iterator[int]:
        def cost(node: int) -> int:
            return len(self._rows[node]) * len(self._callers[node])

        heap = sorted((cost(node), node) for node in range(len(self._rows)))
        while heap:
            expected, node = heapq.heappop(heap)
            if cost(node) > expected:
                heapq.heappush(heap, (cost(node), node))
            else:
                yield node

    def _remove(self, node: int, gap: Enclosure, budget: Budget) -> Row:
        """Lead each edge into the node on to where the node leads."""
        row, callers = self._rows[node], self._callers[node] - {node}
        column = {caller: self._rows[caller].pop(node) / gap for caller in callers}
        self._room -= len(row) * len(column)
        if self._room < 0:
            raise TooLargeError
        for caller, share in column.items():
            budget.check()
            other = self._rows[caller]
            for target, weight in row.items():
                other[target] = other[target] + share * weight if target in other else share * weight
        for target in row:
            self._callers[target] |= callers
            self._callers[target].discard(node)
        return column

    def solve(self, inflow: Objects, bits: int) -> Objects:
        if self.growing is not None:
            raise UnsolvedError
        values = inflow.tolist()
        for node, _, column in self._steps:
            for caller, share in column.items():
                values[caller] += share * values[node]
        return self.substitute(values)

    def substitute(self, values: list[Enclosure]) -> Objects:
        """Work back through the removed nodes, adding to each value what the node's edges bring."""
        for node, gap, _ in reversed(self._steps):
            total = sum(
                (weight * values[target] for target, weight in self._rows[node].items()), values[node]
            )
            values[node] = middle(total / gap)
        return object_array(values)


class Dense(Block):
    """FLINT's solver, which is far quicker than elimination on a well connected block."""

    def __init__(self, size: int, entries: Iterable[Entry], exact: bool) -> None:
        self.matrix = (fmpq_mat if exact else arb_mat)(size, size)
        self._exact, self._signed = exact, False
        for node in range(size):
            self.matrix[node, node] = 1
        for source, target, weight in entries:
            self.matrix[source, target] -= weight
            self._signed |= weight < 0

    def solve(self, inflow: Objects, bits: int) -> Objects:
        column = type(self.matrix)(len(inflow), 1, inflow.tolist())
        try:
            values = self.matrix.solve(column, algorithm=None if self._exact else "lu").entries()
        except ZeroDivisionError:
            raise UnsolvedError from None
        if not self._signed and (inflow >= 0).all() and not all(value >= 0 for value in values):
            raise UnsolvedError
        if not self._exact and any(value.rel_accuracy_bits() < bits for value in values):
            raise UnsolvedError
        return object_array(list(map(middle, values)))


def entries_of(graph: PathGraph, weights: Objects) -> Iterator[Entry]:
    return zip(graph.edges.sources.tolist(), graph.edges.targets.tolist(), weights, strict=True)
