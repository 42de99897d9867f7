"""Random strings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

import rnnwa
from rnnwa.algorithms.score import weigh
from rnnwa.alphabet import String, Text
from rnnwa.api.boundary import Timeout, budget_of, stopped_before, within
from rnnwa.api.products import event_of, restricted_to
from rnnwa.budget import DEFAULT_SECONDS, Budget, OutOfTimeError
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Number

if TYPE_CHECKING:
    from rnnwa.algorithms.decoders import Decoder
    from rnnwa.algorithms.sample import Samples


@dataclass(frozen=True)
class Sample:
    string: str
    finished: bool
    """False if the run was cut off at the greatest length, so that `string` is only its beginning."""
    symbols: tuple[str, ...] = field(repr=False)
    """The symbols that were drawn, which `string` may not tell apart."""

    def __str__(self) -> str:
        return self.string


class SampleBatch:
    """Samples that were drawn together, as columns. Iterating gives each as a `Sample`."""

    def __init__(self, model: rnnwa.Model, samples: Samples, float32: bool) -> None:
        self._model, self._samples, self._float32 = model, samples, float32
        self.strings: list[str] = samples.texts(model.core.alphabet)
        self.finished: list[bool] = samples.finished.tolist()

    def __len__(self) -> int:
        return len(self.strings)

    def __iter__(self) -> Iterator[rnnwa.Sample]:
        return map(Sample, self.strings, self.finished, map(tuple, self.symbols()))

    def symbols(self) -> list[list[str]]:
        return self._samples.symbols(self._model.core.alphabet)

    def weights(self) -> rnnwa.Weights:
        """The weights of the finished samples, in order. A run that was cut off has none."""
        ended = self._samples.strings.take(np.flatnonzero(self._samples.finished))
        return weigh(self._model._core(self._float32), ended)


def sample(
    model: rnnwa.Model,
    n: int = 1,
    *,
    seed: int | None = None,
    max_len: int = 10_000,
    prefix: Text = "",
    match: str | None = None,
    decoder: str | None = None,
    temperature: Number | None = None,
    float32: bool = False,
    timeout: Timeout = None,
) -> list[rnnwa.Sample]:
    """`n` random strings that begin with `prefix`, from the model conditioned on the pattern `match`.

    `decoder` is `"greedy"`, `"top-k:K"` or `"nucleus:P"`, and acts after `temperature`. With no `timeout`, a
    pattern is given up as too rare after 30 seconds without a new sample.
    """

    def draw(budget: rnnwa.Budget) -> list[Sample]:
        batches = stream_samples(
            model,
            n,
            seed=seed,
            max_len=max_len,
            prefix=prefix,
            match=match,
            decoder=decoder,
            temperature=temperature,
            float32=float32,
            timeout=None if timeout is None else budget,
        )
        return [drawn for batch in batches for drawn in batch]

    return within(timeout, draw, stopped_before("the samples were drawn"))


def stream_samples(
    model: rnnwa.Model,
    n: int = 1,
    *,
    seed: int | None = None,
    max_len: int = 10_000,
    prefix: Text = "",
    match: str | None = None,
    decoder: str | None = None,
    temperature: Number | None = None,
    float32: bool = False,
    timeout: Timeout = None,
) -> Iterator[rnnwa.SampleBatch]:
    """The strings of `sample`, in batches and in constant memory."""
    from rnnwa.algorithms.decoders import Decoder
    from rnnwa.algorithms.sample import sample_batches

    core, budget, rng = model._core(float32), budget_of(timeout), np.random.default_rng(seed)
    rule, start = Decoder.of(decoder, temperature), core.alphabet.parse(prefix)
    if n < 0 or max_len < 0:
        raise InputError("the number of samples and their greatest length cannot be negative")
    if max_len < len(start):
        raise InputError("no string fits: --max-len is below the length of --prefix")
    try:
        if match is None:
            batches = sample_batches(core, n, rng, max_len, rule, budget, start)
        else:
            patience = DEFAULT_SECONDS if timeout is None else None
            batches = _matching(core, match, start, n, rng, max_len, rule, budget, patience)
        for samples in batches:
            yield SampleBatch(model, samples, float32)
    except OutOfTimeError:
        raise stopped_before("the samples were drawn") from None


def _matching(
    model: LanguageModel,
    match: str,
    prefix: String,
    count: int,
    rng: np.random.Generator,
    max_len: int,
    decoder: Decoder | None,
    budget: Budget,
    patience: float | None,
) -> Iterator[Samples]:
    """Samples that match a pattern. They come from the product with the pattern, if the kind can build it.

    A decoder must see the model's own probabilities, so under one the product is not used.
    """
    from rnnwa.algorithms.conditioned import conditioned_batches, nothing_matches
    from rnnwa.algorithms.sample import sample_batches
    from rnnwa.algorithms.search.bounds import Scope

    limit = budget if patience is None else budget.lasting(patience)
    event = event_of(model, Scope.checked(prefix), limit, match)
    if not event.pattern.meets(Scope.checked(prefix, 0, max_len)):
        within_limits = " within --prefix and --max-len" if event.pattern.meets(Scope()) else ""
        raise nothing_matches(f"over the model's symbols matches the pattern{within_limits}")
    product = None if decoder else restricted_to(model, event, limit)
    if product is None:
        return conditioned_batches(model, event, count, rng, max_len, decoder, budget, patience)

    def exactly() -> Iterator[Samples]:
        try:
            yield from sample_batches(product, count, rng, max_len, None, budget)
        except InputError:
            total = product.total_mass(limit, 3)
            if total is not None and total.upper == 0 and not product.signed:
                raise nothing_matches() from None
            raise

    return exactly()
