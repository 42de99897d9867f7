"""Every condition of every checker has a certificate that breaks it.

A row with a `verdict` meets all the other conditions. If it has a `truth` too, that verdict is false. Where a
row has neither, the checker could not go on without the condition.
"""

import ast
import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import pytest

import rnnwa
from rnnwa.check.digest import digest
from rnnwa.spec.reading import parse_spec

CHECKERS = Path(sys.modules[digest.__module__].__file__).parent
CONSISTENT, INCONSISTENT, DIVERGENT = "consistent", "inconsistent", "divergent"


class Row(NamedTuple):
    failure: str
    model: dict[str, Any]
    certificate: dict[str, Any]
    verdict: str | None = None
    """What the certificate would prove without the condition."""
    truth: str | None = None
    """The model's real verdict, where that differs."""


def automaton(arcs, final, initial=None, **keys):
    """Its nodes are the start, then the states, then the end."""
    return {
        "kind": "wfa",
        "alphabet": ["a"],
        "initial": initial or {"p": 1},
        "arcs": arcs,
        "final": final,
    } | keys


def loop(weight, final, **keys):
    return automaton([["p", "a", "p", weight]], {"p": final}, **keys)


def network(weights, start, step, gaps, **keys):
    """One symbol and one layer, whose first state is the activation of `start`."""
    inputs, prediction = {"$": start, "a": step}, {"$": [0] * len(gaps), "a": gaps}
    return {
        "kind": "rnn",
        "alphabet": ["a"],
        "weights": weights,
        "input": inputs,
        "prediction": prediction,
    } | keys


def neuron(weight, start, step, gap=1, **keys):
    return network([[weight]], [start], [step], [gap], **keys)


def with_b(model, step, gaps):
    """The network with a second symbol."""
    inputs, prediction = model["input"] | {"b": step}, model["prediction"] | {"b": gaps}
    return model | {"alphabet": ["a", "b"], "input": inputs, "prediction": prediction}


def method(name, **defaults):
    return lambda **data: {"method": name, "data": defaults | data}


def dyadics(*numbers):
    return [f"{number}p0" for number in numbers]


def case(on=(), off=(), multipliers=(0,) * 6):
    """For one ReLU y = relu(z) of the state s. The multipliers are the lower triangle for s, y and y - z."""
    return {"on": on, "off": off, "multipliers": multipliers}


ON, OFF = case(on=[0]), case(off=[0])
ELLIPSE = [[0, 1], [0.25, 0]]
"""The frame of an orbit in which one neuron stays within 1/4 of 0."""

solution = method("solution", masses=["1", "1", "1"])
enclosure = method("enclosure", masses=dyadics(1, 1, 1), margins=dyadics(3, 2, 1), bits=64)
growth = method("growth", nodes=[1], amounts=["1"])
series, bounded, guard, contraction = map(method, ["series", "bounded", "guard", "contraction"])
box = method("box", delay=0, depth=0, ends=[0, 5])
quadratic = method("quadratic", steps=1, gated=False, energy=[1], multipliers=[0], cases=[ON, OFF])
polynomial = method("polynomial", prefix=[], loop=[[0, 1]], rates=["1", "1"])
ray = method("ray", prefix=[], frame=[[1]], unsettled=[[]], multipliers=[0], growth=1.5, margin=0.25)
orbit = method("orbit", prefix=[], frame=ELLIPSE, unsettled=[[]], multipliers=[0], growth=0.5, margin=0.25)
itinerary = method("itinerary", length=1, refutations={})

FAIR, SHORT, INFINITE = loop("1/2", "1/2"), loop("1/2", "1/4"), loop(2, 1)
COSTS = loop(-1, 0, initial={"p": 0}, weights="neglog")
CANCELLING = automaton(
    [["p", "a", "p", 2], ["q", "a", "q", 2]], {"p": 1, "q": -1, "r": 1}, dict.fromkeys("pqr", 1)
)
VAST_RING = automaton([[f"s{n}", "a", f"s{(n + 1) % 99}", "-1e999"] for n in range(99)], {"s0": 1}, {"s0": 1})

