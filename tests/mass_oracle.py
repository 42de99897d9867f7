"""An automaton's mass by a second route, which imports nothing from rnnwa and uses no FLINT.

Failure arcs are followed symbol by symbol. Real weights are Fractions, and logarithms become numbers of 400
digits. A sum that does not converge absolutely is found from its first terms, by Berlekamp and Massey.
"""

from collections import defaultdict
from fractions import Fraction

import mpmath
import numpy as np
import sympy

START, END = "<start>", "<end>"


def assert_true_of(document, claim):
    """The claim's verdict, bounds and exact mass are those of the spec, which is given as a dictionary."""
    with mpmath.workdps(400):
        mass = true_mass(document)
        assert (mass is None) == (claim.verdict == "divergent")
        if isinstance(mass, Fraction):
            assert claim.verdict == ("consistent" if mass == 1 else "inconsistent")
            assert claim.lower <= mass <= claim.upper
            assert claim.exact is None or Fraction(claim.exact) == mass
        elif mass is not None:
            error = mass * mpmath.mpf("1e-250")
            assert mpmath.mpf(str(claim.lower)) - error <= mass <= mpmath.mpf(str(claim.upper)) + error
            assert claim.exact is None or abs(_real(Fraction(claim.exact)) - mass) <= error
            assert claim.verdict == ("consistent" if claim.exact == "1" else "inconsistent")


def true_mass(document):
    """The sum of all weights, or None if it has no limit."""
    arcs = _useful(_arcs(document))
    if _path_sums({key: abs(weight) for key, weight in arcs.items()}) is not None:
        return _path_sums(arcs).get(END, Fraction(0))
    return _by_length(arcs) if any(weight < 0 for weight in arcs.values()) else None


def _real(number):
    return mpmath.mpf(number.numerator) / number.denominator


def _weight(written, scale):
    number = Fraction(str(sympy.sympify(written, rational=True)) if isinstance(written, str) else written)
    if scale == "real":
        return number
    return mpmath.exp(-_real(number)) if scale == "neglog" else mpmath.power(10, _real(number))


def _arcs(document):
    """The weight of each (source, symbol, target), with arcs from START and to END that read nothing."""
    scale, own = document.get("weights", "real"), defaultdict(list)
    for source, symbol, target, weight in document["arcs"]:
        own[source, symbol].append((target, _weight(weight, scale)))
    for state, weight in document["final"].items():
        own[state, END].append((END, _weight(weight, scale)))
    for state, weight in document["initial"].items():
        own[START, ""].append((state, _weight(weight, scale)))
    failures = {source: (to, _weight(weight, scale)) for source, to, weight in document.get("failures", [])}

    def moves(state, symbol):
        if (state, symbol) in own or state not in failures:
            return own.get((state, symbol), [])
        fallback, backoff = failures[state]
        return [(target, backoff * weight) for target, weight in moves(fallback, symbol)]

    arcs, symbols = defaultdict(int), {symbol for _, symbol in own}
    for state in {source for source, _ in own} | set(failures):
        for symbol in symbols:
            for target, weight in moves(state, symbol):
                arcs[state, "" if symbol == END else symbol, target] += weight
    return {key: weight for key, weight in arcs.items() if weight}


def _useful(arcs):
    def closure(state, pairs):
        found = {state}
        while more := {second for first, second in pairs if first in found} - found:
            found |= more
        return found

    kept = closure(START, [(s, t) for s, _, t in arcs]) & closure(END, [(t, s) for s, _, t in arcs])
    return {(s, symbol, t): weight for (s, symbol, t), weight in arcs.items() if s in kept and t in kept}


def _path_sums(arcs):
    """The weight of the paths from START to each state with no arc. None if some loop weighs 1 or more."""
    rows = defaultdict(lambda: defaultdict(int))
    for (source, _, target), weight in arcs.items():
        rows[source][target] += weight
    for state in [state for state in rows if state != START]:
        row = rows.pop(state)
        gap = 1 - row.pop(state, 0)
        if gap <= (1e-300 if isinstance(gap, mpmath.mpf) else 0):
            return None
        for other in (other for other in rows.values() if state in other):
            share = other.pop(state) / gap
            for target, weight in row.items():
                other[target] += share * weight
    return dict(rows[START])


def _by_length(arcs):
    silent = {key: weight for key, weight in arcs.items() if key[1] == ""}
    if _path_sums({key: abs(weight) for key, weight in silent.items()}) is None:
        return None
    states, totals, forward = {source for source, _, _ in arcs}, [], {START: Fraction(1)}
    for _ in range(2 * len(states) + 2):
        step = {(START, "", state): weight for state, weight in forward.items() if state != START}
        for (source, symbol, target), weight in arcs.items():
            if source != START or START in forward:
                step[source, symbol, ("next", target) if symbol else target] = weight
        sums = _path_sums(step)
        totals.append(sums.get(END, Fraction(0)))
        forward = {key[1]: weight for key, weight in sums.items() if isinstance(key, tuple)}
    denominator = _shortest_recurrence(totals)
    if (np.abs(np.roots(np.array(denominator, float))) > 1 - 1e-9).any():
        return None
    return sum(np.convolve(denominator, totals)[: len(totals)]) / sum(denominator)


def _shortest_recurrence(terms):
    """The Q of the lowest order, with Q[0] = 1, whose product with the series of terms is a polynomial."""
    current, previous = (np.array([Fraction(1)] + [Fraction(0)] * len(terms)) for _ in range(2))
    order, last = 0, 1
    for count in range(len(terms)):
        previous = np.roll(previous, 1)
        if miss := sum(current[lag] * terms[count - lag] for lag in range(order + 1)):
            updated = current - previous * (miss / last)
            if 2 * order <= count:
                order, previous, last = count + 1 - order, current, miss
            current = updated
    return list(current[: order + 1])
