"""Bounds on total variation: half the sum, over all strings, of the difference in weight.

A pass walks the prefixes whose mass is above a threshold. It parts all strings into cells: each such
prefix by itself, and the strings below each child that was not taken. Within a cell the differences add up
to at least the difference of the two masses, and at most the sum of the two absolute masses. Each pass has
a lower threshold than the last. Memory is bounded, since the walk is depth first.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import count

import numpy as np
from flint import arb

from rnnwa.algorithms.consistency import Consistency
from rnnwa.algorithms.distance.largest import DIGITS
from rnnwa.algorithms.distance.members import Member, Share
from rnnwa.algorithms.distance.outlooks import AutomatonOutlooks, NetworkOutlooks, Outlook
from rnnwa.algorithms.search.bounds import Prefixes, Scope, extended, root_prefixes
from rnnwa.algorithms.union import Pair
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import LimitError
from rnnwa.indices import Indices, distinct
from rnnwa.numeric.rounding import round_down, round_up

_CLOSE_ENOUGH = 1e-9
"""The share of the mass that may be left unexplored."""
_ROUNDING = 2.0**-44
"""More than the relative error of NumPy's pairwise sum, and of the few operations round it."""
_LONGEST = 2**14


@dataclass(frozen=True)
class Bounds:
    lower: Decimal
    upper: Decimal | None
    """None if no finite bound is known."""


@dataclass(frozen=True)
class _Sums:
    """Of one pass, over the single strings and over the cells that were left open."""

    single_lower: float = 0.0
    single_upper: float = 0.0
    open_lower: float = 0.0
    open_upper: float = 0.0
    open_interest: float = 0.0


def total_variation(pair: Pair, masses: list[Consistency], budget: Budget) -> Bounds:
    """`masses` has what is known of each model's total mass."""
    lower, upper = _from_masses(pair, masses)
    with suppress(OutOfTimeError, LimitError), np.errstate(all="ignore"):
        cells = _Cells(pair, budget)
        # A network's runs that never end are counted in the open cells, but are no strings.
        networks = [
            mass for model, mass in zip(pair.models, masses, strict=True) if not isinstance(model, Automaton)
        ]
        most_lost = sum((1 - arb(str(mass.lower or 0)) for mass in networks), arb(0))
        least_lost = sum((1 - arb(str(min(mass.upper or 1, 1))) for mass in networks), arb(0))
        for number in count():
            sums, unit = cells.walk(4.0**-number, min(16 << number, _LONGEST)), arb(2) ** int(cells.bits)
            single = unit * sums.single_lower
            for bound in (single, single + unit * sums.open_lower - most_lost):
                lower = max(lower, round_down(bound / 2, DIGITS))
            bound = unit * (arb(sums.single_upper) + sums.open_upper) - least_lost
            upper = min(upper, round_up(bound / 2, DIGITS))
            budget.report(f"total variation from {lower:.3g} to {upper:.3g}")
            narrow = upper.is_finite() and arb(str(upper)) - arb(str(lower)) < unit * _CLOSE_ENOUGH
            if narrow or not _CLOSE_ENOUGH < sums.open_interest < math.inf or 4.0**-number < _CLOSE_ENOUGH**2:
                break
    return Bounds(lower, upper if upper.is_finite() else None)


def _from_masses(pair: Pair, masses: list[Consistency]) -> tuple[Decimal, Decimal]:
    """Bounds that need no walk. The upper one may be infinite."""
    ends = [arb(str(end)) for mass in masses for end in (mass.lower, mass.upper) if end is not None]
    if len(ends) < 4:
        return Decimal(0), Decimal("Infinity")
    least, most, other_least, other_most = ends
    lower = max(
        Decimal(0), *(round_down(gap / 2, DIGITS) for gap in (least - other_most, other_least - most))
    )
    signed = any(isinstance(model, Automaton) and model.signed for model in pair.models)
    return lower, Decimal("Infinity") if signed else round_up((most + other_most) / 2, DIGITS)


class _Cells:
    def __init__(self, pair: Pair, budget: Budget) -> None:
        self._budget, self._symbols = budget, len(pair.alphabet)
        self._members: list[Member[AutomatonOutlooks | NetworkOutlooks]] = []
        for model in pair.models:
            tree = (
                AutomatonOutlooks(model, budget)
                if isinstance(model, Automaton)
                else NetworkOutlooks(model, budget)
            )
            self._members.append(Member(tree, model.alphabet, pair.alphabet))
        self.bits = max(member.tree.bits for member in self._members)
        """Sums are in units of 2 to this power."""
        self._block = min(member.tree.block for member in self._members)

    def walk(self, threshold: float, longest: int) -> _Sums:
        parts: list[list[float]] = []
        waiting: list[tuple[list[Share], Prefixes, Indices, Indices]] = []
        shares, prefixes = [member.root() for member in self._members], root_prefixes(Scope())
        while True:
            self._budget.check()
            rows, symbols, sums = self._part(shares, threshold if prefixes.shape[1] < longest else math.inf)
            parts.append(sums)
            for first in range(0, len(rows), self._block):
                block = slice(first, first + self._block)
                waiting.append((shares, prefixes, rows[block], symbols[block]))
            if not waiting:
                margins = 1 + _ROUNDING * np.array([-1, 1, -1, 1, 0])
                return _Sums(*(np.ascontiguousarray(np.transpose(parts)).sum(axis=1) * margins).tolist())
            shares, prefixes, rows, symbols = waiting.pop()
            prefixes = extended(prefixes, rows, symbols)
            shares = [
                member.extend(share, rows, prefixes)
                for member, share in zip(self._members, shares, strict=True)
            ]

    def _part(self, shares: list[Share], threshold: float) -> tuple[Indices, Indices, list[float]]:
        """The rows and symbols of the children to walk, and the fields of `_Sums` for the other cells."""
        one, other = self._outlooks(shares)
        interest, single = one.interest + other.interest, one.symbols == self._symbols
        taken = ~single & (interest > threshold)
        left = ~single & ~taken
        # NaN, from an overflow, says nothing: it counts as 0 from below and as infinite from above.
        least = np.fmax(np.fmax(one.lower - other.upper, other.lower - one.upper), 0)
        most = np.fmin(np.maximum(one.upper - other.lower, other.upper - one.lower), np.inf)
        sizes = np.fmin(one.size + other.size, np.inf)
        cells = least[single], most[single], least[left], sizes[left], interest[left]
        return one.rows[taken], one.symbols[taken], [float(values.sum()) for values in cells]

    def _outlooks(self, shares: list[Share]) -> list[Outlook]:
        """Those of the two models on the same cells, which are all that either has."""
        width, keys, tables = self._symbols + 1, [], []
        for member, share in zip(self._members, shares, strict=True):
            if len(share.rows):
                rows, symbols, *masses = member.tree.outlook(share.state, self.bits)
                keys.append(share.rows[rows] * width + np.append(member.symbols, self._symbols)[symbols])
                tables.append(np.array(masses))
            else:
                keys.append(share.rows)
                tables.append(np.zeros((4, 0)))
        cells = distinct(np.concatenate(keys))
        filled = np.zeros((2, 4, len(cells)))
        for table, own, values in zip(filled, keys, tables, strict=True):
            table[:, np.searchsorted(cells, own)] = values
        rows, symbols = np.divmod(cells, width)
        return [Outlook(rows, symbols, *table) for table in filled]
