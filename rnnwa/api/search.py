"""The strings that weigh most."""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import rnnwa
from rnnwa import limits
from rnnwa.alphabet import Text
from rnnwa.api.boundary import Timeout, within
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.errors import InputError
from rnnwa.spec.expressions import parse_fraction

DEFAULT_BEAM = 5


def best_strings(
    model: rnnwa.Model,
    top: int = 1,
    *,
    min_len: int = 0,
    max_len: int | None = None,
    prefix: Text = "",
    threshold: str | float | Decimal | Fraction | None = None,
    best_path: bool = False,
    compare: bool = False,
    beam: int = DEFAULT_BEAM,
    timeout: Timeout = DEFAULT_SECONDS,
) -> rnnwa.BestStrings:
    """The `top` heaviest strings. The result's `status` says whether they are proved to be.

    With `compare`, its `rivals` hold what greedy search, a beam of width `beam` and the best path return.
    """
    from rnnwa.algorithms.search.best import best_strings
    from rnnwa.algorithms.search.bounds import Scope
    from rnnwa.algorithms.search.results import STOPPED, BestStrings

    core, start = model.core, model.core.alphabet.parse(prefix)
    scope = Scope.checked(start, min_len, max_len)
    least = None if threshold is None else parse_fraction(threshold)
    if compare and not 1 <= beam <= limits.RESULTS:
        raise InputError(f"--beam must be from 1 to {limits.RESULTS:,}")

    def search(budget: Budget) -> BestStrings:
        searched = core.best_paths(budget) if best_path else core
        if not compare:
            return best_strings(searched, scope, budget, top, least)
        from rnnwa.algorithms.search.baselines import with_baselines

        return with_baselines(core, searched, scope, budget, top, least, beam)

    nothing = BestStrings("unproved", [], None, False, 0, reason=STOPPED, prefix=core.alphabet.join(start))
    return within(timeout, search, nothing if least is None else replace(nothing, answer="unknown"))
