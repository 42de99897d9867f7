"""Ways to solve x = Mx + b on one strongly connected block, in rationals or balls.

A solution is only a proposal, which a checker has to accept. `refinement` has a third way, for large blocks.
"""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.indices import Indices
from rnnwa.numeric.balls import Enclosure
from rnnwa.numeric.numbers import Objects, object_array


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


Entry = tuple[int, int, Enclosure]
"""An edge's source, target and weight."""

Row = dict[int, Enclosure]
PRODUCT_WORK = 500
"""The work of one product and sum of FLINT's numbers."""
_PRODUCTS = 10_000_000
"""The most that elimination may take. It bounds both time and memory."""


def middle(value: Enclosure) -> Enclosure:
    """A ball's midpoint. Finders use balls as mere floating-point numbers, and leave errors to checkers."""
    return value.mid() if isinstance(value, arb) else value


def is_clear(gap: Enclosure) -> bool:
    """Whether 1 minus a loop's weight is positive, and has not lost most of its bits to cancellation."""
    return bool(gap > 0) and (not isinstance(gap, arb) or gap.rel_accuracy_bits() >= ctx.prec // 2)


class Elimination(Block):
    """State elimination, the least connected node first (Markowitz, 1957).

    It subtracts only to sum a loop, so it is accurate for weights of any range. It is nearly linear on rings,
    chains and trees, and cubic at worst.
    """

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
        """Replace each path through the node by one edge, and return the edges that led into it."""
        row, callers = self._rows[node], self._callers[node] - {node}
        column = {caller: self._rows[caller].pop(node) / gap for caller in callers}
        # A product of fractions costs in proportion to their length, and they swell as nodes are removed.
        longest = max(
            (share.height_bits() for share in column.values() if isinstance(share, fmpq)), default=0
        )
        self._room -= len(row) * len(column) * (1 + longest // 64)
        if self._room < 0:
            raise TooLargeError
        for caller, share in column.items():
            budget.count(len(row) * PRODUCT_WORK)
            if budget.spent:
                raise OutOfTimeError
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
