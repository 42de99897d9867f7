"""Data parallelism: each large batch is cut into parts, whose gradients are computed on several cores.

The gradient of a batch is the sum of those of its parts. The parts depend only on the model and the data,
they are added in a fixed order, and BLAS runs on one thread. So the number of cores changes no bit of the
result. The workers are forked processes, because the tape's many small operations would hold threads up at
Python's global lock. A process that waits sleeps on a pipe, and takes no time from other programs.

Cost: two exchanges of messages for each update, and shared memory for one gradient a part.
"""

import math
import mmap
import pickle
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.numeric.threads import blas_threads
from rnnwa.supervision import Worker
from rnnwa.training.objective import Dropout, Objective, Parameters, backpropagate, total_loss
from rnnwa.training.optimizers import Optimizer, Rule
from rnnwa.training.tape import Reals

_SMALLEST_PART = 50_000
"""A part whose forward pass makes fewer values than this gains less than its messages cost."""
_MOST_PARTS = 8
_EFFICIENT_ROWS = 32
"""Matrix products with fewer rows than this are slow for their size."""
_STEP_ROWS = 10
"""A time step costs about as much as this many of its rows, however few it has."""


def part_count(objective: Objective, batch_size: int, parameters: int) -> int:
    """A power of two. More than two parts must cost little extra, since there may be only two cores."""
    values = float(objective.sizes.mean()) * batch_size
    if batch_size < 2 or values < 2 * _SMALLEST_PART:
        return 1
    most = min(_MOST_PARTS, batch_size / _EFFICIENT_ROWS, values / max(parameters, 4 * _SMALLEST_PART))
    return 1 << int(math.log2(max(most, 2)))


