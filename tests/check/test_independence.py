"""The checker shares no translation with the provers, so a fault in them makes no false claim verify."""

import hashlib
import json
import random
import struct
import subprocess
import sys
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from pathlib import Path

import mpmath
import numpy as np
import pytest
from mass_oracle import true_mass
from oracles import model_from, network_step, random_network, softmax

import rnnwa
from rnnwa.automata.mass import portfolio
from rnnwa.budget import Budget
from rnnwa.check import automata, cones
from rnnwa.check.core import Request
from rnnwa.check.digest import digest
from rnnwa.check.itinerary import on_cycles
from rnnwa.check.paths import path_graph
from rnnwa.numeric.graphs import Graph
from rnnwa.spec.reading import parse_spec
from rnnwa.spec.records import FAILURE, AutomatonSpec

STORED = Path(__file__).parent.parent / "mass" / "format1"
BASE = {"kind": "wfa", "initial": {"s": 1}, "arcs": [["s", "a", "s", "1/2"]], "final": {"s": "1/2"}}
BRANCH = BASE | {"arcs": [*BASE["arcs"], ["s", "b", "t", "1/4"]], "final": {"s": "1/2", "t": 1}}
PARALLEL = BASE | {"arcs": [*BASE["arcs"], ["s", "a", "s", "-1/4"]]}
BACKOFF = BASE | {"arcs": [*BASE["arcs"], ["t", "b", "s", "1/6"]], "failures": [["s", "t", 1]]}


def trimmed_by_the_provers_search(spec):
    arcs = spec.arcs
    reached = Graph(len(spec.states), arcs.sources, arcs.targets).reachable(spec.initial.states)
    return arcs[reached[arcs.targets]]


@pytest.mark.parametrize(
    ("document", "mass", "misread"),
    [
        (BRANCH, Fraction(3, 2), trimmed_by_the_provers_search),
        (PARALLEL, Fraction(2, 3), lambda spec: spec.arcs[spec.arcs.weights.signs > 0]),
        (BACKOFF, Fraction(3, 2), lambda spec: spec.arcs[spec.arcs.labels != FAILURE]),
    ],
    ids=["reachable", "parallel arcs", "failure arcs"],
)
def test_a_prover_that_misreads_the_automaton_is_not_believed(document, mass, misread, monkeypatch, tmp_path):
    assert true_mass(document) == mass
    monkeypatch.setattr(Graph, "reachable", lambda graph, starts: np.isin(np.arange(graph.size), starts))
    monkeypatch.setattr(portfolio, "path_graph", lambda spec: path_graph(replace(spec, arcs=misread(spec))))
    model = rnnwa.loads(json.dumps(document))
    assert rnnwa.consistency(model, certificate=tmp_path / "c.json").verdict == "consistent"
    outcome = rnnwa.verify(model, tmp_path / "c.json")
    assert outcome.valid is False
    assert "condition does not hold" in outcome.problem


def test_a_fault_in_the_provers_search_changes_no_verdict(monkeypatch):
    monkeypatch.setattr(Graph, "reachable", lambda graph, starts: np.isin(np.arange(graph.size), starts))
    assert rnnwa.consistency(rnnwa.loads(json.dumps(BRANCH))).exact == "3/2"


VERIFY_ALONE = """
import json, pathlib, sys
import rnnwa
from rnnwa.spec.reading import parse_spec

ran = set()
sys.setprofile(lambda frame, *_: ran.add(frame.f_globals.get("__name__") or ""))
from rnnwa.budget import Budget
from rnnwa.check.claims import Certificate
from rnnwa.check.verification import StoredCertificate, verify

for path in pathlib.Path(sys.argv[1]).glob("*.json"):
    file, watching = json.loads(path.read_text()), sys.getprofile()
    sys.setprofile(None)
    spec = parse_spec(path.with_suffix(".yaml").read_text())
    sys.setprofile(watching)
    certificate = Certificate(file["method"], file["data"])
    assert verify(spec, StoredCertificate(file["model"], file["verdict"], 17, None, certificate), Budget())
sys.setprofile(None)
print(*(name for name in ran if name.startswith("rnnwa.")))
"""


