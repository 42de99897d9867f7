"""An automaton's weights in one arithmetic, with its epsilon cycles summed.

Each strongly connected set of epsilon arcs gets a second copy of its states. One epsilon arc from each
state to each copy stands for all the paths between them, and all else leaves from the copies. The epsilon
arcs that remain form no cycle. They are kept, since removing them can square the number of arcs.
"""

from dataclasses import dataclass

import numpy as np

from rnnwa import limits
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Indices, Mask, distinct, run_starts
from rnnwa.numeric.arithmetic import ArcMatrix, Arithmetic, WeightArray
from rnnwa.numeric.graphs import Graph
from rnnwa.spec.records import EPSILON, Arcs, AutomatonSpec


@dataclass(frozen=True, eq=False)
class LiftedAutomaton:
    """The fields of `AutomatonSpec`, flattened. States beyond the spec's own are the copies."""

    size: int
    symbols: int
    initial_states: Indices
    initial_weights: WeightArray
    sources: Indices
    labels: Indices
    targets: Indices
    weights: WeightArray
    final_states: Indices
    final_weights: WeightArray
    exits: Indices
    """For each of the spec's states, the one that its arcs leave from: itself, or its copy."""


def useful_states(spec: AutomatonSpec, arithmetic: Arithmetic) -> Mask:
    live = arithmetic.nonzero(spec.arcs.weights, spec.scale)
    graph = Graph(len(spec.states), spec.arcs.sources[live], spec.arcs.targets[live])
    starts, ends = (
        part.states[arithmetic.nonzero(part.weights, spec.scale)] for part in (spec.initial, spec.final)
    )
    return graph.reachable(starts) & graph.reversed().reachable(ends)


def lift_automaton(spec: AutomatonSpec, arithmetic: Arithmetic) -> LiftedAutomaton:
    arcs, cycles = separate_cycles(spec, arithmetic)
    size = len(spec.states)
    exits = np.arange(size)
    sources, targets, weights = [], [], []
    for cycle in cycles:
        states = distinct(cycle.sources)
        exits[states] = np.arange(size, size + len(states))
        size += len(states)
        sources.append(states.repeat(len(states)))
        targets.append(np.tile(exits[states], len(states)))
        weights.append(_sum_cycle(spec, cycle, states, arithmetic))
    return LiftedAutomaton(
        size,
        len(spec.alphabet),
        spec.initial.states,
        arithmetic.weights(spec.initial.weights, spec.scale),
        np.concatenate([exits[arcs.sources], *sources]),
        np.concatenate([arcs.labels, np.full(sum(map(len, sources)), EPSILON)]),
        np.concatenate([arcs.targets, *targets]),
        arithmetic.concatenate([arithmetic.weights(arcs.weights, spec.scale), *weights]),
        exits[spec.final.states],
        arithmetic.weights(spec.final.weights, spec.scale),
        exits,
    )


def separate_cycles(spec: AutomatonSpec, arithmetic: Arithmetic) -> tuple[Arcs, list[Arcs]]:
    """The arcs on no epsilon cycle, and those of each strongly connected set of epsilon arcs that matters."""
    arcs, size = spec.arcs, len(spec.states)
    epsilon = arcs.labels == EPSILON
    if not epsilon.any() or Graph(size, arcs.sources[epsilon], arcs.targets[epsilon]).levels().min() >= 0:
        return arcs, []
    useful = useful_states(spec, arithmetic)
    arcs = arcs[arithmetic.nonzero(arcs.weights, spec.scale) & useful[arcs.sources] & useful[arcs.targets]]
    epsilon = arcs.labels == EPSILON
    components = Graph(size, arcs.sources[epsilon], arcs.targets[epsilon]).components()
    inside = epsilon & (components[arcs.sources] == components[arcs.targets])
    members = np.flatnonzero(inside)
    members = members[np.argsort(components[arcs.sources[members]])]
    groups = np.split(members, run_starts(components[arcs.sources[members]]))[1:]
    return arcs[~inside], [arcs[group] for group in groups]


def _sum_cycle(spec: AutomatonSpec, cycle: Arcs, states: Indices, arithmetic: Arithmetic) -> WeightArray:
    subject = f"the epsilon cycle through the state {spec.states[states[0]]}"
    if len(states) > limits.EPSILON_CYCLE_STATES:
        raise LimitError(f"{subject} joins more states than the limit of {limits.EPSILON_CYCLE_STATES}")
    rows, columns = np.searchsorted(states, cycle.sources), np.searchsorted(states, cycle.targets)
    try:
        return arithmetic.star(ArcMatrix(len(states), rows, columns, cycle.weights, spec.scale))
    except InputError as error:
        raise type(error)(f"{subject} {error.message}") from None
