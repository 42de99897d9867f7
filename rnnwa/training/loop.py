"""The training loop, for every kind of model: shuffle, descend, check held-out loss, keep the best."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Literal

import numpy as np

from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.numeric.threads import keep_freed_memory
from rnnwa.training.data_parallel import DataParallel
from rnnwa.training.descent import Descent, plan
from rnnwa.training.objective import Dropout, Objective, Parameters, mean_loss
from rnnwa.training.optimizers import RULES, SCHEDULES

Status = Literal["finished", "converged", "stopped-early", "diverged", "interrupted"]
_BAR_WIDTH = 16


@dataclass(frozen=True)
class Epoch:
    number: int
    training_loss: float  # the mean over the epoch's batches, each taken before its update
    validation_loss: float | None


@dataclass(frozen=True)
class Outcome:
    status: Status
    parameters: Parameters  # the best by held-out loss; with nothing held out, the latest sound ones
    kept: Epoch | None  # where they come from; None if they are the ones that the run began with
    history: list[Epoch]


class Trainer:
    """One run of gradient descent. The seed fixes the split, the batches and the dropout."""

    def __init__(self, objective: Objective, start: Parameters, descent: Descent) -> None:
        self.objective = objective
        widest = max(shape[0] for name, shape in start.shapes.items() if name.endswith("weights"))
        self.plan = plan(descent, len(objective.weights), widest, objective.enough_updates)
        self._parallel = DataParallel(objective, start, RULES[self.plan.optimizer], self.plan.batch_size)
        self.parameters = self._parallel.parameters
        self._random = np.random.default_rng(descent.seed)
        order = self._random.permutation(len(objective.weights))
        self.held_out, self.training = np.split(order, [self.plan.held_out_examples])
        self._updates = 0
        self._dropout = Dropout(descent.dropout, self._random) if descent.dropout else None
        self._history: list[Epoch] = []
        self._kept: Epoch | None = None
        self._best = start
        self._first_loss: float | None = None

    def batches(self) -> Iterator[Indices]:
        """One epoch's examples, freshly shuffled."""
        order = self._random.permutation(self.training)
        for start in range(0, len(order), self.plan.batch_size):
            yield order[start : start + self.plan.batch_size]

    def step(self, batch: Indices) -> tuple[float, Parameters]:
        """Make one update, and return the loss before it and its gradient, before clipping."""
        loss, gradient = self._parallel.loss_and_gradient(batch, self._dropout)
        length = float(np.linalg.norm(gradient.vector))
        if not math.isfinite(loss + length):
            return math.inf, gradient
        done = self._updates / max(self.plan.updates, 1)
        rate = self.plan.learning_rate * SCHEDULES[self.plan.schedule](done)
        self._parallel.update(self.clipping(length), rate)
        self._updates += 1
        return loss, gradient

    def clipping(self, length: float) -> float:
        """The factor that brings a gradient of this length within the limit."""
        return self.plan.clip / length if length > self.plan.clip else 1.0

    def run(self, budget: Budget) -> Outcome:
        """Train until the epochs are used up, the budget is spent or there is another reason to stop."""
        keep_freed_memory()
        status: Status | None = None
        try:
            # Overflow is found by looking at the loss.
            with np.errstate(all="ignore"), self._parallel.on_all_cores():
                while status is None and len(self._history) < self.plan.epochs:
                    status = self._epoch(len(self._history) + 1, budget)
        except KeyboardInterrupt:
            status = "interrupted"
        return Outcome(status or "finished", self._best, self._kept, self._history)

    def _epoch(self, number: int, budget: Budget) -> Status | None:
        losses: list[float] = []
        mean = weight = 0.0
        for batch in self.batches():
            loss, _ = self.step(batch)
            if loss == math.inf:
                return "diverged"
            losses.append(loss)
            share = float(self.objective.weights[batch].sum())
            weight += share
            mean += (loss - mean) * share / weight
            if budget.spent:
                return self._end_epoch(number, mean, losses) or "interrupted"
            if budget.watched:
                budget.report(self._progress(number, mean))
        return self._end_epoch(number, mean, losses)

    def _progress(self, number: int, loss: float) -> str:
        filled = round(_BAR_WIDTH * self._updates / self.plan.updates)
        text = f"{'█' * filled:░<{_BAR_WIDTH}} epoch {number}/{self.plan.epochs}  loss {loss:.4f}"
        held_out = self._history[-1].validation_loss if self._history else None
        return text if held_out is None else f"{text}  held out {held_out:.4f}"

    def _end_epoch(self, number: int, mean: float, losses: list[float]) -> Status | None:
        """Record an epoch, keep its parameters if they are the best, and say whether to stop."""
        if self._has_diverged(losses):
            return "diverged"
        held_out_loss = None
        if len(self.held_out):
            held_out_loss = self._parallel.mean_loss(self.held_out)
        epoch = Epoch(number, mean, held_out_loss)
        self._history.append(epoch)
        if self._kept is None or not _held_out_loss(self._kept) < _held_out_loss(epoch):
            self._kept, self._best = epoch, self.parameters.copy()
        if not any(losses):
            return "converged"
        return "stopped-early" if number - self._kept.number >= self.plan.patience else None

    def _has_diverged(self, losses: list[float]) -> bool:
        """Whether the parameters overflow, or the loss is typically far above where it began."""
        if self._first_loss is None:
            self._first_loss = losses[0]
        # The epoch's last update has not been tried on any example yet.
        latest = mean_loss(self.objective, self.parameters, self.training[:32])
        finite = math.isfinite(latest) and np.isfinite(self.parameters.vector).all()
        return not finite or median([*losses, latest]) > 20 * max(self._first_loss, 1)


def _held_out_loss(epoch: Epoch) -> float:
    loss = epoch.validation_loss
    return math.inf if loss is None or math.isnan(loss) else loss
