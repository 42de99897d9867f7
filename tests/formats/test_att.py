import gzip
import json
import math
import random
from fractions import Fraction
from pathlib import Path

import pytest
from damage import fuzz
from oracles import all_strings, automaton_weight, model_from, random_automaton

from rnnwa import Model, loads
from rnnwa.api.formats import export_att, import_att
from rnnwa.errors import InputError

BIGRAM = "1 0 <eps> 1\n1 2 a 0.5\n0 2 a 1.25\n0 0 b 1.5\n0 2\n2 0 <eps> 0.25\n2 0.125\n"


def imported(text, **options):
    Path("f.txt").write_text(text)
    return import_att("f.txt", **options)


def cost(model, string):
    return -model.weight(string).log


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "string", "expected"),
    [
        ("5\t0\ta\t0.5\n0\n", "a", 0.5),
        ("3 2\n0 3 a\n", "", 2),
        ("0 1 a a\n1 2 b b -600.5\n2 -700\n", "ab", -1300.5),
        ("0 1 a a\n1\n", "a", 0),
        ("0 1 a 1.0\n0 1 a 1.0\n1\n", "a", 1 - math.log(2)),
        ("0 1 a\n1 5\n1 3\n", "a", 3),
        ("0 1 a\n1\n1 Infinity\n", "a", math.inf),
        ("0 1 0 0.5\n1 2 7\n2\n", "7", 0.5),
        ("0 1 0 0.5\n1 2 <eps>\n2\n", "0", 0.5),
        ("0 1 @0@ @0@ 2\n1 2 @_SPACE_@ @_SPACE_@\n2\n", " ", 2),
        ("0\t1\ta\ta\n1\t2\t \t \n2\t3\t \t \t2\n3\n", "a  ", 2),
        ("0\t1\t \t0.5\n1\t2\t@_SPACE_@\n2\n", "  ", 0.5),
        ("0\n\n0 1 a\n\n1\n\n0 1 b 2\n", "b", 2),
        ("0 0 <epsilon> 1.0\n0\n", "", math.log(1 - math.exp(-1))),
        ("0 1 a\xa0b 1.5\n1 2 да\n2\n", "a\xa0b да", 1.5),
        ("\ufeff0 1 a −1.5 \r\n\r\n1", "a", -1.5),
    ],
)
def test_costs(text, string, expected):
    assert cost(imported(text), string) == pytest.approx(expected)


def test_four_numbers_need_a_flag():
    with pytest.raises(InputError, match=r"f\.txt:1: .*acceptor=True or acceptor=False"):
        imported("0 1 2 2\n1\n")
    assert cost(imported("0 1 2 2\n1\n", acceptor=True), "2") == pytest.approx(2)
    assert cost(imported("0 1 2 2\n1\n", acceptor=False), "2") == 0


def test_a_transducer_is_projected_on_request():
    assert imported("0 1 a b 1\n1\n", project="input").symbols == ("a",)
    assert imported("0 1 a b 1\n1\n", project="output").symbols == ("b",)


@pytest.mark.parametrize("text", ["0 1 2 0.5\n1 2 0\n2\n", "0 1 dog 0.5\n1 2 none\n2\n"])
def test_a_symbol_table_serves_numbers_and_names(text):
    Path("words").write_text("none 0\ncat 1\ndog 2\n")
    model = imported(text, symbols="words")
    assert model.symbols == ("cat", "dog")
    assert cost(model, "dog") == pytest.approx(0.5)


def test_a_failure_arc_is_taken_only_when_nothing_matches():
    model = imported(BIGRAM, failure="<eps>")
    assert [cost(model, string) for string in ["a", "b", "", "aa"]] == pytest.approx([0.625, 4.5, 3, 2.125])


def test_kaldi_back_off_arcs():
    text = "1 0 #0 <eps> 1\n0 0 a a 2\n0 4\n"
    assert cost(imported(text, failure="#0"), "a") == pytest.approx(7)
    with pytest.raises(InputError, match="failure='#0'"):
        imported(text)


