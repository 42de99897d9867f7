"""Ways to run a model that give proved bounds on its options at each step."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from flint import arb, fmpq

from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding.options import Options
from rnnwa.algorithms.predictors import AutomatonPredictor
from rnnwa.alphabet import String
from rnnwa.automata.model import Automaton
from rnnwa.automata.sparse import Entries, SparseState
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.balls import Rationals, float_bounds, nearest_weight
from rnnwa.numeric.cells import Memory
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats, Numbers, Objects
from rnnwa.numeric.rounding import positive_above, positive_below
from rnnwa.numeric.wide import Wide
from rnnwa.recurrent.model import Network


class View(ABC):
    """A model under a decoder, or under none. A state is a batch, as in a `Stepper`.

    Use it inside `with Balls():` and `with Doubles():`.
    """

    end: int

    @abstractmethod
    def start(self) -> Any: ...

    @abstractmethod
    def extend(self, state: Any, rows: Indices, symbols: Indices) -> Any: ...

    @abstractmethod
    def options(self, state: Any) -> Options: ...


class MergingView(View):
    @abstractmethod
    def keys(self, state: Any) -> Sequence[Hashable]:
        """Rows with equal keys have the same options for ever. An `object()` equals no other key."""


def exact_options(scores: Objects, odds: Objects, decoder: Decoder | None) -> Options | None:
    """From exact scores in the order of the probabilities. None if a ball in `odds` is too wide to decide."""
    surely, kept_odds = np.zeros(odds.shape, bool), np.full(odds.shape, fmpq(0), object)
    for row in range(len(odds)):
        kept = (decoder or Decoder("all")).keeps_exactly(scores[row].tolist(), odds[row].tolist())
        if kept is None:
            return None
        surely[row, kept], kept_odds[row, kept] = True, odds[row, kept] / odds[row, kept].sum()
    lower, upper = np.zeros((2, *odds.shape))
    lower[surely], upper[surely] = float_bounds(kept_odds[surely])
    rational = all(isinstance(value, fmpq) for value in kept_odds[surely])
    return Options(np.maximum(lower, 0), np.minimum(upper, 1), surely, kept_odds if rational else None)


class ExactNetwork(MergingView):
    """A piecewise linear network in rationals, so that ties between logits are seen as ties."""

    def __init__(self, network: Network, decoder: Decoder | None) -> None:
        self.end, self._decoder = network.end, decoder
        self._language = network.stepper(Rationals())

    def start(self) -> tuple[Memory, ...]:
        return self._language.start().memories

    def extend(self, state: tuple[Memory, ...], rows: Indices, symbols: Indices) -> tuple[Memory, ...]:
        return self._language.advance(state, rows, symbols)

    def options(self, state: tuple[Memory, ...]) -> Options:
        logits = self._language.logits(state[-1][0])
        odds = each(lambda gap: arb(gap).exp(), logits - logits.max(axis=1, keepdims=True))
        exact = exact_options(logits, odds, self._decoder)
        return exact or Options.within(*float_bounds(odds / odds.sum(axis=1, keepdims=True)), self._decoder)

    def keys(self, state: tuple[Memory, ...]) -> list[Hashable]:
        return list(map(_key, np.concatenate([memory[0] for memory in state], axis=1)))


def _key(values: Objects) -> Hashable:
    return tuple(int(part) for value in values for part in (value.p, value.q))


class _AutomatonView(MergingView):
    """A prefix's options depend only on the direction of its forward vector."""

    def __init__(self, predictor: AutomatonPredictor, decoder: Decoder | None) -> None:
        self.end, self.predictor, self.decoder = predictor.end, predictor, decoder
        self._live = np.ones(predictor.language.table.size, bool)

    def _rows(self, state: SparseState) -> list[Entries]:
        """Each row's entries, without those that lead to no string."""
        entries = state.entries
        kept = self._live[entries.states] & self.predictor.language.arithmetic.may_be_nonzero(entries.weights)
        entries = entries[np.flatnonzero(kept)]
        offsets = entries.rows.searchsorted(np.arange(len(state.offsets)))
        return [entries[np.arange(first, end)] for first, end in pairwise(offsets.tolist())]


class ExactAutomaton(_AutomatonView):
    """An automaton with real weights in rationals. Ties are seen if the `masses` of its states are exact."""

    def __init__(self, automaton: Automaton, masses: Objects, decoder: Decoder | None) -> None:
        super().__init__(AutomatonPredictor(automaton.sparse(Rationals()), masses), decoder)
        self._live[: automaton.size] = automaton.useful
        self._exact = isinstance(masses[0], fmpq)

    def start(self) -> SparseState:
        return self.predictor.language.start()

    def extend(self, state: SparseState, rows: Indices, symbols: Indices) -> SparseState:
        return self.predictor.language.extend(state, rows, symbols)

    def options(self, state: SparseState) -> Options:
        probabilities = self.predictor.probabilities(state)
        scores = each(lambda probability: probability if probability > 0 else None, probabilities)
        exact = exact_options(scores, probabilities, self.decoder) if self._exact else None
        return exact or Options.within(*float_bounds(probabilities), self.decoder)

    def keys(self, state: SparseState) -> list[Hashable]:
        return [(row.states.tobytes(), _key(row.weights / row.weights[:1])) for row in self._rows(state)]


