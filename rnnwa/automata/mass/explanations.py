"""Where an automaton's mass goes, in words. This only describes a verdict, so it may use doubles."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from flint import arb

from rnnwa.algorithms.consistency_result import Consistency
from rnnwa.automata.mass.balance import NOISE, outgoing, rounded_digits
from rnnwa.automata.mass.negatives import negative_string
from rnnwa.automata.model import Automaton
from rnnwa.check.automata.checkers import Evidence
from rnnwa.check.automata.claims import about
from rnnwa.check.automata.paths import PathGraph
from rnnwa.errors import quoted
from rnnwa.indices import Indices
from rnnwa.spec.records import EPSILON

Finding = tuple[str, dict[str, Any]]
"""A sentence, and its facts by name."""

_LISTED = 8
"""How many states a finding names."""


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
    if log < -NOISE * len(edges):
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
    sums = outgoing(graph, graph.wide.floats())
    if abs(sums[0] - 1) > NOISE and 1e-300 < sums[0] < 1e300:
        yield f"The initial weights add up to {_near_one(sums[0])}.", {}
    uneven = nodes[np.abs(sums[nodes] - 1) > NOISE]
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
    if digits := rounded_digits(graph):
        sentence = f"Rounding the weights to {digits} digits could explain the gap; {option} forgives it."
        yield sentence, {"rounding_could_explain": True}
    elif gap < 1e-4:
        yield f"If the weights were rounded, {option} forgives the gap.", {}


def _near_one(value: float) -> str:
    if not 1e-300 < value < 1e300:
        return "more than 1e300" if value > 1 else "less than 1e-300"
    return (
        f"1 {'+' if value > 1 else '-'} {about(abs(value - 1), 2)}" if abs(value - 1) < 1e-4 else about(value)
    )
