"""Sampling a non-negative automaton path by path.

Result: each string with the probability of its weight over the total mass.
Method: from a state, take an arc in proportion to its weight times the mass of its target. A failure arc
counts with all the mass behind it, as an epsilon arc does. If it leads to a symbol that an earlier state
has an arc for, the draw is made again; so failure arcs are never expanded.
Cost: one binary search for each arc that is taken.
"""

from dataclasses import dataclass

import numpy as np

from rnnwa.algorithms.sample import CategoricalSampler, Recorder, Samples
from rnnwa.automata.failures import summed_down_chains
from rnnwa.automata.sparse import SparseStepper
from rnnwa.automata.table import ArcTable, sums_by_state
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.indices import Indices
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.wide import Wide
from rnnwa.spec.records import EPSILON, FAILURE

_TRIES = 100
"""The most draws that one symbol may be expected to take."""


@dataclass(frozen=True, eq=False)
class PathSampler:
    """Initial weights are epsilon arcs from one more state, and final weights are arcs that read the end."""

    stepper: SparseStepper
    labels: Indices
    targets: Indices
    choices: CategoricalSampler

    @staticmethod
    def of(stepper: SparseStepper, state_masses: Wide) -> "PathSampler | None":
        """None if too many draws would have to be made again."""
        automaton = stepper.table
        starts, finals = automaton.initial_states, automaton.final_states
        sources = np.concatenate([automaton.sources, finals, np.full(len(starts), automaton.size)])
        ends = np.full(len(finals), stepper.end)
        labels = np.concatenate([automaton.labels, ends, np.full(len(starts), EPSILON)])
        targets = np.concatenate([automaton.targets, finals, starts])
        with Doubles():
            masses = _with_copies(automaton, state_masses)
            entered = automaton.initial_weights * masses[starts]
            if not entered.mantissa.any():
                raise InputError("every string of this automaton weighs 0, so it cannot be sampled")
            odds = Wide.concatenate(
                [automaton.weights * masses[automaton.targets], automaton.final_weights, entered]
            )
            if len(failing := np.flatnonzero(labels == FAILURE)):
                odds[failing] = Wide.zeros(1)
                offered = summed_down_chains(
                    automaton, sums_by_state(automaton.arithmetic, sources, odds, automaton.size + 1)
                )
                odds[failing] = automaton.weights[failing] * offered[targets[failing]]
                if ((offered[:-1] / masses).floats()[masses.mantissa != 0] > _TRIES).any():
                    return None
            return PathSampler(stepper, labels, targets, CategoricalSampler.of_list(sources, odds))

    def sample(self, count: int, rng: np.random.Generator, max_length: int, budget: Budget) -> Samples:
        recorder, runs = Recorder(count), np.arange(count)
        states = np.full(count, self.stepper.table.size)
        homes = states.copy()  # where each run was before it took any failure arcs
        while len(runs):
            budget.check()
            arcs = self.choices.draw(states, rng)
            labels, targets = self.labels[arcs], self.targets[arcs]
            failed = np.flatnonzero((states != homes) & (labels >= 0))
            hidden = failed[self.stepper.arcs.readers(homes[failed], labels[failed]) != states[failed]]
            labels[hidden], targets[hidden] = EPSILON, homes[hidden]
            ended = labels == self.stepper.end
            recorder.finished[runs[ended]] = True
            going = ~ended & ((labels < 0) | (recorder.lengths[runs] < max_length))
            reading = going & (labels >= 0)
            recorder.add(runs[reading], labels[reading])
            runs, states, homes = (
                runs[going],
                targets[going],
                np.where(labels == FAILURE, homes, targets)[going],
            )
        return recorder.samples()


def _with_copies(automaton: ArcTable[Wide], masses: Wide) -> Wide:
    """The masses of the spec's states, and then of the copies that epsilon cycles gave rise to."""
    arcs = np.flatnonzero(automaton.sources >= len(masses))
    onward = automaton.weights[arcs] * masses[automaton.targets[arcs]]
    states = np.concatenate([automaton.sources[arcs], automaton.final_states])
    terms = Wide.concatenate([onward, automaton.final_weights])
    sums = sums_by_state(automaton.arithmetic, states, terms, automaton.size)
    return Wide.concatenate([masses, sums[len(masses) :]])
