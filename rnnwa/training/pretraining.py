"""Greedy layer-by-layer pretraining (Bengio, Lamblin, Popovici and Larochelle 2007).

Each hidden layer in turn learns, as an autoencoder, to reproduce what the layers below it give. No gradient
has to cross more than one hidden layer, so none vanishes. The targets play no part.
"""

from collections.abc import Sequence

import numpy as np

from rnnwa.arithmetic.tape import Reals
from rnnwa.budget import Budget
from rnnwa.models.feedforward import run_layers
from rnnwa.spec.feedforward import DenseLayer
from rnnwa.training.feedforward import FeedForwardObjective
from rnnwa.training.feedforward_weights import fresh_layer, parameters_of, with_parameters
from rnnwa.training.loop import Trainer
from rnnwa.training.settings import Descent, require_range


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
    for layer in layers[:-1]:
        units, inputs = layer.weights.shape
        autoencoder = [layer, fresh_layer(units, inputs, "linear", random)]
        # Centred targets spare the decoder from spending its first epochs on their mean.
        targets = features - features.mean(axis=0)
        objective = FeedForwardObjective(autoencoder, features, targets, range(len(features)))
        outcome = Trainer(objective, parameters_of(autoencoder), descent).run(budget)
        hidden.append(with_parameters(autoencoder, outcome.parameters)[0])
        _, features = run_layers(hidden[-1:], features.astype(np.float64))
    return (*hidden, layers[-1])
