"""One more neuron in the last layer, a guard, makes a ReLU network consistent.

A network is inconsistent when its state grows without bound and outweighs the end marker. The guard's
weights make it grow at least as fast as any symbol's lead, and it adds to the end marker's logit.
`rnnwa.check` has the proof.

The guard's bias keeps it at 0 until the state is many times larger than on any string of the corpus. So
those strings keep their weights exactly, and only runs that have blown up are cut short.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from rnnwa.check.core import is_piecewise_linear
from rnnwa.check.networks import growth_matrices
from rnnwa.errors import InputError
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.spec.records import NetworkSpec
from rnnwa.training.diagnostics import peaks
from rnnwa.training.objective import Parameters, short_decimals
from rnnwa.training.recurrent import RecurrentObjective
from rnnwa.training.recurrent_weights import with_parameters
from rnnwa.training.tape import Reals

HEADROOM = 10
_LARGEST = 1e38  # that single precision holds


def repair_for(objective: RecurrentObjective) -> Callable[[Parameters], NetworkSpec]:
    """A function from parameters to a consistent network. An error comes before training if none exists."""
    spec = objective.spec
    if not is_piecewise_linear(spec.layers[-1]):  # it is bounded, and so consistent as it is
        return partial(with_parameters, spec)
    if not growth_matrices(spec):
        raise InputError("--consistent does not support linear or leaky-relu layers; use --cell relu")

    def repair(parameters: Parameters) -> NetworkSpec:
        with threadpool_limits(1, "blas"):  # so that the number of cores changes no rounding
            return guarded(with_parameters(spec, parameters), peaks(objective, parameters))

    return repair


def guarded(spec: NetworkSpec, highest: Mapping[str, Reals]) -> NetworkSpec:
    """`highest` has each ReLU's largest value on the corpus."""
    last, depth, prediction = spec.layers[-1], len(spec.layers), spec.prediction.floats
    # The small additions outweigh all rounding, here and in the way to single precision.
    leads = (prediction - prediction[-1]).max(axis=0) + 1e-9 * np.abs(prediction).max()
    rows = [1.001 * leads @ np.maximum(matrix.floats, 0) + 1e-6 for matrix in growth_matrices(spec)]
    usual = rows[0] @ np.maximum(highest[f"layer {depth} state"], last.initial.floats)
    if len(rows) == 1:
        rows.append(np.zeros(last.input.shape[1]))
    else:
        usual += rows[1] @ highest[f"layer {depth - 1} state"]
    threshold = np.fmin(HEADROOM * (usual + 1), _LARGEST)
    layer = replace(
        last,
        weights=_appended(_appended(last.weights, rows[0]), np.zeros(last.units + 1), axis=1),
        input=_appended(last.input, rows[1]),
        bias=_appended(last.bias, -threshold),
        recurrent_bias=_appended(last.recurrent_bias, 0),
        initial=_appended(last.initial, 0),
    )
    stops = np.arange(len(prediction)) == len(spec.alphabet)
    return replace(
        spec,
        layers=(*spec.layers[:-1], layer),
        prediction=_appended(spec.prediction, stops.astype(float), axis=1),
        neurons=(*spec.neurons, _guard_name(spec.neurons)) if spec.neurons else (),
    )


def _appended(numbers: Numbers, last: Floats | float, axis: int = 0) -> Numbers:
    """The numbers with one more entry, row or column, in single precision if that holds it."""
    values = np.expand_dims(last, axis).astype(np.float64)
    if np.abs(values).max() > _LARGEST:
        added = Numbers(values)
    else:
        added = Numbers(values.astype(np.float32)) if numbers.binary else short_decimals(values)
    return Numbers.concatenate([numbers, added], axis)


def _guard_name(taken: tuple[str, ...]) -> str:
    name = "guard"
    while name in taken:
        name += "'"
    return name
