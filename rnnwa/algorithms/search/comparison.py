"""Exact comparison: the true order of strings whose bounds overlap.

The weights are computed again on ever higher rungs of the precision ladder, which parts those that differ.
Equal weights are shown equal by exact rationals or by formal arithmetic. If neither happens on the last
rung, the order is reported as not proved.
"""

import copy
import math
from collections.abc import Hashable, Iterator
from fractions import Fraction
from typing import Any, Self

import numpy as np

from rnnwa.algorithms.forward import forward, forward_on_threads
from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.search.bounds import starts_coarsely
from rnnwa.algorithms.search.incumbents import Key, strings_of
from rnnwa.budget import Budget
from rnnwa.model import LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.formal import SHORT_SUM, Exponentials, Formal
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.precision import FIRST_BITS, ball_rungs, interval_rungs

_MOST_BITS = 32768
_FORMAL_AFTER_BITS = 2 * FIRST_BITS
"""Formal arithmetic is slow, so it is tried only on what the first exact rung leaves open."""
_LIMBS_COST, _BALLS_COST = 10, 100
"""About how many steps in doubles take as long as one on those rungs."""
_NARROW = 1e-4
_FINEST = 1e-11
"""The relative width of a logarithm's bounds below which more limbs gain nothing in doubles."""

Span = tuple[Any, Any]
"""A lower and an upper bound, of any type that compares exactly. They are equal only for an exact value."""


