"""What a product needs of its second factor, which gives no string a negative weight."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, Generic, TypeVar

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import Basis
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.numbers import Floats

State = TypeVar("State")


class FactorStepper(ABC, Generic[State]):
    """A factor in one arithmetic, over the first model's symbols. It has the methods of a `Stepper`.

    A factor's prefix masses may be infinite, so `upper` stands in place of `children`.
    """

    batch = 2**15

    @abstractmethod
    def start(self) -> State: ...

    @abstractmethod
    def extend(self, state: State, rows: Indices, symbols: Indices) -> State: ...

    @abstractmethod
    def weight(self, state: State, rows: Indices) -> WeightArray: ...

    @abstractmethod
    def upper(self, state: State, rows: Indices, symbols: Indices, floor: float) -> Floats:
        """For some children, a bound on the log weight of every string that begins with each.

        A bound below `floor` may be given as minus infinity. Call this before `weight`.
        """

    @abstractmethod
    def keys(self, state: State) -> Sequence[Hashable] | None:
        """Keys that are equal only if the rows give all completions equal weights, if there are any."""


class Factor(ABC):
    """The second factor of a product. Attributes named as in `LanguageModel` mean the same."""

    amplifies_error = False
    basis: Basis = "real"
    step_work = 100
    ceiling = 0.0
    """A bound on the log weight of every string."""

    @abstractmethod
    def stepper(self, arithmetic: Arithmetic) -> FactorStepper[Any]: ...

    @abstractmethod
    def bounds(self, scope: Scope, budget: Budget) -> FactorStepper[Any]:
        """A stepper in `LogBounds` for the strings of a scope, whose `start` holds the prefix."""
