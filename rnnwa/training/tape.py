"""Reverse-mode differentiation: an arithmetic that records how each value was made (Linnainmaa 1970).

Each operation computes its value at once and records how to pass a gradient back to its operands.
`Tape.backward` runs those records in reverse, at about twice the cost of the forward pass. Values are
NumPy arrays of one floating-point type, with one row for each example.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rnnwa.indices import Indices
from rnnwa.numeric.blas import LARGE_MATRIX, padded

Reals = NDArray[np.floating[Any]]

# NumPy combines an array with these sooner than with Python's floats.
_HALF = np.array(0.5, np.float32)
ONE = np.array(1, np.float32)

_FEW_ROWS = 128
"""Sums into this many rows are made sooner by a product with a 0-1 matrix than one by one."""
_IDENTITY = np.identity(_FEW_ROWS, np.float32)


class Node:
    """A value on a tape and, after `Tape.backward`, the loss's gradient with respect to it."""

    __slots__ = ("gradient", "is_constant", "tape", "value")

    def __init__(self, tape: Tape, value: Reals, is_constant: bool = False) -> None:
        self.tape = tape
        self.value = value
        self.is_constant = is_constant
        self.gradient: Reals | None = None

    def receive(self, gradient: Reals) -> None:
        """Add the gradient from one use of this value. Nodes share arrays, so never in place."""
        if gradient.ndim > self.value.ndim:  # a vector that was repeated for every row
            gradient = np.ones(len(gradient), gradient.dtype) @ gradient
        self.gradient = gradient if self.gradient is None else self.gradient + gradient

    def gradient_or_zeros(self) -> Reals:
        return np.zeros_like(self.value) if self.gradient is None else self.gradient

    def __add__(self, other: Node) -> Node:
        def backward(gradient: Reals) -> None:
            self.receive(gradient)
            other.receive(gradient)

        return self.tape.record(self.value + other.value, backward)

    def __sub__(self, other: Node) -> Node:
        def backward(gradient: Reals) -> None:
            self.receive(gradient)
            other.receive(-gradient)

        return self.tape.record(self.value - other.value, backward)

    def __mul__(self, other: Node) -> Node:
        def backward(gradient: Reals) -> None:
            self.receive(gradient * other.value)
            other.receive(gradient * self.value)

        return self.tape.record(self.value * other.value, backward)


