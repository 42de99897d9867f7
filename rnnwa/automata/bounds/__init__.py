"""The search bounds of an automaton: cheap ones first, and dearer ones for as long as no proof comes.

Every automaton has the admissible `heuristic` of one vector. A small one that is not deterministic also has
`alpha_vectors`, or `gram` matrices if it is signed.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.search.bounds import Estimate, Growth, Scope, SearchBounds, Stage
from rnnwa.algorithms.search.incumbents import Incumbents
from rnnwa.alphabet import String
from rnnwa.automata.bounds.alpha_vectors import AlphaStepper, AlphaVectors
from rnnwa.automata.bounds.dense import DenseAutomaton
from rnnwa.automata.bounds.gram import GramStepper, gram_matrices
from rnnwa.automata.bounds.heuristic import FAR, Heuristic, HeuristicStepper, after_prefix
from rnnwa.automata.intervals import IntervalStepper
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.model import Stepper
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.numbers import Floats

_ALPHA_SIZES = (16, 64, 256, 1024, 2048, 4096, 8192)
_ALPHA_BYTES = 250 << 20


class AutomatonBounds(SearchBounds):
    """What does not depend on the scope is worked out once."""

    model: Automaton
    wants_estimate = False

    def __init__(self, automaton: Automaton, budget: Budget) -> None:
        super().__init__(automaton, budget)
        self._intervals = IntervalStepper(automaton, Intervals())
        self._heuristic = Heuristic(automaton)
        self._alpha_sizes: dict[Scope, int] = {}
        """The most alpha vectors that a search of each scope has needed."""

    def steppers(self, scope: Scope) -> Iterator[Stepper[Any]]:
        yield self._heuristic_stepper(scope)
        if self.model.signed and (dense := self._dense(scope)) and (gram := self._gram_stepper(dense, scope)):
            yield gram

    def stages(
        self, scope: Scope, incumbents: Incumbents, estimate: Estimate | None = None
    ) -> Iterator[Stage]:
        top, table, last = incumbents.top, self._heuristic.table, None
        nodes = 100 + 4 * top * (scope.min_len - len(scope.prefix) + 16)
        if self._seems_endless(scope):
            endless = self._heuristic_stage(replace(scope, max_len=None), top)._replace(any_length=True)
            yield endless._replace(nodes=max(nodes, 1000))
            if (scope.max_len or 0) > limits.SEARCHED_LENGTH:  # too many lengths to give each a bound
                last = endless
        crowded = len(table.sources) > max(100, 4 * table.size * table.symbols)
        if not crowded and last is None:
            last = self._heuristic_stage(scope, top)
            yield last._replace(nodes=nodes)
        if (dense := self._dense(scope)) is not None:
            yield from (self._gram_stages if self.model.signed else self._alpha_stages)(
                dense, scope, incumbents
            )
        # This is reached only if there is no dense bound, or its numbers left the range of a double.
        yield last or self._heuristic_stage(scope, top)

    def may_grow(self, scope: Scope) -> bool:
        entries = after_prefix(self._intervals, scope).sizes.entries
        return not (self._endless[entries.states[entries.weights.mantissa != 0]] < np.inf).all()

    def growth(self, string: String, fixed: int) -> Growth | None:
        from rnnwa.automata.bounds.growth import find_growth

        return find_growth(self.model, string, fixed, self.budget)

    @cached_property
    def _endless(self) -> Floats:
        return self._heuristic.for_all_lengths(self.budget)

    def _seems_endless(self, scope: Scope) -> bool:
        """Whether one bound for all lengths is worth trying before a bound for each."""
        if scope.max_len is None:
            return False
        large = self._heuristic.table.size > 1000
        return scope.max_len > scope.min_len + FAR or (large and not self.may_grow(scope))

    def _heuristic_stepper(self, scope: Scope) -> HeuristicStepper:
        layers = self._heuristic.layers(scope, self._endless if scope.max_len is None else None, self.budget)
        return HeuristicStepper(self._intervals, self._heuristic, layers, scope)

    def _heuristic_stage(self, scope: Scope, top: int) -> Stage:
        stepper = self._heuristic_stepper(scope)
        beam = min(top + top // 8 + (4 if self._intervals.deterministic else 32), 8 * stepper.most_rows)
        return Stage(stepper, beam=beam, dive=512 + self._heuristic.table.size)  # a path through every state

    def _dense(self, scope: Scope) -> DenseAutomaton | None:
        """None where the heuristic is exact, or the automaton is too large."""
        exact = self.model.semiring.idempotent or self._intervals.deterministic
        return None if exact else DenseAutomaton.of(self._intervals, scope)

    def _gram_stepper(self, dense: DenseAutomaton, scope: Scope) -> GramStepper | None:
        grams = gram_matrices(dense, scope, self.budget)
        if grams is None and scope.max_len is not None:
            grams = gram_matrices(dense, replace(scope, max_len=None), self.budget)
        return None if grams is None else GramStepper(dense, grams)

    def _gram_stages(self, dense: DenseAutomaton, scope: Scope, incumbents: Incumbents) -> Iterator[Stage]:
        """Neither the Gram bound nor that of absolute weights is always better, so each gets a turn."""
        if stepper := self._gram_stepper(dense, scope):
            stage = Stage(stepper, beam=min(max(32, incumbents.top), stepper.most_rows))
            yield stage._replace(nodes=20_000 + 200 * incumbents.top)
            if scope.max_len is not None or not self.may_grow(scope):
                yield self._heuristic_stage(scope, incumbents.top)._replace(nodes=500)
            yield stage

    def _alpha_stages(self, dense: DenseAutomaton, scope: Scope, incumbents: Incumbents) -> Iterator[Stage]:
        """Ever larger sets of alpha vectors, each made for the floor that the stages before have reached."""
        last, tail, top = scope.max_len, None, incumbents.top
        if last is None or last > scope.min_len + FAR:
            if np.isfinite(self._endless[dense.states]).all():
                last, tail = scope.min_len + 1, self._endless
            elif last is None:
                return
        vectors, lengths = AlphaVectors(dense, scope, last, tail), last - len(scope.prefix) + 1
        room = _ALPHA_BYTES // (24 * len(dense.states) * (lengths + len(dense.transitions.values)))
        sizes = [size for size in _ALPHA_SIZES if size <= room]
        for size in sizes:
            floor = incumbents.floor
            stepper = AlphaStepper(dense, vectors.build(size, floor, self.budget))
            # A size that was too small for a shorter list gets only a dive, to raise the floor.
            dives = 1 if size < self._alpha_sizes.get(scope, 0) else 4
            self._alpha_sizes[scope] = max(size, self._alpha_sizes.get(scope, 0))
            nodes = math.inf if size == sizes[-1] else dives * (size + top) * lengths
            yield Stage(stepper, nodes, floor, beam=min(max(size, 32, top), 4 * stepper.most_rows))
            if stepper.out_of_range:
                return
