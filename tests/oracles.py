"""Random small models, and their weights by methods that share no code with the product."""

import functools
import itertools
import json
from fractions import Fraction

import mpmath

from rnnwa.spec.kinds import model_of
from rnnwa.spec.reading import parse_spec

CELLS = ["relu", "leaky-relu", "linear", "step", "tanh", "sigmoid", "lstm", "gru"]


def model_from(document):
    """The product's model of a spec that is given as a dictionary."""
    return model_of(parse_spec(json.dumps(document, default=str)))


def all_strings(symbols, longest, shortest=0):
    """Shorter first, then in the alphabet's order."""
    lengths = range(shortest, longest + 1)
    return ["".join(string) for length in lengths for string in itertools.product(symbols, repeat=length)]


def real(number):
    number = Fraction(number)
    return mpmath.mpf(number.numerator) / number.denominator


def random_automaton(rng, states=3, symbols="ab", signed=False, epsilons=False, failures=False, costs=False):
    """A sparse spec. Epsilon arcs only lead to higher states. Few distinct weights make ties common."""
    denominator = rng.choice([2, 4, 10, 1000])

    def weight():
        return Fraction(rng.randint(-denominator if signed or costs else 0, denominator), denominator)

    def ends():
        return {str(state): weight() for state in rng.sample(range(states), rng.randint(1, states))}

    density = rng.choice([0.25, 0.5, 1])
    pairs = [(str(source), str(target)) for source in range(states) for target in range(states)]
    arcs = [[s, symbol, t, weight()] for symbol in symbols for s, t in pairs if rng.random() < density]
    document = {"kind": "wfa", "alphabet": list(symbols), "initial": ends(), "arcs": arcs, "final": ends()}
    if epsilons:
        arcs += [[s, "", t, weight()] for s, t in pairs if int(s) < int(t) and rng.random() < 0.5]
    if failures:
        document["failures"] = [[str(s), str(rng.randrange(s)), weight()] for s in range(1, states)]
    return document | ({"weights": "neglog"} if costs else {})


def automaton_weight(document, string):
    """The sum over paths: a Fraction, or for costs an mpmath number."""

    @functools.cache
    def value(number):
        return mpmath.exp(-real(number)) if document.get("weights") == "neglog" else Fraction(number)

    @functools.cache
    def rest(state, string):
        arcs = [(symbol, t, value(weight)) for s, symbol, t, weight in document["arcs"] if s == state]
        total = sum(weight * rest(t, string) for symbol, t, weight in arcs if symbol == "")
        if string:
            ways = [weight * rest(t, string[1:]) for symbol, t, weight in arcs if symbol == string[0]]
        else:
            ways = [value(document["final"][state])] if state in document["final"] else []
        if not ways:
            ways = [value(w) * rest(t, string) for s, t, w in document.get("failures", []) if s == state]
        return total + sum(ways)

    with mpmath.workdps(60):
        return sum(value(weight) * rest(state, string) for state, weight in document["initial"].items())


def random_network(rng, cells=("relu",), units=3, symbols="ab", embedding=False, denominator=10):
    """A spec with one layer for each of `cells`."""

    def vector(size):
        return [Fraction(rng.randint(-denominator, denominator), denominator) for _ in range(size)]

    def table(size):
        return {name: vector(size) for name in [*symbols, "$"]}

    document = {"kind": "rnn", "alphabet": list(symbols), "layers": []}
    inputs = 2 if embedding else None
    if embedding:
        document["embedding"] = table(inputs)
    for cell in cells:
        rows = units * {"lstm": 4, "gru": 3}.get(cell, 1)
        layer = {"cell": cell} if cell in ("lstm", "gru") else {"activation": cell}
        layer |= {"weights": [vector(units) for _ in range(rows)], "initial": vector(units)}
        layer |= {"bias": vector(rows), "recurrent_bias": vector(rows)}
        layer["input"] = [vector(inputs) for _ in range(rows)] if inputs else table(rows)
        document["layers"].append(layer | ({"initial_cell": vector(units)} if cell == "lstm" else {}))
        inputs = units
    return document | {"prediction": table(units), "prediction_bias": {k: v[0] for k, v in table(1).items()}}


def _dot(row, vector):
    return sum(weight * value for weight, value in zip(row, vector, strict=True))


def _real(value):
    return real(value) if isinstance(value, Fraction | int) else value


def _sigmoid(value):
    return 1 / (1 + mpmath.exp(-_real(value)))


_ACTIVATIONS = {
    "relu": lambda x: max(x, 0),
    "linear": lambda x: x,
    "step": lambda x: int(x > 0),
    "tanh": lambda x: mpmath.tanh(_real(x)),
    "sigmoid": _sigmoid,
}


def _layer_step(layer, feed, state, cell):
    drive = layer["input"][feed] if isinstance(feed, str) else [_dot(row, feed) for row in layer["input"]]
    drive = [value + bias for value, bias in zip(drive, layer["bias"], strict=True)]
    echo = [
        _dot(row, state) + bias for row, bias in zip(layer["weights"], layer["recurrent_bias"], strict=True)
    ]
    total = [a + b for a, b in zip(drive, echo, strict=True)]
    n, tanh = len(state), _ACTIVATIONS["tanh"]
    if layer.get("cell") == "lstm":
        cell = [
            _sigmoid(total[n + i]) * cell[i] + _sigmoid(total[i]) * tanh(total[2 * n + i]) for i in range(n)
        ]
        return [_sigmoid(total[3 * n + i]) * tanh(cell[i]) for i in range(n)], cell
    if layer.get("cell") == "gru":
        new = [tanh(_sigmoid(total[i]) * echo[2 * n + i] + drive[2 * n + i]) for i in range(n)]
        return [
            (1 - _sigmoid(total[n + i])) * new[i] + _sigmoid(total[n + i]) * state[i] for i in range(n)
        ], None
    if layer["activation"] == "leaky-relu":
        slope = layer.get("slope", Fraction(1, 100))
        return [value if value > 0 else value * slope for value in total], None
    return [_ACTIVATIONS[layer["activation"]](value) for value in total], None


def network_step(document, memories, symbol):
    """The memories after a symbol, and the logits of the next. The start is `None` and the symbol `$`."""
    memories = memories or [(layer["initial"], layer.get("initial_cell")) for layer in document["layers"]]
    feed, later = document["embedding"][symbol] if "embedding" in document else symbol, []
    for layer, memory in zip(document["layers"], memories, strict=True):
        later.append(_layer_step(layer, feed, *memory))
        feed = later[-1][0]
    bias = document["prediction_bias"]
    return later, {name: _dot(row, feed) + bias[name] for name, row in document["prediction"].items()}


def softmax(logits):
    highest = max(logits.values())
    odds = {name: mpmath.exp(_real(logit - highest)) for name, logit in logits.items()}
    return {name: value / sum(odds.values()) for name, value in odds.items()}


def network_weight(document, string):
    """The weight of a string on a spec from `random_network`, neuron by neuron, to about 60 digits."""
    with mpmath.workdps(60):
        weight, memories = mpmath.mpf(1), None
        for symbol, following in zip(["$", *string], [*string, "$"], strict=True):
            memories, logits = network_step(document, memories, symbol)
            weight *= softmax(logits)[following]
        return weight
