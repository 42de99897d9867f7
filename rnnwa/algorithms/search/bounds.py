"""What the search asks of a model: proved bounds on the heaviest completion of each prefix.

A bound is a `Stepper` in intervals that is made for one `Scope`. Its `start` holds the scope's prefix, and
its `children` bound the heaviest string in scope that begins with each child. A state may give its size as
`nbytes`. The default bound is the prefix mass, which is right for any model with no negative weight. A kind
of model overrides `LanguageModel.search_bounds` to give sharper ones.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.search.incumbents import Incumbents, Prefixes, extended, one_prefix
from rnnwa.alphabet import String, Strings
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Indices
from rnnwa.model import Children, LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic
from rnnwa.numeric.intervals import CoarseIntervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.precision import (
    LARGE_ALPHABET,
    SinglePrecisionError,
    ball_rungs,
    interval_rungs,
    too_much_precision,
)
from rnnwa.numeric.rounding import SLACK

_VAGUE = 2e-2
"""The width of a logarithm's bounds past which a batch is run again on the next rung."""
_SHARP = 2e-4
"""The width that a typical long result should keep, so that few results need an exact comparison."""
_TIGHT = 1e-10
"""The width that a run in balls must reach. Such runs are slow, so each should last for many more steps."""
_STARTING_RUNGS = 4
"""How many rungs a whole search may start from. Only single batches climb higher."""
_LONGEST_IN_LIMBS = 128
"""A longer prefix that becomes vague goes straight to balls."""
_ONE_DIVE = 32
"""The longest list for which a first dive finds enough strings to prune with."""
_PIECE = 256
"""How many symbols of a long prefix are run between two looks at the budget."""
_LONG_LIST = 1000
"""A longer list is searched in larger blocks, since the order of its prefixes matters little."""
_DIVE_CHILDREN = 1 << 15
"""About how many children a step of the first dive may make."""


@dataclass(frozen=True)
class Scope:
    """The strings that compete: they begin with `prefix` and have a length within the limits."""

    prefix: String = ()
    min_len: int = 0
    """At least the length of the prefix."""
    max_len: int | None = None

    @staticmethod
    def checked(prefix: String = (), min_len: int = 0, max_len: int | None = None) -> "Scope":
        if not 0 <= min_len <= limits.SEARCHED_LENGTH:
            raise LimitError(f"--min-len must be from 0 to {limits.SEARCHED_LENGTH:,}")
        if max_len is not None and max_len < max(min_len, len(prefix)):
            raise InputError("no string fits: --max-len is below --min-len or the length of --prefix")
        return Scope(prefix, max(min_len, len(prefix)), max_len)


class Stage(NamedTuple):
    """One try at a proof, under one bound. The bound's `batch` is how many prefixes are expanded at once."""

    stepper: Stepper[Any]
    nodes: float = math.inf
    """How many prefixes to expand before the next stage is built."""
    cutoff: float = -math.inf
    """The log weight below which strings are ignored. A proof needs incumbents that all outweigh it."""
    beam: int = 32
    """How many prefixes to follow in the first dive, which finds good strings early."""
    dive: int = 512
    """How far past `min_len` that dive may go."""
    any_length: bool = False
    """Whether the bounds hold for strings longer than `max_len` too."""


class OutOfRangeError(Exception):
    """A bound cannot hold its numbers well enough, so the search goes on to the next stage."""


