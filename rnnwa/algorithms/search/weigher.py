"""Turns the strings of a search into results, with the weights that `eval` gives.

It works in batches that take a fraction of a second, so that a long list can be stopped.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

from rnnwa.algorithms.score import Scorer
from rnnwa.algorithms.search.bounds import Key
from rnnwa.algorithms.search.leaderboard import strings_of
from rnnwa.algorithms.search.results import Found
from rnnwa.budget import Budget
from rnnwa.model import LanguageModel
from rnnwa.recurrent.model import Network

_MOST_STRINGS = 8192
_PRODUCTS = 500_000_000
"""The strings of one batch, times the weights of a network."""


class Weigher:
    def __init__(self, model: LanguageModel) -> None:
        self._model = model
        self._batch = _MOST_STRINGS
        if isinstance(model, Network):
            layers = sum(layer.weights.size + layer.input.size for layer in model.spec.layers)
            self._batch = min(self._batch, max(16, _PRODUCTS // (layers + model.spec.prediction.size)))
        self.found: dict[Key, Found] = {}
        """Every string that has been weighed."""

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._model)

    def weigh(self, keys: Iterable[Key], budget: Budget) -> None:
        """Add strings to `found`, roughly in the order given."""
        new, done = [key for key in dict.fromkeys(keys) if key not in self.found], 0
        while done < len(new):
            stretch = sorted(new[done : 2 * done + self._batch // 8])  # sorted strings share the most steps
            for first in range(0, len(stretch), self._batch):
                budget.check()
                self._weigh_batch(stretch[first : first + self._batch], budget)
            done += len(stretch)

    def _weigh_batch(self, keys: list[Key], budget: Budget) -> None:
        alphabet, strings = self._model.alphabet, strings_of(keys)
        names = tuple(map(alphabet.symbols.__getitem__, strings.symbols.tolist()))
        weights, ranges = self._scorer.weigh(strings, budget), pairwise(strings.offsets.tolist())
        for key, weight, (start, end) in zip(keys, weights, ranges, strict=True):
            symbols = names[start:end]
            self.found[key] = Found(alphabet.separator.join(symbols), weight, symbols)
