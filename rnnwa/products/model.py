"""The product of a model and a factor, in which a string weighs the product of its two weights.

Nothing is written out: a state is a pair of states, and a step costs a step of each.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.algorithms.search.bounds import Scope, SearchBounds
from rnnwa.alphabet import String, Strings
from rnnwa.budget import Budget
from rnnwa.model import Children, LanguageModel, StateKey, Stepper, Use
from rnnwa.numeric.arithmetic import Arithmetic
from rnnwa.numeric.numbers import Floats
from rnnwa.products.bounds import InStep, ProductBounds, ProductState
from rnnwa.products.factor import Factor
from rnnwa.products.pattern import Pattern

if TYPE_CHECKING:
    from rnnwa.numeric.balls import Balls


class Product(LanguageModel):
    """A product's `children` only bound its prefix masses, since the factor may rule out what follows."""

    def __init__(self, first: LanguageModel, factor: Factor) -> None:
        self.first, self.factor, self.alphabet = first, factor, first.alphabet
        self.signed, self.may_leak, self.parameters = first.signed, first.may_leak, first.parameters
        self.amplifies_error = first.amplifies_error or factor.amplifies_error
        self.basis = first.basis if factor.basis == "real" else factor.basis
        self.step_work = first.step_work + factor.step_work
        self.pattern, self.longest = first.pattern, first.longest

    @property
    def end_marker(self) -> str:
        return self.first.end_marker

    def prepare_masses(self, arithmetic: Arithmetic, budget: Budget) -> None:
        self.first.prepare_masses(arithmetic, budget)

    def search_bounds(self, budget: Budget) -> SearchBounds:
        return self.first.product_bounds(self, budget) or self.separate_bounds(budget)

    def usual_beam(
        self, width: int, scope: Scope, budget: Budget, factors: Sequence[Factor] = ()
    ) -> list[String] | None:
        return self.first.usual_beam(width, scope, budget, [self.factor, *factors])

    def separate_bounds(self, budget: Budget) -> ProductBounds:
        """The product of a bound for each factor."""
        return ProductBounds(self, budget)


class ProductStepper(InStep):
    def children(self, state: ProductState, floor: float = -np.inf) -> Children:
        rows, symbols, masses, rest = self.first.children(state.first, floor)
        kept = np.flatnonzero(self.factor.upper(state.factor, rows, symbols, -np.inf) > -np.inf)
        return Children(rows[kept], symbols[kept], masses[kept], rest)

    def keys(self, state: ProductState) -> Sequence[StateKey | None] | None:
        first = self.first.keys(state.first)
        if first is None or (others := self.factor.keys(state.factor)) is None:
            return None
        return [key and _paired(key, other) for key, other in zip(first, others, strict=True)]


def _paired(key: StateKey, other: Hashable) -> StateKey:
    """The first model's key, with the factor's key in each direction."""
    parts = tuple(_paired(part, other) for part in key.parts)
    return key._replace(direction=(key.direction, other), parts=parts)


class Matches(Product):
    """A model's weights on the strings that match a pattern, and 0 on all others."""

    factor: Pattern

    def __init__(self, first: LanguageModel, pattern: Pattern) -> None:
        super().__init__(first, pattern)
        self.pattern, self.rational_weights = pattern, first.rational_weights

    def stepper(self, arithmetic: Arithmetic) -> ProductStepper:
        return self._masked(self.first.stepper(arithmetic))

    def checked_steppers(self, use: Use) -> Iterable[Stepper[Any]]:
        return map(self._masked, self.first.checked_steppers(use))

    def _masked(self, first: Stepper[Any]) -> ProductStepper:
        return ProductStepper(first, self.factor.stepper(first.arithmetic))

    def exact_arithmetic(self, bits: int) -> "Balls":
        return self.first.exact_arithmetic(bits)

    def restricted(self, strings: Strings, budget: Budget) -> LanguageModel:
        first = self.first.restricted(strings, budget)
        return self if first is self.first else Matches(first, self.factor)

    def closed_form_size(self, strings: Strings) -> tuple[float, float]:
        return self.first.closed_form_size(strings)

    def float32(self) -> "Matches":
        return Matches(self.first.float32(), self.factor)

    def product_bounds(self, product: Product, budget: Budget) -> SearchBounds | None:
        """If the first model can bound the product without the pattern, the pattern is applied last."""
        inner = type(product)(self.first, product.factor)
        if self.first.product_bounds(inner, budget) is None:
            return None
        return ProductBounds(Matches(inner, self.factor), budget)

    def best_paths(self, budget: Budget | None = None) -> "Matches":
        return Matches(self.first.best_paths(budget), self.factor)

    def with_bonuses(self, bonuses: Floats, last: float) -> "Matches | None":
        favoured = self.first.with_bonuses(bonuses, last)
        return None if favoured is None else Matches(favoured, self.factor)
