import random
from fractions import Fraction

import pytest
from damage import fuzz
from oracles import all_strings, automaton_weight, model_from, random_automaton

from rnnwa import Model
from rnnwa.api.formats import export_pautomac, import_pautomac

MODEL = """I: (state)
\t(3) 1
F: (state)
\t(3) 0.25
\t(7) 1
S: (state,symbol)
\t(3,0) 0.2
\t(3,2) 0.8
T: (state,symbol,state)
\t(3,0,3) 1
\t(3,2,3) 0.4
\t(3,2,7) 0.6
"""


@pytest.mark.parametrize("text", [MODEL, "\ufeff" + MODEL.replace("\n", " \r\n"), MODEL.replace(",", ", ")])
def test_exact_weights(text, tmp_path):
    (tmp_path / "m.txt").write_text(text)
    model = import_pautomac(tmp_path / "m.txt")
    weights = [model.exact_weight(string) for string in ["", "0", "1", "2"]]
    assert weights == [Fraction(1, 4), Fraction(3, 80), 0, Fraction(21, 50)]


def test_a_model_is_written_back_as_it_was(cli):
    outcome = cli("export pautomac", cli("import pautomac -", MODEL).out)
    assert (outcome.out, outcome.err) == (MODEL.replace("(3", "(0").replace("3)", "0)").replace("7", "1"), "")


@pytest.mark.filterwarnings("ignore::rnnwa.errors.InputWarning")
@pytest.mark.parametrize("seed", range(24))
def test_round_trip(seed, tmp_path):
    document = random_automaton(
        random.Random(seed), symbols="01", epsilons=seed % 3 == 1, failures=seed % 3 == 2, costs=seed % 2
    )
    export_pautomac(Model(model_from(document)), tmp_path / "m.txt")
    model = import_pautomac(tmp_path / "m.txt")
    for string in all_strings("01", 3):
        expected = float(automaton_weight(document, string))
        assert float(model.weight(string)) == pytest.approx(expected, rel=1e-13, abs=0)


def test_remarks_and_refusals(cli):
    spec = "{kind: wfa, initial: {s: 1}, arcs: [[s, a, s, 1/4]], final: {s: 1/2}}"
    remarks = cli("export pautomac", spec).err
    assert "'a' is 0" in remarks
    assert "rnnwa normalize" in remarks
    assert "negative" in cli("export pautomac", spec.replace("1/4", "-1")).err
    assert "network" in cli("export pautomac geometric.yaml").err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("I: (state)", "2 2", ":1: a model begins with"),
        ("(3,0) 0.2", "(3) 0.2", ":7: an entry of `S:`"),
        ("(3,0) 0.2", "(3,2) 0.2", ":8: this entry is listed twice"),
        ("0.2\n", "-0.2\n", ":7: '-0.2' is not a probability"),
        ("(3,0) ", "(3,99999999999) ", ":7: the symbol 99999999999 is past the limit"),
        (MODEL[MODEL.index("T:") :], "", ":1: the section `T: (state,symbol,state)` is missing"),
    ],
)
def test_errors(old, new, message, cli):
    assert cli("import pautomac -", MODEL.replace(old, new)).err.startswith("<stdin>" + message)


def test_fuzz(tmp_path):
    fuzz(import_pautomac, MODEL.encode(), tmp_path / "m.txt")
