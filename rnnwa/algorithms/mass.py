"""The total weight of the strings in an event.

Result: proved bounds that tighten with each pass over the tree of prefixes. The lower bound adds up the
strings found, and the upper bound adds the open prefixes. A prefix after which everything matches counts in
full only if the model is proved not to leak. Runs that go on from the open prefixes give an unbiased
estimate, whose standard error is a small share of the gap. If the model is proved to leak, the open
mass need not fall to 0, so the total mass less that of the other strings gives a second pair of bounds.
Precondition: no weight is negative, unless the kind of model sums the event itself.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import pairwise

import numpy as np

from rnnwa.algorithms.complement import OtherStrings
from rnnwa.algorithms.consistency import Consistency
from rnnwa.algorithms.estimates import Estimate, measured_runs
from rnnwa.algorithms.events import Event
from rnnwa.algorithms.prefix_tree import (
    GROWTH,
    SUM_DOWN,
    SUM_UP,
    MassTree,
    Pass,
    Reservoir,
    growth_within,
    room_in,
    total_of,
)
from rnnwa.algorithms.sample import MAX_LENGTH
from rnnwa.algorithms.search.comparison import comparison_of
from rnnwa.algorithms.search.incumbents import Key, extended, keys_of, one_prefix
from rnnwa.budget import SECOND, Budget, OutOfTimeError
from rnnwa.errors import InputError, LimitError
from rnnwa.model import Basis, LanguageModel
from rnnwa.numeric.balls import DivergenceError
from rnnwa.numeric.rounding import round_down, round_up

DIGITS = 12
SAMPLES = 20_000
OUT_OF_TIME = "Time ran out before the bounds agreed; a longer `--timeout` tightens them."
FOR_BOUNDS = 0.85
"""The share of the time limit that goes to the bounds, if an estimate is to follow."""

_MARGIN = math.log(1.25)
"""How far the last pass aims past its goal, since falling short means doing it all again."""
_SURE_DIGITS = 9
"""Enough precision always gives this many digits. Later ones may be lost in sums of logarithms."""
_EARLY_WORK = 2 * SECOND
"""After this much work, bounds that are still far apart get a first estimate."""
_LISTED_SYMBOLS = 2_000_000
"""How many symbols the prefixes of an event may have in all, if it must be summed string by string."""
_TOO_DEEP = "The rest of the mass is on runs that are too long to follow, and that may never end."
_UNSOLVED = "The sum was not found to that many digits; a longer `--timeout` may find it."
_LOOSE_TOTAL = "Some runs never end, and the total mass was not proved to enough digits to leave them out."
_ROUNDING = "Rounding errors keep the bounds from agreeing to more digits."


@dataclass(frozen=True)
class Mass:
    lower: Decimal | None
    """Rounded outward, like `upper`. None where there is no finite bound."""
    upper: Decimal | None
    exact: str | None = None
    """The mass as a fraction or a formula, if it is known."""
    estimate: Decimal | None = None
    """An unbiased estimate, where the bounds are apart. It proves nothing."""
    standard_error: Decimal | None = None
    samples: int | None = None
    prefixes: int = 0
    """How many prefixes the last pass expanded."""
    reason: str = ""
    """Why the bounds are further apart than was asked for."""
    basis: Basis = "real"
    """What the bounds rest on: the model as written, or its floating-point outputs."""

    @staticmethod
    def of_total(total: Consistency, model: LanguageModel, digits: int) -> "Mass":
        """The mass of a model's strings, from what its kind has proved of their total."""
        lower, upper, exact = total.lower, total.upper, total.exact if model.basis == "real" else None
        close = lower is not None and upper is not None and _width(lower, upper) <= _target(upper, digits - 2)
        reason = "" if close else total.reason or _UNSOLVED
        if total.verdict == "divergent":
            reason = "The sum diverges."
        result = Mass(lower, upper, exact, reason=reason, basis=model.basis)
        if total.estimate is None or total.standard_error is None or total.samples is None:
            return result
        return result.with_estimate(Estimate(total.estimate, total.standard_error, total.samples))

    def with_estimate(
        self, share: Estimate, base: Decimal = Decimal(0), unit: Decimal = Decimal(1)
    ) -> "Mass":
        """Add the estimate `base` + `unit` * `share`."""
        value, error = share.scaled(base, unit)
        return replace(self, estimate=value, standard_error=error, samples=share.samples)


