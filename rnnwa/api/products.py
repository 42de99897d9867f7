"""The options that restrict a model to a set of strings, or multiply it by another model."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from os import PathLike as Path
from typing import TYPE_CHECKING, TypeAlias

from rnnwa import limits
from rnnwa.alphabet import Alphabet, Text, UnknownSymbolError
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError, Location, checking_options
from rnnwa.files import PathLike, display_name, read_lines
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Number
from rnnwa.spec.expressions import parse_fraction

if TYPE_CHECKING:
    from rnnwa.algorithms.events import Event
    from rnnwa.algorithms.search.bounds import Scope
    from rnnwa.products.pattern import Pattern

Choices: TypeAlias = PathLike | Iterable[Text]
"""A file with a string on each line, or the strings themselves."""


_last_pattern: list[tuple[object, Pattern]] = []
"""The documents of a stream often share an alphabet, and so can share the pattern that was last compiled."""


def product_of(
    model: LanguageModel,
    budget: Budget,
    *,
    match: str | None = None,
    among: Choices | None = None,
    times: LanguageModel | None = None,
    scale: Number | None = None,
    bonus: Number | None = None,
    unknown: str | None = None,
) -> LanguageModel:
    """The model under these options. With `times`, a substitute for `unknown` symbols is one of its own."""
    factor = _factor_of(times, scale, bonus)
    for_choices = "zero" if times is not None and unknown is not None else unknown
    if (
        pattern := pattern_of(model.alphabet, budget, match=match, among=among, unknown=for_choices)
    ) is not None:
        from rnnwa.products.model import Matches

        model = model.matching(pattern, budget) or Matches(model, pattern)
    return model if factor is None else _rescored(model, *factor, unknown)


@checking_options()
def _factor_of(
    times: LanguageModel | None, scale: Number | None, bonus: Number | None
) -> tuple[LanguageModel, Fraction, Fraction] | None:
    """The second model, its power and the bonus. A power of 0 gives a model of ones."""
    if times is None:
        if scale is not None or bonus is not None:
            raise InputError("--scale and --bonus apply to the model of --times, which is missing")
        return None
    power, gain = parse_fraction(1 if scale is None else scale), parse_fraction(bonus or 0)
    if not (power == 0 or Fraction(1, limits.FACTOR) <= power <= limits.FACTOR):
        raise LimitError(f"--scale must be 0, or from 1/{limits.FACTOR:,} to {limits.FACTOR:,}")
    if not (gain == 0 or Fraction(1, limits.FACTOR) <= abs(gain) <= limits.FACTOR):
        raise LimitError(f"--bonus must be 0, or from 1/{limits.FACTOR:,} to {limits.FACTOR:,} in size")
    if not len(times.alphabet):
        raise InputError("the model of --times has no symbols")
    if power == 0:
        return _all_ones(times.alphabet), Fraction(1), gain
    if times.signed:
        raise InputError(
            "the model of --times must have no negative weight; `rnnwa intersect` multiplies any two automata"
        )
    return times, power, gain


def _rescored(
    first: LanguageModel, second: LanguageModel, power: Fraction, gain: Fraction, unknown: str | None
) -> LanguageModel:
    from rnnwa.products.rescored import Rescored
    from rnnwa.products.rescoring import Rescoring
    from rnnwa.products.spelling import SpeltRescoring, is_spelt

    spelt = is_spelt(first.alphabet, second.alphabet)
    factor = (SpeltRescoring if spelt else Rescoring)(second, first.alphabet, power, gain, unknown)
    factor.check_symbols()
    return Rescored(first, factor)


def _all_ones(alphabet: Alphabet) -> LanguageModel:
    from rnnwa.automata.model import Automaton
    from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights

    loops, ends = Arcs.of([(0, label, 0, 1) for label in range(len(alphabet))]), StateWeights.of({0: 1})
    return Automaton(AutomatonSpec(alphabet, range(1), ends, loops, ends))


def pattern_of(
    alphabet: Alphabet,
    budget: Budget,
    *,
    match: str | None = None,
    among: Choices | None = None,
    unknown: str | None = None,
) -> Pattern | None:
    """The strings that both `match` and `among` allow, or None if neither is given."""
    if match is None and among is None:
        return None
    if not isinstance(match, str | None):
        raise InputError(f"--match must be the text of a regular expression, but is {match!r:.60}")
    file = display_name(among) if isinstance(among, str | Path) else None
    lines = read_lines(among) if isinstance(among, str | Path) else among
    choices = None if lines is None else [tuple(line) if isinstance(line, list) else line for line in lines]
    request = alphabet, match, choices, unknown
    for earlier, pattern in _last_pattern:
        if earlier == request:
            return pattern
    try:
        pattern = _compiled(*request, budget)
    except UnknownSymbolError as error:
        raise error.at(None if file is None else Location(file, error.string + 1)) from None
    _last_pattern[:] = [(request, pattern)]
    return pattern


def _compiled(
    alphabet: Alphabet, match: str | None, choices: list[Text] | None, unknown: str | None, budget: Budget
) -> Pattern:
    from rnnwa.products.pattern import of_choices, of_regex

    if choices is None:
        return of_regex(str(match), alphabet, budget)
    strings = alphabet.encode(choices, unknown)
    if len(strings.symbols) > limits.CHOICE_SYMBOLS:
        raise LimitError(f"the strings of --among are past the limit of {limits.CHOICE_SYMBOLS:,} symbols")
    strings = strings.take(strings.known())
    if match is not None:
        strings = strings.take(of_regex(match, alphabet, budget).matches(strings).nonzero()[0])
    return of_choices(strings, len(alphabet))


def event_of(
    model: LanguageModel,
    scope: Scope,
    budget: Budget,
    match: str | None = None,
    among: Choices | None = None,
    unknown: str | None = None,
) -> Event:
    """The strings in the scope that both `match` and `among` allow."""
    from rnnwa.algorithms.events import Event
    from rnnwa.algorithms.search.bounds import Scope
    from rnnwa.products.scopes import of_scope

    pattern = pattern_of(model.alphabet, budget, match=match, among=among, unknown=unknown)
    return Event(pattern or of_scope(Scope(), len(model.alphabet)), scope)


def restricted_to(model: LanguageModel, event: Event, budget: Budget) -> LanguageModel | None:
    """A model of the same kind that weighs only the event's strings, if the kind can make one that fits."""
    from rnnwa.algorithms.search.bounds import Scope
    from rnnwa.products.scopes import of_scope

    with suppress(LimitError):
        product = model.matching(event.pattern, budget)
        if product is None or event.scope == Scope():
            return product
        return product.matching(of_scope(event.scope, len(model.alphabet)), budget)
    return None