@pytest.mark.parametrize("failure", ["#0", "2"])
def test_the_failure_label_may_be_a_name_in_the_table(failure):
    Path("words").write_text("<eps> 0\nyes 1\n#0 2\n")
    model = imported("1 0 2 0 1\n0 0 1 1 2\n0 4\n", symbols="words", failure=failure)
    assert (model.symbols, cost(model, "yes")) == (("yes",), pytest.approx(7))


def test_labels_that_are_both_names_and_numbers_need_an_option():
    Path("digits").write_text("<eps> 0\n0 1\n1 2\n")
    with pytest.raises(InputError, match=r"f\.txt:1: .*labels='names' or labels='numbers'"):
        imported("0 1 1\n1\n", symbols="digits")
    assert imported("0 1 1\n1\n", symbols="digits", labels="names").weight("1") == 1
    assert imported("0 1 1\n1\n", symbols="digits", labels="numbers").weight("0") == 1


def test_a_symbol_table_may_name_a_space():
    Path("bytes").write_text("<eps>\t0\n \t32\n")
    assert imported("0 1 32\n1\n", symbols="bytes").weight(" ") == 1


def test_the_shape_of_an_ngram_model_is_remarked_on(cli):
    assert "--failure '<eps>'" in cli("import att -", BIGRAM).err
    assert cli("import att - --epsilon '<eps>'", BIGRAM).err == ""
    assert cli("import att -", "0 1 a\n1 2 <eps>\n2 3 b\n3\n").err == ""


def test_gzipped_input(cli):
    assert (
        cli("import att -", gzip.compress(b"0 1 a\n1\n")).out == cli("import att -", "0 1 a\n1\n").out != ""
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: the file is empty"),
        ("0 1 a\nx 1 a\n", ":2: 'x' is not the number of a state"),
        ("0 1 a\n1 2 a a 1\n", ":2: this line has 5 fields"),
        ("0 1 a a 1\n1 2 a b 1\n", ":2: .*project="),
        ("0 1 a\n1 2 a 0,5\n", ":2: .*decimal point"),
        ("0 1 a 0,5\n1\n", ":1: .*decimal point"),
        ("0 1 a\n1 -Infinity\n", ":2: .*infinite weight"),
        ("0 1 a\n1 (1.25)\n", ":2: .*not a plain number"),
        ("0 1 a\n1 1e30\n", ":2: .*limit"),
        ("0 1 a a\n1\t2\t\t\t0.5\n", ":2: a label's field is empty"),
        ("0 1 a a\n1\t2\t\t\n", ":2: a label's field is empty"),
        ("0 1 1 1.5,20.25,4_5\n1\n", ":1: .*import kaldi"),
        ("0 1 7 1 1.5,20\n1\n", ":1: .*import kaldi"),
        ("utt1 \n0 1 a\n1\n", ":1: .*key of an archive"),
        ("1002 \n0 1 a\n1\n", ":1: .*key of an archive"),
        ("0\n0 1 a\n1\n\n1\n0 1 b\n1\n", ":6: a second automaton"),
        ("0 1 a\n1\n\n0 1 b\n1\n", ":4: a second automaton"),
        ("0 1 a\n1\n--\n0 1 b\n1\n", ":3: .*one automaton a file"),
        ("0 1 1 -0.1\n1 2 -1 0\n2\n", ":2: .*import k2"),
        ("0 1 @P.X.A@ @P.X.A@\n1\n", ":1: .*flag diacritic.*import hfst"),
        ("0 1 @_IDENTITY_SYMBOL_@\n1\n", ":1: .*any other symbol"),
        ("1 2 a a\n0 1 @0@ @0@\n2\n", ":2: .*import hfst"),
        ("0 1 1 1 0.000000\n1 2 0 0 0.000000\n2\n", ":2: .*import hfst"),
        ("VERSION=1.0\nN=2 L=1\n", ":1: this is an HTK lattice"),
        ("0 1 <phi>\n0 2 <phi>\n", ":2: .*more than one failure arc"),
        ("0 1 a\n1 2 <phi>\n2 1 <phi>\n", ":[23]: .*cut the cycle"),
        ("0 1 <eps>\n1 2 <phi>\n", ":1: .*mixed with epsilon"),
    ],
)
def test_errors(text, message):
    with pytest.raises(InputError, match=r"f\.txt" + message):
        imported(text)


