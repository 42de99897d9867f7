"""Everyday use of a language model: what comes next, samples, perplexity, traces and lengths."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.algorithms.perplexity import Perplexity, corpus_perplexity
from rnnwa.algorithms.score import Scorer
from rnnwa.api.model import Model
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.errors import InputError
from rnnwa.files import PathLike
from rnnwa.formats.corpus import stream_corpus
from rnnwa.numeric.rounding import DEFAULT_DIGITS
from rnnwa.numeric.weight import Weight

if TYPE_CHECKING:
    from rnnwa.algorithms.lengths_result import Lengths
    from rnnwa.algorithms.traces import Step


@dataclass(frozen=True)
class Sample:
    string: str
    finished: bool
    """False if the run was cut off at the greatest length, so that `string` is only its beginning."""
    symbols: tuple[str, ...] = field(repr=False)
    """The symbols that were drawn, which `string` may not tell apart."""

    def __str__(self) -> str:
        return self.string


def _symbols(model: Model, text: str, unknown: str | None) -> Any:
    if unknown == "zero":
        raise InputError("nothing follows a symbol that scores 0; give `--unknown` a substitute instead")
    return model.core.alphabet.encode([text], unknown).symbols


def next_symbols(
    model: Model, prefix: str = "", *, unknown: str | None = None, float32: bool = False
) -> dict[str, Weight]:
    """The probability of each symbol that can follow `prefix`, the likeliest first. `$` is stopping."""
    from rnnwa.algorithms.predict import marker, next_probabilities

    probabilities = next_probabilities(model.core, _symbols(model, prefix, unknown), float32)
    *symbols, end = zip([*model.symbols, marker(model.core)], probabilities, strict=True)
    ranked = sorted([end, *symbols], key=lambda pair: pair[1], reverse=True)
    return {symbol: probability for symbol, probability in ranked if probability}


def sample(
    model: Model,
    n: int = 1,
    *,
    seed: int | None = None,
    max_len: int = 10_000,
    decoder: str | None = None,
    float32: bool = False,
) -> list[Sample]:
    """`n` random strings. `decoder` is `"greedy"`, `"top-k:K"` or `"nucleus:P"`."""
    from rnnwa.algorithms import sample as sampling
    from rnnwa.algorithms.decoders import Decoder

    rule = None if decoder is None else Decoder.parse(decoder)
    samples = sampling.sample(model.core, n, np.random.default_rng(seed), max_len, rule, float32=float32)
    alphabet = model.core.alphabet
    symbols = map(tuple, samples.symbols(alphabet))
    return list(map(Sample, samples.texts(alphabet), samples.finished.tolist(), symbols))


def perplexity(
    model: Model,
    corpus: PathLike | Iterable[str],
    *,
    corpus_format: str = "lines",
    unknown: str | None = None,
    float32: bool = False,
) -> Perplexity:
    """The perplexity of a corpus, which is the path of a file or a list of strings."""
    alphabet, scorer = model.core.alphabet, Scorer(model.core, float32)
    if isinstance(corpus, str | os.PathLike):
        parts = stream_corpus(corpus, corpus_format)
        return corpus_perplexity(scorer, (part.encode(alphabet, unknown) for part in parts))
    return corpus_perplexity(scorer, [alphabet.encode(list(corpus), unknown)])


def trace(model: Model, string: str, *, unknown: str | None = None, float32: bool = False) -> "list[Step]":
    """The state and the next-symbol probabilities after each prefix of a string."""
    from rnnwa.algorithms import traces

    return traces.trace(model.core, _symbols(model, string, unknown), float32)


def mass_by_length(
    model: Model, *, decoder: str | None = None, timeout: float | None = DEFAULT_SECONDS
) -> "Lengths":
    """The total weight of the strings of each length, and the expected length, with proved bounds."""
    from rnnwa.algorithms.lengths import verdict_budget
    from rnnwa.algorithms.questions import Question

    question = Question.of(None, DEFAULT_DIGITS, decoder, None)
    budget = Budget(timeout)
    return question.lengths(model.core, question.answer(model.core, verdict_budget(budget)), budget)


def describe(model: Model) -> dict[str, Any]:
    """What `rnnwa show` prints."""
    from rnnwa.api.facts import facts_of

    return facts_of(model.core.written)
