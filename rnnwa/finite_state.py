"""What the algorithms can ask of a weighted automaton, beyond what they can ask of any model.

An automaton's weights are linear in a finite state vector. So automata can be negated, subtracted and
compared exactly, which no other kind of model can. An algorithm tests for `FiniteStateModel` to use these
operations, and has a general method for the other kinds.
"""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

from rnnwa.alphabet import String
from rnnwa.budget import Budget
from rnnwa.model import LanguageModel, Stepper

if TYPE_CHECKING:
    from numpy.random import Generator

    from rnnwa.spec.records import AutomatonSpec


class Comparison(NamedTuple):
    """What a comparison of two models has proved. Strings are over the union of their alphabets."""

    witness: String | None
    """A string whose two weights differ. None means that there is none."""
    first: bool = True
    """Whether every string before the witness has equal weights."""


class FiniteStateModel(LanguageModel):
    """Each method gives None if this particular automaton does not allow it, or is too large."""

    # Structure

    @abstractmethod
    def deterministic_automaton(self) -> "AutomatonSpec | None":
        """The automaton's record, if it has one path for each string and no negative weight.

        It then has one initial state and no epsilon arcs, and it may have failure arcs.
        """

    @abstractmethod
    def open_ended(self) -> LanguageModel | None:
        """The automaton with every final weight 1, from which `known_perplexity` takes a step's weight."""

    # Negative weights

    @abstractmethod
    def negated(self) -> LanguageModel:
        """The automaton with the sign of every string's weight changed."""

    @abstractmethod
    def reciprocal(self) -> LanguageModel | None:
        """If every path is negative, a model of -1 / weight, which ranks the strings in the same order."""

    @abstractmethod
    def absolute_masses(self, budget: Budget) -> Stepper[Any] | None:
        """A stepper in intervals whose `children` bound the sums of the absolute weights."""

    # Comparison

    @abstractmethod
    def compare_exactly(self, other: LanguageModel, budget: Budget) -> Comparison | None:
        """Whether another automaton gives every string the same weight."""

    @abstractmethod
    def minus(self, other: LanguageModel, budget: Budget) -> LanguageModel | None:
        """A model of this automaton's weights minus another's, whose bounds let equal parts cancel."""

    # Extraction

    @abstractmethod
    def hankel_basis(self, rng: "Generator", budget: Budget) -> tuple[list[String], list[String]] | None:
        """Prefixes and suffixes on which the Hankel matrix of the weights has its full rank."""

    @abstractmethod
    def random_walk(self, rng: "Generator", length: int) -> LanguageModel:
        """A model whose samples have about `length` symbols and visit even the states of little weight."""
