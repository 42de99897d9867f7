"""Merging states that act alike up to a factor: weighted bisimulation, forward and backward.

Every string keeps its weight, and weights keep their signs. Copies of an automaton that differ by the
order of their states, by split states or by pushed weights collapse into one, and so do equivalent
deterministic automata. The classes are found modulo a prime and then checked over the rationals.
A pass takes O(m log n) operations for m arcs and n states (Buchholz, 2008; Valmari and Franceschinis, 2010).
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from flint import fmpq

from rnnwa.automata.algebra.linear import RationalTable, of_entries, support, zeros
from rnnwa.automata.algebra.modular import residues
from rnnwa.automata.operations import reverse, trim
from rnnwa.budget import Budget
from rnnwa.indices import Indices, expand_ranges
from rnnwa.numeric.numbers import Objects, object_array


def lumped(linear: RationalTable, budget: Budget) -> RationalTable:
    """Merge states of a trimmed automaton by their futures and by their pasts, while that gains much."""
    while linear.size:
        before = linear.size
        linear = trim(_merge_futures(linear, budget))
        linear = trim(reverse(_merge_futures(reverse(linear), budget)))
        if linear.size > 0.9 * before:
            break
    return linear


def _merge_futures(linear: RationalTable, budget: Budget) -> RationalTable:
    budget.check()
    if not linear.size:
        return linear
    order, distances = _by_distance(linear)
    _, firsts, classes = np.unique(_classes(linear, order, distances), return_index=True, return_inverse=True)
    if len(firsts) == linear.size:
        return linear
    budget.check()
    leaders = firsts[classes]
    factors = _factors(linear, leaders, order, distances)
    folded = of_entries(
        linear.symbols,
        linear.initial * factors,
        linear.sources,
        linear.labels,
        leaders[linear.targets],
        linear.weights * factors[linear.targets],
        linear.final,
    )
    if not _follows_leaders(folded, leaders, factors):
        return linear
    initial = zeros(linear.size)
    np.add.at(initial, leaders, folded.initial)
    return replace(folded, initial_states=support(initial), initial_weights=initial[support(initial)])


def _follows_leaders(folded: RationalTable, leaders: Indices, factors: Objects) -> bool:
    """The proof: each state's final weight and folded arcs are its leader's, times its factor."""
    offsets = folded.offsets
    owners, arcs = expand_ranges(offsets[leaders], offsets[leaders + 1])
    return (
        np.array_equal(owners, folded.sources)
        and np.array_equal(folded.labels[arcs], folded.labels)
        and np.array_equal(folded.targets[arcs], folded.targets)
        and np.array_equal(folded.weights[arcs] * factors[owners], folded.weights)
        and np.array_equal(folded.final[leaders] * factors, folded.final)
    )


def _by_distance(linear: RationalTable) -> tuple[list[int], Indices]:
    """The states from the nearest to a final state to the farthest, and the distance of each."""
    incoming: list[list[int]] = [[] for _ in range(linear.size)]
    for source, target in zip(linear.sources.tolist(), linear.targets.tolist(), strict=True):
        incoming[target].append(source)
    order = support(linear.final).tolist()
    distances = dict.fromkeys(order, 0)
    for state in order:
        for source in incoming[state]:
            if source not in distances:
                distances[source] = distances[state] + 1
                order.append(source)
    return order, np.array([distances[state] for state in range(linear.size)])


def _descents(linear: RationalTable, distances: Indices) -> list[list[int]]:
    """For each state, the numbers of its arcs that lead nearer to a final state."""
    descents: list[list[int]] = [[] for _ in range(linear.size)]
    arcs = np.flatnonzero(distances[linear.targets] < distances[linear.sources])
    for arc, source in zip(arcs.tolist(), linear.sources[arcs].tolist(), strict=True):
        descents[source].append(arc)
    return descents


def _classes(linear: RationalTable, order: list[int], distances: Indices) -> list[int]:
    """A class for each state. Those whose futures are proportional, arc by arc, share one."""
    rng = np.random.default_rng()
    modular = residues(linear, 61, rng)
    prime, targets = modular.prime, linear.targets.tolist()
    # A random factor for each symbol lets one sum stand for the arcs of all symbols.
    marks = rng.integers(1, prime, linear.labels.max(initial=0) + 1)[linear.labels]
    weights = (modular.weights.astype(object) * marks.astype(object)).tolist()
    # Dividing each future by the weight of its shortest strings makes proportional futures equal.
    scales, descents = modular.final.tolist(), _descents(linear, distances)
    for state in order:
        total = scales[state] + sum(weights[arc] * scales[targets[arc]] for arc in descents[state])
        scales[state] = total % prime or 1
    inverses = [pow(scale, -1, prime) for scale in scales]
    incoming: list[list[tuple[int, int]]] = [[] for _ in range(linear.size)]
    for source, target, weight in zip(linear.sources.tolist(), targets, weights, strict=True):
        incoming[target].append((source, weight * scales[target] * inverses[source] % prime))
    return _refine(distances.tolist(), incoming, prime)


def _refine(keys: Sequence[Hashable], incoming: list[list[tuple[int, int]]], prime: int) -> list[int]:
    """The coarsest classes within `keys` whose members send the same total weight into each class."""
    numbers = {key: number for number, key in enumerate(set(keys))}
    classes = [numbers[key] for key in keys]
    members: list[set[int]] = [set() for _ in numbers]
    for state, number in enumerate(classes):
        members[number].add(state)
    waiting = set(range(len(members)))
    while waiting:
        totals: dict[int, int] = defaultdict(int)
        for target in members[waiting.pop()]:
            for source, weight in incoming[target]:
                totals[source] += weight
        groups: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for source, total in totals.items():
            if len(members[classes[source]]) > 1 and total % prime:
                groups[classes[source]][total % prime].append(source)
        for old, group in groups.items():
            pieces = _split(old, list(group.values()), members, classes)
            if old not in waiting:  # the totals into the largest piece follow from those into the others
                pieces.remove(max(pieces, key=lambda piece: len(members[piece])))
            waiting.update(pieces)
    return classes


def _split(old: int, parts: list[list[int]], members: list[set[int]], classes: list[int]) -> list[int]:
    """Make new classes of some parts of an old one, and give the numbers of all its pieces."""
    pieces = [old]
    for part in parts:
        if len(part) < len(members[old]):
            members[old].difference_update(part)
            for state in part:
                classes[state] = len(members)
            pieces.append(len(members))
            members.append(set(part))
    return pieces


def _factors(linear: RationalTable, leaders: Indices, order: list[int], distances: Indices) -> Objects:
    """For each state, the rational that would turn its leader's future into its own."""
    descents, factors = _descents(linear, distances), [fmpq(1)] * linear.size
    targets = linear.targets.tolist()
    keys = list(zip(linear.labels.tolist(), leaders[linear.targets].tolist(), strict=True))

    def leading_weight(state: int) -> fmpq:
        totals: dict[tuple[int, int], fmpq] = defaultdict(fmpq)
        for arc in descents[state]:
            totals[keys[arc]] += linear.weights[arc] * factors[targets[arc]]
        return linear.final[state] or next((totals[key] for key in sorted(totals) if totals[key]), fmpq(1))

    for state in order:
        if leaders[state] != state:
            factors[state] = leading_weight(state) / leading_weight(leaders[state])
    return object_array(factors)
