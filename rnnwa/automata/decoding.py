"""Graphs of an automaton's runs under a decoder, for runs whose forward vectors never repeat.

- `structure`: the runs of an automaton with no cycle end after at most as many symbols as its longest path.
- `contexts`: a node holds all forward vectors after the same last few symbols. No weight may be negative.
- `cycle`: the forward vector, divided by its mass, is followed until it settles.

Cost: linear in the arcs for `structure`; a step from every state for each node of `contexts`; and dense
matrices for `cycle`. The last two are used only for small automata.
"""

from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import numpy as np

from rnnwa.algorithms.decoders import Decoder, has_one_run
from rnnwa.algorithms.decoding.cycles import RescaledStepper, VectorStepper, followed_graphs
from rnnwa.algorithms.decoding.graphs import END, ROOT, Edges, Method, RunGraph, merged_graphs
from rnnwa.alphabet import String
from rnnwa.automata.dense import dense_matrices
from rnnwa.automata.intervals import IntervalState, IntervalStepper
from rnnwa.automata.mass.states import completion_enclosures
from rnnwa.automata.model import Automaton
from rnnwa.budget import STEP, Budget
from rnnwa.indices import Indices
from rnnwa.model import StateKey
from rnnwa.numeric.balls import Balls, float_bounds
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.intervals import Interval, Intervals
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.slopes import Boxes, Sloped, Slopes, between

_CONTEXT_STATES = 2000
_CONTEXT_DEPTHS = (0, 1, 2, 4, 8, 16, 32)
_BATCH_PROBABILITIES = 2**20
_DENSE_ENTRIES = 300_000


def run_graphs(automaton: Automaton, decoder: Decoder, guide: String) -> Iterator[tuple[str, Method]]:
    if not (automaton.signed or has_one_run(len(automaton.alphabet), decoder)):
        yield "structure", partial(_by_levels, automaton)
    if not automaton.signed and automaton.size <= _CONTEXT_STATES:
        yield "contexts", partial(_by_contexts, automaton, decoder)
    if len(automaton.alphabet) * automaton.size**2 <= _DENSE_ENTRIES:
        yield "cycle", lambda budget: followed_graphs(ForwardVectors(automaton), decoder, guide, budget)


def _by_levels(automaton: Automaton, budget: Budget) -> Iterator[RunGraph]:
    """A node for all prefixes of each length. One edge stands for all symbols, and another for stopping."""
    arcs = automaton.spec.arcs
    budget.spend(100 * len(arcs))
    useful = automaton.useful[arcs.sources] & automaton.useful[arcs.targets]
    levels = Graph(automaton.size, arcs.sources[useful], arcs.targets[useful]).levels()
    if levels.min() >= 0:
        nodes = ROOT + np.arange(levels.max() + 1)
        sources, targets = nodes.repeat(2)[:-1], np.column_stack([0 * nodes + END, nodes + 1]).ravel()[:-1]
        unknown = np.zeros(len(sources))
        yield RunGraph([Edges(sources, 0 * sources, targets, unknown, unknown > 0)])


def _by_contexts(
    automaton: Automaton, decoder: Decoder, budget: Budget
) -> Generator[RunGraph | None, None, None]:
    stepper = IntervalStepper(automaton, Intervals())
    for depth in _CONTEXT_DEPTHS:
        for graph in merged_graphs(Contexts(stepper, depth, budget), decoder, 0, budget, batch=1):
            yield graph
        if graph is None or graph.decides or not graph.closed:
            return


class Contexts(RescaledStepper):
    """A non-negative automaton, seen only through the last `depth` symbols that it has read.

    Whatever came before them, the forward vector is a mixture of those that they give from single states,
    so each probability lies between the least and the greatest of theirs. A state is a list of contexts;
    one that is shorter than `depth` is a whole prefix.
    """

    def __init__(self, stepper: IntervalStepper, depth: int, budget: Budget) -> None:
        super().__init__(stepper.end)
        self._stepper, self._depth, self._budget = stepper, depth, budget

    def start(self) -> list[String]:
        return [()]

    def extend(self, state: list[String], rows: Indices, symbols: Indices) -> list[String]:
        longer = [(*state[row], symbol) for row, symbol in zip(rows.tolist(), symbols.tolist(), strict=True)]
        return [context[max(0, len(context) - self._depth) :] for context in longer]

    def keys(self, state: list[String]) -> list[StateKey]:
        return [StateKey(context, object()) for context in state]

    def probability_bounds(self, state: list[String]) -> tuple[Floats, Floats]:
        lower, upper = np.ones((len(state), self.end + 1)), np.zeros((len(state), self.end + 1))
        for row, context in enumerate(state):
            for start in self._starts(context):
                least, most = self._after(start, context)
                lower[row] = np.minimum(lower[row], least[most.any(axis=1)].min(axis=0, initial=1))
                upper[row] = np.maximum(upper[row], most.max(axis=0))
        return np.minimum(lower, upper), upper

    def _starts(self, context: String) -> Iterator[IntervalState]:
        if len(context) < self._depth:
            return iter([self._stepper.start()])
        size = self._stepper.sizes.table.size
        batch = max(1, min(self._stepper.batch, _BATCH_PROBABILITIES // (self.end + 1)))
        return map(self._stepper.units, np.array_split(np.arange(size), -(-size // batch)))

    def _after(self, state: IntervalState, context: String) -> tuple[Floats, Floats]:
        stepper, rows = self._stepper, np.arange(len(state))
        for symbol in context:
            self._budget.spend(STEP + len(rows) * stepper.automaton.step_work)
            state = stepper.extend(state, rows, np.full(len(rows), symbol))
        self._budget.spend(4 * STEP + len(rows) * (stepper.automaton.step_work + 200 * self.end))
        return stepper.probabilities(state).floats()


class ForwardVectors(VectorStepper):
    """The vector is the forward vector, divided by its prefix's mass. A batch has one row."""

    def __init__(self, automaton: Automaton) -> None:
        super().__init__(len(automaton.alphabet))
        completions = completion_enclosures(automaton, automaton.masses.enclosures())
        with Balls() as balls:
            matrices = dense_matrices(automaton.sparse(balls))
            live = np.ones(len(completions), bool)
            live[: automaton.size] = automaton.useful
            transitions, masses = matrices.transitions[:, live][:, :, live], completions[live]
            choices = np.column_stack([*transitions.dot(masses), matrices.final[live]])
            self._initial = between(*float_bounds(matrices.initial[None, live]))
            *self._transitions, self._choices, self._masses = (
                Boxes().matrix_between(*float_bounds(matrix))
                for matrix in (*transitions, choices, masses[:, None])
            )

    def start(self) -> Interval:
        start: Interval = self._normalized(Boxes(), self._initial)
        return start

    def extend(self, state: Interval, rows: Indices, symbols: Indices) -> Interval:
        (symbol,), boxes = symbols, Boxes()
        following: Interval = self._normalized(boxes, boxes.matmul(state[rows], self._transitions[symbol]))
        return following

    def slopes(self, state: Sloped, symbol: int) -> Interval:
        following: Sloped = self._normalized(Slopes(), Slopes().matmul(state, self._transitions[symbol]))
        return following.slopes

    def probability_bounds(self, state: Interval) -> tuple[Floats, Floats]:
        return Boxes().matmul(state, self._choices).ends()

    def _normalized(self, arithmetic: Boxes, vector: Any) -> Any:
        return vector * arithmetic.reciprocal(arithmetic.matmul(vector, self._masses))
