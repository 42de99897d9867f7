"""The search for the best strings in the Python API."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from rnnwa import limits
from rnnwa.algorithms.search.best import best_strings
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.algorithms.search.results import STOPPED, BestStrings, Rival
from rnnwa.automata.best_path import BestPaths
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel
from rnnwa.spec.expressions import parse_fraction

_EXACT_SHARE = 0.7
"""The most of the time that the exact search takes, when inexact ones follow it."""


def stopped_at_once(model: LanguageModel, prefix: str, has_threshold: bool) -> BestStrings:
    """The result of a search that was stopped before it knew anything."""
    text = model.alphabet.join(model.alphabet.parse(prefix))
    return BestStrings(
        "unproved", [], None, False, 0, "unknown" if has_threshold else None, reason=STOPPED, prefix=text
    )


def search(
    model: LanguageModel,
    budget: Budget,
    *,
    top: int,
    min_len: int,
    max_len: int | None,
    prefix: str,
    threshold: str | float | Decimal | Fraction | None,
    best_path: bool,
    beam: int | None,
) -> BestStrings:
    """What `best-string` does. With a `beam`, the inexact searches are run beside it."""
    scope = Scope.checked(model.alphabet.parse(prefix), min_len, max_len)
    bar = None if threshold is None else parse_fraction(threshold)
    try:
        searched = BestPaths.of(model, budget) if best_path else model
    except OutOfTimeError:
        return stopped_at_once(model, prefix, threshold is not None)
    if beam is None:
        return best_strings(searched, scope, budget, top, bar)
    from rnnwa.algorithms.search.compare import OUT_OF_TIME, methods, rivals

    if not 1 <= beam <= limits.RESULTS:
        raise InputError(f"--beam must be from 1 to {limits.RESULTS:,}")
    best = best_strings(searched, scope, budget.portion(budget.remaining * _EXACT_SHARE), top, bar)
    late = [Rival(method, None, None, OUT_OF_TIME) for method in methods(model, beam)]
    budget.publish(replace(best, rivals=late))
    others = rivals(model, scope, beam, budget)
    budget.finish()
    return replace(best, rivals=others)
