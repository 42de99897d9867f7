"""The rounding check of an automaton in doubles.

An automaton with no negative weight needs no check, since nothing cancels in it. For a signed one, the error
is at most the number of roundings times the unit roundoff times the weight under absolute values (Higham,
Accuracy and Stability of Numerical Algorithms, 2002, section 3.5). That proved bound grows too fast where the
matrices rotate vectors, so the strings that it leaves open go on to two independent perturbed runs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rnnwa.automata.model import Automaton
from rnnwa.indices import Indices
from rnnwa.model import Children, Stepper
from rnnwa.numeric.doubles import Doubles, Magnitudes, Perturbed, agrees, allowed_error
from rnnwa.numeric.rounding import UNIT
from rnnwa.numeric.wide import Wide


class SignedChecks:
    """The two checked steppers of a signed automaton, each built when it is first needed."""

    def __init__(self, automaton: Automaton) -> None:
        self._automaton = automaton

    def __iter__(self) -> Iterator[Stepper[Any]]:
        yield self._bounded
        yield self._perturbed

    @cached_property
    def _bounded(self) -> Stepper[Any]:
        return _BoundedRun(self._automaton)

    @cached_property
    def _perturbed(self) -> Stepper[Any]:
        return _PerturbedRuns(self._automaton, [Perturbed(0), Perturbed(1)])


@dataclass(frozen=True)
class _States:
    runs: list[Any]
    length: int

    def __len__(self) -> int:
        return len(self.runs[0])


class _Runs(Stepper[_States]):
    """An automaton's run in doubles, and runs in other arithmetics in step with it."""

    def __init__(self, automaton: Automaton, others: Sequence[Doubles]) -> None:
        super().__init__(Doubles(), len(automaton.alphabet))
        self._steppers = [automaton.doubles, *map(automaton.stepper, others)]

    def _each(self, state: _States) -> Iterator[tuple[Stepper[Any], Any]]:
        return zip(self._steppers, state.runs, strict=True)

    def start(self) -> _States:
        return _States([stepper.start() for stepper in self._steppers], 0)

    def extend(self, state: _States, rows: Indices, symbols: Indices) -> _States:
        return _States(
            [stepper.extend(run, rows, symbols) for stepper, run in self._each(state)], state.length + 1
        )

    def run(self, state: _States, symbols: Indices) -> _States:
        return _States(
            [stepper.run(run, symbols) for stepper, run in self._each(state)], state.length + len(symbols)
        )

    def batch_after(self, state: _States) -> int:
        return min(stepper.batch_after(run) for stepper, run in self._each(state))

    def children(self, state: _States, floor: float = -np.inf) -> Children:
        raise TypeError("the rounding check of a signed automaton vouches only for weights")


class _BoundedRun(_Runs):
    def __init__(self, automaton: Automaton) -> None:
        super().__init__(automaton, [Magnitudes()])
        self._step_roundings = automaton.sparse(Magnitudes()).roundings()

    def weight(self, state: _States, rows: Indices) -> Wide:
        values: Wide
        values, magnitudes = (stepper.weight(run, rows) for stepper, run in self._each(state))
        bound = (state.length + 2) * self._step_roundings * UNIT * abs(magnitudes / values).floats()
        proved = (values.mantissa != 0) & (bound <= allowed_error(values, state.length))
        return Wide(np.where(proved | (magnitudes.mantissa == 0), values.mantissa, np.nan), values.exponent)


class _PerturbedRuns(_Runs):
    def weight(self, state: _States, rows: Indices) -> Wide:
        values, *others = (stepper.weight(run, rows) for stepper, run in self._each(state))
        passed = np.all([agrees(values, other, state.length) for other in others], axis=0)
        return Wide(np.where(passed, values.mantissa, np.nan), values.exponent)
