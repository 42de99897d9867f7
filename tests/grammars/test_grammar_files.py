"""Grammar specs and NLTK's text."""

import random
from fractions import Fraction

import pytest

import rnnwa
from rnnwa.check.digest import digest

TEXT = """# A comment
%start S
NP -> 'she' [0.5] | "o'clock" [ 1/4 ] | [25e-2]  # another
S -> NP she '#' [0.5] \\
   | S '->' [.25]
she -> '|' [2]
"""


def imported(folder, text):
    (folder / "g.txt").write_text(text)
    return rnnwa.import_pcfg(folder / "g.txt")


def test_the_text_is_read_and_written(tmp_path):
    model = imported(tmp_path, TEXT)
    assert model.exact_weight("o'clock | # ->") == Fraction(1, 16)
    assert str(model.parse(["| #"])[0].tree) == "(S (NP) (she_ |) #)"
    model.export_pcfg(tmp_path / "out.txt")
    model.save(tmp_path / "g.yaml")
    copies = [rnnwa.import_pcfg(tmp_path / "out.txt"), rnnwa.load(tmp_path / "g.yaml")]
    assert {digest(copy.core.spec) for copy in copies} == {digest(model.core.spec)}


def test_a_large_grammar_is_stored_in_arrays(tmp_path):
    model = imported(tmp_path, "S -> [0.1]\n" + "".join(f"S -> 'w{n}' S [1e-5]\n" for n in range(6000)))
    model.save(tmp_path / "g.yaml")
    assert list(tmp_path.glob("*.safetensors"))
    assert digest(rnnwa.load(tmp_path / "g.yaml").core.spec) == digest(model.core.spec)


def test_export_renames_and_rounds(tmp_path):
    model = rnnwa.loads("kind: grammar\nrules: [[PRP$, [PRP_], 1/3], [PRP_, [a], 1e-8]]")
    with pytest.warns(rnnwa.InputWarning, match="rounded"):
        model.export_pcfg(tmp_path / "g.txt")
    assert (tmp_path / "g.txt").read_text() == f"PRP__ -> PRP_ [0.{'3' * 40}]\nPRP_ -> 'a' [0.00000001]\n"


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("S -> VP [1]", "'VP' has no rules"),
        ("S -> 'a' [-1]", "negative"),
        ("S -> 'a'", "end with its weight"),
        ("S -> 'a' [1] |", "end with its weight"),
        ("S -> 'a' [1] 'b' [1]", "inside a right side"),
        ("S -> 'a [1]", "not closed"),
        ("S -> ‘a’ [1]", "straight quotes"),
        ("S -> '' [1]", "empty rule"),
        ("S -> 'a' [0,5]", "0,5"),
        ("'a' -> S [1]", "must begin"),
        ("%start T", "'T' has no rules"),
    ],
)
def test_bad_text_is_a_located_error(line, problem, tmp_path):
    with pytest.raises(rnnwa.InputError, match=problem) as caught:
        imported(tmp_path, f"S -> 'b' [1]\n{line}\n")
    assert caught.value.location.line == 2


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        ("  - [S, [a], 1 - 2]", "negative"),
        ("  - [S, a, 1]", "a rule must be"),
        ("  - [S, [''], 1]", "empty name"),
        ("  - [S, [c], 1]\nalphabet: [b]", "not in `alphabet`"),
        ("alphabet: [b, S]", "has rules"),
        ("start: b", "has no rules"),
    ],
)
def test_a_bad_spec_is_a_located_error(lines, problem):
    with pytest.raises(rnnwa.InputError, match=problem) as caught:
        rnnwa.loads(f"kind: grammar\nrules:\n  - [S, [b], 1]\n{lines}\n")
    assert caught.value.location.line == 4


def test_damaged_text_is_refused_or_survives_a_round_trip(tmp_path, recwarn):
    rng, read = random.Random(0), 0
    for _ in range(300):
        place = rng.randrange(len(TEXT))
        text = TEXT[:place] + rng.choice([*"'\"[]|\\#%-> \nS0é", ""]) + TEXT[place + rng.randrange(3) :]
        try:
            model = imported(tmp_path, text)
        except rnnwa.InputError as error:
            assert error.location.line
            continue
        model.export_pcfg(tmp_path / f"{(read := read + 1)}.txt")
        assert rnnwa.import_pcfg(tmp_path / f"{read}.txt").core.spec.rules == model.core.spec.rules
    assert read > 50


def test_the_parse_command(cli):
    assert cli("parse binary-trees.yaml aa --json").json["tree"] == "(S (S a) (S a))"
    with pytest.raises(rnnwa.InputError, match="needs a grammar"):
        rnnwa.loads(rnnwa.example("loop")).parse(["a"])
