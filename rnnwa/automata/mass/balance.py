"""The weight out of each state, in doubles, and whether rounded digits could keep it from being 1."""

from decimal import Decimal

import numpy as np

from rnnwa.check.automata.failures import UNIT
from rnnwa.check.automata.paths import PathGraph
from rnnwa.numeric.numbers import Floats, Numbers

NOISE = 1e-14
"""A sum of doubles this near to 1 may be 1."""

_DEEPEST_FAILURE = 200


def rounded_digits(graph: PathGraph) -> int | None:
    """The digits that the weights seem to have, if that rounding could be why a state is not at 1."""
    digits, errors = _rounding(graph)
    lowest, highest = (outgoing(graph, graph.wide.floats() * np.exp(sign * errors)) for sign in (-1, 1))
    judged = graph.reached & (graph.states >= 0)
    judged[0] = True
    balanced = (lowest[judged] < 1 + NOISE).all() and (highest[judged] > 1 - NOISE).all()
    return digits if digits > 1 and balanced else None


def outgoing(graph: PathGraph, weights: Floats) -> Floats:
    """The weight out of each node, followed through the nodes that stand for failure arcs."""
    inner = graph.reached & (graph.states < 0)
    inner[[0, -1]] = False
    reached = graph.reached[graph.edges.sources]
    edges, weights = graph.edges.take(reached), weights[reached]
    worth = np.where(inner, 0.0, 1.0)
    for _ in range(_DEEPEST_FAILURE):
        sums = np.bincount(edges.sources, weights * worth[edges.targets], graph.size).astype(float)
        if np.array_equal(sums[inner], worth[inner], equal_nan=True):
            return sums
        worth[inner] = sums[inner]
    return np.full(graph.size, np.nan)


def _rounding(graph: PathGraph) -> tuple[int, Floats]:
    """The digits that the numbers seem to be rounded to, and what that may add to each edge's logarithm."""
    decimals = _decimals(graph.numbers[:: len(graph.numbers) // 500 + 1])
    digits = max((len(number.as_tuple().digits) for number in decimals), default=0)
    places = max((-int(number.as_tuple().exponent) for number in decimals), default=0)
    sizes = np.abs(graph.numbers.floats[graph.edges.places])
    errors = 0.5 * np.maximum(10 ** (np.floor(np.log10(sizes)) + 1 - digits), 0.1 ** max(places, 0))
    errors[graph.edges.places == UNIT] = 0
    return digits, {"real": np.log1p(errors / sizes), "neglog": errors, "log10": errors * np.log(10)}[
        graph.scale
    ]


def _decimals(numbers: Numbers) -> list[Decimal]:
    """Those that are written as decimals. Binary floats count as their shortest decimals."""
    values = numbers.values
    if numbers.binary:
        single = values.astype(np.float32)
        values = np.array([Decimal(str(value)) for value in (single if (single == values).all() else values)])
    return [value for value in values if isinstance(value, Decimal) and value.is_finite()]
