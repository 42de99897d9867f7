"""The best strings so far, and the floor below which no other string matters.

Each string has bounds on its log weight, and these are held in arrays, so that no step over a million
strings takes long. Where bounds overlap, an `ExactComparison` gives the order: rounding never decides it.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rnnwa import limits
from rnnwa.alphabet import String, Strings
from rnnwa.budget import Budget
from rnnwa.errors import LimitError
from rnnwa.indices import Indices, Mask, offsets_of
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Objects
from rnnwa.numeric.rounding import SLACK, above, below

if TYPE_CHECKING:
    from rnnwa.algorithms.search.comparison import ExactComparison

SYMBOL = np.dtype(">u4")
Prefixes = NDArray[np.uint32]
"""(batch, length). Big-endian, so that the bytes of a row compare in the alphabet's order."""
Key = bytes
"""A string, as the bytes of its row of `Prefixes`."""

PRINTED_ERROR = 2e-11
"""More than the relative error of a printed weight, which has 12 digits and may be off by 1e-11."""
_WIDE = 1e-2
"""The width of bounds that would hold the floor down, and so are narrowed as the search goes."""
_NEAR = 1e-9
"""Wider bounds that hold the threshold are narrowed, which is far cheaper than an exact comparison."""


def one_prefix(string: String) -> Prefixes:
    return np.array([string], SYMBOL)


def extended(prefixes: Prefixes, rows: Indices, symbols: Indices) -> Prefixes:
    longer = np.empty((len(rows), prefixes.shape[1] + 1), SYMBOL)
    longer[:, :-1], longer[:, -1] = prefixes[rows], symbols
    return longer


def keys_of(prefixes: Prefixes) -> list[Key]:
    if not prefixes.size:
        return [b""] * len(prefixes)
    keys: list[Key] = np.frombuffer(prefixes.tobytes(), f"V{prefixes[0].nbytes}").tolist()
    return keys


