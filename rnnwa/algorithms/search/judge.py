"""The true order of strings whose weights doubles cannot tell apart.

Ever finer bounds part weights that differ. Weights that are equal are shown so by exact rationals, or by
formal arithmetic. If neither happens at the finest precision, the order is reported as not proved.
"""

from collections.abc import Hashable
from fractions import Fraction
from functools import cached_property
from typing import Any

from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.search.leaderboard import Key, Span, overlapping, strings_of
from rnnwa.automata.model import Automaton
from rnnwa.automata.traces import Excerpts
from rnnwa.budget import Budget
from rnnwa.model import LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.formal import Exponentials, Formal
from rnnwa.numeric.long_intervals import LongIntervals
from rnnwa.numeric.rounding import ball_log_bounds
from rnnwa.recurrent.model import Network

_BITS = (128, 512, 4096, 32768)
"""The precisions that are tried in turn. After the first, whatever is rational is kept exact."""
_LIMBS = (3, 6)
_MOST_UNSMOOTH_NEURONS = 512
_NARROW = 1e-4


class WeightJudge:
    def __init__(self, model: LanguageModel, budget: Budget) -> None:
        self.model, self.budget = model, budget
        self._languages: dict[Hashable, Stepper[Any]] = {}
        self._limbs = _LIMBS if isinstance(model, Network) and _suits_limbs(model) else ()

    def narrow(self, keys: list[Key]) -> list[tuple[float, float] | None]:
        spans: dict[Key, tuple[float, float] | None] = {}
        vague = keys
        for limbs in self._limbs:
            quick = self._quick_spans(vague, limbs)
            spans |= quick
            vague = [key for key, (lower, upper) in quick.items() if not upper - lower < _NARROW]
        for bits in _BITS:
            values = self._enclose(vague, bits)
            spans |= {key: None if value == 0 else ball_log_bounds(value) for key, value in values.items()}
            vague = [key for key, value in values.items() if not _is_narrow(value)]
        return [spans[key] for key in keys]

    def order(self, keys: list[Key]) -> tuple[list[Key], bool]:
        groups, unsettled = [keys] if keys else [], keys
        for limbs in self._limbs:
            spans = self._quick_spans(unsettled, limbs)
            groups = [part for group in groups for part in _parts(group, spans)]
            unsettled = [key for group in groups if len(group) > 1 for key in group]
        for bits in _BITS:
            spans = {key: _span(value) for key, value in self._enclose(unsettled, bits).items()}
            groups = [part for group in groups for part in _parts(group, spans)]
            contests = [group for group in groups if len(group) > 1 and group[0] in spans]
            contests = [group for group in contests if any(spans[key][0] != spans[key][1] for key in group)]
            names = self._identities([key for group in contests for key in group])
            unsettled = [key for group in contests if len({names[key] for key in group}) > 1 for key in group]
        ranked = [key for group in groups for key in sorted(group, key=lambda key: (len(key), key))]
        return ranked, not unsettled

    def reaches(self, key: Key, threshold: Fraction) -> bool | None:
        from flint import ctx, fmpq

        bar = fmpq(threshold.numerator, threshold.denominator)
        for bits in _BITS:
            value = self._enclose([key], bits)[key]
            with ctx.workprec(bits):
                if value >= bar or value < bar:
                    return bool(value >= bar)
            if self._identities([key])[key] == Exponentials.term(Fraction(0), threshold):
                return True
        return None

    def _quick_spans(self, keys: list[Key], limbs: int) -> dict[Key, Span]:
        """Bounds on a network's logarithms: many times quicker than balls, and nearly always enough."""
        if not keys:
            return {}
        bounds = self._weigh(keys, LongIntervals(limbs), ("limbs", limbs))
        lower, upper = bounds.lower, bounds.upper
        return dict(zip(keys, zip(lower.tolist(), upper.tolist(), strict=True), strict=True))

    def _enclose(self, keys: list[Key], bits: int) -> dict[Key, Any]:
        if not keys:
            return {}
        from rnnwa.algorithms.enclosures import most_exact
        from rnnwa.numeric.balls import Balls

        with most_exact(self.model, bits) if bits > _BITS[0] else Balls(bits) as arithmetic:
            return dict(zip(keys, self._weigh(keys, arithmetic, ("bits", bits)), strict=True))

    def _identities(self, keys: list[Key]) -> dict[Key, Hashable]:
        """Values that are equal only for strings of equal weight."""
        unknown: dict[Key, Hashable] = {key: key for key in keys}
        if not keys or (isinstance(self.model, Automaton) and self.model.rational):
            return unknown  # rationals are quicker, and come next
        try:
            sums = self._weigh(keys, Formal(), "formal")
        except OverflowError:
            return unknown
        scale = self.model.spec.scale if isinstance(self.model, Automaton) else "real"
        return {key: value.reduced(scale) for key, value in zip(keys, sums, strict=True)}

    def _weigh(self, keys: list[Key], arithmetic: Arithmetic, name: Hashable) -> WeightArray:
        """The model is lifted once for each `name`, unless it is so large that an excerpt is quicker."""
        strings = strings_of(keys)
        if self._excerpts is not None:
            return forward(self._excerpts.of(strings, self.budget).stepper(arithmetic), strings, self.budget)
        if name not in self._languages:
            self._languages[name] = self.model.stepper(arithmetic)
        return forward(self._languages[name], strings, self.budget)

    @cached_property
    def _excerpts(self) -> Excerpts | None:
        return Excerpts(self.model) if isinstance(self.model, Automaton) and self.model.size > 2000 else None


def _suits_limbs(network: Network) -> bool:
    """Limbs are sound on any network, but a compiled machine's matrices are too large and sparse for them."""
    return network.smooth or network.neurons <= _MOST_UNSMOOTH_NEURONS


def _is_narrow(value: Any) -> bool:
    from rnnwa.numeric.balls import is_tight

    return is_tight(value, 40)


def _span(value: Any) -> Span:
    from flint import arb, ctx

    if not isinstance(value, arb):
        return value, value
    if not value.is_finite():
        return arb.neg_inf(), arb.pos_inf()
    with ctx.workprec(value.bits() + 64):
        return value.lower(), value.upper()


def _parts(group: list[Key], spans: dict[Key, Span]) -> list[list[Key]]:
    return list(overlapping({key: spans[key] for key in group})) if group[0] in spans else [group]
