"""A network in intervals in which each prefix has only the limbs that the expected results need.

Every step enlarges the radii, so an error matters by how many steps follow it. Most prefixes of a long list
are a few symbols from the end of every result that begins with them, and plain intervals do for those. Only
the few prefixes far from an end take more limbs. The plan decides the widths of the bounds and never their
truth: a string that was not expected has true bounds too, which may be wide.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnnwa.algorithms.search.bounds import Estimate
from rnnwa.alphabet import Strings
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW, Stepper
from rnnwa.numeric.cells import Memory
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.long_intervals import LongIntervals
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.threads import for_products, map_on_threads
from rnnwa.recurrent.layers import Recurrence
from rnnwa.recurrent.model import Network, NetworkState, NetworkStepper

_GAINS = {1: 0, 2: 14, 3: 35, 5: 77}
"""For each number of limbs, about how many bits narrower its radii are than those of plain intervals."""
_OVERLAPS = 0.008
"""The aim for the width of a result's bounds, as a share of the typical gap between neighbours."""
_SAMPLE = 32
_LEAST_SHARED = 64
"""Fewer rows than this are not shared between threads."""


class _Level(NamedTuple):
    """The prefixes of one length that need more limbs."""

    keys: Indices
    """In order: the parent's place in the level before, times the size of the alphabet, plus the symbol."""
    rungs: Indices


class _Part(NamedTuple):
    """The rows of a batch that are on some rung or above it, and their memories on that rung."""

    rows: Indices
    """In the order of the memories."""
    memories: tuple[Memory, ...]

    def places(self, rows: Indices) -> Indices:
        """Where the memories of some of its rows are."""
        places = np.empty(self.rows.max(initial=0) + 1, np.int64)
        places[self.rows] = np.arange(len(self.rows))
        return places[rows]


@dataclass(frozen=True)
class _PlannedState(NetworkState):
    """Its `memories` are those of its first part, and so are in that part's order."""

    length: int
    places: Indices
    """Each row's place in its level, or -1."""
    parts: list[_Part]
    """One for each rung that is in use."""

    @property
    def nbytes(self) -> int:
        long = (array for part in self.parts[1:] for memory in part.memories for array in memory)
        return super().nbytes + sum(array.nbytes for array in long)


class PlannedStepper(NetworkStepper):
    def __init__(self, network: Network, estimate: Estimate) -> None:
        super().__init__(network.spec, Intervals())
        strings, reaches = estimate.strings, _reaches(network, estimate.strings)
        highest = int(np.searchsorted(reaches, strings.lengths.max()))
        rungs = [Intervals(), *map(LongIntervals, list(_GAINS)[1 : highest + 1])]
        self._rungs: list[Recurrence] = list(map(network.stepper, rungs))
        self._levels: list[_Level] = []
        members, places = np.arange(len(strings)), np.zeros(len(strings), np.int64)
        for length in range(1, int(strings.lengths.max()) + 1):
            needs = np.searchsorted(reaches, strings.lengths[members] - length)
            members, places, needs = members[needs > 0], places[needs > 0], needs[needs > 0]
            if not len(members):
                break
            symbols = strings.symbols[strings.offsets[members] + length - 1]
            keys, places = np.unique(places * self.end + symbols, return_inverse=True)
            self._levels.append(_Level(keys, np.zeros(len(keys), np.int64)))
            np.maximum.at(self._levels[-1].rungs, places, needs)

    def start(self) -> NetworkState:
        # This also builds each rung's tables, so that two threads do not both build them.
        parts = [_Part(FIRST_ROW, rung.first_memories()) for rung in self._rungs]
        state = self._state(parts[0].memories, self.arithmetic.weights(Numbers(np.ones(1))))
        return _PlannedState(state.memories, state.log_next, state.weight, 0, FIRST_ROW, parts)

    def extend(self, state: NetworkState, rows: Indices, symbols: Indices) -> NetworkState:
        assert isinstance(state, _PlannedState)
        places, rungs = self._look_up(state, rows, symbols)
        parts = self._advance_parts(state.parts, rows, symbols, rungs)
        weight = state.weight[rows] * self.arithmetic.probabilities(state.log_next[rows, symbols])
        memories, order = parts[0].memories, parts[0].places(np.arange(len(rows)))

        def predict(piece: slice) -> tuple[Memory, ...]:
            return ((self._log_next(memories[-1][0][order[piece]]),),)

        ((log_next,),) = self.in_pieces(predict, len(rows))
        return _PlannedState(memories, log_next, weight, state.length + 1, places, parts)

    def run(self, state: NetworkState, symbols: Indices) -> NetworkState:
        return Stepper.run(self, state, symbols)

    def _look_up(self, state: _PlannedState, rows: Indices, symbols: Indices) -> tuple[Indices, Indices]:
        """The place and the rung of each child."""
        if state.length >= len(self._levels):
            return np.full(len(rows), -1), np.zeros(len(rows), np.int64)
        keys, rungs = self._levels[state.length]
        wanted = state.places[rows] * self.end + symbols
        places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        found = keys[places] == wanted
        return np.where(found, places, -1), np.where(found, rungs[places], 0)

    def _advance_parts(
        self, old: list[_Part], rows: Indices, symbols: Indices, rungs: Indices
    ) -> list[_Part]:
        """Each child steps on its own rung, and is then rounded to every rung below."""

        def step(job: tuple[int, Indices]) -> _Part:
            rung, own = job
            parents = old[rung].places(rows[own])
            return _Part(own, self._rungs[rung].advance_piece(old[rung].memories, parents, symbols[own]))

        falling, jobs = range(rungs.max(initial=0), -1, -1), []
        for rung in falling:
            if len(own := np.flatnonzero(rungs == rung)) or not len(rows):
                jobs += [(rung, own[piece]) for piece in self._rungs[rung].pieces(len(own))]
        if len(rows) >= _LEAST_SHARED and len(jobs) > 1:
            done = map_on_threads(step, jobs)
        else:
            with for_products(len(rows), self.entries):
                done = list(map(step, jobs))
        parts: list[_Part] = []
        for rung in falling:
            pieces = [piece for job, piece in zip(jobs, done, strict=True) if job[0] == rung]
            if parts:
                count = list(_GAINS)[rung]
                shorter = tuple(tuple(part.shortened(count) for part in layer) for layer in parts[0].memories)
                pieces.append(_Part(parts[0].rows, shorter))
            held = np.concatenate([piece.rows for piece in pieces])
            parts.insert(0, _Part(held, self._rungs[rung].joined([piece.memories for piece in pieces])))
        return parts


def _reaches(network: Network, strings: Strings) -> list[float]:
    """For each rung but the last, after how many steps its bounds are so wide that they often overlap."""
    sample = strings.take(np.argsort(strings.lengths)[len(strings) * 9 // 10 :][:_SAMPLE])
    plain, every, aim = network.stepper(Intervals()), np.arange(len(sample)), _OVERLAPS / len(strings)
    state, widths = plain.start(), []
    for length in range(sample.lengths.min() + 1):
        widths.append(2 * float(np.median(state.log_next.radius[:, -1])))
        if length == sample.lengths.min() or not widths[-1] < aim:
            break
        state = plain.extend(state, every % len(state), sample.symbols[sample.offsets[:-1] + length])
    if not 0 < widths[0] < min(aim, widths[-1]) <= widths[-1] < math.inf:
        return []
    bits_a_step = math.log2(widths[-1] / widths[0]) / (len(widths) - 1)
    return [(math.log2(aim / widths[0]) + gain) / bits_a_step for gain in list(_GAINS.values())[:-1]]
