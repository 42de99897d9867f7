"""Operations on arc tables, for weights of any type (Mohri, 2009, "Weighted automata algorithms").

Each gives a new table. Unless it says otherwise, it keeps the weight of every string and costs at most one
sort of the arcs.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa import limits
from rnnwa.automata.table import ArcTable, Entries, WeightOperations, Weights
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Indices, Mask, distinct, run_starts, starts_run
from rnnwa.numeric.arithmetic import ArcMatrix, WeightArray
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Numbers, Scale
from rnnwa.spec.records import EPSILON

if TYPE_CHECKING:
    from rnnwa.automata.sparse import SparseStepper

_STATES_AT_ONCE = 256


def sort_arcs(table: ArcTable[Weights]) -> ArcTable[Weights]:
    """The table with its arcs in order of source, label and target."""
    return table.take(np.lexsort((table.targets, table.labels, table.sources)))


def has_parallel_arcs(table: ArcTable[Any]) -> bool:
    """Whether two arcs may have the same source, label and target. False is certain."""
    # These keys may wrap around, but parallel arcs always share one. They sort faster than three columns.
    keys = (table.labels * table.size + table.sources) * table.size + table.targets
    return not starts_run(np.sort(keys)).all()


def is_deterministic(table: ArcTable[Any]) -> bool:
    """Whether there is at most one initial state, no epsilon arc, and no state with two arcs of one label."""
    choices = distinct(table.labels * table.size + table.sources)
    return len(table.initial_states) <= 1 and not table.has_epsilons and len(choices) == len(table.sources)


def sum_parallel_arcs(table: ArcTable[Weights]) -> ArcTable[Weights]:
    """The sorted table with one arc for each entry of a matrix: loops of 0.7 and -0.4 are a loop of 0.3.

    A sum of 0 stays, as it keeps a failure arc from being taken.
    """
    table = sort_arcs(table)
    starts = np.flatnonzero(starts_run(table.sources) | starts_run(table.labels) | starts_run(table.targets))
    if len(starts) == len(table.sources):
        return table
    return replace(table.take(starts), weights=table.arithmetic.sum_runs(table.weights, starts))


def useful_states(table: ArcTable[Any], nonzero: Callable[[Any], Mask] | None = None) -> Mask:
    """The states on some path of nonzero weights from an initial state to a final one.

    A failure arc counts as an ordinary one, so with those this may hold more states than it must.
    """
    starts, live, ends = map(nonzero or table.arithmetic.may_be_nonzero, table.all_weights)
    graph = Graph(table.size, table.sources[live], table.targets[live])
    return graph.reachable(table.initial_states[starts]) & graph.reversed().reachable(
        table.final_states[ends]
    )


def trim(table: ArcTable[Any], useful: Mask | None = None) -> ArcTable[Any]:
    """The table of the `useful_states`, in their order. It must have no failure arcs."""
    useful = useful_states(table) if useful is None else useful
    if useful.all():
        return table
    numbers, starts, ends = useful.cumsum() - 1, useful[table.initial_states], useful[table.final_states]
    table = table.take(useful[table.sources] & useful[table.targets])
    return replace(
        table,
        size=int(useful.sum()),
        initial_states=numbers[table.initial_states[starts]],
        initial_weights=table.initial_weights[starts],
        sources=numbers[table.sources],
        targets=numbers[table.targets],
        final_states=numbers[table.final_states[ends]],
        final_weights=table.final_weights[ends],
    )


def reverse(table: ArcTable[Weights]) -> ArcTable[Weights]:
    """The sorted table that reads strings from the right. It must have no failure arcs."""
    turned = replace(
        table,
        initial_states=table.final_states,
        initial_weights=table.final_weights,
        sources=table.targets,
        targets=table.sources,
        final_states=table.initial_states,
        final_weights=table.initial_weights,
    )
    return sort_arcs(turned)


def negate(table: ArcTable[Any]) -> ArcTable[Any]:
    """The table in which each string has the opposite weight."""
    return replace(table, initial_weights=-table.initial_weights)


def union(first: ArcTable[Weights], second: ArcTable[Weights]) -> ArcTable[Weights]:
    """Two tables over one alphabet side by side, so that each string weighs the sum of its two weights."""

    def joined(name: str) -> Any:
        one, other = getattr(first, name), getattr(second, name)
        if name.endswith("weights"):
            return first.arithmetic.concatenate([one, other])
        return np.concatenate([one, other if name == "labels" else other + first.size])

    ends = ("initial_states", "initial_weights", "final_states", "final_weights")
    columns = {name: joined(name) for name in (*ends, "sources", "labels", "targets", "weights")}
    return replace(first, size=first.size + second.size, **columns)


def difference(first: ArcTable[Weights], second: ArcTable[Weights]) -> ArcTable[Weights]:
    """The table in which each string weighs its first weight less its second."""
    return union(first, negate(second))


# Epsilon and failure arcs


def close_epsilon_cycles(
    table: ArcTable[Numbers],
    scale: Scale,
    names: Sequence[object],
    arithmetic: WeightOperations,
    star: Callable[[ArcMatrix], WeightArray],
) -> ArcTable[Any]:
    """The table in an arithmetic, with epsilon arcs that form no cycle. `star` sums the paths of a cycle.

    Each strongly connected set of epsilon arcs gets a second copy of its states. One epsilon arc from each
    state to each copy stands for all the paths between them, and all else leaves from the copies. The other
    epsilon arcs are kept, since removing them can square the number of arcs.
    """
    table, cycles = _separate_cycles(table, lambda numbers: arithmetic.nonzero(numbers, scale))
    size, exits = table.size, np.arange(table.size)
    table = table.map(lambda numbers: arithmetic.weights(numbers, scale), arithmetic)
    if not cycles:
        return replace(table, exits=exits)
    sources, targets, weights = [], [], []
    for cycle in cycles:
        states = distinct(cycle.sources)
        subject = f"the epsilon cycle through the state {names[states[0]]}"
        if len(states) > limits.EPSILON_CYCLE_STATES:
            raise LimitError(f"{subject} joins more states than the limit of {limits.EPSILON_CYCLE_STATES}")
        rows, columns = states.searchsorted(cycle.sources), states.searchsorted(cycle.targets)
        try:
            weights.append(star(ArcMatrix(len(states), rows, columns, cycle.weights, scale)))
        except InputError as error:
            raise type(error)(f"{subject} {error.message}") from None
        exits[states] = np.arange(size, size := size + len(states))
        sources.append(states.repeat(len(states)))
        targets.append(np.tile(exits[states], len(states)))
    return replace(
        table,
        size=size,
        sources=np.concatenate([exits[table.sources], *sources]),
        labels=np.concatenate([table.labels, np.full(sum(map(len, sources)), EPSILON)]),
        targets=np.concatenate([table.targets, *targets]),
        weights=arithmetic.concatenate([table.weights, *weights]),
        final_states=exits[table.final_states],
        exits=exits,
    )


def _separate_cycles(
    table: ArcTable[Numbers], nonzero: Callable[[Numbers], Mask]
) -> tuple[ArcTable[Numbers], list[ArcTable[Numbers]]]:
    """The arcs on no epsilon cycle, and those of each strongly connected set of epsilon arcs that matters."""
    if not table.has_epsilons or _epsilon_graph(table).levels().min() >= 0:
        return table, []
    useful = useful_states(table, nonzero)
    table = table.take(nonzero(table.weights) & useful[table.sources] & useful[table.targets])
    components = _epsilon_graph(table).components()
    inside = (table.labels == EPSILON) & (components[table.sources] == components[table.targets])
    members = np.flatnonzero(inside)
    members = members[np.argsort(components[table.sources[members]])]
    groups = np.split(members, run_starts(components[table.sources[members]]))[1:]
    return table.take(~inside), [table.take(group) for group in groups]


def _epsilon_graph(table: ArcTable[Any]) -> Graph:
    epsilon = table.labels == EPSILON
    return Graph(table.size, table.sources[epsilon], table.targets[epsilon])


def remove_silent_arcs(stepper: "SparseStepper", budget: Budget) -> ArcTable[Any]:
    """A stepper's table with no epsilon or failure arcs. That can square the number of arcs."""
    table, arithmetic = stepper.table, stepper.arithmetic
    if not (table.has_epsilons or table.has_failures):
        return table
    blocks = np.array_split(np.arange(table.size), table.size // _STATES_AT_ONCE + 1)
    # Each readable symbol takes an arc at least, and counting those is far quicker than weighing them.
    for least in accumulate(len(_readable(stepper, states)[0]) for states in blocks):
        _check_arcs(least, budget)
    parts, labels, count = [], [], 0
    for states in blocks:
        rows, symbols = _readable(stepper, states)
        moves = stepper.extend(stepper.units(states), rows, symbols).entries
        parts.append(Entries(states[rows[moves.rows]], moves.states, moves.weights))
        labels.append(symbols[moves.rows])
        _check_arcs(count := count + len(moves), budget)
    arcs, start, every = (
        Entries.concatenate(parts, arithmetic),
        stepper.start().entries,
        np.arange(table.size),
    )
    return ArcTable(
        *(arithmetic, table.size, table.symbols),
        *(start.states, start.weights),
        *(arcs.rows, np.concatenate(labels), arcs.states, arcs.weights),
        *(every, stepper.weight(stepper.units(every), every)),
    )


def _readable(stepper: "SparseStepper", states: Indices) -> tuple[Indices, Indices]:
    """The position of a state and a symbol, for each symbol that one of some states can read."""
    found = [
        (reached.rows[owners], stepper.arcs.labels[groups])
        for reached, owners, groups in stepper.arcs.visible(stepper.units(states).entries)
    ]
    rows, labels = map(np.concatenate, zip(*found, strict=True))
    return rows[labels != stepper.end], labels[labels != stepper.end]


def _check_arcs(arcs: int, budget: Budget) -> None:
    budget.check()
    if arcs > limits.PLAIN_ARCS:
        raise LimitError(
            "without its epsilon or failure arcs the automaton has more arcs than the limit of "
            f"{limits.PLAIN_ARCS:,}"
        )
