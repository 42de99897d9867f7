"""The weight that a model gives to the unknown symbols of a string, which `known_perplexity` leaves out.

An unknown symbol is read as its substitute, and only the weight of that one step is counted. In an n-gram
model this is the number that KenLM gives the word, back-off weights included.
Cost: one more run along the string.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import Children, LanguageModel, Stepper, Use
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.numbers import Numbers

if TYPE_CHECKING:
    from rnnwa.numeric.balls import Balls


class UnknownSteps(LanguageModel):
    """A string weighs the product of its steps on unknown symbols, each given as the size of the alphabet."""

    def __init__(self, model: LanguageModel, substitute: int, budget: Budget) -> None:
        open_ended = model.open_ended()
        self._model, self._by_weights = open_ended or model, open_ended is not None
        self._substitute, self._budget = substitute, budget
        self.alphabet, self.basis, self.step_work = model.alphabet, model.basis, model.step_work
        self.amplifies_error, self.parameters = model.amplifies_error, model.parameters

    def stepper(self, arithmetic: Arithmetic) -> Stepper[Any]:
        return self._wrapped(self._model.stepper(arithmetic))

    def exact_arithmetic(self, bits: int) -> "Balls":
        return self._model.exact_arithmetic(bits)

    def checked_steppers(self, use: Use) -> Iterable[Stepper[Any]]:
        return map(self._wrapped, self._model.checked_steppers(use if self._by_weights else "probabilities"))

    def _wrapped(self, stepper: Stepper[Any]) -> Stepper[Any]:
        if not self._by_weights:
            self._model.prepare_masses(stepper.arithmetic, self._budget)
        return _UnknownStepper(stepper, self._substitute, self._by_weights)


@dataclass(frozen=True)
class _State:
    inner: Any
    products: WeightArray

    def __len__(self) -> int:
        return len(self.inner)


class _UnknownStepper(Stepper[_State]):
    def __init__(self, inner: Stepper[Any], substitute: int, by_weights: bool) -> None:
        super().__init__(inner.arithmetic, inner.end)
        self._inner, self._substitute, self._by_weights = inner, substitute, by_weights
        self.batch = inner.batch if by_weights else min(inner.batch, 1 + 2**22 // (inner.end + 1))

    def start(self) -> _State:
        return _State(self._inner.start(), self.arithmetic.weights(Numbers.of([1])))

    def extend(self, state: _State, rows: Indices, symbols: Indices) -> _State:
        inner, is_unknown = self._inner, symbols == self.end
        after = inner.extend(state.inner, rows, np.where(is_unknown, self._substitute, symbols))
        products = state.products[rows]
        if len(unknown := np.flatnonzero(is_unknown)):
            if self._by_weights:
                steps = inner.weight(after, unknown) / inner.weight(state.inner, rows[unknown])
            else:
                steps = inner.probabilities(state.inner)[rows[unknown], self._substitute]
            products[unknown] = products[unknown] * steps
        return _State(after, products)

    def weight(self, state: _State, rows: Indices) -> WeightArray:
        return state.products[rows]

    def children(self, state: _State, floor: float = -np.inf) -> Children:
        raise TypeError("these weights are only for whole strings, and have no prefix masses")