def split(examples: Indices, sizes: Indices, count: int) -> list[Indices]:
    """At most `count` parts of about equal cost. Examples of like length go together, to save time steps."""
    if count == 1 or len(examples) == 1:
        return [examples]
    examples = examples[np.argsort(-sizes[examples], kind="stable")]
    ordered = sizes[examples]
    before = ordered.cumsum()
    first, second = before[:-1] + _STEP_ROWS * ordered[0], before[-1] - before[:-1] + _STEP_ROWS * ordered[1:]
    cut = int(np.maximum(first, second).argmin()) + 1
    return split(examples[:cut], sizes, count // 2) + split(examples[cut:], sizes, count // 2)


class _Part(NamedTuple):
    """The task of finding the loss on a part of a batch, and its gradient if there is a `scale`."""

    number: int
    examples: list[int]  # a list is pickled sooner than an array
    carried: dict[int, Any]
    scale: float | None
    dropout: Dropout | None


class _Update(NamedTuple):
    """The task of updating a slice of the parameters."""

    number: int
    learning_rate: float
    factor: float


class DataParallel:
    """The parameters of a run, with the operations on them that can be shared between processes.

    Part i of a batch, and slice i of the parameters, always go to the same process. So each process keeps
    the optimiser's state for its own slices, and a run that uses `on_all_cores` makes every update in it.
    """

    def __init__(self, objective: Objective, start: Parameters, rule: Rule, batch_size: int) -> None:
        self._objective = objective
        self._parts = part_count(objective, batch_size, len(start.vector))
        allocate = np.zeros if self._parts == 1 else _shared_zeros
        vectors = allocate((1 + self._parts, len(start.vector)), start.vector.dtype)
        vectors[0] = start.vector
        self.parameters, *self._gradients = (Parameters(start.shapes, vector) for vector in vectors)
        self._optimizers = [Optimizer(rule, each) for each in np.array_split(vectors[0], self._parts)]
        self._gradient_slices = np.array_split(vectors[1], self._parts)
        self._workers: list[Worker] = []

    @contextmanager
    def on_all_cores(self) -> Iterator[None]:
        """Within the block, use as many processes as BLAS would use threads, which the user can limit."""
        from threadpoolctl import threadpool_limits

        processes = min(self._parts, blas_threads())
        with threadpool_limits(1, "blas"), ExitStack() as stack:
            stack.callback(self._workers.clear)
            for _ in range(processes - 1):
                if worker := Worker.forked(lambda tasks, _: self._do(tasks), Budget(), math.inf, stack):
                    self._workers.append(worker)
            yield

    def loss_and_gradient(self, batch: Indices, dropout: Dropout | None) -> tuple[float, Parameters]:
        """The mean loss and its gradient, which the next call overwrites."""
        scale = 1 / float(self._objective.weights[batch].sum())
        total, *others = self._gradients
        if not others:
            return backpropagate(self._objective, self.parameters, batch, dropout, scale, total), total
        parts = split(batch, self._objective.sizes, self._parts)
        loss = self._total_loss(parts, scale, dropout)
        for other in others[: len(parts) - 1]:
            np.add(total.vector, other.vector, out=total.vector)
        return loss, total

    def mean_loss(self, examples: Indices) -> float:
        total = self._total_loss(split(examples, self._objective.sizes, self._parts), None, None)
        return total / float(self._objective.weights[examples].sum())

    def update(self, factor: float, learning_rate: float) -> None:
        """Take the optimiser's step for `factor` times the latest gradient."""
        self._share([_Update(number, learning_rate, factor) for number in range(self._parts)])

    def _total_loss(self, parts: list[Indices], scale: float | None, dropout: Dropout | None) -> float:
        """Every part starts from the states that were carried before the batch, whichever runs first."""
        carried, tasks = self._objective.carried, []
        dropouts = dropout.spawn(len(parts)) if dropout else [None] * len(parts)
        for number, examples in enumerate(part.tolist() for part in parts):
            states = {example: carried[example] for example in examples if example in carried}
            tasks.append(_Part(number, examples, states, scale, dropouts[number]))
        losses, changes = zip(*self._share(tasks), strict=True)
        for changed in changes:
            carried.update(changed)
        return float(sum(losses))

    def _share(self, tasks: Sequence[_Part | _Update]) -> list[Any]:
        """Deal the tasks out among the processes, and give their results in order."""
        processes = 1 + len(self._workers)
        results: list[Any] = [None] * len(tasks)
        for number, worker in enumerate(self._workers, 1):
            worker.submit(tasks[number::processes])
        results[::processes] = self._do(tasks[::processes])
        for number, worker in enumerate(self._workers, 1):
            results[number::processes] = _result_of(worker)
        return results

    # What each process does

    def _do(self, tasks: Sequence[_Part | _Update]) -> list[Any]:
        results: list[Any] = []
        for task in tasks:
            if isinstance(task, _Part):
                results.append(self._run_part(task))
            else:
                gradient = self._gradient_slices[task.number]
                self._optimizers[task.number].update(gradient, task.learning_rate, task.factor)
                results.append(None)
        return results

    def _run_part(self, part: _Part) -> tuple[float, Mapping[int, Any]]:
        """The part's loss, and the states that it carries on to later examples."""
        objective, changed, examples = copy(self._objective), dict[int, Any](), np.array(part.examples)
        objective.carried = ChainMap(changed, part.carried) if part.carried else changed
        if part.scale is None:
            return total_loss(objective, self.parameters, examples), changed
        gradient = self._gradients[part.number]
        return backpropagate(
            objective, self.parameters, examples, part.dropout, part.scale, gradient
        ), changed


def _shared_zeros(shape: tuple[int, int], dtype: DTypeLike) -> Reals:
    """An array in memory that forked processes share. It has no name, so nothing is left to clean up."""
    return np.ndarray(shape, dtype, mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize))


def _result_of(worker: Worker) -> Any:
    while worker.outcome is None:
        worker.attend(has_message=True)  # this sleeps until there is one
    result = pickle.loads(worker.outcome)
    if isinstance(result, BaseException):
        raise result
    return result
