"""Search bounds for the product of two automata under `--times`, and its mass if the first is a lattice.

Two bounds that are each right can multiply to a poor one, since no single string may be good in both
models. So a bound is worked out for each reachable pair of states: by `lattice_pairs` where that applies,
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
from rnnwa.alphabet import String
from rnnwa.automata.intersection import TableOperand, intersect, relabelled
from rnnwa.automata.intervals import IntervalStepper
from rnnwa.automata.lattice_bounds import LatticeStepper
from rnnwa.automata.lattice_pairs import Best, PairValues, TooLargeError, Total
from rnnwa.automata.model import Automaton
from rnnwa.automata.table import ArcTable, SpecNumbers
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.model import Stepper
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.semirings import REAL, Semiring
from rnnwa.numeric.weight import Weight
from rnnwa.products.bounds import Guided
from rnnwa.products.model import Product
from rnnwa.products.powers import Power
from rnnwa.products.rescoring import Rescoring
from rnnwa.products.scopes import of_scope

_INTERVALS = Intervals()
_ONE = LogBounds(np.zeros(1), np.zeros(1))
_TRIAL_NODES = 20_000
"""A bound that ignores the length limits is given up after this many prefixes for each string asked for."""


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


def _factor_table(first: Automaton, product: Product) -> tuple[ArcTable[LogBounds], bool] | None:
    """The second automaton with the factor's weights on its arcs, and whether it is deterministic.

    A power of at most 1 of a sum is at most the sum of the powers. A greater one needs a single path.
    """
    factor = product.factor
    if not isinstance(factor, Rescoring) or not isinstance(second := factor.model, Automaton):
        return None
    single = second.deterministic_automaton() is not None
    if factor.spelt or first.signed or (factor.scale > 1 and not single):
        return None
    table = _logs(second).map(Power(factor.scale, factor.bonus, _INTERVALS, _INTERVALS).raised)
    if factor.bonus:
        ones = np.ones(len(second.alphabet), np.int64)
        table = _favoured(
            table, Power(Fraction(1), factor.bonus, _INTERVALS, _INTERVALS).of(_ONE[ones - 1], ones)
        )
    return relabelled(table, factor.symbols), single


def _pair_values(
    first: Automaton, second: ArcTable[LogBounds], operations: Best | Total, budget: Budget
) -> PairValues | None:
    """`second` must be deterministic. None if the first is no lattice, or the pairs are too many."""
    table = first.table
    if not table.has_failures and len(second.sources):
        levels = Graph(table.size, table.sources, table.targets).levels()
        with suppress(TooLargeError):
            if levels.min() >= 0:
                return PairValues(_logs(first), levels, second, operations, budget)
    return None


def joint_bounds(first: Automaton, product: Product, budget: Budget) -> SearchBounds | None:
    found = _factor_table(first, product)
    return None if found is None else _JointBounds(product, first, *found, budget)


def lattice_mass(first: Automaton, product: Product, prefix: String, budget: Budget) -> Weight | None:
    """The product's mass on the strings with a prefix, if it is a lattice times a deterministic automaton."""
    second, single = _factor_table(first, product) or (None, False)
    if second is None or not single:
        return None
    lattice = (
        first.matching(of_scope(Scope.checked(prefix), len(first.alphabet)), budget) if prefix else first
    )
    if lattice is None or (pairs := _pair_values(lattice, second, total := Total(), budget)) is None:
        return None
    starts = lattice.table.initial_states
    logs = total.logs(_INTERVALS.weights(lattice.table.initial_weights, lattice.spec.scale))
    logs += total.logs(second.initial_weights) + pairs.of(starts, second.initial_states)
    log = np.logaddexp.reduce(logs, initial=-np.inf, keepdims=True)
    return Doubles().exp(log).weight(0) if log > -np.inf else Weight.of(0)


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
    def _pair_bounds(self) -> PairValues | None:
        best = Best(self._first.semiring)
        return _pair_values(self._first, self._second, best, self.budget) if self._single else None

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
