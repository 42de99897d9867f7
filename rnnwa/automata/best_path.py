"""An automaton in which a string weighs its best path, and not the sum of its paths.

Searching it gives the best paths, each string once, as a shortest-path algorithm would. Each epsilon
cycle is first replaced by the best paths between its states, which are found in exact numbers.
"""

import operator
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from rnnwa import limits
from rnnwa.automata.lifted import separate_cycles
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import distinct, run_starts
from rnnwa.model import LanguageModel
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.semirings import VITERBI
from rnnwa.spec.records import EPSILON, Arcs, AutomatonSpec


class BestPaths(Automaton):
    semiring = VITERBI

    @staticmethod
    def of(model: LanguageModel, budget: Budget) -> "BestPaths":
        if not isinstance(model, Automaton):
            raise InputError("a network has one path for each string, so leave out --best-path")
        spec = replace(model.spec, arcs=_merged(model.spec.arcs)) if model.rational else model.spec
        if Automaton(spec).signed:
            raise InputError("the best path needs weights that are not negative; leave out --best-path")
        return BestPaths(_without_epsilon_cycles(spec, budget))


def _merged(arcs: Arcs) -> Arcs:
    """Parallel arcs with real weights as one arc, since they add up. With costs they stay separate paths."""
    arcs = arcs[np.lexsort((arcs.targets, arcs.labels, arcs.sources))]
    changes = np.diff([arcs.sources, arcs.labels, arcs.targets], prepend=-3).any(axis=0)
    if changes.all():
        return arcs
    starts = run_starts(changes.cumsum())
    return replace(arcs[starts], weights=Numbers(np.add.reduceat(arcs.weights.fractions(), starts)))


def _without_epsilon_cycles(spec: AutomatonSpec, budget: Budget) -> AutomatonSpec:
    """The states of a cycle get copies, from which all else leaves. An arc to each copy is the best path."""
    arcs, cycles = separate_cycles(spec, Doubles())
    if not cycles:
        return replace(spec, arcs=arcs)
    states = np.concatenate([distinct(cycle.sources) for cycle in cycles])
    exits = np.arange(len(spec.states))
    exits[states] = len(exits) + np.arange(len(states))
    paths = [path for cycle in cycles for path in _best_paths_within(spec, cycle, budget)]
    extra = Arcs.of([(source, EPSILON, exits[target], weight) for source, target, weight in paths])
    joined = Arcs(
        np.concatenate([exits[arcs.sources], extra.sources]),
        np.concatenate([arcs.labels, extra.labels]),
        np.concatenate([arcs.targets, extra.targets]),
        Numbers.concatenate([arcs.weights, extra.weights]),
    )
    final = replace(spec.final, states=exits[spec.final.states])
    return replace(spec, states=range(len(exits) + len(states)), arcs=joined, final=final)


def _best_paths_within(
    spec: AutomatonSpec, cycle: Arcs, budget: Budget
) -> Iterator[tuple[int, int, Fraction]]:
    """Each two states of a cycle with the weight of the best path between them, by Bellman and Ford."""
    times, one = (operator.mul, Fraction(1)) if spec.scale == "real" else (operator.add, Fraction(0))
    better = operator.lt if spec.scale == "neglog" else operator.gt
    leaving = defaultdict(list)
    for source, _, target, weight in cycle.rows():
        leaving[source].append((target, Fraction(weight)))
    subject = f"the epsilon cycle through the state {spec.states[min(leaving)]}"
    if len(leaving) > limits.EPSILON_CYCLE_STATES:
        raise LimitError(f"{subject} joins more states than the limit of {limits.EPSILON_CYCLE_STATES}")
    for start in leaving:
        best, improved = {start: one}, {start}
        for _ in leaving:
            sources, improved = improved, set()
            for source in sources:
                budget.check()
                for target, weight in leaving[source]:
                    path = times(best[source], weight)
                    if target not in best or better(path, best[target]):
                        best[target] = path
                        improved.add(target)
        if improved:  # a path of as many arcs as there are states goes round a loop
            raise InputError(f"{subject} has a loop of weight above 1, so no path is best")
        yield from ((start, target, weight) for target, weight in best.items())
