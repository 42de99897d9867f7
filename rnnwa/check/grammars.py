"""The checker of a grammar's total mass. docs/grammars.md proves each condition.

The masses Z of the nonterminals are the least solution of x = f(x), where f has one monomial for each rule
(Etessami and Yannakakis, 2009). A certificate lists parts, which are sets of nonterminals whose rules use
only their own part and earlier ones. J is the Jacobian of f within a part.

    upper       f(y) ≤ y shows that Z ≤ y (Winkler and Katoen, 2023)
    lower       0 < x ≤ f(x), with a `vector` v > 0 such that J(x) v ≤ v, shows that x ≤ Z
    divergence  a `growth` vector that J enlarges at a point below Z shows that Z is infinite

A number is a rational `p/q`, or `MpE` for M * 2^E. The second kind is computed with in balls, whose
comparisons are true only when they are certain. A plain `eval` loads this module, but not FLINT.
Cost: a few passes over the rules, and as many again for each step of a proof of divergence.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any

from rnnwa import limits
from rnnwa.budget import Budget
from rnnwa.check.claims import Certificate, Claim, finite_claim, require, require_room
from rnnwa.check.fields import Data, read_indices, read_integer, read_list
from rnnwa.errors import quoted
from rnnwa.numeric.numbers import is_ball
from rnnwa.numeric.rounding import round_down
from rnnwa.spec.records import GrammarSpec, Rule

METHOD = "fixed-point"
MOST_SWEEPS = 64

Equations = dict[int, dict[tuple[int, ...], Any]]
"""For each nonterminal, the coefficient of each product of nonterminals in its polynomial."""
Point = dict[int, Any]
"""A rational or a ball for each of some nonterminals."""

_NUMBER = re.compile(r"([0-9]+)(?:/([1-9][0-9]*)|p(-?[0-9]+))?")


def canonical_form(spec: GrammarSpec) -> list[object]:
    """What the digest covers. Nonterminals count by their numbers, and not by their names."""
    return [spec.alphabet.symbols, len(spec.nonterminals), spec.start, spec.rules, spec.weights]


# The equations


def productive(rules: Sequence[Rule]) -> list[int]:
    """The nonterminals that derive a string. Each has a rule that uses only those before it."""
    users: dict[int, list[int]] = defaultdict(list)
    missing = [0] * len(rules)
    for number, (_, right) in enumerate(rules):
        for item in right:
            if item >= 0:
                users[item].append(number)
                missing[number] += 1
    found = list(dict.fromkeys(left for (left, _), count in zip(rules, missing, strict=True) if not count))
    seen = set(found)
    for nonterminal in found:
        for number in users[nonterminal]:
            missing[number] -= 1
            if not missing[number] and (left := rules[number][0]) not in seen:
                seen.add(left)
                found.append(left)
    return found


def useful(rules: Sequence[Rule], starts: Iterable[int]) -> list[int]:
    """The numbers of the rules that occur in some finished derivation from one of the `starts`."""
    finishing, own = set(productive(rules)), defaultdict(list)
    for number, (left, right) in enumerate(rules):
        if all(item < 0 or item in finishing for item in right):
            own[left].append(number)
    reached, kept = list(seen := set(starts)), []
    for nonterminal in reached:
        for number in own[nonterminal]:
            kept.append(number)
            reached += (new := set(rules[number][1]) - seen)
            seen |= new
    return sorted(kept)


def equations_of(rules: Sequence[Rule], weights: Sequence[Any], starts: Iterable[int]) -> Equations:
    """The equations of the useful nonterminals, in the order of `productive`. Every symbol counts as 1."""
    present = [number for number, weight in enumerate(weights) if not weight == 0]  # noqa: SIM201
    kept = [present[place] for place in useful([rules[number] for number in present], starts)]
    equations: Equations = {left: {} for left in productive([rules[number] for number in kept])}
    for number in kept:
        left, right = rules[number]
        terms, product = equations[left], tuple(item for item in right if item >= 0)
        terms[product] = terms[product] + weights[number] if product in terms else weights[number]
    return equations


def mass_equations(spec: GrammarSpec) -> Equations:
    from rnnwa.numeric.balls import rationals

    return equations_of(spec.rules, rationals(spec.weights).tolist(), [spec.start])


def value(terms: Mapping[tuple[int, ...], Any], point: Point) -> Any:
    """One polynomial at a point."""
    return sum([prod(map(point.__getitem__, product), start=weight) for product, weight in terms.items()])


def slope(terms: Mapping[tuple[int, ...], Any], point: Point, direction: Point) -> Any:
    """Its derivative at a point, along a direction that is 0 where it has no entry."""
    total = 0
    for product, partial in terms.items():
        derivative = 0
        for item in product:
            derivative = derivative * point[item] + partial * direction.get(item, 0)
            partial = partial * point[item]
        total += derivative
    return total


# The conditions. The keys of each vector are the nonterminals of one part.


def is_upper_bound(equations: Equations, part: Iterable[int], point: Point) -> bool:
    return all(value(equations[left], point) <= point[left] for left in part)


def is_rising(equations: Equations, part: Iterable[int], point: Point) -> bool:
    return all(0 < point[left] <= value(equations[left], point) for left in part)


def is_not_enlarged(equations: Equations, point: Point, vector: Point) -> bool:
    return all(entry > 0 and slope(equations[left], point, vector) <= entry for left, entry in vector.items())


def is_enlarged(equations: Equations, point: Point, vector: Point) -> bool:
    """Where the whole part is at 0, only its linear rules count, and it is enough that none shrinks."""
    linear = all(point[left] == 0 for left in vector)
    pairs = [(slope(equations[left], point, vector), entry) for left, entry in vector.items() if entry > 0]
    return bool(pairs) and all(image >= entry if linear else image > entry for image, entry in pairs)


def sweep(equations: Equations, part: Iterable[int], point: Point) -> None:
    """Replace each entry in turn by its polynomial, rounded down. A point that is below Z stays so."""
    from flint import arb

    for left in part:
        point[left] = max(arb(value(equations[left], point)).lower(), arb(0))


# Certificates


def check(spec: GrammarSpec, certificate: Certificate, digits: int, budget: Budget) -> Claim:
    from flint import arb, ctx, fmpq

    require(certificate.method == METHOD, f"a grammar has no method {quoted(certificate.method)}")
    equations, data = mass_equations(spec), certificate.data
    bits = read_integer(data.get("bits"), "bits", 64, limits.PRECISION_BITS)
    require_room(4 * len(equations), bits)
    lower: Point = {}
    upper: Point = {}
    with ctx.workprec(bits):
        for entry in read_list(data.get("parts"), "parts"):
            budget.check()
            part = _read_part(entry, equations, lower)
            lower |= _read_point(entry.get("lower"), "lower", part)
            require(is_rising(equations, part, lower), "a lower bound is 0, or above its polynomial")
            vector = _read_point(entry.get("vector"), "vector", part)
            require(
                is_not_enlarged(equations, lower, vector), "a `vector` has a 0, or the Jacobian enlarges it"
            )
            if entry.get("upper") is not None:
                upper |= _read_point(entry["upper"], "upper", part)
                require(_uses_only(equations, part, upper), "an upper bound rests on a part that has none")
                require(is_upper_bound(equations, part, upper), "an upper bound is below its polynomial")
        if data.get("divergence") is not None:
            name = spec.nonterminals[_check_divergence(data["divergence"], equations, lower, budget)]
            reason = f"The weights of the derivations from {quoted(name)} have no finite sum."
            return Claim("divergent", None, None, None, reason, {"diverging": name})
        if not equations:
            return finite_claim(fmpq(0), digits)
        least, most = lower.get(spec.start, fmpq(0)), upper.get(spec.start)
        if most is not None:
            exact = isinstance(least, fmpq) and least == most
            return finite_claim(least if exact else arb(least).union(arb(most)), digits)
        bound = round_down(least, digits)
        reason = f"The weights of all strings add up to at least {bound:.6g}, and no upper bound is known."
        return Claim("unknown", bound, None, None, reason)


def _check_divergence(entry: Any, equations: Equations, point: Point, budget: Budget) -> int:
    """Replay sweeps and Newton steps from 0, which stay below Z. The result has an infinite mass."""
    from flint import fmpq

    part = _read_part(entry, equations, point)
    point |= dict.fromkeys(part, fmpq(0))
    for _ in range(read_integer(entry.get("sweeps"), "sweeps", 0, MOST_SWEEPS)):
        budget.check()
        sweep(equations, part, point)
    for step in read_list(entry.get("steps"), "steps"):
        budget.check()
        vector, target = (_read_point(numbers, "steps", part) for numbers in read_list(step, "steps", 2))
        shrinks = all(slope(equations[left], point, vector) < vector[left] for left in part)
        require(shrinks, "the Jacobian does not shrink the vector of a step")
        move = {left: target[left] - point[left] for left in part}
        tangents = {
            left: value(equations[left], point) + slope(equations[left], point, move) for left in part
        }
        short = all(target[left] <= point[left] or target[left] <= tangents[left] for left in part)
        require(short, "a step goes further than Newton's")
        point |= target
    growth = _read_point(entry.get("growth"), "growth", part)
    require(is_enlarged(equations, point, growth), "the Jacobian does not enlarge `growth`")
    return next(left for left in part if growth[left] > 0)


def _read_part(entry: Data, equations: Equations, earlier: Point) -> list[int]:
    require(isinstance(entry, dict), "a part must be a mapping")
    part = read_indices(entry.get("nonterminals"), "nonterminals", limits.STATES)
    fresh = len(set(part)) == len(part) and all(left in equations and left not in earlier for left in part)
    require(fresh, "a nonterminal is useless, or is listed twice")
    earlier |= dict.fromkeys(part)
    require(_uses_only(equations, part, earlier), "a part uses a nonterminal that is not listed before it")
    return part


def _uses_only(equations: Equations, part: Iterable[int], known: Point) -> bool:
    return all(item in known for left in part for product in equations[left] for item in product)


def _read_point(texts: Any, name: str, part: list[int]) -> Point:
    from flint import arb, fmpq, fmpz

    point = {}
    for left, text in zip(part, read_list(texts, name, len(part)), strict=True):
        short = isinstance(text, str) and len(text) <= 2 * limits.NUMBER_DIGITS
        match = _NUMBER.fullmatch(text) if short else None
        require(match, f"`{name}` must hold numbers of at least 0, such as 2/3 or 5p-3")
        assert match is not None
        top, bottom, power = match.groups()
        point[left] = arb((fmpz(top), fmpz(power))) if power else fmpq(fmpz(top), fmpz(bottom or 1))
    return point


def write_point(point: Point, part: Iterable[int]) -> list[str]:
    """The entries must be rationals, or balls of radius 0."""
    numbers = (point[left] for left in part)
    return ["{}p{}".format(*x.man_exp()) if is_ball(x) else str(x) for x in numbers]
