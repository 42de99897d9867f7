"""Random strings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

import rnnwa
from rnnwa.algorithms.score import weigh
from rnnwa.api.boundary import Timeout, budget_of, stopped_before, within
from rnnwa.budget import OutOfTimeError

if TYPE_CHECKING:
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
    decoder: str | None = None,
    float32: bool = False,
    timeout: Timeout = None,
) -> list[rnnwa.Sample]:
    """`n` random strings. `decoder` is `"greedy"`, `"top-k:K"` or `"nucleus:P"`."""

    def draw(budget: rnnwa.Budget) -> list[Sample]:
        batches = stream_samples(
            model, n, seed=seed, max_len=max_len, decoder=decoder, float32=float32, timeout=budget
        )
        return [drawn for batch in batches for drawn in batch]

    return within(timeout, draw, stopped_before("the samples were drawn"))


def stream_samples(
    model: rnnwa.Model,
    n: int = 1,
    *,
    seed: int | None = None,
    max_len: int = 10_000,
    decoder: str | None = None,
    float32: bool = False,
    timeout: Timeout = None,
) -> Iterator[rnnwa.SampleBatch]:
    """The strings of `sample`, in batches and in constant memory."""
    from rnnwa.algorithms.decoders import Decoder
    from rnnwa.algorithms.sample import sample_batches

    rule, rng = None if decoder is None else Decoder.parse(decoder), np.random.default_rng(seed)
    try:
        for samples in sample_batches(model._core(float32), n, rng, max_len, rule, budget_of(timeout)):
            yield SampleBatch(model, samples, float32)
    except OutOfTimeError:
        raise stopped_before("the samples were drawn") from None
