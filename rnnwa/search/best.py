"""The best strings of a model, with proof, or else with a true bound on what was missed."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from rnnwa import limits
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import LimitError
from rnnwa.evaluate.weights import Scorer
from rnnwa.models.loading import LanguageModel
from rnnwa.models.network import Network
from rnnwa.search.driver import Search
from rnnwa.search.judge import WeightJudge
from rnnwa.search.leaderboard import Key, Leaderboard, strings_of
from rnnwa.search.logs import weight_above
from rnnwa.search.results import BestStrings, Found, Unbounded
from rnnwa.search.signatures import Signatures
from rnnwa.search.tree import Scope, Stage

if TYPE_CHECKING:
    from rnnwa.search.growth import Growth
    from rnnwa.search.plans import AutomatonPlans

_LONGER_NODES = 300
"""Prefixes to spend on showing that the results hold beyond `max_len` too."""
_EXTRA_NODES = 2000
"""Prefixes within which a threshold's witnesses are still improved on."""
_GRACE_SECONDS = 1.0
"""Time to rank the strings found, once the search itself has been stopped."""


def best_strings(
    model: LanguageModel, scope: Scope, budget: Budget, top: int = 1, threshold: Fraction | None = None
) -> BestStrings:
    """The `top` heaviest strings in scope, of those that weigh at least `threshold` if that is given."""
    if not 1 <= top <= limits.RESULTS:
        raise LimitError(f"--top must be from 1 to {limits.RESULTS:,}")
    with np.errstate(all="ignore"):
        return _Job(model, scope, top, threshold, budget).run()


