"""Box: an invariant set by interval analysis (Cousot and Cousot, 1977).

There is one box for each context of `depth` symbols, and together they hold every state after `delay` steps.

Proves: consistent, if no open side of a box lets a gap grow.
Cost: symbols^(depth + 1) + delay * symbols steps in exact interval arithmetic.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnnwa.budget import Budget
from rnnwa.check.claims import Claim, consistent, require
from rnnwa.check.core import Core, CoreLayer, Request
from rnnwa.check.fields import Data, read_floats, read_integer, read_list
from rnnwa.indices import Mask
from rnnwa.numeric.arithmetic import Arithmetic, Array
from rnnwa.numeric.balls import Rationals
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import NetworkSpec

LOW, HIGH = 0, 1


@dataclass(frozen=True, eq=False)
class Boxes:
    ends: Array
    """(2, boxes, neurons): the low ends, then the high ends."""
    open: Mask
    """Of the same shape: the sides that have no end. Their entries in `ends` mean nothing."""

    @staticmethod
    def closed(ends: Array) -> "Boxes":
        return Boxes(ends, np.zeros(ends.shape, bool))

    def __add__(self, other: "Boxes") -> "Boxes":
        return Boxes(self.ends + other.ends, self.open | other.open)

    def arranged(self, arrange: Callable[[Array], Array]) -> "Boxes":
        return Boxes(arrange(self.ends), arrange(self.open))

    def merged(self, count: int) -> "Boxes":
        """`count` boxes: the hulls of those whose places are equal modulo `count`."""
        groups = self.arranged(lambda part: part.reshape(2, -1, count, part.shape[2]))
        ends = np.stack([groups.ends[LOW].min(axis=0), groups.ends[HIGH].max(axis=0)])
        return Boxes(ends, np.any(groups.open, axis=1))

    def beyond(self, other: "Boxes") -> Mask:
        """The sides that stick out of the other boxes."""
        within = np.stack([self.ends[LOW] >= other.ends[LOW], self.ends[HIGH] <= other.ends[HIGH]])
        sides: Mask = ~other.open & (self.open | ~within)
        return sides


class _Product:
    """A matrix, to be applied to boxes."""

    def __init__(self, numbers: Numbers, arithmetic: Arithmetic) -> None:
        self._arithmetic = arithmetic
        masks = [numbers.signs > 0, numbers.signs < 0]
        self._masks = [mask.T.astype(np.float32) for mask in masks]
        self._parts = [arithmetic.matrix(Numbers(np.where(mask, numbers.values, 0))) for mask in masks]

    def __call__(self, boxes: Boxes) -> Boxes:
        rows = boxes.ends.reshape(-1, boxes.ends.shape[2])
        shape = (*boxes.ends.shape[:2], -1)
        kept, swapped = (self._arithmetic.matmul(rows, part).reshape(shape) for part in self._parts)
        kept_open, swapped_open = (boxes.open @ mask > 0 for mask in self._masks)
        return Boxes(kept + swapped[::-1], kept_open | swapped_open[::-1])


class BoxStepper:
    """Interval arithmetic for a core."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self._weights = [_Product(layer.spec.weights, core.arithmetic) for layer in core.layers]
        self._feeds = [_Product(layer.spec.input, core.arithmetic) for layer in core.layers[1:]]
        self._inputs = Boxes.closed(np.stack([core.inputs - core.spread, core.inputs + core.spread]))

    def start(self) -> Boxes:
        initial = np.concatenate(
            [self.core.arithmetic.lift(layer.spec.initial) for layer in self.core.layers]
        )
        return self.images(Boxes.closed(np.tile(initial, (2, 1, 1))), slice(-1, None))

    def images(self, boxes: Boxes, symbols: slice = slice(-1)) -> Boxes:
        """Box i after symbol a lies in image i * symbols + a."""
        count = self._inputs.ends[:, symbols].shape[1]
        inputs = self._inputs.arranged(lambda part: np.tile(part[:, symbols], (1, boxes.ends.shape[1], 1)))
        outputs: list[Boxes] = []
        for number, layer in enumerate(self.core.layers):
            recurrent = self._weights[number](_of_layer(boxes, layer))
            values = recurrent.arranged(lambda part: part.repeat(count, axis=1)) + _of_layer(inputs, layer)
            if outputs:
                values += self._feeds[number - 1](outputs[-1])
            outputs.append(self._activated(values, layer))
        ends, sides = zip(*((output.ends, output.open) for output in outputs), strict=True)
        return Boxes(np.concatenate(ends, axis=2), np.concatenate(sides, axis=2))

    def entry(self, delay: int, depth: int, budget: Budget) -> Boxes:
        """For each context, a box that holds the states after `delay` symbols and then that context."""
        boxes = self.start()
        for step in range(delay + depth):
            budget.check()
            boxes = self.images(boxes).merged(1) if step < delay else self.images(boxes)
        return boxes

    def lets_gaps_grow(self, boxes: Boxes) -> bool:
        below, above = (sides.any(axis=0) for sides in _of_layer(boxes, self.core.layers[-1]).open)
        rows = self.core.spec.prediction.values  # comparing them is exact
        rising, falling = rows[:, above], rows[:, below]
        return bool((rising > rising[-1]).any() or (falling < falling[-1]).any())

    def _activated(self, values: Boxes, layer: CoreLayer) -> Boxes:
        positive = self.core.arithmetic.relu(values.ends)
        ends = (
            positive + (values.ends - positive) * self.core.number(layer.slope) if layer.slope else positive
        )
        sides = values.open.copy()
        if layer.slope < 0:  # a V, highest at one of its ends and never below 0
            ends[HIGH], sides[HIGH], sides[LOW] = ends.max(axis=0), sides.any(axis=0), True
        if layer.slope <= 0:
            ends[LOW][sides[LOW]], sides[LOW] = self.core.number(0), False
        return Boxes(ends, sides)


def _of_layer(boxes: Boxes, layer: CoreLayer) -> Boxes:
    return boxes.arranged(lambda part: part[..., layer.place])


def check(spec: NetworkSpec, data: Data, request: Request) -> Claim:
    delay = read_integer(data.get("delay"), "delay", 0, 10**6)
    depth = read_integer(data.get("depth"), "depth", 0, 32)
    stepper = BoxStepper(Core(spec, Rationals()))
    count = len(spec.alphabet) ** depth
    boxes = _read_boxes(data.get("ends"), (2, count, stepper.core.size))
    require(not stepper.lets_gaps_grow(boxes), "a logit may outgrow that of stopping in an unbounded box")
    require(not stepper.images(boxes).merged(count).beyond(boxes).any(), "a step leads out of the boxes")
    require(
        not stepper.entry(delay, depth, request.budget).beyond(boxes).any(),
        "a run may start outside the boxes",
    )
    where = "a box" if count == 1 else f"one of {count:,} boxes"
    return consistent(
        f"The state stays in {where}, where the probability of stopping is above a fixed positive bound."
    )


def write_boxes(boxes: Boxes) -> list[float | None]:
    """The ends in one flat list, with null for an open side."""
    return [None if side else float(end) for end, side in zip(boxes.ends.flat, boxes.open.flat, strict=True)]


def _read_boxes(value: Any, shape: tuple[int, int, int]) -> Boxes:
    items = read_list(value, "ends", shape[0] * shape[1] * shape[2])
    ends = read_floats([0 if item is None else item for item in items], "ends", len(items))
    sides = np.array([item is None for item in items])
    return Boxes(Rationals().lift(Numbers(ends)), sides).arranged(lambda part: part.reshape(shape))
