"""The weights of strings, the distribution of the next symbol, perplexity and traces."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any

import rnnwa
from rnnwa.algorithms.score import corpus_perplexity, weigh
from rnnwa.alphabet import UNKNOWN, Strings, Text
from rnnwa.api.boundary import Timeout, stopped_before, within
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.files import PathLike
from rnnwa.indices import Indices

_UNKNOWN_TOKENS = ("<unk>", "[unk]")
"""If the substitute is one of these, it also counts as an unknown word where the corpus itself has it."""


class StringBatch:
    """Strings that were read together. Each method gives one result for each string, in order."""

    def __init__(self, model: rnnwa.Model, strings: list[Text], encoded: Strings, float32: bool) -> None:
        self.strings = strings
        """The strings as they were given."""
        self._model, self._encoded, self._float32 = model, encoded, float32

    def __len__(self) -> int:
        return len(self.strings)

    def weights(self, *, timeout: Timeout = None) -> rnnwa.Weights:
        work = partial(weigh, self._model._core(self._float32), self._encoded)
        return within(timeout, work, stopped_before("the weights were found"))

    def exact_weights(self, *, symbolic: bool = False, timeout: Timeout = None) -> list[Any]:
        """See `rnnwa.exact_weight`."""
        from rnnwa.algorithms.exact import exact_weights

        work = partial(exact_weights, self._model.core, self._encoded, symbolic)
        return within(timeout, work, stopped_before("the exact weights were found"))

    def weight_bounds(self, digits: int = 30, *, timeout: Timeout = None) -> list[tuple[Decimal, Decimal]]:
        """See `rnnwa.weight_bounds`."""
        from rnnwa.algorithms.exact import weight_bounds

        work = partial(weight_bounds, self._model.core, self._encoded, digits)
        return within(timeout, work, stopped_before("the bounds were found"))

    def derivations(self, *, timeout: Timeout = None) -> list[rnnwa.Derivation | None]:
        """See `rnnwa.parse`."""
        work = partial(self._model.core.derivations, self._encoded)
        if (found := within(timeout, work, stopped_before("the strings were parsed"))) is None:
            raise InputError(f"parsing needs a grammar (`kind: grammar`), but this is `{self._model.kind}`")
        return found

    def traces(self) -> Iterator[list[rnnwa.Step]]:
        """See `rnnwa.trace`. Under `unknown="zero"`, a trace ends before the first unknown symbol."""
        from rnnwa.algorithms.predict import trace

        for number in range(len(self)):
            known = [*self._encoded[number], UNKNOWN].index(UNKNOWN)
            yield trace(self._model._core(self._float32), self._encoded.symbols_of(number)[:known])


def batch_of(
    model: rnnwa.Model, strings: Iterable[Text], unknown: str | None = None, float32: bool = False
) -> StringBatch:
    if isinstance(strings, str):
        raise InputError("this needs a list of strings, but was given one string; put it in a list")
    texts = list(strings)
    return StringBatch(model, texts, model.core.alphabet.encode(texts, unknown), float32)


def _prefix(model: rnnwa.Model, prefix: Text, unknown: str | None) -> Indices:
    if unknown == "zero":
        raise InputError(
            "no symbol can follow a prefix that weighs 0; give `--unknown` a substitute instead of zero"
        )
    return model.core.alphabet.encode([prefix], unknown).symbols


def weight(
    model: rnnwa.Model,
    string: Text,
    *,
    unknown: str | None = None,
    float32: bool = False,
    timeout: Timeout = None,
) -> rnnwa.Weight:
    """The weight of one string. The keywords are those of `weights`."""
    return weights(model, [string], unknown=unknown, float32=float32, timeout=timeout)[0]


def weights(
    model: rnnwa.Model,
    strings: Iterable[Text],
    *,
    unknown: str | None = None,
    float32: bool = False,
    timeout: Timeout = None,
) -> rnnwa.Weights:
    """The weights of many strings. `unknown` is `"zero"`, or a substitute for symbols outside the alphabet.

    With `float32`, a network runs in single precision and its rounding errors are not checked.
    """
    return batch_of(model, strings, unknown, float32).weights(timeout=timeout)


def exact_weight(model: rnnwa.Model, string: Text, *, symbolic: bool = False, timeout: Timeout = None) -> Any:
    """A Fraction, or else a SymPy expression. With `symbolic`, the spec's parameters stay unknowns."""
    return batch_of(model, [string]).exact_weights(symbolic=symbolic, timeout=timeout)[0]


