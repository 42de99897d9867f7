"""The best strings of a model, with proof, or else the best known and a true bound on what was missed.

A long list is found in rounds. Each round proves several times as many leading strings as the one before,
so the least proved weight falls from round to round, and the last round takes most of the time. A search
that is stopped keeps what its rounds have proved, and fills the list with the heaviest other strings met.

A model whose basis is floating-point goes through the same search with its outputs taken to be exact, and
a search of it that leaves nothing out is called exhaustive.

The problem is NP-hard for automata (Casacuberta and de la Higuera, 2000) and undecidable for networks
(Chen, Gilroy, Maletti, May and Knight, 2018), so only the budget limits the cost.
"""

import math
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import Literal

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.search.bounds import Estimate, Growth, Scope, SearchBounds, bounds_of, starts_coarsely
from rnnwa.algorithms.search.branch_and_bound import Search, estimate, keyed_stepper
from rnnwa.algorithms.search.comparison import comparison_of
from rnnwa.algorithms.search.incumbents import PRINTED_ERROR, Incumbents, Key, Shortlist, strings_of
from rnnwa.algorithms.search.results import STOPPED, BestStrings, Found, Unbounded
from rnnwa.algorithms.search.weigher import Weigher
from rnnwa.budget import SECOND, Budget, OutOfTimeError
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Indices
from rnnwa.model import LanguageModel
from rnnwa.numeric.rounding import weight_above
from rnnwa.numeric.weight import Weight
from rnnwa.numeric.wide import Weights

_ONE_ROUND = 32
"""A list of up to this many strings costs about as much as its first, so it is found in one round."""
_FIRST_ROUND, _LEAST_LATER_ROUND, _ROUND_RATIO = 16, 200, 16
_GUESSES = 3
_LONGER_NODES = 300
"""Prefixes to spend on showing that the results hold beyond `max_len` too."""
_EXTRA_NODES = 2000
"""Prefixes within which a threshold's one witness is still improved on."""
_LONGEST_REFINED = 64
"""A longer best string may need the whole ladder again, so its upper bound is left with fewer digits."""
_GRACE_SECONDS = 0.3
"""The time to rank the strings found, and again to weigh them, once the search has been stopped."""
_LEAD_SECONDS = 1.0
"""The time to weigh the first few of them, without which there would be no results."""
_SECONDS_TO_SORT, _SECONDS_TO_PRINT = 2e-6, 6e-6
"""The part of the time limit that is set aside for each string met, and for each that has become a result."""


def best_strings(
    model: LanguageModel,
    scope: Scope,
    budget: Budget,
    top: int | Literal["all"] = 1,
    threshold: Fraction | None = None,
) -> BestStrings:
    """The `top` heaviest strings in scope, of those that weigh at least `threshold` if that is given."""
    return deque(search_rounds(model, scope, budget, top, threshold), 1)[0]


def search_rounds(
    model: LanguageModel,
    scope: Scope,
    budget: Budget,
    top: int | Literal["all"] = 1,
    threshold: Fraction | None = None,
) -> Iterator[BestStrings]:
    """What is known after each round. The proved results only grow, and the last item is the answer."""
    if top == "all":
        if threshold is None:
            raise InputError("to list all strings, give the least weight that they must have as --threshold")
        top = limits.RESULTS + 1
    elif not 1 <= top <= limits.RESULTS:
        raise LimitError(f"--top must be from 1 to {limits.RESULTS:,}")
    rounds = _Rounds(model, scope, top, threshold, budget).run()
    while True:
        with np.errstate(all="ignore"):
            best = next(rounds, None)
        if best is None:
            return
        yield best


