"""Proof that an automaton has no best string, because the weights of u v v ... v w grow without bound.

Non-negative weights: take y >= 0 below a multiple of the forward vector of u, and d = y M[v] - y. If
d >= 0, d M[v] >= d and d gives w a positive weight, then y M[v]^n >= y + n d, which grows.

Signed weights: those of u v^n w obey a linear recurrence, and its largest roots decide.

If the best strings are the lightest, none is best when those weights are positive and have a finite sum.
"""

import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from rnnwa.algorithms.search.bounds import Growth
from rnnwa.alphabet import String
from rnnwa.automata.intersection import exact_product
from rnnwa.automata.model import Automaton
from rnnwa.automata.sparse import SparseState, SparseStepper
from rnnwa.automata.table import ArcTable, Entries
from rnnwa.budget import Budget
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.precision import FIRST_BITS
from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights

_TRIES = 24
_MOST_SIGNED_STATES = 64
_MOST_BITS = 200_000
"""The size of a determinant past which the recurrence would take seconds to find."""


def find_growth(automaton: Automaton, string: String, fixed: int, budget: Budget) -> Growth | None:
    """Look for a loop in a heavy string, after its first `fixed` symbols."""
    doubles = automaton.sparse(Doubles())
    with automaton.exact_arithmetic(FIRST_BITS) as arithmetic:
        exact = automaton.sparse(arithmetic)
        for growth in _guesses(doubles, string, fixed):
            budget.check()
            if (
                _recurrence_grows(exact, growth, budget)
                if automaton.signed
                else _vector_grows(automaton, doubles, exact, growth)
            ):
                return _trimmed(growth, fixed)
    return None


def find_decay(automaton: Automaton, string: String, fixed: int, budget: Budget) -> Growth | None:
    """Look for a loop along which the weights fall towards 0. The string must have a positive weight.

    The automaton has no negative weight, so a loop that keeps the active states keeps the weight positive.
    """
    for growth in _guesses(automaton.sparse(Doubles()), string, fixed):
        table = exact_product(automaton.table, _repetitions(growth, automaton), "real", budget)
        if Automaton(table.spec(automaton.alphabet)).total_mass(budget, 1).upper is not None:
            return _trimmed(growth, fixed)
    return None


def _repetitions(growth: Growth, like: Automaton) -> ArcTable[Numbers]:
    """The table in which each of the strings u v^n w weighs 1."""
    head, loop, tail = growth
    line, last = head + tail, len(head) + len(tail)
    cycle = [len(head), *range(last + 1, last + len(loop)), len(head)]
    arcs = [(state, symbol, state + 1, 1) for state, symbol in enumerate(line)]
    arcs += [(cycle[place], symbol, cycle[place + 1], 1) for place, symbol in enumerate(loop)]
    start, end = StateWeights.of({0: 1}), StateWeights.of({last: 1})
    return ArcTable.of_spec(AutomatonSpec(like.alphabet, range(last + len(loop)), start, Arcs.of(arcs), end))


def _trimmed(growth: Growth, fixed: int) -> Growth:
    """The same strings, without the turns of the loop that stand in the head and the tail."""
    head, loop, tail = growth
    while len(head) >= fixed + len(loop) and head[-len(loop) :] == loop:
        head = head[: -len(loop)]
    while tail[: len(loop)] == loop:
        tail = tail[len(loop) :]
    return Growth(head, loop, tail)