class ExactComparison:
    """Its methods are slow, and are meant for the few strings that the search's own bounds leave open."""

    widths: tuple[float, ...] = (3e-5, 1e-6, 3e-8)
    """Wider bounds are narrowed in turn, which is cheaper than ordering all that overlap them."""

    def __init__(self, model: LanguageModel, budget: Budget, most_bits: int = _MOST_BITS) -> None:
        self._model, self._budget, self._most_bits = model, budget, most_bits
        rungs = list(interval_rungs(model.amplifies_error))
        self._limbs = rungs[0 if starts_coarsely(model) else 2 : -1]
        """Each costs a whole pass, so the rungs that the search has tried are left out, as is the slowest."""
        self._steppers: dict[Hashable, Stepper[Any]] = {}

    def within(self, budget: Budget) -> Self:
        """The same comparison under another budget."""
        other = copy.copy(self)
        other._budget = budget
        return other

    def narrow(self, keys: list[Key], contested: bool = False) -> LogBounds:
        """Tight bounds on each weight, which also show whether it is exactly 0.

        Those that are `contested` are made tighter, so that the strings near them need no second pass.
        """
        width = self.widths[-1] if contested else _NARROW
        bounds, rows = LogBounds.zeros(len(keys)), np.arange(len(keys))
        for arithmetic in self._limbs:
            if len(rows):
                bounds[rows] = found = self._weigh([keys[row] for row in rows], arithmetic, arithmetic)
                rows = rows[~(found.upper - found.lower < width)]
        rows = rows[~(bounds.upper[rows] - bounds.lower[rows] < _NARROW)]
        for balls in self._balls() if len(rows) else ():
            from rnnwa.numeric.balls import is_tight

            with balls:
                weights = self._weigh([keys[row] for row in rows], balls, balls.bits)
                bounds[rows] = balls.log_bounds(weights)
            if not len(rows := rows[[not is_tight(weight, 40) for weight in weights]]):
                break
        return bounds

    def order(self, contests: list[list[Key]]) -> tuple[list[list[int]], bool]:
        """For each list of strings, their places from best to worst, and whether all that is proved.

        Ties go to the shorter string, and then to the alphabet's order.
        """
        forms: dict[Key, Hashable] = {}
        groups, unsettled = contests, {key for contest in contests for key in contest}
        for arithmetic in self._limbs:
            if keys := sorted(unsettled):
                found = self._weigh(keys, arithmetic, arithmetic)
                spans = zip(found.lower.tolist(), found.upper.tolist(), strict=True)
                groups = self._split(groups, dict(zip(keys, spans, strict=True)))
                unsettled = {key for group in groups if len(group) > 1 for key in group}
                if (found.upper - found.lower < _FINEST * (1 + np.abs(found.upper))).all():
                    break
        for balls in self._balls() if unsettled else ():
            keys = sorted(unsettled)
            with balls:
                exact = dict(zip(keys, map(_span, self._weigh(keys, balls, balls.bits)), strict=True))
            groups = self._split(groups, exact)
            left = [group for group in groups if len(group) > 1 and group[0] in exact]
            left = [group for group in left if any(exact[key][0] != exact[key][1] for key in group)]
            for most_terms in (
                (SHORT_SUM, math.inf) if balls.bits == _FORMAL_AFTER_BITS < self._most_bits else ()
            ):
                forms |= self._forms([key for group in left for key in group], most_terms)
                left = [group for group in left if len({forms[key] for key in group}) > 1]
            left = [group for group in left if len({forms.get(key, key) for key in group}) > 1]
            if not (unsettled := {key for group in left for key in group}):
                break
        ranked = (key for group in groups for key in sorted(sorted(group), key=len))
        ranks = {key: rank for rank, key in enumerate(ranked)}
        return [np.argsort([ranks[key] for key in contest]).tolist() for contest in contests], not unsettled

    def reaching(self, keys: list[Key], threshold: Fraction) -> dict[Key, bool]:
        """Whether each string weighs at least the threshold. Those that could not be settled are left out."""
        from flint import fmpq

        bar, answers = fmpq(threshold.numerator, threshold.denominator), {}
        for balls in self._balls():
            with balls:
                for key, weight in zip(keys, self._weigh(keys, balls, balls.bits), strict=True):
                    if weight >= bar or weight < bar:
                        answers[key] = bool(weight >= bar)
            if balls.bits == _FORMAL_AFTER_BITS:
                exactly = Exponentials.term(Fraction(0), threshold)
                forms = self._forms([key for key in keys if key not in answers])
                answers |= {key: True for key, form in forms.items() if form == exactly}
            if not (keys := [key for key in keys if key not in answers]):
                break
        return answers

    def _balls(self) -> Iterator[Any]:
        return ball_rungs(self._model.exact_arithmetic, most=self._most_bits)

    def _forms(self, keys: list[Key], most_terms: float = math.inf) -> dict[Key, Hashable]:
        """Values that are equal only for strings of equal weight."""
        if not keys:
            return {}
        name = "formal", most_terms
        formal = self._steppers[name].arithmetic if name in self._steppers else Formal(most_terms)
        assert isinstance(formal, Formal)
        try:
            return dict(zip(keys, map(formal.canonical, self._weigh(keys, formal, name)), strict=True))
        except OverflowError:
            return {key: key for key in keys}

    def _weigh(self, keys: list[Key], arithmetic: Arithmetic, name: Hashable) -> WeightArray:
        """A model that has no smaller form for these strings is lifted once for each `name`."""
        strings = strings_of(keys)
        model = self._model.restricted(strings, self._budget)
        run, cost = (forward_on_threads, _LIMBS_COST) if arithmetic in self._limbs else (forward, _BALLS_COST)
        with arithmetic:
            if model is self._model and name not in self._steppers:
                self._steppers[name] = model.stepper(arithmetic)
            stepper = self._steppers[name] if model is self._model else model.stepper(arithmetic)
            return run(stepper, strings, self._budget, work=model.step_work * cost)

    def _split(self, groups: list[list[Key]], spans: dict[Key, Span]) -> list[list[Key]]:
        """The groups that have spans, each cut into parts whose weights are all above the next part's."""
        parts = []
        for number, group in enumerate(groups):
            if number % 1024 == 1023:
                self._budget.check()
            if group[0] not in spans:
                parts.append(group)
                continue
            lowest = None
            for key in sorted(group, key=lambda key: spans[key][1], reverse=True):
                lower, upper = spans[key]
                if lowest is None or upper < lowest:
                    parts.append([])
                    lowest = lower
                lowest = min(lowest, lower)
                parts[-1].append(key)
        return parts


class FloatComparison(ExactComparison):
    """For a model whose basis is floating-point: numbers are taken to be exact, and overlaps are ties."""

    widths = (1e-12,)

    def narrow(self, keys: list[Key], contested: bool = False) -> LogBounds:
        return Doubles().log_bounds(weigh(self._model, strings_of(keys), self._budget).wide)

    def order(self, contests: list[list[Key]]) -> tuple[list[list[int]], bool]:
        ranks = ([(len(key), key) for key in contest] for contest in contests)
        return [sorted(range(len(rank)), key=rank.__getitem__) for rank in ranks], True

    def reaching(self, keys: list[Key], threshold: Fraction) -> dict[Key, bool]:
        weights = weigh(self._model, strings_of(keys), self._budget)
        return {key: weight >= threshold for key, weight in zip(keys, weights, strict=True)}


def comparison_of(model: LanguageModel, budget: Budget) -> ExactComparison:
    return (ExactComparison if model.basis == "real" else FloatComparison)(model, budget)


def _span(weight: Any) -> Span:
    from flint import arb, ctx

    if not isinstance(weight, arb):
        return weight, weight
    if not weight.is_finite():
        return arb.neg_inf(), arb.pos_inf()
    with ctx.workprec(weight.bits() + 64):
        return weight.lower(), weight.upper()
