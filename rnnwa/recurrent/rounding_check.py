"""A network in doubles whose results become NaN where rounding errors may have grown too large.

The quick check runs only the recurrent layers a second time, in perturbed single precision. The output layer
feeds nothing back, so the Cauchy-Schwarz inequality bounds its error by that of the last layer's state. This
costs at most half a run in doubles.

The full check runs the whole network three more times, in perturbed doubles. It suits any network, and it
passes long or sensitive strings that the quick check cannot.

Both compare the neurons at every step, because two runs that have lost the true state can still agree in
their weights. They estimate the error and do not prove it. Source: Parker, Monte Carlo Arithmetic (1997).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rnnwa.indices import Indices
from rnnwa.model import Use
from rnnwa.numeric.arithmetic import Array, Matrix
from rnnwa.numeric.cells import Memory
from rnnwa.numeric.doubles import (
    TOLERANCE,
    Doubles,
    LongPerturbedRuns,
    PerturbedRuns,
    PerturbedSingles,
    Singles,
    allowed_error,
)
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.rounding import UNIT
from rnnwa.numeric.wide import Wide
from rnnwa.recurrent.layers import Recurrence
from rnnwa.recurrent.model import Network, NetworkState, NetworkStepper
from rnnwa.spec.records import NetworkSpec

_DEVIATION = 1e-4
"""How far a neuron may be from its value in a second run. Up to here, errors grow linearly."""

_LARGEST_PROJECTION = 4096
"""A layer whose projections are below this turns a deviation that passes into one of less than 1."""


class QuickCheck(Doubles):
    """Doubles, with a second run of a network's recurrent layers in `PerturbedSingles`."""

    def tanh(self, values: Array) -> Array:
        """This takes half of NumPy's time. Its error is absolute, like the perturbation of the second run."""
        result = values * 2
        np.exp(result, out=result)
        result += 1
        np.divide(-2, result, out=result)
        result += 1
        return result

    def matrix(self, numbers: Numbers) -> Matrix:
        """A large matrix is not copied again just to be transposed."""
        return self.lift(numbers).T if numbers.size > 2**22 else super().matrix(numbers)


def checked_steppers(network: Network, use: Use, quick: bool = True) -> Iterator[NetworkStepper]:
    """Each stepper is built when it is asked for. The quick check does not vouch for single neurons.

    Strings are weighed batch after batch, so the steppers for that are kept. The others start afresh, so
    that a seed gives the same samples every time.
    """
    names = ["quick", "full"] if quick else ["full"]
    if use == "sampling" and not network.smooth:
        names.append("long")
    built = network.weighing if use == "weights" else {}
    for name in ["none"] if network.basis == "floating-point" else names:
        if name not in built:
            built[name] = _stepper(network, name)
        if stepper := built[name]:
            yield stepper


def _stepper(network: Network, check: str) -> NetworkStepper | None:
    if check == "none":
        return NetworkStepper(network.spec, Singles())
    if check == "quick":
        return _QuickCheckStepper(network.spec) if _quick_check_applies(network) else None
    return _FullCheckStepper(network.spec, PerturbedRuns() if check == "full" else LongPerturbedRuns())


def _quick_check_applies(network: Network) -> bool:
    """Whether one second run is enough, as no deviation can vanish before it has been seen.

    A kink, a step, or a jump into saturation would swallow a deviation of one sign and not of the other.
    """
    if not network.smooth:
        return False
    embedding = network.spec.embedding
    below = None if embedding is None else _largest(embedding)
    for layer in network.spec.layers:
        state, inputs = max(1, _largest(layer.initial)), np.abs(Doubles().lift(layer.input))
        sizes = inputs.max(axis=1) if below is None else inputs.sum(axis=1) * below
        sizes += np.abs(Doubles().lift(layer.weights)).sum(axis=1) * state
        if not sizes.max() + _largest(layer.bias) + _largest(layer.recurrent_bias) <= _LARGEST_PROJECTION:
            return False
        below = state
    return True


