"""The default evaluation: doubles, and higher precision for just those strings on which doubles mislead."""

from functools import cached_property
from typing import Any

import numpy as np

from rnnwa.alphabet import Indices, Strings
from rnnwa.arithmetic.doubles import Doubles, Shaken
from rnnwa.arithmetic.weights import Weights
from rnnwa.arithmetic.wide import Wide
from rnnwa.evaluate import guard
from rnnwa.evaluate.forward import forward
from rnnwa.models.automaton import Automaton
from rnnwa.models.language import Language
from rnnwa.models.loading import LanguageModel
from rnnwa.models.network import Network

__all__ = ["Scorer", "Weights"]

_PROBES = 128


class Scorer:
    """Weighs batch after batch of strings on one model. A string with an `UNKNOWN` symbol weighs 0."""

    def __init__(self, model: LanguageModel) -> None:
        self.model = model
        self._doubles = _AutomatonDoubles(model) if isinstance(model, Automaton) else _NetworkDoubles(model)

    def weigh(self, strings: Strings) -> Weights:
        known = strings.known()
        strings, size = (strings if len(known) == len(strings) else strings.take(known)), len(strings)
        with np.errstate(all="ignore"):
            values = self._doubles.weigh(strings)
        refined = {}
        if len(doubted := np.flatnonzero(~np.isfinite(values.mantissa))):
            from rnnwa.evaluate.enclosures import precise_weights

            precise = precise_weights(self.model, strings.take(doubted))
            values[doubted] = Wide.from_weights(precise)
            refined = dict(zip(known[doubted].tolist(), precise, strict=True))
        wide = Wide.zeros(size)
        wide[known] = values
        return Weights(wide, refined)


class _AutomatonDoubles:
    def __init__(self, automaton: Automaton) -> None:
        self._automaton = automaton

    @cached_property
    def _shaken(self) -> Language[Any]:
        return self._automaton.language(Shaken(1))

    def weigh(self, strings: Strings) -> Wide:
        """NaN where a weight cannot be trusted."""
        values = self._forward(self._automaton.doubles, Doubles(), strings)
        if self._automaton.signed:
            values.mantissa[~guard.steady(values, self._forward(self._shaken, Shaken(1), strings))] = np.nan
        return values

    def _forward(self, language: Language[Any], arithmetic: Doubles, strings: Strings) -> Wide:
        """A dense language gives up on a vector whose entries lie far apart. The sparse one never does."""
        values: Wide = forward(language, strings)
        if len(lost := np.flatnonzero(np.isnan(values.mantissa))):
            values[lost] = forward(self._automaton.sparse(arithmetic), strings.take(lost))
        return values


class _NetworkDoubles:
    def __init__(self, network: Network) -> None:
        self._network = network

    @cached_property
    def _twinned(self) -> Language[Any]:
        return self._network.language(guard.twinned(self._network))

    def weigh(self, strings: Strings) -> Wide:
        """NaN where a weight cannot be trusted."""
        if len(strings) > 4 * _PROBES and self._network.tame:
            # Such a network treats all strings much alike, so a calm sample vouches for the rest.
            probes = forward(self._twinned, strings.take(_probes(strings)))
            if not np.isnan(guard.agreed(probes, guard.TOLERANCE / 30).mantissa).any():
                values: Wide = forward(self._network.doubles, strings)
                return values
        return guard.agreed(forward(self._twinned, strings))


def _probes(strings: Strings) -> Indices:
    """The longest strings, and as many spread over the other lengths."""
    order = np.argsort(strings.lengths)
    return np.concatenate([order[-_PROBES // 2 :], order[:: len(order) // (_PROBES // 2)]])
