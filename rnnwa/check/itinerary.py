"""Itinerary: a run that never stops must end up repeating one of a few itineraries, and none allows that.

An itinerary lists, for each step, the symbol that is read and the neurons that then fire. Farkas's lemma
refutes those that a large state cannot follow while stopping is unlikely. The rest are made longer, until
only disjoint cycles are left. Each cycle is a rational affine map, whose eigenvalues keep the state bounded.

Proves: consistent.
Precondition: one ReLU layer.
Cost: exponential in the number of neurons.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from rnnwa.check.claims import Claim, InvalidCertificateError, consistent, require
from rnnwa.check.core import Core, Request
from rnnwa.check.fields import Data, read_indices, read_integer
from rnnwa.numeric.arithmetic import Array
from rnnwa.numeric.balls import Rationals
from rnnwa.numeric.numbers import Numbers, Objects, object_array
from rnnwa.spec.records import NetworkSpec

Step = tuple[int, str]
"""A symbol, and + or - for each neuron. The last step of an itinerary may lack some of its signs."""
Itinerary = tuple[Step, ...]
Refuter = Callable[[Itinerary], bool]

MOST_NEURONS = 12
LONGEST = 64


def applies_to(core: Core) -> bool:
    return core.whole and len(core.layers) == 1 and not core.layers[0].slope and core.size <= MOST_NEURONS


def name_of(itinerary: Itinerary) -> str:
    return " ".join(f"{symbol}{signs}" for symbol, signs in itinerary)


class Forms:
    """What h does along an itinerary, as linear forms in the first state."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.after = lru_cache(4096)(self._after)

    def constraints(self, itinerary: Itinerary) -> tuple[Array, Array]:
        """The forms that must be at least 0 along it, and the sum of the state before its last step."""
        constraints, state, gaps, preactivations = self.after(itinerary[:-1])
        symbol, signs = itinerary[-1]
        sides = np.array([1 if sign == "+" else -1 for sign in signs], int)
        return np.column_stack(
            [constraints, gaps[:, symbol], preactivations[:, : len(signs)] * sides]
        ), state.sum(axis=1)

    def _after(self, itinerary: Itinerary) -> tuple[Array, Array, Array, Array]:
        """The constraints, and the state at the end with its gaps and next pre-activations."""
        if itinerary:
            constraints = self.constraints(itinerary)[0]
            state = self.after(itinerary[:-1])[3] * np.array([int(sign == "+") for sign in itinerary[-1][1]])
        else:
            constraints = state = self._core.arithmetic.lift(Numbers(np.identity(self._core.size)))
        return constraints, state, self._core.gaps(state), self._core.step(state, relu=lambda values: values)


def continuations(core: Core, known: list[Itinerary], refuted: Refuter) -> Iterator[Itinerary]:
    """The itineraries, one step longer, that begin and end with known ones. At first only () is known."""
    following: dict[Itinerary, set[Step]] = defaultdict(set)
    for *before, (symbol, signs) in filter(None, known):
        following[tuple(before)].update((symbol, signs[:count]) for count in range(core.size + 1))
    for itinerary in known:
        steps = [(symbol, "") for symbol in range(core.end)]
        while steps:
            symbol, signs = step = steps.pop()
            if (itinerary and step not in following[itinerary[1:]]) or refuted((*itinerary, step)):
                continue
            if len(signs) < core.size:
                steps += [(symbol, signs + "+"), (symbol, signs + "-")]
            else:
                yield (*itinerary, step)


def on_cycles(itineraries: list[Itinerary]) -> list[Itinerary]:
    """The itineraries that can recur. Each is an arc, from all but its last step to all but its first."""
    numbers: dict[Itinerary, int] = {}
    arcs = [[numbers.setdefault(end, len(numbers)) for end in (each[:-1], each[1:])] for each in itineraries]
    component = _components(len(numbers), arcs)
    pairs = zip(itineraries, arcs, strict=True)
    return [itinerary for itinerary, (source, target) in pairs if component[source] == component[target]]


