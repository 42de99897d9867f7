"""Weighted automata. A string weighs the sum of its paths, and a path the product of its weights."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.alphabet import String, Strings
from rnnwa.automata.dense import DenseStepper
from rnnwa.automata.intervals import IntervalStepper
from rnnwa.automata.lifted import useful_states
from rnnwa.automata.parallel_arcs import summed_parallel_arcs
from rnnwa.automata.products import ProductStepper
from rnnwa.automata.sparse import SparseStepper
from rnnwa.automata.state_masses import StateMasses
from rnnwa.budget import Budget
from rnnwa.indices import Indices, Mask
from rnnwa.model import Comparison, LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.semirings import REAL, Semiring
from rnnwa.numeric.weight import Weight
from rnnwa.spec.records import EPSILON, FAILURE, AutomatonSpec

if TYPE_CHECKING:
    from rnnwa.algorithms.consistency import Consistency
    from rnnwa.algorithms.decoders import Decoder
    from rnnwa.algorithms.decoding.methods import Method
    from rnnwa.algorithms.lengths_result import Lengths
    from rnnwa.algorithms.sample import Sampler
    from rnnwa.algorithms.search.bounds import SearchBounds
    from rnnwa.automata.excerpts import Excerpts
    from rnnwa.numeric.balls import Balls

_MANY_STATES = 2000
"""Past this many states, it pays to find the part that some strings use before making it exact."""


class Automaton(LanguageModel):
    spec: AutomatonSpec
    semiring: Semiring = REAL

    def __init__(self, spec: AutomatonSpec) -> None:
        self.written = spec
        """The spec as it was given. In `spec`, parallel arcs that may cancel are added up."""
        self.spec, self.alphabet = summed_parallel_arcs(spec), spec.alphabet
        self.masses = StateMasses(self)

    @property
    def size(self) -> int:
        return len(self.spec.states)

    @property
    def rational(self) -> bool:
        """Whether the weights are given as themselves, and not as logarithms."""
        return self.spec.scale == "real"

    @cached_property
    def signed(self) -> bool:  # type: ignore[override]
        """Whether any weight is negative."""
        parts = (self.spec.initial, self.spec.arcs, self.spec.final)
        return self.rational and any((part.weights.signs < 0).any() for part in parts)

    @cached_property
    def has_epsilons(self) -> bool:
        return bool((self.spec.arcs.labels == EPSILON).any())

    @cached_property
    def has_failures(self) -> bool:
        return bool((self.spec.arcs.labels == FAILURE).any())

    @property
    def linear(self) -> bool:
        """Whether reading a symbol is just a product with the matrix of its arcs."""
        return not (self.has_epsilons or self.has_failures or self.semiring.idempotent)

    @cached_property
    def useful(self) -> Mask:
        """The states on some path of non-zero weights from an initial state to a final one.

        A failure arc counts as an ordinary one, so with those this may hold more states than it must.
        """
        return useful_states(self.spec, Doubles())

    @cached_property
    def step_work(self) -> int:  # type: ignore[override]
        return 25_000 + 20 * len(self.spec.arcs) // (len(self.alphabet) + 1)

    # Weights

    def sparse(self, arithmetic: Arithmetic) -> SparseStepper:
        """The stepper on sparse forward vectors, for any arithmetic but intervals."""
        return SparseStepper(self, arithmetic)

    def stepper(self, arithmetic: Arithmetic) -> Stepper[Any]:
        if isinstance(arithmetic, Intervals):
            return IntervalStepper(self, arithmetic)
        sparse = self.sparse(arithmetic)
        if self.semiring.idempotent:
            return sparse
        entries = len(self.alphabet) * self.size**2
        small = entries <= 2**16 or entries <= min(2**24, 40 * len(self.spec.arcs))
        if isinstance(arithmetic, Doubles) and small and entries:
            with np.errstate(all="ignore"):
                return DenseStepper.from_sparse(sparse) or sparse
        if hasattr(arithmetic, "matrix_type") and 500 < entries <= 10 * len(self.spec.arcs):
            return ProductStepper(sparse, arithmetic.matrix_type)
        return sparse

    @cached_property
    def doubles(self) -> Stepper[Any]:
        return self.stepper(Doubles())

    def prepare_masses(self, arithmetic: Arithmetic, budget: Budget) -> None:
        self.masses.of(arithmetic, budget)

    def exact_arithmetic(self, bits: int) -> "Balls":
        from rnnwa.numeric.balls import Balls, Rationals

        return Rationals(bits) if self.rational else Balls(bits)

    def restricted(self, strings: Strings, budget: Budget) -> "Automaton":
        return self._excerpts.of(strings, budget) if self.size > _MANY_STATES else self

    @cached_property
    def _excerpts(self) -> "Excerpts":
        from rnnwa.automata.excerpts import Excerpts

        return Excerpts(self)

    def states_along(self, string: Indices) -> list[dict[str, Weight]]:
        from rnnwa.automata.traces import forward_weights

        return forward_weights(self, string)

    def sampler(self) -> "Sampler | None":
        from rnnwa.automata.sampling import PathSampler

        with Doubles() as doubles:
            return None if self.signed else PathSampler.build(self.sparse(doubles), self.masses.rounded())

    # Search

    def search_bounds(self, budget: Budget) -> "SearchBounds":
        from rnnwa.automata.bounds import AutomatonBounds

        return AutomatonBounds(self, budget)

    def best_paths(self) -> "Automaton":
        from rnnwa.automata.best_path import BestPaths

        return BestPaths.of(self, Budget())

    # Total mass

    def consistency(self, budget: Budget, digits: int, tolerance: Fraction | None) -> "Consistency":
        from rnnwa.automata.mass.portfolio import consistency

        return consistency(self, budget, digits, tolerance)

    def total_mass(self, budget: Budget, digits: int) -> "Consistency":
        from rnnwa.automata.mass.portfolio import total_mass

        return total_mass(self, budget, digits)

    def lengths(self, total: "Consistency", budget: Budget) -> "Lengths | None":
        from rnnwa.automata.lengths import automaton_lengths

        return automaton_lengths(self, total, budget)

    def run_graphs(self, decoder: "Decoder", guide: String) -> "Iterator[tuple[str, Method]]":
        from rnnwa.automata.decoding import run_graphs

        return run_graphs(self, decoder, guide)

    # Comparison

    def compare_exactly(self, other: LanguageModel, budget: Budget) -> Comparison | None:
        from rnnwa.automata.comparison import compare_exactly

        return compare_exactly(self, other, budget) if isinstance(other, Automaton) else None

    def minus(self, other: LanguageModel, budget: Budget) -> "Automaton | None":
        from rnnwa.automata.comparison import small_difference

        return small_difference(self, other, budget) if isinstance(other, Automaton) else None

    def negated(self) -> "Automaton":
        from rnnwa.automata.signs import negated

        return negated(self)

    def absolute_masses(self, budget: Budget) -> Stepper[Any] | None:
        from rnnwa.automata.signs import absolute_mass_stepper

        return absolute_mass_stepper(self, budget)

    # Extraction

    def hankel_basis(
        self, rng: np.random.Generator, budget: Budget
    ) -> tuple[list[String], list[String]] | None:
        from rnnwa.automata.extraction import hankel_basis

        return hankel_basis(self, rng, budget)

    def random_walk(self, rng: np.random.Generator, length: int) -> "Automaton":
        from rnnwa.automata.extraction import random_walk

        return random_walk(self, rng, length)
