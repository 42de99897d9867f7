"""The tree of an event's prefixes, gone through down to a floor on their mass.

Result: each pass parts the event into strings that it has found and *open* prefixes, which it has not
expanded. It gives proved bounds on the mass of both, and independent draws from them in proportion to mass.
Method: iterative deepening (Korf, 1985) on batches. A pass is depth first and keeps only sums and a reservoir
of draws, so its memory does not grow with the tree. Each pass has several times the prefixes of the last.
Cost: one step and one row of children for each prefix above the floor.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any, NamedTuple

import numpy as np

from rnnwa.algorithms.events import Event
from rnnwa.algorithms.sample import MAX_LENGTH, Samples
from rnnwa.algorithms.search.bounds import Ladder, MassState, PrefixMasses, bounded_children, bytes_of
from rnnwa.algorithms.search.incumbents import Prefixes, extended, keys_of, one_prefix, strings_of
from rnnwa.budget import STEP, Budget
from rnnwa.indices import Indices, Mask
from rnnwa.model import Children, LanguageModel, Stepper
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import (
    above,
    below,
    decimal_context,
    exp_above,
    exp_below,
    positive_above,
    positive_below,
)

SUM_DOWN, SUM_UP = decimal_context(40, ROUND_FLOOR), decimal_context(40, ROUND_CEILING)
"""These keep enough digits that many sums lose nothing that is printed."""
GROWTH = 8
"""The most by which one pass is meant to be larger than the last."""

_LEAST_GROWTH = 1.3
_FIRST_DEPTH = 32
_NARROW = 16
"""If no more prefixes than this wait, they are expanded whatever the floor: a long chain takes few passes."""
_HELD_BYTES = 200 << 20
"""Past this much in the states that wait on the stack, a pass takes one prefix at a time."""
_VAGUE = 0.1
"""A prefix is vague if the bounds on its log mass are this far apart."""
_CLIMBING_COST = math.log(300)
_MANY_SYMBOLS = 512
_QUICK_RUNGS = 4
_BINS, _BINS_A_UNIT = 2048, 16
"""The histogram of the open prefixes, by how far the logarithm of their mass is below the floor."""


@dataclass
class Total:
    """A sum of weights of any size: proved bounds, and the sum of their rounded values."""

    lower: Decimal = Decimal(0)
    upper: Decimal = Decimal(0)
    value: Decimal = Decimal(0)

    def include(self, other: "Total") -> None:
        self.lower, self.upper = SUM_DOWN.add(self.lower, other.lower), SUM_UP.add(self.upper, other.upper)
        self.value = SUM_UP.add(self.value, other.value)


def total_of(weights: LogBounds, sharp: bool) -> tuple[Total, Floats]:
    """The sum, which has a lower bound only if it is `sharp`, and numbers in proportion to its terms."""
    top = float(weights.upper.max())
    scale = SUM_UP.exp(Decimal(top))  # this is rounded to the nearest, whatever the context
    if math.isinf(top):
        return Total(upper=scale), np.zeros(len(weights))
    most, values = exp_above(above(weights.upper - top)), np.exp(_middles(weights) - top)
    lower, upper = np.array(0.0), positive_above(most.sum(), len(most))
    if sharp:
        lower = positive_below(np.array(math.fsum(exp_below(below(weights.lower - top)).tolist())))
        upper = positive_above(np.array(math.fsum(most.tolist())))
    return Total(
        SUM_DOWN.multiply(max(SUM_DOWN.next_minus(scale), Decimal(0)), Decimal(float(lower))),
        SUM_UP.multiply(SUM_UP.next_plus(scale), Decimal(float(upper))),
        SUM_UP.multiply(scale, Decimal(float(values.sum()))),
    ), values


def _middles(weights: LogBounds) -> Floats:
    """The rounded logarithms around which the bounds were made."""
    return np.where(weights.lower > -np.inf, (weights.lower + weights.upper) / 2, weights.upper)


class Reservoir:
    """Independent draws from all the prefixes that it is offered, in proportion to their masses."""

    def __init__(self, count: int, rng: np.random.Generator, with_strings: bool = False) -> None:
        """It is offered the open prefixes, and the strings that are found if `with_strings` is set."""
        self._rng, self.with_strings, self._total = rng, with_strings, Decimal(0)
        self._keys, self._finished = np.full(count, b"", object), np.zeros(count, bool)

    def offer(
        self, mass: Decimal, odds: Floats, prefixes: Callable[[Indices], Prefixes], finished: bool
    ) -> None:
        """`prefixes` writes out those at some places in `odds`, which share `mass` between them."""
        if not (mass and mass.is_finite() and len(self._keys)):
            return
        self._total = SUM_UP.add(self._total, mass)
        count = self._rng.binomial(len(self._keys), min(1, float(SUM_UP.divide(mass, self._total))))
        if count:
            slots, sums = self._rng.choice(len(self._keys), count, replace=False), odds.cumsum()
            places = (sums / sums[-1]).searchsorted(self._rng.random(count), "right")
            self._keys[slots] = np.fromiter(keys_of(prefixes(places)), object, count)
            self._finished[slots] = finished

    def draws(self) -> Samples:
        """An open prefix is marked as not finished. There are no draws if there was no mass."""
        count = len(self._keys) if self._total else 0
        return Samples(strings_of(self._keys[:count].tolist()), self._finished[:count])


@dataclass
class Pass:
    floor: float
    reservoir: Reservoir
    found: Total = field(default_factory=Total)
    """The strings of the event that were met, and the prefixes whose whole mass is in it."""
    light: Total = field(default_factory=Total)
    """The prefixes that are open because they are below the floor."""
    deep: Total = field(default_factory=Total)
    """Those that are open because they are too long, or because the stepper left them as they are."""
    heaviest: float = -math.inf
    """A bound on the logarithm of the mass of each light prefix."""
    next_floor: float = -math.inf
    """The highest floor that would let one of them in."""
    histogram: Indices = field(default_factory=lambda: np.zeros(_BINS, np.int64))
    nodes: int = 0

    @property
    def open(self) -> Total:
        light, deep = self.light, self.deep
        return Total(upper=SUM_UP.add(light.upper, deep.upper), value=SUM_UP.add(light.value, deep.value))


class _Block(NamedTuple):
    """The children of a batch that wait to be expanded."""

    state: Any
    prefixes: Prefixes
    rows: Indices
    symbols: Indices
    marks: Indices
    """The pattern's state after each child."""
    held: int
    """The bytes of this block and of those below it on the stack."""


