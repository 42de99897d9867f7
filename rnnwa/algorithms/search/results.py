"""The results of a search, with the weights that `eval` gives them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import compress, pairwise
from typing import Any, Literal, NamedTuple, NoReturn, Self

import numpy as np

from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.search.incumbents import Key, strings_of
from rnnwa.budget import Budget
from rnnwa.model import LanguageModel
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.weight import Weight
from rnnwa.numeric.wide import Weights

Symbols = tuple[str, ...]
"""A string as the names of its symbols. Different strings may be joined into the same text."""

STOPPED = "the search was stopped before it had a proof"
_FIRST_BATCH, _LARGEST_BATCH = 512, 8192


class Rival(NamedTuple):
    """What an inexact search returns."""

    method: str
    string: str | None
    """None if the method gives no string; `note` says why."""
    weight: Weight | None
    """The true weight of that string."""
    note: str = ""
    symbols: Symbols | None = None
    missed: bool | None = None
    """Whether the method failed to find a best string. None if that is not known."""


class _Pair(NamedTuple):
    string: str
    weight: Weight


class Found(_Pair):
    """A result. It prints, compares and unpacks as (string, weight), and keeps its `symbols` beside them."""

    symbols: Symbols
    posterior: Weight | None = None
    """If it was asked for and is known, the weight over the mass of all strings with the search's prefix."""
    tree: Any = None
    """The best derivation, if a grammar was searched by its best paths."""

    def __new__(cls, string: str, weight: Weight, symbols: Symbols) -> Self:
        found = tuple.__new__(cls, (string, weight))
        found.symbols = symbols
        return found

    def __reduce__(self) -> tuple[type[Self], tuple[str, Weight, Symbols], dict[str, Any]]:
        return type(self), (self.string, self.weight, self.symbols), vars(self)


class _Texts(NamedTuple):
    head: str
    loop: str
    tail: str


class Unbounded(_Texts):
    """The weights of head, then loop n times, then tail, grow without bound, or if negative towards 0."""

    symbols: dict[str, Symbols]
    """The symbols of `head`, `loop` and `tail`, under those names."""

    def __new__(cls, head: str, loop: str, tail: str, symbols: dict[str, Symbols]) -> Self:
        unbounded = super().__new__(cls, head, loop, tail)
        unbounded.symbols = symbols
        return unbounded

    def __reduce__(self) -> tuple[type[Self], tuple[str, str, str, dict[str, Symbols]]]:
        return type(self), (self.head, self.loop, self.tail, self.symbols)


@dataclass(frozen=True)
class BestStrings:
    status: Literal["proved", "exhaustive", "unproved"]
    """An exhaustive search left nothing out, but took the model's floating-point outputs as they came."""
    results: list[Found]
    """The best strings known, best first."""
    upper_bound: Decimal | None
    """No string within the limits weighs more. None if no finite bound is known."""
    all_lengths: bool
    """Whether the results are proved best among longer strings too."""
    nodes: int
    answer: Literal["yes", "no", "unknown"] | None = None
    """Whether some string reaches the threshold, if one was given."""
    unbounded: Unbounded | None = None
    reason: str = ""
    """Why there is no proof."""
    rivals: Sequence[Rival] = ()
    proved_results: int = 0
    """How many leading results are proved to be the best, in this order."""
    prefix: str = ""
    """The text with which every result begins."""
    basis: Literal["real", "floating-point"] = "real"
    """What the order and the bounds rest on: the model as written, or its floating-point outputs."""
    near_miss: Found | None = None
    """A string that misses the threshold by less than the rounding of a printed weight."""
    note: str = ""
    """Why the results lack something that was asked for, such as their posteriors."""

    def __getstate__(self) -> dict[str, Any]:
        """A long list is pickled several times faster as columns of plain values."""
        if self.results and len(vars(self.results[0])) > 1:  # they have posteriors or trees
            return vars(self)
        weights = [found.weight for found in self.results]
        columns = (
            [found.string for found in self.results],
            [weight.mantissa for weight in weights],
            [weight.exponent for weight in weights],
            [found.symbols for found in self.results],
        )
        return vars(self) | {"results": columns}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(state["results"], list):
            vars(self).update(state)
            return
        strings, mantissas, exponents, symbols = state["results"]
        vars(self).update(
            state, results=list(map(Found, strings, map(Weight, mantissas, exponents), symbols))
        )

    def __bool__(self) -> NoReturn:
        raise TypeError("a search has no truth value; look at its `status`, `answer` or `results`")


class Weigher:
    """Turns strings into results, a batch at a time, so that a long list can be stopped."""

    def __init__(self, model: LanguageModel) -> None:
        self._model = model
        self.found: dict[Key, Found] = {}
        """Every string that has been weighed."""

    def weigh(self, keys: Iterable[Key], budget: Budget) -> None:
        """Add strings to `found`, roughly in the order given."""
        new, done = [key for key in dict.fromkeys(keys) if key not in self.found], 0
        while done < len(new):
            end = done + min(3 * done + _FIRST_BATCH, 32 * _LARGEST_BATCH)
            stretch = sorted(new[done:end])  # sorted strings share the most steps
            for first in range(0, len(stretch), _LARGEST_BATCH):
                budget.check()
                batch = stretch[first : first + _LARGEST_BATCH]
                self._add(batch, weigh(self._model, strings_of(batch), budget))
            done = end

    def adopt(self, keys: list[Key], bounds: LogBounds, budget: Budget) -> None:
        """Add strings of a floating-point model with the weights that the search has met.

        Those with wide bounds are left to `weigh`, as are those of a model that is quick to weigh again.
        """
        width = 1e-9 if self._model.may_leak else 0.0
        sharp = bounds.upper - bounds.lower <= width
        logs = dict(compress(zip(keys, bounds.lower.tolist(), strict=True), sharp.tolist()))
        new = [key for key in logs if key not in self.found]
        for first in range(0, len(new), _LARGEST_BATCH):
            budget.check()
            batch = new[first : first + _LARGEST_BATCH]
            self._add(batch, Weights(Doubles().exp(np.array([logs[key] for key in batch]))))

    def _add(self, keys: list[Key], weights: Weights) -> None:
        alphabet, strings = self._model.alphabet, strings_of(keys)
        names = tuple(map(alphabet.symbols.__getitem__, strings.symbols.tolist()))
        symbols = [names[start:end] for start, end in pairwise(strings.offsets.tolist())]
        results = map(Found, map(alphabet.text, symbols), weights, symbols)
        self.found.update(zip(keys, results, strict=True))
