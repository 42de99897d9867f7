"""What extraction learns from: Hankel blocks of a corpus or a model, and strings to judge them by."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.consistency import total_mass
from rnnwa.algorithms.extraction.counting import counted_hankel
from rnnwa.algorithms.extraction.fidelity import HeldOut
from rnnwa.algorithms.extraction.querying import is_small_automaton, queried_hankels, wandering
from rnnwa.algorithms.extraction.spectral import Hankel
from rnnwa.algorithms.sample import sample
from rnnwa.algorithms.score import Scorer
from rnnwa.alphabet import Strings
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.model import LanguageModel

_CONTEXTS = (60, 200, 600)
"""Few contexts suit few states or little data, and many suit many, so all are tried."""
_HELD_OUT_SYMBOLS = 20_000
_FIRST_SAMPLE = 1_000
_LONGEST_SAMPLE = 2_000
_WORK = 1e11
"""Multiplications to spend on a model, which take a few seconds."""
_STEP_OVERHEAD = 25_000


def counted_blocks(strings: Strings, symbols: int, states: int) -> Iterator[tuple[int, Hankel]]:
    """Blocks of growing size, each with the number of contexts that was asked for."""
    for contexts in sorted({max(contexts, 3 * states) for contexts in _CONTEXTS}):
        hankel = counted_hankel(strings, symbols, contexts)
        yield contexts, hankel
        if 2 * max(hankel.block.shape) < contexts:
            return  # the corpus has no more contexts to give


def split(strings: Strings, rng: np.random.Generator) -> tuple[Strings, Strings]:
    """Strings to learn from, and up to a tenth to hold out."""
    order = rng.permutation(len(strings))
    held = _first(strings.take(order[: max(1, len(strings) // 10)]))
    return strings.take(np.sort(order[len(held) :])), held


def _first(strings: Strings) -> Strings:
    """As many as it takes to judge an automaton."""
    return strings.take(np.flatnonzero(strings.offsets[:-1] + np.arange(len(strings)) < _HELD_OUT_SYMBOLS))


class ModelSource:
    """A model that is asked for weights and samples.

    Its strings are drawn by their weights if those are a distribution up to a factor, and else by walks.
    """

    def __init__(self, model: LanguageModel, budget: Budget, rng: np.random.Generator) -> None:
        self._model, self._budget, self._rng = model, budget, rng
        self._mass = _log_mass(model, budget)
        walker = wandering(model, rng) if isinstance(model, Automaton) else model
        self._drawn_from = walker if self._mass is None else model
        runs = sample(self._drawn_from, 2 * _FIRST_SAMPLE, rng, _LONGEST_SAMPLE, budget=budget)
        self._steps = len(runs.strings.symbols) / len(runs.strings) + 1
        if self._mass is not None and runs.finished.any():
            self._mass += math.log(runs.finished.mean())
        strings = self._weighty(runs.strings.take(np.flatnonzero(runs.finished)))
        if len(strings) < 2:
            raise InputError(
                f"no sampled string of up to {_LONGEST_SAMPLE:,} symbols has any weight, so there is nothing "
                "to learn from; `rnnwa consistency` shows where the mass goes"
            )
        held_out = self._weighed(_first(strings.take(np.arange(1, len(strings), 2))), self._mass)
        self.held_out = replace(held_out, unfinished=0 if self._mass is None else int((~runs.finished).sum()))
        self._sample = [strings[number] for number in range(0, len(strings), 2)]
        if walker is not self._drawn_from and is_small_automaton(
            model
        ):  # walks reach what is too light to be sampled
            walks = self._weighty(self._draw(walker, _FIRST_SAMPLE // 4))
            self._sample += [walks[number] for number in range(len(walks))]

    def queried(self, states: int) -> list[Hankel]:
        """Blocks of the model's own weights. There are none if they are dear and a sample will do."""
        spanning = self._model.size if is_small_automaton(self._model) else 0
        width = len(self._model.alphabet) + 1
        affordable = math.sqrt(_WORK / 8 / _step_cost(self._model) / width)
        if self._mass is not None and affordable < max(states, 12) and not spanning:
            return []
        size = max(min(int(affordable), 200), 2 * states, 12)
        if width * (size + spanning) ** 2 > limits.QUERIES:
            if self._mass is not None:
                return []
            raise LimitError(
                f"a basis over so many symbols needs more weights than the limit of {limits.QUERIES:,}; "
                "ask for fewer states"
            )
        return list(queried_hankels(self._model, self._sample, size, self._budget, self._rng))

    def counted(self, states: int) -> Iterator[Hankel]:
        """Blocks from the counts of a large sample. There are none if the model is no distribution."""
        if self._mass is None or abs(self._mass) > 700:
            return
        self._budget.report("sampling")
        count = int(_WORK / _step_cost(self._model) / self._steps)
        strings = self._draw(self._model, min(max(count, _FIRST_SAMPLE), 300_000))
        for _, hankel in counted_blocks(strings, len(self._model.alphabet), states) if len(strings) else ():
            yield replace(hankel, start=hankel.start * math.exp(self._mass))

    def long_strings(self) -> HeldOut:
        """Long walks on an automaton, on which a slight fault in a copy of it would grow."""
        walks = (
            self._draw(wandering(self._model, self._rng, 500), 20)
            if is_small_automaton(self._model)
            else self.held_out.strings
        )
        return self._weighed(self._weighty(walks), None)

    def _weighed(self, strings: Strings, log_mass: float | None) -> HeldOut:
        return HeldOut(strings, Scorer(self._model).weigh(strings).wide, log_mass)

    def _draw(self, model: LanguageModel, count: int) -> Strings:
        runs = sample(model, count, self._rng, _LONGEST_SAMPLE, budget=self._budget)
        return runs.strings.take(np.flatnonzero(runs.finished))

    def _weighty(self, strings: Strings) -> Strings:
        return strings.take(np.flatnonzero(Scorer(self._model).weigh(strings).wide.mantissa))


def _log_mass(model: LanguageModel, budget: Budget) -> float | None:
    """None if the weights are no multiple of a distribution. A network's runs are all taken to end."""
    if not isinstance(model, Automaton):
        return 0.0
    if not model.useful.any():
        raise InputError("every string weighs 0, so there is nothing to learn; `rnnwa minimize` gives that")
    mass = None if model.signed else total_mass(model, budget, digits=9).upper
    return float(mass.ln()) if mass else None


def _step_cost(model: LanguageModel) -> float:
    """About how many multiplications it takes to read a symbol."""
    if isinstance(model, Automaton):
        return _STEP_OVERHEAD + len(model.spec.arcs) / max(len(model.alphabet), 1)
    layers = sum(layer.weights.size + 100 * len(layer.weights) for layer in model.spec.layers)
    return _STEP_OVERHEAD + layers + model.spec.prediction.size
