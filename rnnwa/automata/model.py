"""Weighted automata. A string weighs the sum of its paths, and a path the product of its weights."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.alphabet import String, Strings
from rnnwa.automata.dense import quickest
from rnnwa.automata.intervals import IntervalStepper
from rnnwa.automata.operations import (
    close_epsilon_cycles,
    has_parallel_arcs,
    is_deterministic,
    sum_parallel_arcs,
    useful_states,
)
from rnnwa.automata.sparse import SparseStepper
from rnnwa.automata.state_masses import StateMasses
from rnnwa.automata.table import ArcTable, SpecNumbers
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Indices, Mask
from rnnwa.model import Comparison, LanguageModel, Stepper, Use
from rnnwa.numeric.arithmetic import Arithmetic
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.semirings import REAL, VITERBI, Semiring, viterbi_star
from rnnwa.numeric.weight import Weight
from rnnwa.spec.records import AutomatonSpec, StateWeights

if TYPE_CHECKING:
    from rnnwa.algorithms.consistency import Consistency
    from rnnwa.algorithms.decoders import Decoder
    from rnnwa.algorithms.decoding.graphs import Method
    from rnnwa.algorithms.lengths import Lengths
    from rnnwa.algorithms.sample import Sampler
    from rnnwa.algorithms.search.bounds import SearchBounds
    from rnnwa.automata.exact_strings import Excerpts
    from rnnwa.numeric.balls import Balls
    from rnnwa.products.model import Product
    from rnnwa.products.pattern import Pattern

_MANY_STATES = 2000
"""Past this many states, it pays to find the part that some strings use before making it exact."""


class Automaton(LanguageModel):
    spec: AutomatonSpec

    def __init__(self, spec: AutomatonSpec, semiring: Semiring = REAL) -> None:
        self.spec, self.alphabet, self.semiring = spec, spec.alphabet, semiring
        self.masses = StateMasses(spec, semiring)

    @cached_property
    def table(self) -> ArcTable[Numbers]:
        """The spec's own numbers, with parallel arcs summed if they may cancel: a sign belongs to the sum."""
        table = ArcTable.of_spec(self.spec)
        cancelling = self.rational and (table.weights.signs < 0).any() and has_parallel_arcs(table)
        return sum_parallel_arcs(table) if cancelling else table

    @property
    def summed_spec(self) -> AutomatonSpec:
        """`table` as a spec, for whatever writes out the weights one by one."""
        return self.table.spec_like(self.spec)

    @property
    def size(self) -> int:
        return len(self.spec.states)

    @property
    def rational(self) -> bool:
        """Whether the weights are given as themselves, and not as logarithms."""
        return self.spec.scale == "real"

    @cached_property
    def signed(self) -> bool:  # type: ignore[override]
        return self.rational and any((weights.signs < 0).any() for weights in self.table.all_weights)

    @property
    def has_epsilons(self) -> bool:
        return self.table.has_epsilons

    @property
    def has_failures(self) -> bool:
        return self.table.has_failures

    @property
    def linear(self) -> bool:
        """Whether reading a symbol is just a product with the matrix of its arcs."""
        return not (self.has_epsilons or self.has_failures or self.semiring.idempotent)

    @cached_property
    def useful(self) -> Mask:
        """The mask of `operations.useful_states`."""
        return useful_states(self.table)

    @cached_property
    def step_work(self) -> int:  # type: ignore[override]
        return 500 + 20 * len(self.spec.arcs) // (len(self.alphabet) + 1)

    # Weights

    def lifted(self, arithmetic: Arithmetic) -> ArcTable[Any]:
        """The table in an arithmetic, with its epsilon cycles summed. Later states are their copies."""
        star = partial(self.semiring.star, arithmetic)
        return close_epsilon_cycles(self.table, self.spec.scale, self.spec.states, arithmetic, star)

    def sparse(self, arithmetic: Arithmetic) -> SparseStepper:
        """The stepper on sparse forward vectors, for any arithmetic but intervals."""
        return SparseStepper(self, arithmetic)

    def stepper(self, arithmetic: Arithmetic) -> Stepper[Any]:
        if isinstance(arithmetic, Intervals):
            return IntervalStepper(self, arithmetic)
        sparse = self.sparse(arithmetic)
        return sparse if self.semiring.idempotent else quickest(sparse)

    @cached_property
    def doubles(self) -> Stepper[Any]:
        return self.stepper(Doubles())

    def prepare_masses(self, arithmetic: Arithmetic, budget: Budget) -> None:
        self.masses.of(arithmetic, budget)

    @property
    def rational_weights(self) -> bool:  # type: ignore[override]
        return self.rational

    def checked_steppers(self, use: Use) -> Iterable[Stepper[Any]]:
        if not self.signed or self.basis == "floating-point":
            return [self.doubles]
        return self._signed_checks if use == "weights" else []

    @cached_property
    def _signed_checks(self) -> Iterable[Stepper[Any]]:
        from rnnwa.automata.checks import SignedChecks

        return SignedChecks(self)

    def closed_form_size(self, strings: Strings) -> tuple[float, float]:
        from rnnwa.automata.exact_strings import closed_form_size

        return closed_form_size(self, strings)

    def exact_arithmetic(self, bits: int) -> "Balls":
        from rnnwa.numeric.balls import Balls, Rationals

        return Rationals(bits) if self.rational else Balls(bits)

    def open_ended(self) -> "Automaton | None":
        if self.has_epsilons or self.signed:  # paths would be counted at each of their epsilons, or cancel
            return None
        final = StateWeights(np.arange(self.size), Numbers(np.full(self.size, float(self.rational))))
        return Automaton(replace(self.spec, final=final), self.semiring)

    def restricted(self, strings: Strings, budget: Budget) -> "Automaton":
        return self._excerpts.of(strings, budget) if self.size > _MANY_STATES else self

    @cached_property
    def _excerpts(self) -> "Excerpts":
        from rnnwa.automata.exact_strings import Excerpts

        return Excerpts(self)

    def states_along(self, string: Indices, budget: Budget) -> list[dict[str, Weight]]:
        from rnnwa.automata.traces import forward_weights

        return forward_weights(self, string, budget)

    def sampler(self, budget: Budget) -> "Sampler | None":
        from rnnwa.automata.sampling import PathSampler

        with Doubles() as doubles:
            return None if self.signed else PathSampler.of(self.sparse(doubles), self.masses.rounded(budget))

    # Search

    def search_bounds(self, budget: Budget) -> "SearchBounds":
        from rnnwa.automata.bounds import AutomatonBounds

        return AutomatonBounds(self, budget)

    def best_paths(self, budget: Budget | None = None) -> "Automaton":
        if self.signed:
            raise InputError("the best path needs weights that are not negative; leave out --best-path")
        # Parallel arcs with real weights are one arc. With costs they stay separate paths.
        table, scale = sum_parallel_arcs(self.table) if self.rational else self.table, self.spec.scale
        star = partial(viterbi_star, budget=budget or Budget())
        closed = close_epsilon_cycles(table, scale, self.spec.states, SpecNumbers(scale), star)
        paths = Automaton(closed.spec(self.alphabet, scale), VITERBI)
        paths.pattern = self.pattern
        return paths

    # Products

    def matching(self, pattern: "Pattern", budget: Budget) -> "Automaton | None":
        from rnnwa.automata.intersection import exact_product

        try:
            table = exact_product(self.table, pattern, self.spec.scale, budget)
        except LimitError:  # the product can still be searched without being written out
            return None
        matches = Automaton(table.spec(self.alphabet, self.spec.scale), self.semiring)
        matches.pattern, matches.basis = pattern, self.basis
        return matches

    def with_bonuses(self, bonuses: Floats, last: float) -> "Automaton | None":
        from rnnwa.automata.rescoring import with_bonuses

        return with_bonuses(self, bonuses, last)

    def deterministic_automaton(self) -> AutomatonSpec | None:
        single = not self.signed and len(self.spec.initial.states) == 1
        return self.spec if single and is_deterministic(ArcTable.of_spec(self.spec)) else None

    def product_bounds(self, product: "Product", budget: Budget) -> "SearchBounds | None":
        from rnnwa.automata.rescoring import joint_bounds

        return joint_bounds(self, product, budget)

    def product_mass(self, product: "Product", prefix: String, budget: Budget) -> Weight | None:
        from rnnwa.automata.rescoring import lattice_mass

        return lattice_mass(self, product, prefix, budget)

    # Total mass

    def consistency(self, budget: Budget, digits: int, tolerance: Fraction | None) -> "Consistency":
        from rnnwa.automata.mass.portfolio import consistency

        return consistency(self, budget, digits, tolerance)

    def total_mass(self, budget: Budget, digits: int) -> "Consistency":
        from rnnwa.automata.mass.portfolio import total_mass

        return total_mass(self, budget, digits)

    def normalized(self, budget: Budget, rounded: bool) -> tuple["Automaton", bool]:
        from rnnwa.automata.algebra.normalization import normalized

        result = normalized(self, budget, rounded)
        return result.automaton, result.exact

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

    def reciprocal(self) -> LanguageModel | None:
        from rnnwa.automata.reciprocal import Reciprocal, has_positive_path
        from rnnwa.automata.signs import absolute

        return None if has_positive_path(self.table) else Reciprocal(absolute(self))

    def negated(self) -> "Automaton":
        from rnnwa.automata.signs import negated

        return negated(self)

    def absolute_masses(self, budget: Budget) -> Stepper[Any] | None:
        from rnnwa.automata.signs import absolute_mass_stepper

        return absolute_mass_stepper(self, budget)

    # Extraction

    def hankel_basis(
        self, rng: "np.random.Generator", budget: Budget
    ) -> tuple[list[String], list[String]] | None:
        from rnnwa.automata.hankel_bases import hankel_basis

        return hankel_basis(self, rng, budget)

    def random_walk(self, rng: "np.random.Generator", length: int) -> "Automaton":
        from rnnwa.automata.hankel_bases import random_walk

        return random_walk(self, rng, length)
