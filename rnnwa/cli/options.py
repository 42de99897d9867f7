"""Arguments and options that several commands share, so that each is spelt one way."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from rnnwa.cli.plots import check_plot
from rnnwa.errors import InputError, Location
from rnnwa.formats.corpus import CorpusFormat
from rnnwa.saving import check_writable, is_stream
from rnnwa.spec.expressions import parse_fraction


def completing(choices: Iterable[str]) -> Callable[[], list[str]]:
    """What the shell offers for an option whose values the library checks."""
    return lambda: list(choices)


def _writable(context: typer.Context, path: Path | None) -> Path | None:
    if path is not None:
        check_writable(path)
        outputs = context.meta.setdefault("outputs", set())
        if os.path.realpath(path) in outputs and not is_stream(path):
            raise InputError("two outputs have this name; give each its own", Location(str(path)))
        outputs.add(os.path.realpath(path))
    return path


def _drawable(context: typer.Context, path: Path | None) -> Path | None:
    if path is not None:
        check_plot(path)
    return _writable(context, path)


def file_option(help: str, *names: str) -> Any:
    """A file to write. One that cannot be written is refused before the work, and not after it."""
    return typer.Option(*names, metavar="FILE", help=help, callback=_writable)


def _seconds(value: float | None) -> float | None:
    if value is not None and not value >= 0:  # NaN too
        raise typer.BadParameter("give a number of seconds, or inf for no limit")
    return value


def check_number(text: str | None) -> str | None:
    """For an option that takes any number that a spec does."""
    try:
        if text is not None:
            parse_fraction(text)
    except InputError as error:
        raise typer.BadParameter(error.message) from None
    return text


def seconds_option(help: str, panel: str | None = None) -> Any:
    return typer.Option(metavar="SECONDS", help=help, callback=_seconds, rich_help_panel=panel)


SpecArgument = Annotated[str, typer.Argument(metavar="SPEC", help="A spec file, or - for standard input.")]
PipedSpecArgument = Annotated[
    str | None,
    typer.Argument(metavar="[SPEC]", help="A spec file. Left out or -, it is read from standard input."),
]
FirstArgument = Annotated[str, typer.Argument(metavar="A", help="A spec file, or - for standard input.")]
SecondArgument = Annotated[str, typer.Argument(metavar="B", help="The spec to compare it with.")]
CorpusArgument = Annotated[
    str, typer.Argument(metavar="CORPUS", help="A file with one string a line, or - for standard input.")
]

SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Override a parameter of the spec.")
]
PairSetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Override a parameter wherever it occurs, or with A.NAME or B.NAME in one spec.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
OutputOption = Annotated[
    Path | None, file_option("Write here instead of to standard output.", "--output", "-o")
]
PlotOption = Annotated[
    Path | None,
    typer.Option("--plot", metavar="FILE", help="Draw a picture: .png, .svg or .pdf.", callback=_drawable),
]
TimeoutOption = Annotated[float, seconds_option("Stop then with the best result so far, as Ctrl-C does.")]
GiveUpOption = Annotated[float | None, seconds_option("Give up then. By default there is no limit.")]
CheckOption = Annotated[
    bool, typer.Option("--check", help="Exit with 0 for yes, 1 for no and 3 for unknown.")
]
_SEED = typer.Option("--seed", min=0, metavar="N", help="The same seed gives the same random draws.")
SeedOption = Annotated[int, _SEED]
FreshSeedOption = Annotated[int | None, _SEED]
UnknownOption = Annotated[
    str | None,
    typer.Option(
        metavar="zero|SYMBOL", help="For a symbol outside the alphabet: score its string 0, or read SYMBOL."
    ),
]
SubstituteOption = Annotated[
    str | None,
    typer.Option("--unknown", metavar="SYMBOL", help="Read this for a symbol outside the model's alphabet."),
]
TokensOption = Annotated[
    bool, typer.Option("--tokens", help="The symbols of the corpus are words, and not characters.")
]
CorpusFormatOption = Annotated[
    CorpusFormat,
    typer.Option(
        "--corpus-format", metavar="FORMAT", help="`lines`, or `pautomac` for a PAutomaC or SPiCe sample."
    ),
]
DecoderOption = Annotated[
    str | None,
    typer.Option(
        "--decoder",
        metavar="RULE",
        help="Keep only the likeliest symbols: `greedy`, `top-k:K` or `nucleus:P`.",
        autocompletion=completing(["greedy", "top-k:", "nucleus:"]),
    ),
]


def exit_with_answer(answer: bool | None) -> None:
    """End as `--check` promises."""
    raise typer.Exit({True: 0, False: 1, None: 3}[answer])
