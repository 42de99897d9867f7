"""The place of a string in the order of the search: by weight, then by length, then by the alphabet.

Result: the rank of each of many strings, or proved bounds on it and an unbiased estimate.
Method: one search lists the best strings down to the lightest of them. For those that it does not reach,
passes over the tree of prefixes count the strings above the weight w. At most (open mass) / w more can exist,
and runs from the open prefixes estimate how many do, as the mean of 1 / weight over the runs that outrank the
string.
Cost: that of listing as many strings as the largest rank.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.estimates import Estimate, measured_runs
from rnnwa.algorithms.events import Event
from rnnwa.algorithms.mass import FOR_BOUNDS, SAMPLES
from rnnwa.algorithms.prefix_tree import SUM_DOWN, SUM_UP, MassTree, Pass, Reservoir, growth_within, room_in
from rnnwa.algorithms.sample import MAX_LENGTH, Samples
from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.search.best import search_rounds
from rnnwa.algorithms.search.comparison import comparison_of
from rnnwa.algorithms.search.incumbents import Key, Prefixes, keys_of, one_prefix
from rnnwa.algorithms.search.results import BestStrings, Symbols
from rnnwa.alphabet import String, Strings
from rnnwa.budget import SECOND, Budget, OutOfTimeError
from rnnwa.errors import InputError
from rnnwa.model import Basis, LanguageModel
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import round_up
from rnnwa.numeric.weight import Weight

_MARGIN = 1e-3
"""How far below the least log weight the search goes, to allow for rounding in single precision."""
_NEAR = 1e-9
"""A run whose log weight is this near a string's is compared with it exactly."""
_FIRST_TOP = 32
"""This many best strings are found first, and their weights suggest how long a list is needed."""
_MOST_TIES = 20_000
_LARGEST = Decimal("1e4000")


@dataclass(frozen=True)
class Rank:
    string: str
    weight: Weight | None
    """None if time ran out before it was known."""
    lower: int | None
    """The best string has rank 1. A string that is ruled out, or whose weight is not above 0, has None."""
    upper: int | None
    """None if no bound is known."""
    estimate: Decimal | None = None
    """An unbiased estimate, while the bounds are apart."""
    standard_error: Decimal | None = None
    samples: int | None = None
    basis: Basis = "real"

    @property
    def settled(self) -> bool:
        return self.lower == self.upper


def ranks(
    model: LanguageModel,
    product: LanguageModel,
    event: Event,
    strings: Strings,
    budget: Budget,
    seed: int = 0,
) -> list[Rank]:
    """The ranks among the strings of the event. `product` is the model times the event's pattern."""
    ranking = _Ranking(model, event, strings, budget, seed)
    with np.errstate(all="ignore"), suppress(OutOfTimeError):
        ranking.search(product, budget.lasting(budget.remaining / 2))
        ranking.count(budget)
    return ranking.results()


