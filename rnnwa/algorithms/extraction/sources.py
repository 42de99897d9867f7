"""What extraction learns from, and the held-out strings that judge what it learns.

Strings serve one of three ends. Training strings make Hankel blocks, validation strings choose among the
automata that those give, and test strings, which choose nothing, give the figures that are reported.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.consistency import total_mass
from rnnwa.algorithms.estimates import Estimate
from rnnwa.algorithms.extraction.hankel import (
    Affixes,
    Hankel,
    counted_blocks,
    queried_hankels,
    sampled_prefixes,
)
from rnnwa.algorithms.extraction.spectral import Learnt, read
from rnnwa.algorithms.sample import sample
from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.union import strings_in_order
from rnnwa.alphabet import String, Strings
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.wide import Wide

_MISS = 10.0
"""What a weight of the wrong sign costs, in nats, and the most that any weight does."""
_HELD_OUT_SYMBOLS = 20_000
_FIRST_SAMPLE = 1_000
_LONGEST_SAMPLE = 2_000
_SHORT_WALK, _LONG_WALK = 10, 500
_WORK = 1e11
"""The multiplications to spend on a model, which take a few seconds."""
_STEP_OVERHEAD = 25_000
"""What learning from one symbol costs beside the model's own step, in multiplications."""


@dataclass(frozen=True)
class Fidelity:
    """How a learnt automaton does on the test strings."""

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

    def loss(self, learnt: Learnt) -> float:
        """The nats a symbol by which to choose among automata."""
        weights, logs = read(learnt, self.strings)
        if self.weights is None:
            losses = -logs
        elif self.log_mass is None:
            ratios = weights / self.weights
            losses = np.where(ratios.mantissa > 0, np.fmin(np.abs(ratios.log()), _MISS), _MISS)
        else:
            losses = np.abs(logs - self.weights.log() + self.log_mass)
        return float(losses.sum()) / self._symbols

    def fidelity(self, learnt: Learnt) -> Fidelity:
        return self._fidelity(*read(learnt, self.strings))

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


