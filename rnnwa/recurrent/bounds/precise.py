"""A network's states after given prefixes, in rigorous arithmetic that is as fine as they need."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import numpy as np

from rnnwa.algorithms.search.bounds import SYMBOL, Prefixes
from rnnwa.budget import Budget
from rnnwa.model import FIRST_ROW
from rnnwa.recurrent.model import Network, NetworkState

_KEPT_NEURONS = 1 << 19
_LOOK_BACK = 256


class PreciseRuns:
    """Remembers recent states, so that a prefix is run only from its nearest known ancestor."""

    def __init__(self, network: Network, budget: Budget) -> None:
        self._network, self._budget = network, budget
        self._arithmetics: Iterator[Any] | None = None
        self._known: OrderedDict[bytes, NetworkState] = OrderedDict()
        self._language: Any = None

    def states(self, prefixes: Prefixes) -> list[NetworkState]:
        """A batch of one for each prefix."""
        if self._language is None:
            self._refine()
        states = []
        for prefix in prefixes:
            while not _is_sharp(state := self._state(prefix)):
                self._refine()
            states.append(state)
        return states

    def _refine(self) -> None:
        from rnnwa.algorithms.exact import rigorous_arithmetics, too_much_precision

        self._arithmetics = self._arithmetics or rigorous_arithmetics(self._network, 128, 0)
        arithmetic = next(self._arithmetics, None)
        if arithmetic is None:
            raise too_much_precision()
        with arithmetic:
            self._language = self._network.stepper(arithmetic)
        self._known.clear()

    def _state(self, prefix: Any) -> NetworkState:
        key, size = prefix.tobytes(), SYMBOL.itemsize
        lengths = range(len(prefix), max(-1, len(prefix) - _LOOK_BACK), -1)
        done = next((length for length in lengths if key[: length * size] in self._known), None)
        with self._language.arithmetic:
            state: NetworkState = self._language.start() if done is None else self._known[key[: done * size]]
            for length in range(done or 0, len(prefix)):
                self._budget.check()
                state = self._language.extend(state, FIRST_ROW, prefix[length : length + 1].astype(np.int64))
                if len(prefix) - length <= _LOOK_BACK:
                    self._known[key[: (length + 1) * size]] = state
        while len(self._known) > max(
            8, _KEPT_NEURONS // (self._network.neurons + self._network.end + len(key) // 64)
        ):
            self._known.popitem(last=False)
        return state


def log_of(weight: Any) -> Any:
    """The weight of the empty prefix is a rational, and every other is a ball."""
    from flint import arb

    return arb(weight).log()


def _is_sharp(state: NetworkState) -> bool:
    from flint import arb

    values = [
        *state.log_next[0],
        *(value for memory in state.memories for part in memory for value in part[0]),
    ]
    return bool(state.weight[0] > 0) and all(
        ball.is_finite() and ball.rel_one_accuracy_bits() >= 50
        for ball in map(arb, [*values, log_of(state.weight[0])])
    )