class Estimate(NamedTuple):
    """What a search in plain floats foresees of the results. It proves nothing."""

    cutoff: float
    """Just below the log weight of the last result."""
    strings: Strings

    @property
    def long_string(self) -> String:
        """A result that is longer than nine in ten of them."""
        return self.strings[int(np.argsort(self.strings.lengths)[len(self.strings) * 9 // 10])]


class Growth(NamedTuple):
    """The weights of head, then loop n times, then tail, are proved to grow without bound."""

    head: String
    loop: String
    tail: String


class SearchBounds:
    """The bounds of one model. This base class gives the prefix masses."""

    wants_estimate = True
    """Whether a long list is proved sooner after a search in plain floats."""

    def __init__(self, model: LanguageModel, budget: Budget) -> None:
        self.model, self.budget = model, budget
        self._ladder = Ladder(model, starts_coarsely(model))

    def steppers(self, scope: Scope) -> Iterator[Stepper[Any]]:
        """The bounds that rest on no incumbent, cheapest first, for a model that is built on this one."""
        yield self._bound(self._masses(scope))

    def stages(
        self, scope: Scope, incumbents: Incumbents, estimate: Estimate | None = None
    ) -> Iterator[Stage]:
        """The stages to try in turn. Each is built when it is needed, and may read the incumbents so far."""
        rungs = min(self._ladder.interval_rungs, _STARTING_RUNGS)
        for rung in range(rungs):
            last = rung == rungs - 1
            if estimate:
                # Order does not matter under a known cutoff, so the blocks can be large.
                ladder = self._ladder if rung else self._ladder_for(estimate)
                masses = PrefixMasses(self.model, scope, self.budget, ladder, rung, not last, widening=16)
                if not last and not masses.stays_sharp(estimate.long_string):
                    continue
                yield Stage(self._bound(masses), cutoff=estimate.cutoff, dive=0, any_length=True)
                if masses.gave_way:
                    continue
                estimate = None  # its cutoff was too high
            dive = 32 if incumbents.top <= _ONE_DIVE else 0
            # With no floor yet, a dive makes every child of its beam.
            beam = min(max(_DIVE_CHILDREN // (len(self.model.alphabet) + 1), 4), 32)
            masses = self._masses(scope, rung, not last, widening=16 if incumbents.top > _LONG_LIST else 1)
            yield Stage(self._bound(masses), beam=beam, dive=dive, any_length=True)

    def may_grow(self, scope: Scope) -> bool:
        """Whether the weights of ever longer strings may be unbounded, so that `growth` is worth trying."""
        return False

    def growth(self, string: String, fixed: int) -> Growth | None:
        """A loop in a heavy string, past `fixed` symbols, along which the weights are unbounded."""
        return None

    def has_zero(self, scope: Scope) -> bool | None:
        """Whether some string in scope weighs 0, if known. Only the bounds of a `reciprocal` are asked."""
        return None

    def _ladder_for(self, estimate: Estimate) -> "Ladder":
        """A ladder whose first rung may be fitted to the expected results."""
        return self._ladder

    def _bound(self, masses: "PrefixMasses") -> Stepper[Any]:
        """The bound that is made of some prefix masses."""
        return masses

    def _masses(
        self, scope: Scope, rung: int = 0, gives_way: bool = False, widening: int = 1
    ) -> "PrefixMasses":
        return PrefixMasses(self.model, scope, self.budget, self._ladder, rung, gives_way, widening)


def starts_coarsely(model: LanguageModel) -> bool:
    """Whether a model is searched in `CoarseIntervals`, and only its finalists are weighed more finely."""
    return model.amplifies_error and len(model.alphabet) >= LARGE_ALPHABET


def bounds_of(model: LanguageModel, budget: Budget) -> SearchBounds:
    return model.search_bounds(budget) or SearchBounds(model, budget)


def bytes_of(state: Any) -> int:
    """About how much memory a stepper's state holds."""
    return int(getattr(state, "nbytes", 1024 * len(state)))


def bounded_children(stepper: Stepper[Any], state: Any, floor: float) -> Children:
    """A stepper's children, with `LogBounds` in place of its arithmetic's own weights."""
    (rows, symbols, masses, rest), bounds = stepper.children(state, floor), stepper.arithmetic.log_bounds
    return Children(rows, symbols, bounds(masses), None if rest is None else bounds(rest))


def children_at_most(bounds: Floats) -> Children:
    """The children that a (batch, symbols) table of upper bounds on logarithms leaves possible."""
    rows, symbols = np.nonzero(bounds > -np.inf)
    return Children(rows, symbols, LogBounds.at_most(bounds[rows, symbols]))


class Ladder:
    """A model's steppers on the proved rungs of `numeric.precision`. Each is made when it is first needed.

    A model whose basis is floating-point has one rung, which takes its numbers to be exact.
    """

    def __init__(self, model: LanguageModel, coarse: bool = False, first: Stepper[Any] | None = None) -> None:
        """A `coarse` ladder has one more rung at the bottom, which is good only for pruning.

        `first` takes the place of the model's own stepper on the lowest rung.
        """
        self._model = model
        self._intervals = [CoarseIntervals()] * coarse + list(interval_rungs(model.amplifies_error))
        self.interval_rungs = len(self._intervals) if model.basis == "real" else 1
        self._steppers: dict[int, Stepper[Any]] = {} if first is None else {0: first}

    def __getitem__(self, rung: int) -> Stepper[Any]:
        if self._model.basis == "floating-point":
            if rung:
                raise SinglePrecisionError
            if not self._steppers:
                self._steppers[0] = next(iter(self._model.checked_steppers("weights")))
        elif rung not in self._steppers:
            with self._arithmetic(rung) as arithmetic:
                self._steppers[rung] = self._model.stepper(arithmetic)
        return self._steppers[rung]

    def _arithmetic(self, rung: int) -> Arithmetic:
        if rung < self.interval_rungs:
            return self._intervals[rung]
        for place, balls in enumerate(ball_rungs(self._model.exact_arithmetic), self.interval_rungs):
            if place == rung:
                return balls
        raise too_much_precision()


@dataclass(eq=False)
class MassState:
    """A batch of prefixes, with the model's own state for them on one rung of the ladder."""

    prefixes: Prefixes
    rung: int
    inner: Any

    def __len__(self) -> int:
        return len(self.prefixes)

    @property
    def nbytes(self) -> int:
        return self.prefixes.nbytes + bytes_of(self.inner)


class PrefixMasses(Stepper[MassState]):
    """A model's prefix masses, in bounds that stay sharp.

    Intervals widen with every step. When the children of a batch have become vague, `children` runs the
    batch again on the next rung, and its descendants stay there. So call `children` before `weight`.
    """

    def __init__(
        self,
        model: LanguageModel,
        scope: Scope,
        budget: Budget,
        ladder: Ladder | None = None,
        rung: int = 0,
        gives_way: bool = False,
        widening: int = 1,
    ) -> None:
        """If it `gives_way`, it raises `OutOfRangeError` once a start from a higher rung would be quicker."""
        self._ladder = ladder or Ladder(model)
        first = self._ladder[rung]
        # Its own weights are `LogBounds`, even where the model's are doubles.
        super().__init__(first.arithmetic if model.basis == "real" else next(interval_rungs()), first.end)
        self._signed, self._scope, self._budget = model.signed, scope, budget
        self._rung, self._gives_way, self._floating = rung, gives_way, model.basis == "floating-point"
        self._steps = self._repeated_steps = 0
        self.gave_way = False
        entries = max(1, (1 << 22) // (self.end + 1))
        self.batch = min(min(max(first.batch // 2, 32), 1024) * widening, entries * min(widening, 4))

    def start(self) -> MassState:
        prefixes = one_prefix(self._scope.prefix)
        inner = self._run(self._rung, prefixes)
        # The caches of a long prompt leave room for few rows. A stepper with threads makes its own pieces.
        if self._floating and self._ladder[0].threads_from == math.inf:
            self.batch = min(self.batch, self._ladder[0].batch_after(inner))
        return MassState(prefixes, self._rung, inner)

    def extend(self, state: MassState, rows: Indices, symbols: Indices) -> MassState:
        self._steps += len(rows)
        stepper = self._ladder[state.rung]
        with stepper.arithmetic:
            inner = stepper.extend(state.inner, rows, symbols)
        return MassState(extended(state.prefixes, rows, symbols), state.rung, inner)

    def weight(self, state: MassState, rows: Indices) -> LogBounds:
        stepper = self._ladder[state.rung]
        with stepper.arithmetic:
            return stepper.arithmetic.log_bounds(stepper.weight(state.inner, rows))

    def children(self, state: MassState, floor: float = -np.inf) -> Children:
        if self._signed:  # masses may cancel, so they bound nothing
            return children_at_most(np.full((len(state), self.end), np.inf))
        width = _VAGUE
        while True:
            stepper = self._ladder[state.rung]
            with stepper.arithmetic:
                children = bounded_children(stepper, state.inner, floor)
            if not _is_vague(children.masses, floor, width):
                return children
            self._climb(state)
            width = _VAGUE if state.rung < self._ladder.interval_rungs else _TIGHT

    def stays_sharp(self, string: String) -> bool:
        """Whether the first rung bounds the weight of a string tightly."""
        prefixes = one_prefix(string)
        state = MassState(prefixes, self._rung, self._run(self._rung, prefixes))
        return not _is_vague(self.weight(state, np.arange(1)), -np.inf, _SHARP)

    def _climb(self, state: MassState) -> None:
        rung, length = state.rung + 1, state.prefixes.shape[1]
        if length > _LONGEST_IN_LIMBS:
            rung = max(rung, self._ladder.interval_rungs)
        elif self._gives_way and state.rung == self._rung and len(state) >= 8:
            self._repeated_steps += state.prefixes.size
            if self._repeated_steps > 500 + self._steps // 2:
                self.gave_way = True
                raise OutOfRangeError
        state.inner, state.rung = self._run(rung, state.prefixes), rung

    def _run(self, rung: int, prefixes: Prefixes) -> Any:
        """The model's state for some prefixes. Those that begin alike share their first steps."""
        stepper, rows = self._ladder[rung], np.zeros(len(prefixes), np.int64)
        columns = prefixes.T.astype(np.int64)
        with stepper.arithmetic:
            state = stepper.start()
            if len(prefixes) == 1 and rung < self._ladder.interval_rungs:
                for first in range(0, len(columns), _PIECE):
                    state = stepper.run(state, columns[first : first + _PIECE, 0])
                    if first + _PIECE < len(columns):
                        self._budget.check()
                return state
            for length, symbols in enumerate(columns, 1):
                self._budget.check()
                if length == len(columns):
                    return stepper.extend(state, rows, symbols)
                steps, rows = np.unique(rows * self.end + symbols, return_inverse=True)
                state = stepper.extend(state, *np.divmod(steps, self.end))
        return state


def _is_vague(bounds: LogBounds, floor: float, width: float) -> bool:
    """Whether some weight that may reach the floor has wide bounds, for the size of its logarithm."""
    rows = np.flatnonzero(bounds.upper > max(floor, -1e299))
    lower, upper = bounds.lower[rows], bounds.upper[rows]
    return not (upper - lower < width + np.abs(upper) * (width * 1e-6 + 16 * SLACK)).all()
