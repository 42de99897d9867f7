"""The default weights of strings, and the perplexity of a corpus.

Result: each weight to a relative error of about `doubles.TOLERANCE`, or a `LimitError`.
Method: the model's checked steppers in doubles take the strings in turn, each those that the one before
could not vouch for. What is left goes up the ladder of precision in `exact`.
Cost: one to five runs in doubles for nearly every string.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rnnwa.algorithms.forward import forward_on_threads
from rnnwa.alphabet import Strings
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.precision import SinglePrecisionError
from rnnwa.numeric.weight import Weight
from rnnwa.numeric.wide import Weights, Wide


def weigh(model: LanguageModel, strings: Strings, budget: Budget | None = None) -> Weights:
    """A string with an `UNKNOWN` symbol weighs 0. This raises `OutOfTimeError` if the budget is spent."""
    budget = budget or Budget()
    values, pending = Wide.zeros(len(strings)), strings.known()
    with np.errstate(all="ignore"):
        steppers = iter(model.checked_steppers("weights"))
        while len(pending) and (stepper := next(steppers, None)):
            assert isinstance(stepper.arithmetic, Doubles)
            batch = strings if len(pending) == len(strings) else strings.take(pending)
            weights = forward_on_threads(stepper, batch, budget, model.step_work)
            values[pending] = stepper.arithmetic.checked(weights, batch.lengths)
            pending = pending[~np.isfinite(values.mantissa[pending])]
    if not len(pending):
        return Weights(values)
    if model.basis == "floating-point":
        raise SinglePrecisionError
    from rnnwa.algorithms.exact import precise_weights

    precise = precise_weights(model, strings.take(pending), budget)
    values[pending] = Wide.from_weights(precise)
    return Weights(values, dict(zip(pending.tolist(), precise, strict=True)))


@dataclass(frozen=True)
class Perplexity:
    """The perplexity is exp(-log weight / symbols), where the end of each string counts as a symbol."""

    strings: int
    symbols: int
    """This counts the end markers too."""
    weight: Weight
    """The product of the weights of the strings."""
    impossible: int
    """How many strings weigh 0. One is enough to make the perplexity infinite."""
    negative: int
    """How many strings weigh less than 0. They count by their absolute values."""

    @property
    def log_weight(self) -> float:
        return self.weight.log

    @property
    def bits_per_symbol(self) -> float:
        return -self.log_weight / self.symbols / math.log(2) + 0.0

    @property
    def perplexity(self) -> Weight | float:
        """A float where one can hold it."""
        if not self.weight:
            return math.inf
        whole, rest = divmod(-self.weight.exponent, self.symbols)
        root = Weight.of(2 ** ((rest - math.log2(self.weight.mantissa)) / self.symbols), whole)
        return float(root) if abs(root.exponent) < 1000 else root


def corpus_perplexity(
    model: LanguageModel, batches: Iterable[Strings], budget: Budget | None = None
) -> Perplexity:
    """This takes memory for one batch at a time."""
    strings = symbols = impossible = negative = exponent = 0
    bits = 0.0
    for batch in batches:
        weights = weigh(model, batch, budget)
        mantissas = weights.wide.mantissa
        strings, symbols = strings + len(batch), symbols + len(batch) + len(batch.symbols)
        impossible += int((mantissas == 0).sum())
        negative += int((mantissas < 0).sum())
        exponent += weights.total_exponent()
        bits += float(np.log2(np.abs(mantissas[mantissas != 0])).sum())
    if not strings:
        raise InputError("the corpus has no strings; give one on each line")
    product = Weight.of(0 if impossible else 2 ** (bits % 1), exponent + math.floor(bits))
    return Perplexity(strings, symbols, product, impossible, negative)
