"""The settings of gradient descent, their defaults, and the checks on the options of training."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from rnnwa import limits
from rnnwa.errors import InputError, LimitError, quoted, suggestion
from rnnwa.training.optimizers import RULES, SCHEDULES, Rule

FULL_BATCH = 0


@dataclass(frozen=True)
class Descent:
    """The settings of gradient descent. A setting left as None is chosen to suit the model and the data."""

    optimizer: str | None = None
    learning_rate: float | None = None
    schedule: str | None = None
    batch_size: int | None = None  # 1 for single examples, FULL_BATCH for all at once
    epochs: int | None = None
    clip: float | None = None  # the longest gradient allowed; 0 for no limit
    dropout: float = 0.0
    validation: float | None = None  # the share of the examples that is held out
    patience: int | None = None  # epochs with no better held-out loss before stopping
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("optimizer", self.optimizer, RULES)
        require_choice("schedule", self.schedule, SCHEDULES)
        for name in ("batch_size", "epochs", "clip", "seed"):
            require_range(name, getattr(self, name), 0)
        for name in ("dropout", "validation"):
            require_range(name, getattr(self, name), 0, below=1)
        require_range("patience", self.patience, 1)
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise InputError(f"--learning-rate must be above 0, not {self.learning_rate:g}")

    def with_defaults(self, **defaults: Any) -> "Descent":
        """These settings, with `defaults` in the place of those that were left open."""
        chosen = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self, **chosen)


@dataclass(frozen=True)
class Plan:
    """A `Descent` with nothing left open, for a known number of examples."""

    optimizer: str
    learning_rate: float
    schedule: str
    batch_size: int
    epochs: int
    clip: float
    dropout: float
    patience: int
    training_examples: int
    held_out_examples: int

    @property
    def updates(self) -> int:
        return self.epochs * math.ceil(self.training_examples / self.batch_size)


def plan(descent: Descent, examples: int, widest: int, enough_updates: int) -> Plan:
    """Settle what `descent` leaves open, for a model whose units sum at most `widest` inputs."""
    # A handful of held-out examples would say little, and a small data set needs them all.
    share = descent.validation if descent.validation is not None else 0.1 * (examples >= 200)
    held_out = min(math.ceil(share * examples), examples - 1)
    training = examples - held_out
    batch_size = 32 if descent.batch_size is None else descent.batch_size
    batch_size = training if batch_size == FULL_BATCH else min(batch_size, training)
    # Small data sets get more epochs, since what a model needs is enough updates.
    enough_epochs = min(max(10, enough_updates * batch_size // training), enough_updates // 2)
    epochs = enough_epochs if descent.epochs is None else descent.epochs
    optimizer = descent.optimizer or "adam"
    clip = descent.clip or math.inf
    return Plan(
        optimizer=optimizer,
        learning_rate=descent.learning_rate or _suitable_rate(RULES[optimizer], clip, widest),
        schedule=descent.schedule or "cosine",
        batch_size=batch_size,
        epochs=epochs,
        clip=clip,
        dropout=descent.dropout,
        patience=descent.patience or max(5, epochs // 5),
        training_examples=training,
        held_out_examples=held_out,
    )


def _suitable_rate(rule: Rule, clip: float, widest: int) -> float:
    rate = rule.learning_rate * (rule.clipped_gain if clip <= 1 else 1)
    return rate * min(2, math.sqrt(100 / widest))  # the same step moves a sum of many inputs further


def given(**options: Any) -> dict[str, Any]:
    """The options that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def refuse_with_start(options: Collection[str]) -> None:
    for name in options:
        raise InputError(
            f"{_option(name)} cannot be used with --from, because that spec already fixes it; leave it out"
        )


def require_choice(name: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{_option(name)} cannot be {quoted(value)}; {suggestion(value, choices)}")


def require_size(parameters: int) -> None:
    if parameters > limits.TRAINED_WEIGHTS:
        raise LimitError(
            f"this model would have {parameters:,} weights, and the limit is {limits.TRAINED_WEIGHTS:,}; "
            "use fewer units, layers or symbols"
        )


def require_range(name: str, value: float | None, least: float, below: float = math.inf) -> None:
    if value is not None and not least <= value < below:
        limit = "" if below == math.inf else f" and below {below}"
        raise InputError(f"{_option(name)} must be at least {least}{limit}, not {value:g}")


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
