"""The weights and prefix masses of a grammar, symbol by symbol and in any arithmetic.

Method: Earley's parser with inner and forward weights (Stolcke, 1995), on a batch of prefixes at once. An
item is a node of a trie, the position at which its rule began, and the weight of what it has read. The
forward weights come only with `children`, so strings have weights even where the masses diverge.
Cost: for a prefix of n symbols, up to n array operations and n² times the size of the tries.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rnnwa.alphabet import Strings
from rnnwa.budget import STEP, Budget
from rnnwa.grammars.chart import Plan, charts
from rnnwa.grammars.normal_form import indices
from rnnwa.grammars.tables import Tables
from rnnwa.indices import Groups, Indices, expand_ranges, run_starts
from rnnwa.model import Children, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import Doubles

_NONE = indices([])


class _Items(NamedTuple):
    """The items that wait for a nonterminal, in order of their keys."""

    keys: Indices
    """The row times the number of nonterminals, plus the one that is waited for."""
    origins: Indices
    nodes: Indices
    """Where each item goes once it has read that nonterminal."""
    weights: WeightArray


class Column:
    """A batch of prefixes. It shares the columns of their beginnings, and is parsed when it is needed."""

    def __init__(self, parent: "Column | None", rows: Indices, symbols: Indices) -> None:
        self.parent, self.rows, self.symbols = parent, rows, symbols
        self.length: int = 0 if parent is None else parent.length + 1
        self.items: _Items | None = None
        self.expected = np.zeros(0, bool)
        """(rows * nonterminals,): whether a nonterminal that begins here can be of use."""
        self.whole: WeightArray = None
        """The weight of each prefix as a string."""
        self.forward: dict[Tables, WeightArray] = {}
        """(rows * nonterminals,) for each `Tables`: the forward weight of a nonterminal that begins here."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        items = 0 if self.items is None else len(self.items.keys)
        return 32 * len(self) + 40 * items + 16 * sum(map(len, self.forward.values()))

    def ancestors(self, rows: Indices) -> "Iterator[tuple[Column, Indices]]":
        """This column and each earlier one, with its rows that some prefixes begin with."""
        yield (column := self), rows
        while column.parent is not None:
            column, rows = column.parent, column.rows[rows]
            yield column, rows

    def since(self, is_done: "Callable[[Column], bool]") -> "list[Column]":
        """The columns after the last that is done, up to this one."""
        columns: list[Column] = []
        column: Column | None = self
        while column is not None and not is_done(column):
            columns.append(column)
            column = column.parent
        return columns[::-1]


