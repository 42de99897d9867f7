import json
import random
from pathlib import Path

import pytest
from oracles import random_network


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("", 0),
        ("--set q=1/4", 1),
        ("--set p=2", 1),
        ("--set q=1/4 --timeout 0", 3),
        ("--set q=1/4 --tolerance 1/2", 0),
    ],
)
def test_check_gives_the_answer_as_the_status(cli, options, status):
    assert cli(f"consistency loop.yaml {options} --check").status == status
    assert cli(f"consistency loop.yaml {options}").status == 0


def test_a_pipe_gets_a_name_and_a_value_on_each_line(cli):
    lines = cli("consistency --set q=1/4", stdin=Path("loop.yaml").read_text()).out.splitlines()
    assert lines[:5] == [
        "verdict\tinconsistent",
        "lower\t0.5",
        "upper\t0.5",
        "exact\t1/2",
        "method\tsolution",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--tolerance -1", "tolerance"),
        ("--tolerance much", "tolerance"),
        ("--digits 0", "digits"),
        ("--certificate nowhere/c.json", "folder"),
        ("--certificate loop.yaml", "is an input"),
        ("--certificate c.json --decoder greedy", "no certificate"),
        ("--plot picture.gif", ".png"),
    ],
)
def test_bad_options_are_named(cli, options, message):
    before = Path("loop.yaml").read_text()
    outcome = cli(f"consistency loop.yaml {options}")
    assert (outcome.status, outcome.out, Path("loop.yaml").read_text()) == (2, "", before)
    assert message in outcome.err


def test_no_certificate_leaves_the_old_file(cli):
    Path("c.json").write_text("old")
    outcome = cli("consistency loop.yaml --set q=1 --timeout 0 --certificate c.json")
    assert "not written" in outcome.err
    assert Path("c.json").read_text() == "old"


def test_lengths_are_given_on_request_and_for_bounded_networks(cli):
    assert "expected_length" not in cli("consistency loop.yaml --json").json
    assert cli("consistency loop.yaml --lengths --json").json["expected_length"]["lower"] == 1
    network = json.dumps(random_network(random.Random(0), ["gru"], 2, "a"), default=str)
    assert "expected_length" in cli("consistency --json", stdin=network).json
    assert "expected_length" not in cli("consistency --no-lengths --json", stdin=network).json


def test_a_divergent_epsilon_cycle_keeps_its_verdict_when_lengths_are_asked_for(cli):
    spec = "kind: wfa\ninitial: {s: 1}\narcs: [[s, '', s, 1], [s, a, s, 0.1]]\nfinal: {s: 1}\n"
    outcome = cli("consistency --lengths --json", stdin=spec)
    assert outcome.json["verdict"] == "divergent"
    assert "no mass by length" in outcome.err
