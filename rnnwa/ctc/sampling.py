"""Random transcripts, from a random token for each frame."""

from collections.abc import Iterable, Iterator

import numpy as np

from rnnwa.algorithms.sample import Recorder, Samples
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats


def collapsed(frames: Iterable[Indices], count: int, blank: int, max_length: int) -> Samples:
    """The strings of `count` alignments, given frame by frame: repeats are merged and blanks removed."""
    recorder, last = Recorder(count), np.full(count, blank)
    recorder.finished[:] = True
    for tokens in frames:
        new, last = (tokens != blank) & (tokens != last), tokens
        recorder.finished &= ~(new & (recorder.lengths == max_length))
        runs = np.flatnonzero(new & recorder.finished)
        recorder.add(runs, tokens[runs])
    return recorder.samples()


class FrameSampler:
    """The frames are independent, so each is drawn on its own."""

    def __init__(self, logs: Floats) -> None:
        self._sums = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)

    def sample(self, count: int, rng: np.random.Generator, max_length: int, budget: Budget) -> Samples:
        return collapsed(self._tokens(count, rng, budget), count, self._sums.shape[1] - 1, max_length)

    def _tokens(self, count: int, rng: np.random.Generator, budget: Budget) -> Iterator[Indices]:
        for sums in self._sums:
            budget.spend(50 * count)
            yield sums.searchsorted((1 - rng.random(count)) * sums[-1])
