"""The search bound of a product: the first model's bound on a prefix, times the factor's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.algorithms.search.bounds import Estimate, Scope, SearchBounds, Stage, bounds_of, bytes_of
from rnnwa.algorithms.search.incumbents import Incumbents
from rnnwa.alphabet import String
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import Children, LanguageModel, Stepper
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.rounding import below, log_times_above
from rnnwa.products.factor import FactorStepper

if TYPE_CHECKING:
    from rnnwa.products.model import Product

_SHORT_DIVE, _LONG_DIVE = 32, 100_000
_STAGE_NODES = 2000
"""The prefixes for each string asked for, after which the first model's next bound is tried."""


@dataclass(frozen=True)
class ProductState:
    first: Any
    factor: Any

    def __len__(self) -> int:
        return len(self.first)

    @property
    def nbytes(self) -> int:
        return bytes_of(self.first) + bytes_of(self.factor)


class InStep(Stepper[ProductState]):
    """A model and a factor that read the same prefixes. A subclass gives the children."""

    def __init__(self, first: Stepper[Any], factor: FactorStepper[Any]) -> None:
        super().__init__(first.arithmetic, first.end)
        self.first, self.factor, self.batch = first, factor, min(first.batch, factor.batch)

    def start(self) -> ProductState:
        return ProductState(self.first.start(), self.factor.start())

    def extend(self, state: ProductState, rows: Indices, symbols: Indices) -> ProductState:
        first = self.first.extend(state.first, rows, symbols)
        return ProductState(first, self.factor.extend(state.factor, rows, symbols))

    def weight(self, state: ProductState, rows: Indices) -> Any:
        return self.first.weight(state.first, rows) * self.factor.weight(state.factor, rows)


class ProductBound(InStep):
    def __init__(self, first: Stepper[Any], factor: FactorStepper[Any], ceiling: float = np.inf) -> None:
        """No string's log weight in the factor is above `ceiling`."""
        super().__init__(first, factor)
        self._ceiling = ceiling

    def children(self, state: ProductState, floor: float = -np.inf) -> Children:
        rows, symbols, masses, _ = self.first.children(state.first, _less(floor, self._ceiling))
        least = _less(floor, float(masses.upper.max(initial=-np.inf)))
        bounds = log_times_above(self.factor.upper(state.factor, rows, symbols, least), masses.upper)
        kept = np.flatnonzero(bounds > -np.inf)
        rest = LogBounds.at_most(np.full(len(state), floor))
        return Children(rows[kept], symbols[kept], LogBounds.at_most(bounds[kept]), rest)


class Guided(Stepper[ProductState]):
    """The children of one bound, whose weights may be too high, with the weights of another stepper."""

    def __init__(self, guide: Stepper[Any], weigher: Stepper[Any], prefix: String = ()) -> None:
        """The weigher reads `prefix` first, if its own start does not hold the scope's."""
        super().__init__(weigher.arithmetic, weigher.end)
        self._guide, self._weigher, self._prefix = guide, weigher, np.array(prefix, np.int64)
        self.batch = min(guide.batch, weigher.batch)

    def start(self) -> ProductState:
        return ProductState(self._guide.start(), self._weigher.run(self._weigher.start(), self._prefix))

    def extend(self, state: ProductState, rows: Indices, symbols: Indices) -> ProductState:
        guide = self._guide.extend(state.first, rows, symbols)
        return ProductState(guide, self._weigher.extend(state.factor, rows, symbols))

    def weight(self, state: ProductState, rows: Indices) -> Any:
        return self._weigher.weight(state.factor, rows)

    def children(self, state: ProductState, floor: float = -np.inf) -> Children:
        return self._guide.children(state.first, floor)


def finite_bound(model: LanguageModel | None, scope: Scope, budget: Budget) -> Stepper[Any] | None:
    """The cheapest bound of a model, unless there is no model or the bound is infinite."""
    if model is None:
        return None
    bound = next(bounds_of(model, budget).steppers(scope))
    return bound if (bound.children(bound.start()).masses.upper < np.inf).all() else None


def _less(floor: float, bound: float) -> float:
    """The floor for one factor, if the other is at most `bound`."""
    return float(below(floor - bound)) if np.isfinite(bound) else -np.inf


class ProductBounds(SearchBounds):
    model: "Product"

    def __init__(self, model: "Product", budget: Budget) -> None:
        super().__init__(model, budget)
        self._first = bounds_of(model.first, budget)
        self._plain = type(self._first).stages is SearchBounds.stages
        """Whether the first model's stages are prefix masses. Others may rest on its own incumbents."""
        self.wants_estimate = self._plain and self._first.wants_estimate and model.factor is model.pattern

    def steppers(self, scope: Scope) -> Iterator[Stepper[Any]]:
        factor = self.model.factor
        bounds = factor.bounds(scope, self.budget)
        return (ProductBound(first, bounds, factor.ceiling) for first in self._first.steppers(scope))

    def stages(
        self, scope: Scope, incumbents: Incumbents, estimate: Estimate | None = None
    ) -> Iterator[Stage]:
        factor, masks = self.model.factor, self.model.factor is self.model.pattern
        if masks and self._plain:
            bounds = factor.bounds(scope, self.budget)
            for stage in self._first.stages(scope, incumbents, estimate):
                yield stage._replace(stepper=ProductBound(stage.stepper, bounds, factor.ceiling))
            return
        *cheap, last = self.steppers(scope)
        yield from (Stage(stepper, _STAGE_NODES * incumbents.top) for stepper in cheap)
        # Where the bound knows nothing of where strings end, a long dive would only wander.
        yield Stage(last, dive=_SHORT_DIVE if masks or self.model.may_leak else _LONG_DIVE)