def split(strings: Strings, rng: np.random.Generator) -> tuple[Strings, Strings]:
    """Strings to learn from, and up to a tenth to hold out."""
    order = rng.permutation(len(strings))
    held = _first(strings.take(order[: max(1, len(strings) // 10)]))
    return strings.take(np.sort(order[len(held) :])), held


def _first(strings: Strings) -> Strings:
    """As many leading strings as it takes to judge an automaton."""
    return strings.take(np.flatnonzero(strings.offsets[:-1] + np.arange(len(strings)) < _HELD_OUT_SYMBOLS))


class ModelSource:
    """A model that is asked for weights and samples.

    Its strings are drawn by their weights if those are a distribution up to a factor, and else by a walk.
    """

    def __init__(
        self, model: LanguageModel, step_cost: float, budget: Budget, rng: np.random.Generator
    ) -> None:
        """`step_cost` is about how many multiplications the model takes to read a symbol."""
        self._step_cost = _STEP_OVERHEAD + step_cost
        self._model, self._budget, self._rng = model, budget, rng
        self._mass = _log_mass(model, budget)
        self._walk, self._basis = model.random_walk(rng, _SHORT_WALK), model.hankel_basis(rng, budget)
        drawn_from = (self._walk or model) if self._mass is None else model
        runs = sample(drawn_from, 3 * _FIRST_SAMPLE, rng, _LONGEST_SAMPLE, budget=budget)
        self._steps = len(runs.strings.symbols) / len(runs.strings) + 1
        if self._mass is not None and runs.finished.any():
            self._mass += math.log(runs.finished.mean())
        drawn = self._weighed(runs.strings.take(np.flatnonzero(runs.finished)))
        if len(drawn.strings) < 3:
            raise InputError(
                f"hardly any sampled string of up to {_LONGEST_SAMPLE:,} symbols has any weight, so there is "
                "nothing to learn from; `rnnwa consistency` shows where the mass goes"
            )
        unfinished = 0 if self._mass is None else int((~runs.finished).sum())
        self.validation, self.test = (self._third(drawn, first, unfinished) for first in (1, 2))
        self._training = [drawn.strings[number] for number in range(0, len(drawn.strings), 3)]
        if self._basis and self._walk and self._walk is not drawn_from:
            walks = self._weighed(self._draw(self._walk, _FIRST_SAMPLE // 4)).strings
            self._training += [walks[number] for number in range(len(walks))]

    @property
    def has_full_basis(self) -> bool:
        """Whether the queried blocks are sure to have the rank of the whole Hankel matrix."""
        return self._basis is not None

    def queried(self, states: int) -> list[Hankel]:
        """Blocks of the model's own weights. There are none if they are dear and a sample will do."""
        early, late = self._basis or ([], [])
        width = len(self._model.alphabet) + 1
        affordable = math.sqrt(_WORK / 8 / self._step_cost / width)
        if self._mass is not None and affordable < max(states, 12) and not self._basis:
            return []
        size = max(min(int(affordable), 200), 2 * states, 12)
        if width * (size + len(early)) * (size + len(late)) > limits.QUERIES:
            if self._mass is not None:
                return []
            raise LimitError(
                f"a basis over so many symbols needs more weights than the limit of {limits.QUERIES:,}; "
                "ask for fewer states"
            )
        backwards = sampled_prefixes([string[::-1] for string in self._training], size, self._rng)
        suffixes = self._affixes(late, {string[::-1]: count for string, count in backwards.items()}, size)
        prefixes = self._affixes(early, sampled_prefixes(self._training, size, self._rng), size)
        return list(queried_hankels(self._model, prefixes, suffixes, self._budget))

    def _affixes(self, basis: list[String], sampled: Affixes, size: int) -> Affixes:
        """The affixes of one side. If no walk has varied the sample, short strings fill it up."""
        affixes = dict.fromkeys([(), *basis], 1) | sampled
        short = () if self._walk else islice(strings_in_order(len(self._model.alphabet)), size)
        others = [string for string in short if string not in affixes]
        return affixes | dict.fromkeys(others[: max(size - len(affixes), 0)], 1)

    def counted(self, states: int) -> Iterator[Hankel]:
        """Blocks from the counts of a large sample. There are none if the model is no distribution."""
        if self._mass is None or abs(self._mass) > 700:
            return
        self._budget.report("sampling")
        count = int(_WORK / self._step_cost / self._steps)
        strings = self._draw(self._model, min(max(count, _FIRST_SAMPLE), 300_000))
        for _, hankel in counted_blocks(strings, len(self._model.alphabet), states) if len(strings) else ():
            yield replace(hankel, start=hankel.start * math.exp(self._mass))

    def long_walks(self) -> list[HeldOut]:
        """Long strings, on which a slight fault in a copy of the model would grow, if it has walks."""
        walk = self._model.random_walk(self._rng, _LONG_WALK) if self._basis else None
        return [self._weighed(self._draw(walk, 20))] if walk else []

    def _draw(self, model: LanguageModel, count: int) -> Strings:
        runs = sample(model, count, self._rng, _LONGEST_SAMPLE, budget=self._budget)
        return runs.strings.take(np.flatnonzero(runs.finished))

    def _weighed(self, strings: Strings) -> HeldOut:
        """Those of some strings that have weight."""
        weights = weigh(self._model, strings).wide
        kept = np.flatnonzero(weights.mantissa)
        return HeldOut(strings.take(kept), weights[kept], None)

    def _third(self, drawn: HeldOut, first: int, unfinished: int) -> HeldOut:
        assert drawn.weights is not None
        numbers = np.arange(first, len(drawn.strings), 3)
        strings = _first(drawn.strings.take(numbers))
        return HeldOut(strings, drawn.weights[numbers[: len(strings)]], self._mass, unfinished)


def _log_mass(model: LanguageModel, budget: Budget) -> float | None:
    """None if the weights are no multiple of a distribution. Runs that might leak are all taken to end."""
    if model.may_leak:
        return 0.0
    mass = None if model.signed else total_mass(model, budget, digits=9).upper
    if mass == 0:
        raise InputError("every string weighs 0, so there is nothing to learn; `rnnwa minimize` gives that")
    return None if mass is None else float(mass.ln())
