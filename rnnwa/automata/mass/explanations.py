"""Where an automaton's mass goes, in words. This only describes a verdict, so it may use doubles."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np
from flint import arb

from rnnwa.algorithms.consistency import Consistency
from rnnwa.algorithms.exact import exact_weights
from rnnwa.alphabet import String, Strings
from rnnwa.automata.model import Automaton
from rnnwa.check.automata import Evidence
from rnnwa.check.claims import about
from rnnwa.check.paths import ONE, PathGraph
from rnnwa.errors import LimitError, quoted
from rnnwa.indices import Indices
from rnnwa.numeric.balls import DivergenceError
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.weight import Weight
from rnnwa.spec.records import EPSILON

Finding = tuple[str, dict[str, Any]]
"""A sentence, and its findings by name."""

_LISTED = 8
"""How many states a finding names."""


def explained(result: Consistency, automaton: Automaton, graph: PathGraph) -> Consistency:
    """The result with its causes. `graph` is not trimmed."""
    with np.errstate(all="ignore"):
        findings = list(_findings(result, automaton, graph))
    reason = " ".join([result.reason, *(sentence for sentence, _ in findings)])
    details = {name: value for _, named in findings for name, value in named.items()}
    return replace(result, reason=reason, details={**result.details, **details})


def _findings(result: Consistency, automaton: Automaton, graph: PathGraph) -> Iterator[Finding]:
    if result.certificate and isinstance(data := result.certificate.data, Evidence) and "nodes" in data:
        yield _growing_cycle(automaton, graph.trimmed().within(np.array(data["nodes"])), data.raw["amounts"])
    elif automaton.signed:
        if found := _negative_string(automaton):
            string, weight = automaton.alphabet.join(found[0]), found[1]
            name = f"string {quoted(string)}" if string else "empty string"
            sentence = (
                f"The {name} has the negative weight {weight:.6g}, so the weights are not probabilities."
            )
            yield sentence, {"negative_string": string}
    elif not graph.useful.any():
        yield "No path leads from an initial state to a final one.", {}
    elif result.verdict == "inconsistent":
        yield from (traps := list(_traps(automaton, graph)))
        yield from _unbalanced(automaton, graph)
        if not traps:
            yield from _rounding(result, graph)


def _names(automaton: Automaton, states: Indices) -> list[str]:
    return [str(automaton.spec.states[state]) for state in states[:_LISTED]]


def _some_states(automaton: Automaton, states: Indices) -> str:
    names = ", ".join(map(quoted, _names(automaton, states)))
    more = f" and {len(states) - _LISTED:,} more" if len(states) > _LISTED else ""
    return f"the state{'s' * (len(states) > 1)} {names}{more}"


def _growing_cycle(automaton: Automaton, part: PathGraph, amounts: Any) -> Finding:
    """Follow the edges that bring most, until they close a cycle."""
    gains = part.logs + np.array([float(arb(amount).log()) for amount in amounts])[part.edges.targets]
    path: dict[int, int] = {}
    node = 0
    while node not in path:
        start, end = part.offsets[node : node + 2]
        path[node] = start + int(gains[start:end].argmax())
        node = int(part.edges.targets[path[node]])
    cycle = part.edges.take(edges := np.array(list(path.values())[list(path).index(node) :]))
    states = part.states[cycle.sources][part.states[cycle.sources] >= 0]
    string = automaton.alphabet.join(cycle.labels[cycle.labels != EPSILON])
    log = part.logs[edges].sum()
    reads, weight = quoted(string) if string else "nothing", about(arb(log).exp())
    sentence = f"The cycle through {_some_states(automaton, states)} reads {reads} and has weight {weight}"
    if log < -_NOISE * len(edges):
        sentence += ", but together with the cycles that it meets it weighs 1 or more"
    if (part.edges.labels == EPSILON).all():
        sentence += ", so even single strings have infinite weight"
    return sentence + ".", {"cycle": string, "cycle_states": _names(automaton, states)}


def _traps(automaton: Automaton, graph: PathGraph) -> Iterator[Finding]:
    states = graph.states[graph.reached & ~graph.useful & (graph.states >= 0)]
    if len(states):
        sentence = (
            f"Weight that enters {_some_states(automaton, states)} is trapped: no path from there ever stops."
        )
        yield sentence, {"trapping_states": _names(automaton, states)}


def _unbalanced(automaton: Automaton, graph: PathGraph) -> Iterator[Finding]:
    """The states whose arcs and final weight do not add up to 1."""
    nodes = np.flatnonzero(graph.useful & (graph.states >= 0))
    sums = _outgoing(graph, np.exp(graph.logs))
    if abs(sums[0] - 1) > _NOISE and 1e-300 < sums[0] < 1e300:
        yield f"The initial weights add up to {_near_one(sums[0])}.", {}
    uneven = nodes[np.abs(sums[nodes] - 1) > _NOISE]
    if len(uneven):
        worst = uneven[np.abs(np.log(sums[uneven])).argmax()]
        state = _some_states(automaton, graph.states[[worst]])
        others = f"; in all, {len(uneven):,} states do not add up to 1" if len(uneven) > 1 else ""
        sentence = f"The arcs and final weight of {state} add up to {_near_one(sums[worst])}{others}."
        yield sentence, {"unbalanced_states": len(uneven)}


def _rounding(result: Consistency, graph: PathGraph) -> Iterator[Finding]:
    if result.lower is None or result.upper is None or not 0.95 < result.lower <= result.upper < 1.05:
        return
    gap = abs(result.details.get("defect", max(1 - result.lower, result.upper - 1)))
    option = f"`--tolerance 1e{max(gap.adjusted() + 1, -100)}`"
    if digits := _rounded_digits(graph):
        sentence = f"Rounding the weights to {digits} digits could explain the gap; {option} accepts it."
        yield sentence, {"rounding_could_explain": True}
    elif gap < 1e-4:
        yield f"If the weights were rounded, {option} accepts the gap.", {}


def _near_one(value: float) -> str:
    if not 1e-300 < value < 1e300:
        return "more than 1e300" if value > 1 else "less than 1e-300"
    return (
        f"1 {'+' if value > 1 else '-'} {about(abs(value - 1), 2)}" if abs(value - 1) < 1e-4 else about(value)
    )


# The weight out of each state, and whether rounded digits could keep it from being 1


_NOISE = 1e-14
"""A sum of doubles this near to 1 may be 1."""

_DEEPEST_FAILURE = 200


def _rounded_digits(graph: PathGraph) -> int | None:
    """The digits that the weights seem to have, if that rounding could be why a state is not at 1."""
    digits, errors = _rounding_errors(graph)
    lowest, highest = (_outgoing(graph, np.exp(graph.logs + sign * errors)) for sign in (-1, 1))
    judged = graph.reached & (graph.states >= 0)
    judged[0] = True
    balanced = (lowest[judged] < 1 + _NOISE).all() and (highest[judged] > 1 - _NOISE).all()
    return digits if digits > 1 and balanced else None


def _outgoing(graph: PathGraph, weights: Floats) -> Floats:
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


def _rounding_errors(graph: PathGraph) -> tuple[int, Floats]:
    """The digits that the numbers seem to be rounded to, and what that may add to each edge's logarithm."""
    decimals = _decimals(graph.numbers[:: len(graph.numbers) // 500 + 1])
    digits = max((len(number.as_tuple().digits) for number in decimals), default=0)
    places = max((-int(number.as_tuple().exponent) for number in decimals), default=0)
    sizes = np.abs(graph.numbers.floats[graph.edges.places])
    errors = 0.5 * np.maximum(10 ** (np.floor(np.log10(sizes)) + 1 - digits), 0.1 ** max(places, 0))
    errors[graph.edges.places == ONE] = 0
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


# A short breadth-first search for a string of negative weight


_LONGEST = 64
_CONFIRMATIONS = 8


def _negative_string(automaton: Automaton) -> tuple[String, Weight] | None:
    """A string and its weight. Doubles find it, and exact arithmetic confirms it."""
    with suppress(DivergenceError, LimitError):  # on such epsilon cycles, no string can be weighed
        for string in islice(_suspects(automaton), _CONFIRMATIONS):
            (weight,) = exact_weights(automaton, Strings.of([string]), False)
            if weight < 0:
                return string, Weight.from_ratio(weight.numerator, weight.denominator)
    return None


def _suspects(automaton: Automaton) -> Iterator[String]:
    language, symbols = automaton.sparse(Doubles()), len(automaton.alphabet)
    state, room = language.start(), 4 * language.batch + _LONGEST
    prefixes = np.zeros((1, 0), np.int64)
    while len(prefixes) and room > 0 and prefixes.shape[1] <= _LONGEST:
        weights = language.weight(state, np.arange(len(prefixes)))
        yield from map(tuple, prefixes[weights.mantissa < 0].tolist())
        alive = np.flatnonzero(np.diff(state.offsets))[: language.batch // max(symbols, 1) + 1]
        rows, following = alive.repeat(symbols), np.tile(np.arange(symbols), len(alive))
        state, prefixes = (
            language.extend(state, rows, following),
            np.column_stack([prefixes[rows], following]),
        )
        room -= len(prefixes)