def _width(lower: Decimal, upper: Decimal) -> Decimal:
    return SUM_UP.subtract(upper, lower)


def _target(upper: Decimal, digits: int) -> Decimal:
    """The width at which two bounds on a mass agree to `digits` digits."""
    return SUM_DOWN.scaleb(upper.copy_abs(), -digits) if upper.is_finite() else Decimal(0)


def event_mass(
    model: LanguageModel,
    event: Event,
    budget: Budget,
    digits: int = DIGITS,
    gap: Decimal = Decimal(0),
    samples: int = SAMPLES,
    seed: int = 0,
) -> Mass:
    """The bounds once they agree to `digits` digits, are within `gap` of each other, or time is up."""
    if not event.pattern.meets(event.scope):
        return Mass(Decimal(0), Decimal(0), "0" if model.basis == "real" else None, basis=model.basis)
    if model.signed:
        raise InputError("this model has negative weights, so its prefixes give no bounds on a sum")
    event, least, most = _with_leaks(model, event, budget)
    for_bounds = budget.lasting(budget.remaining * (FOR_BOUNDS if samples else 1))
    try:
        tree = MassTree(model, event, for_bounds)
    except DivergenceError:
        if (strings := _members(event)) is None:
            raise
        return _sum_of(model, strings, budget, digits)
    others = OtherStrings(model, event, least, most, for_bounds) if most < 1 and not event.runs_end else None
    rng = np.random.default_rng(seed)
    return _Summation(model, event, tree, others, budget, digits, gap, samples, rng, upper=most).run(
        for_bounds
    )


