"""Greedy layer-by-layer pretraining (Bengio, Lamblin, Popovici and Larochelle 2007).

Each hidden layer in turn learns, as an autoencoder, to reproduce what the layers below it give. No gradient
has to cross more than one hidden layer, so none vanishes. The targets play no part.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rnnwa.budget import Budget
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.spec.feedforward import DenseLayer
from rnnwa.training.descent import Descent, require_range
from rnnwa.training.feedforward import (
    FeedForwardObjective,
    fresh_layer,
    parameters_of,
    run_layers,
    with_parameters,
)
from rnnwa.training.loop import Trainer
from rnnwa.training.tape import Reals


def pretrained(
    layers: Sequence[DenseLayer], features: Reals, epochs: int, seed: int, budget: Budget
) -> tuple[DenseLayer, ...]:
    """The layers after `epochs` for each hidden one, on scaled (rows, inputs) features."""
    require_range("pretrain", epochs, 0)
    if not epochs:
        return tuple(layers)
    random = np.random.default_rng([seed, 2])
    descent = Descent(epochs=epochs, validation=0, seed=seed)
    hidden = []
    values = features.astype(np.float64)
    for layer in layers[:-1]:
        hidden.append(_encoder(layer, values, descent, random, budget))
        _, values = run_layers(hidden[-1:], values)
    return (*hidden, layers[-1])


def _encoder(
    layer: DenseLayer, inputs: Floats, descent: Descent, random: np.random.Generator, budget: Budget
) -> DenseLayer:
    """The layer, trained so that a linear decoder can get its inputs back from it."""
    # Sigmoids vary little about a mean that is far from 0. Learn on standard inputs, then fold that in.
    center, scale = inputs.mean(axis=0), np.sqrt(inputs.var(axis=0).mean()) or 1.0
    standard = (inputs - center) / scale
    autoencoder = [layer, fresh_layer(len(layer.bias), inputs.shape[1], "linear", random)]
    objective = FeedForwardObjective(autoencoder, standard, standard, range(len(inputs)))
    outcome = Trainer(objective, parameters_of(autoencoder), descent).run(budget)
    encoder, _ = with_parameters(autoencoder, outcome.parameters)
    weights = encoder.weights.floats / scale
    return replace(
        encoder, weights=Numbers.of(weights), bias=Numbers.of(encoder.bias.floats - weights @ center)
    )
