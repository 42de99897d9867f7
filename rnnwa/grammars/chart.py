"""The weights of whole strings in doubles, by the inside algorithm on the tries of the normal form.

Method: all spans of one width, in all strings of one length, are filled by a few array operations. Nodes and
nonterminals that no span has are passed over, and one that covers a single symbol needs just one split. Plain
doubles are tried first, and each symbol of a span multiplies them by a power of 2 that keeps them near 1. If
anything still underflows or overflows, every number gets an exponent of its own.
No weight is negative, so nothing cancels, and the relative error is a few roundings for each symbol.
Cost: for a string of n symbols, n³ / 6 times the size of the tries, or n² if the grammar is linear.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rnnwa import limits
from rnnwa.alphabet import Strings
from rnnwa.budget import Budget
from rnnwa.errors import LimitError
from rnnwa.grammars.tables import Entries, Tables
from rnnwa.indices import Groups, Indices, Mask, run_starts
from rnnwa.numeric.wide import Wide

_BATCH_CELLS, _PRODUCT_CELLS = 2**24, 2**17
"""About how many numbers a batch's chart has, and how many one product has, which should fit the cache."""
_DRIFT = 64
"""A chart in plain doubles is rescaled once its widest spans are this many bits away from 1."""


class _Plain:
    """Arrays of doubles. Under `np.errstate(all="raise")` they lose no digits in silence."""

    zeros: Callable[..., Any] = staticmethod(np.zeros)

    def __init__(self, plus: np.ufunc) -> None:
        self.plus = plus

    def of(self, weights: Wide) -> Any:
        return weights.floats()

    def wide(self, values: Any) -> Wide:
        return Wide.of(values)

    def drift(self, values: Any) -> int:
        """The exponent of the largest value."""
        return math.frexp(values.max(initial=0))[1]

    def used(self, values: Any) -> Any:
        return np.einsum("ij->i", values) > 0  # this is quicker than `any`, and nothing cancels

    def inner(self, first: Any, second: Any) -> Any:
        """The sum of the products along the first axis. `first` is overwritten."""
        first *= second
        return self.plus.reduce(first)

    def sum_runs(self, values: Any, starts: Indices) -> Any:
        return self.plus.reduceat(values, starts)

    def log(self, values: Any, row: int, column: int) -> float:
        return math.log(value) if (value := values[row, column]) else -math.inf


class _Extended(_Plain):
    """The same operations on `Wide` arrays."""

    zeros = staticmethod(Wide.zeros)

    def of(self, weights: Wide) -> Any:
        return weights

    def wide(self, values: Any) -> Wide:
        return Wide(values.mantissa, values.exponent)

    def drift(self, values: Any) -> int:
        return 0

    def used(self, values: Any) -> Any:
        return values.mantissa.any(axis=1)

    def inner(self, first: Any, second: Any) -> Any:
        first.mantissa *= second.mantissa
        first.exponent += second.exponent
        first.exponent -= (top := first.exponent.max(axis=0))
        first.mantissa *= np.exp2(np.maximum(first.exponent, -900, out=first.exponent), out=first.exponent)
        return Wide.of(self.plus.reduce(first.mantissa), top)

    def sum_runs(self, values: Any, starts: Indices) -> Any:
        return values.reduce_runs(self.plus, starts)

    def log(self, values: Any, row: int, column: int) -> float:
        return super().log(values.mantissa, row, column) + float(values.exponent[row, column]) * math.log(2)


class Layer(NamedTuple):
    """The weights of all spans of one width. A column is a start times the batch's size, plus a string."""

    nodes: Any
    direct: Any
    """The inside weights of the nonterminals, by the derivations whose first rule is not unary."""
    items: Any
    """The inside weights of the nonterminals, by all derivations."""


