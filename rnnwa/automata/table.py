"""The arc table: the one form in which an automaton is computed with, whatever its weights are held in.

`operations` makes tables from tables, `failures` looks arcs up in one, and `dense` shows one as matrices.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.indices import Indices, Mask, offsets_of, run_starts
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.numbers import Exact, Formula, Numbers, Scale, exact_text, zero_weights
from rnnwa.spec.records import EPSILON, FAILURE, Arcs, AutomatonSpec, StateWeights

Weights = TypeVar("Weights")


class WeightOperations(Protocol):
    """The part of an `Arithmetic` that a table needs."""

    def weights(self, numbers: Numbers, scale: Scale) -> WeightArray: ...

    def nonzero(self, numbers: Numbers, scale: Scale) -> Mask: ...

    def may_be_nonzero(self, weights: WeightArray) -> Mask: ...

    def zeros(self, count: int) -> WeightArray: ...

    def concatenate(self, parts: Sequence[WeightArray]) -> WeightArray: ...

    def sum_runs(self, weights: WeightArray, starts: Indices) -> WeightArray: ...


@dataclass(frozen=True)
class SpecNumbers:
    """The operations on weights that are held as a spec holds them: exact `Numbers` on a scale."""

    scale: Scale = "real"

    def weights(self, numbers: Numbers, scale: Scale) -> Numbers:
        return numbers

    def nonzero(self, numbers: Numbers, scale: Scale) -> Mask:
        return ~zero_weights(numbers, scale)

    def may_be_nonzero(self, weights: Numbers) -> Mask:
        return self.nonzero(weights, self.scale)

    def zeros(self, count: int) -> Numbers:
        return Numbers(np.full(count, {"real": 0.0, "neglog": np.inf, "log10": -np.inf}[self.scale]))

    def concatenate(self, parts: Sequence[Numbers]) -> Numbers:
        return Numbers.concatenate(parts)

    def sum_runs(self, weights: Numbers, starts: Indices) -> Numbers:
        """The scale must be real, as a sum has no exact logarithm."""
        values, ends = Numbers.of(weights.values.astype(object)).values, np.append(starts[1:], len(weights))
        sums = values[starts]
        for run in np.flatnonzero(ends - starts > 1).tolist():
            sums[run] = _sum(values[starts[run] : ends[run]].tolist())
        return Numbers(sums)


def _sum(terms: list[Exact]) -> Fraction:
    """The sum, which is a formula in the spec's parameters if some term is one."""
    total = sum((Fraction(term) for term in terms), Fraction(0))
    formulas = [term for term in terms if isinstance(term, Formula)]
    if not formulas:
        return total
    constant = total - sum(formulas)
    formula = Formula(total)
    formula.source = " + ".join([*(f"({term.source})" for term in formulas), f"({exact_text(constant)})"])
    formula.parameters = {name: value for term in formulas for name, value in term.parameters.items()}
    return formula


@dataclass(frozen=True, eq=False)
class ArcTable(Generic[Weights]):
    """An automaton as columns. A label is a position in the alphabet, `EPSILON` or `FAILURE`.

    The rules of `AutomatonSpec` hold: a state is initial or final at most once, and parallel arcs add up.
    """

    arithmetic: WeightOperations
    size: int
    symbols: int
    initial_states: Indices
    initial_weights: Weights
    sources: Indices
    labels: Indices
    targets: Indices
    weights: Weights
    final_states: Indices
    final_weights: Weights
    exits: Indices | None = None
    """After `close_epsilon_cycles`, the state that each original state's arcs leave from."""

    @staticmethod
    def of_spec(spec: AutomatonSpec) -> "ArcTable[Numbers]":
        initial, arcs, final = spec.initial, spec.arcs, spec.final
        return ArcTable(
            SpecNumbers(spec.scale),
            len(spec.states),
            len(spec.alphabet),
            initial.states,
            initial.weights,
            arcs.sources,
            arcs.labels,
            arcs.targets,
            arcs.weights,
            final.states,
            final.weights,
        )

    def spec(self: "ArcTable[Numbers]", alphabet: Alphabet, scale: Scale = "real") -> AutomatonSpec:
        """The spec of a table of `Numbers`, with numbers for the names of its states."""
        return AutomatonSpec(
            alphabet,
            range(self.size),
            StateWeights(self.initial_states, self.initial_weights),
            Arcs(self.sources, self.labels, self.targets, self.weights),
            StateWeights(self.final_states, self.final_weights),
            scale,
        )

    def spec_like(self: "ArcTable[Numbers]", other: AutomatonSpec) -> AutomatonSpec:
        """The same with the alphabet, scale and names of a spec that has the same states."""
        own = self.spec(other.alphabet)
        return replace(other, initial=own.initial, arcs=own.arcs, final=own.final)

    def map(
        self, function: Callable[[Weights], Any], arithmetic: WeightOperations | None = None
    ) -> "ArcTable[Any]":
        """The table with a function applied to each array of weights, perhaps into another arithmetic."""
        return replace(
            self,
            arithmetic=arithmetic or self.arithmetic,
            initial_weights=function(self.initial_weights),
            weights=function(self.weights),
            final_weights=function(self.final_weights),
        )

    def take(self, arcs: Indices | Mask) -> "ArcTable[Weights]":
        """The table with only some of its arcs."""
        weights: Any = self.weights
        columns = {name: getattr(self, name)[arcs] for name in ("sources", "labels", "targets")}
        return replace(self, weights=weights[arcs], **columns)

    @property
    def all_weights(self) -> tuple[Weights, Weights, Weights]:
        return self.initial_weights, self.weights, self.final_weights

    @cached_property
    def initial(self) -> WeightArray:
        """(states,)"""
        return self._vector(self.initial_states, self.initial_weights)

    @cached_property
    def final(self) -> WeightArray:
        """(states,)"""
        return self._vector(self.final_states, self.final_weights)

    @cached_property
    def offsets(self) -> Indices:
        """If the arcs are in order of source, those of state q run from `offsets[q]` to `offsets[q + 1]`."""
        return offsets_of(np.bincount(self.sources, minlength=self.size))

    @cached_property
    def has_epsilons(self) -> bool:
        return bool((self.labels == EPSILON).any())

    @cached_property
    def has_failures(self) -> bool:
        return bool((self.labels == FAILURE).any())

    def _vector(self, states: Indices, weights: Weights) -> WeightArray:
        vector = self.arithmetic.zeros(self.size)
        vector[states] = weights
        return vector


def sums_by_state(
    arithmetic: WeightOperations, states: Indices, terms: WeightArray, size: int
) -> WeightArray:
    """(size,): the sum of the terms that belong to each state."""
    order = np.argsort(states, kind="stable")
    starts, sums = run_starts(states[order]), arithmetic.zeros(size)
    sums[states[order][starts]] = arithmetic.sum_runs(terms[order], starts)
    return sums


@dataclass(frozen=True, eq=False)
class Entries:
    """Entries of sparse vectors over the states: vector `rows[i]` has `weights[i]` at `states[i]`."""

    rows: Indices
    states: Indices
    weights: WeightArray

    @staticmethod
    def concatenate(parts: Sequence["Entries"], arithmetic: WeightOperations) -> "Entries":
        if len(parts) == 1:
            return parts[0]
        rows = np.concatenate([part.rows for part in parts])
        states = np.concatenate([part.states for part in parts])
        return Entries(rows, states, arithmetic.concatenate([part.weights for part in parts]))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Indices) -> "Entries":
        return Entries(self.rows[index], self.states[index], self.weights[index])
