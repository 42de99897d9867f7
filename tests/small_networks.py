"""Small networks whose consistency is known, and every claim that the finders can prove of a network."""

import json
from contextlib import suppress
from fractions import Fraction
from itertools import islice

import numpy as np
from oracles import model_from, random_network

from rnnwa.budget import Budget
from rnnwa.check.claims import Certificate, InvalidCertificateError
from rnnwa.check.core import Core, ExactRun, Request
from rnnwa.check.networks import check
from rnnwa.numeric.balls import Rationals
from rnnwa.numeric.doubles import Doubles
from rnnwa.recurrent.consistency import polynomial
from rnnwa.recurrent.consistency.cones import find_orbit
from rnnwa.recurrent.consistency.leaks import LeakFinder
from rnnwa.recurrent.consistency.stability import find_box, find_itineraries, find_lyapunov


def network(weights, inputs, gaps, **keys):
    """One layer. `inputs` and `gaps` have a row for each symbol. The marker's input is the first symbol's."""
    inputs = {"$": next(iter(inputs.values()))} | inputs
    prediction = gaps | {"$": [0] * len(weights)}
    document = {"kind": "rnn", "alphabet": list(gaps), "weights": weights, "input": inputs}
    return model_from(document | {"prediction": prediction} | keys)


def proposals(model, method, turns=4000):
    """What one finder proposes in a fixed number of turns, as it would be read back from a file."""
    core, budget = Core(model.spec, Doubles()), Budget()
    exact = ExactRun.start(Core(model.spec, Rationals())) if core.whole else None
    empty = np.zeros(0, int)
    finder = {
        "box": lambda: find_box(core, budget),
        "quadratic": lambda: find_lyapunov(core, budget),
        "leaks": lambda: LeakFinder(model, core, exact, Request(budget, 64)).from_start(),
        "itinerary": lambda: find_itineraries(core, budget),
        "orbit": lambda: find_orbit(core, budget) if exact and model.end == 1 else [],
        "polynomial": lambda: polynomial.find(exact, empty, np.zeros(1, int), budget, 64) if exact else [],
    }[method]()
    steps = islice(finder, turns)
    while True:
        try:
            with np.errstate(all="ignore"):
                certificate = next(steps)
        except (StopIteration, np.linalg.LinAlgError):
            return
        if certificate:
            yield Certificate(certificate.method, json.loads(json.dumps(certificate.data)))


def claim_of(model, certificate):
    with suppress(InvalidCertificateError):
        return check(model.spec, certificate)


def proof(model, method, turns=4000):
    """The finder's first certificate that holds, with its claim, or None."""
    for certificate in proposals(model, method, turns):
        if claim := claim_of(model, certificate):
            return certificate, claim
    return None


def all_proofs(model, turns):
    methods = ["box", "quadratic", "leaks", "itinerary", "orbit", "polynomial"]
    return [found for method in methods if (found := proof(model, method, turns))]


def tiny_network(rng):
    """A spec with an unbounded top, scaled to be unstable about half of the time."""
    top = rng.choice(["relu"] * 4 + ["leaky-relu", "linear"])
    below = rng.choice(
        [[]] * 6 + [["relu"], ["linear"], ["leaky-relu"], ["tanh"], ["step"], ["gru"], ["lstm"]]
    )
    document = random_network(
        rng,
        [*below, top],
        units=rng.randint(1, 3),
        symbols=rng.choice(["a", "ab"]),
        embedding=rng.random() < 0.2,
        denominator=rng.choice([1, 2, 16, 1000]),
    )
    for layer in document["layers"]:
        scale = rng.choice([1, Fraction(3, 2), 2])
        layer["weights"] = [[weight * scale for weight in row] for row in layer["weights"]]
        if layer.get("activation") == "leaky-relu":
            layer["slope"] = Fraction(rng.choice([-3, -1, 1, 5]), 4)
    return document


COUNTER = network([[1]], {"a": [1]}, {"a": [1]})
RESET = network([[1]], {"$": [0], "a": [1], "b": [-1]}, {"a": [1], "b": [0]})
HIDDEN_LEAK = network([[1.5, 1.5], [-2, -2]], {"a": [1, 1]}, {"a": [1, 1]})
FIBONACCI = [[1, 1], [1, 0]]
SWING = [[-1.2, -0.5, 0.95], [0.5, -1.2, 2.15], [0, 0, 1.05]]
ROTATION = [[0.6, -0.7], [0.7, 0.6]]

EXAMPLES = {
    # name: (finder, method, verdict, network)
    "a counter that favours stopping": (
        "box", "box", "consistent",
        network([[1, 0], [0, 0.5]], {"a": [1, 1], "b": [2, -1]}, {"a": [-1, 1], "b": [0, 2]}),
    ),
    "an unstable neuron that no input wakes": (
        "box", "box", "consistent",
        network([[2, 0.1], [0, 0.5]], {"a": [-1, 1], "b": [-2, 0]}, {"a": [1, 1], "b": [1, 0]}),
    ),
    "a damped rotation": (
        "quadratic", "quadratic", "consistent",
        network(ROTATION, {"a": [1, 1], "b": [2, 0]}, {"a": [1, 1], "b": [1, 0]}, activation="linear"),
    ),
    "an explosion that favours stopping": (
        "quadratic", "gated-quadratic", "consistent",
        network([[2, 0], [0, 0.5]], {"a": [1, 1], "b": [2, 0]}, {"a": [-1, 1], "b": [-2, 3]}),
    ),
    "a stable point beside an unstable ray": (
        "orbit", "orbit", "consistent",
        network([[0.6, -0.7, 0], [0.7, 0.6, 0], [0.1, 0, 2]], {"a": [3, 1, -1]}, {"a": [1, 1, 1]}),
    ),
    "an explosion for any symbols": (
        "leaks", "ray", "inconsistent",
        network(FIBONACCI, {"a": [1, 0], "b": [-1, 1]}, {"a": [1, -1], "b": [-1, 0]}),
    ),
    "an explosion in which stopping wins every other step": (
        "leaks", "ray", "consistent",
        network([[-1, 2], [2, -1]], {"$": [9, 0], "a": [1, 1]}, {"a": [1, -1]}),
    ),
    "an explosion with a swing that never settles": (
        "leaks", "ray", "inconsistent",
        network(SWING, {"$": [1, 0, 1], "a": [0, 0, 1], "b": [1, 0, 0]}, {"a": [0, 0, 1], "b": [0, -1, 0]}),
    ),
    "a counter": ("polynomial", "polynomial", "inconsistent", COUNTER),
    "a counter that one symbol resets": ("leaks", "polynomial", "inconsistent", RESET),
    "a ray that throws every run off": (
        # h keeps the direction (1, √2), but the other eigenvalue, -1/2 - 2√2, swings wider and wider.
        "itinerary", "itinerary", "consistent",
        network([[-0.5, 2], [4, -0.5]], {"a": [1, 0], "b": [0, 1]}, {"a": [1, -0.5], "b": [-1, -1]}),
    ),
}  # fmt: skip
