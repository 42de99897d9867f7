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
from rnnwa.alphabet import UNKNOWN, Strings
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import distinct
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
    unknown: int = 0
    """How many symbols were unknown. The token `<unk>` counts, if it is the substitute."""
    known_weight: Weight | None = None
    """The product without the steps on unknown symbols, or None if the model gives those no weight."""

    @property
    def log_weight(self) -> float:
        return self.weight.log

    @property
    def bits_per_symbol(self) -> float:
        return -self.log_weight / self.symbols / math.log(2) + 0.0

    @property
    def perplexity(self) -> Weight | float:
        """A float where one can hold it."""
        return _inverse_root(self.weight, self.symbols)

    @property
    def known_perplexity(self) -> Weight | float | None:
        """The perplexity over the known symbols and the ends, which KenLM calls "excluding OOVs"."""
        if self.known_weight is None:
            return None
        return _inverse_root(self.known_weight, self.symbols - self.unknown)


def _inverse_root(weight: Weight, degree: int) -> Weight | float:
    if not weight:
        return math.inf
    whole, rest = divmod(-weight.exponent, degree)
    root = Weight.of(2 ** ((rest - math.log2(weight.mantissa)) / degree), whole)
    return float(root) if abs(root.exponent) < 1000 else root


@dataclass
class _Product:
    """A product of the absolute values of many weights, which neither underflows nor loses digits."""

    exponent: int = 0
    bits: float = 0.0
    zeros: int = 0

    def include(self, weights: Weights, power: int = 1) -> None:
        mantissas = weights.wide.mantissa
        self.zeros += int((mantissas == 0).sum())
        self.exponent += power * weights.total_exponent()
        self.bits += power * float(np.log2(np.abs(mantissas[mantissas != 0])).sum())

    @property
    def weight(self) -> Weight:
        return Weight.of(0 if self.zeros else 2 ** (self.bits % 1), self.exponent + math.floor(self.bits))


def corpus_perplexity(
    model: LanguageModel,
    batches: Iterable[Strings],
    budget: Budget | None = None,
    substitute: int | None = None,
) -> Perplexity:
    """An `UNKNOWN` symbol is read as the `substitute`, if there is one. One batch is held at a time."""
    budget = budget or Budget()
    strings = symbols = negative = unknown = 0
    total, known, has_known, steps = _Product(), _Product(), True, None
    for batch in batches:
        unknown_places = np.flatnonzero(batch.symbols == UNKNOWN)
        weights = weigh(model, batch if substitute is None else _filled(batch, substitute), budget)
        strings, symbols = strings + len(batch), symbols + len(batch) + len(batch.symbols)
        negative += int((weights.wide.mantissa < 0).sum())
        unknown += len(unknown_places)
        total.include(weights)
        known.include(weights)
        if not len(unknown_places):
            continue
        holders = distinct(batch.holders(unknown_places))
        has_known = has_known and bool(weights.wide.mantissa[holders].all())
        if has_known and substitute is not None:
            from rnnwa.algorithms.unknown_symbols import UnknownSteps

            steps = steps or UnknownSteps(model, substitute, budget)
            try:
                known.include(weigh(steps, _filled(batch.take(holders), len(model.alphabet)), budget), -1)
            except (LimitError, SinglePrecisionError):
                raise
            except InputError:  # the prefix masses are not finite, so a step has no probability
                budget.check()
                has_known = False
    if not strings:
        raise InputError("the corpus has no strings; give one on each line")
    has_known = has_known and known.zeros == total.zeros
    return Perplexity(
        strings, symbols, total.weight, total.zeros, negative, unknown, known.weight if has_known else None
    )


def _filled(strings: Strings, symbol: int) -> Strings:
    return Strings(np.where(strings.symbols == UNKNOWN, symbol, strings.symbols), strings.offsets)
