"""The five commands, as they are typed."""

import math
import re
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest

import rnnwa

COSTS = "kind: wfa\nweights: neglog\ninitial: {s: 0}\narcs: [[s, a, s, 1]]\nfinal: {s: 0.5}\n"
NOTHING = "kind: wfa\ninitial: [1, -1]\ntransitions: {a: [[2, 0], [0, 2]]}\nfinal: [1, 1]\n"


def test_equiv_names_the_witness_and_its_weights(cli):
    outcome = cli("equiv loop.yaml mixture.yaml --check")
    assert outcome.status == 1
    assert outcome.out == "equivalent\tno\nwitness\t\nweight in A\t0.5\nweight in B\t0.583333333333\n"
    assert cli("equiv loop.yaml loop.yaml --check").status == 0
    assert cli("equiv geometric.yaml geometric.yaml --check --timeout 0.1").status == 3


def test_equiv_shows_a_difference_that_doubles_cannot_see(cli):
    answer = cli("equiv loop.yaml loop.yaml --set B.p=0.5000000000000000000001 --json").json
    assert (answer["witness"], answer["weights"]) == ("a", [0.25, Decimal("0.25000000000000000000005")])


def test_a_setting_goes_to_the_specs_that_have_it(cli):
    assert cli("equiv loop.yaml loop.yaml --set p=1/3 --json").json["equivalent"] is True
    assert cli("equiv mixture.yaml loop.yaml --set q=7/12 --json").json["witness"] == "a"
    assert "no parameter 'z'" in cli("equiv mixture.yaml loop.yaml --set z=1").err


def test_a_late_difference_between_networks_is_found(cli):
    assert cli("equiv halts.yaml never-halts.yaml --set l=100 --json").json["witness"] == "a" * 102


def test_minimize_writes_a_spec(cli):
    small = cli("minimize doubling.yaml").out
    assert "states: 1\n" in small
    assert cli("equiv - doubling.yaml --json", small).json["equivalent"] is True


def test_the_zero_function_needs_no_states(cli):
    Path("none.yaml").write_text(cli("minimize", NOTHING).out)
    assert "states: 0\n" in Path("none.yaml").read_text()
    assert cli("eval none.yaml '' a").out == "\t0\na\t0\n"
    assert cli("equiv none.yaml - --json", NOTHING).json["equivalent"] is True


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("equiv - loop.yaml", "rnnwa distance"),
        ("equiv - -", "only one"),
        ("minimize -", "rnnwa extract"),
        ("minimize geometric.yaml", "undecidable"),
        ("minimize mixture.yaml --timeout 0", "stopped before"),
    ],
)
def test_a_refusal_names_the_alternative(cli, line, advice):
    outcome = cli(line, COSTS)
    assert (outcome.status, outcome.out) == (2, "")
    assert advice in outcome.err


def test_normalize_gives_a_consistent_automaton(cli):
    assert cli("consistency --json", cli("normalize loop.yaml --set q=5").out).json["exact"] == "1"


def test_normalize_says_when_it_rounds(cli):
    outcome = cli("normalize", COSTS)
    assert "rounded" in outcome.err
    assert cli("eval - ''", outcome.out).out == "\t0.632120558829\n"


def test_extract_finds_the_automaton_in_a_network(cli):
    report = cli("extract geometric.yaml --set z=1 -o m.yaml --json").json
    assert (report["states"], report["negative"]) == (2, None)
    assert report["singular_values"][2] < 1e-14
    weights = [float(line["weight"]) for line in cli("eval m.yaml '' aaa --json").lines]
    assert weights == pytest.approx([0.268941421369995, 0.0913823223287506], rel=1e-10)


def test_extract_reads_a_corpus_and_keeps_a_pipe_for_the_spec(cli):
    Path("words.txt").write_text("the cat\nthe dog\n" * 40)
    outcome = cli("extract words.txt --tokens --states 9")
    assert "singular values: 1 " in outcome.err
    assert "only 3 of the 9" in outcome.err
    assert cli("eval - 'the dog'", outcome.out).out == "the dog\t0.5\n"


def test_extract_tells_a_spec_from_a_corpus_in_a_pipe(cli):
    assert (
        cli("extract - -o m.yaml --json", Path("mixture.yaml").read_text()).json["learnt_from"] == "weights"
    )
    assert cli("extract - -o m.yaml --json", "ab\r\nb\r\n" * 30).json["learnt_from"] == "counts"
    assert cli("extract - --corpus -o m.yaml --json", "kind: x\n" * 30).json["learnt_from"] == "counts"


def test_extract_draws_the_singular_values(cli):
    pytest.importorskip("matplotlib")
    assert cli("extract mixture.yaml -o m.yaml --plot values.svg").out.startswith("states\t2\n")
    assert "<svg" in Path("values.svg").read_text()


def test_distance_encloses_the_known_values(cli):
    answer = cli("distance loop.yaml mixture.yaml --json").json
    for bounds in (answer, answer["total_variation"]):
        assert bounds["lower"] <= Fraction(1, 12) <= bounds["upper"] < bounds["lower"] + Decimal("1e-8")
    assert answer["witness"] == ""
    line = cli("distance loop.yaml mixture.yaml").out.splitlines()[-1]
    printed = re.fullmatch(r"KL divergence \(estimate\)\t(\S+) ± (\S+) nats, from 10,000 samples", line)
    loop, mixture = (rnnwa.load(name) for name in ("loop.yaml", "mixture.yaml"))
    weights = [(float(loop.weight("a" * n)), float(mixture.weight("a" * n))) for n in range(60)]
    assert (
        abs(float(printed[1]) - sum(p * math.log(p / q) for p, q in weights)) < 4 * float(printed[2]) < 0.01
    )
