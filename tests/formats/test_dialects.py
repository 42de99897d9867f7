"""The text of HFST, k2 and Kaldi."""

import itertools
import math
import random
from fractions import Fraction
from pathlib import Path

import pytest
from damage import fuzz
from oracles import all_strings, automaton_weight, model_from, random_automaton

import rnnwa
from rnnwa import InputError, LimitError, limits

K2 = "0 1 1 -0.1\n0 1 2 -2.3\n1 2 0 -0.5\n2 3 -1 0.25\n3\n"
COMPACT = (
    "first \n0\t1\t1\t1.5,20.25,4_5_5\n0\t1\t2\t2.5,11,4_6_6\n1\t2\t2\n2\t1,10,\n\n"
    "1002 \n0\t1\t1\t0,10,\n1\n\n"
)
EXPANDED = "first\n0 3 4 1 1.5,20\n3 1 5 0 0,.25\n0 1 4 2 2.5,11\n1 2 0 2\n2 1,10\n\n1002\n0 1 0 1 0,10\n1"
FLAGS = [f"@{operation}.F.{value}@" for operation in "PNRDU" for value in "AB"] + ["@R.F@", "@D.F@", "@C.F@"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("words").write_text("<eps> 0\nred 1\nfox 2\nunused 3\n")


def saved(text):
    Path("f").write_text(text)
    return "f"


def flag_chain(flags):
    return (
        "".join(f"{n}\t{n + 1}\t{label}\t{label}\n" for n, label in enumerate([*flags, "a"]))
        + f"{len(flags) + 1}\n"
    )


@pytest.mark.parametrize(
    ("text", "symbols", "cost"),
    [
        ("0\t1\t1\t1\t0.5\n1\t2\t0\t0\t0\n2\t1\n", ["1", "0"], 1.5),
        ("1\t2\t<eps>\t<eps>\n0\t1\t@0@\t@0@\t2\n2\n", ["<eps>"], 2),
        ("0\t1\tb c\tb c\t1\n1\t2\t \t \n2\t3\t@_SPACE_@\t@_SPACE_@\n3\n", ["b c", " ", " "], 1),
        ("0\t1\ta\ta  \n1\t2\tb \tb \n2\t1 \n", ["a", "b "], 1),
        ("0\t1\t2\t2\n1\t2\t@_COLON_@\n2\n", ["2", ":"], 0),
        ("0\t1\t@P.F.A@\t@0@\t1\n1\t0\ta\ta\t2\n1\t2\t@R.F.A@\t@R.F.A@\n2\n", ["a"], 4),
    ],
)
def test_hfst_costs(text, symbols, cost):
    assert rnnwa.import_hfst(saved(text)).weight(symbols).log == pytest.approx(-cost)


def flags_agree(flags):
    """The set of values that the feature may still have stands in for its setting."""
    allowed = None
    for flag in flags:
        operation, value = flag[1], flag[5:-1]
        has = allowed == {value} if value else allowed is not None
        if (operation, has) in [("R", False), ("D", True)] or (
            operation == "U" and value not in (allowed or "AB")
        ):
            return False
        allowed = {"P": {value}, "U": {value}, "N": set("ABC") - {value}, "C": None}.get(operation, allowed)
    return True


def test_flag_diacritics_are_obeyed():
    chains = list(itertools.product(FLAGS, repeat=3))
    for flags in random.Random(0).sample(chains, 200):
        model = rnnwa.import_hfst(saved(flag_chain(flags)))
        assert (model.symbols, float(model.weight("a"))) == (("a",), flags_agree(flags)), flags


def test_flag_diacritics_have_a_limit(monkeypatch):
    monkeypatch.setattr(limits, "FLAG_ARCS", 1000)
    with pytest.raises(LimitError, match="flag diacritics"):
        rnnwa.import_hfst(saved("".join(f"0\t0\t@P.F{n}.A@\n" for n in range(40)) + "0\n"))


@pytest.mark.parametrize("seed", range(8))
def test_hfst_round_trip(seed):
    document = random_automaton(random.Random(seed), symbols="01", epsilons=seed % 2, costs=seed > 3)
    rnnwa.export_hfst(rnnwa.Model(model_from(document)), "f")
    model = rnnwa.import_hfst("f")
    for string in all_strings("01", 3):
        expected = float(automaton_weight(document, string))
        assert float(model.weight(string, unknown="zero")) == pytest.approx(expected, rel=1e-13, abs=0)


def test_k2_scores_are_log_weights():
    assert rnnwa.import_k2(saved(K2)).weight("2").log == pytest.approx(-2.55)
    assert rnnwa.import_k2("f", symbols="words").weight("red").log == pytest.approx(-0.35)
    saved("1 2 -1 -1 -1\n0 1 7 2 3\n0 1 8 1 -inf\n2\n")
    weights = rnnwa.import_k2("f", project="output").weights(["2", "1"])
    assert [weight.log for weight in weights] == [pytest.approx(2), -math.inf]
    assert rnnwa.import_k2(saved("0 1 7 2\n1 2 -1 -1\n2\n"), project="output").weight("2") == 1
    assert rnnwa.import_k2(saved("0 1 7 2\n1 2 -1 0\n2\n")).weight("7").log == pytest.approx(2)


@pytest.mark.parametrize("text", [COMPACT, EXPANDED])
@pytest.mark.parametrize("scale", [0, 0.1, "1/12"])
def test_kaldi_costs(text, scale):
    first, second = rnnwa.import_kaldi(saved(text), symbols="words", acoustic_scale=scale)
    scale = float(Fraction(scale))
    assert [(model.describe()["name"], model.symbols) for model in (first, second)] == [
        ("first", ("red", "fox")),
        ("1002", ("red",)),
    ]
    assert first.weight("red fox").log == pytest.approx(-2.5 - 30.25 * scale)
    assert first.weight("fox fox").log == pytest.approx(-3.5 - 21 * scale)
    assert second.weight("red").log == pytest.approx(-10 * scale)


def test_kaldi_lattices_come_one_at_a_time():
    lattices = rnnwa.import_kaldi(
        saved("empty \n\nwords\n0 1 I\n1 2 <eps>\n0 2 a Infinity,Infinity,\n2\n\nbad\n0 x 1\n\n")
    )
    assert next(lattices).weight("") == 0
    assert list(next(lattices).weights(["I", "a"])) == [1, 0]
    with pytest.raises(InputError, match="f:10: 'x' is not the number of a state"):
        next(lattices)


def test_an_archive_goes_through_a_pipe(cli):
    stream = cli("import kaldi - --symbols words --acoustic-scale 0.1", COMPACT + "empty\n\n").out
    models = list(rnnwa.load_all(saved(stream)))
    assert [model.describe()["name"] for model in models] == ["first", "1002", "empty"]
    assert models[0].weight("red fox").log == pytest.approx(-5.525)


def read(kind, path):
    return list(rnnwa.import_kaldi(path)) if kind == "kaldi" else getattr(rnnwa, f"import_{kind}")(path)


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("hfst", "1\t2\ta\ta\n2\n", ":1: there is no state 0"),
        ("hfst", "0\t1\ta\tb\n1\n", ":1: .*project="),
        ("hfst", "0\t1\t@E.F.G@\t@E.F.G@\n1\n", ":1: this flag diacritic is not"),
        ("hfst", "0\t1\t@P.F.A@\tb\n1\n", ":1: .*pairs a flag"),
        ("hfst", "0\t1\t@_IDENTITY_SYMBOL_@\t@_IDENTITY_SYMBOL_@\n1\n", ":1: .*any other symbol"),
        ("hfst", "0\n--\n0\n", ":2: .*one automaton a file"),
        ("k2", "0 1 1 0.5\n1\n", ":1: .*import att"),
        ("k2", "0 1 -1 0.5\n", ":1: .*only the final state"),
        ("k2", "0 1 7 2\n1 2 -1 -1\n2\n", ":1: .*score or an output label"),
        ("k2", "0 1 7 0.5\n1 2 -1 -1 0\n2\n", ":1: .*whole numbers"),
        ("k2", "0 1 -1 inf\n1\n", ":1: .*infinite weight"),
        ("kaldi", "", ":1: the archive is empty"),
        ("kaldi", "0 1 1 1,2,\n1\n", ":1: .*only its key"),
        ("kaldi", "a\n0 1 1 1,2,\n", ":2: the file is cut short"),
        ("kaldi", "a\n0 1 1 1,2,\n1\n7\n0 1 1 1,2,\n1\n", ":4: a second lattice"),
        ("kaldi", "a\n0 1 1 1,2,\n1 2 3 4 1,2\n2\n", ":3: a lattice's arcs are all"),
        ("kaldi", "a\n0 1 1 0.5\n1\n", ":2: a lattice's arcs are all"),
        ("kaldi", "a\n0 1 1 1 1,2,3,4\n1\n", ":2: '1,2,3,4' is not"),
        ("kaldi", "a\n0 1 1 1,nan,\n1\n", ":2: 'nan' is not a number"),
        ("kaldi", "a\n0 1 1 1e9,1e9,\n1\n", ":2: .*limit"),
    ],
)
def test_errors(kind, text, message):
    with pytest.raises(InputError, match="f" + message):
        read(kind, saved(text))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("hfst", flag_chain(["@P.F.A@", "@0@", "b c", "@R.F@"])),
        ("k2", K2),
        ("kaldi", COMPACT),
        ("kaldi", EXPANDED),
    ],
)
def test_fuzz(kind, text, tmp_path):
    fuzz(lambda path: read(kind, path), text.encode(), tmp_path / "f")