@dataclass
class _Summation:
    """The bounds on an event's mass. They hold at any point where the budget runs out."""

    model: LanguageModel
    event: Event
    tree: MassTree
    others: OtherStrings | None
    """The second pair of bounds, if the model is proved to leak."""
    budget: Budget
    digits: int
    gap: Decimal
    samples: int
    rng: np.random.Generator
    upper: Decimal
    lower: Decimal = Decimal(0)
    passes: list[Pass] = field(default_factory=list)
    """The last three passes."""
    sampled: tuple[Estimate, Decimal, Decimal] | None = None
    """The share of the open mass that is in the event, with the found and the open mass of that pass."""

    def run(self, for_bounds: Budget) -> Mass:
        try:
            reason = self._tighten(for_bounds)
        except OutOfTimeError:
            reason = OUT_OF_TIME
        except LimitError as error:
            reason = f"The bounds stopped tightening, as {error.message}."
        if self._needs_estimate(DIGITS):
            # The passes go by the clock, so on a quick machine they use up all the work that was planned.
            self._estimate(self.budget.lasting(self.budget.remaining), reason)
        return self._result(reason)

    def _tighten(self, for_bounds: Budget) -> str:
        """Make ever larger passes, and say why the bounds stay apart. The text is empty if they have met."""
        early = min(_EARLY_WORK, self.budget.planned / 16) if self.samples else math.inf
        others, sharpened_from = self.others, Decimal("Infinity")
        while True:
            before = for_bounds.remaining
            last = self._explore()
            if self._width <= (target := self._allowed_width(self.upper)):
                return ""
            self.budget.publish(self._result())
            bounds = f"{round_down(self.lower, 4):g} to {round_up(self.upper, 4):g}"
            self.budget.report(f"{last.nodes:,} prefixes, {bounds}")
            rounding = _width(last.found.lower, last.found.upper)
            if SUM_UP.multiply(rounding, 2) > max(target, last.open.upper):
                vague = rounding > _target(self.upper, _SURE_DIGITS)
                if (vague or SUM_UP.multiply(rounding, 2) < sharpened_from) and self.tree.sharpen(
                    patient=vague
                ):
                    sharpened_from = rounding
                    continue
                if rounding > max(target, last.open.upper) or not last.open.upper:
                    return _ROUNDING
            if others and _is_stalled(self.passes, self._width, SUM_UP.add(rounding, others.rounding)):
                exact_total = _width(others.least, others.most) <= _target(others.most, DIGITS)
                return _ROUNDING if exact_total else _LOOSE_TOTAL
            taken = before - for_bounds.remaining
            # An early estimate is made in case the last one does not fit, or Ctrl-C comes before it.
            if for_bounds.work > early and self._needs_estimate(1):
                early = math.inf
                self._estimate(for_bounds.lasting(for_bounds.remaining / 2))
                self.budget.publish(self._result())
            allowed = SUM_DOWN.subtract(self._allowed_width(self.lower), rounding)
            deeper = self.tree.deepen(last, *_plan(self.passes, allowed, room_in(for_bounds, taken)))
            if not deeper and (not others or others.finished):
                return _TOO_DEEP

    def _explore(self) -> Pass:
        """Make one pass, and one over the other strings if they are needed."""
        last = self.tree.explore(Reservoir(self.samples, self.rng))
        self.passes = [*self.passes[-2:], last]
        self.lower = max(self.lower, last.found.lower)
        self.upper = min(self.upper, SUM_UP.add(last.found.upper, last.open.upper))
        if self.others and self._width > self._allowed_width(self.upper):
            self.budget.publish(self._result())
            self.lower, self.upper = self.others.tightened(self.lower, self.upper, last.nodes)
        return last

    @property
    def _width(self) -> Decimal:
        return _width(self.lower, self.upper)

    def _allowed_width(self, mass: Decimal) -> Decimal:
        return max(self.gap, _target(mass, self.digits))

    def _needs_estimate(self, digits: int) -> bool:
        """Whether the open mass shows in `digits` digits, and is not mostly on runs that never end."""
        if not self.passes or (self.others and SUM_UP.multiply(self._width, 2) < self.passes[-1].open.upper):
            return False
        return self.passes[-1].open.upper > _target(self.upper, digits)

    def _estimate(self, part: Budget, reason: str = OUT_OF_TIME) -> None:
        self.budget.publish(self._result(reason))
        self.budget.report("estimating")
        last = self.passes[-1]
        if share := _share_in_event(self.model, self.event, last, self.rng, part):
            self.sampled = share, last.found.value, last.open.value

    def _result(self, reason: str = OUT_OF_TIME) -> Mass:
        lower = round_down(self.lower, self.digits + 3)
        upper = round_up(self.upper, self.digits + 3) if self.upper.is_finite() else None
        prefixes = self.passes[-1].nodes if self.passes else 0
        mass = Mass(lower, upper, prefixes=prefixes, reason=reason, basis=self.model.basis)
        return mass.with_estimate(*self.sampled) if self.sampled and self._needs_estimate(DIGITS) else mass


def _members(event: Event) -> list[Key] | None:
    """The strings of an event, unless they are too many to list."""
    pattern, prefix = event.pattern, event.scope.prefix
    prefixes, states, found, size = one_prefix(prefix), pattern.after(prefix), list[Key](), 0
    while len(states):
        length = prefixes.shape[1]
        found += keys_of(prefixes[event.accepts(states, length)])
        if length == event.scope.max_len:
            break
        if (size := size + int(pattern.symbol_counts(states).sum()) * (length + 1)) > _LISTED_SYMBOLS:
            return None
        rows, symbols = pattern.symbols_from(states)
        prefixes, states = extended(prefixes, rows, symbols), pattern.step(states[rows], symbols)
    return found