def weight_bounds(
    model: rnnwa.Model, string: Text, digits: int = 30, *, timeout: Timeout = None
) -> tuple[Decimal, Decimal]:
    """A proved lower and upper bound on the weight, of `digits` digits each."""
    return batch_of(model, [string]).weight_bounds(digits, timeout=timeout)[0]


def stream_weights(
    model: rnnwa.Model,
    corpus: PathLike | Iterable[Text],
    *,
    corpus_format: str = "lines",
    unknown: str | None = None,
    float32: bool = False,
) -> Iterator[rnnwa.StringBatch]:
    """A corpus in batches that can be weighed. It is the path of a file, or a list of strings.

    A file is read in constant memory, and the lines of a pipe are given as they arrive.
    """
    if not isinstance(corpus, str | os.PathLike):
        yield batch_of(model, corpus, unknown, float32)
        return
    from rnnwa.formats.corpus import stream_corpus

    for part in stream_corpus(corpus, corpus_format):
        yield StringBatch(model, list(part.texts), part.encode(model.core.alphabet, unknown), float32)


def perplexity(
    model: rnnwa.Model,
    corpus: PathLike | Iterable[Text],
    *,
    corpus_format: str = "lines",
    unknown: str | None = None,
    float32: bool = False,
    timeout: Timeout = None,
) -> rnnwa.Perplexity:
    """The perplexity of a corpus, which is the path of a file or a list of strings.

    With `unknown`, the result also counts the unknown symbols and gives the perplexity without them.
    """
    core, stopped = model._core(float32), stopped_before("the corpus was weighed")
    core.alphabet.encode([], unknown)  # refuses a substitute that is no symbol
    substitute = None if unknown in (None, "zero") else core.alphabet.index[str(unknown)]

    def parts(budget: Budget) -> Iterator[Strings]:
        kept = None if unknown is None else "zero"
        for batch in stream_weights(model, corpus, corpus_format=corpus_format, unknown=kept):
            budget.check()
            if str(unknown).lower() in _UNKNOWN_TOKENS:
                batch._encoded.symbols[batch._encoded.symbols == substitute] = UNKNOWN
            yield batch._encoded

    return within(timeout, lambda budget: corpus_perplexity(core, parts(budget), budget, substitute), stopped)


def next_symbols(
    model: rnnwa.Model,
    prefix: Text = "",
    *,
    unknown: str | None = None,
    float32: bool = False,
    timeout: Timeout = None,
) -> dict[str, rnnwa.Weight]:
    """The probability of each symbol that can follow `prefix`, the likeliest first.

    The probability of stopping stands under `model.end_marker`, which is usually `$`.
    """
    from rnnwa.algorithms.predict import next_probabilities

    work = partial(next_probabilities, model._core(float32), _prefix(model, prefix, unknown))
    probabilities = within(timeout, work, stopped_before("the probabilities were found"))
    *symbols, end = zip([*model.symbols, model.end_marker], probabilities, strict=True)
    ranked = sorted([end, *symbols], key=lambda pair: pair[1], reverse=True)
    return {symbol: probability for symbol, probability in ranked if probability}


def trace(
    model: rnnwa.Model,
    string: Text,
    *,
    unknown: str | None = None,
    float32: bool = False,
    timeout: Timeout = None,
) -> list[rnnwa.Step]:
    """The state and the next-symbol probabilities after each prefix of a string."""
    from rnnwa.algorithms.predict import trace

    work = partial(trace, model._core(float32), _prefix(model, string, unknown))
    return within(timeout, work, stopped_before("the trace was complete"))
