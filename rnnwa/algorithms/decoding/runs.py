"""The runs of a model: the view that suits them, and beams of a fitting size."""

from functools import cached_property

import numpy as np
from flint import arb, fmpq

from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding.flows import NetworkFlow
from rnnwa.algorithms.decoding.old_beam import Beam, beam
from rnnwa.algorithms.decoding.views import ExactAutomaton, ExactNetwork, RoundedAutomaton, View
from rnnwa.automata.mass.states import state_masses
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.balls import Balls, Rationals
from rnnwa.numeric.numbers import Objects

_WORK = 10**9
"""Multiplications that take about half a second."""
_BATCH_NUMBERS = 2**22
_EXACT_WEIGHTS = 20_000
_EXACT_BITS = 10**8
"""The most arcs times bits in a state's mass for which exact probabilities take under a second."""
_NEGLIGIBLE = 1e-4
"""A beam that holds the only run ends once less mass than this is still running."""


class Runs:
    """The runs of one model under one decoder, or under none. Use it inside `with Balls(), Doubles():`."""

    def __init__(self, model: LanguageModel, decoder: Decoder | None, budget: Budget) -> None:
        self.model, self.decoder, self._budget = model, decoder, budget

    def prepared(self) -> bool:
        """Whether there was time to find an automaton's masses, without which it has no runs."""
        try:
            return not isinstance(self.model, Automaton) or len(self.masses) > 0
        except InputError:
            if self._budget.spent:
                return False
            raise

    @cached_property
    def masses(self) -> Objects:
        """Of an automaton's states: rationals if those are short enough to compute with, and else balls."""
        assert isinstance(self.model, Automaton)
        masses, spec = state_masses(self.model, 64, self._budget), self.model.spec
        arithmetic = Rationals() if self.model.rational else Balls()
        total = (arithmetic.weights(spec.initial.weights, spec.scale) * masses[spec.initial.states]).sum()
        if not (total > 0 or total < 0):
            raise InputError("this automaton's weights sum to 0, so it has no next-symbol probabilities")
        bits = max(mass.height_bits() if isinstance(mass, fmpq) else 0 for mass in masses)
        return each(arb, masses) if bits * len(spec.arcs) > _EXACT_BITS else masses

    @cached_property
    def rounded(self) -> RoundedAutomaton:
        """Its bounds hold only if no weight is negative."""
        assert isinstance(self.model, Automaton)
        return RoundedAutomaton(self.model, self.masses, self.decoder)

    @property
    def narrow(self) -> bool:
        """Whether there is only one way to go on from each prefix."""
        return len(self.model.alphabet) <= 1 or (self.decoder is not None and self.decoder.count == 1)

    @property
    def dense(self) -> bool:
        """Whether one step of an automaton may take too long in rationals."""
        assert isinstance(self.model, Automaton)
        arcs = len(self.model.spec.arcs)
        return arcs > _EXACT_WEIGHTS and arcs > 4 * self.model.size * (len(self.model.alphabet) + 1)

    @property
    def batch(self) -> int:
        """The most prefixes to step at once. In a dense automaton, each may use every arc."""
        if isinstance(self.model, Automaton) and self.dense:
            return max(_BATCH_NUMBERS // len(self.model.spec.arcs), 1)
        return _BATCH_NUMBERS // (len(self.model.alphabet) + 200) + 1

    @cached_property
    def view(self) -> View:
        """The quickest view, unless the runs are few enough for an exact one."""
        model = self.model
        if not isinstance(model, Automaton):
            exact = self.narrow and model.rational and self._row_work < _EXACT_WEIGHTS
            return (ExactNetwork if exact else NetworkFlow)(model, self.decoder)
        exact = model.signed or (self.narrow and model.rational and not self.dense)
        return ExactAutomaton(model, self.masses, self.decoder) if exact else self.rounded

    def beam(self, lengths: int, budget: Budget, effort: float = 1) -> Beam:
        """A beam as wide as takes about `effort` half seconds over so many lengths."""
        width = int(np.clip(effort * _WORK // (lengths * (self._row_work + 10_000)), 1, self.batch))
        return beam(self.view, width, lengths - 1, budget, _NEGLIGIBLE if self.narrow else 0)

    @cached_property
    def _row_work(self) -> int:
        model = self.model
        if isinstance(model, Automaton):
            return 300 * (len(model.alphabet) + len(model.spec.arcs) // (len(model.alphabet) + 1) + 1)
        weights = sum(layer.weights.size + layer.input.size for layer in model.spec.layers)
        return weights // 2 + model.spec.prediction.size + 300 * model.end