class Plan:
    """What the charts of one grammar share. An edge is a trie's node that has a parent.

    It joins two spans: the *head*, which its parent covers, and the *tail*, which its own item covers.
    """

    def __init__(self, tables: Tables) -> None:
        form, self.closure, self.lexicon = tables.form, tables.unary_closure, tables.lexicon
        self.form, self.plus = form, np.maximum if tables.semiring.idempotent else np.add
        self.words = Groups(self.lexicon.rows, len(form.spec.alphabet))
        nodes, lefts, weights = tables.finals
        self.finals = Entries(lefts, nodes, weights).take(np.argsort(lefts, kind="stable"))
        broad = np.zeros(form.size, bool)  # whether a nonterminal can cover several symbols
        broad[self.closure.rows[np.isin(self.closure.columns, lefts)]] = True
        self.firsts, edges = form.first_nodes, form.later_nodes
        parents = form.parents[edges]
        long_head, long_tail = (
            (form.depths[parents] > 0) | broad[form.items[parents]],
            broad[form.items[edges]],
        )
        self.last_symbol, self.first_symbol = edges[~long_tail], edges[long_tail & ~long_head]
        """The edges whose item covers one symbol, and the others whose parent does."""
        self.splitting = edges[long_tail & long_head]
        """The edges at which both spans may cover several symbols, so that every split must be tried."""
        self.broad = broad
        self.heads, self.head_places = np.unique(form.parents[self.splitting], return_inverse=True)
        self.tails, self.tail_places = np.unique(form.items[self.splitting], return_inverse=True)


