"""Certificates for automata, to and from their JSON values.

A number is text: a fraction such as `-3/4`, or `5p-3` for 5 · 2^-3.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpz

from rnnwa import limits
from rnnwa.automata.model import Automaton
from rnnwa.check.automata.conditions import check_enclosure, check_growth, check_solution, require
from rnnwa.check.automata.paths import PathGraph, path_graph
from rnnwa.check.automata.series import check_series
from rnnwa.check.claims import Certificate, Claim, InvalidCertificateError
from rnnwa.numeric.balls import Enclosure
from rnnwa.numeric.numbers import Objects, object_array
from rnnwa.numeric.rounding import DEFAULT_DIGITS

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


def check(automaton: Automaton, certificate: Certificate, digits: int = DEFAULT_DIGITS) -> Claim:
    """What the certificate proves of the automaton. Raises `InvalidCertificateError` if it does not hold."""
    try:
        return _check(path_graph(automaton.spec).trimmed(), certificate, digits)
    except InvalidCertificateError:
        if automaton.written is automaton.spec or certificate.method not in ("solution", "enclosure"):
            raise
    # Absolute convergence with parallel arcs kept apart is a stronger condition, and proves the same mass.
    return _check(path_graph(automaton.written).trimmed(), certificate, digits)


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
    require(bits * len(graph.edges.sources) <= limits.HELD_BITS, "`bits` is too large for so many arcs")
    return bits


def _nodes(data: Mapping[str, Any]) -> Any:
    nodes = data.get("nodes")
    whole = isinstance(nodes, list) and all(type(node) is int and 0 <= node < 2**62 for node in nodes)
    require(whole, "`nodes` is not a list of node numbers")
    return np.array(nodes, np.int64)
