"""The denominator of a posterior: the mass of all strings that begin with a prefix.

Result: that mass, to the relative error of a weight. Where runs may never end, it is the probability that a
run begins with the prefix, which counts those runs too.
Precondition: the model's `children` are its prefix masses, and not just bounds on them.
Cost: the model's prefix masses, and one run along the prefix.
"""

from functools import reduce
from math import prod
from typing import Any

import numpy as np

from rnnwa.algorithms.predict import Pieces, checked_values, prefix_states
from rnnwa.alphabet import String
from rnnwa.budget import Budget
from rnnwa.model import FIRST_ROW, LanguageModel, Stepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.weight import Weight


def prefix_mass(model: LanguageModel, prefix: String, budget: Budget) -> Weight:
    """The total weight of the strings that begin with a prefix. An infinite one is an `InputError`."""

    def factors(stepper: Stepper[Any], pieces: Pieces) -> WeightArray:
        steps = zip(prefix, prefix_states(stepper, pieces), strict=False)
        rows = [stepper.probabilities(state)[0][symbol : symbol + 1] for symbol, state in steps]
        return stepper.arithmetic.concatenate(rows)

    def total(stepper: Stepper[Any], pieces: Pieces) -> WeightArray:
        model.prepare_masses(stepper.arithmetic, budget)
        state = reduce(stepper.run, pieces, stepper.start())
        terms = [stepper.children(state).masses, stepper.weight(state, FIRST_ROW)]
        return stepper.arithmetic.sum_runs(stepper.arithmetic.concatenate(terms), FIRST_ROW)

    if model.may_leak and not prefix:
        return Weight.of(1)
    steppers, string = model.checked_steppers("probabilities"), np.array(prefix, np.int64)
    values = checked_values(model, steppers, factors if model.may_leak else total, string, budget)
    return prod(values, start=Weight.of(1))
