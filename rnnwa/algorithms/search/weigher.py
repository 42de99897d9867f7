"""The weights of a search's strings, which are those that `eval` gives them."""

from collections.abc import Iterable
from itertools import compress, count, filterfalse

import numpy as np

from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.search.incumbents import SYMBOL, Key, Shortlist, strings_of
from rnnwa.algorithms.search.results import ResultColumns
from rnnwa.budget import SECOND, Budget
from rnnwa.model import LanguageModel
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.wide import Weights

_FIRST_STRETCH, _STRETCH_RATIO = 512, 4
_BATCH = 1 << 15
_SHARING = 4
"""About how many of the strings of a long list share each step."""


class Weigher:
    """Weighs strings a batch at a time and keeps their weights, so that a long list can be stopped."""

    def __init__(self, model: LanguageModel) -> None:
        self._model = model
        self._rows: dict[Key, int] = {}
        self._parts = [Weights.of([])]

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: Key) -> bool:
        return key in self._rows

    def weigh(self, keys: Iterable[Key], budget: Budget) -> None:
        """Weigh the strings that are new. If time is short, the earlier ones go first."""
        new = list(dict.fromkeys(filterfalse(self._rows.__contains__, keys)))
        work = sum(map(len, new)) / SYMBOL.itemsize / _SHARING * self._model.step_work
        done, end = 0, len(new) if work < budget.remaining * SECOND else _FIRST_STRETCH
        while done < len(new):
            stretch = sorted(new[done:end])  # sorted strings share the most steps
            for first in range(0, len(stretch), _BATCH):
                budget.check()
                batch = stretch[first : first + _BATCH]
                self._add(batch, weigh(self._model, strings_of(batch), budget))
            done, end = end, _STRETCH_RATIO * end

    def adopt(self, met: Shortlist) -> None:
        """If the model's basis is floating-point, give strings the weights that the search has met.

        Those with wide bounds are left to `weigh`, as are those of a model that is quick to weigh again.
        """
        if self._model.basis == "real":
            return
        keys, bounds = met.listed()
        sharp = bounds.upper - bounds.lower <= (1e-9 if self._model.may_leak else 0.0)
        sharp &= ~np.fromiter(map(self._rows.__contains__, keys), bool, len(keys))
        self._add(compress(keys, sharp.tolist()), Weights(Doubles().exp(bounds.lower[sharp])))

    def weights(self, keys: list[Key]) -> Weights:
        """The weights of some strings that have been weighed."""
        self._parts = [Weights.concatenate(self._parts)]
        return self._parts[0].take(np.fromiter(map(self._rows.__getitem__, keys), np.int64, len(keys)))

    def results(self, keys: list[Key]) -> ResultColumns:
        return ResultColumns.of(self._model.alphabet, strings_of(keys), self.weights(keys))

    def _add(self, keys: Iterable[Key], weights: Weights) -> None:
        self._rows.update(zip(keys, count(len(self._rows))))
        self._parts.append(weights)
