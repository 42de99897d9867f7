"""The search for the best strings in the Python API."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from rnnwa.budget import Budget
from rnnwa.models.loading import LanguageModel
from rnnwa.search.best import best_strings
from rnnwa.search.best_path import BestPaths
from rnnwa.search.results import BestStrings
from rnnwa.search.tree import Scope
from rnnwa.spec.expressions import parse_fraction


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
    searched = BestPaths.of(model) if best_path else model
    if beam is None:
        return best_strings(searched, scope, budget, top, bar)
    from rnnwa.search.compare import rivals

    others = rivals(model, scope, beam, budget.portion(budget.remaining / 2))
    return replace(best_strings(searched, scope, budget, top, bar), rivals=others)
