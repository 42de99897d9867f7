"""The update rules of gradient descent, and the schedules of its learning rate.

A rule takes the gradient g, its own running `state` (arrays shaped like g, zero at first and updated
in place) and the number t of this update, from 1. It returns a direction, and the parameters move by
minus the learning rate times that.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rnnwa.training.tape import Reals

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
