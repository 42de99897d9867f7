"""A power of a weight, times a bonus, in each arithmetic."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from rnnwa.indices import Indices
from rnnwa.model import LanguageModel
from rnnwa.numeric.arithmetic import Arithmetic, ObjectArithmetic, WeightArray, each
from rnnwa.numeric.formal import Formal
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Numbers, object_array
from rnnwa.numeric.rounding import above, below
from rnnwa.numeric.wide import Wide

_EXACT_POWER = 64
"""A rational weight stays exact under a whole power up to this one."""


def own_arithmetic(model: LanguageModel, arithmetic: Arithmetic) -> Arithmetic:
    """The arithmetic for one of two models, each of which keeps its numbers exact in its own way."""
    if isinstance(arithmetic, Formal):
        return arithmetic.sibling()
    if isinstance(arithmetic, ObjectArithmetic):
        from rnnwa.numeric.balls import Rationals

        return model.exact_arithmetic(arithmetic.bits) if isinstance(arithmetic, Rationals) else arithmetic
    return arithmetic


@dataclass(frozen=True)
class Power:
    """A map from weights in their `own_arithmetic` to their powers in the product's arithmetic.

    A negative weight needs a scale of 1.
    """

    scale: Fraction
    bonus: Fraction
    source: Arithmetic
    target: Arithmetic

    def of(self, weights: WeightArray, lengths: Indices) -> WeightArray:
        """weight^scale * e^(bonus * length)"""
        raised = self.raised(weights)
        if not self.bonus:
            return raised
        counts, places = np.unique(lengths, return_inverse=True)
        costs = Numbers(object_array([-self.bonus * count for count in counts.tolist()]))
        return raised * self.target.weights(costs, "neglog")[places]

    def raised(self, weights: WeightArray) -> WeightArray:
        source, target, scale = self.source, self.target, float(self.scale)
        if isinstance(source, Formal) and isinstance(target, Formal):
            return each(lambda weight: target.adopted(weight, source, self.scale), weights)
        if self.scale == 1:
            return weights
        if isinstance(weights, LogBounds):
            return LogBounds(below(weights.lower * scale, 1e-300), above(weights.upper * scale, 1e-300))
        if isinstance(weights, Wide):
            zero = weights.mantissa == 0
            powers = Wide.exp2(np.where(zero, 0, weights.log()) * (scale * math.log2(math.e)))
            return Wide.of(np.where(zero, 0, powers.mantissa), powers.exponent)
        return each(self._enclosed, weights)

    def _enclosed(self, weight: Any) -> Any:
        from flint import arb, fmpq

        if self.scale.denominator == 1 and self.scale <= _EXACT_POWER:
            return weight ** int(self.scale)
        return arb(0) if weight == 0 else arb(weight) ** arb(fmpq(*self.scale.as_integer_ratio()))