def _largest(numbers: Numbers) -> float:
    values = numbers.values if numbers.binary else numbers.floats
    return float(max(values.max(initial=0), -values.min(initial=0)))


def _norms(rows: Array) -> Floats:
    norms: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return norms


@dataclass(frozen=True)
class _QuickCheckState(NetworkState):
    singles: tuple[Memory, ...]
    """The memories of the second run."""
    error: Floats
    """(batch,): the estimated error of the log weight of a prefix and any one symbol after it."""
    length: int


class _QuickCheckStepper(NetworkStepper):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec, QuickCheck())
        self._singles = Recurrence(spec, PerturbedSingles())
        self._row_norm = _norms(self._prediction.T).max()
        # A bias far below the largest matters only to a logarithm so large that the tolerance grows with it.
        self._bias = abs(spec.prediction_bias.floats.max())

    def start(self) -> NetworkState:
        return self._after_step(super().start(), self._singles.first_memories(), np.zeros(1), 0)

    def extend(self, state: NetworkState, rows: Indices, symbols: Indices) -> NetworkState:
        assert isinstance(state, _QuickCheckState)
        singles = self._singles.advance(state.singles, rows, symbols)
        return self._after_step(
            super().extend(state, rows, symbols), singles, state.error[rows], state.length + 1
        )

    def weight(self, state: NetworkState, rows: Indices) -> Wide:
        assert isinstance(state, _QuickCheckState)
        weights: Wide = super().weight(state, rows)
        weights.mantissa[~(state.error[rows] <= allowed_error(weights, state.length))] = np.nan
        return weights

    def run_piece(self, state: NetworkState, symbols: Indices) -> tuple[NetworkState, list[Array]]:
        assert isinstance(state, _QuickCheckState)
        if np.isnan(state.error[0]):
            return state, []
        after, outputs = super().run_piece(state, symbols)
        singles, second_outputs = self._singles.unroll(state.singles, symbols)
        error = state.error + self._errors(outputs, second_outputs).sum()
        return self._checked(after, singles, error, state.length + len(symbols)), outputs

    def _after_step(
        self, state: NetworkState, singles: tuple[Memory, ...], error: Floats, length: int
    ) -> NetworkState:
        errors = self._errors([memory[0] for memory in state.memories], [memory[0] for memory in singles])
        return self._checked(state, singles, error + errors, length)

    def _errors(self, outputs: list[Array], second_outputs: list[Array]) -> Floats:
        """The error of each row's log-probabilities, from each layer's outputs; NaN if it is too large."""
        deviations = [
            own.astype(np.float32) - other for own, other in zip(outputs, second_outputs, strict=True)
        ]
        state_errors = _norms(deviations[-1]) / PerturbedSingles.GAIN + UNIT * _norms(outputs[-1])
        errors: Floats = 2 * (self._row_norm * state_errors + UNIT * self._bias)
        passed = errors <= TOLERANCE
        for deviation in deviations:
            passed &= np.abs(deviation).max(axis=1) <= _DEVIATION
        return np.where(passed, errors, np.nan)

    @staticmethod
    def _checked(
        state: NetworkState, singles: tuple[Memory, ...], error: Floats, length: int
    ) -> NetworkState:
        state.log_next[np.isnan(error)] = np.nan
        return _QuickCheckState(state.memories, state.log_next, state.weight, singles, error, length)


class _FullCheckStepper(NetworkStepper):
    """Its results have an axis of runs, which `checked` and `estimates` of its arithmetic compare."""

    def _emit(self, outputs: Array) -> Array:
        own = outputs[..., :1]
        outputs[np.abs(outputs - own) > _DEVIATION * (1 + np.abs(own))] = np.nan
        return outputs

    def run_piece(self, state: NetworkState, symbols: Indices) -> tuple[NetworkState, list[Array]]:
        return (state, []) if np.isnan(state.weight.mantissa).any() else super().run_piece(state, symbols)
