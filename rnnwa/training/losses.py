"""Loss functions. Each takes (rows, outputs) values and targets, and returns the sum over all rows."""

import numpy as np

from rnnwa.indices import Indices
from rnnwa.training.tape import Node, Reals


def squared_error(outputs: Node, targets: Reals) -> Node:
    """(output - target)^2, summed over the outputs."""
    error = outputs.value - targets
    return _loss(outputs, np.vdot(error, error), slope=2 * error)


def categorical_cross_entropy(logits: Node, targets: Reals) -> Node:
    """-target · ln softmax(logits). A row of targets may hold counts, which need not sum to 1."""
    rows, columns = np.nonzero(targets)
    return sparse_cross_entropy(logits, rows, columns, targets[rows, columns])


def sparse_cross_entropy(logits: Node, rows: Indices, columns: Indices, targets: Reals) -> Node:
    """The same, for the targets other than 0 with their places. Those in one place add up."""
    slope = np.subtract(logits.value, logits.value.max(axis=1, keepdims=True), order="C")
    places, targets = rows * slope.shape[1] + columns, targets.astype(slope.dtype)
    chosen = slope.take(places)
    sums = np.exp(slope, out=slope).sum(axis=1)
    slope *= (np.bincount(rows, targets, len(sums)) / sums).astype(slope.dtype)[:, None]
    np.subtract.at(slope.ravel(), places, targets)
    return _loss(logits, targets @ (np.log(sums)[rows] - chosen), slope)


def binary_cross_entropy(logits: Node, targets: Reals) -> Node:
    """-target ln p - (1 - target) ln (1 - p) for p = sigmoid(logit), summed over the outputs."""
    softplus = np.logaddexp(0, logits.value)
    total = (softplus - targets * logits.value).sum()
    return _loss(logits, total, slope=np.exp(logits.value - softplus) - targets)


def perceptron_mistakes(sums: Node, targets: Reals) -> Node:
    """The number of rows that are classed wrongly.

    A count has no slope. It is given the slope answer - target, so that a step of gradient descent is
    the perceptron rule, w <- w + rate (target - answer) x. One unit answers 1 if its sum is positive;
    of several, the one with the largest sum does.
    """
    units = sums.value.shape[1]
    answers = sums.value > 0 if units == 1 else np.arange(units) == sums.value.argmax(1)[:, None]
    error = answers - targets
    return _loss(sums, error.any(axis=1).sum(), slope=error)


def _loss(source: Node, total: np.number, slope: Reals) -> Node:
    value = np.asarray(total, source.value.dtype)
    return source.tape.record(value, lambda gradient: source.receive(gradient * slope))
