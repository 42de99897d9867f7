"""The language model of a program that predicts the next token.

Result: a string weighs the product of the probabilities that the program gives. Nothing bounds their rounding
errors, so the basis is floating-point, and no answer about such a model is a proof.
Method: a state holds only its prefixes and their probabilities. What the program has computed for them, its
cache included, is kept in a store of bounded size, and is computed again if it has been dropped.
Cost: one row of one call for each prefix, in `KEPT_BYTES` of memory and a few times `STEP_BYTES`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from rnnwa.alphabet import Alphabet, Strings
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError, quoted
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW, Children, LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.numbers import Floats, Numbers

KEPT_BYTES = 1 << 30
STEP_BYTES = 1 << 28
_LOOKAHEAD = 64
"""A batch is small enough for its cache to be kept through this many more steps."""
_LONG_STEM = 4
"""A stem that is this many times as long as what follows it is not read again, as its cache is quicker."""


class Output(NamedTuple):
    """What a program has computed for a batch of prefixes."""

    logits: NDArray[np.floating[Any]]
    """(batch, symbols + 1), with stopping last."""
    normalisers: Floats
    """(batch,): what to subtract from a row's logits to get its log-probabilities."""
    cache: Any = None
    """What `Predictor.step` needs to go on from these prefixes, if the program has such a thing."""

    def logs(self, rows: Indices, symbols: Indices | int) -> Floats:
        logs: Floats = self.logits[rows, symbols] - self.normalisers[rows]
        return logs

    @staticmethod
    def joined(parts: "Iterator[Output]") -> "Output":
        """The rows of several outputs, with no cache."""
        logits, normalisers = zip(*(part[:2] for part in parts), strict=True)
        return Output(np.concatenate(logits), np.concatenate(normalisers))


class Predictor(ABC):
    """A program that predicts the next token. It is given positions in `alphabet`, and no start token."""

    alphabet: Alphabet
    batch = 1024
    """The most prefixes that are worth giving to one call."""

    @property
    def caches(self) -> bool:
        """Whether its outputs have a cache, from which `step` goes on."""
        return False

    @abstractmethod
    def predict(self, prefixes: Indices) -> Output:
        """The output after each row of a (batch, length) array."""

    @abstractmethod
    def read(self, string: Indices, known: int) -> tuple[float, Output]:
        """The log-probability of the symbols after the first `known`, and the output after them all."""

    def step(self, cache: Any, rows: Indices, symbols: Indices) -> Output:
        """The output after some rows of a cache have read a symbol each. The cache is left as it was."""
        raise NotImplementedError

    def log_weights(self, strings: Strings, budget: Budget) -> Floats | None:
        """The log weights of whole strings, if there is a quicker way than through their prefixes."""
        return None

    def longest_read(self) -> float:
        """How many symbols `read` takes in bounded memory. Any more go through `step`."""
        return np.inf

    def row_bytes(self, length: int) -> int:
        """About how much memory one prefix of some length takes in a call."""
        return 8 * (len(self.alphabet) + 1 + length)

    def fault(self, prefix: Indices, problem: str) -> InputError:
        text = quoted(self.alphabet.join(prefix.tolist()))
        return InputError(f"the model's output after the prefix {text} {problem}")


class BlackBox(LanguageModel):
    basis = "floating-point"
    may_leak = True
    rational_weights = False

    def __init__(self, predictor: Predictor, longest: int | None = None, end_marker: str = "") -> None:
        self.predictor, self.alphabet, self.longest = predictor, predictor.alphabet, longest
        self._end_marker = end_marker
        self.step_work = 25_000 + 100 * len(self.alphabet)
        self._store = _Store()

    @property
    def end_marker(self) -> str:
        return self._end_marker or super().end_marker

    def stepper(self, arithmetic: Arithmetic) -> "BlackBoxStepper":
        return BlackBoxStepper(self.predictor, arithmetic, self.longest, self._store)


@dataclass(frozen=True, eq=False)
class Prefixes:
    symbols: Indices
    """(batch, length)"""
    logs: Floats
    """(batch,): the log-probability of each prefix."""
    stem: "Prefixes | None" = None
    """The batch of one, from `start` or `run`, with which they all begin. That batch itself has none."""

    def __len__(self) -> int:
        return len(self.symbols)

    @property
    def length(self) -> int:
        return int(self.symbols.shape[1])

    @property
    def nbytes(self) -> int:
        return self.symbols.nbytes + self.logs.nbytes


class _Store:
    """The outputs of the states that were used last. An output also goes when its state does."""

    def __init__(self) -> None:
        self._entries: WeakKeyDictionary[Prefixes, tuple[Output, int]] = WeakKeyDictionary()
        self._most_bytes = 0
        """At least the size of the entries, as some may have gone."""

    def get(self, state: Prefixes) -> Output | None:
        if (entry := self._entries.pop(state, None)) is None:
            return None
        self._entries[state] = entry
        return entry[0]

    def put(self, state: Prefixes, output: Output, size: int) -> None:
        if self._most_bytes + size > KEPT_BYTES:
            entries = list(self._entries.items())
            self._most_bytes = sum(size for _, (_, size) in entries)
            for oldest, (_, freed) in entries:
                if self._most_bytes + size <= KEPT_BYTES * 0.9:
                    break
                del self._entries[oldest]
                self._most_bytes -= freed
        self._entries[state] = output, size
        self._most_bytes += size


