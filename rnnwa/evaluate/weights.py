"""The default evaluation: doubles, and higher precision for just those strings on which doubles mislead."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from rnnwa.alphabet import Strings
from rnnwa.arithmetic.doubles import Doubles, Shaken
from rnnwa.arithmetic.weights import Weights
from rnnwa.arithmetic.wide import Wide
from rnnwa.evaluate import guard
from rnnwa.evaluate.forward import forward
from rnnwa.evaluate.stretches import LONG, weigh_in_stretches
from rnnwa.indices import Indices
from rnnwa.models.automaton import Automaton
from rnnwa.models.dense import CompressedLanguage
from rnnwa.models.language import FIRST_ROW, Language
from rnnwa.models.loading import LanguageModel
from rnnwa.models.network import Network
from rnnwa.models.sparse import SparseLanguage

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
        self._plain = _Languages(automaton, Doubles)
        self._shaken = _Languages(automaton, partial(Shaken, 1))

    def weigh(self, strings: Strings) -> Wide:
        """NaN where a weight cannot be trusted."""
        values = self._plain.weigh(strings)
        if self._automaton.signed:
            values.mantissa[~guard.steady(values, self._shaken.weigh(strings), strings.lengths)] = np.nan
        return values


class _Languages:
    """An automaton in one kind of doubles, run in the way that suits each batch."""

    def __init__(self, automaton: Automaton, arithmetic: Callable[[], Doubles]) -> None:
        self._automaton, self._arithmetic = automaton, arithmetic

    def weigh(self, strings: Strings) -> Wide:
        values: Wide = forward((self._spreads(strings) and self._compressed) or self._usual, strings)
        # Dense vectors give up when their entries lie far apart. Sparse ones never do.
        if len(lost := np.flatnonzero(np.isnan(values.mantissa))):
            values[lost] = forward(self._sparse, strings.take(lost))
        return values

    @cached_property
    def _usual(self) -> Language[Any]:
        return self._automaton.language(self._arithmetic())

    @cached_property
    def _sparse(self) -> SparseLanguage:
        return self._automaton.sparse(self._arithmetic())

    @cached_property
    def _compressed(self) -> Language[Any] | None:
        return CompressedLanguage.from_sparse(self._sparse)

    def _spreads(self, strings: Strings) -> bool:
        """Whether a trial on one string is in so many states at once that dense vectors would be quicker."""
        automaton, language = self._automaton, self._usual
        plain = isinstance(language, SparseLanguage) and automaton.linear
        if not plain or len(strings.symbols) < 2000 or len(automaton.alphabet) * automaton.size > 2**24:
            return False
        first = strings.offsets[strings.lengths.argmax()]
        trial = strings.symbols[first : first + min(len(strings.symbols) // len(strings) + 1, 200)]
        state, entries = language.start(), 0
        for symbol in trial:
            state = language.step(state, FIRST_ROW, np.array([symbol]))
            entries += len(state.entries)
        return entries / len(trial) > max(automaton.size / 40, 16)


class _NetworkDoubles:
    def __init__(self, network: Network) -> None:
        self._network = network

    @cached_property
    def _twinned(self) -> Language[Any]:
        return self._network.language(guard.twinned(self._network))

    def weigh(self, strings: Strings) -> Wide:
        """NaN where a weight cannot be trusted."""
        values, rest = Wide.zeros(len(strings)), np.ones(len(strings), bool)
        long = np.flatnonzero(strings.lengths >= LONG)
        for number in long.tolist() if len(long) and self._network.tame else ():
            symbols = strings.symbols_of(number)
            if (weight := weigh_in_stretches(self._network.doubles, symbols)) is not None:
                values[[number]], rest[number] = weight, False
        if rest.all():
            return self._guarded(strings)
        values[rest] = self._guarded(strings.take(np.flatnonzero(rest)))
        return values

    def _guarded(self, strings: Strings) -> Wide:
        if len(strings) > 4 * _PROBES and self._network.tame:
            # Such a network treats all strings much alike, so a calm sample vouches for the rest.
            probes = forward(self._twinned, strings.take(_probes(strings)))
            if not np.isnan(guard.agreed(probes, tolerance=guard.TOLERANCE / 30).mantissa).any():
                values: Wide = forward(self._network.doubles, strings)
                return values
        values = guard.agreed(forward(self._twinned, strings), strings.lengths)
        drifted = np.flatnonzero(np.isnan(values.mantissa))
        if len(drifted):
            drifted = drifted[guard.out_of_reach(self._network, strings.lengths[drifted])]
        if len(drifted):
            values[drifted] = forward(self._network.doubles, strings.take(drifted))
            if np.isfinite(values.mantissa[drifted]).any():
                guard.warn_of_drift(strings.lengths[drifted].max())
        return values


def _probes(strings: Strings) -> Indices:
    """The longest strings, and as many spread over the other lengths."""
    order = np.argsort(strings.lengths)
    return np.concatenate([order[-_PROBES // 2 :], order[:: len(order) // (_PROBES // 2)]])