def strings_of(keys: Sequence[Key]) -> Strings:
    symbols = np.frombuffer(b"".join(keys), SYMBOL).astype(np.int64)
    return Strings(symbols, offsets_of(map(len, keys)) // SYMBOL.itemsize)


class _Table(NamedTuple):
    """One row for each string."""

    keys: Objects
    lengths: Indices
    lower: Floats
    upper: Floats
    narrowed: Mask
    """Whether the bounds come from an exact comparison."""

    def take(self, rows: Indices | Mask) -> "_Table":
        return _Table._make(column[rows] for column in self)


def _table(prefixes: Prefixes, lower: Floats, upper: Floats) -> _Table:
    size, length = prefixes.shape
    keys = np.fromiter(keys_of(prefixes), object, size)
    return _Table(keys, np.full(size, length), lower, upper, np.zeros(size, bool))


class Shortlist:
    """The `top` heaviest of the strings that it is offered, by their lower bounds. It proves nothing."""

    def __init__(self, top: int, threshold: Fraction | None = None, copy: "Shortlist | None" = None) -> None:
        """Every string that is offered is also offered to `copy`."""
        self.top, self.threshold, self._copy = top, threshold, copy
        self._floor = self._bar = self.dropped = -math.inf
        """A log weight above `_bar` surely reaches the threshold. No dropped string is above `dropped`."""
        if threshold is not None and threshold > 0:
            logs = math.log(threshold.numerator), math.log(threshold.denominator)
            log, error = logs[0] - logs[1], (1 + sum(logs)) * SLACK
            self._floor, self._bar = float(below(log, error)), float(above(log, error))
        self._parts = [_table(np.zeros((0, 0), SYMBOL), np.zeros(0), np.zeros(0))]
        self._members: set[Key] = set()
        self._lowers: list[Floats] = []
        """Lower bounds, each of a different string. The highest `top` of all are among them."""
        self._unseen = self._symbols = 0
        self.overflows = 0
        """How often so many strings have overlapped the floor that they had to be compared exactly."""
        self._most = top + top // 4 + 64
        """How many strings may be held before some are dropped."""

    def __len__(self) -> int:
        return len(self._members)

    @property
    def floor(self) -> float:
        """The logarithm of a weight that every result reaches. It never falls."""
        return self._floor

    @property
    def _table(self) -> _Table:
        if len(self._parts) > 1:
            self._parts = [_Table._make(map(np.concatenate, zip(*self._parts, strict=True)))]
        return self._parts[0]

    def offer(self, prefixes: Prefixes, weights: LogBounds) -> None:
        """Consider some distinct strings of one length."""
        lists = [self] if self._copy is None else [self._copy, self]
        wanted = [shortlist._reaching_floor(weights) for shortlist in lists]
        if len(rows := np.flatnonzero(wanted[0] | wanted[-1])):
            table = _table(prefixes[rows], weights.lower[rows], weights.upper[rows])
            for shortlist, mask in zip(lists, wanted, strict=True):
                shortlist._accept(table.take(mask[rows]))

    def _reaching_floor(self, weights: LogBounds) -> Mask:
        if len(weights) > self.top:
            self._floor = max(self._floor, float(np.partition(weights.lower, -self.top)[-self.top]))
        low = weights.upper < self._floor
        self.dropped = max(self.dropped, float(weights.upper[low].max(initial=-np.inf)))
        return ~low

    def _accept(self, table: _Table) -> None:
        if len(table.keys):
            self._add(table)
        if len(self) > self._most or self._symbols > limits.RESULT_SYMBOLS:
            self._thin()
            self._most = len(self) + max(len(self), self.top) + 64

    def leaders(self, most: int | None = None) -> list[Key]:
        """The strings that surely reach the threshold, in order of their lower bounds alone."""
        keys: list[Key] = self._table.keys[self._leading_rows()[:most]].tolist()
        return keys

    def listed(self) -> tuple[list[Key], LogBounds]:
        """The strings that are held and their bounds. After `Incumbents.ranked`, they are in its order."""
        table = self._table
        return table.keys.tolist(), LogBounds(table.lower, table.upper)

    def lower_bounds(self) -> Floats:
        """Those of `leaders`."""
        return self._table.lower[self._leading_rows()]

    def raise_floor(self) -> None:
        """Bring the floor up to date. It lags a little behind the offers to a long list."""
        self._unseen, lowers = 0, np.concatenate([np.zeros(0), *self._lowers])
        if len(lowers) >= self.top:
            lowers = np.partition(lowers, -self.top)[-self.top :]
            self._floor = max(self._floor, float(lowers[0]))
        self._lowers = [lowers]

    def _leading_rows(self) -> Indices:
        lower = self._table.lower
        return np.argsort(-lower, kind="stable")[: min(self.top, np.count_nonzero(lower > self._bar))]

    def _add(self, table: _Table) -> None:
        keys = table.keys.tolist()
        if not self._members.isdisjoint(keys):
            table = table.take(~np.fromiter(map(self._members.__contains__, keys), bool, len(keys)))
        self._members.update(keys)
        self._parts.append(table)
        self._lowers.append(table.lower)
        self._symbols += int(table.lengths.sum())
        self._unseen += len(table.lower)
        if self._unseen > self.top // 64:
            self.raise_floor()

    def _thin(self) -> None:
        """Drop strings, to keep within the limits on their number and symbols."""
        rows, table = self._leading_rows(), self._table
        fits = table.lengths[rows].cumsum() <= limits.RESULT_SYMBOLS * 0.9
        self._floor = float(table.lower[rows[~fits]].max(initial=self._floor))
        self._keep(np.sort(rows[fits]))

    def _keep(self, rows: Indices) -> None:
        """Keep these rows, in this order."""
        table, gone = self._table, np.ones(len(self), bool)
        gone[rows] = False
        self.dropped = max(self.dropped, float(table.upper[gone].max(initial=-np.inf)))
        self._members.difference_update(table.keys[gone].tolist())
        table = self._parts[0] = table.take(rows)
        self._lowers, self._symbols = [table.lower], int(table.lengths.sum())
        self.raise_floor()


class Incumbents(Shortlist):
    """Every string offered that may be among the `top` best of those that weigh at least `threshold`."""

    def __init__(
        self,
        comparison: "ExactComparison",
        top: int,
        threshold: Fraction | None = None,
        copy: Shortlist | None = None,
    ) -> None:
        super().__init__(top, threshold, copy)
        self._comparison = comparison
        self.cancelled = False
        """Whether some string that was offered turned out to weigh exactly 0."""
        self.certain = True
        """False once two weights could be neither told apart nor proved equal."""

    @property
    def upper(self) -> float:
        """A bound on the log weight of every string that was offered."""
        return float(self._table.upper.max(initial=self.dropped))

    def adopt(self, other: "Incumbents") -> None:
        """Take in the strings of another search of the same model."""
        self._add(other._table)
        self.raise_floor()

    def bounds(self, keys: Sequence[Key]) -> LogBounds:
        """The bounds on some of the strings that are held."""
        held, bounds = self.listed()
        row_of = dict(zip(held, range(len(held)), strict=True))
        return bounds[[row_of[key] for key in keys]]

    def contenders(self) -> list[Key]:
        """The leaders, or every string while there are too few to make a floor."""
        return self.leaders() if self.floor > -math.inf else list(self._members)

    def sharpen(self, width: float = _WIDE) -> None:
        """Narrow the bounds of the strings that may weigh 0, or whose bounds are `width` apart or more."""
        self._drop_low()
        self._narrow(np.flatnonzero(~(self._table.upper - self._table.lower < width)))

    def ranked(self, budget: Budget | None = None) -> list[Key]:
        """The best strings so far, in their true order. All others are dropped.

        A `budget` takes the place of the comparison's own from here on.
        """
        self._comparison = self._comparison if budget is None else self._comparison.within(budget)
        self.sharpen()
        if self.threshold is not None:
            self._drop_below(self.threshold)
        order, edges = self._groups()
        for width in self._comparison.widths:
            contested = order[(np.diff(edges) > 1).repeat(np.diff(edges))]
            wide = (self._table.upper - self._table.lower)[contested] > width
            if self._narrow(contested[wide], contested=True):
                order, edges = self._groups()
        contests = [slice(edges[group], edges[group + 1]) for group in np.flatnonzero(np.diff(edges) > 1)]
        keys = self._table.keys[order]
        places, certain = self._comparison.order([keys[contest].tolist() for contest in contests])
        self.certain &= certain
        for contest, ranking in zip(contests, places, strict=True):
            order[contest] = order[contest][ranking]
        self._keep(order[: self.top])
        best: list[Key] = self._table.keys.tolist()
        return best

    def proved_lead(self, unseen: float, pruned: float) -> int:
        """After `ranked`, how many strings surely lead, given bounds on those never offered.

        Strings that are `pruned` were below the floor, and those `unseen` are the rest.
        """
        lower, upper = self._table.lower, self._table.upper
        if self.certain:
            return int(np.flatnonzero(lower > unseen).max(initial=-1)) + 1
        # The ranking holds only as far as the bounds alone show it.
        later = np.maximum.accumulate(np.append(upper[1:], max(unseen, pruned, self.dropped))[::-1])[::-1]
        return int(np.append(lower > later, False).argmin())

    def _groups(self) -> tuple[Indices, Indices]:
        """The rows by falling upper bound, and the edges of the groups that hold the first `top` of them.

        Each group's weights are all above the next group's.
        """
        table = self._table
        order = np.argsort(-table.upper, kind="stable")
        apart = table.upper[order[1:]] < np.minimum.accumulate(table.lower[order[:-1]])
        edges = np.concatenate([[0], np.flatnonzero(apart) + 1, [len(order)]])
        edges = edges[: edges.searchsorted(self.top) + 1]
        return order[: edges[-1]], edges

    def _thin(self) -> None:
        full = self._symbols > limits.RESULT_SYMBOLS
        self._drop_low()
        if full and self._symbols > limits.RESULT_SYMBOLS * 0.95:
            raise LimitError(
                f"the candidate strings are past the limit of {limits.RESULT_SYMBOLS:,} symbols in all"
            )
        if len(self) > 2 * self.top + 32:
            self.overflows += 1
            self.ranked()

    def _drop_low(self) -> None:
        self.raise_floor()
        if (low := self._table.upper < self.floor).any():
            self._keep(np.flatnonzero(~low))

    def _drop_below(self, threshold: Fraction) -> None:
        table = self._table
        self._narrow(np.flatnonzero(~(table.lower > self._bar) & (table.upper - table.lower > _NEAR)))
        kept = self._table.lower > self._bar
        if keys := self._table.keys[~kept].tolist():
            answers = self._comparison.reaching(keys, threshold)
            self.certain &= len(answers) == len(keys)
            kept[~kept] = [answers.get(key, False) for key in keys]
        self._keep(np.flatnonzero(kept))

    def _narrow(self, rows: Indices, contested: bool = False) -> bool:
        """Narrow those of some rows that have not been, and say whether there were any."""
        table = self._table
        if not len(rows := rows[~table.narrowed[rows]]):
            return False
        bounds = self._comparison.narrow(table.keys[rows].tolist(), contested)
        kept = np.ones(len(self), bool)
        table.lower[rows], table.upper[rows], table.narrowed[rows] = bounds.lower, bounds.upper, True
        kept[rows] = bounds.may_be_nonzero
        self.cancelled |= not kept.all()
        self._keep(np.flatnonzero(kept))
        self._drop_low()
        return True
