"""Questions about a set of strings: its total weight, and the place of a string in it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal

import rnnwa
from rnnwa.alphabet import String, Text
from rnnwa.api.boundary import Timeout, within
from rnnwa.api.products import Choices, event_of, restricted_to
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.errors import InputError, checking_options, naming_options
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Number
from rnnwa.numeric.rounding import DEFAULT_DIGITS, check_digits, round_down
from rnnwa.spec.expressions import parse_fraction

_MOST_SAMPLES = 1_000_000


def mass(
    model: rnnwa.Model,
    *,
    match: str | None = None,
    among: Choices | None = None,
    prefix: Text = "",
    min_len: int = 0,
    max_len: int | None = None,
    unknown: str | None = None,
    digits: int | None = None,
    gap: Number = 0,
    samples: int = 20_000,
    seed: int = 0,
    float32: bool = False,
    timeout: Timeout = DEFAULT_SECONDS,
) -> rnnwa.Mass:
    """The total weight of the strings within `match`, `among`, `prefix` and the length limits.

    For an automaton it is found by solving linear equations. For other models, the bounds tighten until they
    agree to `digits` digits (12 by default), are within `gap` of each other, or time runs out. Up to
    `samples` random runs then give an estimate.
    """
    from rnnwa.algorithms.mass import DIGITS, OUT_OF_TIME, Mass, event_mass
    from rnnwa.algorithms.search.bounds import Scope

    with checking_options():
        Scope.checked((), min_len, max_len)
        check_digits(DIGITS if digits is None else digits)
        if (width := round_down(parse_fraction(gap))) < 0 or not 0 <= samples <= _MOST_SAMPLES:
            raise InputError(f"--gap must be at least 0, and --samples from 0 to {_MOST_SAMPLES:,}")
    core = model._core(float32)
    scope = Scope.checked(_start(core, prefix, unknown), min_len, max_len)

    def add_up(budget: Budget) -> Mass:
        event = event_of(core, scope, budget, match, among, unknown)
        product = core if event.is_everything else restricted_to(core, event, budget)
        total = product.total_mass(budget.allowing(math.inf), digits or DEFAULT_DIGITS) if product else None
        if total is not None:
            return Mass.of_total(total, core, digits or DEFAULT_DIGITS)
        return event_mass(core, event, budget, digits or DIGITS, width, samples, seed)

    lower, upper = None if core.signed else Decimal(0), Decimal(1) if core.may_leak else None
    result = within(timeout, add_up, Mass(lower, upper, reason=OUT_OF_TIME, basis=core.basis))
    return replace(result, reason=naming_options(result.reason))


def rank(
    model: rnnwa.Model,
    strings: Iterable[Text],
    *,
    match: str | None = None,
    among: Choices | None = None,
    prefix: Text = "",
    min_len: int = 0,
    max_len: int | None = None,
    unknown: str | None = None,
    seed: int = 0,
    float32: bool = False,
    timeout: Timeout = DEFAULT_SECONDS,
) -> list[rnnwa.Rank]:
    """The place of each string, from 1, in the list that `best_strings` gives under the same options."""
    from rnnwa.algorithms.rank import Rank, ranks
    from rnnwa.algorithms.search.bounds import Scope
    from rnnwa.numeric.weight import Weight
    from rnnwa.products.model import Matches

    if isinstance(strings, str):
        raise InputError("`rank` takes a list of strings, so put a single string in a list")
    core, texts = model._core(float32), list(strings)
    scope = Scope.checked(_start(core, prefix, unknown), min_len, max_len)
    encoded = core.alphabet.encode(texts, unknown)
    known = encoded.known()

    def place(budget: Budget) -> list[Rank]:
        event = event_of(core, scope, budget, match, among, unknown)
        product = core
        if match is not None or among is not None:
            product = core.matching(event.pattern, budget) or Matches(core, event.pattern)
        return ranks(core, product, event, encoded.take(known), budget, seed)

    unsettled = [Rank("", None, 1, None, basis=core.basis)] * len(known)
    found = dict(zip(known.tolist(), within(timeout, place, unsettled), strict=True))
    absent = Rank("", Weight.of(0.0, 0), None, None, basis=core.basis)
    shown = (text if isinstance(text, str) else core.alphabet.separator.join(text) for text in texts)
    return [replace(found.get(number, absent), string=text) for number, text in enumerate(shown)]


def _start(model: LanguageModel, prefix: Text, unknown: str | None) -> String:
    """The symbols of the prefix. An unknown one is an error unless it has a substitute."""
    return model.alphabet.encode([prefix], None if unknown == "zero" else unknown)[0]
