"""Automata whose weights bound those of a product under `--times` from above, for the search to be led by.

Two bounds that are each right can multiply to a poor one, since no single string may be good in both
models. So the reachable pairs of states of two automata are held in doubles, rounded upward, and the usual
heuristic of that one automaton bounds the product. The weights that are reported never come from it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rnnwa.algorithms.search.bounds import Scope, SearchBounds, bounds_of
from rnnwa.automata.intersection import TableOperand, intersect, relabelled
from rnnwa.automata.model import Automaton
from rnnwa.automata.table import ArcTable, SpecNumbers
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.indices import distinct
from rnnwa.model import Stepper
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.rounding import above, log_times_above
from rnnwa.numeric.semirings import REAL, Semiring
from rnnwa.products.bounds import Guided, ProductBounds
from rnnwa.products.model import Product
from rnnwa.products.rescoring import Rescoring


@dataclass(frozen=True)
class _Logs:
    """Upper bounds on logarithms."""

    values: Floats

    def __getitem__(self, index: Any) -> "_Logs":
        return _Logs(self.values[index])

    def __mul__(self, other: "_Logs") -> "_Logs":
        return _Logs(log_times_above(self.values, other.values))


class _LogOperations(SpecNumbers):
    def concatenate(self, parts: Any) -> Any:
        return _Logs(np.concatenate([part.values for part in parts]))


def _logs(automaton: Automaton, power: float = 1) -> ArcTable[_Logs]:
    def bounds(numbers: Numbers) -> _Logs:
        return _Logs(above(Intervals().weights(numbers, automaton.spec.scale).upper * power))

    return automaton.table.map(bounds, _LogOperations())


def _favoured(table: ArcTable[_Logs], bonuses: Floats, last: float = 0) -> ArcTable[_Logs]:
    on_arcs = np.append(bonuses, [0, 0])[table.labels]  # epsilon and failure arcs have the labels -1 and -2
    ends = _Logs(np.full(1, last)) * table.final_weights
    return replace(table, weights=_Logs(on_arcs) * table.weights, final_weights=ends)


def _automaton(table: ArcTable[_Logs], like: Automaton, semiring: Semiring) -> Automaton | None:
    """None if the larger weights make an epsilon cycle diverge."""
    costs = table.map(lambda logs: Numbers(-logs.values), SpecNumbers("neglog"))
    automaton = Automaton(costs.spec(like.alphabet, "neglog"), semiring)
    try:
        if automaton.has_epsilons:
            automaton.lifted(Intervals())
    except InputError:
        return None
    return automaton


def with_bonuses(automaton: Automaton, bonuses: Floats, last: float) -> Automaton | None:
    if automaton.signed:
        return None
    return _automaton(_favoured(_logs(automaton), bonuses, last), automaton, automaton.semiring)


def joint_bounds(first: Automaton, product: Product, budget: Budget) -> SearchBounds | None:
    """A power of at most 1 of a sum is at most the sum of the powers. A greater one needs a single path."""
    factor = product.factor
    if not isinstance(factor, Rescoring) or not isinstance(second := factor.model, Automaton):
        return None
    single = _is_deterministic(second.table)
    if factor.spelt or first.signed or (factor.scale > 1 and not single):
        return None
    bonuses = np.full(len(second.alphabet), above(float(factor.bonus)))
    other = relabelled(_favoured(_logs(second, float(factor.scale)), bonuses), factor.symbols)
    one = _Logs(np.zeros(1))
    operands = TableOperand(_logs(first), one), TableOperand(other, one)
    for expand in (True, False) if second.has_failures and not first.has_failures else (False,):
        try:
            table = intersect(*operands, _LogOperations(), len(first.alphabet), budget, expand)
        except InputError:  # it is too large
            continue
        joint = _automaton(table, first, first.semiring if single else REAL)
        return None if joint is None else _JointBounds(product, joint, budget)
    return None


def _is_deterministic(table: ArcTable[Any]) -> bool:
    keys = distinct(table.labels * table.size + table.sources)
    return len(table.initial_states) <= 1 and not table.has_epsilons and len(keys) == len(table.labels)


class _JointBounds(ProductBounds):
    def __init__(self, product: Product, joint: Automaton, budget: Budget) -> None:
        SearchBounds.__init__(self, product, budget)
        self._joint, self._weights = bounds_of(joint, budget), product.stepper(Intervals())

    def steppers(self, scope: Scope) -> Iterator[Stepper[Any]]:
        return (Guided(guide, self._weights, scope.prefix) for guide in self._joint.steppers(scope))
