"""The denominator of a posterior under `--times`: the product's mass on the strings with a prefix.

Result: that mass to the relative error of a weight, or a `LimitError`. Unless the first model knows a
quicker way, the strings are summed one by one. Those below a prefix weigh at most its mass in the first model
times the factor's bound, and a prefix is dropped once that is negligible beside the sum so far.
Cost: one step for each prefix, up to `_PREFIXES`.
"""

import numpy as np

from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.algorithms.search.incumbents import extended, one_prefix
from rnnwa.alphabet import String, Strings
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.weight import Weight
from rnnwa.products.model import Product

_PREFIXES = 200_000
_NEGLIGIBLE = -42.0
"""The logarithm of a share of the sum. All the prefixes together hold under 1e-12 of it at that share."""


def product_mass(model: Product, prefix: String, budget: Budget) -> Weight:
    if model.signed:
        raise InputError("the mass of a product with negative weights is not known")
    total, seen = Weight.of(0), 0
    with Doubles() as doubles, np.errstate(all="ignore"):
        if (known := model.first.product_mass(model, prefix, budget)) is not None:
            return known
        model.prepare_masses(doubles, budget)
        first, factor = model.first.stepper(doubles), model.factor.bounds(Scope.checked(prefix), budget)
        waiting = [(first.run(first.start(), np.array(prefix, np.int64)), factor.start(), one_prefix(prefix))]
        while waiting:
            state, bound, prefixes = waiting.pop(0)
            budget.spend(len(prefixes) * model.step_work)
            rows, symbols, masses, _ = first.children(state)
            logs = masses.log() + factor.upper(bound, rows, symbols, -np.inf)
            whole = prefixes[first.weight(state, np.arange(len(prefixes))).mantissa != 0]
            if len(whole):
                strings = Strings(whole.ravel().astype(np.int64), np.arange(len(whole) + 1) * whole.shape[1])
                total += weigh(model, strings, budget).wide.sum_runs(FIRST_ROW).weight(0)
            if (seen := seen + int((logs != -np.inf).sum())) > _PREFIXES:
                raise LimitError(f"the mass of this product is spread over more than {_PREFIXES:,} prefixes")
            kept = np.flatnonzero(~(logs <= total.log + _NEGLIGIBLE))
            for part in (kept[start : start + first.batch] for start in range(0, len(kept), first.batch)):
                step = rows[part], symbols[part]
                waiting.append(
                    (first.extend(state, *step), factor.extend(bound, *step), extended(prefixes, *step))
                )
    return total
