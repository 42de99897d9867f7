"""Follow one run of a model whose state is a vector, and prove that it ends or is trapped in a cycle.

Plain intervals grow at every step, even where the model contracts, because they forget how their entries
depend on each other. So the state is held in an ellipsoid, which is mapped by the derivative of the step and
shrinks when the model contracts. At ever longer intervals the method looks for a ball round the state that
the decoder, with one way on at each step, maps back into itself.

Source: the wrapping effect and its cure by ellipsoids (Neumaier 1993).
Cost: cubic in the size of the state for each symbol of the run, and at most as much again for the balls.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnnwa.algorithms.decoders import Decoder, Options
from rnnwa.algorithms.decoding.graphs import OPEN, ROOT, Edges, RunGraph, chosen, only_way_on, path_edges
from rnnwa.alphabet import String
from rnnwa.budget import STEP, Budget
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW, Children, Stepper
from rnnwa.numeric.intervals import Interval
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SINGLE_UNIT, SMALL, UNIT, above, below
from rnnwa.numeric.slopes import Boxes, Sloped, point

_LONGEST = 2**15
_NEAR = 1e-3
"""How closely a run must come back to its state for a ball to be tried."""
_UP = 1 + 16 * SINGLE_UNIT
"""This factor makes up for the rounding of a norm."""


class RescaledStepper(Stepper[Any]):
    """A stepper in intervals that keeps only what decides the probabilities: each prefix has the mass 1."""

    def __init__(self, symbols: int) -> None:
        super().__init__(Boxes(), symbols)

    @abstractmethod
    def probability_bounds(self, state: Any) -> tuple[Floats, Floats]:
        """A lower and an upper bound on `probabilities`. They may be infinite but not NaN."""

    def probabilities(self, state: Any) -> LogBounds:
        lower, upper = (np.log(np.maximum(bound, 0)) for bound in self.probability_bounds(state))
        return LogBounds(below(lower), above(upper))

    def weight(self, state: Any, rows: Indices) -> LogBounds:
        return self.probabilities(state)[rows, -1]

    def children(self, state: Any, floor: float = -np.inf) -> Children:
        return Children.of_table(self.probabilities(state)[:, :-1], self.arithmetic)


class VectorStepper(RescaledStepper):
    """A state is an `Interval` of (batch, size), and each row stands for all the vectors in its box."""

    @abstractmethod
    def slopes(self, state: Sloped, symbol: int) -> Interval:
        """The slopes of the state after a symbol."""


Trap = Callable[[Interval, int], Generator[None, None, list[Edges] | None]]
"""From a box of states and their node, a search for edges that hold all their runs."""


def followed_graphs(
    stepper: VectorStepper, decoder: Decoder, guide: String, budget: Budget, *traps: Trap
) -> Iterator[RunGraph | None]:
    """The run so far with each trap that is found, and last the run alone.

    The run takes the symbols of `guide` where it can, and else the likeliest. `traps` are tried before balls.
    """
    run, parts = _Run(stepper, decoder, budget), list[Edges]()
    state: Ellipsoid | None = Ellipsoid.around(stepper.start())
    while state is not None and (length := len(parts)) < _LONGEST:
        node = ROOT + length
        if length >= 8 and length.bit_count() == 1:
            for search in [*(trap(state.box, node) for trap in traps), run.cycle(state, length)]:
                if edges := (yield from search):
                    yield (graph := RunGraph(parts + edges))
                    if graph.decides:
                        return
        options = Options.of(stepper, state.box, decoder)
        symbol = chosen(options, guide[length : length + 1])
        state = None if symbol is None else run.image(state, symbol)
        parts.append(path_edges(node, options, symbol, OPEN if state is None else node + 1))
        yield None
    yield RunGraph(parts)


@dataclass(frozen=True)
class _Run:
    stepper: VectorStepper
    decoder: Decoder
    budget: Budget

    def image(self, state: "Ellipsoid", symbol: int) -> "Ellipsoid | None":
        self.budget.spend(16 * STEP + 200 * len(state.axes) ** 2 + len(state.axes) ** 3 / 2)
        return state.image(self.stepper, symbol)

    def cycle(self, state: "Ellipsoid", length: int) -> Generator[None, None, list[Edges] | None]:
        """The edges of a cycle from a ball that holds the state back into that ball, if one is found."""
        distance = yield from self._return_distance(state.center, length)
        if not distance < _NEAR:
            return None
        radius, first, parts = 4 * distance + 8 * state.reach(state.center), ROOT + length, list[Edges]()
        image: Ellipsoid | None = Ellipsoid.ball(state.center, radius)
        for node in range(first, first + 2 * length):
            if image is None:
                break
            options = Options.of(self.stepper, image.box, self.decoder)
            if (symbol := only_way_on(options)) is None:
                break
            image = self.image(image, symbol)
            if image is not None and image.reach(state.center) <= radius:
                return [*parts, path_edges(node, options, symbol, first)]
            parts.append(path_edges(node, options, symbol, node + 1))
            yield None
        return None

    def _return_distance(self, center: Floats, steps: int) -> Generator[None, None, float]:
        """How near to the center the run comes, in the second half of some steps. It is only a guess."""
        state, nearest = center, math.inf
        for step in range(steps):
            self.budget.spend(6 * STEP + 2 * center.size**2)
            if (symbol := only_way_on(Options.of(self.stepper, point(state), self.decoder))) is None:
                return math.inf
            state = self.stepper.extend(point(state), FIRST_ROW, np.array([symbol])).middle
            if 2 * step >= steps:
                nearest = min(nearest, float(np.linalg.norm(state - center)))
            yield None
        return nearest


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The points `center + y @ axes` for |y| <= 1."""

    center: Floats
    """(1, size)"""
    axes: Floats
    """(size, size)"""

    @staticmethod
    def ball(center: Floats, radius: float) -> "Ellipsoid":
        return Ellipsoid(center, np.identity(center.shape[1]) * radius)

    @staticmethod
    def around(box: Interval) -> "Ellipsoid":
        return Ellipsoid.ball(box.middle, _norm(box.radius))

    @property
    def box(self) -> Interval:
        return Interval(self.center, _column_norms(self.axes))

    def reach(self, origin: Floats) -> float:
        """At least the distance of each of its points from the origin."""
        return (_norm(self.center - origin) + _norm(self.axes)) * _UP

    def image(self, stepper: VectorStepper, symbol: int) -> "Ellipsoid | None":
        """An ellipsoid that holds all these states after a symbol, or None if the numbers have overflowed.

        By the mean value theorem they lie within a distance `error` of the ellipsoid with the axes S, the
        middle of the slopes. For any t > 0, such points lie in the one whose axes A have
        A'A >= (1 + t) S'S + (1 + 1/t) error² I.
        """
        center = stepper.extend(point(self.center), FIRST_ROW, np.array([symbol]))
        slopes = stepper.slopes(Sloped(self.box, point(self.axes)), symbol)
        error, size = _norm(center.radius + _column_norms(slopes.radius)), len(self.axes)
        share = error * math.sqrt(size) / _norm(slopes.middle)
        if not (0 < share < math.inf and error < 1e100 and _norm(slopes.middle) < 1e100):
            return None
        shape = (1 + share) * (slopes.middle.T @ slopes.middle)
        shape += np.identity(size) * ((1 + 1 / share) * error**2 * _UP)
        # Rounding moves each of the two products by less than a quarter of the slack.
        slack = (size + 8) * 16 * UNIT * float(shape.trace())
        shape += np.identity(size) * slack
        try:
            axes = np.linalg.cholesky(shape).T
        except np.linalg.LinAlgError:
            return None
        sound = _norm((axes.T @ axes - shape) / slack) < 0.25
        return Ellipsoid(center.middle, np.ascontiguousarray(axes)) if sound else None


def _norm(values: Floats) -> float:
    """An upper bound on the Frobenius norm, and so on the spectral norm. `SMALL` covers underflow."""
    return float(np.linalg.norm(values)) * _UP + SMALL


def _column_norms(values: Floats) -> Floats:
    norms: Floats = np.linalg.norm(values, axis=0, keepdims=True) * _UP + SMALL
    return norms
