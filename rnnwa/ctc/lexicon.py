"""A deterministic word model, such as an n-gram model, spelt in the letters of a CTC matrix.

Each pair of a word and the state that it leads to is a chain of letters, which all its arcs share. If unknown
words have a substitute, its arcs also make open chains, which stand for any letters. Log weights include the
scale and the bonus of `--times`.
"""

from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rnnwa import limits
from rnnwa.alphabet import UNKNOWN, Alphabet
from rnnwa.indices import Indices, expand_ranges, offsets_of
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.wide import Wide
from rnnwa.products.rescoring import Rescoring
from rnnwa.spec.records import FAILURE, AutomatonSpec

_LARGEST_GAIN = 100.0
"""The largest log weight of an arc, or of a run of failure arcs, that cannot overflow."""
_MOST_ARCS, _MOST_OPEN_CHAINS = 2_000_000, 256


class Following(NamedTuple):
    """For each word in sorted order, what reading it from one state does."""

    logs: Floats
    sizes: Floats
    """The sum of the absolute values that each logarithm is made of, which limits its rounding error."""
    chains: Indices


class Lexicon:
    """The word model's arcs and chains as arrays. `fallbacks` has the target of each state's failure arc."""

    def __init__(self, spec: AutomatonSpec, factor: Rescoring, spellings: dict[int, tuple[int, ...]]) -> None:
        """`spellings` has the letters of each word that can be spelt."""
        scale, bonus = float(factor.scale), float(factor.bonus)

        def logs_of(numbers: Numbers) -> Floats:
            return Wide.from_numbers(numbers, spec.scale).log() * scale

        self.space = factor.alphabet.index[" "]
        order = sorted(spellings, key=spellings.__getitem__)
        self.words = [spellings[word] for word in order]
        """In sorted order, so that the words with one beginning are a range."""
        self.start, self.start_log = int(spec.initial.states[0]), float(logs_of(spec.initial.weights)[0])
        self.least_size = 1 + scale + abs(bonus)

        logs = logs_of(spec.arcs.weights)
        self._read_failures(spec, logs)
        self._read_finals(spec, logs_of(spec.final.weights))
        self._build_chains(spec, order, logs + bonus, factor.substitute)
        self.ranges = lru_cache(2**16)(self._ranges)

    def _read_failures(self, spec: AutomatonSpec, logs: Floats) -> None:
        arcs, states, failing = spec.arcs, len(spec.states), spec.arcs.labels == FAILURE
        self.fallbacks, self.fallback_logs = np.full(states, -1), np.zeros(states)
        self.fallbacks[arcs.sources[failing]] = arcs.targets[failing]
        self.fallback_logs[arcs.sources[failing]] = logs[failing]
        self.levels: list[Indices] = []
        """The states that have a failure arc, each later than its target."""
        level = self.fallbacks < 0
        while (level := level[self.fallbacks] & (self.fallbacks >= 0)).any():
            self.levels.append(np.flatnonzero(level))
            if len(self.levels) > limits.NGRAM_ORDER:
                break

    def _read_finals(self, spec: AutomatonSpec, logs: Floats) -> None:
        """Each state's final weight, which it takes from its failure arc's target if it has none."""
        states = len(spec.states)
        self.finals, self.final_sizes = np.full(states, -np.inf), np.zeros(states)
        own = np.zeros(states, bool)
        self.finals[spec.final.states], own[spec.final.states] = logs, True
        self.final_sizes[own] = np.abs(self.finals[own]) + self.least_size
        for rows in (rows[~own[rows]] for rows in self.levels):
            targets, steps = self.fallbacks[rows], self.fallback_logs[rows]
            self.finals[rows] = steps + self.finals[targets]
            self.final_sizes[rows] = np.abs(steps) + self.least_size + self.final_sizes[targets]

    def _build_chains(self, spec: AutomatonSpec, order: list[int], logs: Floats, substitute: int) -> None:
        """`order` has the word model's number for each of `words`."""
        arcs, states = spec.arcs, len(spec.states)
        places = np.full(len(spec.alphabet) - FAILURE, -1)
        places[order] = np.arange(len(order))
        kept = np.flatnonzero(places[arcs.labels] >= 0)
        labels = places[arcs.labels[kept]]
        self.unknown = -1
        """The last word, if it stands for all those outside the vocabulary."""
        spelt = self.words
        if substitute != UNKNOWN:
            self.unknown, spelt = len(spelt), [*spelt, (self.space,)]
            more = np.flatnonzero(arcs.labels == substitute)
            kept, labels = np.append(kept, more), np.append(labels, np.full(len(more), self.unknown))
        by_source = np.argsort(arcs.sources[kept], kind="stable")
        kept, self._labels, self._count = kept[by_source], labels[by_source], len(spelt)
        self.sources, self.logs = arcs.sources[kept], logs[kept]
        self._offsets = offsets_of(np.bincount(self.sources, minlength=states))
        pairs, self.chains = np.unique(self._labels * states + arcs.targets[kept], return_inverse=True)
        """The chain of each arc."""
        words, self.targets = np.divmod(pairs, states)
        starts = offsets_of(map(len, spelt))
        _, positions = expand_ranges(starts[words], starts[words + 1])
        self.letters = np.array([letter for word in spelt for letter in word], np.int64)[positions]
        """The chains, laid end to end between `edges`."""
        self.edges = offsets_of(np.diff(starts)[words])
        self.first_open = int(words.searchsorted(len(self.words)))
        """The open chains come last, and each has one letter that only holds its place."""

    @staticmethod
    def of(factor: Rescoring) -> "Lexicon | None":
        """None unless the model is a small enough deterministic automaton, with one spelling a word."""
        if not factor.spelt or " " not in factor.alphabet.index:
            return None
        spec = factor.model.deterministic_automaton()
        if (
            spec is None
            or len(spec.arcs) > _MOST_ARCS
            or not (spellings := _spellings(factor.alphabet, spec))
        ):
            return None
        lexicon = Lexicon(spec, factor, spellings)
        gains = lexicon.logs, lexicon.finals, lexicon.fallback_logs * len(lexicon.levels)
        finite = all((logs <= _LARGEST_GAIN).all() for logs in gains)
        small = len(lexicon.targets) - lexicon.first_open <= _MOST_OPEN_CHAINS
        shallow = len(lexicon.levels) <= limits.NGRAM_ORDER
        return lexicon if finite and small and shallow and len(lexicon.logs) else None

    def following(self, state: int) -> Following:
        path, log, size = [], 0.0, self.least_size
        while state >= 0:
            path.append((slice(*self._offsets[state : state + 2]), log, size))
            step, state = self.fallback_logs[state], self.fallbacks[state]
            log, size = log + step, size + abs(step) + self.least_size
        count = self._count
        result = Following(np.full(count, -np.inf), np.zeros(count), np.zeros(count, np.int64))
        for arcs, log, size in reversed(path):  # a state's own arcs hide those that it falls back on
            words, logs = self._labels[arcs], self.logs[arcs]
            result.logs[words], result.sizes[words] = logs + log, np.abs(logs) + size
            result.chains[words] = self.chains[arcs]
        return result

    def _ranges(self, letters: tuple[int, ...]) -> tuple[int, Indices, Indices]:
        """The word of these letters, or `unknown`; the letters that can follow; and their ranges of words."""
        first = bisect_left(self.words, letters)
        word = first if self.words[first : first + 1] == [letters] else self.unknown
        symbols, edges = [], [first + (word != self.unknown)]
        while edges[-1] < len(self.words) and self.words[edges[-1]][: len(letters)] == letters:
            symbols.append(self.words[edges[-1]][len(letters)])
            edges.append(bisect_left(self.words, (*letters, symbols[-1] + 1)))
        return word, np.array(symbols, np.int64), np.array(edges)


def _spellings(alphabet: Alphabet, spec: AutomatonSpec) -> dict[int, tuple[int, ...]] | None:
    """None if a longer token, such as a word piece, holds a space or gives some word a second spelling."""
    index, words = alphabet.index, spec.alphabet.symbols
    spellings = {
        number: tuple(map(index.__getitem__, word))
        for number, word in enumerate(words)
        if " " not in word and all(map(index.__contains__, word))
    }
    text = " ".join(words)
    for token in (token for token in index if len(token) > 1):
        number = spec.alphabet.index.get(token)
        if " " in token or number in spellings or text.count(token) > (number is not None):
            return None
        if number is not None:
            spellings[number] = (index[token],)
    return spellings
