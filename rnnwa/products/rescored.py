"""The product of two models, under `--times`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.algorithms.search.incumbents import Prefixes, extended, one_prefix
from rnnwa.alphabet import Strings
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import Children, LanguageModel, Stepper, Use
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.rounding import above
from rnnwa.products.bounds import Guided, ProductBound, ProductBounds, ProductState, finite_bound
from rnnwa.products.model import Product, ProductStepper
from rnnwa.products.powers import Power, own_arithmetic
from rnnwa.products.rescoring import Rescoring


class Rescored(Product):
    """A model times a power of another, as in shallow fusion.

    Its `children` are the first model's prefix masses times a guess at the factor. They rank the prefixes of
    a beam, and bound nothing.
    """

    factor: Rescoring
    rational_weights = False

    def stepper(self, arithmetic: Arithmetic) -> Stepper[Any]:
        return _RescoredStepper(self, arithmetic)

    def checked_steppers(self, use: Use) -> Iterable[Stepper[Any]]:
        if use == "weights" and self.basis == "real":
            return [_WholeStrings(self)]
        return super().checked_steppers(use)

    def restricted(self, strings: Strings, budget: Budget) -> LanguageModel:
        first, factor = self.first.restricted(strings, budget), self.factor.restricted(strings, budget)
        return self if first is self.first and factor is self.factor else Rescored(first, factor)

    def float32(self) -> "Rescored":
        return Rescored(self.first.float32(), replace(self.factor, model=self.factor.model.float32()))

    def best_paths(self, budget: Budget | None = None) -> "Rescored":
        return Rescored(self.first.best_paths(budget), self.factor)

    def separate_bounds(self, budget: Budget) -> ProductBounds:
        if self.factor.bonus > 0:
            (counts, last), bonus = self.factor.most_symbols(), float(self.factor.bonus)
            favoured = self.first.with_bonuses(above(counts * bonus), float(above(last * bonus)))
            if favoured is not None:
                return _FavouredBounds(self, favoured, budget)
        return ProductBounds(self, budget)


class _FavouredBounds(ProductBounds):
    """The bonus is bounded together with the first model, which knows how long its strings can be."""

    model: Rescored

    def __init__(self, model: Rescored, favoured: LanguageModel, budget: Budget) -> None:
        super().__init__(model, budget)
        self._favoured = favoured

    def steppers(self, scope: Scope) -> Iterator[Stepper[Any]]:
        if (guide := finite_bound(self._favoured, scope, self.budget)) is None:
            return super().steppers(scope)
        first = Guided(guide, next(self._first.steppers(scope)))
        return iter(
            [ProductBound(first, self.model.factor.bounds(scope, self.budget, bonus_is_bounded=True))]
        )


class _RescoredStepper(ProductStepper):
    def __init__(self, model: Rescored, arithmetic: Arithmetic) -> None:
        own = own_arithmetic(model.first, arithmetic)
        super().__init__(model.first.stepper(own), model.factor.stepper(arithmetic))
        self.arithmetic, self._adopted = arithmetic, Power(Fraction(1), Fraction(0), own, arithmetic).raised

    def weight(self, state: ProductState, rows: Indices) -> WeightArray:
        return self._adopted(self.first.weight(state.first, rows)) * self.factor.weight(state.factor, rows)

    def children(self, state: ProductState, floor: float = -np.inf) -> Children:
        rows, symbols, masses, _ = self.first.children(state.first)
        logs = self.factor.upper(state.factor, rows, symbols, -np.inf)
        kept = np.flatnonzero(logs > -np.inf)
        factors = self.arithmetic.weights(Numbers(-logs[kept].clip(max=1e9)), "neglog")
        return Children(rows[kept], symbols[kept], masses[kept] * factors)


class _WholeStrings(Stepper[Prefixes]):
    """A stepper that only collects symbols, so each model weighs whole strings under its rounding check."""

    batch = 2**14

    def __init__(self, model: Rescored) -> None:
        super().__init__(Doubles(), len(model.alphabet))
        self._model = model

    def start(self) -> Prefixes:
        return one_prefix(())

    def extend(self, state: Prefixes, rows: Indices, symbols: Indices) -> Prefixes:
        return extended(state, rows, symbols)

    def weight(self, state: Prefixes, rows: Indices) -> WeightArray:
        strings = Strings(state[rows].ravel().astype(np.int64), np.arange(len(rows) + 1) * state.shape[1])
        return weigh(self._model.first, strings).wide * self._model.factor.weigh(strings)

    def children(self, state: Prefixes, floor: float = -np.inf) -> Children:
        raise TypeError("this stepper gives only weights")