def _guesses(stepper: SparseStepper, string: String, fixed: int) -> Iterator[Growth]:
    """Stretches of the string after which the same states are active as before: short ones, then any."""
    state, pairs = stepper.start(), []
    places: dict[bytes, list[int]] = {}
    for length in range(len(string) + 1):
        if length >= fixed:
            active = state.entries.states[state.entries.weights.mantissa != 0]
            earlier = places.setdefault(active.tobytes(), [])
            pairs += [(first, length) for first in earlier[-8:] + earlier[:1]]
            earlier.append(length)
        state = _run(stepper, state, string[length : length + 1])
    loops = {
        string[first:end]: (first, end)
        for first, end in sorted(pairs, key=lambda pair: -abs(pair[0] - len(string) // 2))
    }
    ranked = sorted(loops.values(), key=lambda pair: pair[1] - pair[0])
    others = ranked[_TRIES // 2 :]
    for first, end in ranked[: _TRIES // 2] + random.Random(0).sample(others, min(len(others), _TRIES // 2)):
        yield Growth(string[:first], string[first:end], string[end:])


def _run(stepper: SparseStepper, state: SparseState, string: String) -> SparseState:
    return stepper.run(state, np.array(string, np.int64))


def _state(states: Any, weights: Any) -> SparseState:
    return SparseState(Entries(np.zeros(len(states), np.int64), states, weights), np.array([0, len(states)]))


def _vector_grows(automaton: Automaton, doubles: SparseStepper, exact: SparseStepper, growth: Growth) -> bool:
    start = _run(doubles, doubles.start(), growth.head).entries
    start = start[np.flatnonzero(start.weights.mantissa)]
    states, weights = start.states, start.weights
    for turn in range(40):  # power iteration among these states, dropping at the end those that shrink
        after = _run(doubles, _state(states, weights), growth.loop).entries
        _, here, there = np.intersect1d(states, after.states, return_indices=True)
        ratios = (after.weights[there] / weights[here]).floats()
        kept = ratios > (0 if turn < 30 else 1 - 1e-12)
        states, weights = states[here[kept]], (after.weights[there] if turn < 30 else weights[here])[kept]
        if not len(states):
            return False
    # Any y >= 0 on these states is below a multiple of the forward vector, which is positive on them.
    y = exact.arithmetic.weights(Numbers(weights.floats(weights.exponent.max())))
    once = _run(exact, _state(states, y), growth.loop).entries
    _, here, there = np.intersect1d(states, once.states, return_indices=True)
    if len(here) < len(states) or not all(once.weights[there] >= y):
        return False
    if all(once.weights[there] > y):  # then y M[v] >= λ y with λ > 1, which needs no sums
        return bool(exact.weight(_run(exact, _state(states, y), growth.tail), FIRST_ROW)[0] > 0)
    gain = once.weights[there] - y
    twice = _run(exact, _state(states, gain), growth.loop).entries
    _, here, there = np.intersect1d(states, twice.states, return_indices=True)
    keeps = (
        len(here) == len(states) and all(twice.weights[there] >= gain) and not automaton.semiring.idempotent
    )
    return keeps and bool(exact.weight(_run(exact, _state(states, gain), growth.tail), FIRST_ROW)[0] > 0)


def _recurrence_grows(exact: SparseStepper, growth: Growth, budget: Budget) -> bool:
    from flint import fmpq_mat, fmpq_poly

    size = exact.table.size
    if size > _MOST_SIGNED_STATES:
        return False
    state, weights = _run(exact, exact.start(), growth.head), []
    for _ in range(2 * size + 1):
        weights.append(exact.weight(_run(exact, state, growth.tail), FIRST_ROW)[0])
        state = _run(exact, state, growth.loop)
        budget.check()
        if weights[-1].height_bits() * size > _MOST_BITS:
            return False
    reduced, order = fmpq_mat([weights[row : row + size + 1] for row in range(size + 1)]).rref()
    recurrence = fmpq_poly([-reduced[row, order] for row in range(order)] + [1])
    roots = recurrence.numer().complex_roots()
    positive = [(root.real, count) for root, count in roots if root.imag == 0 and root.real > 0]
    # If the weights were bounded above, a largest root outside the unit circle would be positive.
    if any(abs(root) > 1 and all(abs(root) > real for real, _ in positive) for root, _ in roots):
        return True
    # Otherwise a positive root that outdoes all the others must lead the weights upward.
    numerator = fmpq_poly(
        [sum(recurrence[j] * weights[j - i - 1] for j in range(i + 1, order + 1)) for i in range(order)]
    )
    for real, count in positive:
        leads = sum(not abs(root) < real for root, _ in roots) == 1
        if leads and (real > 1 or (real == 1 and count > 1)):
            return bool(sum(numerator[i] * real**i for i in range(order)) > 0)
    return False