class _Ranking:
    """The bounds on the rank of each distinct string. They hold at any point where the budget runs out."""

    def __init__(
        self, model: LanguageModel, event: Event, strings: Strings, budget: Budget, seed: int
    ) -> None:
        self._model, self._event, self._budget, self._rng = model, event, budget, np.random.default_rng(seed)
        self._strings, prefix = [strings[number] for number in range(len(strings))], event.scope.prefix
        inside = event.indicator(strings, np.ones(len(strings), bool)).tolist()
        self._ranks: dict[String, Rank] = {}
        for string, weight, matches in zip(self._strings, weigh(model, strings, budget), inside, strict=True):
            listed = matches and string[: len(prefix)] == prefix and weight.mantissa > 0
            text = model.alphabet.join(string)
            self._ranks[string] = Rank(text, weight, 1 if listed else None, None, basis=model.basis)

    def results(self) -> list[Rank]:
        return [self._ranks[string] for string in self._strings]

    def _unsettled(self) -> list[String]:
        return [string for string, rank in self._ranks.items() if not rank.settled]

    def _bound(self, string: String, lower: int, upper: int | None) -> None:
        old = self._ranks[string]
        upper = min(filter(None, (upper, old.upper)), default=None)
        new = replace(old, lower=max(lower, old.lower or 1), upper=upper)
        self._ranks[string] = (
            replace(new, estimate=None, standard_error=None, samples=None) if new.settled else new
        )

    def search(self, product: LanguageModel, budget: Budget) -> None:
        """List the best strings, unless a short count shows that the ranks are too large for a list."""
        names = self._model.alphabet.symbols
        wanted = {tuple(names[symbol] for symbol in string): string for string in self._unsettled()}
        if not wanted:
            return
        least = min(weight.log for string in wanted.values() if (weight := self._ranks[string].weight))
        threshold = Fraction(SUM_DOWN.exp(Decimal(least - _MARGIN))) if abs(least) < 1e5 else None
        top, counted = _FIRST_TOP, False
        while True:
            for best in search_rounds(product, self._event.scope, budget, top, threshold):
                self._record(best, wanted)
                if not self._unsettled():
                    return
            if best.proved_results < top or top == limits.RESULTS:
                return
            # By Zipf's law, rank times weight is about constant.
            expected = top * math.exp(min(best.columns.weights[-1].log - least, 100))
            if expected > limits.RESULTS / 4 and not counted:
                counted = True
                self.count(budget, SECOND / 8)
                if all(
                    (self._ranks[string].estimate or 0) > 2 * limits.RESULTS for string in self._unsettled()
                ):
                    return
            top = int(min(max(expected, top * (16 if top > _FIRST_TOP else 2)), limits.RESULTS))

    def _record(self, best: BestStrings, wanted: dict[Symbols, String]) -> None:
        if best.unbounded:
            raise InputError("this model's weights grow without bound, so no string has a rank")
        for place, symbols in enumerate(best.columns[: best.proved_results].symbols, 1):
            if (string := wanted.get(symbols)) is not None:
                self._bound(string, place, place)
        for string in self._unsettled():
            self._bound(string, best.proved_results + 1, None)
        self._budget.publish(self.results())

    def count(self, budget: Budget, work: float = math.inf) -> None:
        """Tighten the bounds by passes over the prefixes, within some work, and then estimate the ranks."""
        model, strings = self._model, self._unsettled()
        if model.signed or not strings:
            return
        for_bounds = budget.lasting(budget.remaining * FOR_BOUNDS).allowing(work)
        usable: tuple[_Counts, Pass] | None = None
        # A model whose total mass diverges has no finite prefix masses, and so gets no upper bounds.
        with suppress(OutOfTimeError, InputError):
            keys = [one_prefix(string).tobytes() for string in strings]
            weights = comparison_of(model, for_bounds).narrow(keys)
            tree = MassTree(model, self._event, for_bounds)
            while True:
                before, counts = for_bounds.remaining, _Counts(model, keys, weights, for_bounds)
                last = tree.explore(Reservoir(SAMPLES, self._rng), float(weights.lower.min()), counts.add)
                if counts.settle():
                    usable = counts, last
                for number, string in enumerate(strings):
                    self._bound(string, *counts.bounds(number, last))
                self._budget.publish(self.results())
                self._budget.report(f"{last.nodes:,} prefixes, {len(self._unsettled()):,} ranks unsettled")
                room = room_in(for_bounds, before - for_bounds.remaining)
                if not self._unsettled() or not tree.deepen(last, growth_within(room)):
                    break
        if usable and self._unsettled():
            with suppress(OutOfTimeError, InputError):
                self._estimate(strings, *usable, budget.allowing(10 * SECOND), min(work, SECOND))

    def _estimate(
        self, strings: list[String], counts: "_Counts", last: Pass, budget: Budget, work: float
    ) -> None:
        model, event, starts = self._model, self._event, last.reservoir.draws().strings
        keys: list[Key] = []

        def log_weights(runs: Samples) -> Floats:
            """Infinite for a run that is outside the event, and NaN for one that was cut off."""
            inside = event.indicator(runs.strings, runs.finished)
            logs = np.where(inside == 0, np.inf, np.nan)
            logs[inside == 1] = weigh(model, runs.strings.take(np.flatnonzero(inside == 1)), budget).logs()
            keys.extend(one_prefix(runs.strings[run]).tobytes() for run in range(len(logs)))
            return logs

        longest = int(starts.lengths.max(initial=0)) + event.scope.min_len + MAX_LENGTH
        logs = measured_runs(
            model, log_weights, len(starts), self._rng, longest, None, budget, work, starts, event
        )
        for number, string in enumerate(strings):
            if (rank := self._ranks[string]).settled or rank.weight is None or np.isnan(logs).any():
                continue
            budget.check()
            gaps = logs - rank.weight.log
            near = np.flatnonzero(np.abs(gaps) <= _NEAR * (1 + abs(rank.weight.log))).tolist()
            ahead, earlier = gaps > 0, counts.earlier(number, [keys[run] for run in near], budget)
            ahead[near] = [keys[run] in (earlier or ()) for run in near]
            mean = Estimate.share(np.where(ahead, np.exp(-gaps), 0))
            # Runs that are all far heavier than the string say nothing of how many strings lie between.
            if earlier is not None and mean and mean.standard_error < mean.estimate:
                unit = SUM_UP.divide(last.open.value, SUM_UP.exp(Decimal(rank.weight.log)))
                value, error = mean.scaled(Decimal(int(counts.above[number]) + 1), unit)
                self._ranks[string] = replace(
                    rank, estimate=value, standard_error=error, samples=mean.samples
                )