COUNTER, DOUBLING, HALVING = neuron(1, 1, 1), neuron(2, 10, 0), neuron("1/2", 10, 0)
FALLING = neuron(2, -10, 0, gap=-1, activation="linear")
"""Its state tends to minus infinity, and its lead to infinity."""
SILENT = {"kind": "rnn", "alphabet": [], "weights": [[0]], "input": {"$": [1]}, "prediction": {"$": [1]}}
FED = {
    "kind": "rnn",
    "alphabet": ["a"],
    "layers": [
        {"activation": "step", "weights": [[0]], "input": {"$": [0], "a": [1]}},
        {"activation": "relu", "weights": [[2]], "input": [[10]], "bias": [-1]},
    ],
    "prediction": {"$": [0], "a": [1]},
}
"""Its top layer explodes, and would rest at 0 without the layer below."""
BLINDED_GUARD = network([[1, 0, 0], [0, 1, 0], [1, -1, 0]], [1, 1, 0], [1, 1, 0], [1, 0, -1])
IDLE_GUARD = network([[1, 0], [0, 0]], [1, 0], [1, 0], [1, -1])
OVERTAKEN = network([[2, 0], [0, 4]], [100, 1], [0, 0], [1, "-1/2"])
LATE_STOP = network([[1, 0], [1, 0]], [1, 0], [1, -100], [1, -2])
WIDENING_SWING = network([[-2, 0], [1, 4]], ["101/100", 0], [3, -2], [0, 1])
"""The first neuron swings ever wider around 1, until it wakes the second."""
HIDDEN_LEAK = network([[1.5, 1.5], [-2, -2]], [1, 1], [1, 1], [1, 1])
PLANE = [[1, 0], [0, 1]]


def grammar(*rules):
    return {"kind": "grammar", "rules": [[left, list(right), weight] for left, right, weight in rules]}


def part(lower, upper, vector="1", nonterminal=0):
    return {"nonterminals": [nonterminal], "lower": [lower], "upper": upper and [upper], "vector": [vector]}


def parts(*listed):
    return fixed_point(parts=listed)


def diverging(*steps, sweeps=0, growth="1"):
    steps = [[[vector], [point]] for vector, point in steps]
    return fixed_point(divergence={"nonterminals": [0], "sweeps": sweeps, "steps": steps, "growth": [growth]})


fixed_point = method("fixed-point", bits=64, parts=[])
LEAKY = grammar(("S", "SS", "2/3"), ("S", "a", "1/3"))
CRITICAL = grammar(("S", "SS", "1/2"), ("S", "a", "1/2"))
NESTED = grammar(("S", "A", 1), ("A", "a", 2))
LIGHT = grammar(("S", "a", "1/2"))
ONE = part("1", "1")

