"""Weighted automata, against dense matrices in which epsilon and failure arcs are resolved."""

from fractions import Fraction
from functools import cache, partial

import mpmath
from conformance.cases import Case
from oracles import model_from, real

STATES = "pqr"


def document(initial, arcs, final, failures="", **keys):
    """A spec from text. Arcs are `source symbol target weight`, with `-` for epsilon."""

    def rows(text):
        return [["" if word == "-" else word for word in row.split()] for row in text.split(",") if row]

    spec = {"kind": "wfa", "alphabet": ["a", "b"], "initial": dict(rows(initial)), "arcs": rows(arcs)}
    return spec | {"final": dict(rows(final))} | ({"failures": rows(failures)} if failures else {}) | keys


DOCUMENTS = {
    "dense": document(
        "p 0.5, q 0.25, r 0.25",
        ", ".join(
            f"{source} {symbol} {target} {1 + (2 * i + 3 * j + k * (i + 1)) % 7}/70"
            for i, source in enumerate(STATES)
            for j, target in enumerate(STATES)
            for k, symbol in enumerate("ab")
        ),
        "p 0.1, q 0.7, r 0.4",
    ),
    "sparse": document("p 1", "p a q 1/2, p b r 1/2, q a q 1/4, r a p 1/4", "q 3/4, r 3/4"),
    "signed": document(
        "p 1, q -0.3",
        "p a p 0.2, p a q -0.3, p b r 0.25, q a p 0.1, q b q -0.2, r b p 0.3",
        "p 0.5, q 0.4, r 0.7",
    ),
    "costs": document(
        "p 0", "p a q 1, p a r 1.5, p b p 2, q b r 1.25, r a p 1.75", "p 2, q 0.5, r -0.1", weights="neglog"
    ),
    "epsilons": document(
        "p 1", "p - q 0.5, q - p 0.2, q - r 0.3, p a p 0.1, q b r 0.3, r a q 0.15", "q 0.2, r 0.6"
    ),
    "failures": document(
        "r 1", "p a q 0.2, p b r 0.15, q b p 0.3, r a r 0.25", "p 0.6, r 0.5", "q p 0.8, r q 0.7"
    ),
}


@cache
def matrices(name):
    """The initial vector, a matrix for each symbol, the final vector and the masses of the states."""
    spec = DOCUMENTS[name]

    def value(text):
        return mpmath.exp(-real(text)) if "weights" in spec else real(Fraction(text))

    def row(state, symbol):
        """Stopping is the symbol `$`, whose weight stands in the first column."""
        arcs = spec["arcs"] + [[source, "$", "p", weight] for source, weight in spec["final"].items()]
        own = {target: value(w) for source, label, target, w in arcs if (source, label) == (state, symbol)}
        for source, target, weight in spec.get("failures", []):
            if source == state and symbol and not own:
                return [value(weight) * entry for entry in row(target, symbol)]
        return [own.get(target, 0) for target in STATES]

    steps = {symbol: mpmath.matrix([row(state, symbol) for state in STATES]) for symbol in ["", *"ab$"]}
    closure = (mpmath.eye(3) - steps[""]) ** -1
    a, b, final = closure * steps["a"], closure * steps["b"], closure * steps["$"][:, 0]
    initial = mpmath.matrix([[value(spec["initial"][s]) if s in spec["initial"] else 0 for s in STATES]])
    return initial, {"a": a, "b": b}, final, (mpmath.eye(3) - a - b) ** -1 * final


def oracle(name, string):
    vector, steps, final, masses = matrices(name)
    for symbol in string:
        vector = vector * steps[symbol]
    return (vector * final)[0], (vector * masses)[0]


CASES = [
    Case(name, partial(model_from, spec), partial(oracle, name), "weights" not in spec, name == "signed")
    for name, spec in DOCUMENTS.items()
]
