"""One round of a search: branch and bound for a given number of best strings."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property, partial
from itertools import accumulate
from typing import TYPE_CHECKING

from rnnwa import limits
from rnnwa.algorithms.search.bounds import Key, Scope, Stage
from rnnwa.algorithms.search.driver import Search
from rnnwa.algorithms.search.judge import WeightJudge
from rnnwa.algorithms.search.leaderboard import Leaderboard, strings_of
from rnnwa.algorithms.search.shortlist import Shortlist
from rnnwa.algorithms.search.signatures import Signatures
from rnnwa.algorithms.search.weigher import Weigher
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import LimitError
from rnnwa.model import LanguageModel
from rnnwa.recurrent.model import Network

if TYPE_CHECKING:
    from rnnwa.automata.bounds.growth import Growth
    from rnnwa.automata.bounds.plans import AutomatonPlans

_LONGER_NODES = 300
"""Prefixes to spend on showing that the results hold beyond `max_len` too."""
_EXTRA_NODES = 2000
"""Prefixes within which a threshold's one witness is still improved on."""


class Searcher:
    """What the rounds share. It holds no round, so that their memory is freed as soon as they end."""

    def __init__(
        self, model: LanguageModel, scope: Scope, top: int, threshold: Fraction | None, budget: Budget
    ) -> None:
        self.model, self.scope, self.top, self.threshold = model, scope, top, threshold
        self._budget = budget
        self.judge = WeightJudge(model, budget)
        self.shortlist = Shortlist(top)
        self.weigher = Weigher(model)
        self.growth: Growth | None = None
        self._signatures = cache(partial(Signatures, model, budget))

    @cached_property
    def plans(self) -> "AutomatonPlans":
        from rnnwa.automata.bounds.plans import AutomatonPlans

        assert not isinstance(self.model, Network)
        return AutomatonPlans(self.model, self._budget)

    def search(self, scope: Scope, board: Leaderboard, budget: Budget, sketched: bool = False) -> Search:
        """A network's search that is `sketched` is first tried in plain doubles."""
        return Search(self._stages(scope, board, budget, sketched), scope, board, budget, self._signatures)

    def _stages(self, scope: Scope, board: Leaderboard, budget: Budget, sketched: bool) -> Iterator[Stage]:
        if not isinstance(self.model, Network):
            yield from self.plans.stages(scope, board)
            return
        from rnnwa.recurrent.bounds.network_tree import network_stages
        from rnnwa.recurrent.bounds.sketch import sketch

        plan = sketch(self.model, scope, board, budget) if sketched else None
        if plan:  # if the proof is stopped, these strings are the answer
            self.weigher.weigh(plan.keys, budget)
        yield from network_stages(self.model, scope, board.top, budget, plan)

    def probes(self, board: Leaderboard, budget: Budget) -> Iterator[None]:
        """With no bound to guide the search, try ever longer strings: they may be heavy, or show growth."""
        if self.scope.max_len is not None or isinstance(self.model, Network):
            return
        from rnnwa.automata.bounds.growth import find_growth

        length = self.scope.min_len + 16
        while length < limits.SEARCHED_LENGTH and not self.plans.bounded(self.scope):
            scope = replace(self.scope, min_len=max(self.scope.min_len, length // 2), max_len=length)
            probe = Leaderboard(self.judge, board.symbols, 1)
            for _ in self.search(scope, probe, budget).slices():
                if probe.leaders() or probe.nodes > 40 * length:
                    break
            board.adopt(probe)
            for key in [] if self.growth else probe.leaders():
                self.growth = find_growth(self.model, strings_of([key])[0], len(scope.prefix), budget)
            yield
            length *= 2


class Round:
    def __init__(self, searcher: Searcher, size: int, budget: Budget, earlier: Leaderboard | None) -> None:
        """It looks for the best `size` strings, and starts with those of the `earlier` round."""
        self._searcher, self._budget = searcher, budget
        searcher.judge.budget = budget
        symbols = len(searcher.model.alphabet)
        self.board = Leaderboard(searcher.judge, symbols, size, searcher.threshold, searcher.shortlist)
        if earlier:
            self.board.adopt(earlier)
        self.search = searcher.search(searcher.scope, self.board, budget, sketched=earlier is not None)

    def explore(self) -> None:
        probes = self._searcher.probes(self.board, self._budget)
        for _ in self.search.slices():
            self._report()
            if self.search.proof:
                continue
            if self.search.open_bound == math.inf:
                next(probes, None)
            if self._answered:
                return

    @property
    def _answered(self) -> bool:
        """Whether the question is settled, though no string has been proved best."""
        searcher, board = self._searcher, self.board
        if board.threshold is None:
            return searcher.growth is not None
        enough = searcher.growth is not None or (searcher.top == 1 and board.nodes > _EXTRA_NODES)
        return enough and len(board.leaders()) == board.top

    @property
    def proved(self) -> bool:
        """Whether the whole ranking is proved, once it has been made."""
        return self.search.proof is not None and self.board.certain

    @property
    def obstacle(self) -> str:
        """Why a round that ended by itself has no proof."""
        if self.search.proof:
            return "two weights could be neither told apart nor proved equal"
        if self.search.gave_up:
            return "the search ran out of memory before it had a proof"
        return "the search ended at a string that reaches the threshold; heavier ones may exist"

    def proved_lead(self, ranking: list[Key]) -> int:
        """How many leading strings of the board's ranking outweigh all that the search has yet to see."""
        if self.proved:
            return len(ranking)
        bound, spans = self.search.open_bound, self.board.spans
        if not self.board.certain:  # the ranking then holds only as far as the bounds alone show it
            uppers = [max(bound, self.board.discarded), *(spans[key][1] for key in reversed(ranking[1:]))]
            later = reversed(list(accumulate(uppers, max)))
            clear = [spans[key][0] > upper for key, upper in zip(ranking, later, strict=True)]
            return [*clear, False].index(False)
        return max((rank for rank, key in enumerate(ranking, 1) if spans[key][0] > bound), default=0)

    def upper_of(self, key: Key) -> float:
        """A tight bound on the logarithm of a weight on the board."""
        lower, upper = self.board.spans[key]
        with suppress(OutOfTimeError):
            for span in self._searcher.judge.narrow([key] if upper - lower > 1e-9 else []):
                upper = min(upper, span[1]) if span else upper
        return upper

    def holds_for_all_lengths(self, ranking: list[Key]) -> bool:
        """Search the longer strings for a short while, for one that would get on the leaderboard."""
        searcher, scope = self._searcher, self._searcher.scope
        if scope.max_len is None or not self.board.symbols:
            return True
        if self.search.proof and self.search.proof.beyond < self.board.floor:
            return True
        # Each length before `min_len` costs a step, and looking at shorter strings again does no harm.
        longer = Scope(scope.prefix, min(scope.max_len + 1, scope.min_len + 100))
        board = Leaderboard(searcher.judge, self.board.symbols, self.board.top, self.board.threshold)
        board.adopt(self.board)
        with suppress(OutOfTimeError, LimitError):
            search = searcher.search(longer, board, self._budget)
            for _ in search.slices():
                rivals = board.leaders() if board.floor > -math.inf else board.spans
                hopeless = search.upper == math.inf or not set(rivals) <= set(self.board.spans)
                if hopeless or board.nodes > _LONGER_NODES:
                    break
            return search.proof is not None and board.ranked() == ranking and board.certain
        return False

    def _report(self) -> None:
        if not self._budget.watched:
            return
        progress, spans = f"{self.board.nodes:,} prefixes", self.board.spans
        if self.board.top > 1:
            progress += f" for the best {self.board.top:,}"
        if spans:
            key = max(spans, key=spans.__getitem__)
            gap = max(self.search.open_bound, spans[key][1]) - spans[key][0]
            progress += f", gap {math.exp(gap):.3g}x" if gap < 700 else ", no bound yet"
            progress += f", best {self._searcher.model.alphabet.join(strings_of([key])[0]) or 'ε'}"
        self._budget.report(progress)
