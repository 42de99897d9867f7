"""All that `distance` reports, within one budget."""

from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import MAX_EMAX, MIN_EMIN, ROUND_FLOOR, Context, Decimal

from rnnwa.algorithms.consistency import total_mass
from rnnwa.algorithms.distance.divergence import Divergence, divergence
from rnnwa.algorithms.distance.largest import DIGITS, largest_difference
from rnnwa.algorithms.distance.variation import Bounds, total_variation
from rnnwa.algorithms.union import Pair
from rnnwa.automata import operations
from rnnwa.automata.algebra.linear import RationalTable, linear_form, with_rational_weights
from rnnwa.automata.comparison import _first_nonzero
from rnnwa.automata.model import Automaton
from rnnwa.budget import DEFAULT_SECONDS, Budget, OutOfTimeError
from rnnwa.errors import InputError, LimitError
from rnnwa.model import LanguageModel
from rnnwa.spec.writing import spec_text

_SMALL_DIFFERENCE = 256


@dataclass(frozen=True)
class Distance:
    lower: Decimal
    """On the largest difference in weight, like `upper`."""
    upper: Decimal | None
    """None if no finite bound is known."""
    witness: str | None
    """A string whose weights differ by at least `lower`. None if no string was found to differ."""
    total_variation: Bounds
    kl_divergence: Divergence | None
    """A sampled estimate. None if the models are no distributions, or time ran out."""


NOTHING_PROVED = Distance(Decimal(0), None, None, Bounds(Decimal(0), None), None)


def distance(
    first: LanguageModel, second: LanguageModel, budget: Budget, samples: int, seed: int
) -> Distance:
    if samples < 0:
        raise InputError("the number of samples cannot be negative")
    pair, difference, known, equal = Pair.of(first, second), None, None, _same_spec(first, second)
    with suppress(OutOfTimeError, LimitError):
        exactly = _portion(budget, 0.2)
        if not equal and (difference := _difference(pair, exactly)):
            known = _first_nonzero(difference, exactly).witness
            equal = known is None
    if equal:
        return Distance(Decimal(0), Decimal(0), None, Bounds(Decimal(0), Decimal(0)), None)
    small = difference if difference and difference.size <= _SMALL_DIFFERENCE else None
    largest = largest_difference(pair, small, known, budget.portion(budget.remaining / 2))
    half = Context(DIGITS, ROUND_FLOOR, MIN_EMIN, MAX_EMAX).divide(largest.lower, 2)
    result = Distance(largest.lower, largest.upper, largest.witness, Bounds(half, None), None)
    budget.publish(result)
    budget.report("summing the weights")
    masses = [total_mass(model, _portion(budget, 0.1)) for model in pair.models]
    budget.report("sampling")
    result = replace(result, kl_divergence=divergence(pair, masses, samples, seed, _portion(budget, 0.5)))
    budget.publish(result)
    variation = total_variation(pair, masses, budget)
    return replace(result, total_variation=replace(variation, lower=max(variation.lower, half)))


def _portion(budget: Budget, share: float) -> Budget:
    return budget.portion(share * min(budget.remaining, 10 * DEFAULT_SECONDS))


def _same_spec(first: LanguageModel, second: LanguageModel) -> bool:
    """No search can prove that a network is at distance 0 from itself, but reading it does."""
    if first.alphabet != second.alphabet or first.spec.kind != second.spec.kind:
        return False
    one, other = (spec_text(replace(model.spec, name="", description="")) for model in (first, second))
    return one == other


def _difference(pair: Pair, budget: Budget) -> RationalTable | None:
    """The first minus the second as one automaton, if both have rational weights."""
    forms = [with_rational_weights(model) if isinstance(model, Automaton) else None for model in pair.models]
    if forms[0] is None or forms[1] is None:
        return None
    return operations.difference(
        linear_form(forms[0], budget, pair.alphabet), linear_form(forms[1], budget, pair.alphabet)
    )
