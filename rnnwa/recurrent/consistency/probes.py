"""Runs of a network in doubles that are never allowed to stop. They guide the finders and prove nothing."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from rnnwa.check.core import Core
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.cells import Memory
from rnnwa.numeric.numbers import Floats
from rnnwa.recurrent.model import Network

_doubles = lru_cache(4)(lambda spec: Network(spec).doubles)
_LONG_RUN = 128


@dataclass(frozen=True, eq=False)
class Probes:
    core: Core
    memories: tuple[Memory, ...]
    costs: Floats
    """(runs,): minus the log-probability of the symbols read so far."""

    @staticmethod
    def after(core: Core, prefix: Indices) -> "Probes":
        language = _doubles(core.spec)
        return Probes(core, language.run(language.start(), prefix).memories, np.zeros(1))

    @staticmethod
    def joined(parts: Sequence["Probes"]) -> "Probes":
        layers = zip(*(part.memories for part in parts), strict=True)
        memories = tuple(tuple(map(np.concatenate, zip(*layer, strict=True))) for layer in layers)
        return Probes(parts[0].core, memories, np.concatenate([part.costs for part in parts]))

    def __len__(self) -> int:
        return len(self.costs)

    def take(self, rows: Indices) -> "Probes":
        memories = tuple(tuple(part[rows] for part in memory) for memory in self.memories)
        return Probes(self.core, memories, self.costs[rows])

    @cached_property
    def states(self) -> Floats:
        """(runs, neurons of the core)"""
        states: Floats = self.core.state_of(self.memories)
        return states

    @cached_property
    def sizes(self) -> Floats:
        sizes: Floats = np.abs(self.states).max(axis=1)
        return sizes

    @cached_property
    def log_next(self) -> Floats:
        """(runs, symbols + 1), the last for stopping."""
        language = _doubles(self.core.spec)
        log_next: Floats = language.arithmetic.log_softmax(language.logits(self.memories[-1][0]))
        return log_next

    @property
    def likeliest(self) -> Indices:
        symbols: Indices = self.log_next[:, :-1].argmax(axis=1)
        return symbols

    def step(self, symbols: Indices, rows: Indices | None = None) -> "Probes":
        if rows is None:
            rows = FIRST_ROW if len(self) == 1 else np.arange(len(self))
        memories = _doubles(self.core.spec).advance(self.memories, rows, symbols)
        return Probes(self.core, memories, self.costs[rows] - self.log_next[rows, symbols])


def long_run(core: Core, states: Floats) -> Generator[None, None, tuple[Floats, Floats]]:
    """For each state, how fast h makes it grow in the end, and the least lead over stopping by then."""
    logs, leads = [], []
    for _ in range(2 * _LONG_RUN):
        states = core.step(states / np.linalg.norm(states, axis=1, keepdims=True))
        logs.append(np.log(np.linalg.norm(states, axis=1)))
        leads.append(core.gaps(states).max(axis=1))
        yield None
    # A tapered mean, so that a swing in the norm averages out.
    return np.exp(np.average(logs[_LONG_RUN:], 0, np.hanning(_LONG_RUN))), np.min(leads[_LONG_RUN:], axis=0)