def _sum_of(model: LanguageModel, strings: list[Key], budget: Budget, digits: int) -> Mass:
    """The sum of some strings' weights, which is finite even where the masses of their prefixes are not."""
    with np.errstate(all="ignore"):
        total, _ = total_of(comparison_of(model, budget).narrow(strings), sharp=True)
    reason = "" if _width(total.lower, total.upper) <= _target(total.upper, digits) else _ROUNDING
    return Mass(round_down(total.lower, digits + 3), round_up(total.upper, digits + 3), reason=reason)


def _with_leaks(model: LanguageModel, event: Event, budget: Budget) -> tuple[Event, Decimal, Decimal]:
    """The event with what is proved of the model's runs, and bounds on the total mass."""
    if not model.may_leak:
        return replace(event, runs_end=True), Decimal(0), Decimal("Infinity")
    total = None
    if event.scope.max_len is None:
        wanted = event.pattern.universal.any()
        with suppress(OutOfTimeError):
            total = model.total_mass(budget.share(1 / 4, 5 * SECOND if wanted else SECOND / 10), DIGITS + 3)
    if total is None or total.upper is None:
        return event, Decimal(0), Decimal(1)
    return replace(event, runs_end=total.verdict == "consistent"), total.lower or Decimal(0), total.upper


def _is_stalled(passes: list[Pass], width: Decimal, rounding: Decimal) -> bool:
    """Whether the gap is down to `rounding`, while the open mass is far larger and has stopped falling."""
    still_open = passes[-1].open.upper
    falling = len(passes) < 3 or still_open < SUM_UP.multiply(passes[0].open.upper, Decimal("0.99"))
    return not falling and width <= SUM_UP.multiply(rounding, 2) and still_open > SUM_UP.multiply(width, 1000)


def _plan(passes: list[Pass], allowed: Decimal, room: float) -> tuple[float, float | None]:
    """The growth of the next pass, and how far its floor must drop if it can leave only `allowed` open.

    Every pass repeats the one before, so the last should be far larger, and just large enough. The logarithm
    of the open mass falls about in step with the floor, and a little more steeply as the floor gets lower.
    """
    slopes = [
        float(SUM_UP.ln(SUM_UP.divide(first.open.upper, second.open.upper))) / (first.floor - second.floor)
        for first, second in pairwise(passes)
        if first.open.upper > second.open.upper > 0 and math.inf > first.floor > second.floor
    ]
    if len(slopes) < 2 or allowed <= 0 or min(slopes) <= 0:
        return growth_within(room), None
    before, last = passes[-2:]
    slope = slopes[1] * min(max(slopes[1] / slopes[0], 1), 1.2)
    drop = (max(float(SUM_UP.ln(SUM_UP.divide(last.open.upper, allowed))), 0) + _MARGIN) / slope
    growth = math.exp(min(math.log(last.nodes / before.nodes) * drop / (before.floor - last.floor), 100))
    if growth <= min(room, 2 * GROWTH):
        return growth, drop
    return growth_within(room) if room < growth else min(max(growth / 12, 2), GROWTH), None


def _share_in_event(
    model: LanguageModel, event: Event, last: Pass, rng: np.random.Generator, budget: Budget
) -> Estimate | None:
    """The share of the open mass that is in the event. None if some run was cut off before that was known."""
    hits = np.zeros(0)
    with suppress(InputError):
        starts = last.reservoir.draws().strings
        hits = measured_runs(
            model,
            lambda runs: event.indicator(runs.strings, runs.finished),
            len(starts),
            rng,
            int(starts.lengths.max(initial=0)) + event.scope.min_len + MAX_LENGTH,
            None,
            budget.share(1 / 2, 100 * SECOND),
            SECOND,
            starts,
            event,
        )
    return Estimate.probability(int(hits.sum()), len(hits)) if len(hits) and np.isfinite(hits).all() else None
