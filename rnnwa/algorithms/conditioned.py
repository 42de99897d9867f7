"""Random strings from a model, given that they are in an event.

Result: each string of the event comes with its probability over that of the event. Masking the symbols that a
pattern forbids would give another distribution.
Method: rejection sampling. A run starts from a draw out of the tree of prefixes, which has left out the mass
that is ruled out so far. While many runs are rejected, the tree is made deeper.
Cost: between that of one run and that of a search for the strings, for each sample.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.events import Event
from rnnwa.algorithms.prefix_tree import SUM_UP, PrefixTree, Reservoir
from rnnwa.algorithms.sample import Samples, continued, next_odds, runs_at_once
from rnnwa.algorithms.search.bounds import bytes_of
from rnnwa.alphabet import String
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Indices, Mask
from rnnwa.model import Children, LanguageModel, Stepper
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import round_up

_FEWEST_DRAWS, _MOST_DRAWS = 32, 2**16
_GROWTH = 4


def nothing_matches(why: str = "that matches has a weight above 0") -> InputError:
    return InputError(f"no string {why}, so none can be drawn")


def conditioned_batches(
    model: LanguageModel,
    event: Event,
    count: int,
    rng: np.random.Generator,
    max_length: int,
    decoder: Decoder | None,
    budget: Budget,
    patience: float | None = None,
) -> Iterator[Samples]:
    """A run that is cut off while it may still match is kept, and marked.

    The work is given up when the budget is spent, or after `patience` seconds with no new sample.
    """
    stepper = _RunProbabilities(model, decoder, event.scope.prefix, budget)
    tree = PrefixTree(model, stepper, event, budget, max_length)
    size, left, nodes, most = runs_at_once(max_length, len(model.alphabet)), count, 0, None
    rate = 1.0  # the estimated share of the runs that are accepted
    tried = accepted = 0  # since the tree was last made deeper

    def renewed() -> Budget:
        return budget if patience is None else budget.lasting(patience)

    try:
        tree.budget = renewed()
        while left:
            # Spare draws cost far less than another pass.
            draws = np.clip(min(3 * left / rate, 2 * left + _GROWTH * nodes), _FEWEST_DRAWS, _MOST_DRAWS)
            last = tree.explore(Reservoir(int(draws), rng, with_strings=True))
            proposed, nodes = last.reservoir.draws(), last.nodes
            most = SUM_UP.add(last.found.upper, last.open.upper)
            if not len(proposed.strings):
                under = f" under {decoder}" if decoder else ""
                raise nothing_matches(f"that matches has a probability above 0{under}")
            waiting = np.arange(len(proposed.strings))
            while left and len(waiting):
                wanted = max(min(1.2 * left / rate, 2 * left + nodes / 16), _FEWEST_DRAWS)
                taken, waiting = np.split(waiting, [min(int(wanted), size)])
                runs = _completed(model, event, proposed.take(taken), rng, max_length, decoder, tree.budget)
                kept = np.flatnonzero(event.indicator(runs.strings, runs.finished) != 0)[:left]
                if len(kept):
                    yield runs.take(kept)
                    tree.budget = renewed()
                left, tried, accepted = left - len(kept), tried + len(taken), accepted + len(kept)
                rate = (accepted + 0.5) / (tried + 1)
                # A run takes about `_GROWTH` steps, so this compares the runs to come with the next pass.
                if rate < 0.5 and left / rate > nodes and tried > nodes / 16 and tree.deepen(last, _GROWTH):
                    tried = accepted = 0
                    break
    except OutOfTimeError:
        if count - left > 1000 or most is None or rate >= 0.5:
            raise
        raise LimitError(
            f"the pattern is too rare to draw in the time allowed: {count - left:,} of {count:,} "
            f"strings were drawn, and all that match have a probability of at most "
            f"{min(round_up(most, 2), 1):g}; a longer `--timeout` allows more time, and "
            "`rnnwa best-string --match` finds the likeliest"
        ) from None


def _completed(
    model: LanguageModel,
    event: Event,
    draws: Samples,
    rng: np.random.Generator,
    max_length: int,
    decoder: Decoder | None,
    budget: Budget,
) -> Samples:
    """The draws in their order, with each prefix among them continued by a run."""
    order = np.argsort(draws.finished, kind="stable")
    prefixes, whole = np.split(order, [np.count_nonzero(~draws.finished)])
    runs = continued(model, draws.strings.take(prefixes), rng, max_length, decoder, budget, event)
    return Samples.concatenate([runs, draws.take(whole)]).take(np.argsort(order))


@dataclass(eq=False)
class _RunState:
    stepper: "_RunProbabilities"
    inner: Any
    length: int
    logs: Floats
    """The log probability of each prefix, given the prefix that the runs start from."""

    def __len__(self) -> int:
        return len(self.logs)

    @property
    def nbytes(self) -> int:
        return bytes_of(self.inner) + self.table[0].nbytes

    @cached_property
    def table(self) -> tuple[Floats, Mask]:
        return self.stepper.table(self)


class _RunProbabilities(Stepper[_RunState]):
    """The probabilities that sampling uses, as bounds of no width, so that a `PrefixTree` can take them.

    A row that fails the rounding check has no children, and all its mass is `rest`.
    """

    def __init__(self, model: LanguageModel, decoder: Decoder | None, prefix: String, budget: Budget) -> None:
        with np.errstate(all="ignore"):
            checked = list(islice(model.checked_steppers("sampling"), 1))
            self._inner = checked[0] if checked else model.stepper(Intervals())
            model.prepare_masses(self._inner.arithmetic, budget)
        super().__init__(self._inner.arithmetic, self._inner.end)
        self._model, self._decoder, self._prefix = model, decoder, np.array(prefix, np.int64)
        self.batch = max(1, min(self._inner.batch, 1024, 2**21 // (self.end + 1)))

    def start(self) -> _RunState:
        return _RunState(
            self, self._inner.run(self._inner.start(), self._prefix), len(self._prefix), np.zeros(1)
        )

    def table(self, state: _RunState) -> tuple[Floats, Mask]:
        """The log probabilities of each row's children and of its own string, and the rows that are sure."""
        every = np.ones(len(state), bool)
        (odds, _), known = next_odds(
            self._model, self._decoder, self._inner, state.inner, state.length, every
        )
        logs = np.log(odds / odds.sum(axis=1, keepdims=True)) + state.logs[:, None]
        return np.where(known[:, None], logs, -np.inf), known

    def extend(self, state: _RunState, rows: Indices, symbols: Indices) -> _RunState:
        inner = self._inner.extend(state.inner, rows, symbols)
        return _RunState(self, inner, state.length + 1, state.table[0][rows, symbols])

    def weight(self, state: _RunState, rows: Indices) -> LogBounds:
        return LogBounds(logs := state.table[0][rows, -1], logs)

    def children(self, state: _RunState, floor: float = -np.inf) -> Children:
        table, known = state.table
        rows, symbols = np.nonzero(table[:, :-1] > -np.inf)
        logs, rest = table[rows, symbols], np.where(known, -np.inf, state.logs)
        return Children(rows, symbols, LogBounds(logs, logs), LogBounds(rest, rest))