class Chart:
    """The strings are the columns of a (length, batch) array. With `keep`, every layer is kept."""

    def __init__(self, plan: Plan, strings: Indices, budget: Budget, keep: bool) -> None:
        length, self.batch = strings.shape
        rows = len(plan.heads) + len(plan.tails) + keep * (plan.form.nodes + 2 * plan.form.size) // 2
        if rows * length * length > limits.CHART_CELLS:
            raise LimitError(
                f"a string of {length:,} symbols is too long for this grammar: its chart would have more "
                f"than the limit of {limits.CHART_CELLS:,} numbers"
            )
        self.plan, self.strings, self.budget, self.keep = plan, strings, budget, keep
        self.numbers = _Plain(plan.plus)
        try:
            with np.errstate(all="raise"):
                self.layers = self._fill()
        except FloatingPointError:
            self.numbers = _Extended(plan.plus)
        if isinstance(self.numbers, _Extended):  # outside the handler, whose traceback holds the first chart
            with np.errstate(all="ignore"):
                self.layers = self._fill()

    @cached_property
    def weights(self) -> Wide:
        scaled = self.numbers.wide(self.layers[-1].items[self.plan.form.start])
        return Wide.of(scaled.mantissa, scaled.exponent - self._bits * len(self.strings))

    def _fill(self) -> list[Layer]:
        plan, form, numbers = self.plan, self.plan.form, self.numbers
        length, batch = self.strings.shape
        closure, finals = (
            part._replace(weights=numbers.of(part.weights)) for part in (plan.closure, plan.finals)
        )
        # Heads are filed by where they start and tails by where they end, so that all splits are slices.
        heads = numbers.zeros((length, len(plan.heads), length * batch))
        tails = numbers.zeros((length, len(plan.tails), length * batch))
        any_node, any_item = np.zeros(form.nodes, bool), np.zeros(form.size, bool)
        layers: list[Layer] = []
        uses: list[tuple[Mask, Mask]] = []
        self._bits = 0
        """The chart holds each span's weight times 2 to the power of this times its width."""
        for width in range(1, length + 1):
            count, shift = (length - width + 1) * batch, (width - 1) * batch
            self.budget.spend(5 * count * (form.nodes + form.size + width * len(plan.splitting) // 4))
            nodes, used_nodes = numbers.zeros((form.nodes, count)), np.zeros(form.nodes, bool)
            if width == 1:
                direct = numbers.zeros((form.size, count))
                places, at = plan.words.of(self.strings.ravel())
                direct[plan.lexicon.columns[at], places] = numbers.of(plan.lexicon.weights[at])
                used = numbers.used(direct)
            else:
                for edges, head, tail in ((plan.last_symbol, -1, 0), (plan.first_symbol, 0, -1)):
                    edges = edges[uses[head][0][form.parents[edges]] & uses[tail][1][form.items[edges]]]
                    start = batch if tail else shift
                    values = layers[head].nodes[form.parents[edges], :count]
                    nodes[edges] = values = (
                        values * layers[tail].items[form.items[edges], start : start + count]
                    )
                    used_nodes[edges] = numbers.used(values)
                possible = any_node[form.parents[plan.splitting]] & any_item[form.items[plan.splitting]]
                for chosen in _pieces(np.flatnonzero(possible), _PRODUCT_CELLS // (width * count)):
                    values = numbers.inner(
                        heads[: width - 1, plan.head_places[chosen], :count],
                        tails[width - 2 :: -1, plan.tail_places[chosen], shift:],
                    )
                    nodes[plan.splitting[chosen]] = values
                    used_nodes[plan.splitting[chosen]] = numbers.used(values)
                direct, used = self._applied(finals, nodes, used_nodes, count)
            items, used_items = self._applied(closure, direct, used, count)
            firsts = plan.firsts[used_items[form.items[plan.firsts]]]
            nodes[firsts], used_nodes[firsts] = items[form.items[firsts]], True
            filed = np.flatnonzero(used_nodes[plan.heads])
            heads[width - 1, filed, :count] = nodes[plan.heads[filed]]
            tails[width - 1, :, shift:] = items[plan.tails]
            any_node |= used_nodes
            any_item |= used_items
            if not self.keep:
                del layers[1:], uses[1:]
            layers.append(Layer(nodes, direct, items))
            uses.append((used_nodes, used_items))
            if abs(drift := numbers.drift(items)) > max(_DRIFT, width):
                self._rescale(round(-drift / width), heads[:width], tails[:width], layers)
        return layers

    def _rescale(self, bits: int, heads: Any, tails: Any, layers: list[Layer]) -> None:
        """Multiply every span by 2^bits for each of its symbols, which rounds nothing."""
        self._bits += bits
        widths = [*range(1, len(layers)), len(heads)]
        for width, tables in (
            *enumerate(zip(heads, tails, strict=True), 1),
            *zip(widths, layers, strict=True),
        ):
            for table in tables:
                np.ldexp(table, bits * width, out=table, where=table > 0)

    def _applied(self, matrix: Entries, values: Any, used: Mask, count: int) -> tuple[Any, Mask]:
        """A matrix whose rows are nonterminals, in order, times a table; and the rows that are not 0."""
        size = self.plan.form.size
        rows, columns, weights = matrix.take(used[matrix.columns])
        product, reached, starts = self.numbers.zeros((size, count)), np.zeros(size, bool), run_starts(rows)
        if len(rows):
            product[rows[starts]] = self.numbers.sum_runs(values[columns] * weights[:, None], starts)
            reached[rows] = True
        return product, reached


def _pieces(array: Indices, size: int) -> Iterator[Indices]:
    size = max(size, 1)
    return (array[first : first + size] for first in range(0, len(array), size))


def charts(
    plan: Plan, strings: Strings, numbers: Indices, budget: Budget, keep: bool = False
) -> Iterator[tuple[Indices, Chart]]:
    """The charts of those of some numbered strings that are not empty, with the numbers in each."""
    numbers = numbers[np.argsort(strings.lengths[numbers], kind="stable")]
    for equal in np.split(numbers, run_starts(strings.lengths[numbers]))[1:]:
        if length := int(strings.lengths[equal[0]]):
            for batch in _pieces(equal, _BATCH_CELLS // ((plan.form.nodes + plan.form.size) * length**2)):
                symbols = strings.symbols[strings.offsets[batch] + np.arange(length)[:, None]]
                yield batch, Chart(plan, symbols, budget, keep)
