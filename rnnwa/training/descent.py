"""Gradient descent: update rules, learning-rate schedules, and the settings that choose among them.

A rule takes the gradient g, its own running `state` (arrays shaped like g, zero at first and updated
in place) and the number t of this update, from 1. It returns a direction, and the parameters move by
minus the learning rate times that.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rnnwa import limits
from rnnwa.errors import InputError, LimitError, quoted, suggestion
from rnnwa.training.tape import Reals

# Update rules and schedules

MOMENTUM = 0.9
EPSILON = 1e-8


def sgd(gradient: Reals, state: Reals, t: int) -> Reals:
    """The direction is g itself."""
    return gradient


def momentum(gradient: Reals, state: Reals, t: int) -> Reals:
    """v, where v <- 0.9 v + g (Polyak 1964)."""
    velocity: Reals = state[0]
    velocity *= MOMENTUM
    velocity += gradient
    return velocity


def nesterov(gradient: Reals, state: Reals, t: int) -> Reals:
    """g + 0.9 v, where v <- 0.9 v + g. The parameters are the look-ahead point of Nesterov 1983."""
    return gradient + MOMENTUM * momentum(gradient, state, t)


def adagrad(gradient: Reals, state: Reals, t: int) -> Reals:
    """g / (sqrt(s) + eps), where s <- s + g^2 (Duchi, Hazan and Singer 2011)."""
    squares: Reals = state[0]
    squares += gradient * gradient
    return gradient / (np.sqrt(squares) + EPSILON)


def adadelta(gradient: Reals, state: Reals, t: int) -> Reals:
    """d = g sqrt(u + 1e-6) / sqrt(s + 1e-6), where s averages g^2 and u past d^2 (Zeiler 2012)."""
    squares, moves = state
    _average(squares, gradient * gradient, decay=0.95)
    direction: Reals = gradient * np.sqrt((moves + 1e-6) / (squares + 1e-6))
    _average(moves, direction * direction, decay=0.95)
    return direction


def rmsprop(gradient: Reals, state: Reals, t: int) -> Reals:
    """g / (sqrt(s) + eps), where s <- 0.9 s + 0.1 g^2 (Tieleman and Hinton 2012)."""
    squares: Reals = state[0]
    _average(squares, gradient * gradient, decay=0.9)
    return gradient / (np.sqrt(squares) + EPSILON)


def adam(gradient: Reals, state: Reals, t: int) -> Reals:
    """m' / (sqrt(s') + eps), where m averages g and s averages g^2 (Kingma and Ba 2015).

    m' = m / (1 - 0.9^t) and s' = s / (1 - 0.999^t) make up for starting at zero. The state is m / 0.1 and
    s / 0.001, which take fewer operations to update.
    """
    velocity, squares = momentum(gradient, state, t), state[1]
    direction: Reals = np.square(gradient)
    squares *= 0.999
    squares += direction
    correction = math.sqrt((1 - 0.999**t) / 0.001)
    np.sqrt(squares, out=direction)
    direction += EPSILON * correction
    np.divide(velocity, direction, out=direction)
    direction *= correction * 0.1 / (1 - 0.9**t)
    return direction


def _average(mean: Reals, value: Reals, decay: float) -> None:
    mean *= decay
    mean += (1 - decay) * value


@dataclass(frozen=True)
class Rule:
    direction: Callable[[Reals, Reals, int], Reals]
    state_arrays: int
    learning_rate: float
    """The rate that the rule gets by default."""
    clipped_gain: float = 1.0
    """The factor by which the default rate grows once gradients are clipped to length 1."""


RULES = {
    "sgd": Rule(sgd, 0, 0.05, clipped_gain=30),
    "momentum": Rule(momentum, 1, 0.01, clipped_gain=30),
    "nesterov": Rule(nesterov, 1, 0.01, clipped_gain=30),
    "adagrad": Rule(adagrad, 1, 0.05),
    "adadelta": Rule(adadelta, 2, 1.0),
    "rmsprop": Rule(rmsprop, 1, 0.005),
    "adam": Rule(adam, 2, 0.005),
}

# The share of the learning rate to use, given the share of the run that is done.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "exponential": lambda done: 0.01**done,
    "step": lambda done: 0.1 ** int(3 * done),
}


_BLOCK = 1 << 15
"""A rule passes over its arrays many times, so it gets them in blocks that fit the cache."""


class Optimizer:
    """Moves one vector of parameters, in place, by a rule."""

    def __init__(self, rule: Rule, parameters: Reals) -> None:
        self._rule = rule
        self._parameters = parameters
        self._state = np.zeros((rule.state_arrays, len(parameters)), parameters.dtype)
        self.updates = 0

    def update(self, gradient: Reals, learning_rate: float, factor: float = 1.0) -> None:
        """Take the step for `factor` times the gradient."""
        self.updates += 1
        for start in range(0, len(gradient), _BLOCK):
            block = slice(start, start + _BLOCK)
            part = gradient[block] if factor == 1 else factor * gradient[block]
            direction = self._rule.direction(part, self._state[:, block], self.updates)
            self._parameters[block] -= learning_rate * direction


# Settings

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
