"""Bounds on the heaviest completion of a prefix in a grammar, for the search.

The first bound is the prefix mass in a lighter grammar (`totals.SingleStringBounds`), or in the Viterbi
semiring the best derivation itself. A prefix that lacks r symbols of the least length gets a second one. For
any t ≥ 1, a completion of n ≥ r symbols weighs at most t^(n - r) times its weight. So it is bounded by t^-r
times the first bound of the grammar in which each further symbol weighs t times as much (Chernoff's bound).
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb

from rnnwa.algorithms.search.bounds import Estimate, Scope, SearchBounds, Stage
from rnnwa.algorithms.search.incumbents import Incumbents
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.grammars.earley import Column, EarleyStepper
from rnnwa.grammars.model import Grammar
from rnnwa.grammars.totals import BestTotals, SingleStringBounds, Totals
from rnnwa.model import Children, Stepper
from rnnwa.numeric.arithmetic import Arithmetic
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.numbers import Numbers

_FINEST_STEP = 1 / 16
"""The search for t ends at steps of this size in its logarithm to base 2."""
_LARGEST_POWER = 64


class _SingleStringGrammar(Grammar):
    """A grammar whose `children` bound the heaviest completion, with a `factor` for each symbol."""

    def __init__(self, grammar: Grammar, factor: Fraction = Fraction(1)) -> None:
        super().__init__(grammar.spec, grammar.semiring)
        self.form, self.factor = grammar.form, factor

    @cached_property
    def totals(self) -> Totals:
        return (BestTotals if self.semiring.idempotent else SingleStringBounds)(self.form, self.factor)


class _Unbounded(Grammar):
    """A grammar with no finite bound. It is marked as signed, so that the search asks for no prefix mass."""

    signed = True


class _MinLengthBound(Grammar):
    """A prefix that is shorter than `least` gets Chernoff's bound, from the grammar `tilted` by t."""

    def __init__(self, plain: _SingleStringGrammar, tilted: _SingleStringGrammar, least: int) -> None:
        super().__init__(plain.spec, plain.semiring)
        self.plain, self.tilted, self.least = plain, tilted, least

    def stepper(self, arithmetic: Arithmetic) -> Stepper[Any]:
        return _MinLengthStepper(self, arithmetic)


class _MinLengthStepper(EarleyStepper):
    def __init__(self, model: _MinLengthBound, arithmetic: Arithmetic) -> None:
        super().__init__(model.plain.tables(arithmetic), arithmetic)
        self._model, self._tilted = model, EarleyStepper(model.tilted.tables(arithmetic), arithmetic)

    def children(self, state: Column, floor: float = -np.inf) -> Children:
        if (lacking := self._model.least - state.length - 1) <= 0:
            return super().children(state)
        children = self._tilted.children(state)
        discount = self.arithmetic.weights(Numbers.of([self._model.tilted.factor**-lacking]))
        return children._replace(masses=children.masses * discount)


class GrammarBounds(SearchBounds):
    wants_estimate = False

    def __init__(self, grammar: Grammar, budget: Budget) -> None:
        self._grammar = grammar
        bounded: Grammar = _SingleStringGrammar(grammar)
        try:
            bounded.prepare_masses(Intervals(), budget)
        except InputError:
            with Intervals() as intervals:
                _ = grammar.tables(intervals).unary_closure  # if this diverges, strings have no weights
            bounded = _Unbounded(grammar.spec, grammar.semiring)
        super().__init__(bounded, budget)
        self._for_length: dict[tuple[int, int], SearchBounds] = {}

    def steppers(self, scope: Scope) -> Iterator[Stepper[Any]]:
        return self._within(scope).steppers(scope)

    def stages(
        self, scope: Scope, incumbents: Incumbents, estimate: Estimate | None = None
    ) -> Iterator[Stage]:
        yield from self._within(scope).stages(scope, incumbents, estimate)

    def _within(self, scope: Scope) -> SearchBounds:
        key = scope.min_len, scope.min_len - len(scope.prefix)
        if key not in self._for_length:
            model = self.model
            if isinstance(model, _SingleStringGrammar) and key[1] > 1 and model.form.variants:
                model = _MinLengthBound(model, self._tilted(model, key[1]), scope.min_len)
            self._for_length[key] = SearchBounds(model, self.budget)
        return self._for_length[key]

    def _tilted(self, plain: _SingleStringGrammar, lacking: int) -> _SingleStringGrammar:
        """The grammar whose t about minimises the empty prefix's bound, whose log is convex in log t."""

        def log_bound(grammar: _SingleStringGrammar) -> float:
            try:
                mass = grammar.totals.masses(64, self.budget)[grammar.form.start]
            except InputError:
                return np.inf
            return float(arb(mass).log()) - lacking * float(np.log(float(grammar.factor)))

        best, least, power, step = plain, log_bound(plain), 0.0, 4.0
        while step >= _FINEST_STEP and power < _LARGEST_POWER:
            trial = _SingleStringGrammar(self._grammar, Fraction(round(64 * 2 ** (power + step)), 64))
            if (bound := log_bound(trial)) < least:
                best, least, power = trial, bound, power + step
            else:
                step /= 2
        best.prepare_masses(Intervals(), self.budget)
        return best
