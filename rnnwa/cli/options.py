"""Arguments and options that several commands share, so that each is spelt one way."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rnnwa.errors import InputError, quoted
from rnnwa.models.loading import LanguageModel, load_model

SpecArgument = Annotated[str, typer.Argument(metavar="SPEC", help="A spec file, or - for standard input.")]
PipedSpecArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[SPEC]",
        help="A spec file. Left out or -, it is read from standard input.",
        show_default=False,
    ),
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Override a parameter of the spec.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write here instead of to standard output."),
]
TimeoutOption = Annotated[
    float, typer.Option("--timeout", min=0, metavar="SECONDS", help="Stop then, with the best result so far.")
]
CheckOption = Annotated[
    bool, typer.Option("--check", help="Exit with 0 for yes, 1 for no and 3 for unknown.")
]
SeedOption = Annotated[
    int | None, typer.Option("--seed", min=0, metavar="N", help="Make the run repeatable.")
]
PlotOption = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE", help="Draw a picture: .png, .svg or .pdf.")
]
UnknownOption = Annotated[
    str | None,
    typer.Option(
        metavar="zero|SYMBOL", help="Score strings with a symbol outside the alphabet 0, or substitute."
    ),
]


def overrides(settings: list[str] | None) -> dict[str, str]:
    """The parameters that `--set` gives."""
    values = {}
    for setting in settings or []:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set needs NAME=VALUE, such as p=1/2, but has {quoted(setting)}")
        values[name.strip()] = value.strip()
    return values


def spec_path(spec: str | None) -> str:
    """The path of a spec that may have been left out because it comes down a pipe."""
    if spec is None and sys.stdin.isatty():
        raise InputError("name a spec file, or pipe one in; `rnnwa example` lists some")
    return spec or "-"


def load(spec: str | None, settings: list[str] | None) -> LanguageModel:
    return load_model(spec_path(spec), overrides(settings))


def exit_with_answer(answer: bool | None) -> None:
    """End as `--check` promises."""
    raise typer.Exit({True: 0, False: 1, None: 3}[answer])