def round_sizes(top: int) -> list[int]:
    """How many strings each round looks for."""
    sizes = [top]
    while sizes[0] // _ROUND_RATIO >= _LEAST_LATER_ROUND:
        sizes.insert(0, sizes[0] // _ROUND_RATIO)
    return sizes if top <= _ONE_ROUND else [_FIRST_ROUND, *sizes]


class _Rounds:
    """Runs the rounds of one search, and keeps what they have shown."""

    def __init__(
        self, model: LanguageModel, scope: Scope, top: int, threshold: Fraction | None, budget: Budget
    ) -> None:
        self._weigher = weigher = Weigher(model)
        # Bounds are on positive weights, so a model that has none is searched by its reciprocals.
        reciprocal = model.reciprocal() if model.signed and model.basis == "real" else None
        self._negative, self._asked, self._pattern = reciprocal is not None, threshold, model.pattern
        if reciprocal is not None:
            model, threshold = reciprocal, threshold and -1 / threshold
        self._model, self._scope, self._top, self._threshold = model, scope, top, threshold
        self._met = met = Shortlist(top, threshold)
        """The heaviest strings met in any round, with which a stopped search fills its list."""
        self._whole = budget
        listable = met if model.basis == "floating-point" else weigher
        self._budget = budget.reserving(
            lambda: len(met) * _SECONDS_TO_SORT + len(listable) * _SECONDS_TO_PRINT
        )
        self._comparison = comparison_of(model, self._budget)
        self._exact = cache(partial(keyed_stepper, model))
        self._growth: Growth | None = None
        self._keys: list[Key] = []
        """The best strings of the last round that was ranked, in order."""
        self._proved = 0
        """How many of them are proved to lead."""
        self._upper = math.inf
        self._nodes = 0
        self._saw_zero = False

    @cached_property
    def _bounds(self) -> SearchBounds:
        return bounds_of(self._model, self._budget)

    def run(self) -> Iterator[BestStrings]:
        yield (yield from self._rounds())

    def _rounds(self) -> Generator[BestStrings, None, BestStrings]:
        if self._negative and self._asked is not None and self._asked >= 0:
            return replace(self._result([]), all_lengths=True)
        earlier = None
        for size in round_sizes(self._top):
            incumbents, search = Incumbents(self._comparison, size, self._threshold, self._met), None
            try:
                foreseen = None
                if earlier is not None:
                    incumbents.adopt(earlier)
                    foreseen = self._estimate(incumbents)
                search = self._search(self._scope, incumbents, foreseen)
                self._explore(search, incumbents)
                self._record(search, incumbents, incumbents.ranked())
            except (OutOfTimeError, LimitError) as error:
                if search is not None:
                    self._record(search, incumbents, _ranked_in_haste(incumbents))
                return self._unproved(getattr(error, "message", STOPPED))
            if not search.finished and not (self._growth and self._threshold is not None):
                break
            try:
                self._weigher.adopt(incumbents)
                self._weigher.weigh(self._keys, self._budget)
            except OutOfTimeError:
                return self._unproved(STOPPED)
            if len(self._keys) < size or size == self._top:
                break
            self._whole.publish(so_far := self._result(self._keys, STOPPED))
            yield so_far
            earlier = incumbents
        assert search is not None
        if not (search.finished and incumbents.certain):
            return self._unproved(_obstacle(search))
        if len(self._keys) > limits.RESULTS:
            return self._unproved(f"more than the limit of {limits.RESULTS:,} strings reach the threshold")
        result = self._result(self._keys)
        if self._scope.max_len is not None or self._threshold is not None:
            self._whole.publish(result)
        result = replace(result, near_miss=self._near_miss(search, incumbents))
        result = replace(result, all_lengths=self._holds_for_all_lengths(search, incumbents))
        self._whole.finish()
        return result

    # One round

    def _search(self, scope: Scope, incumbents: Incumbents, foreseen: Estimate | None = None) -> Search:
        stages, model = self._bounds.stages(scope, incumbents, foreseen), self._model
        guesses = _GUESSES if foreseen is None and _FIRST_ROUND <= len(incumbents) < incumbents.top else 0
        return Search(stages, scope, incumbents, self._budget, self._exact, model.step_work, guesses)

    def _estimate(self, incumbents: Incumbents) -> Estimate | None:
        if not self._bounds.wants_estimate or self._model.signed:
            return None
        if self._model.basis == "floating-point" or starts_coarsely(self._model):
            return None  # the search itself is as quick
        found = Shortlist(incumbents.top, self._threshold, self._met)
        return estimate(self._model, self._scope, incumbents.lower_bounds(), found, self._budget)

    def _explore(self, search: Search, incumbents: Incumbents) -> None:
        """Search until there is a proof, or the question is answered without one."""
        probes = self._probes(incumbents)
        for _ in search.slices():
            self._report(search, incumbents)
            if search.unseen == math.inf:
                next(probes, None)
            if self._threshold is None:
                answered = self._growth is not None
            else:
                enough = self._growth is not None or (self._top == 1 and search.nodes > _EXTRA_NODES)
                answered = enough and len(incumbents.leaders()) == incumbents.top
            if answered:
                return

    def _probes(self, incumbents: Incumbents) -> Iterator[None]:
        """With no bound to guide the search, try ever longer strings: they may be heavy, or show growth."""
        whole = self._scope
        length = whole.min_len + 16
        while whole.max_len is None and length < limits.SEARCHED_LENGTH and self._bounds.may_grow(whole):
            found = Incumbents(self._comparison, 1)
            search = self._search(Scope(whole.prefix, max(whole.min_len, length // 2), length), found)
            for _ in search.slices():
                if found.leaders() or search.nodes > 40 * length:
                    break
            incumbents.adopt(found)
            for key in [] if self._growth else found.leaders():
                self._growth = self._bounds.growth(strings_of([key])[0], len(whole.prefix))
            yield
            length *= 2

    def _report(self, search: Search, incumbents: Incumbents) -> None:
        if not self._budget.watched:
            return
        progress = f"{search.nodes:,} prefixes"
        if incumbents.top > 1:
            progress += f" for the best {incumbents.top:,}"
        for key in incumbents.leaders(1):
            gap = search.upper - incumbents.lower_bounds()[0]
            progress += f", gap {math.exp(gap):.3g}x" if gap < 700 else ", no bound yet"
            progress += f", best {self._model.alphabet.join(strings_of([key])[0]) or 'ε'}"
        self._budget.report(progress)

    def _record(self, search: Search, incumbents: Incumbents, ranking: list[Key] | None) -> None:
        """Take in what a round has shown. `ranking` is None if its strings could not be put in order."""
        proved, upper = search.proved_lead() if ranking else 0, search.upper
        if ranking and proved and not self._proved:
            first = incumbents.listed()[1][:1]
            upper = float(first.upper[0])
            costly = len(strings_of(ranking[:1]).symbols) > _LONGEST_REFINED
            if upper - first.lower[0] > (1e-6 if costly else 1e-9):
                with suppress(OutOfTimeError):
                    comparison = self._comparison.within(self._time_or(_GRACE_SECONDS))
                    upper = min(upper, float(comparison.narrow(ranking[:1]).upper[0]))
        self._upper = min(self._upper, upper)
        self._nodes += search.nodes
        self._saw_zero |= search.saw_zero
        if ranking and ranking[: self._proved] != (given := self._keys[: self._proved]):
            # A float depends a little on its batch, but results that have been given out must stay.
            ranking = list(dict.fromkeys(given + ranking))[: incumbents.top]
        if proved >= self._proved:
            self._keys, self._proved = incumbents.leaders() if ranking is None else ranking, proved

    def _holds_for_all_lengths(self, search: Search, incumbents: Incumbents) -> bool:
        """Search the longer strings for a short while, for one that would be among the best."""
        scope = self._scope
        if scope.max_len is None or not len(self._model.alphabet) or search.holds_beyond:
            return True
        # Each length before `min_len` costs a step, and looking at shorter strings again does no harm.
        longer = Scope(scope.prefix, min(scope.max_len + 1, scope.min_len + 100))
        others, results = Incumbents(self._comparison, incumbents.top, self._threshold), set(self._keys)
        others.adopt(incumbents)
        with suppress(OutOfTimeError, LimitError):
            search = self._search(longer, others)
            for _ in search.slices():
                beaten = not results.issuperset(others.contenders())
                if beaten or search.upper == math.inf or search.nodes > _LONGER_NODES:
                    break
            return search.finished and others.ranked() == self._keys and others.certain
        return False

    def _near_miss(self, search: Search, incumbents: Incumbents) -> Found | None:
        """If a list has room and something was passed over just below the threshold, look for that string."""
        if not self._threshold or self._threshold < 0 or len(self._keys) == self._top:
            return None
        if search.passed_over < incumbents.floor - PRINTED_ERROR:
            return None
        budget = self._budget.allowing(2 * self._budget.work + SECOND)
        lowered = self._threshold * (1 - Fraction(PRINTED_ERROR))
        others, results = Incumbents(self._comparison, len(self._keys) + 1, lowered), set(self._keys)
        others.adopt(incumbents)
        with suppress(OutOfTimeError, LimitError):
            for _ in self._search(self._scope, others).slices():
                if budget.spent or len(others.leaders()) == others.top:
                    break
            for key in set(others.ranked()) - results:
                self._weigher.weigh([key], self._budget)
                return self._weigher.results([key])[0]
        return None

    # Results

    def _unproved(self, reason: str) -> BestStrings:
        """The proved strings, and then the heaviest of all others that can be weighed in time."""
        weighed, proved, met = self._weigher, self._keys[: self._proved], self._met.leaders()
        wanted = proved + met + self._keys[self._proved :]
        self._weigher.adopt(self._met)
        with suppress(OutOfTimeError, LimitError):
            self._weigher.weigh(wanted[:_FIRST_ROUND], self._time_or(_LEAD_SECONDS))
            self._weigher.weigh(wanted, self._time_or(_GRACE_SECONDS))
        self._whole.finish()
        self._proved = next((place for place, key in enumerate(proved) if key not in weighed), len(proved))
        candidates = list(dict.fromkeys(filter(weighed.__contains__, self._keys + met)))[self._proved :]
        # Some strings were met with estimates, so only their true weights can be held against the threshold.
        bar = Weight.from_ratio(*max(self._asked or 0, 0).as_integer_ratio())
        order = _falling(Weights.concatenate([Weights.of([bar]), weighed.weights(candidates)])).tolist()
        above, known = order.index(0), set(self._keys)
        others = [candidates[place - 1] for place in order[:above]]
        others += [key for place in order[above + 1 :] if (key := candidates[place - 1]) in known]
        return self._result((proved[: self._proved] + others)[: self._top], reason)

    def _time_or(self, seconds: float) -> Budget:
        """The search's time, or else `seconds` if less than that is left."""
        return self._budget if self._budget.remaining > seconds else Budget(seconds)

    def _result(self, keys: list[Key], reason: str = "") -> BestStrings:
        """With no reason against it, the whole list is proved."""
        alphabet, unbounded = self._model.alphabet, None
        if self._growth:
            parts = self._growth._asdict()
            symbols = {name: tuple(alphabet.symbols[place] for place in part) for name, part in parts.items()}
            head, loop, tail = map(alphabet.join, self._growth)
            unbounded = Unbounded(head, loop, tail, symbols)
            reason = "no string is best: weights " + (
                "rise towards 0" if self._negative else "grow without bound"
            )
        results, upper = self._weigher.results(keys[: limits.RESULTS]), self._upper
        if self._model.basis == "floating-point":  # a string that is weighed again may come out heavier
            upper = max(
                [upper, *(weight.log for weight in results.weights[:_ONE_ROUND] if weight.mantissa > 0)]
            )
        return BestStrings(
            status="unproved" if reason else "proved" if self._model.basis == "real" else "exhaustive",
            columns=results,
            upper_bound=weight_above(-math.inf if self._negative else upper),
            all_lengths=False,
            nodes=self._nodes,
            answer=self._answer(complete=not reason),
            unbounded=unbounded,
            reason=reason,
            proved_results=min(self._proved, limits.RESULTS),
            basis=self._model.basis,
            prefix=alphabet.join(self._scope.prefix),
        )

    def _answer(self, complete: bool) -> Literal["yes", "no", "unknown"] | None:
        if self._asked is None:
            return None
        if self._keys or self._growth:
            return "yes"
        if self._asked <= 0 and self._pattern is not None:
            # A string that a pattern rules out weighs 0 too, but is no answer.
            if self._pattern.meets(self._scope):
                return "unknown" if self._model.signed or self._negative else "yes"
        elif self._asked <= 0:
            zero = None
            with suppress(OutOfTimeError, LimitError):
                zero = self._bounds.has_zero(self._scope) if self._negative else self._saw_zero
            if zero is not False:
                return "yes" if zero else "unknown"
        return "no" if complete else "unknown"


def _ranked_in_haste(incumbents: Incumbents) -> list[Key] | None:
    with suppress(OutOfTimeError, LimitError):
        return incumbents.ranked(Budget(_GRACE_SECONDS))
    return None


def _obstacle(search: Search) -> str:
    """Why a round that ended by itself has no proof."""
    if search.finished:
        return "two weights could be neither told apart nor proved equal"
    if search.gave_up:
        return "the search ran out of memory before it had a proof"
    return "the search ended at a string that reaches the threshold; heavier ones may exist"


def _falling(weights: Weights) -> Indices:
    """The places of some weights from the heaviest to the lightest. Equal ones keep their order."""
    if any(abs(weight.exponent) > 2**53 for weight in weights.refined.values()):  # a double would round it
        return np.array(sorted(range(len(weights)), key=weights.__getitem__, reverse=True))
    signs = np.sign(weights.wide.mantissa)
    return np.lexsort((-weights.wide.mantissa, -signs * weights.wide.exponent, -signs))
