"""Search bounds for the product of two automata under `--times`.

Two bounds that are each right can multiply to a poor one, since no single string may be good in both
models. So a bound is worked out for each reachable pair of states: by `lattice_bounds` where that applies,
and otherwise by the usual heuristic of their product in doubles, rounded upward.
Cost: that of the product's reachable part. Past `limits.PRODUCT_ARCS`, the two bounds are multiplied.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from rnnwa.algorithms.search.bounds import Estimate, Scope, SearchBounds, Stage, bounds_of
from rnnwa.algorithms.search.incumbents import Incumbents
from rnnwa.automata.intersection import TableOperand, intersect, relabelled
from rnnwa.automata.intervals import IntervalStepper
from rnnwa.automata.lattice_bounds import LatticeStepper, PairBounds, TooLargeError
from rnnwa.automata.model import Automaton
from rnnwa.automata.table import ArcTable, SpecNumbers
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.model import Stepper
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.semirings import REAL, Semiring
from rnnwa.products.bounds import Guided
from rnnwa.products.model import Product
from rnnwa.products.powers import Power
from rnnwa.products.rescoring import Rescoring

_INTERVALS = Intervals()
_ONE = LogBounds(np.zeros(1), np.zeros(1))
_TRIAL_NODES = 20_000
"""A bound that ignores the length limits is given up after so many prefixes for each string asked for."""


def _logs(automaton: Automaton) -> ArcTable[LogBounds]:
    return automaton.table.map(lambda numbers: _INTERVALS.weights(numbers, automaton.spec.scale), _INTERVALS)


def _favoured(table: ArcTable[LogBounds], factors: LogBounds) -> ArcTable[LogBounds]:
    """The table in which each arc that reads a symbol has that symbol's factor too."""
    by_label = LogBounds.concatenate([factors, _ONE, _ONE])  # silent arcs have the labels -1 and -2
    return replace(table, weights=table.weights * by_label[table.labels])


def _upper_automaton(table: ArcTable[LogBounds], like: Automaton, semiring: Semiring) -> Automaton | None:
    """None if the larger weights make an epsilon cycle diverge."""
    costs = table.map(lambda logs: Numbers(-logs.upper), SpecNumbers("neglog"))
    automaton = Automaton(costs.spec(like.alphabet, "neglog"), semiring)
    try:
        if automaton.has_epsilons:
            automaton.lifted(_INTERVALS)
    except InputError:
        return None
    return automaton


def with_bonuses(automaton: Automaton, bonuses: Floats, last: float) -> Automaton | None:
    if automaton.signed:
        return None
    table = _favoured(_logs(automaton), LogBounds.at_most(bonuses))
    table = replace(table, final_weights=table.final_weights * LogBounds.at_most(np.full(1, last)))
    return _upper_automaton(table, automaton, automaton.semiring)


def joint_bounds(first: Automaton, product: Product, budget: Budget) -> SearchBounds | None:
    """A power of at most 1 of a sum is at most the sum of the powers. A greater one needs a single path."""
    factor = product.factor
    if not isinstance(factor, Rescoring) or not isinstance(second := factor.model, Automaton):
        return None
    single = second.deterministic_automaton() is not None
    if factor.spelt or first.signed or (factor.scale > 1 and not single):
        return None
    power = Power(factor.scale, factor.bonus, _INTERVALS, _INTERVALS)
    ones = np.ones(len(second.alphabet), np.int64)
    bonuses = replace(power, scale=Fraction(1)).of(_ONE[ones - 1], ones)
    raised = relabelled(_favoured(_logs(second).map(power.raised), bonuses), factor.symbols)
    return _JointBounds(product, first, raised, single, budget)


class _JointBounds(SearchBounds):
    model: Product
    wants_estimate = False

    def __init__(
        self, product: Product, first: Automaton, second: ArcTable[LogBounds], single: bool, budget: Budget
    ) -> None:
        """`second` has the factor's weights on its arcs. If `single`, it is deterministic."""
        super().__init__(product, budget)
        self._first, self._second, self._single = first, second, single

    def steppers(self, scope: Scope) -> Iterator[Stepper[Any]]:
        if self._pair_bounds is not None:
            yield LatticeStepper(self._lattice, self._second, self._pair_bounds, scope)
        else:
            yield from self._general.steppers(scope) if self._joint is None else self._guided(scope)

    def stages(
        self, scope: Scope, incumbents: Incumbents, estimate: Estimate | None = None
    ) -> Iterator[Stage]:
        top, dive = incumbents.top, 512 + self._first.size
        if self._pair_bounds is not None:
            stepper = next(self.steppers(scope))
            beam = top + top // 8 + (2 if self._lattice.deterministic else 32)
            stage = Stage(stepper, beam=min(beam, 8 * stepper.batch), dive=dive, any_length=True)
            if scope.max_len is None and scope.min_len == len(scope.prefix):
                yield stage
                return
            yield stage._replace(nodes=_TRIAL_NODES * top)
        if self._joint is None:
            yield from self._general.stages(scope, incumbents)
        else:
            yield from (Stage(stepper, beam=32 + top, dive=dive) for stepper in self._guided(scope))

    def _guided(self, scope: Scope) -> Iterator[Stepper[Any]]:
        assert self._joint is not None
        yield Guided(next(self._joint.steppers(scope)), self.model.stepper(_INTERVALS), scope.prefix)

    @cached_property
    def _lattice(self) -> IntervalStepper:
        return IntervalStepper(self._first, _INTERVALS)

    @cached_property
    def _pair_bounds(self) -> PairBounds | None:
        table = self._first.table
        if self._single and not table.has_failures:
            levels = Graph(table.size, table.sources, table.targets).levels()
            with suppress(TooLargeError):
                if levels.min() >= 0:
                    return PairBounds(
                        _logs(self._first), levels, self._second, self._first.semiring, self.budget
                    )
        return None

    @cached_property
    def _joint(self) -> SearchBounds | None:
        """The heuristic is sharper where failure arcs are expanded, so that is tried first."""
        first, second = self._first, self._second
        operands = TableOperand(_logs(first), _ONE), TableOperand(second, _ONE)
        for expand in (True, False) if second.has_failures != first.has_failures else (False,):
            with suppress(LimitError):
                table = intersect(*operands, _INTERVALS, second.symbols, self.budget, expand)
                joint = _upper_automaton(table, first, first.semiring if self._single else REAL)
                return None if joint is None else bounds_of(joint, self.budget)
        return None

    @cached_property
    def _general(self) -> SearchBounds:
        return self.model.separate_bounds(self.budget)
