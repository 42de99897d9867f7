"""Weighted automata. A string weighs the sum of its paths, and a path the product of its weights."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.arithmetic.base import Arithmetic
from rnnwa.arithmetic.doubles import Doubles
from rnnwa.indices import Mask
from rnnwa.models.dense import DenseLanguage
from rnnwa.models.language import Language
from rnnwa.models.lifted import lift_automaton, useful_states
from rnnwa.models.parallel_arcs import summed_parallel_arcs
from rnnwa.models.products import ProductLanguage
from rnnwa.models.sparse import SparseLanguage
from rnnwa.spec.records import EPSILON, FAILURE, AutomatonSpec


@dataclass(frozen=True, eq=False)
class Automaton:
    spec: AutomatonSpec
    written: AutomatonSpec = field(init=False)
    """The spec as it was given. In `spec`, parallel arcs that may cancel are added up."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "written", self.spec)
        object.__setattr__(self, "spec", summed_parallel_arcs(self.spec))

    @property
    def alphabet(self) -> Alphabet:
        return self.spec.alphabet

    @property
    def size(self) -> int:
        return len(self.spec.states)

    @property
    def rational(self) -> bool:
        """Whether the weights are given as themselves, and not as logarithms."""
        return self.spec.scale == "real"

    @cached_property
    def signed(self) -> bool:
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

    def sparse(self, arithmetic: Arithmetic) -> SparseLanguage:
        return SparseLanguage(lift_automaton(self.spec, arithmetic), arithmetic)

    def language(self, arithmetic: Arithmetic) -> Language[Any]:
        """The quickest language for this automaton and arithmetic."""
        sparse = self.sparse(arithmetic)
        entries = len(self.alphabet) * self.size**2
        small = entries <= 2**16 or entries <= min(2**24, 40 * len(self.spec.arcs))
        if isinstance(arithmetic, Doubles) and small and entries:
            with np.errstate(all="ignore"):
                return DenseLanguage.from_sparse(sparse) or sparse
        if hasattr(arithmetic, "matrix_type") and 500 < entries <= 10 * len(self.spec.arcs):
            return ProductLanguage(sparse, arithmetic.matrix_type)
        return sparse

    @cached_property
    def doubles(self) -> Language[Any]:
        return self.language(Doubles())
