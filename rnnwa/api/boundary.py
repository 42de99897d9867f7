"""What the public functions share: their time limits, and their checks of the kind of a model."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import rnnwa
from rnnwa import supervision
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import InputError, LimitError

if TYPE_CHECKING:
    from rnnwa.automata.model import Automaton
    from rnnwa.recurrent.model import Network
    from rnnwa.spec.records import Spec

Result = TypeVar("Result")
Kind = TypeVar("Kind")

Timeout = float | Budget | None
"""Seconds, None for no limit, or a budget, through which the caller sees progress and can stop the work."""


def budget_of(timeout: Timeout) -> Budget:
    if isinstance(timeout, Budget):
        return timeout
    if timeout is not None and not timeout >= 0:  # NaN too
        raise InputError(f"--timeout must be at least 0 seconds, but is {timeout}")
    return Budget(timeout)


def within(timeout: Timeout, work: Callable[[Budget], Result], fallback: Result | BaseException) -> Result:
    """The result of `work`. `fallback` is returned, or raised, if the work is stopped before it has one."""
    budget = budget_of(timeout)
    try:
        if isinstance(budget, supervision.SupervisedBudget):
            return supervision.supervise(work, budget, fallback)
        return supervision.offering(fallback, work, budget)
    except OutOfTimeError:
        if isinstance(fallback, BaseException):
            raise fallback from None
        return fallback


def stopped_before(event: str) -> LimitError:
    """The error for stopped work that has no partial result to give."""
    return LimitError(f"the work was stopped before {event}; a longer `--timeout` allows more time")


def automaton_of(model: rnnwa.Model, job: str, advice: str = "`rnnwa extract` learns one") -> Automaton:
    from rnnwa.automata.model import Automaton

    return _require(model, Automaton, f"{job} needs an automaton (`kind: wfa`)", advice)


def network_of(model: rnnwa.Model, job: str, advice: str) -> Network:
    from rnnwa.recurrent.model import Network

    return _require(model, Network, f"{job} needs a recurrent network (`kind: rnn`)", advice)


def _require(model: rnnwa.Model, kind: type[Kind], need: str, advice: str) -> Kind:
    if not isinstance(model.core, kind):
        found = {"wfa": "an automaton", "rnn": "a network"}.get(model.kind, f"a {model.kind} model")
        raise InputError(f"{need}, but this is {found}; {advice}")
    return model.core


def spec_of(model: rnnwa.Model) -> Spec:
    """The record of a model as its author wrote it."""
    if model.core.spec is None:
        raise InputError(f"a {model.kind} model has no spec; `rnnwa.extract` learns an automaton from it")
    return model.core.spec
