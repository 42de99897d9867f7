"""The best strings of a model, with proof, or else the best known and a true bound on what was missed.

A long list is found in rounds. Each round proves several times as many leading strings as the one before,
so the least proved weight falls from round to round, and the last round takes most of the time. A search
that is stopped keeps what its rounds have proved, and fills the list with the heaviest other strings met.
"""

import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Literal

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.search.bounds import Key, Scope
from rnnwa.algorithms.search.results import STOPPED, BestStrings, Unbounded
from rnnwa.algorithms.search.rounds import Round, Searcher
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import LimitError
from rnnwa.model import LanguageModel
from rnnwa.numeric.rounding import weight_above
from rnnwa.numeric.weight import Weight

_ONE_ROUND = 32
"""A list of up to this many strings costs about as much as its first, so it is found in one round."""
_FIRST_ROUND, _LEAST_LATER_ROUND, _ROUND_RATIO = 16, 200, 8
_GRACE_SECONDS = 0.3
"""The time to rank the strings found, and again to weigh them, once the search has been stopped."""
_RANKED_IN_HASTE = 20_000
"""The most strings that can be ranked in that time."""
_LEAD_SECONDS = 1.0
"""The time to weigh the first few of them, without which there would be no results."""
_SECONDS_TO_SORT, _SECONDS_TO_PRINT = 4e-6, 1.5e-5
"""The time that is set aside for each string met, and for each that has become a result."""


def best_strings(
    model: LanguageModel, scope: Scope, budget: Budget, top: int = 1, threshold: Fraction | None = None
) -> BestStrings:
    """The `top` heaviest strings in scope, of those that weigh at least `threshold` if that is given."""
    if not 1 <= top <= limits.RESULTS:
        raise LimitError(f"--top must be from 1 to {limits.RESULTS:,}")
    with np.errstate(all="ignore"):
        return _Job(Searcher(model, scope, top, threshold, budget), budget).run()


