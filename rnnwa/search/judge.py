"""The true order of strings whose weights doubles cannot tell apart.

Ever finer bounds part weights that differ. Weights that are equal are shown so by exact rationals, or by
formal arithmetic. If neither happens at the finest precision, the order is reported as not proved.
"""

from collections.abc import Hashable
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from rnnwa.arithmetic.formal import Exponentials, Formal
from rnnwa.arithmetic.intervals import Intervals
from rnnwa.budget import Budget
from rnnwa.evaluate.forward import forward
from rnnwa.models.automaton import Automaton
from rnnwa.models.language import Language
from rnnwa.models.loading import LanguageModel
from rnnwa.models.network import Network
from rnnwa.search.leaderboard import Key, Span, overlapping, strings_of
from rnnwa.search.logs import log_bounds

_BITS = (64, 512, 4096, 32768)
"""The precisions that are tried in turn."""


class WeightJudge:
    def __init__(self, model: LanguageModel, budget: Budget) -> None:
        self.model, self.budget = model, budget
        self._exact = isinstance(model, Automaton) and model.rational

    def narrow(self, keys: list[Key]) -> list[tuple[float, float] | None]:
        return [None if value == 0 else log_bounds(value) for value in self._enclose(keys, _BITS[0])]

    def order(self, keys: list[Key]) -> tuple[list[Key], bool]:
        groups = [keys]
        if keys and isinstance(self.model, Network):
            groups = list(overlapping(self._long_double_spans(keys)))
        unsettled = [key for group in groups if len(group) > 1 for key in group]
        for bits in _BITS:
            spans = dict(zip(unsettled, map(_span, self._enclose(unsettled, bits)), strict=True))
            groups = [part for group in groups for part in _parts(group, spans)]
            contests = [group for group in groups if len(group) > 1 and group[0] in spans and not self._exact]
            names = self._identities([key for group in contests for key in group])
            unsettled = [key for group in contests if len({names[key] for key in group}) > 1 for key in group]
        return [
            key for group in groups for key in sorted(group, key=lambda key: (len(key), key))
        ], not unsettled

    def reaches(self, key: Key, threshold: Fraction) -> bool | None:
        from flint import ctx, fmpq

        bar = fmpq(threshold.numerator, threshold.denominator)
        for bits in _BITS:
            (value,) = self._enclose([key], bits)
            with ctx.workprec(2 * bits):
                if value >= bar or value < bar:
                    return bool(value >= bar)
            if self._identities([key])[key] == Exponentials.term(Fraction(0), threshold):
                return True
        return None

    def _long_double_spans(self, keys: list[Key]) -> dict[Key, Span]:
        """Hundreds of times quicker than balls on a large network, and nearly always enough."""
        lower, upper = forward(self._long_doubles, strings_of(keys), self.budget).ends()
        return dict(zip(keys, zip(lower.tolist(), upper.tolist(), strict=True), strict=True))

    @cached_property
    def _long_doubles(self) -> Language[Any]:
        return self.model.language(Intervals(np.longdouble))

    def _enclose(self, keys: list[Key], bits: int) -> list[Any]:
        """Rationals for an automaton that has them, and otherwise balls."""
        if not keys:
            return []
        from rnnwa.evaluate.enclosures import enclose

        if self._exact:
            return list(forward(self._rationals, strings_of(keys), self.budget))
        return enclose(self.model, strings_of(keys), bits, self.budget)

    @cached_property
    def _rationals(self) -> Language[Any]:
        from rnnwa.arithmetic.balls import Rationals

        return self.model.language(Rationals())

    def _identities(self, keys: list[Key]) -> dict[Key, Hashable]:
        """Values that are equal only for strings of equal weight."""
        scale = self.model.spec.scale if isinstance(self.model, Automaton) else "real"
        try:
            sums = forward(self._formal, strings_of(keys), self.budget) if keys else []
        except OverflowError:
            return {key: key for key in keys}
        return {key: value.reduced(scale) for key, value in zip(keys, sums, strict=True)}

    @cached_property
    def _formal(self) -> Language[Any]:
        return self.model.language(Formal())


def _span(value: Any) -> Span:
    from flint import ctx, fmpq

    if isinstance(value, fmpq):
        return value, value
    with ctx.workprec(value.bits() + 64):
        return value.lower(), value.upper()


def _parts(group: list[Key], spans: dict[Key, Span]) -> list[list[Key]]:
    return list(overlapping({key: spans[key] for key in group})) if group and group[0] in spans else [group]
