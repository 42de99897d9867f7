"""Weighted automata. A string weighs the sum of its paths, and a path the product of its weights."""

from functools import cached_property
from typing import Any

import numpy as np

from rnnwa.automata.dense import DenseStepper
from rnnwa.automata.lifted import lift_automaton, useful_states
from rnnwa.automata.parallel_arcs import summed_parallel_arcs
from rnnwa.automata.products import ProductStepper
from rnnwa.automata.sparse import SparseStepper
from rnnwa.indices import Mask
from rnnwa.model import LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic
from rnnwa.numeric.doubles import Doubles
from rnnwa.spec.records import EPSILON, FAILURE, AutomatonSpec


class Automaton(LanguageModel):
    spec: AutomatonSpec

    def __init__(self, spec: AutomatonSpec) -> None:
        self.written = spec
        """The spec as it was given. In `spec`, parallel arcs that may cancel are added up."""
        self.spec, self.alphabet = summed_parallel_arcs(spec), spec.alphabet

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
        return not (self.has_epsilons or self.has_failures)

    @cached_property
    def useful(self) -> Mask:
        """The states on some path of non-zero weights from an initial state to a final one.

        A failure arc counts as an ordinary one, so with those this may hold more states than it must.
        """
        return useful_states(self.spec, Doubles())

    def sparse(self, arithmetic: Arithmetic) -> SparseStepper:
        return SparseStepper(lift_automaton(self.spec, arithmetic), arithmetic)

    def stepper(self, arithmetic: Arithmetic) -> Stepper[Any]:
        """The quickest language for this automaton and arithmetic."""
        sparse = self.sparse(arithmetic)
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