ROWS = [
    # Grammars
    Row("a grammar has no method 'box'", LEAKY, box()),
    Row("a part must be a mapping", LEAKY, parts([])),
    Row("`lower` must hold numbers of at least 0, such as 2/3 or 5p-3", LEAKY, parts(part("-1", "1"))),
    Row("a nonterminal is useless, or is listed twice", grammar(("S", "S", 1)), parts(ONE)),
    Row("a nonterminal is useless, or is listed twice", CRITICAL, parts(ONE, ONE), CONSISTENT),
    Row("a part uses a nonterminal that is not listed before it", NESTED, parts(ONE)),
    Row("a lower bound is 0, or above its polynomial", LIGHT, parts(ONE), CONSISTENT, INCONSISTENT),
    Row("a lower bound is 0, or above its polynomial", LEAKY, parts(part("0", "1/2")), INCONSISTENT),
    Row("a `vector` has a 0, or the Jacobian enlarges it", LEAKY, parts(ONE), CONSISTENT, INCONSISTENT),
    Row("a `vector` has a 0, or the Jacobian enlarges it", LEAKY, parts(part("1", "1", "0")), CONSISTENT),
    Row("an upper bound rests on a part that has none", NESTED, parts(part("1", None, nonterminal=1), ONE)),
    Row("an upper bound is below its polynomial", grammar(("S", "a", 2)), parts(ONE),
        CONSISTENT, INCONSISTENT),
    Row("the Jacobian does not shrink the vector of a step", grammar(("S", "SS", 1), ("S", "a", 1)),
        diverging(("0", "1")), DIVERGENT),
    Row("a step goes further than Newton's", CRITICAL, diverging(("1", "2")), DIVERGENT, CONSISTENT),
    Row("the Jacobian does not enlarge `growth`", CRITICAL, diverging(sweeps=5), DIVERGENT, CONSISTENT),
    Row("the Jacobian does not enlarge `growth`", CRITICAL, diverging(growth="0")),
    # Automata
    Row("its method is not one for automata", FAIR, box()),
    Row("`masses` is not a list", FAIR, solution(masses="111"), CONSISTENT),
    Row("an entry of `masses` is not a number of the right form", FAIR, solution(masses=["1", "1", "1/0"])),
    Row("the weights do not add up to a rational number", COSTS, solution()),
    Row("there is not one mass for each node", FAIR, solution(masses=["1", "1"])),
    Row("there is not one mass for each node", FAIR, solution(absolute=["1", "1"])),
    Row("a mass is negative", INFINITE, solution(masses=["-1", "-1", "1"]), INCONSISTENT, DIVERGENT),
    Row("a mass is negative", loop(-2, 3), solution(absolute=["-3", "-3", "1"]), CONSISTENT, DIVERGENT),
    Row("the masses do not solve x = Mx + e", SHORT, solution(), CONSISTENT, INCONSISTENT),
    Row("the absolute masses do not solve x = |M|x + e", loop(-2, 3), solution(), CONSISTENT, DIVERGENT),
    Row("`bits` is not a precision within the limit", FAIR, enclosure(bits=1)),
    Row("`bits` is not a precision within the limit", FAIR, enclosure(bits=2**40)),
    Row("`bits` is too large for the number of arcs",
        automaton([["p", "a", "p", "1e-5"]] * 2**14, {"p": 1}), enclosure(bits=2**18)),
    Row("there is not one mass and one margin for each node", FAIR, enclosure(margins=dyadics(3, 2))),
    Row("the margins do not satisfy 0 <= |M|z < z",
        INFINITE, enclosure(masses=dyadics(-1, -1, 1)), INCONSISTENT, DIVERGENT),
    Row("the margins do not satisfy 0 <= |M|z < z",
        INFINITE, enclosure(masses=dyadics(-1, -1, 1), margins=dyadics(-1, -3, 1)), INCONSISTENT, DIVERGENT),
    Row("the margins do not satisfy 0 <= |M|z < z",
        loop(-2, 6), enclosure(masses=dyadics(2, 2, 1)), INCONSISTENT, DIVERGENT),
    Row("`nodes` is not a list of node numbers", INFINITE, growth(nodes=[1.5]), DIVERGENT),
    Row("`nodes` is not a list of node numbers", INFINITE, growth(nodes=[-2])),
    Row("growth proves nothing where weights of both signs may cancel",
        CANCELLING, growth(), DIVERGENT, CONSISTENT),
    Row("each node needs one amount", FAIR, growth(nodes=[], amounts=[])),
    Row("each node needs one amount", FAIR, growth(nodes=[1, 1], amounts=["1", "1"])),
    Row("each node needs one amount", INFINITE, growth(amounts=["1", "1"])),
    Row("a node is not in the model", INFINITE, growth(nodes=[3])),
    Row("the cycles do not have rational weights", COSTS, growth()),
    Row("an amount is not positive", FAIR, growth(amounts=["0"]), DIVERGENT, CONSISTENT),
    Row("an amount is not positive", FAIR, growth(amounts=dyadics(-1), bits=64), DIVERGENT, CONSISTENT),
    Row("the amounts shrink", FAIR, growth(), DIVERGENT, CONSISTENT),
    Row("the amounts shrink",
        loop("1 - 1e-30", "1e-30"), growth(amounts=dyadics(1), bits=64), DIVERGENT, CONSISTENT),
    Row("this model cannot be summed by length", COSTS, series()),
    Row("this model is too large to be summed by length", VAST_RING, series()),

    # What the checkers of networks share
    Row("the method is not one for networks", COUNTER, solution()),
    Row("the alphabet is empty", SILENT, contraction(), CONSISTENT),
    Row("the last layer is not piecewise linear",
        neuron(2, 1, 1, activation="tanh"), contraction(), CONSISTENT),
    Row("`ends` must be a list", HALVING, box(ends=None)),
    Row("`ends` must have 2 entries", HALVING, box(ends=[0, 10, 10])),
    Row("`ends` must hold finite numbers", HALVING, box(ends=[0, "10"]), CONSISTENT),
    Row("`ends` must hold finite numbers", COUNTER, box(ends=[0, float("inf")])),
    Row("`ends` must hold finite numbers", COUNTER, box(ends=[0, float("nan")])),
    Row("`delay` must be a whole number from 0 to 1000000", HALVING, box(delay=1.5), CONSISTENT),
    Row("`loop` must be a whole number from 0 to 0", COUNTER, polynomial(loop=[[1, 1]])),
    Row("`prefix` is longer than 100,000,000 symbols", COUNTER, polynomial(prefix=[[0, 10**8], [0, 1]])),

    # Bounded, guard and contraction
    Row("the last layer is not bounded", COUNTER, bounded(), CONSISTENT, INCONSISTENT),
    Row("the last layer must be a ReLU, above a ReLU or a bounded layer",
        FALLING, guard(), CONSISTENT, INCONSISTENT),
    Row("the guard has a negative weight", BLINDED_GUARD, guard(), CONSISTENT, INCONSISTENT),
    Row("the last neuron does not favour stopping", neuron(0, 1, 1), guard(), CONSISTENT),
    Row("a symbol's logit may outgrow the guard", IDLE_GUARD, guard(), CONSISTENT, INCONSISTENT),
    Row("a layer is not proved to be a contraction", COUNTER, contraction(), CONSISTENT, INCONSISTENT),
    Row("a layer is not proved to be a contraction",
        neuron("1/2", -1, -1, -1, activation="leaky-relu", slope=2), contraction(), CONSISTENT, INCONSISTENT),

    # Box
    Row("a logit may outgrow that of stopping in an unbounded box",
        COUNTER, box(ends=[0, None]), CONSISTENT, INCONSISTENT),
    Row("a logit may outgrow that of stopping in an unbounded box",
        FALLING, box(ends=[None, 0]), CONSISTENT, INCONSISTENT),
    Row("a step leads out of the boxes", COUNTER, box(), CONSISTENT, INCONSISTENT),
    Row("a step leads out of the boxes", FALLING, box(ends=[-10, 0]), CONSISTENT, INCONSISTENT),
    Row("a step leads out of the boxes", with_b(neuron(1, 0, 0), [1], [0]), box(), CONSISTENT),
    Row("a run may start outside the boxes", DOUBLING, box(ends=[0, 0]), CONSISTENT, INCONSISTENT),

    # Quadratic
    Row("`gated` must be true or false", HALVING, quadratic(gated=0), CONSISTENT),
    Row("each of the `cases` must be an object", HALVING, quadratic(cases=[[]])),
    Row("the cases do not cover every state",
        DOUBLING, quadratic(cases=[OFF, OFF]), CONSISTENT, INCONSISTENT),
    Row("the cases do not cover every state", DOUBLING, quadratic(cases=[]), CONSISTENT, INCONSISTENT),
    Row("a multiplier has the wrong sign",
        DOUBLING, quadratic(cases=[case(on=[0], multipliers=[-9, 0, 0, 0, 0, 0]), OFF]),
        CONSISTENT, INCONSISTENT),
    Row("the Lyapunov function is not proved positive",
        DOUBLING, quadratic(energy=[-1], cases=[ON, case(off=[0], multipliers=[0, 0, 0, 1, 0, 0])]),
        CONSISTENT, INCONSISTENT),
    Row("the Lyapunov function is not proved to decrease", COUNTER, quadratic(), CONSISTENT, INCONSISTENT),

    # Polynomial
    Row("checking it would hold more numbers than the limit of 8,589,934,592 bits",
        COUNTER, polynomial(loop=[[0, 10**8]])),
    Row("the loop is empty", COUNTER, polynomial(loop=[])),
    Row("`rates` must be up to 16 fractions, none negative",
        WIDENING_SWING, polynomial(rates=["-2", "1"]), CONSISTENT, INCONSISTENT),
    Row("`rates` must be up to 16 fractions, none negative",
        COUNTER, polynomial(rates=["1"] * 17), INCONSISTENT),
    Row("one of the rates must be 1", DOUBLING, polynomial(rates=["2"])),
    Row("a layer is not piecewise linear", FED, polynomial(), CONSISTENT, INCONSISTENT),
    Row("the state does not obey the recurrence of `rates`",
        COUNTER, polynomial(rates=["1"]), CONSISTENT, INCONSISTENT),
    Row("a pre-activation may change sign", LATE_STOP, polynomial(), INCONSISTENT, CONSISTENT),
    Row("the loop's logits are not proved to outgrow the others",
        with_b(neuron(1, 0, 0), [1], [0]), polynomial()),
    Row("the loop's logits are not proved to outgrow the others", with_b(COUNTER, [-9], [1]), polynomial()),

    # Ray, with the conditions on any cone
    Row("`frame` or `unsettled` is empty", DOUBLING, ray(frame=[])),
    Row("`frame` or `unsettled` is empty", DOUBLING, orbit(unsettled=[])),
    Row("`frame` has the wrong size for the network", DOUBLING, ray(frame=PLANE)),
    Row("the margin must be above 0 and at most 1", HALVING, ray(margin=-15), INCONSISTENT, CONSISTENT),
    Row("the margin must be above 0 and at most 1", DOUBLING, ray(margin=2)),
    Row("the growth must be above 1", neuron(1, 10, 0), ray(growth=0.5), INCONSISTENT, CONSISTENT),
    Row("a pre-activation may change sign", OVERTAKEN, ray(frame=PLANE), INCONSISTENT, CONSISTENT),
    Row("a round may map the cone to its negative",
        neuron(-2, 10, 0, activation="linear"), ray(), INCONSISTENT, CONSISTENT),
    Row("the cone is not proved invariant", HALVING, ray(), INCONSISTENT, CONSISTENT),
    Row("the state after the prefix could not be computed precisely enough",
        neuron(2, "1e999 / 3", 0), ray(prefix=[[0, 1]])),
    Row("the prefix does not end in the cone",
        neuron(2, -10, 0, activation="linear"), ray(), INCONSISTENT, CONSISTENT),
    Row("the inputs may push the state out of the cone", neuron(2, 10, -10), ray(), INCONSISTENT, CONSISTENT),
    Row("no symbol is proved likelier than stopping on the cone",
        with_b(neuron(2, 10, 0, gap=-1), [0], [-1]), ray(), INCONSISTENT, CONSISTENT),
    Row("the bound on the probability of stopping is not below 1", neuron(2, 10, 0, gap="1/1000"), ray()),

    # Orbit
    Row("an orbit needs a network with one symbol",
        with_b(neuron(2, 0, -1), [1], [0]), orbit(), CONSISTENT, INCONSISTENT),
    Row("a layer is not piecewise linear", FED, orbit(), CONSISTENT, INCONSISTENT),
    Row("`frame` has the wrong size for the network", DOUBLING, orbit(frame=[[1]])),
    Row("the slice of the cone is not bounded",
        DOUBLING, orbit(frame=PLANE, growth=1.5), CONSISTENT, INCONSISTENT),
    Row("the prefix does not end in the cone", neuron(2, 10, -1), orbit(), CONSISTENT, INCONSISTENT),

    # Itinerary. The demands of one step of one neuron are the state, the gap and the signed pre-activation.
    Row("`refutations` must be an object", DOUBLING, itinerary(refutations=[])),
    Row("the network is not one ReLU layer of up to 12 neurons",
        FALLING, itinerary(refutations={"0": [1]}), CONSISTENT, INCONSISTENT),
    Row("the unrefuted itineraries are not disjoint cycles",
        HIDDEN_LEAK, itinerary(), CONSISTENT, INCONSISTENT),
    Row("the unrefuted itineraries are not disjoint cycles", DOUBLING, itinerary(refutations={"0": [0]})),
    Row("the unrefuted itineraries are not disjoint cycles", DOUBLING, itinerary(refutations={"0": []})),
    Row("the state may grow without bound along a cycle",
        DOUBLING, itinerary(refutations={"0-": [2]}), CONSISTENT, INCONSISTENT),
    Row("the state may grow without bound along a cycle",
        COUNTER, itinerary(refutations={"0-": [2]}), CONSISTENT, INCONSISTENT),

    # The file
    Row("this is not JSON", FAIR, "{"),
    Row("this JSON is nested too deeply or has too long a number", FAIR, "[" * 100_000),
    Row("this is not a certificate", FAIR, solution() | {"kind": "wfa"}),
    Row("this rnnwa reads certificates of format 1, and not 9", FAIR, solution() | {"format": 9}),
    Row("the certificate's `digits` is missing or of the wrong type", FAIR, solution() | {"digits": "17"}),
    Row("the tolerance must be 0, or at least", FAIR, solution() | {"tolerance": "-1"}),
    Row("It was made for another model", FAIR, solution() | {"model": "sha256:0"}),
    Row("It says 'divergent', but its data give 'consistent'", FAIR, solution() | {"verdict": DIVERGENT}),
]  # fmt: skip

