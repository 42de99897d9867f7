"""The distribution of the next symbol after a prefix, and the trace of a string: that after every prefix.

Result: a symbol's probability is its prefix mass over that of the prefix so far, which must be finite.
Method: as in `score`, the model's checked doubles come first and the ladder of precision follows.
Cost: one run along the string on each rung that is tried.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from rnnwa import limits
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError, quoted
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW, LanguageModel, Stepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.precision import SinglePrecisionError, TooSlowError
from rnnwa.numeric.weight import Weight
from rnnwa.numeric.wide import Weights

Pieces = Iterable[Indices]
"""A string, a few symbols at a time."""

_PIECE = 4096


def next_probabilities(model: LanguageModel, prefix: Indices, budget: Budget | None = None) -> Weights:
    """The probability of each symbol after a prefix, and last of stopping."""
    budget = budget or Budget()

    def compute(stepper: Stepper[Any], pieces: Pieces) -> WeightArray:
        model.prepare_masses(stepper.arithmetic, budget)
        return stepper.probabilities(reduce(stepper.run, pieces, stepper.start()))[0]

    probabilities = checked_values(model, model.checked_steppers("probabilities"), compute, prefix, budget)
    if not probabilities.wide.mantissa.any():
        text = quoted(model.alphabet.join(prefix))
        raise InputError(
            f"the strings that begin with {text} have a total weight of 0, so nothing comes next"
        )
    return probabilities


@dataclass(frozen=True)
class Step:
    symbol: str
    """What was just read. At the first step that is the marker."""
    state: Mapping[str, Weight]
    """Every neuron of a network, or an automaton's states with their forward weights, unless those are 0."""
    next: dict[str, Weight]
    """The probabilities other than 0, with stopping last. A model whose mass diverges has none."""


def trace(model: LanguageModel, string: Indices, budget: Budget | None = None) -> list[Step]:
    """One step for each prefix, from the empty one to the whole string."""
    budget, names = budget or Budget(), [*model.alphabet.symbols, model.end_marker]
    check_trace_size((len(string) + 1) * len(names))
    read = [names[-1], *(names[symbol] for symbol in string)]
    steps = [Step(*pair, {}) for pair in zip(read, model.states_along(string, budget), strict=True)]

    def compute(stepper: Stepper[Any], pieces: Pieces) -> WeightArray:
        model.prepare_masses(stepper.arithmetic, budget)
        rows = [stepper.probabilities(state)[0] for state in prefix_states(stepper, pieces)]
        return stepper.arithmetic.concatenate(rows)

    try:
        table = checked_values(model, model.checked_steppers("probabilities"), compute, string, budget)
    except (TooSlowError, SinglePrecisionError):
        raise
    except InputError:  # the prefix masses are not finite, unless the time for finding them ran out
        budget.check()
        return steps
    for place in np.flatnonzero(table.wide.mantissa).tolist():
        steps[place // len(names)].next[names[place % len(names)]] = table[place]
    return steps


def check_trace_size(numbers: int) -> None:
    if numbers > limits.TRACE_NUMBERS:
        raise LimitError(
            f"this trace would have more than the limit of {limits.TRACE_NUMBERS:,} numbers; "
            "trace a shorter string, or ask `rnnwa next` about one prefix"
        )


def prefix_states(stepper: Stepper[Any], pieces: Pieces) -> Iterator[Any]:
    """The state after each prefix of a string, from the empty one on."""
    yield (state := stepper.start())
    for piece in pieces:
        for symbol in piece[:, None]:
            yield (state := stepper.extend(state, FIRST_ROW, symbol))


def checked_values(
    model: LanguageModel,
    steppers: Iterable[Stepper[Any]],
    compute: Callable[[Stepper[Any], Pieces], WeightArray],
    string: Indices,
    budget: Budget,
    error: float = 0,
) -> Weights:
    """The vector that `compute` gives for a string, on the first checked stepper or rung that gets it right.

    Right means to a small relative error, or else within the absolute `error`.
    """
    with np.errstate(all="ignore"):
        for stepper in steppers:
            assert isinstance(stepper.arithmetic, Doubles)
            values = stepper.arithmetic.checked(compute(stepper, _pieces(string, budget)), len(string), error)
            if np.isfinite(values.mantissa).all():
                return Weights(values)
    if model.basis == "floating-point":
        raise SinglePrecisionError
    from rnnwa.algorithms.exact import precise_values

    return Weights.of(precise_values(model, compute, string, budget, error))


def _pieces(string: Indices, budget: Budget) -> Pieces:
    for first in range(0, len(string), _PIECE):
        budget.check()
        yield string[first : first + _PIECE]
