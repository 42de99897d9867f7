"""An automaton as exact algebra needs it: rational vectors and matrices, with no epsilon or failure arcs."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from rnnwa import limits
from rnnwa.algorithms.union import positions
from rnnwa.alphabet import Alphabet
from rnnwa.automata.lifted import LiftedAutomaton
from rnnwa.automata.model import Automaton
from rnnwa.automata.sparse import Entries, SparseStepper
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Indices, distinct, run_starts
from rnnwa.numeric.balls import Rationals, as_fraction
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Numbers, Objects, object_array, zero_weights
from rnnwa.numeric.objects import each
from rnnwa.spec.records import EPSILON, FAILURE, Arcs, AutomatonSpec, StateWeights

_POWER_OF_TEN = 1000
_STATES_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Linear:
    """The string a1...ak weighs initial · M[a1] ··· M[ak] · final. Weights are FLINT rationals.

    Arcs are the entries of the matrices that are not 0, in order of source, label and target.
    """

    initial: Objects
    """(states,)"""
    sources: Indices
    labels: Indices
    targets: Indices
    weights: Objects
    final: Objects
    """(states,)"""

    @staticmethod
    def of(
        initial: Objects,
        sources: Indices,
        labels: Indices,
        targets: Indices,
        weights: Objects,
        final: Objects,
    ) -> "Linear":
        """From arcs in any order. Parallel arcs add up."""
        order = np.lexsort((targets, labels, sources))
        pairs = sources * (labels.max(initial=0) + 1) + labels
        starts = distinct(np.concatenate([run_starts(pairs[order]), run_starts(targets[order])]))
        sums = np.add.reduceat(weights[order], starts)
        live = sums.astype(bool)
        kept = order[starts[live]]
        return Linear(initial, sources[kept], labels[kept], targets[kept], sums[live], final)

    @property
    def size(self) -> int:
        return len(self.initial)

    def reversed(self) -> "Linear":
        """The automaton that reads strings from the right."""
        return Linear.of(self.final, self.targets, self.labels, self.sources, self.weights, self.initial)

    def trimmed(self) -> "Linear":
        """Without the states that lie on no path from an initial state to a final one."""
        graph = Graph(self.size, self.sources, self.targets)
        useful = graph.reachable(support(self.initial)) & graph.reversed().reachable(support(self.final))
        numbers, kept = useful.cumsum() - 1, useful[self.sources] & useful[self.targets]
        sources, targets = numbers[self.sources[kept]], numbers[self.targets[kept]]
        return Linear(
            self.initial[useful], sources, self.labels[kept], targets, self.weights[kept], self.final[useful]
        )

    def minus(self, other: "Linear") -> "Linear":
        """The two side by side, so that each string weighs the difference."""
        return Linear(
            np.concatenate([self.initial, -other.initial]),
            np.concatenate([self.sources, other.sources + self.size]),
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.targets, other.targets + self.size]),
            np.concatenate([self.weights, other.weights]),
            np.concatenate([self.final, other.final]),
        )

    def spec(self, alphabet: Alphabet) -> AutomatonSpec:
        def ends(vector: Objects) -> StateWeights:
            states = support(vector)
            return StateWeights(states, Numbers(each(as_fraction, vector[states])))

        arcs = Arcs(self.sources, self.labels, self.targets, Numbers(each(as_fraction, self.weights)))
        return AutomatonSpec(alphabet, range(self.size), ends(self.initial), arcs, ends(self.final))


def support(vector: Objects) -> Indices:
    return np.flatnonzero(vector.astype(bool))


def zeros(*shape: int) -> Objects:
    return np.full(shape, fmpq(0), object)


def with_rational_weights(automaton: Automaton) -> Automaton | None:
    """The automaton on the real scale, or None if a logarithm in it stands for no rational number."""
    spec = automaton.spec
    if automaton.rational:
        return automaton
    converted = []
    for numbers in (spec.initial.weights, spec.arcs.weights, spec.final.weights):
        zero = zero_weights(numbers, spec.scale)
        powers = np.where(zero, 0, numbers.floats).round()
        largest = _POWER_OF_TEN if spec.scale == "log10" else 0
        if (np.abs(powers) > largest).any() or (numbers.values != powers)[~zero].any():
            return None
        weights = object_array([as_fraction(fmpq(10) ** int(power)) for power in powers])
        converted.append(Numbers(np.where(zero, 0, weights)))
    initial, arcs, final = (
        replace(spec.initial, weights=converted[0]),
        replace(spec.arcs, weights=converted[1]),
        replace(spec.final, weights=converted[2]),
    )
    return Automaton(replace(spec, initial=initial, arcs=arcs, final=final, scale="real"))


def require_rational(automaton: Automaton, alternative: str) -> Automaton:
    rational = with_rational_weights(automaton)
    if rational is None:
        raise InputError(
            f"the weights are logarithms (`weights: {automaton.spec.scale}`) of numbers that are not "
            f"rational, so exact algebra cannot use them; {alternative}"
        )
    return rational


def linear_form(automaton: Automaton, budget: Budget, alphabet: Alphabet | None = None) -> Linear:
    """An automaton with real weights, trimmed, and with its symbols numbered as in a larger `alphabet`."""
    language = automaton.sparse(Rationals())
    lifted = language.automaton
    initial, final = zeros(lifted.size), zeros(lifted.size)
    start = language.start().entries
    initial[start.states] = start.weights
    if automaton.has_epsilons or automaton.has_failures:
        sources, labels, targets, weights, final = _resolved(language, budget)
    else:
        sources, labels, targets, weights = lifted.sources, lifted.labels, lifted.targets, lifted.weights
        final[lifted.final_states] = lifted.final_weights
    labels = positions(automaton.alphabet, alphabet or automaton.alphabet)[labels]
    return Linear.of(initial, sources, labels, targets, weights, final).trimmed()


def _resolved(language: SparseStepper, budget: Budget) -> list[NDArray[Any]]:
    """Sources, labels, targets, weights and final weights that take in the epsilon and failure arcs."""
    lifted = language.automaton
    readable, parts, count = _Readable(lifted), [], 0
    blocks = np.array_split(np.arange(lifted.size), lifted.size // _STATES_AT_ONCE + 1)
    # Each readable symbol takes an arc at least, and counting those is far quicker than weighing them.
    for least in accumulate(len(readable.pairs(states)[0]) for states in blocks):
        _check(least, budget)
    for states in blocks:
        sources, labels = readable.pairs(states)
        moves = language.settle(language.read(_units(sources), labels), len(sources)).entries
        ends = language.read(_units(states), np.full(len(states), language.end))
        final = zeros(len(states))
        final[ends.rows] = ends.weights
        parts.append((sources[moves.rows], labels[moves.rows], moves.states, moves.weights, final))
        _check(count := count + len(moves), budget)
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _check(arcs: int, budget: Budget) -> None:
    budget.check()
    if arcs > limits.PLAIN_ARCS:
        raise LimitError(
            "without its epsilon or failure arcs the automaton has more arcs than the limit of "
            f"{limits.PLAIN_ARCS:,}"
        )


def _units(states: Indices) -> Entries:
    return Entries(np.arange(len(states)), states, np.full(len(states), fmpq(1), object))


class _Readable:
    """The symbols that states have arcs for, either of their own or by way of failure arcs."""

    def __init__(self, lifted: LiftedAutomaton) -> None:
        self._lifted = lifted
        self._graph = Graph(lifted.size, lifted.sources, lifted.targets)
        self._degrees = np.bincount(lifted.sources, minlength=lifted.size)

    def pairs(self, states: Indices) -> tuple[Indices, Indices]:
        lifted, owners, keys = self._lifted, states, [states[:0]]
        while len(states):
            arcs, owners = self._graph.arcs_from(states), owners.repeat(self._degrees[states])
            labels = lifted.labels[arcs]
            keys.append((owners * lifted.symbols + labels)[(labels != EPSILON) & (labels != FAILURE)])
            states, owners = lifted.targets[arcs[labels == FAILURE]], owners[labels == FAILURE]
        return np.divmod(distinct(np.concatenate(keys)), max(lifted.symbols, 1))
