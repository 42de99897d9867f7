"""Proved bounds on the largest difference in weight, by the branch and bound of `search` on |A - B|.

A search bounds the positive part of a model, so A - B is written as P - N, where each side is a sum of
positive parts. Below any prefix, |P - N| is at most the larger of the bounds on P and on N. The cost is that
of a search for a string as light as the largest difference.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx

from rnnwa.algorithms.beam_masses import step_work
from rnnwa.algorithms.search.bounds import Scope, Stage, bounds_of
from rnnwa.algorithms.search.branch_and_bound import Search
from rnnwa.algorithms.search.comparison import ExactComparison
from rnnwa.algorithms.search.incumbents import Incumbents, strings_of
from rnnwa.algorithms.union import Pair, SideBySide, States, aligned, widened
from rnnwa.alphabet import String, Strings
from rnnwa.budget import SECOND, Budget, OutOfTimeError
from rnnwa.errors import LimitError
from rnnwa.indices import Indices
from rnnwa.model import Children, LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, above, below, log_plus_above, round_down, weight_above

DIGITS = 15
_BITS = 256
_NEGLIGIBLE = 100.0
"""A difference is not looked for once it is e to this power below the bound on all weights."""
_RUNAWAY = 1000.0
"""The search ends once differences with no bound have passed e to this power."""
_FIRST_NODES, _TURN_NODES = 100, 20_000


class Term(NamedTuple):
    """A model whose positive part is a term of P (side 0) or of N (side 1)."""

    model: LanguageModel
    side: int
    whole: bool
    """Whether it is one of the two models, and has no negative part."""


class Largest(NamedTuple):
    lower: Decimal
    upper: Decimal | None
    witness: str | None
    """A string whose weights differ by at least `lower`."""


def terms_of(models: Sequence[LanguageModel]) -> list[Term] | None:
    """The first model, less the second if there is one. None if a signed model has no negation."""
    terms = []
    for side, model in enumerate(models):
        terms.append(Term(model, side, not model.signed))
        if model.signed:
            if (negated := model.negated()) is None:
                return None
            terms.append(Term(negated, 1 - side, False))
    return terms


def largest_difference(pair: Pair, terms: list[Term], known: String | None, budget: Budget) -> Largest:
    """`known` is a string that differs, perhaps by too little for the search to see in doubles."""
    work = sum(step_work(term.model, exact=False) for term in terms)
    incumbents = Incumbents(ExactComparison(Difference(pair), budget, most_bits=_BITS), top=1)
    search = Search(_stages(pair, terms, budget), Scope(), incumbents, budget, step_work=work)
    with np.errstate(all="ignore"):
        with suppress(OutOfTimeError, LimitError):
            for _ in search.slices():
                budget.report(f"largest difference, {search.nodes:,} prefixes")
                if search.upper == math.inf and incumbents.floor > _RUNAWAY:
                    break
        with suppress(OutOfTimeError, LimitError):
            incumbents.ranked(_grace())
            incumbents.sharpen(0)
        keys, upper = incumbents.leaders(), weight_above(search.upper)
        floors = incumbents.bounds(keys).lower.tolist()
    found = [(_exp_below(floor), strings_of([key])[0]) for key, floor in zip(keys, floors, strict=True)]
    found += [] if known is None else [(Decimal(0), known)]
    lower, witness = Decimal(0), None
    for floor, string in found:
        if (gap := max(floor, _gap(pair, string))) > lower:
            lower, witness = gap, pair.alphabet.join(string)
    return Largest(lower, upper, witness)


def _grace() -> Budget:
    """The work that is allowed for weighing a witness, even after the time limit."""
    return Budget().allowing(SECOND / 2)


def _exp_below(log: float) -> Decimal:
    return round_down(arb(log).exp(), DIGITS) if log > -math.inf else Decimal(0)


def _gap(pair: Pair, string: String) -> Decimal:
    """A lower bound on one string's difference, from each model's own ladder of precision."""
    with suppress(OutOfTimeError, LimitError):
        (one,), (other,) = pair.enclose(Strings.of([string]), _BITS, _grace())
        with ctx.workprec(2 * _BITS):
            return round_down(abs(one - other), DIGITS)
    return Decimal(0)


def _stages(pair: Pair, terms: list[Term], budget: Budget) -> Iterator[Stage]:
    """The cheapest bounds come first. Then the sharpest get a turn, in which the two models may cancel."""
    ladders = [bounds_of(term.model, budget).steppers(Scope()) for term in terms]
    cheapest = [next(ladder) for ladder in ladders]
    bounds = [_DifferenceBound(pair, terms, cheapest)]
    yield Stage(bounds[0], _FIRST_NODES)
    sharpest = [[first, *ladder][-1] for first, ladder in zip(cheapest, ladders, strict=True)]
    if sharpest != cheapest:
        bounds.append(_DifferenceBound(pair, terms, sharpest))
    if (joint := pair.models[0].minus(pair.models[1], budget)) and (parts := terms_of([joint])):
        steppers = [[*bounds_of(part.model, budget).steppers(Scope())][-1] for part in parts]
        bounds.append(_DifferenceBound(pair, parts, steppers))
    at_root = {bound: bound.children(bound.start()).masses.upper.max(initial=-math.inf) for bound in bounds}
    best = min(bounds, key=at_root.__getitem__)
    # Without a cutoff, a search of two models that are equal in disguise would never end.
    cutoff = float(at_root[best]) - _NEGLIGIBLE if at_root[best] < math.inf else -math.inf
    for bound in sorted(bounds, key=at_root.__getitem__):
        if at_root[bound] < math.inf:
            yield Stage(bound, _TURN_NODES, cutoff)
    yield Stage(best, math.inf, cutoff)


class Difference(LanguageModel):
    """The model that weighs |A - B|, in balls and exact numbers. It has no prefix masses."""

    def __init__(self, pair: Pair) -> None:
        self._pair, self.alphabet = pair, pair.alphabet
        self.step_work = sum(model.step_work for model in pair.models)

    def stepper(self, arithmetic: Arithmetic) -> Stepper[Any]:
        models = self._pair.models
        return _DifferenceStepper(
            [widened(model.stepper(arithmetic), model.alphabet, self.alphabet) for model in models]
        )

    def exact_arithmetic(self, bits: int) -> Balls:
        one, other = (model.exact_arithmetic(bits) for model in self._pair.models)
        return one if type(one) is type(other) else Balls(bits)

    def restricted(self, strings: Strings, budget: Budget) -> "Difference":
        one, other = (
            model.restricted(own.take(own.known()), budget) for model, own in self._pair.sides(strings)
        )
        return self if (one, other) == self._pair.models else Difference(Pair((one, other), self.alphabet))


class _DifferenceStepper(SideBySide, Stepper[States]):
    def weight(self, state: States, rows: Indices) -> WeightArray:
        one, other = self.each_weight(state, rows)
        return np.abs(one - other)

    def children(self, state: States, floor: float = -np.inf) -> Children:
        raise NotImplementedError("the prefix masses of a difference are what `variation` bounds")


class _DifferenceBound(SideBySide, Stepper[States]):
    """A search bound on |P - N|, from a search bound on each term."""

    def __init__(self, pair: Pair, terms: list[Term], steppers: list[Stepper[Any]]) -> None:
        pairs = zip(terms, steppers, strict=True)
        super().__init__([widened(stepper, term.model.alphabet, pair.alphabet) for term, stepper in pairs])
        self._sides = [term.side for term in terms]

    def weight(self, state: States, rows: Indices) -> LogBounds:
        sums = [LogBounds.zeros(len(rows))] * 2
        for side, weights in zip(self._sides, self.each_weight(state, rows), strict=True):
            sums[side] = sums[side] + LogBounds(weights.lower, weights.upper)
        lower, upper = np.array([each.lower for each in sums]), np.array([each.upper for each in sums])
        least, most = _excess(lower, upper[::-1], -1), _excess(upper, lower[::-1], 1)
        return LogBounds(below(least, SLACK).max(axis=0), above(most, SLACK).max(axis=0))

    def children(self, state: States, floor: float = -np.inf) -> Children:
        parts = self.each_children(state)  # terms below the floor may add up to more
        rows, symbols, places = aligned(parts, self.end)
        sums = np.full((2, len(rows)), -np.inf)
        for side, part, own in zip(self._sides, parts, places, strict=True):
            sums[side, own] = log_plus_above(sums[side, own], part.masses.upper)
        return Children(rows, symbols, LogBounds.at_most(sums.max(axis=0)))


def _excess(first: Floats, second: Floats, direction: int) -> Floats:
    """The logarithm of the positive part of e^first - e^second, with the rounding on the given side."""
    share = np.log(np.fmax(direction * SLACK - np.expm1(second - first), 0))
    logs = first + (above if direction > 0 else below)(share, SLACK)
    return np.where(np.isinf(first), first, logs)
