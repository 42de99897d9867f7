"""A second model as a factor: a string's weight in it to a power, times a bonus for each of its symbols.

The power is of the whole string's weight, and not of each path's. Symbols are matched by name, or letters are
spelt into words by `spelling`.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import numpy as np

from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.search.bounds import Scope, bounds_of, bytes_of
from rnnwa.alphabet import UNKNOWN, Alphabet, Strings, UnknownSymbolError
from rnnwa.budget import Budget
from rnnwa.errors import quoted
from rnnwa.indices import Indices, Mask
from rnnwa.model import LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import above, below, log_times_above
from rnnwa.numeric.wide import Wide
from rnnwa.products.bounds import Guided, finite_bound
from rnnwa.products.factor import Factor, FactorStepper
from rnnwa.products.powers import Power, own_arithmetic


@dataclass(eq=False)
class Rescoring(Factor):
    """A second model as a factor, whose symbols are matched with the first model's by name."""

    model: LanguageModel
    alphabet: Alphabet
    """The alphabet of the first model."""
    scale: Fraction
    """The power to which the weights are raised, which is above 0."""
    bonus: Fraction
    unknown: str | None

    spelt = False
    ceiling = math.inf

    def __post_init__(self) -> None:
        self.amplifies_error, self.basis = self.model.amplifies_error, self.model.basis
        self.step_work = self.model.step_work

    @cached_property
    def substitute(self) -> int:
        """The model's symbol for those that it lacks, or `UNKNOWN` if they weigh 0."""
        self.model.alphabet.encode([], self.unknown)  # it refuses a substitute that is no symbol
        return UNKNOWN if self.unknown in (None, "zero") else self.model.alphabet.index[str(self.unknown)]

    @cached_property
    def symbols(self) -> Indices:
        """For each of the first model's symbols, the second's."""
        index = self.model.alphabet.index
        return np.array([index.get(name, self.substitute) for name in self.alphabet.symbols], np.int64)

    def check_symbols(self) -> None:
        if len(missing := np.flatnonzero(self.symbols == UNKNOWN)) and self.unknown is None:
            others = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
            raise UnknownSymbolError(
                f"the model of --times lacks the symbol {quoted(self.alphabet.symbols[missing[0]])}{others}; "
                "`--unknown zero` scores such strings 0 and `--unknown SYMBOL` substitutes"
            )

    def translated(self, strings: Strings) -> Strings:
        """The first model's strings as the second's."""
        return Strings(self.symbols[strings.symbols], strings.offsets)

    def most_symbols(self) -> tuple[Indices, int]:
        """At most how many of the second model's symbols each symbol makes, and how many stopping does."""
        return np.ones(len(self.alphabet), np.int64), 0

    def weigh(self, strings: Strings) -> Wide:
        own, doubles = self.translated(strings), Doubles()
        power = Power(self.scale, self.bonus, doubles, doubles)
        weights: Wide = power.of(weigh(self.model, own).wide, own.lengths)
        return weights

    def restricted(self, strings: Strings, budget: Budget) -> "Rescoring":
        own = self.translated(strings)
        model = self.model.restricted(own.take(own.known()), budget)
        return self if model is self.model else replace(self, model=model)

    def stepper(self, arithmetic: Arithmetic) -> FactorStepper[Any]:
        own = own_arithmetic(self.model, arithmetic)
        reader = Reader(self.model.stepper(own), Power(self.scale, self.bonus, own, arithmetic))
        return self._stepper(reader, Scope())

    def bounds(self, scope: Scope, budget: Budget, bonus_is_bounded: bool = False) -> FactorStepper[Any]:
        """With `bonus_is_bounded`, the first model's bound holds the bonus, and `upper` leaves it out."""
        own, intervals = self._own_scope(scope), Intervals()
        stepper = next(bounds_of(self.model, budget).steppers(own))
        power = Power(self.scale, self.bonus, intervals, intervals)
        if bonus_is_bounded:
            return self._stepper(Reader(stepper, power, bonus_in="first"), scope)
        if self.bonus > 0:
            bonuses = np.full(len(self.model.alphabet), above(float(self.bonus / self.scale)))
            if guide := finite_bound(self.model.with_bonuses(bonuses, 0), own, budget):
                return self._stepper(Reader(Guided(guide, stepper), power, bonus_in="children"), scope)
        return self._stepper(Reader(stepper, power, self._most_length(scope)), scope)

    def _own_scope(self, scope: Scope) -> Scope:
        """The second model's strings that are read, where an unknown symbol reads as the first one."""
        return Scope(tuple(self.symbols[list(scope.prefix)].clip(0).tolist()), scope.min_len)

    def _most_length(self, scope: Scope) -> float:
        return math.inf if scope.max_len is None else scope.max_len

    def _stepper(self, reader: "Reader", scope: Scope) -> FactorStepper[Any]:
        return _ByName(reader, self.symbols, scope)


