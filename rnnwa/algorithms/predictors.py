"""Next-symbol distributions of either kind of model, in any arithmetic.

A network gives them itself. For an automaton, the probability of a symbol is a ratio of prefix masses:
the total weight of the strings that go on with it, over that of all strings with the prefix so far.
That needs a finite total mass, and one linear solve for the whole automaton.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from rnnwa.automata.model import Automaton
from rnnwa.automata.sparse import SparseState, SparseStepper
from rnnwa.budget import Budget
from rnnwa.indices import run_starts
from rnnwa.model import LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.recurrent.model import NetworkState, NetworkStepper


class Predictor(ABC):
    language: Stepper[Any]
    end: int
    """The column of stopping."""

    @abstractmethod
    def probabilities(self, state: Any) -> WeightArray:
        """(batch, symbols + 1), with stopping last. A prefix of mass 0 has a row of zeros."""


class NetworkPredictor(Predictor):
    language: NetworkStepper

    def __init__(self, language: NetworkStepper) -> None:
        self.language, self.end = language, language.end

    def probabilities(self, state: NetworkState) -> WeightArray:
        return self.language.arithmetic.exp(state.log_next)


class AutomatonPredictor(Predictor):
    language: SparseStepper

    def __init__(self, language: SparseStepper, masses: WeightArray) -> None:
        """`masses` has the total weight of the paths from each state of the spec."""
        self.language, self.end = language, language.end
        self.masses = masses
        copies = language.arithmetic.zeros(language.table.size - len(masses))  # no symbol leads to these
        self._choices = language.choice_masses(language.arithmetic.concatenate([masses, copies]))

    def probabilities(self, state: SparseState) -> WeightArray:
        language, arithmetic = self.language, self.language.arithmetic
        batch, width = len(state.offsets) - 1, language.end + 1
        options = language.choices(state.entries, self._choices)
        options = options[np.flatnonzero(arithmetic.may_be_nonzero(options.weights))]
        starts = run_starts(options.rows)
        totals = arithmetic.zeros(batch)
        totals[options.rows[starts]] = arithmetic.sum_runs(options.weights, starts)
        options = options[np.flatnonzero(arithmetic.may_be_nonzero(totals)[options.rows])]
        table = arithmetic.zeros(batch * width)
        table[options.rows * width + options.states] = options.weights / totals[options.rows]
        return table.reshape(batch, width)


def predictor(model: LanguageModel, arithmetic: Arithmetic, budget: Budget | None = None) -> Predictor:
    if not isinstance(model, Automaton):
        return NetworkPredictor(model.stepper(arithmetic))
    if isinstance(arithmetic, Doubles):
        return automaton_predictor(model, budget)
    from rnnwa.automata.mass.states import state_masses
    from rnnwa.numeric.balls import Balls

    bits = arithmetic.bits if isinstance(arithmetic, Balls) else 128
    return AutomatonPredictor(model.sparse(arithmetic), state_masses(model, bits, budget))


_last_predictor: dict[Automaton, AutomatonPredictor] = {}


def automaton_predictor(automaton: Automaton, budget: Budget | None = None) -> AutomatonPredictor:
    """In doubles. The last one is kept, as solving for the masses costs far more than a prediction."""
    from rnnwa.automata.mass.states import rounded_masses

    if (found := _last_predictor.get(automaton)) is None:
        with Doubles() as doubles:
            found = AutomatonPredictor(
                automaton.sparse(doubles), rounded_masses(automaton, budget or Budget())
            )
        _last_predictor.clear()
        _last_predictor[automaton] = found
    return found
