"""The default evaluation: doubles with a rounding check of every string, and more precision where it fails.

An automaton with no negative weight needs no check, since nothing cancels in it. For a signed one, the error
is at most the number of roundings times the unit roundoff times the weight under absolute values (Higham,
Accuracy and Stability of Numerical Algorithms, section 3.5). That proved bound grows too fast where the
matrices rotate vectors, so the strings that it leaves open go on to two independent perturbed runs.
`network_checks` has the checks of networks.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from rnnwa.algorithms.checked import float_arithmetics, overflow_error
from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.tolerance import ROUNDOFF, agreed, agrees, allowed_error
from rnnwa.alphabet import Strings
from rnnwa.automata.dense import CompressedStepper
from rnnwa.automata.model import Automaton
from rnnwa.automata.sparse import SparseStepper
from rnnwa.budget import Budget
from rnnwa.model import FIRST_ROW, LanguageModel, Stepper
from rnnwa.numeric.doubles import Doubles, Magnitudes
from rnnwa.numeric.perturbed import Perturbed, PerturbedRuns
from rnnwa.numeric.weights import Weights
from rnnwa.numeric.wide import Wide
from rnnwa.recurrent.model import Network
from rnnwa.recurrent.rounding_check import network_language

_MANY = 256
_MUCH_WORK = 2**21
"""A second thread pays from so many strings, and so many values of neurons."""

Method = Callable[[Strings, Budget | None], Wide]
"""A way to weigh strings in floating point. It gives NaN for a weight that fails its check."""


class Scorer:
    """Weighs batch after batch of strings on one model. A string with an `UNKNOWN` symbol weighs 0.

    With `float32` nothing is checked, and a network runs in single precision.
    """

    def __init__(self, model: LanguageModel, float32: bool = False) -> None:
        self.model, self._float32 = model, float32

    @cached_property
    def _methods(self) -> Sequence[Method]:
        """The quickest comes first."""
        model = self.model
        if isinstance(model, Network):
            return [_NetworkRun(model, each).weigh for each in float_arithmetics(model, self._float32)]
        checked = model.signed and not self._float32
        return [_SignedRun(model).weigh if checked else _AutomatonRun(model, Doubles).weigh]

    def weigh(self, strings: Strings, budget: Budget | None = None) -> Weights:
        """Raises `OutOfTimeError` if the budget is spent."""
        values, pending = Wide.zeros(len(strings)), strings.known()
        with np.errstate(all="ignore"):
            for method in self._methods:
                if len(pending):
                    batch = strings if len(pending) == len(strings) else strings.take(pending)
                    values[pending] = method(batch, budget)
                    pending = pending[~np.isfinite(values.mantissa[pending])]
        if not len(pending):
            return Weights(values)
        if self._float32:
            raise overflow_error()
        from rnnwa.algorithms.enclosures import precise_weights

        precise = precise_weights(self.model, strings.take(pending), budget)
        values[pending] = Wide.from_weights(precise)
        return Weights(values, dict(zip(pending.tolist(), precise, strict=True)))


class _NetworkRun:
    def __init__(self, network: Network, arithmetic: Doubles) -> None:
        self._network, self._arithmetic = network, arithmetic

    @cached_property
    def _language(self) -> Stepper[Any]:
        return network_language(self._network, self._arithmetic)

    def weigh(self, strings: Strings, budget: Budget | None) -> Wide:
        if len(strings) >= _MANY and len(strings.symbols) * self._network.neurons >= _MUCH_WORK:
            from rnnwa.algorithms.threads import forward_in_halves

            values: Wide = forward_in_halves(self._language, strings, budget)
        else:
            values = forward(self._language, strings, budget)
        return agreed(values, strings.lengths) if isinstance(self._arithmetic, PerturbedRuns) else values


class _SignedRun:
    def __init__(self, automaton: Automaton) -> None:
        self._plain, self._magnitudes = (
            _AutomatonRun(automaton, Doubles),
            _AutomatonRun(automaton, Magnitudes),
        )
        self._perturbed = [_AutomatonRun(automaton, partial(Perturbed, seed)) for seed in (0, 1)]
        self._step_roundings = automaton.sparse(Magnitudes()).roundings()

    def weigh(self, strings: Strings, budget: Budget | None) -> Wide:
        values, magnitudes = self._plain.weigh(strings, budget), self._magnitudes.weigh(strings, budget)
        bound = (strings.lengths + 2) * self._step_roundings * ROUNDOFF * abs(magnitudes / values).floats()
        proved = (values.mantissa != 0) & (bound <= allowed_error(values, strings.lengths))
        if len(rest := np.flatnonzero(~proved & (magnitudes.mantissa != 0))):
            others = strings.take(rest)
            checks = [
                agrees(values[rest], run.weigh(others, budget), others.lengths) for run in self._perturbed
            ]
            values.mantissa[rest[~np.all(checks, axis=0)]] = np.nan
        return values


class _AutomatonRun:
    """An automaton in one kind of doubles, run in the way that suits each batch."""

    def __init__(self, automaton: Automaton, arithmetic: Callable[[], Doubles]) -> None:
        self._automaton, self._arithmetic = automaton, arithmetic

    def weigh(self, strings: Strings, budget: Budget | None) -> Wide:
        values: Wide = forward((self._spreads(strings) and self._compressed) or self._usual, strings, budget)
        # Dense vectors give up when their entries lie far apart. Sparse ones never do.
        if len(lost := np.flatnonzero(np.isnan(values.mantissa))):
            values[lost] = forward(self._sparse, strings.take(lost), budget)
        return values

    @cached_property
    def _usual(self) -> Stepper[Any]:
        return self._automaton.stepper(self._arithmetic())

    @cached_property
    def _sparse(self) -> SparseStepper:
        return self._automaton.sparse(self._arithmetic())

    @cached_property
    def _compressed(self) -> Stepper[Any] | None:
        return CompressedStepper.of(self._sparse)

    def _spreads(self, strings: Strings) -> bool:
        """Whether a trial on one string is in so many states at once that dense vectors would be quicker."""
        automaton, language = self._automaton, self._usual
        plain = isinstance(language, SparseStepper) and automaton.linear
        if not plain or len(strings.symbols) < 2000 or len(automaton.alphabet) * automaton.size > 2**24:
            return False
        first = strings.offsets[strings.lengths.argmax()]
        trial = strings.symbols[first : first + min(len(strings.symbols) // len(strings) + 1, 200)]
        state, entries = language.start(), 0
        for symbol in trial:
            state = language.extend(state, FIRST_ROW, np.array([symbol]))
            entries += len(state.entries)
        return entries / len(trial) > max(automaton.size / 40, 16)
