"""Recurrent networks, against a run neuron by neuron. Their states stay bounded, so every run ends."""

import random
from functools import cache, partial

from conformance.cases import Case
from oracles import model_from, network_step, random_network, softmax


def case(cell):
    document = random_network(random.Random(cell), [cell], units=2, embedding=cell == "gru")
    document["prediction_bias"]["$"] = 2
    for layer in document["layers"]:
        layer["weights"] = [[weight / 3 for weight in row] for row in layer["weights"]]

    @cache
    def after(string):
        """The probability of a prefix, the network's memories, and the probabilities of the next symbol."""
        mass, memories, following = after(string[:-1]) if string else (1, None, {"$": 1})
        symbol = string[-1:] or "$"
        memories, logits = network_step(document, memories, symbol)
        return mass * following[symbol], memories, softmax(logits)

    def oracle(string):
        mass, _, following = after(string)
        return mass * following["$"], mass

    return Case(cell, partial(model_from, document), oracle)


CASES = [case(cell) for cell in ("relu", "lstm", "gru")]
