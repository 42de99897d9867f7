"""The checker for weighted automata: conditions on vectors that settle the mass of the trimmed `PathGraph`.

Each condition takes one or two products Mx, and docs/consistency.md proves it. A number in a certificate is
text: a fraction such as `-3/4`, or `5p-3` for 5 · 2^-3.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpz

from rnnwa import limits
from rnnwa.budget import Budget
from rnnwa.check.claims import Certificate, Claim, InvalidCertificateError, finite_claim, require
from rnnwa.check.paths import PathGraph, path_graph, rational_graph, whole_logarithms
from rnnwa.check.series import check_series
from rnnwa.indices import Indices
from rnnwa.numeric.balls import Balls, Enclosure, Rationals
from rnnwa.numeric.numbers import Objects, object_array
from rnnwa.numeric.rounding import DEFAULT_DIGITS
from rnnwa.spec.records import AutomatonSpec


def canonical_form(spec: AutomatonSpec) -> Iterator[object]:
    """The items of the digest, in order."""
    yield from (spec.alphabet.symbols, len(spec.states), spec.initial.states, spec.initial.weights)
    yield from (spec.arcs.sources, spec.arcs.labels, spec.arcs.targets, spec.arcs.weights)
    yield from (spec.final.states, spec.final.weights, spec.scale)


def check(
    spec: AutomatonSpec, certificate: Certificate, digits: int = DEFAULT_DIGITS, budget: Budget | None = None
) -> Claim:
    """What the certificate proves of the automaton. It raises `InvalidCertificateError` if it fails."""
    try:
        return _check(path_graph(spec).trimmed(), certificate, digits)
    except InvalidCertificateError:
        if certificate.method not in ("solution", "enclosure") or not (spec.arcs.weights.signs < 0).any():
            raise
    # Absolute convergence with parallel arcs kept apart is a stronger condition, and proves the same mass.
    return _check(path_graph(spec, sum_parallel_arcs=False).trimmed(), certificate, digits)


def _check(graph: PathGraph, certificate: Certificate, digits: int) -> Claim:
    data = certificate.data
    match certificate.method:
        case "solution":
            absolute = _fractions(data, "absolute") if "absolute" in data else None
            return check_solution(graph, _fractions(data, "masses"), absolute, digits)
        case "enclosure":
            masses, margins = _dyadics(data, "masses"), _dyadics(data, "margins")
            return check_enclosure(graph, masses, margins, _bits(data, graph), digits)
        case "growth" if "bits" in data:
            return check_growth(graph, _nodes(data), _dyadics(data, "amounts"), _bits(data, graph))
        case "growth":
            return check_growth(graph, _nodes(data), _fractions(data, "amounts"), 64)
        case "series":
            return check_series(graph, digits)
    raise InvalidCertificateError("its method is not one for automata")


def check_solution(graph: PathGraph, masses: Objects, absolute: Objects | None, digits: int) -> Claim:
    """If x >= 0 and x = Mx + e, the mass is x[0].

    With signed weights x may have any sign, and `absolute` must be such a solution for |M|.
    """
    rational = rational_graph(graph)
    if rational is None:
        raise InvalidCertificateError("the weights do not add up to a rational number")
    weights = rational.weights(Rationals())
    bound = masses if absolute is None else absolute
    require(len(masses) == len(bound) == graph.size, "there is not one mass for each node")
    require((bound >= 0).all(), "a mass is negative")
    require(_solves(graph, weights, masses), "the masses do not solve x = Mx + e")
    if graph.signed or absolute is not None:
        require(_solves(graph, np.abs(weights), bound), "the absolute masses do not solve x = |M|x + e")
    return _with_convergence(graph, finite_claim(masses[0], digits))


def _solves(graph: PathGraph, weights: Objects, masses: Objects) -> bool:
    # Clearing a denominator that the masses share saves a long gcd for every edge.
    common, longest = fmpz(1), max(mass.q.bit_length() for mass in masses)
    for mass in masses:
        common = common.lcm(mass.q)
        if common.bit_length() > 2 * longest:
            common = fmpz(1)
            break
    scaled = masses * common
    image = graph.times(weights, scaled)
    image[-1] += common
    return bool((image == scaled).all())


def check_enclosure(graph: PathGraph, masses: Objects, margins: Objects, bits: int, digits: int) -> Claim:
    with Balls(bits) as balls:
        mass = error_factor(graph, masses, margins, balls) * margins[0] + masses[0]
        irrational = graph.scale != "real" and mass.contains(1) and whole_logarithms(graph) is None
        return _with_convergence(graph, finite_claim(mass, digits, irrational))


def error_factor(graph: PathGraph, masses: Objects, margins: Objects, balls: Balls) -> arb:
    """If z > 0, |M|z < z and |Mx + e - x| <= t(z - |M|z), the true masses lie in x ± tz. This is ±t."""
    require(len(masses) == len(margins) == graph.size, "there is not one mass and one margin for each node")
    weights = graph.weights(balls)
    slack = margins - graph.times(np.abs(weights) if graph.signed else weights, margins)
    zero = arb(0)
    require((margins > zero).all() and (slack > zero).all(), "the margins do not satisfy 0 <= |M|z < z")
    residual = graph.times(weights, masses) - masses
    residual[-1] += 1
    error = reduce(arb.max, np.abs(residual) / slack)
    require(error.is_finite(), "the error of the masses has no bound")
    return error * arb(0, 1)


def _with_convergence(graph: PathGraph, claim: Claim) -> Claim:
    if not graph.signed:
        return claim
    reason = f"{claim.reason} The sum converges absolutely, so the order of the strings does not matter."
    return replace(claim, reason=reason, details={**claim.details, "absolutely_convergent": True})


def check_growth(graph: PathGraph, nodes: Indices, amounts: Objects, bits: int) -> Claim:
    """If M >= 0, y > 0 and My >= y on some nodes, the mass is infinite.

    Rational amounts are checked exactly, and balls at `bits` bits.
    """
    require(not graph.signed, "growth proves nothing where weights of both signs may cancel")
    require(len(set(nodes.tolist())) == len(nodes) == len(amounts) > 0, "each node needs one amount")
    require(nodes.min() >= 0 and nodes.max() < graph.size, "a node is not in the model")
    exact = isinstance(amounts[0], fmpq)
    part = rational_graph(graph.within(nodes), closed=True) if exact else graph.within(nodes)
    if part is None:
        raise InvalidCertificateError("the cycles do not have rational weights")
    with (Rationals if exact else Balls)(bits) as arithmetic:
        require((amounts > 0).all(), "an amount is not positive")
        require((part.times(part.weights(arithmetic), amounts) >= amounts).all(), "the amounts shrink")
    reason = "The weights add up to infinity: some cycles give back at least as much weight as enters them."
    return Claim("divergent", None, None, reason=reason)


# The JSON values


_FRACTION = re.compile(r"(-?[0-9]+)(?:/([1-9][0-9]*))?")
_DYADIC = re.compile(r"(-?[0-9]+)p(-?[0-9]{1,18})")


class Evidence(Mapping[str, Any]):
    """A certificate's data. Its vectors become text only when they are asked for, as most never are."""

    def __init__(self, **values: Any) -> None:
        self.raw = {name: value for name, value in values.items() if value is not None}

    def __getitem__(self, name: str) -> Any:
        value = self.raw[name]
        return list(map(_text, value)) if isinstance(value, np.ndarray) else value

    def __iter__(self) -> Iterator[str]:
        return iter(self.raw)

    def __len__(self) -> int:
        return len(self.raw)

    def __reduce__(self) -> tuple[Any, ...]:
        """Balls cannot be pickled, so a copy holds the text."""
        return dict, (dict(self),)


