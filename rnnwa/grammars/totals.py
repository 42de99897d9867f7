"""Two totals for each nonterminal: the weight of the empty string, and that of all other strings together.

In the real semiring these are least solutions of polynomial equations, and may be irrational. In the Viterbi
semiring they are the weights of best derivations.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

from flint import ctx, fmpq

from rnnwa import limits
from rnnwa.budget import Budget
from rnnwa.check.grammars import Equations, equations_of
from rnnwa.errors import InputError, LimitError, quoted
from rnnwa.grammars.fixed_points import Solution, solutions
from rnnwa.grammars.normal_form import NormalForm
from rnnwa.numeric.balls import DivergenceError, is_tight, rationals
from rnnwa.numeric.numbers import Objects, object_array
from rnnwa.spec.records import Rule

_UNSURE = "is so near to diverging that it cannot be summed"


class Totals:
    """Each result has a rational or a ball of `bits` good bits for every nonterminal."""

    def __init__(self, form: NormalForm, factor: Fraction = Fraction(1)) -> None:
        """In the `masses` of the two subclasses, each symbol multiplies a string's weight by `factor`."""
        self.form, self.factor = form, factor
        self._known: dict[tuple[str, int], Objects] = {}

    @cached_property
    def _weights(self) -> list[Any]:
        return list(rationals(self.form.weights))

    def empty(self, bits: int, budget: Budget) -> Objects:
        if ("empty", bits) not in self._known:
            form, numbers = self.form, self.form.nullable_rules()
            equations = equations_of(
                [form.rules[n] for n in numbers], [self._weights[n] for n in numbers], form.nullable
            )
            problem = (
                "the derivations of the empty string from {} have no finite sum, so strings have no weights"
            )
            for solution in self._solutions(equations, bits, budget, problem):
                if solution.is_tight(equations, bits):
                    self._known["empty", bits] = self._array({a: solution.enclosure(a) for a in equations})
                    break
            else:
                raise DivergenceError(f"the weight of the empty string {_UNSURE}")
        return self._known["empty", bits]

    def masses(self, bits: int, budget: Budget) -> Objects:
        """The total weight of the strings that are not empty."""
        if ("masses", bits) not in self._known:
            problem = "the mass of {} is infinite, and so are the total weights of the strings after a prefix"
            for solution in self._solutions(self._equations(), bits, budget, problem):
                empty = self.empty(solution.bits // 2, budget)
                masses = {a: solution.enclosure(a) - empty[a] for a in set(self.form.lefts.tolist())}
                if all(is_tight(mass, bits) for mass in masses.values()):
                    self._known["masses", bits] = self._array(masses)
                    break
            else:
                raise DivergenceError(f"the mass of this grammar {_UNSURE}")
        return self._known["masses", bits]

    def _equations(self) -> Equations:
        return equations_of(self.form.rules, self._weights, [self.form.start])

    def _solutions(self, equations: Equations, bits: int, budget: Budget, problem: str) -> Iterator[Solution]:
        """Solutions at ever higher precision. The caller's loop body runs at each one's precision."""
        for solution in solutions(equations, bits, budget):
            if solution.divergence:
                name = self.form.name(min(solution.divergence["nonterminals"]))
                raise DivergenceError(problem.format(quoted(str(name))))
            with ctx.workprec(solution.bits):
                yield solution

    def _array(self, values: dict[int, Any]) -> Objects:
        return object_array([values.get(left, fmpq(0)) for left in range(self.form.size)])


class SingleStringBounds(Totals):
    """Its `masses` bound the weight of any one string, and are often far below the true masses.

    Of the rules that differ only in their symbols, one string can use only one at each node of a tree. So
    only the heaviest of them counts.
    """

    def _equations(self) -> Equations:
        form = self.form
        shapes: dict[Rule, dict[tuple[int, ...], Any]] = defaultdict(dict)
        for (left, right), weight in zip(form.rules, self._weights, strict=True):
            fillings = shapes[left, tuple(item if 0 <= item < form.first_wrapper else -1 for item in right)]
            fillings[right] = fillings.get(right, 0) + weight
        factor = fmpq(*self.factor.as_integer_ratio())
        weights = [
            max(fillings.values()) * factor ** right.count(-1) for (_, right), fillings in shapes.items()
        ]
        return equations_of(list(shapes), weights, [form.start, *range(form.first_wrapper, form.size)])


class Best(NamedTuple):
    """The best derivation from a nonterminal."""

    weight: Fraction
    rule: int
    parts: "dict[int, Any]"
    """The `Best` that it uses for each nonterminal of that rule."""


class BestTotals(Totals):
    """The totals in the Viterbi semiring, which are the weights of best derivations."""

    _best_empty: dict[int, Best] | None = None

    def best_empty(self, budget: Budget) -> dict[int, Best]:
        """The best derivations of the empty string, with rules numbered as in the normal form."""
        if self._best_empty is None:
            form, numbers = self.form, self.form.nullable_rules()
            found = best_derivations(
                [form.rules[n] for n in numbers], form.weights[numbers].fractions(), budget
            )
            self._best_empty = {left: best._replace(rule=numbers[best.rule]) for left, best in found.items()}
        return self._best_empty

    def variant_weights(self, variants: Sequence[int], budget: Budget) -> list[Fraction]:
        form, empty = self.form, self.best_empty(budget)
        weights = form.weights[form.origins[variants]].fractions()
        return [
            prod((empty[item].weight for item in form.left_out(variant)), start=weight)
            for variant, weight in zip(variants, weights, strict=True)
        ]

    def empty(self, bits: int, budget: Budget) -> Objects:
        return self._of(self.best_empty(budget))

    def masses(self, bits: int, budget: Budget) -> Objects:
        if ("masses", 0) not in self._known:
            weights = self.variant_weights(list(range(len(self.form.variants))), budget)
            for variant in self.form.lexical.tolist():
                weights[variant] *= self.factor
            self._known["masses", 0] = self._of(best_derivations(self.form.variants, weights, budget))
        return self._known["masses", 0]

    def _of(self, found: dict[int, Best]) -> Objects:
        return self._array({left: fmpq(*best.weight.as_integer_ratio()) for left, best in found.items()})


def best_derivations(rules: Sequence[Rule], weights: Any, budget: Budget) -> dict[int, Best]:
    """The best derivation from each nonterminal, by Knuth's generalisation of Dijkstra's algorithm (1977).

    Weights above 1 can improve a nonterminal after its turn, and it then gets another. If it is improved
    through itself, that can be done without end.
    """
    users: dict[int, list[int]] = defaultdict(list)
    missing = [len({item for item in right if item >= 0}) for _, right in rules]
    for number, (_, right) in enumerate(rules):
        for item in set(right):
            users[item].append(number)
    best: dict[int, Best] = {}
    offered: dict[int, Best] = {}
    queue: list[tuple[Fraction, int]] = []

    def offer(number: int) -> None:
        left, right = rules[number]
        parts = {item: best[item] for item in right if item >= 0}
        weight = prod((parts[item].weight for item in right if item >= 0), start=weights[number])
        if left not in offered or weight > offered[left].weight:
            if left in best and _uses(parts, left):
                raise InputError("a loop of rules makes derivations ever heavier, so no derivation is best")
            if max(weight.as_integer_ratio()).bit_length() > 4 * limits.NUMBER_DIGITS:
                raise LimitError(f"a best derivation's weight has more than {limits.NUMBER_DIGITS:,} digits")
            offered[left] = Best(weight, number, parts)
            heapq.heappush(queue, (-weight, left))

    for number in [number for number, count in enumerate(missing) if not count]:
        offer(number)
    while queue:
        _, left = heapq.heappop(queue)
        if best.get(left) is not offered[left]:
            budget.check()
            new, best[left] = left not in best, offered[left]
            for user in users[left]:
                missing[user] -= new
                if not missing[user]:
                    offer(user)
    return best


def _uses(parts: dict[int, Best], nonterminal: int) -> bool:
    """Whether a nonterminal occurs in some derivations."""
    waiting, seen = [parts], set[int]()
    while waiting:
        if nonterminal in (parts := waiting.pop()):
            return True
        waiting += [part.parts for part in parts.values() if id(part) not in seen]
        seen.update(map(id, parts.values()))
    return False
