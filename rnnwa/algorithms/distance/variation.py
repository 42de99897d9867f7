"""Proved bounds on total variation: half the sum, over all strings, of the difference in weight.

A pass visits the prefixes whose mass is above a threshold. It parts all strings into cells: each such prefix
by itself, and the strings below each child that was not visited. Within a cell the differences add up to at
least the difference of the two masses, and at most the sum of the two absolute masses. Each pass has a lower
threshold than the last (iterative deepening; Korf 1985), so memory is bounded and time is about that of the
last pass.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from rnnwa.algorithms.consistency import Consistency
from rnnwa.algorithms.distance.largest import DIGITS, Term
from rnnwa.algorithms.search.bounds import PrefixMasses, Scope
from rnnwa.algorithms.union import Pair, SideBySide, States, aligned, widened
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Indices
from rnnwa.model import LanguageModel, Stepper
from rnnwa.numeric import rounding
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import UNIT, round_down, round_up

_CLOSE_ENOUGH = 1e-9
"""The share of the mass that may be left unexplored."""
_ROUNDING = 512 * UNIT
"""More than the relative error of NumPy's pairwise sum, and of the few operations round it."""
_LONGEST = 2**14
_CELL_WORK = 500


@dataclass(frozen=True)
class Bounds:
    lower: Decimal
    upper: Decimal | None
    """None if no finite bound is known."""


class _Sums(NamedTuple):
    """Sums over the single strings, and over the cells that were left open."""

    single_lower: float
    single_upper: float
    open_lower: float
    open_upper: float
    open_priority: float


def total_variation(pair: Pair, terms: list[Term], masses: list[Consistency], budget: Budget) -> Bounds:
    """`masses` has what is known of each model's total mass."""
    lower, upper = _from_masses(pair, masses)
    # Runs that never end are counted in the open cells, but are no strings.
    leaky = [mass for model, mass in zip(pair.models, masses, strict=True) if model.may_leak]
    most_lost = sum((1 - arb(str(mass.lower or 0)) for mass in leaky), arb(0))
    least_lost = sum((1 - arb(str(min(mass.upper or 1, 1))) for mass in leaky), arb(0))
    with suppress(OutOfTimeError, LimitError), Intervals():
        cells = _Cells(pair, terms, budget)
        for number in count():
            sums, unit = cells.visit(4.0**-number, min(16 << number, _LONGEST)), arb(cells.scale).exp()
            single = unit * sums.single_lower
            for bound in (single, single + unit * sums.open_lower - most_lost):
                lower = max(lower, round_down(bound / 2, DIGITS))
            bound = unit * (arb(sums.single_upper) + sums.open_upper) - least_lost
            upper = min(upper, round_up(bound / 2, DIGITS))
            budget.report(f"total variation from {lower:.3g} to {upper:.3g}")
            narrow = upper.is_finite() and arb(str(upper)) - arb(str(lower)) < unit * _CLOSE_ENOUGH
            if narrow or not _CLOSE_ENOUGH < sums.open_priority < math.inf or 4.0**-number < _CLOSE_ENOUGH**2:
                break
    return Bounds(lower, upper if upper.is_finite() else None)


def _from_masses(pair: Pair, masses: list[Consistency]) -> tuple[Decimal, Decimal]:
    """Bounds from the total masses alone. The upper one may be infinite."""
    ends = [arb(str(end)) for mass in masses for end in (mass.lower, mass.upper) if end is not None]
    if len(ends) < 4:
        return Decimal(0), Decimal("Infinity")
    least, most, other_least, other_most = ends
    lower = max(
        Decimal(0), *(round_down(gap / 2, DIGITS) for gap in (least - other_most, other_least - most))
    )
    signed = any(model.signed for model in pair.models)
    return lower, Decimal("Infinity") if signed else round_up((most + other_most) / 2, DIGITS)


def _prefix_masses(model: LanguageModel, budget: Budget) -> Stepper[Any]:
    """The model in intervals. Where its mass diverges, the bounds on its children are infinite."""
    with suppress(InputError):
        model.prepare_masses(Intervals(), budget)
    return PrefixMasses(model, Scope(), budget) if model.amplifies_error else model.stepper(Intervals())