class Tape:
    """The operations of one forward pass. With `recording` off it only computes values."""

    def __init__(self, recording: bool = True) -> None:
        self._recording = recording
        self._operations: list[tuple[Node, Callable[[Reals], None]]] = []
        self._products: dict[Node, list[tuple[Reals, Reals]]] = defaultdict(list)
        self._rooms: dict[Node, Reals] = {}

    def variable(self, value: Reals, room: Reals | None = None) -> Node:
        """A value whose gradient is wanted. That may be written into `room`, which saves copying it there."""
        node = Node(self, value)
        if room is not None:
            self._rooms[node] = room
        return node

    def constant(self, value: Reals) -> Node:
        """A value whose gradient nobody needs."""
        return Node(self, value, is_constant=True)

    def record(self, value: Reals, backward: Callable[[Reals], None]) -> Node:
        """A new value; `backward` takes its gradient and hands the operands theirs."""
        node = Node(self, value)
        if self._recording:
            self._operations.append((node, backward))
        return node

    def record_several(self, values: list[Reals], backward: Callable[[Reals], None]) -> list[Node]:
        """New values from one operation, which runs whichever of them gets a gradient, and reads theirs."""
        self.record(ONE, backward).gradient = ONE
        return [Node(self, value) for value in values]

    def defer_product(self, weights: Node, inputs: Reals, gradient: Reals) -> None:
        """Add `inputs.T @ gradient` to a variable's gradient at the end of `backward`.

        A recurrent matrix is used at every time step, and one large product is quicker than many small ones.
        """
        self._products[weights].append((inputs, gradient))

    def backward(self, loss: Node, scale: float = 1.0) -> None:
        """Give every node its gradient of `scale * loss`. The tape is empty afterwards."""
        loss.gradient = np.full_like(loss.value, scale)
        while self._operations:
            node, backward = self._operations.pop()
            if node.gradient is not None:
                backward(node.gradient)
        while self._products:
            weights, uses = self._products.popitem()
            inputs, gradients = zip(*uses, strict=True)
            weights.receive(np.matmul(_stack(inputs).T, _stack(gradients), self._rooms.pop(weights, None)))

    def matmul(self, x: Node, weights: Node) -> Node:
        """(rows, inputs) times (inputs, outputs). `weights` must be a variable."""

        def backward(gradient: Reals) -> None:
            self.defer_product(weights, x.value, gradient)
            if not x.is_constant:
                x.receive(product(gradient, weights.value.T))

        return self.record(product(x.value, weights.value), backward)

    def sigmoid(self, x: Node) -> Node:
        y = np.tanh(x.value * _HALF)  # (1 + tanh(x/2)) / 2 cannot overflow
        y *= _HALF
        y += _HALF
        return self.record(y, lambda gradient: x.receive(gradient * y * (ONE - y)))

    def tanh(self, x: Node) -> Node:
        y = np.tanh(x.value)
        return self.record(y, lambda gradient: x.receive(gradient * (ONE - y * y)))

    def interpolate(self, gate: Node, old: Node, new: Node) -> Node:
        """z * old + (1 - z) * new, where z = sigmoid(gate)."""
        return new + self.sigmoid(gate) * (old - new)

    def relu(self, x: Node) -> Node:
        y = np.maximum(x.value, 0)
        return self.record(y, lambda gradient: x.receive(gradient * (y > 0)))

    def step(self, x: Node) -> Node:
        """1 above zero and 0 elsewhere. It is flat, so no gradient passes through it."""
        return self.constant((x.value > 0).astype(x.value.dtype))

    def softmax(self, x: Node) -> Node:
        y = np.exp(x.value - x.value.max(axis=1, keepdims=True))
        y /= y.sum(axis=1, keepdims=True)

        def backward(gradient: Reals) -> None:
            x.receive(y * (gradient - (gradient * y).sum(axis=1, keepdims=True)))

        return self.record(y, backward)

    def split(self, x: Node, parts: int) -> list[Node]:
        """Equal blocks of columns."""
        # One copy makes each block contiguous, which speeds up everything done to it.
        blocks = x.value.reshape(len(x.value), parts, -1).swapaxes(0, 1).copy()
        return self._pieces(x, list(blocks), axis=1)

    def cut(self, x: Node, spans: Sequence[slice]) -> list[Node]:
        """Consecutive blocks of rows."""
        return self._pieces(x, [x.value[span] for span in spans], axis=0)

    def join(self, blocks: Sequence[Node]) -> Node:
        """The blocks of rows, one under another."""
        if len(blocks) == 1:
            return blocks[0]

        def backward(gradient: Reals) -> None:
            spans = _spans([len(block.value) for block in blocks])
            for block, span in zip(blocks, spans, strict=True):
                block.receive(gradient[span])

        return self.record(values_of(blocks), backward)

    def head(self, x: Node, rows: int) -> Node:
        """The first rows."""
        if rows == len(x.value):
            return x

        def backward(gradient: Reals) -> None:
            padded = np.zeros(x.value.shape, gradient.dtype)
            padded[:rows] = gradient
            x.receive(padded)

        return self.record(x.value[:rows], backward)

    def take(self, x: Node, rows: Indices) -> Node:
        """The chosen rows, which may repeat."""

        def backward(gradient: Reals) -> None:
            x.receive(*add_by_row(rows, len(x.value), gradient))

        return self.record(x.value.take(rows, axis=0), backward)

    def _pieces(self, whole: Node, values: list[Reals], axis: int) -> list[Node]:
        def backward(_: Reals) -> None:
            whole.receive(np.concatenate([piece.gradient_or_zeros() for piece in pieces], axis))

        pieces = self.record_several(values, backward)
        return pieces


def product(rows: Reals, matrix: Reals) -> Reals:
    """`rows @ matrix`, in the form that BLAS computes soonest for the few rows of a time step.

    BLAS first repacks the matrix, which takes longer than multiplying it by three rows one at a time.
    """
    count = len(rows)
    if matrix.size < LARGE_MATRIX:
        return rows @ matrix
    if count < 4:
        return (rows[:, None] @ matrix)[:, 0]
    rows = padded(rows)
    return (rows @ matrix if matrix.flags.c_contiguous else (matrix.T @ rows.T).T)[:count]


def values_of(blocks: Sequence[Node]) -> Reals:
    """The values of some blocks of rows, one under another."""
    return _stack([block.value for block in blocks])


def gradients_of(blocks: Sequence[Node]) -> Reals:
    return _stack([block.gradient_or_zeros() for block in blocks])


def _stack(blocks: Sequence[Reals]) -> Reals:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def _spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def add_by_row(rows: Indices, count: int, *matrices: Reals) -> list[Reals]:
    """For each matrix, one of `count` rows, whose row r sums its rows i with `rows[i] == r`."""
    if count <= _FEW_ROWS:
        selection = _IDENTITY[:count].take(rows, axis=1)
        return [selection @ matrix for matrix in matrices]
    totals = [np.zeros((count, matrix.shape[1]), matrix.dtype) for matrix in matrices]
    for total, matrix in zip(totals, matrices, strict=True):
        places = np.add.outer(rows * matrix.shape[1], np.arange(matrix.shape[1]))
        np.add.at(total.ravel(), places.ravel(), matrix.ravel())
    return totals
