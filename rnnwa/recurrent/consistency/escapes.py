"""Look for runs that get away: their state grows and their chance of stopping dies out.

Such a run is far too rare to be sampled. So beams and repeated symbols first *pump* the state up, at any
cost in probability. From many points on the way, runs then *coast*, always taking their likeliest symbol.
Cost: linear in the horizon.
"""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

import numpy as np

from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats
from rnnwa.recurrent.consistency.probes import Probes

_EXPLODED = 1e9
_QUIET = 1e-2
"""A run that loses less log-probability than this in the second half of its coast may never stop."""
_WIDTH = 32
_BRANCHES = 32
_STOPS = sorted({round(1.5**power) for power in range(18)})
"""The lengths of a pump from which a run coasts."""
_ZEAL = (1.0, 10.0, 100.0, 1e4)
"""What a beam pays in log-probability to make its measure e times larger."""


@dataclass(frozen=True, eq=False)
class Point:
    """One run, and the symbols that led to it."""

    word: Indices
    run: Probes


def pump(origin: Point, horizon: int) -> Generator[None, None, list[Point]]:
    """Places to coast from."""
    points = [origin]
    if origin.run.core.end > 1:
        beams = [_beam(origin, measure, zeal) for measure in (_size, _lasting_lead) for zeal in _ZEAL]
        for source in [_repeats(origin), *beams]:
            for length, (words, runs) in zip(range(1, horizon + 1), source, strict=False):
                exploded = not runs.sizes.min() < _EXPLODED
                if exploded or length in _STOPS:
                    points += [Point(word, runs.take(np.array([row]))) for row, word in enumerate(words)]
                if exploded:
                    break
                yield None
    return points


def coast(points: list[Point], horizon: int) -> Generator[None, None, list[Point]]:
    """The ends of the coasts that seem to get away, the likeliest first."""
    runs, live = Probes.joined([point.run for point in points]), np.arange(len(points))
    symbols = np.zeros((len(points), horizon), np.int64)
    costs, peaks, ends = np.zeros(len(points)), np.zeros((2, len(points))), []
    for time in range(horizon):
        if time == horizon // 2:
            costs[live] = runs.costs
        symbols[live, time] = runs.likeliest
        runs = runs.step(symbols[live, time])
        half = int(time >= horizon // 2)
        peaks[half, live] = np.maximum(peaks[half, live], runs.sizes)
        done = ~(runs.sizes < _EXPLODED)
        if time + 1 == horizon:
            done |= (runs.costs - costs[live] < _QUIET) & (peaks[1, live] > peaks[0, live])
        if done.any():
            for row in np.flatnonzero(done & np.isfinite(runs.sizes)):
                word = np.concatenate([points[live[row]].word, symbols[live[row], : time + 1]])
                ends.append(Point(word, runs.take(np.array([row]))))
            runs, live = runs.take(np.flatnonzero(~done)), live[~done]
            if not len(live):
                break
        yield None
    return sorted(ends, key=lambda end: end.run.costs[0])


def _repeats(origin: Point) -> Iterator[tuple[Indices, Probes]]:
    """Each symbol over and over, which is how a counter is pumped."""
    symbols = np.argsort(-origin.run.log_next[0, :-1])[:_BRANCHES]
    runs, words = origin.run.take(0 * symbols), np.tile(origin.word, (len(symbols), 1))
    while True:
        runs, words = runs.step(symbols), np.column_stack([words, symbols])
        yield words, runs


def _beam(
    origin: Point, measure: Callable[[Probes], Floats], zeal: float
) -> Iterator[tuple[Indices, Probes]]:
    """The best run at each length."""
    runs, words = origin.run, origin.word[None]
    while True:
        symbols = np.argsort(-runs.log_next[:, :-1], axis=1)[:, :_BRANCHES]
        rows = np.arange(len(runs)).repeat(symbols.shape[1])
        children = runs.step(symbols.ravel(), rows)
        best = np.argsort(children.costs - zeal * np.arcsinh(measure(children)))[:_WIDTH]
        runs, words = children.take(best), np.column_stack([words[rows[best]], symbols.ravel()[best]])
        yield words[:1], runs.take(np.arange(1))


def _size(runs: Probes) -> Floats:
    sizes: Floats = np.linalg.norm(runs.states, axis=1)
    return sizes


def _lasting_lead(runs: Probes) -> Floats:
    """The least lead over stopping some steps ahead under h. It is large only near a ray that leaks."""
    states, leads = runs.states, []
    for _ in range(6):
        states = runs.core.step(states)
        leads.append(runs.core.gaps(states).max(axis=1))
    least: Floats = np.min(leads[2:], axis=0)
    return least
