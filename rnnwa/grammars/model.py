"""Weighted context-free grammars. A string weighs the sum, over its derivations, of their rules' product."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cache, cached_property, partial
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.alphabet import Strings
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.grammars.earley import EarleyStepper
from rnnwa.grammars.normal_form import NormalForm
from rnnwa.grammars.tables import Tables
from rnnwa.model import LanguageModel, Stepper, Use
from rnnwa.numeric.arithmetic import Arithmetic, Quiet
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.numbers import Floats, Numbers, is_ball
from rnnwa.numeric.rounding import exp_above
from rnnwa.numeric.semirings import REAL, VITERBI, Semiring
from rnnwa.spec.records import GrammarSpec
from rnnwa.trees import Derivation

if TYPE_CHECKING:
    from rnnwa.algorithms.consistency import Consistency
    from rnnwa.algorithms.lengths import Lengths
    from rnnwa.algorithms.sample import Sampler
    from rnnwa.algorithms.search.bounds import SearchBounds
    from rnnwa.grammars.derivations import Parser
    from rnnwa.grammars.totals import Totals


class Grammar(LanguageModel):
    spec: GrammarSpec

    def __init__(self, spec: GrammarSpec, semiring: Semiring = REAL) -> None:
        self.spec, self.alphabet, self.semiring = spec, spec.alphabet, semiring
        self.step_work = 20_000 + 200 * len(spec.rules)
        self._tables: dict[tuple[type, int], Tables] = {}

    @cached_property
    def form(self) -> NormalForm:
        return NormalForm(self.spec, self.spec.weights.signs > 0)

    @cached_property
    def totals(self) -> "Totals":
        from rnnwa.grammars.totals import BestTotals, Totals

        return BestTotals(self.form) if self.semiring.idempotent else Totals(self.form)

    def tables(self, arithmetic: Arithmetic) -> Tables:
        """Arithmetics of one type and precision share their tables, except that formulas have their own."""
        tables = Tables(self.form, lambda: self.totals, arithmetic, self.semiring)
        if isinstance(arithmetic, Quiet) or hasattr(arithmetic, "bits"):
            return self._tables.setdefault((type(arithmetic), tables.bits), tables)
        from rnnwa.numeric.formal import Formal

        if isinstance(arithmetic, Formal):
            return tables
        from rnnwa.grammars.closed_forms import SymbolicTables

        # A formula that is 0 at the parameters' present values still counts.
        form = NormalForm(self.spec, arithmetic.nonzero(self.spec.weights, "real"))
        return SymbolicTables(form, cache(partial(type(self.totals), form)), arithmetic, self.semiring)

    def stepper(self, arithmetic: Arithmetic) -> Stepper[Any]:
        return EarleyStepper(self.tables(arithmetic), arithmetic)

    def prepare_masses(self, arithmetic: Arithmetic, budget: Budget) -> None:
        with arithmetic, self.tables(arithmetic).within(budget) as tables:
            _ = tables.left_closure, tables.unary_closure

    # Weights

    def checked_steppers(self, use: Use) -> Iterable[Stepper[Any]]:
        """No weight is negative, so doubles need no check."""
        return [self._doubles]

    @cached_property
    def _doubles(self) -> Stepper[Any]:
        return self.stepper(Doubles())

    @cached_property
    def rational_weights(self) -> bool | None:  # type: ignore[override]
        """Only the weight of the empty string from some nonterminal can be irrational."""
        if not self.form.nullable:
            return True
        try:
            empty = self.totals.empty(64, Budget())
        except InputError:  # the sums diverge, but best derivations may still be asked for
            return None
        return None if any(map(is_ball, empty)) else True

    def closed_form_size(self, strings: Strings) -> tuple[float, float]:
        return self.spec.weights.digits() * int(strings.lengths.max(initial=0)), 0

    def sampler(self, budget: Budget) -> "Sampler":
        from rnnwa.grammars.sampling import TopDownSampler

        with Doubles() as doubles, self.tables(doubles).within(budget) as tables:
            return TopDownSampler(tables)

    # Search

    def search_bounds(self, budget: Budget) -> "SearchBounds":
        from rnnwa.grammars.bounds import GrammarBounds

        return GrammarBounds(self, budget)

    def best_paths(self, budget: Budget | None = None) -> "Grammar":
        return self if self.semiring.idempotent else self._viterbi

    @cached_property
    def _viterbi(self) -> "Grammar":
        return Grammar(self.spec, VITERBI)

    def derivations(self, strings: Strings, budget: Budget) -> list[Derivation | None]:
        with np.errstate(all="ignore"):
            return self.best_paths()._parser.derivations(strings, budget)

    @cached_property
    def _parser(self) -> "Parser":
        from rnnwa.grammars.derivations import Parser
        from rnnwa.grammars.totals import BestTotals

        assert isinstance(self.totals, BestTotals)
        return Parser(self.tables(Doubles()), self.totals)

    # Products

    def with_bonuses(self, bonuses: Floats, last: float) -> "Grammar | None":
        with np.errstate(all="ignore"):
            factors = exp_above(np.append(bonuses, last))
        if not np.isfinite(factors).all():
            return None
        spec, (*gains, end) = self.spec, map(Fraction, factors.tolist())
        weights = [
            prod((gains[~item] for item in right if item < 0), start=weight)
            for (_, right), weight in zip(spec.rules, spec.weights.fractions(), strict=True)
        ]
        # A new start gives each string the last factor.
        names, start = (*spec.nonterminals, ""), len(spec.nonterminals)
        rules = (*spec.rules, (start, (spec.start,)))
        return Grammar(
            GrammarSpec(spec.alphabet, names, start, rules, Numbers.of([*weights, end])), self.semiring
        )

    # Total mass

    def consistency(self, budget: Budget, digits: int, tolerance: Fraction | None) -> "Consistency":
        from rnnwa.grammars.mass import consistency

        return consistency(self.spec, budget, digits, tolerance, explain=True)

    def total_mass(self, budget: Budget, digits: int) -> "Consistency":
        from rnnwa.grammars.mass import consistency

        return consistency(self.spec, budget, digits, None, explain=False)

    def lengths(self, total: "Consistency", budget: Budget) -> "Lengths":
        from rnnwa.grammars.mass import lengths

        with Intervals() as intervals, self.tables(intervals).within(budget) as tables:
            return lengths(tables, total, budget)

    def normalized(self, budget: Budget, rounded: bool) -> tuple["Grammar", bool]:
        from rnnwa.grammars.mass import normalized

        spec, exact = normalized(self.spec, budget, rounded)
        return Grammar(spec), exact
