"""A whole training run, with any diagnostics before and after it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.training.descent import Descent, Plan
from rnnwa.training.diagnostics import Explanation, GradientReport, explain_first_update, gradient_report
from rnnwa.training.loop import Epoch, Status, Trainer
from rnnwa.training.objective import (
    Objective,
    Parameters,
)
from rnnwa.training.optimizers import RULES

if TYPE_CHECKING:
    from rnnwa.algorithms.consistency import Consistency

Trained = TypeVar("Trained")


@dataclass(frozen=True)
class Training(Generic[Trained]):
    """A trained model, and how it came about."""

    model: Trained
    status: Status
    plan: Plan
    history: list[Epoch]
    kept: Epoch | None
    """The epoch that the model comes from. None if it is the one that training began with."""
    notes: list[str] = field(default_factory=list)
    explanation: Explanation | None = None
    gradients_before: GradientReport | None = None
    gradients_after: GradientReport | None = None
    consistency: "Consistency | None" = None
    """The verdict, for a recurrent network whose state is not bounded."""


def run_training(
    objective: Objective,
    start: Parameters,
    descent: Descent,
    build: Callable[[Parameters], Trained],
    budget: Budget,
    explain: bool = False,
    gradients: bool = False,
) -> Training[Trained]:
    """Train from `start`; `build` makes the model from the parameters that are kept."""
    if not np.isfinite(start.vector).all():
        raise InputError(
            "the model has a weight beyond 3e38, which is too large to train in single precision"
        )
    with np.errstate(all="ignore"):  # the loop finds overflow by looking at the loss
        explanation = explain_first_update(objective, start, descent) if explain else None
        before = gradient_report(objective, start) if gradients else None
        trainer = Trainer(objective, start, descent)
        outcome = trainer.run(budget)
        after = gradient_report(objective, outcome.parameters) if gradients else None
        model = build(outcome.parameters)
    notes = [_advice(trainer.plan, outcome.kept)] if outcome.status == "diverged" else []
    return Training(
        model, outcome.status, trainer.plan, outcome.history, outcome.kept, notes, explanation, before, after
    )


def _advice(plan: Plan, kept: Epoch | None) -> str:
    rate = min(plan.learning_rate / 10, RULES[plan.optimizer].learning_rate)
    clip = " and --clip 1" if plan.clip > 1 else ""
    model = f"The model from epoch {kept.number}" if kept else "The initial model"
    return f"Training diverged: the loss blew up. {model} is kept. Try --learning-rate {rate:.2g}{clip}."
