"""Where an automaton's mass goes, in words. This only describes a verdict, so it may use doubles."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
from flint import arb

from rnnwa.alphabet import Indices
from rnnwa.arithmetic.numbers import Floats, Numbers
from rnnwa.errors import quoted
from rnnwa.mass.automata.negatives import negative_string
from rnnwa.mass.result import Consistency
from rnnwa.models.automaton import Automaton
from rnnwa.proofs.automata.checkers import Evidence
from rnnwa.proofs.automata.claims import about
from rnnwa.proofs.automata.failures import UNIT
from rnnwa.proofs.automata.paths import PathGraph
from rnnwa.spec.records import EPSILON

Finding = tuple[str, dict[str, Any]]
"""A sentence, and its facts by name."""

_LISTED = 8
"""How many states a finding names."""
_NOISE = 1e-14
_DEEPEST_FAILURE = 200


def explained(result: Consistency, automaton: Automaton, graph: PathGraph) -> Consistency:
    """The result with its causes. `graph` is not trimmed."""
    with np.errstate(all="ignore"):
        findings = list(_findings(result, automaton, graph))
    reason = " ".join([result.reason, *(sentence for sentence, _ in findings)])
    details = {name: fact for _, facts in findings for name, fact in facts.items()}
    return replace(result, reason=reason, details={**result.details, **details})


def _findings(result: Consistency, automaton: Automaton, graph: PathGraph) -> Iterator[Finding]:
    if result.certificate and isinstance(data := result.certificate.data, Evidence) and "nodes" in data:
        yield _growing_cycle(automaton, graph.trimmed().within(np.array(data["nodes"])), data.raw["amounts"])
    elif automaton.signed:
        if found := negative_string(automaton):
            string, weight = automaton.alphabet.join(found[0]), found[1]
            name = f"string {quoted(string)}" if string else "empty string"
            sentence = (
                f"The {name} has the negative weight {weight:.6g}, so the weights are not probabilities."
            )
            yield sentence, {"negative_string": string}
    elif not graph.useful.any():
        yield "No path leads from an initial state to a final one.", {}
    elif result.verdict == "inconsistent":
        yield from _traps(automaton, graph)
        yield from _unbalanced(result, automaton, graph)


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
        sentence += (
            f", and with the other cycles among {(part.states >= 0).sum():,} state(s) that is too much"
        )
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


def _unbalanced(result: Consistency, automaton: Automaton, graph: PathGraph) -> Iterator[Finding]:
    """The states whose arcs and final weight do not add up to 1."""
    nodes = np.flatnonzero(graph.useful & (graph.states >= 0))
    weights = graph.wide.floats()
    sums = _outgoing(graph, weights)
    if abs(sums[0] - 1) > _NOISE and 1e-300 < sums[0] < 1e300:
        yield f"The initial weights add up to {_near_one(sums[0])}.", {}
    uneven = nodes[np.abs(sums[nodes] - 1) > _NOISE]
    if len(uneven):
        worst = uneven[np.abs(np.log(sums[uneven])).argmax()]
        state = _some_states(automaton, graph.states[[worst]])
        others = f"; {len(uneven) - 1:,} other state(s) also differ from 1" if len(uneven) > 1 else ""
        sentence = f"The arcs and final weight of {state} add up to {_near_one(sums[worst])}{others}."
        yield sentence, {"unbalanced_states": len(uneven)}
    assert result.lower is not None and result.upper is not None
    if not Decimal("0.95") < result.lower <= result.upper < Decimal("1.05"):
        return
    gap = abs(result.details.get("defect", result.lower - 1))
    option = f"`--tolerance 1e{gap.adjusted() + 1}`"
    digits, errors = _rounding(graph)
    lowest, highest = (
        _outgoing(graph, weights * np.exp(sign * errors))[graph.reached][:-1] for sign in (-1, 1)
    )
    real = np.append(True, graph.states[graph.reached][1:-1] >= 0)
    if (
        digits > 1
        and (lowest[real] < 1 + _NOISE).all()
        and (highest[real] > 1 - _NOISE).all()
        and not any(_traps(automaton, graph))
    ):
        yield (
            f"Rounding the weights to {digits} digits could explain the gap; {option} forgives it.",
            {"rounding_could_explain": True},
        )
    elif Decimal("1e-1000") <= gap < Decimal("1e-4"):
        yield f"If the weights were rounded, {option} forgives the gap.", {}


def _near_one(value: float) -> str:
    if not 1e-300 < value < 1e300:
        return "more than 1e300" if value > 1 else "less than 1e-300"
    return (
        f"1 {'+' if value > 1 else '-'} {about(abs(value - 1), 2)}" if abs(value - 1) < 1e-4 else about(value)
    )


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