def test_a_binary_automaton_is_named(cli):
    assert "fstprint" in cli("import att -", b"\xd6\xfd\xb2~\x06\0\0\0vector").err


def exportable(seed):
    rng = random.Random(seed)
    document = random_automaton(
        rng,
        symbols=rng.choice(["ab", "01", "12"]),
        epsilons=seed % 3 == 1,
        failures=seed % 3 == 2,
        costs=seed % 2,
    )
    if "failures" in document:
        document["initial"] = {"2": Fraction(1, 3)}
        document["final"] = {state: weight for state, weight in document["final"].items() if weight}
    return document


@pytest.mark.parametrize("seed", range(24))
def test_round_trip(seed):
    document = exportable(seed)
    table = "table" if seed % 4 == 0 else None
    export_att(Model(model_from(document)), "f.txt", symbols=table)
    assert {len(line.split("\t")) for line in Path("f.txt").read_text().splitlines()} <= {2, 5}
    model = import_att("f.txt", symbols=table)
    for string in all_strings(document["alphabet"], 3):
        expected = float(automaton_weight(document, string))
        assert float(model.weight(string)) == pytest.approx(expected, rel=1e-13, abs=0)


def test_real_weights_come_back_exactly():
    document = random_automaton(random.Random(1), signed=True) | {"initial": {"0": Fraction(-1, 3)}}
    with pytest.raises(InputError, match="weights='real'"):
        export_att(Model(model_from(document)), "f.txt")
    export_att(Model(model_from(document)), "f.txt", weights="real")
    model = import_att("f.txt", weights="real")
    assert all(model.exact_weight(text) == automaton_weight(document, text) for text in all_strings("ab", 3))


@pytest.mark.parametrize("symbol", ["@_SPACE_@", "a@_TAB_@", "@_SPACE_ ", "\x1f", "a\f"])
def test_a_symbol_that_would_come_back_changed_is_refused(symbol):
    arcs = f"[[s, {json.dumps(symbol)}, s, 0.5]]"
    model = loads(f"{{kind: wfa, separator: '', initial: {{s: 1}}, arcs: {arcs}, final: {{s: 1}}}}")
    with pytest.raises(InputError, match="would not be read back"):
        export_att(model, "f.txt")


def test_spaces_and_tiny_weights_are_kept():
    export_att(loads("{kind: wfa, initial: {s: 1}, arcs: [[s, ' ', s, 1e-900]], final: {s: 1}}"), "f.txt")
    assert cost(import_att("f.txt"), "  ") == pytest.approx(1800 * math.log(10))


def test_an_export_starts_at_state_0():
    export_att(imported("5 1 a 0.5\n1 7 b 1.25\n7\n"), "f.txt")
    assert Path("f.txt").read_text() == "0\t1\ta\ta\t0.5\n1\t2\tb\tb\t1.25\n2\t0\n"


@pytest.mark.parametrize(
    "text", [BIGRAM.replace("<eps>", "<phi>"), "0 1 1 1 0.5\n1 2 0 0\n2 0 2 2 1\n2 1.5\n"]
)
def test_fuzz(text, tmp_path):
    fuzz(import_att, text.encode(), tmp_path / "f.txt")


def test_fuzz_symbol_table(tmp_path):
    Path("f.txt").write_text("0\n")
    fuzz(lambda file: import_att("f.txt", symbols=file), b"<eps> 0\na 1\nb 2\n", tmp_path / "table", 100)
