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
from typing import Any

import numpy as np

from rnnwa.indices import Indices
from rnnwa.model import Children, Stepper, Use
from rnnwa.numeric.arithmetic import Array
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
from rnnwa.numeric.precision import LARGE_ALPHABET
from rnnwa.numeric.rounding import UNIT
from rnnwa.numeric.wide import Wide
from rnnwa.recurrent.layers import Recurrence
from rnnwa.recurrent.model import RUN_STEPS, Network, NetworkState, NetworkStepper
from rnnwa.recurrent.output_layer import LargeVocabularyStepper, LazyState, OutputLayer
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


def checked_steppers(network: Network, use: Use, quick: bool = True) -> Iterator[Stepper[Any]]:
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
            built[name] = _stepper(network, name, use)
        if stepper := built[name]:
            yield stepper


def _stepper(network: Network, check: str, use: Use) -> Stepper[Any] | None:
    if check == "none":
        return NetworkStepper(network.spec, Singles())
    if check == "quick":
        return _QuickCheckStepper(network.spec, use) if _quick_check_applies(network) else None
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


def _in_range(numbers: Numbers) -> bool:
    return numbers.binary or not numbers.out_of_range.any()


def _largest(numbers: Numbers) -> float:
    values = numbers.values if numbers.binary else numbers.floats
    return float(max(values.max(initial=0), -values.min(initial=0)))


def _norms(rows: Array) -> Floats:
    norms: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return norms


@dataclass(frozen=True)
class _QuickCheckState:
    own: NetworkState | LazyState
    """The state of the run in doubles."""
    singles: tuple[Memory, ...]
    """The memories of the second run."""
    error: Floats
    """(batch,): the estimated error of the log weight of a prefix and any one symbol after it."""
    length: int

    def __post_init__(self) -> None:
        self.own.weight.mantissa[np.isnan(self.error)] = np.nan

    def __len__(self) -> int:
        return len(self.own)

    @property
    def nbytes(self) -> int:
        return self.own.nbytes + sum(part.nbytes for memory in self.singles for part in memory)


class _QuickCheckStepper(Stepper[_QuickCheckState]):
    def __init__(self, spec: NetworkSpec, use: Use) -> None:
        """A weight needs one logit a step and the sum of all, so a large vocabulary's logits are not kept."""
        super().__init__(QuickCheck(), len(spec.alphabet))
        self._own: Any
        large = use == "weights" and self.end >= LARGE_ALPHABET
        if large and _in_range(spec.prediction) and _in_range(spec.prediction_bias):
            output = OutputLayer(spec, np.float64)
            self._own, self._row_norm = LargeVocabularyStepper(spec, self.arithmetic, output), output.norm
        else:
            self._own = NetworkStepper(spec, self.arithmetic)
            self._row_norm = _norms(self.arithmetic.lift(spec.prediction)).max()
        self.batch, self.threads_from = self._own.batch, self._own.threads_from
        if use == "weights" and not large:
            self.batch *= 4  # two threads wait less for Python's lock when their calls are long
        self._singles = Recurrence(spec, PerturbedSingles())
        # A bias far below the largest matters only to a logarithm so large that the tolerance grows with it.
        self._bias = abs(spec.prediction_bias.floats.max())

    def start(self) -> _QuickCheckState:
        return self._after_step(self._own.start(), self._singles.first_memories(), np.zeros(1), 0)

    def extend(self, state: _QuickCheckState, rows: Indices, symbols: Indices) -> _QuickCheckState:
        singles = self._singles.advance(state.singles, rows, symbols)
        own = self._own.extend(state.own, rows, symbols)
        return self._after_step(own, singles, state.error[rows], state.length + 1)

    def weight(self, state: _QuickCheckState, rows: Indices) -> Wide:
        weights: Wide = self._own.weight(state.own, rows)
        weights.mantissa[~(state.error[rows] <= allowed_error(weights, state.length))] = np.nan
        return weights

    def children(self, state: _QuickCheckState, floor: float = -np.inf) -> Children:
        children: Children = self._own.children(state.own, floor)
        return children

    def probabilities(self, state: _QuickCheckState) -> Wide:
        table: Wide = self._own.probabilities(state.own)
        table.mantissa[np.isnan(state.error)] = np.nan
        return table

    def logits_of(self, state: _QuickCheckState) -> Array | None:
        return self._own.logits_of(state.own)

    def run(self, state: _QuickCheckState, symbols: Indices) -> _QuickCheckState:
        for first in range(0, len(symbols), RUN_STEPS):
            if np.isnan(state.error[0]):
                break
            piece = symbols[first : first + RUN_STEPS]
            own, outputs = self._own.run_piece(state.own, piece)
            singles, second_outputs = self._singles.unroll(state.singles, piece)
            error = state.error + self._errors(outputs, second_outputs).sum()
            state = _QuickCheckState(own, singles, error, state.length + len(piece))
        return state

    def _after_step(
        self, own: NetworkState | LazyState, singles: tuple[Memory, ...], error: Floats, length: int
    ) -> _QuickCheckState:
        errors = self._errors([memory[0] for memory in own.memories], [memory[0] for memory in singles])
        return _QuickCheckState(own, singles, error + errors, length)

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


class _FullCheckStepper(NetworkStepper):
    """Its results have an axis of runs, which `checked` and `estimates` of its arithmetic compare."""

    def __init__(self, spec: NetworkSpec, arithmetic: PerturbedRuns) -> None:
        super().__init__(spec, arithmetic)
        self.threads_from /= 4  # each step makes four runs

    def _emit(self, outputs: Array) -> Array:
        own = outputs[..., :1]
        outputs[np.abs(outputs - own) > _DEVIATION * (1 + np.abs(own))] = np.nan
        return outputs

    def run_piece(self, state: NetworkState, symbols: Indices) -> tuple[NetworkState, list[Array]]:
        return (state, []) if np.isnan(state.weight.mantissa).any() else super().run_piece(state, symbols)
