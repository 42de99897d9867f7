"""Parallel arcs add up before their signs or zeros are looked at."""

import json
import random
from fractions import Fraction
from pathlib import Path

import pytest
import sympy
from oracles import all_strings, model_from, random_automaton

import rnnwa
from rnnwa import Model
from rnnwa.check.digest import digest
from rnnwa.spec.reading import parse_spec

LOOPS = "kind: wfa\ninitial: {0: 1}\nfinal: {0: 0.7}\narcs: [[0, '', 0, 0.7], [0, '', 0, -0.4]]\n"


@pytest.mark.parametrize(
    "text",
    [
        LOOPS,
        LOOPS.replace("''", "a"),
        *(
            f"kind: wfa\ninitial: {{p: 1}}\nfinal: {{p: 1, q: 1}}\n"
            f"arcs: [[p, {label}, q, 1], [q, '', q, 2], [p, {label}, q, -1]]\n"
            for label in ("a", "''")
        ),
    ],
)
def test_the_mass_is_that_of_the_sums(text, tmp_path):
    model = rnnwa.loads(text)
    assert model.consistency(certificate=tmp_path / "c.json").exact == "1"
    assert rnnwa.verify(model, tmp_path / "c.json").claim.verdict == "consistent"
    assert float(model.weight("")) == pytest.approx(0.7 if "a, 0" in text else 1, rel=1e-14)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("options", [{"epsilons": True}, {"failures": True}])
def test_splitting_each_arc_in_two_changes_nothing(seed, options):
    document = random_automaton(random.Random(seed), 4, **options)
    halves = [[*arc[:3], weight] for arc in document["arcs"] for weight in (arc[3] + 3, Fraction(-3))]
    whole, split = (Model(model_from(document | {"arcs": arcs})) for arcs in (document["arcs"], halves))
    expected, found = whole.consistency(), split.consistency()
    assert (found.verdict, found.exact) == (expected.verdict, expected.exact)
    assert found.verdict != "unknown"
    if found.verdict != "divergent":
        strings = all_strings("ab", 2)
        assert list(map(split.exact_weight, strings)) == list(map(whole.exact_weight, strings))


def test_a_sum_of_formulas_stays_a_formula():
    model = rnnwa.loads(
        "kind: wfa\nparameters: {p: 1}\ninitial: {0: 1}\nfinal: {1: 1}\narcs: [[0, a, 1, p], [0, a, 1, -1]]"
    )
    weight = model.exact_weight("a", symbolic=True)
    assert sympy.expand(weight + 1).name == "p"


@pytest.mark.parametrize(
    ("text", "claim", "valid"),
    [
        (LOOPS, {"verdict": "divergent", "method": "series", "data": {}}, False),
        (
            LOOPS.replace("0, 0.7]", "0, 0.5]").replace("-0.4", "-0.2"),
            {"data": {"masses": ["1", "1", "1"], "absolute": ["7/3", "7/3", "1"]}},
            True,
        ),
    ],
)
def test_a_certificate_about_the_separate_arcs_holds_only_if_it_is_true(cli, text, claim, valid):
    header = {"kind": "rnnwa-certificate", "format": 1, "model": digest(parse_spec(text)), "digits": 17}
    Path("c.json").write_text(json.dumps(header | {"verdict": "consistent", "method": "solution"} | claim))
    assert rnnwa.verify(rnnwa.loads(text), "c.json").valid is valid
