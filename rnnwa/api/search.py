"""The strings that weigh most: for one prefix, as they are proved, or for each of many prompts."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import rnnwa
from rnnwa import limits
from rnnwa.alphabet import UNKNOWN, Strings, Text, symbols_of
from rnnwa.api.boundary import Timeout, budget_of, stopped_before, within
from rnnwa.api.products import Choices, product_of
from rnnwa.budget import DEFAULT_SECONDS, Budget, OutOfTimeError
from rnnwa.errors import InputError, LimitError, Location, checking_options
from rnnwa.files import PathLike, display_name, stream_lines
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Number
from rnnwa.numeric.weight import Weight
from rnnwa.spec.expressions import parse_fraction
from rnnwa.supervision import Start

if TYPE_CHECKING:
    from rnnwa.algorithms.search.bounds import Scope
    from rnnwa.algorithms.search.results import Symbols

DEFAULT_BEAM = 5

Top = int | Literal["all"]

_ONE = Weight.of(1)
_MOST_PENALTY = 10
_TREE_SECONDS = 1.0
"""The time to parse the results of a search that was stopped."""
_POSTERIOR_SHARE = 0.5
"""The most of the time limit that the denominator of the posteriors takes."""


def best_strings(
    model: rnnwa.Model,
    top: Top = 1,
    *,
    prefix: Text = "",
    min_len: int = 0,
    max_len: int | None = None,
    min_new: int = 0,
    max_new: int | None = None,
    threshold: Number | None = None,
    match: str | None = None,
    among: Choices | None = None,
    times: rnnwa.Model | PathLike | None = None,
    scale: Number | None = None,
    bonus: Number | None = None,
    unknown: str | None = None,
    best_path: bool = False,
    posterior: bool = False,
    float32: bool = False,
    compare: bool = False,
    beam: int | Sequence[int] | None = None,
    length_penalty: float | None = None,
    timeout: Timeout = DEFAULT_SECONDS,
    on_proved: Callable[[rnnwa.ResultColumns], None] | None = None,
) -> rnnwa.BestStrings:
    """The `top` heaviest strings. The result's `status` says whether they are proved to be.

    With `compare`, its `rivals` hold what greedy search, a beam of each width in `beam` and the best path
    return. `on_proved` is called with each stretch of results as soon as it is proved.
    """
    options = {name: value for name, value in locals().items() if name in _Search.__annotations__}
    return _Search(**options).answer(prefix, timeout, on_proved)


def stream_best_strings(
    model: rnnwa.Model,
    top: Top = limits.RESULTS,
    *,
    prefix: Text = "",
    timeout: Timeout = None,
    **options: Any,
) -> Iterator[rnnwa.Found]:
    """The heaviest strings in order, each as soon as it is proved. The options are those of `best_strings`.

    The search goes only a little further than it is read. If it ends without a proof, `LimitError` is raised.
    """
    search, budget = _Search(model, top, **options), budget_of(timeout)
    scope = search.scope(prefix)

    def results() -> Iterator[rnnwa.Found]:
        given, best = 0, search.nothing(scope)
        with suppress(OutOfTimeError):
            for best in search.rounds(scope, budget):
                yield from best.columns[given : best.proved_results]
                given = best.proved_results
        if best.status == "unproved":
            raise LimitError(f"{given:,} results are proved, and no more: {best.reason}")

    return results()


def best_completions(
    model: rnnwa.Model,
    file: PathLike | Iterable[Text],
    top: Top = 1,
    *,
    jobs: int | None = None,
    timeout: float | None = DEFAULT_SECONDS,
    total_timeout: Timeout = None,
    **options: Any,
) -> Iterator[rnnwa.Answer[rnnwa.BestStrings]]:
    """`best_strings` with each line of a file, or each of some prompts, as prefix: in order, on all cores.

    `timeout` is for each prompt. If `total_timeout` runs out, the stream of answers ends early.
    """
    from rnnwa.algorithms.score import weigh
    from rnnwa.api.streams import answers

    search = _Search(model, top, **options)
    try:
        # Weighing one string loads what a model loads on first use, so that all the workers share it.
        weigh(search.prepare(ready := budget_of(timeout))[0], Strings.of([()]), ready)
    except OutOfTimeError:
        raise stopped_before("the model was ready to be searched") from None

    def job(prompt: Text, start: Start) -> rnnwa.BestStrings:
        return search.answer(prompt, start())

    return answers(job, _prompts(file), jobs, timeout, total_timeout)


def _prompts(source: PathLike | Iterable[Text]) -> Iterator[tuple[str, Location | None, Text]]:
    if isinstance(source, str | os.PathLike):
        for line, prompt in enumerate(chain.from_iterable(stream_lines(source)), 1):
            yield prompt, Location(display_name(source), line), prompt
    else:
        for text in source:
            yield text if isinstance(text, str) else " ".join(symbols_of(text)), None, text


@dataclass
class _Search:
    """The options of `best_strings` that do not depend on the prefix, and the models that they describe."""

    model: rnnwa.Model
    top: Top = 1
    min_len: int = 0
    max_len: int | None = None
    min_new: int = 0
    max_new: int | None = None
    threshold: Number | None = None
    match: str | None = None
    among: Choices | None = None
    times: rnnwa.Model | PathLike | None = None
    scale: Number | None = None
    bonus: Number | None = None
    unknown: str | None = None
    best_path: bool = False
    posterior: bool = False
    float32: bool = False
    compare: bool = False
    beam: int | Sequence[int] | None = None
    length_penalty: float | None = None

    def __post_init__(self) -> None:
        self._core = self.model._core(self.float32)
        times = rnnwa.load(self.times) if isinstance(self.times, str | os.PathLike) else self.times
        self._times = None if times is None else times._core(self.float32)
        self._least: Fraction | None = None if self.threshold is None else parse_fraction(self.threshold)
        self.compare |= self.beam is not None or self.length_penalty is not None
        beam = DEFAULT_BEAM if self.beam is None else self.beam
        self._widths = list(beam) if isinstance(beam, Iterable) else [beam]
        self._prepared: tuple[LanguageModel, LanguageModel] | None = None
        # With `times`, a substitute is one of that model's symbols, which this one may lack.
        own = times is None or self.unknown == "zero" or self.unknown in self._core.alphabet.index
        self._unknown = self.unknown if own else None
        self._check()
        if self._unknown is not None:
            self._core.alphabet.encode([], self._unknown)

    @checking_options()
    def _check(self) -> None:
        """Refuse what would be wrong with every model and prefix."""
        from rnnwa.algorithms.search.bounds import Scope

        Scope.checked((), self.min_len, self.max_len)
        if self.top == "all":
            if self.threshold is None:
                raise InputError("--top all needs --threshold, the least weight of the strings to list")
        elif not (isinstance(self.top, Integral) and 1 <= self.top <= limits.RESULTS):
            raise LimitError(f"--top must be from 1 to {limits.RESULTS:,}, or all")
        if not all(1 <= width <= limits.RESULTS for width in self._widths):
            raise InputError(f"--beam must be from 1 to {limits.RESULTS:,}")
        if not abs(self.length_penalty or 0) <= _MOST_PENALTY:  # NaN too
            raise InputError(f"--length-penalty must be from -{_MOST_PENALTY} to {_MOST_PENALTY}")
        if not 0 <= self.min_new <= limits.SEARCHED_LENGTH:
            raise LimitError(f"--min-new must be from 0 to {limits.SEARCHED_LENGTH:,}")
        if self.max_new is not None and self.max_new < self.min_new:
            raise InputError("no string fits: --max-new is below 0 or --min-new")

    def scope(self, prefix: Text) -> Scope:
        """Its prefix holds `UNKNOWN` if a symbol is outside the alphabet and `unknown` is "zero"."""
        from rnnwa.algorithms.search.bounds import Scope

        start = self._core.alphabet.encode([prefix], self._unknown)[0]
        scope = Scope.checked(start, self.min_len, self.max_len)
        ends = [
            end
            for end in (self.max_len, None if self.max_new is None else len(start) + self.max_new)
            if end is not None
        ]
        least, most = max(scope.min_len, len(start) + self.min_new), min(ends, default=None)
        if most is not None and most < least:
            raise InputError(
                f"no string fits: after a prefix of {len(start):,} symbols, "
                f"the limits ask for a length of at least {least:,} and at most {most:,}"
            )
        return Scope(start, least, most)

    def prepare(self, budget: Budget) -> tuple[LanguageModel, LanguageModel]:
        """The model under the pattern and the factor, and the same as it is searched."""
        if self._prepared is None:
            product = self._product(budget, match=self.match, among=self.among)
            self._prepared = product, product.best_paths(budget) if self.best_path else product
        return self._prepared

    def _product(self, budget: Budget, **pattern: Any) -> LanguageModel:
        factor: dict[str, Any] = {"times": self._times, "scale": self.scale, "bonus": self.bonus}
        return product_of(self._core, budget, unknown=self.unknown, **factor, **pattern)

    def nothing(self, scope: Scope) -> rnnwa.BestStrings:
        """What is known before the search has begun."""
        from rnnwa.algorithms.search.results import NO_RESULTS, STOPPED, BestStrings

        real = all(model is None or model.basis == "real" for model in (self._core, self._times))
        best = BestStrings("unproved", NO_RESULTS, None, False, 0, basis="real" if real else "floating-point")
        if UNKNOWN in scope.prefix:  # every string with this prefix weighs 0
            best = replace(
                best, status="proved" if real else "exhaustive", upper_bound=Decimal(0), all_lengths=True
            )
            if self._least is None:
                return best
            return replace(
                best, answer="no" if self._least > 0 else "unknown" if self.match or self.among else "yes"
            )
        best = replace(best, reason=STOPPED, prefix=self._core.alphabet.join(scope.prefix))
        return best if self._least is None else replace(best, answer="unknown")

    def answer(
        self, prefix: Text, timeout: Timeout, on_proved: Callable[[rnnwa.ResultColumns], None] | None = None
    ) -> rnnwa.BestStrings:
        scope = self.scope(prefix)
        if UNKNOWN in scope.prefix:
            alphabet = self._core.alphabet
            return replace(self.nothing(scope), prefix=alphabet.text(alphabet.split(prefix)))

        def search(budget: Budget) -> rnnwa.BestStrings:
            from rnnwa.algorithms.search.baselines import EXACT_SHARE, with_baselines

            given = 0
            for best in self.rounds(scope, budget.ending_after(EXACT_SHARE) if self.compare else budget):
                if on_proved and best.proved_results > given:
                    on_proved(best.columns[given : best.proved_results])
                    given = best.proved_results
            if not self.compare:
                return best
            model, penalty = self.prepare(budget)[0], self.length_penalty or 0
            return with_baselines(best, model, scope, budget, self._widths, penalty, self.best_path)

        return within(timeout, search, self.nothing(scope))

    def rounds(self, scope: Scope, budget: Budget) -> Iterator[rnnwa.BestStrings]:
        """What is known after each round of the search, with the posteriors that were asked for."""
        from rnnwa.algorithms.search.best import search_rounds

        if UNKNOWN in scope.prefix:
            yield self.nothing(scope)
            return
        _, searched = self.prepare(budget)
        mass, note = self._denominator(scope, budget) if self.posterior else (None, "")
        trees: dict[Symbols, str | None] = {}
        for best in search_rounds(searched, scope, budget, self.top, self._least):
            columns = best.columns
            if mass:
                shares = [weight / mass for weight in columns.weights]
                if not searched.signed:  # only rounding takes these past 1
                    shares = [min(share, _ONE) for share in shares]
                columns = replace(columns, posteriors=shares)
            if self.best_path and self._core.derivations(Strings.of([]), Budget()) is not None:
                note = self._add_trees(trees, columns.symbols, budget) or note
                columns = replace(columns, trees=list(map(trees.get, columns.symbols)))
            yield replace(best, columns=columns, note=note or best.note)

    def _add_trees(self, trees: dict[Symbols, str | None], wanted: Iterable[Symbols], budget: Budget) -> str:
        """Add the best derivation of each string that is new, or say why that was not done."""
        new, index = [symbols for symbols in wanted if symbols not in trees], self._core.alphabet.index
        strings = Strings.of([[index[symbol] for symbol in symbols] for symbols in new])
        try:
            derivations = self._core.derivations(strings, Budget(_TREE_SECONDS) if budget.spent else budget)
        except (LimitError, OutOfTimeError) as error:
            return f"some trees are left out: {getattr(error, 'message', 'the time ran out')}"
        for symbols, derivation in zip(new, derivations or [], strict=True):
            trees[symbols] = derivation and str(derivation.tree)
        return ""

    def _denominator(self, scope: Scope, budget: Budget) -> tuple[Weight | None, str]:
        """The mass of all strings with the prefix, whatever their length or pattern, or why there is none."""
        from rnnwa.algorithms.posterior import prefix_mass
        from rnnwa.products.model import Product
        from rnnwa.products.posterior import product_mass

        part = budget.ending_after(_POSTERIOR_SHARE)
        try:
            if isinstance(whole := self._product(part), Product):
                mass = product_mass(whole, scope.prefix, part)
            else:
                mass = prefix_mass(whole, scope.prefix, part)
        except (InputError, OutOfTimeError) as error:
            return (
                None,
                f"there is no posterior: {getattr(error, 'message', 'the mass was not found in time')}",
            )
        return mass, "" if mass else "there is no posterior: the strings with this prefix have a mass of 0"
