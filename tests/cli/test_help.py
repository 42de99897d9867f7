"""The help, the command reference made from it, and shell completion."""

import runpy
from pathlib import Path

import pytest
from typer.main import get_command

from rnnwa.cli import help
from rnnwa.cli.program import build_app

ROOT = Path(__file__).parents[2]


def walk(command, name=""):
    yield name, command
    for child_name, child in help.subcommands(command).items():
        yield from walk(child, f"{name} {child_name}".strip())


EVERY = dict(walk(get_command(build_app())))


def test_the_reference_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "docs" / "generate_commands.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["page"](), "run `make docs`"


@pytest.mark.parametrize("name", EVERY)
def test_help_fits_80_columns_and_ends_with_an_example(name, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    outcome = cli(f"{name} --help")
    *lines, example = outcome.out.splitlines()
    assert outcome.status == 0
    assert example.startswith("Example: ")
    assert f"rnnwa {name}" in example
    assert max(map(len, lines)) <= 80
    assert not any(noise in outcome.out for noise in ("<bool>", "<str>", "None", "`", "…"))


def test_an_option_is_spelt_one_way():
    spellings = {}
    for name, command in EVERY.items():
        for param in command.params:
            if (name, param.opts) != ("import torch", ["--output"]):  # it names the output layer's tensor
                spellings.setdefault(max(param.opts, key=len), set()).add(tuple(sorted(param.opts)))
    assert {name: ways for name, ways in spellings.items() if len(ways) > 1} == {}


def test_whatever_reads_a_spec_takes_set():
    for name, command in EVERY.items():
        if any(str(param.metavar).strip("[]") in ("SPEC", "A", "MACHINE") for param in command.params):
            assert any("--set" in param.opts for param in command.params), name


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("co", ["consistency", "compile"]),
        ("import a", ["att", "arpa"]),
        ("best-string loop.yaml --max-l", ["--max-len"]),
        ("example n", ["nand", "never-halts", "noisy-word", "not"]),
        ("train names.txt --cell l", ["lstm", "leaky-relu", "linear"]),
        ("eval loop.yaml --corpus-format p", ["pautomac"]),
        ("sample loop.yaml --decoder g", ["greedy"]),
        ("minimize -o no/folder.yaml --t", ["--timeout"]),
    ],
)
def test_completion(typed, offered, cli, monkeypatch):
    monkeypatch.setenv("_RNNWA_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"rnnwa {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert cli("").out.split() == offered


@pytest.mark.parametrize("typed", ["eval lo", "equiv loop.yaml ", "train ", "minimize loop.yaml -o ou"])
def test_file_names_are_left_to_the_shell(typed, cli, monkeypatch):
    monkeypatch.setenv("_RNNWA_COMPLETE", "complete_zsh")
    monkeypatch.setenv("_TYPER_COMPLETE_ARGS", f"rnnwa {typed}")
    assert cli("").out.strip() == "_files"