class BlackBoxStepper(Stepper[Prefixes]):
    def __init__(
        self, predictor: Predictor, arithmetic: Arithmetic, longest: int | None, store: _Store
    ) -> None:
        super().__init__(arithmetic, len(predictor.alphabet))
        self._predictor, self._longest, self._store = predictor, longest, store
        self.batch = predictor.batch

    def start(self) -> Prefixes:
        return Prefixes(np.zeros((1, 0), np.int64), np.zeros(1))

    def extend(self, state: Prefixes, rows: Indices, symbols: Indices) -> Prefixes:
        self._check_length(state.length + 1)
        prefixes = np.column_stack([state.symbols[rows], symbols]).astype(np.int64)
        stem = state if state.stem is None else state.stem
        children, held = Prefixes(prefixes, state.logs[rows], stem), self._store.get(state)

        def outputs(pieces: list[slice]) -> Iterator[Output]:
            for piece in pieces:
                parents, places = held, rows[piece]
                if parents is None or (parents.cache is None and self._predictor.caches):
                    distinct, places = np.unique(places, return_inverse=True)
                    parents = self._compute(state, distinct)
                children.logs[piece] += parents.logs(places, symbols[piece])
                if parents.cache is None:
                    yield self._predictor.predict(prefixes[piece])
                else:
                    yield self._predictor.step(parents.cache, places, symbols[piece])

        self._keep(children, outputs(self._pieces(children)))
        return children

    def run(self, state: Prefixes, symbols: Indices) -> Prefixes:
        self._check_length(state.length + len(symbols))
        count = int(max(0, min(len(symbols), self._predictor.longest_read() - state.length)))
        if count:
            string = np.concatenate([state.symbols[0], symbols[:count]]).astype(np.int64)
            log, output = self._predictor.read(string, state.length)
            state = Prefixes(string[None], state.logs + log)
            self._keep(state, iter([output]))
        return super().run(state, symbols[count:])

    def whole_weights(self, strings: Strings, budget: Budget) -> WeightArray | None:
        self._check_length(int(strings.lengths.max(initial=0)))
        logs = self._predictor.log_weights(strings, budget)
        return None if logs is None else self._weights(logs)

    def weight(self, state: Prefixes, rows: Indices) -> WeightArray:
        return self._weights(state.logs[rows] + self._output(state).logs(rows, self.end))

    def children(self, state: Prefixes, floor: float = -np.inf) -> Children:
        output = self._output(state)
        logits, offsets = output.logits[:, : self.end], state.logs - output.normalisers
        least = np.fmax(floor - offsets, np.finfo(logits.dtype).min)
        heavy = logits >= least[:, None]
        rows, symbols = np.nonzero(heavy & (state.logs > -np.inf)[:, None])
        masses = self._weights(state.logs[rows] + output.logs(rows, symbols))
        if floor == -np.inf:
            return Children(rows, symbols, masses)
        rest = log_sum_exp(np.where(heavy, -np.inf, logits)) + offsets
        return Children(rows, symbols, masses, self._weights(rest))

    def probabilities(self, state: Prefixes) -> WeightArray:
        output = self._output(state)
        logs = output.logits - output.normalisers[:, None]
        logs[state.logs == -np.inf] = -np.inf
        return self._weights(logs.ravel()).reshape(*logs.shape)

    def batch_after(self, state: Prefixes) -> int:
        return self._rows_at(state.length + _LOOKAHEAD)

    def _rows_at(self, length: int) -> int:
        return max(1, min(self.batch, STEP_BYTES // self._predictor.row_bytes(length)))

    def _pieces(self, state: Prefixes) -> list[slice]:
        size = self._rows_at(state.length)
        return [slice(first, first + size) for first in range(0, len(state), size)]

    def _weights(self, logs: Floats) -> WeightArray:
        zero, arithmetic = logs == -np.inf, self.arithmetic
        weights = arithmetic.probabilities(arithmetic.lift(Numbers(np.where(zero, 0.0, logs))))
        if zero.any():
            weights[zero] = arithmetic.zeros(int(zero.sum()))
        return weights

    def _check_length(self, length: int) -> None:
        if self._longest is not None and length > self._longest:
            raise LimitError(
                f"a string of {length:,} tokens is longer than the model's context of {self._longest:,}"
            )

    # Outputs

    def _output(self, state: Prefixes) -> Output:
        if (output := self._store.get(state)) is None:
            every = np.arange(len(state))
            output = self._keep(state, (self._compute(state, every[piece]) for piece in self._pieces(state)))
        return output

    def _keep(self, state: Prefixes, parts: Iterator[Output]) -> Output:
        """Store a state's output. One that takes several calls is too large to keep its cache."""
        if not len(state):
            output = Output(np.zeros((0, self.end + 1)), np.zeros(0))
        elif len(state) > self._rows_at(state.length):
            output = Output.joined(parts)
        else:
            output = next(parts)
        cached = 0 if output.cache is None else len(state) * self._predictor.row_bytes(state.length)
        self._store.put(state, output, max(cached, output.logits.nbytes) + 1000)
        return output

    def _compute(self, state: Prefixes, rows: Indices) -> Output:
        """The output for some rows of a state, made anew."""
        prefixes, stem = state.symbols[rows], state.stem
        if (
            stem is None
            or not self._predictor.caches
            or stem.length < _LONG_STEM * (state.length - stem.length)
        ):
            return self._predictor.predict(prefixes)
        output, places = self._output(stem), FIRST_ROW.repeat(len(rows))
        for symbols in prefixes.T[stem.length :]:
            output, places = self._predictor.step(output.cache, places, symbols), np.arange(len(rows))
        return output


def log_sum_exp(logits: NDArray[np.floating[Any]]) -> Floats:
    """Along the last axis. The terms have the precision of the logits, and are added in doubles."""
    top = logits.max(axis=-1, initial=np.finfo(logits.dtype).min, keepdims=True)
    with np.errstate(all="ignore"):
        terms = logits - top
        total: Floats = np.log(np.exp(terms, out=terms).sum(axis=-1, dtype=np.float64)) + top[..., 0]
    return total