def _text(number: Enclosure) -> str:
    return "{}p{}".format(*number.man_exp()) if isinstance(number, arb) else str(number)


def _parts(data: Mapping[str, Any], name: str, form: re.Pattern[str]) -> Iterator[tuple[fmpz, fmpz]]:
    texts: Any = data.get(name)
    require(isinstance(texts, list), f"`{name}` is not a list")
    for text in texts:
        if not isinstance(text, str) or not (match := form.fullmatch(text)):
            raise InvalidCertificateError(f"an entry of `{name}` is not a number of the right form")
        yield fmpz(match[1]), fmpz(match[2] or 1)


def _fractions(data: Mapping[str, Any], name: str) -> Objects:
    return object_array([fmpq(*parts) for parts in _parts(data, name, _FRACTION)])


def _dyadics(data: Mapping[str, Any], name: str) -> Objects:
    return object_array([arb(parts) for parts in _parts(data, name, _DYADIC)])


def _bits(data: Mapping[str, Any], graph: PathGraph) -> int:
    bits = data.get("bits")
    if type(bits) is not int or not 2 <= bits <= limits.PRECISION_BITS:
        raise InvalidCertificateError("`bits` is not a precision within the limit")
    require(bits * len(graph.edges.sources) <= limits.HELD_BITS, "`bits` is too large for the number of arcs")
    return bits


def _nodes(data: Mapping[str, Any]) -> Any:
    nodes = data.get("nodes")
    whole = isinstance(nodes, list) and all(type(node) is int and 0 <= node < 2**62 for node in nodes)
    require(whole, "`nodes` is not a list of node numbers")
    return np.array(nodes, np.int64)