class EarleyStepper(Stepper[Column]):
    work_per_length = 8 * STEP

    def __init__(self, tables: Tables, arithmetic: Arithmetic) -> None:
        form = tables.form
        super().__init__(arithmetic, len(form.spec.alphabet))
        self.tables, self.form = tables, form
        self.batch = min(max(2**20 // (form.nodes + form.size + len(form.lexical)), 4), 1024)

    def start(self) -> Column:
        return Column(None, indices([0]), _NONE)

    def extend(self, state: Column, rows: Indices, symbols: Indices) -> Column:
        return Column(state, rows, symbols)

    def weight(self, state: Column, rows: Indices) -> WeightArray:
        for column in state.since(lambda column: column.items is not None):
            self._parse(column)
        return state.whole[rows]

    def whole_weights(self, strings: Strings, budget: Budget) -> WeightArray | None:
        """In doubles the chart is much quicker."""
        if not isinstance(self.arithmetic, Doubles):
            return None
        weights = self.tables.empty[np.full(len(strings), self.form.start)]
        for numbers, chart in charts(self._plan, strings, np.arange(len(strings)), budget):
            weights[numbers] = chart.weights
        return weights

    @cached_property
    def _plan(self) -> Plan:
        return Plan(self.tables)

    def children(self, state: Column, floor: float = -np.inf) -> Children:
        for column in state.since(lambda column: column.items is not None):
            self._parse(column)
        for column in state.since(lambda column: self.tables in column.forward):
            self._predict(column)
        symbols, lefts, weights = self.tables.lexicon
        rows, entries = np.divmod(np.arange(len(state) * len(symbols)), max(len(symbols), 1))
        outer = state.forward[self.tables][rows * self.form.size + lefts[entries]]
        live = np.flatnonzero(self.arithmetic.may_be_nonzero(outer))
        rows, entries = rows[live], entries[live]
        starts = run_starts(rows * self.end + symbols[entries])
        masses = self.tables.sum_runs(outer[live] * weights[entries], starts)
        return Children(rows[starts], symbols[entries[starts]], masses)

    @cached_property
    def _groups(self) -> tuple[Groups, Groups, Groups]:
        tables = self.tables
        return (
            Groups(tables.lexicon.rows, self.end),
            Groups(tables.unary_closure.columns, self.form.size),
            Groups(tables.finals.rows, self.form.nodes),
        )

    @cached_property
    def _corners(self) -> Groups:
        return Groups(self.tables.left_closure.rows, self.form.size)

    def _parse(self, column: Column) -> None:
        """Earley's scanner and completer, for the column's last symbol. The shortest spans come first.

        A span is numbered by its origin times the size of the batch, plus its row.
        """
        tables, form, join = self.tables, self.form, self.arithmetic.concatenate
        size, batch, nothing = form.size, len(column), self.arithmetic.zeros(0)
        if column.parent is None:
            column.whole, column.items = tables.empty[[form.start]], _Items(_NONE, _NONE, _NONE, nothing)
            column.expected = form.expected(indices([form.start]), 1)
            return
        words, chains, endings = self._groups
        lexicon, closure, finals = tables.lexicon, tables.unary_closure, tables.finals
        whole, ancestors = self.arithmetic.zeros(batch), column.ancestors(np.arange(batch))
        rows, at = words.of(column.symbols)
        # These are the spans that a lexical or long rule has finished, with its left side.
        keys, weights = ((column.length - 1) * batch + rows) * size + lexicon.columns[at], lexicon.weights[at]
        read_keys, read_weights = [_NONE], [nothing]
        while len(keys):
            keys, weights = tables.summed(keys, weights)
            origin = int(keys[-1]) // (batch * size)
            cut = int(keys.searchsorted(origin * batch * size))
            rows, lefts = np.divmod(keys[cut:] - origin * batch * size, size)
            earlier, places = next(pair for pair in ancestors if pair[0].length == origin)
            owners, at = chains.of(lefts)
            kept = earlier.expected[places[rows[owners]] * size + closure.rows[at]]
            owners, at = owners[kept], at[kept]
            found, inside = tables.summed(
                rows[owners] * size + closure.rows[at], weights[cut:][owners] * closure.weights[at]
            )
            rows, lefts = np.divmod(found, size)
            if origin == 0:
                whole[rows[lefts == form.start]] = inside[lefts == form.start]
            owners, nodes = form.beginnings.of(lefts)
            read_keys.append((origin * batch + rows[owners]) * form.nodes + nodes)
            read_weights.append(inside[owners])

            items = earlier.items
            assert items is not None
            wanted = places[rows] * size + lefts
            owners, at = expand_ranges(
                items.keys.searchsorted(wanted), items.keys.searchsorted(wanted, "right")
            )
            spans, nodes = items.origins[at] * batch + rows[owners], items.nodes[at]
            advanced = items.weights[at] * inside[owners]
            going = np.flatnonzero(form.has_successors[nodes])
            read_keys.append(spans[going] * form.nodes + nodes[going])
            read_weights.append(advanced[going])
            owners, at = endings.of(nodes)
            keys = np.concatenate([keys[:cut], spans[owners] * size + finals.columns[at]])
            weights = join([weights[:cut], advanced[owners] * finals.weights[at]])
        keys, weights = tables.summed(np.concatenate(read_keys), join(read_weights))
        spans, nodes = np.divmod(keys, max(form.nodes, 1))
        owners, nodes = form.successors.of(nodes)
        origins, rows = np.divmod(spans[owners], batch)
        order = np.argsort(keys := rows * size + form.items[nodes], kind="stable")
        column.whole, column.expected = whole, form.expected(keys, batch)
        column.items = _Items(keys[order], origins[order], nodes[order], weights[owners[order]])

    def _predict(self, column: Column) -> None:
        """Earley's predictor, which gives the column its forward weights."""
        tables, form, size = self.tables, self.form, self.form.size
        items = column.items
        assert items is not None
        keys, weights = indices([form.start]), tables.ones(1)
        if column.parent is not None:
            outer, origins = self.arithmetic.zeros(len(items.keys)), Groups(items.origins, column.length)
            used = set(items.origins.tolist())
            for earlier, places in column.ancestors(np.arange(len(column))):
                if earlier.length in used:
                    used.remove(earlier.length)
                    _, at = origins.of(indices([earlier.length]))
                    outer[at] = earlier.forward[tables][
                        places[items.keys[at] // size] * size + form.owners[items.nodes[at]]
                    ]
                if not used:
                    break
            starts = run_starts(items.keys)
            keys = items.keys[starts]
            weights = tables.sum_runs(outer * items.weights * tables.tails[items.nodes], starts)
        closure, (rows, lefts) = tables.left_closure, np.divmod(keys, size)
        owners, at = self._corners.of(lefts)
        keys = rows[owners] * size + closure.columns[at]
        column.forward[tables] = tables.dense(len(column) * size, keys, weights[owners] * closure.weights[at])