def round_sizes(top: int) -> list[int]:
    """How many strings each round looks for."""
    sizes = [top]
    while sizes[0] // _ROUND_RATIO >= _LEAST_LATER_ROUND:
        sizes.insert(0, sizes[0] // _ROUND_RATIO)
    return sizes if top <= _ONE_ROUND else [_FIRST_ROUND, *sizes]


class _SearchTime(Budget):
    """A budget that ends early enough for the strings found to be sorted and printed in time."""

    def __init__(self, whole: Budget, searcher: Searcher) -> None:
        super().__init__(listener=whole.report if whole.watched else None)
        self._whole, self._met, self._results = whole, searcher.shortlist, searcher.weigher.found

    @property
    def remaining(self) -> float:
        needed = len(self._met) * _SECONDS_TO_SORT + len(self._results) * _SECONDS_TO_PRINT
        return max(0.0, self._whole.remaining - needed)


class _Job:
    """Runs the rounds, and keeps what they have shown."""

    def __init__(self, searcher: Searcher, budget: Budget) -> None:
        self._searcher, self._budget = searcher, budget
        self._time = _SearchTime(budget, searcher)
        self._keys: list[Key] = []
        """The best strings of the last round that was ranked, in order."""
        self._proved = 0
        """How many of them are proved to lead."""
        self._upper = math.inf
        self._nodes = 0
        self._saw_zero = False

    def run(self) -> BestStrings:
        searcher, last = self._searcher, None
        for size in round_sizes(searcher.top):
            last = Round(searcher, size, self._time, last.board if last else None)
            try:
                last.explore()
                self._record(last, last.board.ranked())
            except (OutOfTimeError, LimitError) as error:
                self._record(last, self._ranked_in_haste(last))
                return self._unproved(getattr(error, "message", STOPPED))
            if not last.search.proof and not (searcher.growth and searcher.threshold is not None):
                break
            try:
                searcher.weigher.weigh(self._keys, self._time)
            except OutOfTimeError:
                return self._unproved(STOPPED)
            if len(self._keys) < size or size == searcher.top:
                break
            self._budget.publish(self._result(self._keys, STOPPED))
        assert last is not None
        return self._finished(last) if last.proved else self._unproved(last.obstacle)

    def _record(self, last: Round, ranking: list[Key] | None) -> None:
        """Take in what a round has shown. `ranking` is None if its strings could not be put in order."""
        self._nodes += last.board.nodes
        self._saw_zero |= last.board.saw_zero
        proved = last.proved_lead(ranking) if ranking else 0
        if proved and not self._proved:
            assert ranking is not None
            self._upper = min(self._upper, last.upper_of(ranking[0]))
        elif not self._proved:
            self._upper = min(self._upper, last.search.upper)
        if ranking is None:
            ranking = last.board.leaders() if len(last.board.spans) <= _RANKED_IN_HASTE else self._keys
        if proved < self._proved:
            ranking = list(dict.fromkeys(self._keys[: self._proved] + ranking))
        self._keys, self._proved = ranking, max(proved, self._proved)

    def _ranked_in_haste(self, last: Round) -> list[Key] | None:
        self._searcher.judge.budget = Budget(_GRACE_SECONDS)
        with suppress(OutOfTimeError, LimitError):
            return last.board.ranked() if len(last.board.spans) <= _RANKED_IN_HASTE else None
        return None

    def _finished(self, last: Round) -> BestStrings:
        result = self._result(self._keys)
        if self._searcher.scope.max_len is not None:
            self._budget.publish(result)
        result = replace(result, all_lengths=last.holds_for_all_lengths(self._keys))
        self._budget.finish()
        return result

    def _unproved(self, reason: str) -> BestStrings:
        """The proved strings, and then the heaviest of all others that can be weighed in time."""
        searcher, found = self._searcher, self._searcher.weigher.found
        proved, shortlist = self._keys[: self._proved], searcher.shortlist.best()
        wanted = proved + shortlist + self._keys
        with suppress(OutOfTimeError, LimitError):
            searcher.weigher.weigh(wanted[:_FIRST_ROUND], self._time_or(_LEAD_SECONDS))
            searcher.weigher.weigh(wanted, self._time_or(_GRACE_SECONDS))
        self._budget.finish()
        self._proved = next((place for place, key in enumerate(proved) if key not in found), len(proved))
        # The shortlist's weights were estimates, so only now can they be held against the threshold.
        bar = _order(Weight.from_ratio(*max(searcher.threshold or 0, 0).as_integer_ratio()))
        extras = [key for key in shortlist if key in found and _order(found[key].weight) > bar]
        others = [key for key in list(dict.fromkeys(self._keys + extras))[self._proved :] if key in found]
        others.sort(key=lambda key: _order(found[key].weight), reverse=True)
        return self._result((proved[: self._proved] + others)[: searcher.top], reason)

    def _time_or(self, seconds: float) -> Budget:
        """The search's time, unless less than so many seconds of it are left."""
        return self._time if self._time.remaining > seconds else Budget(seconds)

    def _result(self, keys: list[Key], reason: str = "") -> BestStrings:
        """With no reason against it, the whole list is proved."""
        searcher, alphabet = self._searcher, self._searcher.model.alphabet
        unbounded = None
        if searcher.growth:
            parts = searcher.growth._asdict()
            symbols = {name: tuple(alphabet.symbols[place] for place in part) for name, part in parts.items()}
            head, loop, tail = map(alphabet.join, searcher.growth)
            unbounded = Unbounded(head, loop, tail, symbols)
            reason = "no string is best: weights grow without bound"
        return BestStrings(
            status="unproved" if reason else "proved",
            results=[searcher.weigher.found[key] for key in keys],
            upper_bound=weight_above(self._upper),
            all_lengths=False,
            nodes=self._nodes,
            answer=self._answer(complete=not reason),
            unbounded=unbounded,
            reason=reason,
            proved_results=self._proved,
            prefix=alphabet.join(searcher.scope.prefix),
        )

    def _answer(self, complete: bool) -> Literal["yes", "no", "unknown"] | None:
        threshold = self._searcher.threshold
        if threshold is None:
            return None
        if self._keys or self._searcher.growth or (threshold <= 0 and self._saw_zero):
            return "yes"
        return "no" if complete else "unknown"


def _order(weight: Weight) -> tuple[int, int, float]:
    """A key that sorts as the weights do, and many times faster."""
    sign = (weight.mantissa > 0) - (weight.mantissa < 0)
    return sign, sign * weight.exponent, weight.mantissa
