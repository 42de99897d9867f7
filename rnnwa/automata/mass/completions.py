"""The total weight of all that can follow each state of an automaton.

A prefix's mass is its forward vector times these. A state that no prefix reaches gets 0. Every function
raises an `InputError` if the total mass diverges, or cannot be found within the budget.
"""

import numpy as np

from rnnwa.automata.lifted import lift_automaton
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.indices import run_starts
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.numbers import Objects
from rnnwa.spec.records import EPSILON


def completion_enclosures(automaton: Automaton, masses: Objects) -> Objects:
    """For each state of `automaton.sparse(...)`, from the `state_masses`."""
    from rnnwa.numeric.balls import Balls, Rationals

    with (Rationals if automaton.rational else Balls)() as arithmetic:
        enclosures: Objects = _after_epsilons(automaton, masses, arithmetic)
    return enclosures


def state_masses(
    automaton: Automaton, bits: int = 128, budget: Budget | None = None, exact: bool = False
) -> Objects:
    """For each state of the spec, with the paths that start on an epsilon arc.

    They are all rationals if those are cheap to find, and else balls that hold them to about `bits` bits.
    With `exact`, the weights must be real, and rationals are worth a long wait.
    """
    from rnnwa.automata.mass.states import enclosed_masses

    return enclosed_masses(automaton, bits, budget or Budget(), exact)


def _after_epsilons(automaton: Automaton, masses: WeightArray, arithmetic: Arithmetic) -> WeightArray:
    """A forward vector has followed its epsilon arcs already, so completions must not start with one."""
    if not automaton.has_epsilons:
        return masses
    lifted = lift_automaton(automaton.spec, arithmetic)
    reading = np.flatnonzero(lifted.labels != EPSILON)
    owners = np.concatenate([lifted.sources[reading], lifted.final_states])
    terms = [lifted.weights[reading] * masses[lifted.targets[reading]], lifted.final_weights]
    order = np.argsort(owners, kind="stable")
    starts = run_starts(owners[order])
    completions = arithmetic.zeros(lifted.size)
    completions[owners[order][starts]] = arithmetic.sum_runs(arithmetic.concatenate(terms)[order], starts)
    return completions