NOT_FROM_FILES = [
    "the prefix does not start with the given symbols",  # only a search gives symbols
    "the error of the masses has no bound",  # follows from the condition on the margins
]


def verify(row, file):
    """The result of verifying the row's certificate."""
    text = json.dumps(row.model)
    header = {"kind": "rnnwa-certificate", "format": 1, "model": digest(parse_spec(text)), "digits": 17}
    header["verdict"] = row.verdict or CONSISTENT
    is_text = isinstance(row.certificate, str)
    file.write_text(row.certificate if is_text else json.dumps(header | row.certificate))
    return rnnwa.verify(rnnwa.loads(text), file)


def problem(row, file):
    try:
        result = verify(row, file)
    except rnnwa.InputError as error:
        return str(error)
    assert not result.valid
    return result.problem


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: row.failure)


@each(ROWS)
def test_the_certificate_is_rejected(row, tmp_path):
    assert row.failure in problem(row, tmp_path / "proof.json")


@each([row for row in ROWS if row.verdict])
def test_no_other_condition_rejects_it(row, tmp_path, monkeypatch):
    problem(row, tmp_path / "proof.json")  # loads the checker
    for name, module in list(sys.modules.items()):
        if name.startswith("rnnwa.") and (require := vars(module).get("require")):
            monkeypatch.setattr(module, "require", waiving(row.failure, require))
    result = verify(row, tmp_path / "proof.json")
    assert result.valid, result.problem


def waiving(waived, require):
    return lambda condition, failure: require(condition or failure == waived, failure)


@each([row for row in ROWS if row.truth])
def test_the_forged_verdict_is_false(row):
    assert rnnwa.consistency(rnnwa.loads(json.dumps(row.model))).verdict == row.truth != row.verdict


def conditions():
    """The message of each place in the checkers that rejects a certificate, as a regular expression."""
    for path in CHECKERS.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(ast.Name("require" | "InvalidCertificateError"), [*_, message]):
                    if ast.unparse(message) != "failure":  # `require` itself only passes its message on
                        yield pattern_of(message)


def pattern_of(message):
    parts = message.values if isinstance(message, ast.JoinedStr) else [message]
    return "".join(".+" if isinstance(part, ast.FormattedValue) else re.escape(part.value) for part in parts)


def test_every_condition_has_a_row():
    """A message that several checkers give needs rows of as many methods."""
    places = Counter(conditions()) - Counter(map(re.escape, NOT_FROM_FILES))
    assert places.total() > 50

    def methods(pattern):
        return {row.certificate["method"] for row in ROWS if re.fullmatch(pattern, row.failure)}

    assert [pattern for pattern, count in places.items() if len(methods(pattern)) < count] == []