@dataclass(frozen=True, eq=False)
class _Rounded:
    vectors: SparseState
    steps: int


class RoundedAutomaton(_AutomatonView):
    """A non-negative automaton in doubles. Nothing is subtracted, so relative errors only add up."""

    def __init__(self, automaton: Automaton, masses: Objects, decoder: Decoder | None) -> None:
        rounded = Wide.from_weights([nearest_weight(mass) for mass in masses])
        super().__init__(AutomatonPredictor(automaton.sparse(Doubles()), rounded), decoder)
        self._live[: automaton.size] = rounded.mantissa != 0
        bits = min(arb(mass).rel_accuracy_bits() for mass in masses)
        self._mass_roundings = 1 + 2.0 ** (54 - min(max(bits, 0), 60))
        self._step_roundings = self.predictor.language.roundings()

    def start(self) -> _Rounded:
        return _Rounded(self.predictor.language.start(), 0)

    def units(self, states: Indices) -> _Rounded:
        """A row for each of some states, with all its weight there."""
        rows = np.arange(len(states))
        ones = self.predictor.language.arithmetic.weights(Numbers(np.ones(len(states))))
        return _Rounded(SparseState(Entries(rows, states, ones), np.arange(len(states) + 1)), 0)

    def extend(self, state: _Rounded, rows: Indices, symbols: Indices) -> _Rounded:
        return _Rounded(self.predictor.language.extend(state.vectors, rows, symbols), state.steps + 1)

    def bounds(self, state: _Rounded) -> tuple[Floats, Floats]:
        """On the model's own probabilities. A prefix of mass 0 has a row of zeros."""
        probabilities = self.predictor.probabilities(state.vectors)
        roundings = 2 * ((state.steps + 3) * self._step_roundings + self._mass_roundings + self.end + 2)
        values = probabilities.floats()
        if roundings > 2**48:
            return np.zeros_like(values), (probabilities.mantissa != 0).astype(float)
        return positive_below(values, roundings), np.where(
            probabilities.mantissa != 0, positive_above(values, roundings), 0.0
        )

    def options(self, state: _Rounded) -> Options:
        return Options.within(*self.bounds(state), self.decoder)

    def keys(self, state: _Rounded) -> list[Hashable]:
        return [int(row.states[0]) if len(row) == 1 else object() for row in self._rows(state.vectors)]


class Contexts(MergingView):
    """A non-negative automaton, seen only through the last `depth` symbols that it has read.

    Whatever came before them, the forward vector is a mixture of those that they give from single states,
    so each probability lies between the least and the greatest of theirs. A state here is a list of contexts;
    one that is shorter than `depth` is a whole prefix.
    """

    def __init__(self, rounded: RoundedAutomaton, depth: int, batch: int, budget: Budget) -> None:
        """Single states are stepped `batch` at a time. `options` may raise `OutOfTimeError`."""
        self.end, self._rounded, self._depth = rounded.end, rounded, depth
        self._batch, self._budget = batch, budget

    def start(self) -> list[String]:
        return [()]

    def extend(self, state: list[String], rows: Indices, symbols: Indices) -> list[String]:
        longer = [(*state[row], symbol) for row, symbol in zip(rows.tolist(), symbols.tolist(), strict=True)]
        return [context[max(0, len(context) - self._depth) :] for context in longer]

    def options(self, state: list[String]) -> Options:
        lower, upper = map(np.array, zip(*map(self._bounds, state), strict=True))
        return Options.within(lower, upper, self._rounded.decoder)

    def keys(self, state: list[String]) -> list[String]:
        return state

    def _bounds(self, context: String) -> tuple[Floats, Floats]:
        rounded, size = self._rounded, self._rounded.predictor.language.table.size
        starts = [(rounded.start(), FIRST_ROW)]
        if len(context) == self._depth:
            pieces = np.array_split(np.arange(size), -(-size // self._batch))
            starts = [(rounded.units(states), np.arange(len(states))) for states in pieces]
        parts = [self._after(state, rows, context) for state, rows in starts]
        lower, upper = map(np.concatenate, zip(*parts, strict=True))
        live = upper.max(axis=1) > 0
        return lower[live].min(axis=0, initial=1), upper.max(axis=0)

    def _after(self, state: _Rounded, rows: Indices, context: String) -> tuple[Floats, Floats]:
        for symbol in context:
            self._budget.check()
            state = self._rounded.extend(state, rows, np.full(len(rows), symbol))
        return self._rounded.bounds(state)