class PrefixTree:
    """The stepper starts at the event's prefix and gives `LogBounds`. A row with a `rest` is left open."""

    def __init__(
        self,
        model: LanguageModel,
        stepper: Stepper[Any],
        event: Event,
        budget: Budget,
        longest: int | None = None,
    ) -> None:
        """No prefix is expanded that is longer than `longest`."""
        self.stepper, self._event, self.budget = stepper, event, budget
        self._row_work = model.step_work + 100 * stepper.end
        lengths = (event.scope.min_len + MAX_LENGTH, model.longest, longest)
        self._deepest = min(length for length in lengths if length is not None)
        self.floor, self._depth = math.inf, min(event.scope.min_len + _FIRST_DEPTH, self._deepest)
        self._yield = 2.0
        """How many prefixes a pass has gained for each open prefix that a lower floor let in."""
        self._last: tuple[int, int] | None = None
        """The size of the pass before, and how many open prefixes were then let in."""

    def explore(
        self,
        reservoir: Reservoir,
        least: float = -math.inf,
        on_strings: Callable[[Prefixes, LogBounds], None] | None = None,
    ) -> Pass:
        """One pass. It ignores prefixes whose log mass is below `least`, and may raise `OutOfTimeError`."""
        self._pass, self._least, self._on_strings = Pass(self.floor, reservoir), least, on_strings
        prefix, stepper = self._event.scope.prefix, self.stepper
        with np.errstate(all="ignore"):
            self.budget.check()
            stack = self._visit(stepper.start(), one_prefix(prefix), self._event.pattern.after(prefix), 0)
            while stack:
                state, prefixes, rows, symbols, marks, held = block = stack.pop()
                room = (_HELD_BYTES - held) // 8 * len(prefixes) // (bytes_of(state) + prefixes.nbytes + 1)
                size = -(-len(rows) // -(-len(rows) // max(1, min(stepper.batch, room))))
                self.budget.spend(8 * STEP + size * self._row_work)
                if len(rows) > size:
                    stack.append(block._replace(rows=rows[size:], symbols=symbols[size:], marks=marks[size:]))
                rows, symbols, held = rows[:size], symbols[:size], stack[-1].held if stack else 0
                state = stepper.extend(state, rows, symbols)
                stack += self._visit(state, extended(prefixes, rows, symbols), marks[:size], held)
        return self._pass

    def _visit(self, state: Any, prefixes: Prefixes, marks: Indices, held: int) -> list[_Block]:
        event, result, length = self._event, self._pass, prefixes.shape[1]
        result.nodes += len(prefixes)
        rows, symbols, masses, rest = self._children(state)
        if len(ending := np.flatnonzero(event.accepts(marks, length))):
            strings, weights = prefixes[ending], self.stepper.weight(state, ending)
            self._add(result.found, weights, strings.__getitem__)
            if self._on_strings:
                self._on_strings(strings, weights)
        if rest is not None:
            self._add(result.deep, rest, prefixes.__getitem__)
        marks = self._marks_after(marks[rows], symbols, length)

        def add(total: Total, places: Indices) -> None:
            self._add(
                total, masses[places], lambda at: extended(prefixes, rows[places[at]], symbols[places[at]])
            )

        add(result.found, np.flatnonzero(event.certain(marks, length + 1)))
        live = event.undecided(marks, length + 1) & (masses.upper >= self._least) & (masses.upper > -np.inf)
        priorities = _priorities(masses)
        if not held and np.count_nonzero(live) <= _NARROW:
            priorities[~_is_vague(masses)] = np.inf
        light, heavy = (
            np.flatnonzero(live & (priorities < self.floor)),
            np.flatnonzero(live & (priorities >= self.floor)),
        )
        add(result.light, light)
        result.heaviest = float(masses.upper[light].max(initial=result.heaviest))
        result.next_floor = float(priorities[light].max(initial=result.next_floor))
        bins = np.fmin((self.floor - priorities[light]) * _BINS_A_UNIT, _BINS - 1).astype(np.int64)
        result.histogram += np.bincount(bins, minlength=_BINS)
        if length >= self._depth or not len(heavy):
            add(result.deep, heavy)
            return []
        held += bytes_of(state) + prefixes.nbytes + 24 * len(heavy)
        return [_Block(state, prefixes, rows[heavy], symbols[heavy], marks[heavy], held)]

    def _marks_after(self, marks: Indices, symbols: Indices, length: int) -> Indices:
        """The pattern's states after one more symbol, for prefixes of some length."""
        return self._event.pattern.step(marks, symbols)

    def _children(self, state: Any) -> Children:
        return self.stepper.children(state)

    def _add(self, total: Total, masses: LogBounds, prefixes: Callable[[Indices], Prefixes]) -> None:
        if len(masses):
            part, odds = total_of(masses, sharp=(found := total is self._pass.found))
            total.include(part)
            if not found or self._pass.reservoir.with_strings:
                self._pass.reservoir.offer(part.value, odds, prefixes, finished=found)

    def deepen(self, last: Pass, growth: float = GROWTH, drop: float | None = None) -> bool:
        """Prepare a pass about `growth` times as large, or one whose floor is lower by `drop`.

        The result is False if no pass would close much of the open mass.
        """
        light, deep = last.light.upper, last.deep.upper
        if self._last and last.nodes > self._last[0]:
            self._yield = max(1.0, (last.nodes - self._last[0]) / self._last[1])
        self._last = None
        longer = self._depth < self._deepest and deep > SUM_UP.divide(light, 4)
        if longer:
            self._depth = min(math.ceil(self._depth * min(max(growth, 2), 4)), self._deepest)
        if not light > SUM_UP.divide(deep, 4 if longer else 10**6):
            return longer
        counts = last.histogram[:-1].cumsum()
        if drop is not None:
            self.floor -= drop
        elif counts[-1]:
            wanted = min((growth - 1) * last.nodes / self._yield, counts[-1])
            place = int(counts.searchsorted(wanted))
            self.floor -= (place + 1) / _BINS_A_UNIT
            self._last = last.nodes, int(counts[place])
        self.floor = min(self.floor, last.next_floor if counts[-1] else float(below(last.next_floor, 1)))
        return True


class MassTree(PrefixTree):
    """The tree of a model's proved prefix masses.

    Intervals widen with every step, and higher precision costs as much as hundreds of steps. So a prefix
    whose bounds have become vague stays open until it is that many times heavier than the floor.
    """

    def __init__(self, model: LanguageModel, event: Event, budget: Budget) -> None:
        self._model, self._ladder, self._rung = model, Ladder(model), 0
        super().__init__(model, self._masses(event, budget), event, budget)
        with self.stepper.arithmetic as arithmetic:
            model.prepare_masses(arithmetic, budget)

    def sharpen(self, patient: bool) -> bool:
        """Start later passes from the next rung of precision. The slow rungs need a `patient` call."""
        quick = min(self._ladder.interval_rungs, _QUICK_RUNGS)
        most = self._ladder.interval_rungs + _QUICK_RUNGS if patient else quick
        if self._rung + 1 >= most or self._model.basis == "floating-point":
            return False
        self._rung += 1
        self.stepper = self._masses(self._event, self.budget)
        return True

    def _masses(self, event: Event, budget: Budget) -> PrefixMasses:
        """Order does not matter under a floor, so batches are large enough to share between threads."""
        widening = 2 if len(self._model.alphabet) < _MANY_SYMBOLS else 1
        return PrefixMasses(self._model, event.scope, budget, self._ladder, self._rung, widening=widening)

    def _children(self, state: MassState) -> Children:
        with (stepper := self._ladder[state.rung]).arithmetic:
            children = bounded_children(stepper, state.inner, -np.inf)
        worth = _is_vague(children.masses) & (children.masses.upper - _CLIMBING_COST >= self.floor)
        return self.stepper.children(state) if worth.any() else children


def _is_vague(masses: LogBounds) -> Mask:
    return ~(masses.upper - masses.lower < _VAGUE + np.abs(masses.upper) * 1e-7)


def _priorities(masses: LogBounds) -> Floats:
    """What each prefix's log mass counts as, against the floor."""
    return masses.upper - _CLIMBING_COST * _is_vague(masses)


def growth_within(room: float) -> float:
    """The growth of the next pass, such that this or a later pass is `room` times as large as the last."""
    if room > GROWTH**6:
        return GROWTH
    room = max(room, _LEAST_GROWTH)
    return float(room ** (1 / math.ceil(math.log(room, GROWTH))))


def room_in(budget: Budget, taken: float) -> float:
    """How many times the seconds that were `taken` a pass can take, and end well within the time limit."""
    return 0.7 * budget.remaining / taken if taken > 0 else math.inf