def _components(size: int, arcs: list[list[int]]) -> dict[int, int]:
    """A name for the strongly connected component of each node, by Kosaraju's two searches."""
    following, preceding = defaultdict(list), defaultdict(list)
    for source, target in arcs:
        following[source].append(target)
        preceding[target].append(source)
    seen, finished, stack = set(), [], [(node, False) for node in range(size)]
    while stack:
        node, done = stack.pop()
        if done:
            finished.append(node)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((target, False) for target in following[node])]
    component: dict[int, int] = {}
    for root in reversed(finished):
        waiting = [root]
        while waiting:
            if (node := waiting.pop()) not in component:
                component[node] = root
                waiting += preceding[node]
    return component


def are_separate_cycles(itineraries: list[Itinerary]) -> bool:
    return len({itinerary[:-1] for itinerary in itineraries}) == len(itineraries)


def check(spec: NetworkSpec, data: Data, request: Request) -> Claim:
    length, refutations = read_integer(data.get("length"), "length", 1, LONGEST), data.get("refutations")
    if not isinstance(refutations, dict):
        raise InvalidCertificateError("`refutations` must be an object")
    with Rationals() as exact:
        core = Core(spec, exact)
        require(applies_to(core), f"the network is not one ReLU layer of up to {MOST_NEURONS} neurons")
        forms = Forms(core)

        def refuted(itinerary: Itinerary) -> bool:
            request.budget.check()
            support = refutations.get(name_of(itinerary))
            return support is not None and _refutes(support, *forms.constraints(itinerary))

        itineraries: list[Itinerary] = [()]
        for _ in range(length):
            itineraries = on_cycles(list(continuations(core, itineraries, refuted)))
        require(are_separate_cycles(itineraries), "the unrefuted itineraries are not disjoint cycles")
        for cycle in _cycles(itineraries):
            require(_cannot_explode(forms.after(cycle)[1]), "the state may grow without bound along a cycle")
    return consistent(
        "A run that never ends would have to repeat a cycle of activation patterns while its state grows "
        "without bound, and no such cycle is possible."
    )


def _refutes(support: Any, constraints: Objects, total: Objects) -> bool:
    """Whether the total is minus a sum of the chosen constraints with weights of at least 0."""
    chosen = constraints[:, read_indices(support, "refutations", constraints.shape[1])]
    reduced, rank = fmpq_mat(np.column_stack([chosen, -total]).tolist()).rref()
    weights = object_array([fmpq(0)] * (chosen.shape[1] + 1))
    for row in reduced.tolist()[:rank]:
        weights[np.flatnonzero(row)[0]] = row[-1]
    return bool((weights >= 0).all() and not (chosen @ weights[:-1] + total).any())


def _cycles(itineraries: list[Itinerary]) -> Iterator[Itinerary]:
    following = {itinerary[:-1]: itinerary for itinerary in itineraries}
    while following:
        place, cycle = next(iter(following)), []
        while itinerary := following.pop(place, None):
            cycle.append(itinerary[-1])
            place = itinerary[1:]
        yield tuple(cycle)


def _cannot_explode(matrix: Objects) -> bool:
    """Whether no rational affine orbit with this matrix is both unbounded and never negative.

    A rational orbit that has one root of an irreducible factor has them all. By Pringsheim's theorem, one
    that is never negative has a positive root among its largest.
    """
    for factor, _ in fmpq_mat(matrix.tolist()).charpoly().factor()[1]:
        roots = [root for root, _ in factor.complex_roots()]
        rivals = [1, *(abs(root) for root in roots if not (root.imag != 0 or root.real < 0))]
        swings = any(all(abs(root) > rival for rival in rivals) for root in roots)
        if not (swings or all(abs(root) < 1 for root in roots)):
            return False
    return True