def test_checking_every_method_runs_no_line_of_a_prover():
    ran = set(subprocess.check_output([sys.executable, "-c", VERIFY_ALONE, STORED], text=True).split())
    assert {"rnnwa.check.paths", "rnnwa.check.cones"} <= ran
    allowed = ("check", "numeric", "spec.records", "alphabet", "budget", "errors", "indices", "limits")
    assert {name for name in ran if not name.removeprefix("rnnwa.").startswith(allowed)} == set()
    assert "rnnwa.numeric.graphs" not in ran


@pytest.mark.parametrize("below", ["relu", "leaky-relu", "tanh", "step", "gru", "lstm"])
@pytest.mark.parametrize("embedding", [False, True])
def test_the_checkers_forward_pass_is_the_networks(below, embedding):
    document = random_network(random.Random(below), [below, "relu"], embedding=embedding, denominator=16)
    prefix, request = np.array([0, 1, 1, 0]), Request(Budget(), 128)
    state, cost = cones._run_prefix(model_from(document).spec, prefix, 1, request)
    with mpmath.workdps(60):
        memories, expected = network_step(document, None, "$")[0], 0
        for symbol, following in ("ab", "bb", "ba"):
            memories, logits = network_step(document, memories, symbol)
            expected -= mpmath.log(softmax(logits)[following])
        last = network_step(document, memories, "a")[0][-1][0]
        assert abs(mpmath.mpf(cost.mid().str(50, radius=False)) - expected) < 1e-30
    assert state[0, -len(last) :].astype(float) == pytest.approx(np.array(last, float))


def test_the_itineraries_on_cycles_are_those_that_a_path_leads_back_to():
    rng, steps = random.Random(0), [(symbol, "+") for symbol in range(7)]
    for _ in range(200):
        arcs = [pair for pair in product(steps, steps) if rng.random() < 0.2]
        linked = np.identity(len(steps))
        for (source, _), (target, _) in arcs:
            linked[source, target] = 1
        paths = np.linalg.matrix_power(linked, len(steps))
        assert on_cycles(arcs) == [arc for arc in arcs if paths[arc[1][0], arc[0][0]]]


def test_the_digest_has_the_documented_form():
    def position(value):
        return [struct.pack("<q", value)]

    def number(double, inexact=b""):
        return [b"[1]", struct.pack("<d", double), b"\x80" if inexact else b"\0", inexact]

    parts = [b'["\\u00e9"]', b"1", *position(0), *number(1), *position(0) * 3, *number(0.1, b"1/a")]
    parts += [*position(0), *number(0.5), b'"real"']
    expected = hashlib.sha256(b"wfa" + b"".join(struct.pack("<Q", len(part)) + part for part in parts))
    spec = parse_spec("kind: wfa\ninitial: {s: 1}\narcs: [[s, é, s, 0.1]]\nfinal: {s: 0.5}")
    assert digest(spec) == f"sha256:{expected.hexdigest()}"


def test_a_new_field_of_a_record_leaves_the_digest_alone():
    @dataclass(frozen=True, eq=False)
    class Later(AutomatonSpec):
        licence: str = "none"

    spec = parse_spec(json.dumps(BRANCH))
    assert digest(Later(**vars(spec))) == digest(spec)


@pytest.mark.parametrize("options", ["", "--lengths"])
def test_a_certificate_that_nobody_asked_for_never_becomes_text(cli, monkeypatch, options):
    written = []
    monkeypatch.setattr(automata, "_text", lambda number: written.append(number) or str(number))
    assert cli(f"consistency loop.yaml {options} --json").json["verdict"] == "consistent"
    assert not written
    cli("consistency loop.yaml --certificate c.json")
    assert written
