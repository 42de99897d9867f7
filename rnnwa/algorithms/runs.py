"""Random runs of a model: drawing their next steps, and recording what they read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rnnwa.alphabet import Alphabet, Strings
from rnnwa.indices import Indices, Mask, offsets_of, run_starts
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.wide import Wide


@dataclass(frozen=True, eq=False)
class Samples:
    strings: Strings
    finished: Mask
    """False where a run was cut off, so that its string is only a prefix."""

    def symbols(self, alphabet: Alphabet) -> list[list[str]]:
        names = np.array(alphabet.symbols, object)[self.strings.symbols].tolist()
        return [names[first:end] for first, end in pairwise(self.strings.offsets.tolist())]

    def texts(self, alphabet: Alphabet) -> list[str]:
        return list(map(alphabet.separator.join, self.symbols(alphabet)))

    @staticmethod
    def concatenate(parts: Sequence["Samples"]) -> "Samples":
        none = np.zeros(0, np.int64)
        symbols = np.concatenate([none, *(part.strings.symbols for part in parts)])
        lengths = np.concatenate([none, *(part.strings.lengths for part in parts)])
        finished = np.concatenate([none.astype(bool), *(part.finished for part in parts)])
        return Samples(Strings(symbols, offsets_of(lengths)), finished)


class Recorder:
    """The symbols of some numbered runs, which arrive a step at a time."""

    def __init__(self, count: int) -> None:
        self.finished: Mask = np.zeros(count, bool)
        self.lengths: Indices = np.zeros(count, np.int64)
        self._steps: list[tuple[Indices, Indices]] = []

    def add(self, runs: Indices, symbols: Indices) -> None:
        """One more symbol for each of some distinct runs."""
        self._steps.append((runs, symbols))
        self.lengths[runs] += 1

    def samples(self) -> Samples:
        offsets = offsets_of(self.lengths)
        symbols, ends = np.zeros(offsets[-1], np.int64), offsets[:-1].copy()
        for runs, step in self._steps:
            symbols[ends[runs]] = step
            ends[runs] += 1
        return Samples(Strings(symbols, offsets), self.finished)


class Lottery:
    """Many draws at once, each among the tickets of one owner, in proportion to their odds."""

    def __init__(self, owners: Indices, shares: Floats, tickets: Indices) -> None:
        """Owners are in order, and the `shares` of each rise to exactly 1."""
        # NumPy orders complex numbers by real part first, so one exact search serves all owners.
        self._keys: NDArray[np.complex128] = (owners + 1j * shares).ravel()
        self._tickets = tickets

    @staticmethod
    def of_table(odds: Floats) -> "Lottery":
        """Each row is an owner, and its tickets are the numbers of the columns."""
        shares, (height, width) = odds.cumsum(axis=1), odds.shape
        return Lottery(np.arange(height)[:, None], shares / shares[:, -1:], np.tile(np.arange(width), height))

    @staticmethod
    def of_list(owners: Indices, odds: Wide) -> "Lottery":
        """The tickets are the positions in the two lists."""
        tickets = np.flatnonzero(odds.mantissa > 0)
        tickets = tickets[np.argsort(owners[tickets], kind="stable")]
        owners, odds = owners[tickets], odds[tickets]
        starts = run_starts(owners)
        runs = np.arange(len(starts)).repeat(np.diff(starts, append=len(owners)))
        sums = np.append(0, (odds / odds.sum_runs(starts)[runs]).floats().cumsum())
        before, after = sums[starts][runs], sums[np.append(starts[1:], len(owners))][runs]
        return Lottery(owners, (sums[1:] - before) / (after - before), tickets)

    def draw(self, owners: Indices, rng: np.random.Generator) -> Indices:
        return self._tickets[self._keys.searchsorted(owners + 1j * rng.random(len(owners)), "right")]
