"""The best strings so far, ranked so that rounding never decides."""

import heapq
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, Protocol

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.search.bounds import SYMBOL, Candidates, Prefixes, keys_of
from rnnwa.algorithms.search.bounds import Key as Key
from rnnwa.algorithms.search.shortlist import Shortlist
from rnnwa.alphabet import Strings
from rnnwa.errors import LimitError
from rnnwa.indices import offsets_of
from rnnwa.numeric.rounding import SLACK, above, below

Span = tuple[Any, Any]
"""A lower and an upper bound, of any type that compares exactly. They are equal only for an exact value."""


def strings_of(keys: list[Key]) -> Strings:
    symbols = np.frombuffer(b"".join(keys), SYMBOL).astype(np.int64)
    return Strings(symbols, offsets_of(len(key) // SYMBOL.itemsize for key in keys))


class Judge(Protocol):
    """Settles what a tree's bounds leave open. Its methods may be slow; they see few strings."""

    def narrow(self, keys: list[Key]) -> list[tuple[float, float] | None]:
        """Tighter bounds on the logarithm of each weight, or None for a weight that is exactly 0."""

    def order(self, keys: list[Key]) -> tuple[list[Key], bool]:
        """The strings from best to worst with ties in order, and whether that is proved."""

    def reaches(self, key: Key, threshold: Fraction) -> bool | None:
        """Whether a string weighs at least the threshold; None if that could not be settled."""


def overlapping(spans: dict[Key, Span]) -> Iterator[list[Key]]:
    """The keys in groups, best first, such that each group's weights are all above the next group's."""
    group: list[Key] = []
    lowest: Any = None
    for key in sorted(spans, key=lambda key: spans[key][1], reverse=True):
        lower, upper = spans[key]
        if group and upper < lowest:
            yield group
            group = []
        lowest = min(lowest, lower) if group else lower
        group.append(key)
    if group:
        yield group


class Leaderboard:
    """Keeps every string that may be among the `top` best of those that weigh at least `threshold`."""

    def __init__(
        self,
        judge: Judge,
        symbols: int,
        top: int,
        threshold: Fraction | None = None,
        shortlist: Shortlist | None = None,
    ) -> None:
        """The `shortlist` sees every string that surely reaches the threshold."""
        self.shortlist = shortlist
        self.judge, self.symbols, self.top, self.threshold = judge, symbols, top, threshold
        self.spans: dict[Key, tuple[float, float]] = {}
        self.nodes = 0
        self.saw_zero = False
        """Whether some string weighs 0. It can be trusted only while the floor is minus infinity."""
        self.cancelled = False
        """Whether some string has paths whose weights add up to 0."""
        self.certain = True
        """False once two weights could be neither told apart nor proved equal."""
        self.discarded = -math.inf
        """A bound on every string that was thrown out."""
        self.floor = self._bar = -math.inf
        """Strings below the floor cannot be among the best."""
        if threshold is not None and threshold > 0:
            logs = math.log(threshold.numerator), math.log(threshold.denominator)
            error = (1 + sum(logs)) * SLACK
            self.floor, self._bar = (
                float(below(logs[0] - logs[1], error)),
                float(above(logs[0] - logs[1], error)),
            )
        self._lowers: list[float] = []
        """The highest lower bounds, each of a different string. It is a heap once it holds `top` of them."""
        self._narrowed: set[Key] = set()
        self._settled = self._bytes = 0

    def discard(self, bound: float) -> None:
        self.discarded = max(self.discarded, bound)

    def offer(self, prefixes: Prefixes, candidates: Candidates) -> None:
        rows, lower, upper = candidates
        lower, upper = np.fmax(lower, -np.inf), np.fmin(upper, np.inf)  # NaN says nothing
        if self.shortlist is not None:
            sure = lower > self._bar
            self.shortlist.add(prefixes[rows[sure]], lower[sure])
        if len(rows) > self.top:
            self.floor = max(self.floor, float(np.partition(lower, -self.top)[-self.top]))
        low = upper < self.floor
        self.discard(float(upper[low].max(initial=-np.inf)))
        keys = keys_of(prefixes[rows[~low]])
        self._add(zip(keys, zip(lower[~low].tolist(), upper[~low].tolist(), strict=True), strict=True))
        if self._bytes > limits.RESULT_SYMBOLS * SYMBOL.itemsize:
            self._drop_low()
            if self._bytes > limits.RESULT_SYMBOLS * SYMBOL.itemsize * 0.9:
                raise LimitError(
                    f"the candidate strings are past the limit of {limits.RESULT_SYMBOLS:,} symbols in all"
                )
        if len(self.spans) > 2 * self._settled + self.top + 64:
            self._drop_low()
            if len(self.spans) > 2 * self.top + 32:
                self.ranked()
            self._settled = len(self.spans)

    def adopt(self, other: "Leaderboard") -> None:
        """Take in the strings of another search of the same model."""
        self._add(other.spans.items())

    def _add(self, spans: Iterable[tuple[Key, tuple[float, float]]]) -> None:
        new = {key: span for key, span in spans if key not in self.spans}
        self.spans |= new
        self._bytes += sum(map(len, new))
        self._raise_floor([lower for lower, _ in new.values()])

    def _raise_floor(self, lowers: list[float]) -> None:
        if len(self._lowers) == self.top:
            for lower in lowers:
                heapq.heappushpop(self._lowers, lower)
        else:
            self._lowers += lowers
            if len(self._lowers) < self.top:
                return
            self._lowers = np.sort(self._lowers)[-self.top :].tolist()
        self.floor = max(self.floor, self._lowers[0])

    def _drop_low(self) -> None:
        self._keep([key for key, (_, upper) in self.spans.items() if upper >= self.floor])

    def _keep(self, keys: list[Key]) -> None:
        kept = {key: self.spans.pop(key) for key in keys}
        self.discard(max((upper for _, upper in self.spans.values()), default=-math.inf))
        self.spans, self._bytes = kept, sum(map(len, kept))
        self._lowers = []
        self._raise_floor([lower for lower, _ in kept.values()])

    def leaders(self) -> list[Key]:
        """The best strings by their lower bounds alone, which takes no time and may miss some."""
        sure = (key for key, (lower, _) in self.spans.items() if lower > self._bar)
        return heapq.nlargest(self.top, sure, key=lambda key: self.spans[key][0])

    def ranked(self) -> list[Key]:
        """The best strings so far, in their true order. All others are dropped."""
        self.sharpen()
        if self.threshold is not None:
            self._keep([key for key in self.spans if self._reaches(key, self.threshold)])
        groups = self._leading_groups()
        # One wide span ties up many narrow neighbours, so it is cheaper to narrow it than to judge them all.
        contested = [key for group in groups if len(group) > 1 for key in group]
        if wide := [key for key in contested if self.spans[key][1] - self.spans[key][0] > 3e-5]:
            self._narrow(wide)
            groups = self._leading_groups()
        # One call for all the close contests lets the judge share its work; their order agrees with ours.
        order, certain = self.judge.order([key for group in groups if len(group) > 1 for key in group])
        self.certain &= certain
        judged = iter(order)
        best = [key if len(group) == 1 else next(judged) for group in groups for key in group][: self.top]
        self._keep(best)
        return best

    def _leading_groups(self) -> list[list[Key]]:
        groups: list[list[Key]] = []
        places = 0
        for group in overlapping(self.spans):
            if places < self.top:
                groups.append(group)
                places += len(group)
        return groups

    def sharpen(self) -> None:
        """Have the judge tighten the bounds of strings that may weigh 0, or whose bounds are wide."""
        self._drop_low()
        self._narrow([key for key, (lower, upper) in self.spans.items() if not upper - lower < 1e-2])

    def _narrow(self, keys: list[Key]) -> None:
        keys = [key for key in keys if key not in self._narrowed]
        for key, span in zip(keys, self.judge.narrow(keys), strict=True):
            if span is None:
                self.saw_zero = self.cancelled = True
                del self.spans[key]
            else:
                self.spans[key] = span
        if keys:
            self._drop_low()
            self._narrowed = self._narrowed.union(keys).intersection(self.spans)

    def _reaches(self, key: Key, threshold: Fraction) -> bool:
        answer = self.spans[key][0] > self._bar or self.judge.reaches(key, threshold)
        self.certain &= answer is not None
        return bool(answer)