class _Cells:
    """The steppers of the terms, and after them those that bound the absolute masses of signed models."""

    def __init__(self, pair: Pair, terms: list[Term], budget: Budget) -> None:
        self._terms, self._budget = terms, budget
        steppers = [(term.model, _prefix_masses(term.model, budget)) for term in terms]
        absolute = [(model, model.absolute_masses(budget)) for model in pair.models if model.signed]
        self._bounded = all(stepper for _, stepper in absolute)
        steppers += [(model, stepper) for model, stepper in absolute if stepper]
        self._steps = SideBySide(
            [widened(stepper, model.alphabet, pair.alphabet) for model, stepper in steppers]
        )
        root = self._steps.start()
        masses = [part.masses for part in self._steps.each_children(root)] + self._steps.each_weight(
            root, np.arange(1)
        )
        logs = LogBounds.concatenate(masses).upper
        self.scale = float(max(logs[np.isfinite(logs)], default=0))
        """Sums are in units of e to this power, which is about the largest mass."""

    def visit(self, threshold: float, longest: int) -> _Sums:
        """One pass, depth first."""
        parts: list[_Sums] = []
        waiting: list[tuple[States, int, Indices, Indices]] = []
        state, length = self._steps.start(), 0
        while True:
            rows, symbols, sums = self._part(state, length, threshold if length < longest else math.inf)
            parts.append(sums)
            for first in range(0, len(rows), self._steps.batch):
                block = slice(first, first + self._steps.batch)
                waiting.append((state, length + 1, rows[block], symbols[block]))
            if not waiting:
                margins = 1 + _ROUNDING * np.array([-1, 1, -1, 1, 0])
                return _Sums(*(np.ascontiguousarray(np.transpose(parts)).sum(axis=1) * margins).tolist())
            state, length, rows, symbols = waiting.pop()
            state = self._steps.extend(state, rows, symbols)

    def _part(self, state: States, length: int, threshold: float) -> tuple[Indices, Indices, _Sums]:
        """The rows and symbols of the children to visit, and the sums over the batch's other cells."""
        children = self._steps.each_children(state)
        rows, symbols, places = aligned(children, self._steps.end)
        self._budget.spend(_CELL_WORK * (len(rows) + len(state)))
        lower, upper = np.zeros((2, len(children), len(rows)))
        for number, (part, own) in enumerate(zip(children, places, strict=True)):
            lower[number, own], upper[number, own] = self._floats(part.masses)
        count, whole = len(self._terms), np.array([term.whole for term in self._terms])
        sizes = upper[:count][whole].sum(axis=0) + (upper[count:].sum(axis=0) if self._bounded else np.inf)
        # An infinite bound says nothing of where to look, so short prefixes come first.
        guesses = np.where(np.isfinite(upper), upper, (2.0 * max(self._steps.end, 1)) ** -(length + 1))[
            :count
        ]
        priority = np.where(np.isfinite(sizes), sizes, guesses.sum(axis=0))
        left = priority <= threshold
        weights = self._steps.each_weight(state, np.arange(len(state)))[:count]
        singles = self._gaps(*np.array([self._floats(each) for each in weights]).swapaxes(0, 1))
        sums = *singles, self._gaps(lower[:count, left], upper[:count, left])[0], sizes[left], priority[left]
        return rows[~left], symbols[~left], _Sums(*(float(values.sum()) for values in sums))

    def _floats(self, bounds: LogBounds) -> tuple[Floats, Floats]:
        shift = np.float64(-self.scale)
        lower, upper = rounding.below(bounds.lower + shift), rounding.above(bounds.upper + shift)
        return rounding.exp_below(lower), rounding.exp_above(upper)

    def _gaps(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Bounds on |P - N|, from (terms, cells) bounds on the terms."""
        sides = [np.array([term.side == side for term in self._terms]) for side in (0, 1)]
        least = [rounding.below(lower[side].sum(axis=0)) for side in sides]
        most = [rounding.above(upper[side].sum(axis=0)) for side in sides]
        gap = np.fmax(np.fmax(least[0] - most[1], least[1] - most[0]), 0)
        return gap, np.fmin(np.maximum(most[0] - least[1], most[1] - least[0]), np.inf)
