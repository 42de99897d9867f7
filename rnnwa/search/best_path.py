"""An automaton in which a string weighs its best path, and not the sum of its paths.

Searching it gives the best paths, each string once, as a shortest-path algorithm would. All the turns
of an epsilon cycle count as one arc.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from rnnwa.arithmetic.base import Arithmetic, WeightArray
from rnnwa.arithmetic.formal import Exponentials
from rnnwa.arithmetic.numbers import Numbers, object_array
from rnnwa.arithmetic.wide import Wide
from rnnwa.errors import InputError
from rnnwa.indices import Indices, run_starts
from rnnwa.models.automaton import Automaton
from rnnwa.models.lifted import lift_automaton
from rnnwa.models.loading import LanguageModel
from rnnwa.models.sparse import SparseLanguage, SparseState
from rnnwa.spec.records import Arcs


@dataclass(frozen=True, eq=False)
class BestPaths(Automaton):
    @staticmethod
    def of(model: LanguageModel) -> "BestPaths":
        if not isinstance(model, Automaton):
            raise InputError("a network has one path for each string, so leave out --best-path")
        if model.signed:
            raise InputError("the best path needs weights that are not negative; leave out --best-path")
        return BestPaths(replace(model.spec, arcs=_merged(model.spec.arcs)) if model.rational else model.spec)

    @property
    def linear(self) -> bool:
        return False

    def sparse(self, arithmetic: Arithmetic) -> SparseLanguage:
        return _BestPathLanguage(lift_automaton(self.spec, arithmetic), arithmetic)

    def language(self, arithmetic: Arithmetic) -> SparseLanguage:
        return self.sparse(arithmetic)


def _merged(arcs: Arcs) -> Arcs:
    """Parallel arcs with real weights as one arc, since they add up. With costs they stay separate paths."""
    arcs = arcs[np.lexsort((arcs.targets, arcs.labels, arcs.sources))]
    changes = np.diff([arcs.sources, arcs.labels, arcs.targets], prepend=-3).any(axis=0)
    if changes.all():
        return arcs
    starts = run_starts(changes.cumsum())
    return replace(arcs[starts], weights=Numbers(np.add.reduceat(arcs.weights.fractions(), starts)))


class _BestPathLanguage(SparseLanguage):
    def combine(self, weights: WeightArray, starts: Indices) -> WeightArray:
        if isinstance(weights, Wide):
            return weights.reduce_runs(np.maximum, starts)
        return object_array([reduce(_larger, run) for run in np.split(weights, starts[1:]) if len(run)])

    def run(self, state: SparseState, symbols: Indices) -> SparseState:
        return self.run_by_steps(state, symbols)  # the quicker way adds paths up


def _larger(first: Any, second: Any) -> Any:
    if isinstance(first, Exponentials):
        if not (first and second) or first == second:
            return first or second
        powers = first.power(), second.power()
        if isinstance(powers[0], Fraction) and isinstance(powers[1], Fraction):
            return first if powers[0] > powers[1] else second
        raise OverflowError("formal arithmetic cannot compare sums over epsilon cycles")
    return first.max(second) if hasattr(first, "rad") else max(first, second)
