"""No output replaces an input of another kind."""

import os
from pathlib import Path

import pytest

import rnnwa


@pytest.fixture
def inputs(cli):
    Path("c.txt").write_text("ab\nba\n")
    Path("t.csv").write_text("x,y\n1,cat\n2,dog\n")
    Path("a.att").write_text("0 1 a\n1\n")
    Path("s.txt").write_text("<eps> 0\na 1\n")
    Path("link.png").symlink_to("c.txt")
    os.link("c.txt", "hard.txt")
    return contents()


def contents():
    return {file: file.read_bytes() for file in Path().iterdir() if file.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "train c.txt -o c.txt",
        "train c.txt -o ./link.png",
        "train link.png -o hard.txt",
        "train c.txt -o m.yaml --plot link.png",
        "net fit t.csv -o t.csv",
        "extract c.txt -o c.txt",
        "extract geometric.yaml -o geometric.yaml",
        "import att a.att -o a.att",
        "import att a.att --symbols s.txt -o s.txt",
        "export att loop.yaml -o loop.yaml",
        "export att loop.yaml -o new.att --symbols loop.yaml",
        "export torch geometric.yaml -o new.safetensors --vocab geometric.yaml",
        "export dot loop.yaml -o loop.yaml",
        "consistency loop.yaml --certificate loop.yaml",
        "compile busy-beaver.yaml -o busy-beaver.yaml",
    ],
)
def test_commands_refuse(line, cli, inputs):
    outcome = cli(line)
    assert outcome.status == 2
    assert "name another file" in outcome.err
    assert contents() == inputs


def test_two_outputs_cannot_share_a_name(cli, inputs):
    assert "two outputs" in cli("train c.txt -o m.png --plot ./m.png").err
    assert contents() == inputs


def test_a_spec_may_replace_one_of_its_kind(cli):
    assert cli("normalize loop.yaml --set q=1 -o loop.yaml").status == 0
    assert cli("eval loop.yaml a").out == "a\t0.25\n"


def test_functions_refuse(inputs):
    model, trained = rnnwa.load("loop.yaml"), rnnwa.train("c.txt", hidden=2, epochs=1).model
    for write in [
        lambda: trained.save("link.png"),
        lambda: rnnwa.export_dot(model, "c.txt"),
        lambda: rnnwa.export_att(model, "loop.yaml"),
        lambda: model.consistency(certificate="loop.yaml"),
        lambda: rnnwa.import_att("a.att").save("a.att"),
    ]:
        with pytest.raises(rnnwa.InputError, match="is an input"):
            write()
    assert contents() == inputs
    rnnwa.export_att(model, "a.att")
    assert float(rnnwa.import_att("a.att").weight("a")) == pytest.approx(0.25)
