"""A model as a map on vectors of real numbers, run on sets of vectors in interval arithmetic."""

from abc import abstractmethod
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np

from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding.options import Options, shares
from rnnwa.algorithms.decoding.views import View
from rnnwa.automata.dense import dense_matrices
from rnnwa.automata.model import Automaton
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.balls import Balls, float_bounds
from rnnwa.numeric.intervals import LIBRARY_ULPS, Interval
from rnnwa.numeric.numbers import Floats, Objects
from rnnwa.numeric.rounding import positive_above, positive_below
from rnnwa.numeric.slopes import Boxes, Sloped, Slopes, between
from rnnwa.recurrent.model import Network, NetworkStepper

DENSE_ENTRIES = 300_000
"""The most entries in the matrices of an automaton that has a flow."""


class Flow(View):
    """A state is an `Interval` of (batch, size)."""

    @abstractmethod
    def slopes(self, state: Sloped, symbol: int) -> Interval:
        """The slopes of the state after a symbol."""


def softmax_options(lower: Floats, upper: Floats, decoder: Decoder | None) -> Options:
    """From bounds on logits."""
    top = np.nan_to_num(lower.max(axis=1, keepdims=True), neginf=0)
    least = positive_below(np.exp(np.nextafter(lower - top, -np.inf)), LIBRARY_ULPS)
    most = positive_above(np.exp(np.nextafter(upper - top, np.inf)), LIBRARY_ULPS)
    return Options.within(*shares(least, most), decoder)


class NetworkFlow(Flow):
    """The vector is all the memories of all the layers."""

    def __init__(self, network: Network, decoder: Decoder | None) -> None:
        self.end, self._network, self._decoder = network.end, network, decoder
        self._boxes, self._sloped = network.stepper(Boxes()), network.stepper(Slopes())
        self._initial = [layer.initial for layer in self._boxes.layers]
        widths = [part.shape[1] for memory in self._initial for part in memory]
        self._columns = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]

    def start(self) -> Interval:
        initial = Boxes().join([part for memory in self._initial for part in memory])
        return self.extend(initial, FIRST_ROW, np.array([self.end]))

    def extend(self, state: Interval, rows: Indices, symbols: Indices) -> Interval:
        return Boxes().join(self._advance(self._boxes, state, rows, symbols))

    def slopes(self, state: Sloped, symbol: int) -> Interval:
        return Boxes().join(
            [part.slopes for part in self._advance(self._sloped, state, FIRST_ROW, np.array([symbol]))]
        )

    def options(self, state: Interval) -> Options:
        outputs = state[:, self._columns[-len(self._initial[-1])]]
        lower, upper = self._boxes.logits(outputs).ends()
        return softmax_options(lower, upper, self._decoder)

    def _advance(self, language: NetworkStepper, state: Any, rows: Indices, symbols: Indices) -> list[Any]:
        parts = (state[:, columns] for columns in self._columns)
        memories = tuple(tuple(islice(parts, len(memory))) for memory in self._initial)
        return [part for memory in language.advance(memories, rows, symbols) for part in memory]


class AutomatonFlow(Flow):
    """The vector is the forward vector, divided by its prefix's mass. For one row at a time."""

    def __init__(self, automaton: Automaton, completions: Objects, decoder: Decoder | None) -> None:
        """`completions` are those of `completion_enclosures`."""
        self.end, self._decoder = len(automaton.alphabet), decoder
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

    def options(self, state: Interval) -> Options:
        return Options.within(*Boxes().matmul(state, self._choices).ends(), self._decoder)

    def _normalized(self, arithmetic: Boxes, vector: Any) -> Any:
        return vector * arithmetic.reciprocal(arithmetic.matmul(vector, self._masses))
