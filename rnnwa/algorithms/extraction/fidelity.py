"""How well a learnt automaton does on strings that it was not learnt from."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rnnwa.algorithms.estimates import Estimate
from rnnwa.algorithms.extraction.spectral import Learnt
from rnnwa.alphabet import Strings
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.wide import Wide

_FLOOR = 1e-6
_TINY = 1e-300
_MISS = 10.0
"""What a weight of the wrong sign costs, in nats, and the most that any weight does."""


@dataclass(frozen=True)
class Fidelity:
    strings: int
    negative: int
    """How many of them get a negative weight."""
    perplexity: float | None = None
    """Per symbol, end markers included. None if the source is no distribution, or has `unfinished` runs."""
    source_perplexity: float | None = None
    median_error: float | None = None
    """Relative to the source's weight, like `largest_error`. None for a corpus."""
    largest_error: float | None = None
    standard_error: float | None = None
    """Of `perplexity`, with the `strings` as its samples."""
    unfinished: int = 0
    """Runs of the source that were cut off at the length limit, so that the strings are no fair sample."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    strings: Strings
    weights: Wide | None = None
    """The source's, if it is a model. They are not 0."""
    log_mass: float | None = 0.0
    """Of the source, if the strings were drawn from its distribution."""
    unfinished: int = 0

    @property
    def _symbols(self) -> int:
        return len(self.strings.symbols) + len(self.strings)

    def judge(self, learnt: Learnt) -> tuple[Fidelity, float]:
        """The report, and a loss in nats a symbol by which to choose among automata."""
        weights, logs = read(learnt, self.strings)
        fidelity = self._fidelity(weights, logs)
        if self.weights is None:
            losses = -logs
        elif self.log_mass is None:
            ratios = weights / self.weights
            losses = np.where(ratios.mantissa > 0, np.fmin(np.abs(ratios.log()), _MISS), _MISS)
        else:
            losses = np.abs(logs - self.weights.log() + self.log_mass)
        return fidelity, float(losses.sum()) / self._symbols

    def largest_error(self, learnt: Learnt) -> float:
        return float(self._errors(read(learnt, self.strings)[0]).max(initial=0))

    def of_source(self) -> Fidelity:
        """The report on a perfect copy of the model."""
        assert self.weights is not None
        return self._fidelity(self.weights, self.weights.log() - (self.log_mass or 0))

    def _errors(self, weights: Wide) -> Floats:
        assert self.weights is not None
        with np.errstate(over="ignore"):
            return np.abs((weights / self.weights).floats() - 1)

    def _fidelity(self, weights: Wide, logs: Floats) -> Fidelity:
        fidelity = Fidelity(len(self.strings), int((weights.mantissa < 0).sum()), unfinished=self.unfinished)
        log_mass = None if self.unfinished else self.log_mass
        if log_mass is not None:
            fidelity = replace(fidelity, perplexity=self._perplexity(logs), standard_error=self._error(logs))
        if self.weights is None:
            return fidelity
        errors = self._errors(weights)
        own = None if log_mass is None else self._perplexity(self.weights.log() - log_mass)
        median, largest = float(np.median(errors)), float(errors.max())
        return replace(fidelity, source_perplexity=own, median_error=median, largest_error=largest)

    def _perplexity(self, logs: Floats) -> float:
        return math.exp(-logs.sum() / self._symbols)

    def _error(self, logs: Floats) -> float | None:
        """The standard error of the perplexity, by the delta method for a ratio of two means."""
        sizes = self.strings.lengths + 1
        residual = Estimate.mean((logs - sizes * logs.sum() / self._symbols) / sizes.mean())
        return None if residual is None else self._perplexity(logs) * residual.standard_error


@np.errstate(over="ignore", invalid="ignore")
def read(learnt: Learnt, strings: Strings) -> tuple[Wide, Floats]:
    """The weights of some strings, and their log-probabilities.

    A next-symbol probability is a ratio of prefix masses. Some may be negative, so their absolute values
    are taken, raised to a floor and made to sum to 1. That is a true distribution, whatever the automaton.
    """
    transitions, end = np.ascontiguousarray(learnt.transitions), len(learnt.transitions)
    masses = np.linalg.lstsq(np.identity(learnt.size) - transitions.sum(axis=0), learnt.final)[0]
    outlooks = np.vstack([transitions @ masses, learnt.final]).T
    text = np.insert(strings.symbols, strings.offsets[1:], end)
    members, weights, logs = np.arange(len(strings)), Wide.zeros(len(strings)), np.zeros(len(strings))
    vectors, exponents = np.tile(learnt.initial, (len(strings), 1)), np.zeros(len(strings))
    for length in range(strings.lengths.max(initial=0) + 1):
        symbols = text[strings.offsets[members] + members + length]
        logs[members] += _log_probabilities(np.abs(vectors @ outlooks), symbols)
        ended = symbols == end
        weights[members[ended]] = Wide.of(vectors[ended] @ learnt.final, exponents[ended])
        vectors, members = _moved(vectors[~ended], transitions, symbols[~ended]), members[~ended]
        bits = np.frexp(np.abs(vectors).max(axis=1))[1]
        vectors, exponents = np.ldexp(vectors, -bits[:, None]), exponents[~ended] + bits
    return weights, logs


def _log_probabilities(odds: Floats, symbols: Indices) -> Floats:
    """It works in place, as a large alphabet makes `odds` large. Where they overflow, all count as equal."""
    floors = np.fmax(odds.sum(axis=1, keepdims=True), _TINY) * (_FLOOR / odds.shape[1])
    np.fmax(odds, floors, out=odds)
    shares = odds[np.arange(len(odds)), symbols] / odds.sum(axis=1)
    logs: Floats = np.log(np.where(shares > 0, shares, 1 / odds.shape[1]))
    return logs


def _moved(vectors: Floats, transitions: Floats, symbols: Indices) -> Floats:
    moved = np.empty_like(vectors)
    for symbol in np.unique(symbols).tolist():
        rows = symbols == symbol
        moved[rows] = vectors[rows] @ transitions[symbol]
    return moved