class _Counts:
    """How many of the strings that one pass finds come before each of some strings."""

    def __init__(self, model: LanguageModel, keys: list[Key], weights: LogBounds, budget: Budget) -> None:
        self._comparison, self._keys, self._weights = comparison_of(model, budget), keys, weights
        self._budget, self._numbers = budget, {key: number for number, key in enumerate(keys)}
        self.above = np.zeros(len(keys), np.int64)
        self._near = np.zeros(len(keys), np.int64)
        """For each ranked string, how many found strings overlap its bounds. It may be among them."""
        self._ties: dict[int, list[Key]] = {}

    def add(self, strings: Prefixes, weights: LogBounds) -> None:
        own = self._weights
        above = len(weights) - np.sort(weights.lower).searchsorted(own.upper, "right")
        near = len(weights) - np.sort(weights.upper).searchsorted(own.lower) - above
        for row, key in enumerate(keys_of(strings)):  # a floating-point weight varies with its batch
            if (number := self._numbers.get(key)) is not None:
                above[number] -= weights.lower[row] > own.upper[number]
        self.above += above
        self._near += near
        for number in np.flatnonzero(near).tolist() if self._near.sum() <= _MOST_TIES + len(own) else ():
            overlapping = (weights.lower <= own.upper[number]) & (weights.upper >= own.lower[number])
            self._ties.setdefault(number, []).extend(keys_of(strings[overlapping]))

    def settle(self) -> bool:
        """Put the overlapping strings in their exact order, and say whether that left none in doubt."""
        for number, ties in self._ties.items():
            if (earlier := self.earlier(number, ties, self._budget)) is not None:
                self.above[number] += len(earlier)
                self._near[number] -= len(ties)
        return not self._near.any()

    def earlier(self, number: int, keys: list[Key], budget: Budget) -> set[Key] | None:
        """The `keys` that come before the ranked string `number`. None if the order is not proved."""
        contest = list(dict.fromkeys([self._keys[number], *keys]))
        if len(contest) == 1:
            return set()
        [order], proved = self._comparison.within(budget).order([contest])
        return {contest[place] for place in order[: order.index(0)]} if proved else None

    def bounds(self, number: int, last: Pass) -> tuple[int, int | None]:
        """Bounds on one string's rank. Open prefixes of mass m hold at most m / w strings of weight w."""
        log, lower = float(self._weights.lower[number]), int(self.above[number]) + 1
        mass = last.open.upper if last.heaviest >= log else last.deep.upper
        least = SUM_DOWN.next_minus(SUM_DOWN.exp(Decimal(log)))
        more = SUM_UP.divide(mass, least) if least > 0 else _LARGEST
        if more >= _LARGEST:
            return lower, None
        upper = lower + int(self._near[number]) + int(more)
        return lower, upper if upper < 10**12 else int(round_up(upper, 6))
