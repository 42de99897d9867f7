"""A grammar's total mass with its certificate, where it leaks, its lengths, and its normalised form."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from math import ceil, log2, prod
from typing import Any

import numpy as np
from flint import ctx, fmpq

from rnnwa.algorithms.consistency import Consistency
from rnnwa.algorithms.lengths import FEWEST, INFINITY, MAX_LENGTH, REST, Bounded, Lengths
from rnnwa.budget import SECOND, Budget, OutOfTimeError
from rnnwa.check.claims import Claim, about, within
from rnnwa.check.grammars import Equations, check, equations_of, mass_equations, productive
from rnnwa.errors import InputError, quoted
from rnnwa.grammars.fixed_points import Solution, solutions
from rnnwa.grammars.tables import Entries, Tables
from rnnwa.numeric.balls import as_fraction, rationals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import EXACT, Numbers, object_array
from rnnwa.numeric.rounding import DOWN, UP, round_down, round_up, weight_above
from rnnwa.spec.records import GrammarSpec

_ROUNDED_DIGITS = 20
_NAMED = 3
"""How many nonterminals a sentence names."""
_LENGTH_CELLS = 2**22
_DIVERGENT = 20
"""The last length that is shown if the total mass is not finite."""


def consistency(
    spec: GrammarSpec, budget: Budget, digits: int, tolerance: Fraction | None, explain: bool
) -> Consistency:
    """The precision rises until the checker gives a verdict and `digits` digits, or the budget is spent."""
    equations, bits = mass_equations(spec), ceil(digits * log2(10)) + 8
    result = Consistency.out_of_time(Decimal(0), None)
    with suppress(OutOfTimeError):
        for solution in solutions(equations, bits, budget):
            certificate = solution.certificate()
            result = Consistency.of(check(spec, certificate, digits, budget), certificate)
            if explain and solution.divergence is None:
                result = _with_leaks(result, spec, equations, solution)
                budget.publish(result)
            decided = within(result, tolerance).verdict != "unknown"
            if decided and solution.is_tight([spec.start] if equations else [], bits):
                break
        if explain and (expected := _expected_length(spec, solution, budget.share(1 / 2))):
            result = replace(result, details={**result.details, "expected_length": expected})
    return result


def _with_leaks(
    result: Consistency, spec: GrammarSpec, equations: Equations, solution: Solution
) -> Consistency:
    """Add the nonterminals whose mass is below 1, and a reason that names those where the loss begins."""
    if result.upper is None or result.upper > 1 or result.verdict != "inconsistent":
        return result
    rules = [rule for rule, sign in zip(spec.rules, spec.weights.signs, strict=True) if sign]
    used = {spec.start, *(item for left, right in rules if left in equations for item in right if item >= 0)}
    barren = sorted(used.difference(productive(rules)))
    leaking = {left for left, most in solution.upper.items() if most < 1}
    sums = dict.fromkeys(leaking, fmpq(0))
    for (left, _), weight in zip(spec.rules, rationals(spec.weights), strict=True):
        if left in sums:
            sums[left] += weight
    short = sorted((left for left in leaking if sums[left] < 1), key=sums.__getitem__)
    endless = [
        left
        for part in solution.parts
        if leaking.issuperset(part) and all(sum(equations[a].values()) >= 1 for a in part)
        if leaking.intersection(item for a in part for product in equations[a] for item in product)
        <= set(part)
        for left in part
    ]
    reason = result.reason
    if barren:
        reason += f" No derivation from {_names(spec, barren)} ever ends."
    if short:
        lack = about(1 - sums[short[0]], 3)
        reason += (
            f" The weights of the rules for {_names(spec, short)} add up to less than 1, by up to {lack}."
        )
    if endless:
        reason += f" The rules for {_names(spec, endless)} branch so often that some derivations never end."
    ranked = barren + sorted(leaking, key=lambda left: (float(solution.upper[left] - 1), left))
    details = {**result.details, "leaking": [spec.nonterminals[left] for left in ranked]}
    return replace(result, reason=reason, details=details)


def _names(spec: GrammarSpec, lefts: list[int]) -> str:
    names = [quoted(spec.nonterminals[left]) for left in lefts[:_NAMED]]
    names += [f"{len(lefts) - _NAMED:,} more"] if len(lefts) > _NAMED else []
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _expected_length(spec: GrammarSpec, solution: Solution, budget: Budget) -> Bounded | None:
    """Bounds on the mean length of the strings, or None if their mass is not known to be finite.

    The sums of length times weight solve linear equations, whose matrix is the Jacobian at the masses.
    """
    if spec.start not in solution.upper or solution.divergence:
        return None
    with ctx.workprec(solution.bits):
        masses = {left: solution.enclosure(left) for left in solution.upper}
        terms: dict[tuple[int, tuple[int, ...]], Any] = {}
        for (left, right), weight in zip(spec.rules, rationals(spec.weights), strict=True):
            items = [item for item in right if item >= 0]
            if weight and left in masses and all(item in masses for item in items):
                share = prod(map(masses.__getitem__, items), start=weight)
                terms[left, ()] = terms.get((left, ()), 0) + share * (len(right) - len(items))
                for item in items:
                    terms[left, (item,)] = terms.get((left, (item,)), 0) + share / masses[item]
        equations = equations_of(list(terms), list(terms.values()), [spec.start])
        if not equations:
            return Bounded(Decimal(0), Decimal(0))
        sums = next(solutions(equations, 64, budget))
        if sums.divergence:
            return Bounded(INFINITY, INFINITY)
        lower = round_down(sums.lower.get(spec.start, fmpq(0)) / solution.upper[spec.start])
        most = sums.upper.get(spec.start)
        return Bounded(lower, INFINITY if most is None else round_up(most / solution.lower[spec.start]))


def lengths(tables: Tables, total: Claim, budget: Budget) -> Lengths:
    """The mass at each length, from tables in intervals.

    This is the inside algorithm on a string of wild cards, whose spans differ only in their width.
    """
    form = tables.form
    low, high = total.lower or Decimal(0), INFINITY if total.upper is None else total.upper
    firsts, edges = form.first_nodes, form.later_nodes
    longest = min(MAX_LENGTH, max(_LENGTH_CELLS // (form.nodes + form.size), FEWEST))
    nodes, items = LogBounds.zeros((longest + 1, form.nodes)), LogBounds.zeros((longest + 1, form.size))
    items[0] = tables.empty

    def applied(matrix: Entries, vector: LogBounds) -> LogBounds:
        product: LogBounds = tables.dense(form.size, matrix.rows, matrix.weights * vector[matrix.columns])
        return product

    finals = Entries(tables.finals.columns, tables.finals.rows, tables.finals.weights)
    masses, rest, share = [], Bounded(low, high), budget.share(1 / 2, 3 * SECOND)
    for width in range(longest + 1 if high.is_finite() else min(longest, _DIVERGENT) + 1):
        if width == 1:
            direct = tables.dense(form.size, tables.lexicon.columns, tables.lexicon.weights)
        elif width > 1:
            heads = np.arange(1, width)
            splits = nodes[heads, form.parents[edges, None]] * items[width - heads, form.items[edges, None]]
            nodes[width, edges] = tables.sum_runs(splits.reshape(-1), np.arange(len(edges)) * (width - 1))
            direct = applied(finals, nodes[width])
        if width:
            items[width] = applied(tables.unary_closure, direct)
            nodes[width, firsts] = items[width, form.items[firsts]]
        mass = items[width, [form.start]]
        most = weight_above(float(mass.upper[0]))
        masses.append(Bounded(round_down(float(mass.floats()[0][0]), 15), INFINITY if most is None else most))
        rest = Bounded(
            max(DOWN.subtract(rest.lower, masses[-1].upper), Decimal(0)),
            UP.subtract(rest.upper, masses[-1].lower),
        )
        share.count(300_000 + 60 * width * len(edges))
        if width >= FEWEST and (share.spent or rest.upper <= UP.multiply(Decimal(REST), high) < INFINITY):
            break
    return Lengths(masses, rest, total.details.get("expected_length"), False)


def normalized(spec: GrammarSpec, budget: Budget, rounded: bool) -> tuple[GrammarSpec, bool]:
    """The grammar whose rules weigh their shares of their left side's mass (Chi, 1999).

    The second result says whether it is exact. Rounded weights still sum to exactly 1 for each nonterminal.
    Useless rules are dropped.
    """
    equations = mass_equations(spec)
    if not equations:
        raise InputError("every string of this grammar weighs 0, so it cannot be normalised")
    for solution in solutions(equations, 4 * _ROUNDED_DIGITS, budget):
        if solution.divergence:
            raise InputError("the mass of this grammar is infinite, so it cannot be normalised")
        if solution.is_tight(equations, 4 * _ROUNDED_DIGITS):
            break
    else:
        raise InputError("the mass of this grammar is so near to diverging that it cannot be normalised")
    numbers = {left: number for number, left in enumerate(sorted(equations))}
    rules, shares = [], []
    with ctx.workprec(solution.bits):
        masses = {left: solution.enclosure(left) for left in equations}
        for (left, right), weight in zip(spec.rules, rationals(spec.weights), strict=True):
            if weight and left in masses and all(item < 0 or item in masses for item in right):
                shares.append(
                    prod((masses[item] for item in right if item >= 0), start=weight) / masses[left]
                )
                rules.append((numbers[left], tuple(item if item < 0 else numbers[item] for item in right)))
        exact = not rounded and all(isinstance(share, fmpq) for share in shares)
        weights: list[Any] = [as_fraction(s) if exact else round_down(s, _ROUNDED_DIGITS) for s in shares]
    if not exact:
        _fill_to_one([left for left, _ in rules], weights)
    names = tuple(spec.nonterminals[left] for left in numbers)
    return GrammarSpec(
        spec.alphabet, names, numbers[spec.start], tuple(rules), Numbers(object_array(weights))
    ), exact


def _fill_to_one(lefts: list[int], weights: list[Decimal]) -> None:
    """Give what rounding has taken from the rules of each nonterminal to the heaviest of them."""
    lacking = dict.fromkeys(lefts, Decimal(1))
    heaviest: dict[int, int] = {}
    for number, (left, weight) in enumerate(zip(lefts, weights, strict=True)):
        lacking[left] = EXACT.subtract(lacking[left], weight)
        if left not in heaviest or weight > weights[heaviest[left]]:
            heaviest[left] = number
    for left, number in heaviest.items():
        weights[number] = EXACT.add(weights[number], lacking[left])