@dataclass(frozen=True)
class Reader:
    """The second model's stepper, and what turns its results into the factor's."""

    stepper: Stepper[Any]
    power: Power
    most_length: float = 0
    """The most symbols that a string can earn a bonus for."""
    bonus_in: Literal["neither", "first", "children"] = "neither"
    """Whether the first model's bound holds the bonus already, or the stepper's `children` do."""

    def children(self, state: Any, length: int, floor: float) -> tuple[Indices, Indices, Floats]:
        """Rows, symbols and bounds on the factor's logarithm. Those below the floor may be left out."""
        bonus = self._bonus(max(length + 1, self.most_length) if self.power.bonus > 0 else length + 1)
        bonus = 0.0 if self.bonus_in == "children" else bonus
        least = -np.inf if bonus == np.inf else float(below(below(floor - bonus) / float(self.power.scale)))
        rows, symbols, masses, _ = self.stepper.children(state, least)
        return rows, symbols, self._raised(masses, bonus)

    def stops(self, state: Any, length: int) -> Floats:
        """The same bounds for the rows as whole strings."""
        return self._raised(self.stepper.weight(state, np.arange(len(state))), self._bonus(length))

    def key(self, key: Hashable, length: int) -> Hashable:
        return key, length if self.power.bonus else 0

    def _bonus(self, length: float) -> float:
        return 0.0 if self.bonus_in == "first" else float(above(float(self.power.bonus) * length))

    def _raised(self, weights: WeightArray, bonus: float) -> Floats:
        logs = (
            weights if isinstance(weights, LogBounds) else self.stepper.arithmetic.log_bounds(weights)
        ).upper
        return log_times_above(np.full(1, bonus), above(logs * float(self.power.scale)))


@dataclass(frozen=True)
class _NamedState:
    inner: Any
    known: Mask
    """The rows that have read no unknown symbol. The others weigh 0."""
    length: int

    def __len__(self) -> int:
        return len(self.known)

    @property
    def nbytes(self) -> int:
        return bytes_of(self.inner)


class _ByName(FactorStepper[_NamedState]):
    def __init__(self, reader: Reader, symbols: Indices, scope: Scope) -> None:
        self._reader, self._inner, self._symbols, self._prefix = reader, reader.stepper, symbols, scope.prefix
        self.batch = self._inner.batch

    def start(self) -> _NamedState:
        known = (self._symbols[list(self._prefix)] != UNKNOWN).all()
        return _NamedState(self._inner.start(), np.array([known]), len(self._prefix))

    def extend(self, state: _NamedState, rows: Indices, symbols: Indices) -> _NamedState:
        own = self._symbols[symbols]
        inner = self._inner.extend(state.inner, rows, own.clip(0))
        return _NamedState(inner, state.known[rows] & (own != UNKNOWN), state.length + 1)

    def weight(self, state: _NamedState, rows: Indices) -> WeightArray:
        power = self._reader.power
        weights = power.of(self._inner.weight(state.inner, rows), np.full(len(rows), state.length))
        unknown = np.flatnonzero(~state.known[rows])
        weights[unknown] = weights[unknown] * power.target.zeros(len(unknown))
        return weights

    def upper(self, state: _NamedState, rows: Indices, symbols: Indices, floor: float) -> Floats:
        own_rows, own_symbols, bounds = self._reader.children(state.inner, state.length, floor)
        width, own = self._inner.end + 1, self._symbols[symbols]
        keys, wanted = np.append(own_rows * width + own_symbols, len(state) * width), rows * width + own
        places = keys.searchsorted(wanted)
        return np.where((keys[places] == wanted) & state.known[rows], np.append(bounds, 0)[places], -np.inf)

    def keys(self, state: _NamedState) -> Sequence[Hashable] | None:
        if (keys := self._inner.keys(state.inner)) is None:
            return None
        pairs = zip(keys, state.known.tolist(), strict=True)
        return [self._reader.key(key, state.length) if known else None for key, known in pairs]