class _Job:
    def __init__(
        self, model: LanguageModel, scope: Scope, top: int, threshold: Fraction | None, budget: Budget
    ) -> None:
        self.model, self.scope, self.budget = model, scope, budget
        self.judge = WeightJudge(model, budget)
        self.board = Leaderboard(self.judge, len(model.alphabet), top, threshold)
        self.signatures = cache(partial(Signatures, model, budget))
        self.search = self._search(scope, self.board, budget)
        self.growth: Growth | None = None

    @cached_property
    def plans(self) -> "AutomatonPlans":
        from rnnwa.search.plans import AutomatonPlans

        assert not isinstance(self.model, Network)
        return AutomatonPlans(self.model, self.budget)

    def _stages(self, scope: Scope, board: Leaderboard, budget: Budget) -> Iterator[Stage]:
        if isinstance(self.model, Network):
            from rnnwa.search.network_tree import network_stages

            yield from network_stages(self.model, scope, board.top, budget)
        else:
            yield from self.plans.stages(scope, board)

    def _search(self, scope: Scope, board: Leaderboard, budget: Budget) -> Search:
        return Search(self._stages(scope, board, budget), scope, board, budget, self.signatures)

    def run(self) -> BestStrings:
        reason = "the search ran out of memory before it had a proof"
        try:
            self._explore()
            keys = self.board.ranked()
        except (OutOfTimeError, LimitError) as error:
            reason = getattr(error, "message", "the search was stopped before it had a proof")
            keys = self._ranked_in_haste()
        proved = self.search.proof is not None and self.board.certain
        if self.search.proof and not proved:
            reason = "two weights could be neither told apart nor proved equal"
        if self.growth:
            reason = "no string is best: weights grow without bound"
        elif self.board.threshold is not None and keys and not self.search.proof and not self.budget.spent:
            reason = "the search ended at strings that reach the threshold; heavier ones may exist"
        join, strings = self.model.alphabet.join, strings_of(keys)
        return BestStrings(
            "proved" if proved else "unproved",
            [
                Found(join(strings[place]), weight)
                for place, weight in enumerate(Scorer(self.model).weigh(strings))
            ],
            weight_above(self._upper_of(keys[0]) if proved and keys else self.search.upper),
            proved and self._holds_for_all_lengths(keys),
            self.board.nodes,
            self._answer(keys, proved),
            Unbounded(*map(join, self.growth)) if self.growth else None,
            "" if proved else reason,
        )

    def _explore(self) -> None:
        endless = self.scope.max_len is None and not isinstance(self.model, Network)
        probes = self._probes() if endless and not self.plans.bounded(self.scope) else iter(())
        for _ in self.search.slices():
            self._report()
            if self.search.proof:
                continue
            if self.search.upper == math.inf:
                next(probes, None)
            if self._answered:
                return

    @property
    def _answered(self) -> bool:
        """Whether the question is settled, though no string has been proved best."""
        board = self.board
        if board.threshold is None:
            return self.growth is not None
        return len(board.leaders()) == board.top and (self.growth is not None or board.nodes > _EXTRA_NODES)

    def _probes(self) -> Iterator[None]:
        """With no bound to guide the search, try ever longer strings: they may be heavy, or show growth."""
        from rnnwa.search.growth import find_growth

        assert not isinstance(self.model, Network)
        length = self.scope.min_len + 16
        while length < limits.SEARCHED_LENGTH:
            scope = replace(self.scope, min_len=max(self.scope.min_len, length // 2), max_len=length)
            board = Leaderboard(self.judge, self.board.symbols, 1)
            for _ in self._search(scope, board, self.budget).slices():
                if board.leaders() or board.nodes > 40 * length:
                    break
            self.board.adopt(board)
            for key in [] if self.growth else board.leaders():
                self.growth = find_growth(self.model, strings_of([key])[0], len(scope.prefix), self.budget)
            yield
            length *= 2

    def _ranked_in_haste(self) -> list[Key]:
        self.judge.budget = Budget(_GRACE_SECONDS)
        try:
            return self.board.ranked()
        except (OutOfTimeError, LimitError):
            self.board.certain = False
            return self.board.leaders()

    def _upper_of(self, key: Key) -> float:
        lower, upper = self.board.spans[key]
        with suppress(OutOfTimeError):
            for span in self.judge.narrow([key] if upper - lower > 1e-9 else []):
                upper = min(upper, span[1]) if span else upper
        return upper

    def _holds_for_all_lengths(self, keys: list[Key]) -> bool:
        """Search the longer strings for a short while, for one that would get on the leaderboard."""
        if self.scope.max_len is None or not self.board.symbols:
            return True
        if self.search.proof and self.search.proof.beyond < self.board.floor:
            return True
        # Each length before `min_len` costs a step, and looking at shorter strings again does no harm.
        scope = Scope(self.scope.prefix, min(self.scope.max_len + 1, self.scope.min_len + 100))
        board = Leaderboard(self.judge, self.board.symbols, self.board.top, self.board.threshold)
        board.adopt(self.board)
        with suppress(OutOfTimeError, LimitError):
            search = self._search(scope, board, self.budget)
            for _ in search.slices():
                rivals = board.leaders() if board.floor > -math.inf else board.spans
                hopeless = search.upper == math.inf or not set(rivals) <= set(self.board.spans)
                if hopeless or board.nodes > _LONGER_NODES:
                    break
            return search.proof is not None and board.ranked() == keys and board.certain
        return False

    def _answer(self, keys: list[Key], proved: bool) -> Literal["yes", "no", "unknown"] | None:
        threshold = self.board.threshold
        if threshold is None:
            return None
        if keys or self.growth or (threshold <= 0 and self.board.saw_zero):
            return "yes"
        return "no" if proved else "unknown"

    def _report(self) -> None:
        if not self.budget.watched:
            return
        progress = f"{self.board.nodes:,} prefixes"
        for key in self.board.leaders()[:1]:
            gap = self.search.upper - self.board.spans[key][0]
            string = self.model.alphabet.join(strings_of([key])[0])
            progress += f", gap {math.exp(gap):.3g}x" if gap < 700 else ", no bound yet"
            progress += f", best {string or 'ε'}"
        self.budget.report(progress)
