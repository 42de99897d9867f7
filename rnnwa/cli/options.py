"""The arguments and options that several commands share, and reading the specs that they name."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import rnnwa
from rnnwa.cli import plots
from rnnwa.cli.progress import waiting
from rnnwa.errors import InputError, Location, quoted
from rnnwa.saving import check_writable, is_stream


class CorpusFormat(StrEnum):
    LINES = "lines"
    PAUTOMAC = "pautomac"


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
        plots.check_plot(path)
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
            rnnwa.parse_fraction(text)
    except InputError as error:
        raise typer.BadParameter(error.message) from None
    return text


def seconds_option(help: str, panel: str | None = None) -> Any:
    return typer.Option(metavar="SECONDS", help=help, callback=_seconds, rich_help_panel=panel)


SpecArgument = Annotated[str, typer.Argument(metavar="SPEC", help="A spec file, or - for standard input.")]
PipedSpecArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[SPEC]", help="A spec file. If it is left out or is -, the spec is read from standard input."
    ),
]
FirstArgument = Annotated[str, typer.Argument(metavar="A", help="A spec file, or - for standard input.")]
SecondArgument = Annotated[str, typer.Argument(metavar="B", help="The spec to compare with A.")]
CorpusArgument = Annotated[
    str, typer.Argument(metavar="CORPUS", help="A file with one string per line, or - for standard input.")
]

SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Override a parameter of the spec. This option may be repeated."
    ),
]
PairSetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Override a parameter in both specs, or with A.NAME or B.NAME in one. This may be repeated.",
    ),
]
Float32Option = Annotated[
    bool,
    typer.Option(
        "--float32",
        help="Run a network in single precision, as PyTorch does, without checking its rounding errors.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, one object per line.")]
OutputOption = Annotated[
    Path | None, file_option("Write to this file instead of standard output.", "--output", "-o")
]
PlotOption = Annotated[
    Path | None,
    typer.Option(
        "--plot", metavar="FILE", help="Draw a plot in this .png, .svg or .pdf file.", callback=_drawable
    ),
]
TimeoutOption = Annotated[
    float, seconds_option("The time limit. When it runs out, or on Ctrl-C, the best result so far is given.")
]
GiveUpOption = Annotated[
    float | None, seconds_option("Stop with an error after this many seconds. By default there is no limit.")
]
CheckOption = Annotated[
    bool,
    typer.Option(
        "--check", help="Give the answer as the exit status: 0 for yes, 1 for no and 3 for unknown."
    ),
]
_SEED = typer.Option(
    "--seed", min=0, metavar="N", help="The random seed. The same seed gives the same result."
)
SeedOption = Annotated[int, _SEED]
FreshSeedOption = Annotated[int | None, _SEED]
UnknownOption = Annotated[
    str | None,
    typer.Option(
        metavar="zero|SYMBOL",
        help="Give weight 0 to a string with a symbol outside the alphabet, or read that symbol as SYMBOL.",
    ),
]
SubstituteOption = Annotated[
    str | None,
    typer.Option(
        "--unknown", metavar="SYMBOL", help="Read any symbol outside the model's alphabet as this one."
    ),
]
TokensOption = Annotated[
    bool, typer.Option("--tokens", help="Split the corpus into words instead of characters.")
]
CorpusFormatOption = Annotated[
    CorpusFormat,
    typer.Option(
        "--corpus-format",
        metavar="FORMAT",
        help="The corpus's format: `lines`, or `pautomac` for a PAutomaC or SPiCe sample.",
    ),
]
DecoderOption = Annotated[
    str | None,
    typer.Option(
        "--decoder",
        metavar="RULE",
        help="Keep only the likeliest symbols at each step, by `greedy`, `top-k:K` or `nucleus:P` decoding.",
        autocompletion=completing(["greedy", "top-k:", "nucleus:"]),
    ),
]
TemperatureOption = Annotated[
    str | None,
    typer.Option(
        metavar="T",
        help="Raise each step's probabilities to the power 1/T, before any decoder. A T below 1 favours "
        "the likelier symbols.",
    ),
]


def exit_with_answer(answer: bool | None) -> None:
    """End as `--check` promises."""
    raise typer.Exit({True: 0, False: 1, None: 3}[answer])


_IMPORTERS = {".arpa": "arpa", ".att": "att", ".npz": "torch", ".pt": "torch", ".pth": "torch"}
"""The endings of other tools' files, which people give where a spec belongs."""


def overrides(settings: list[str] | None) -> dict[str, str]:
    """The parameters that `--set` gives."""
    values = {}
    for setting in settings or []:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set needs NAME=VALUE, such as p=1/2, but has {quoted(setting)}")
        try:
            rnnwa.parse_fraction(value.strip())
        except InputError as error:
            raise InputError(f"in --set {quoted(setting)}, {error.message}") from None
        values[name.strip()] = value.strip()
    return values


def check_one_pipe(**paths: str | None) -> None:
    """Refuse to read two things from standard input."""
    piped = [name for name, path in paths.items() if path == "-"]
    if len(piped) > 1:
        raise InputError(
            f"the {piped[0]} and the {piped[1]} cannot both come from standard input; name a file"
        )


def spec_path(spec: str | None) -> str:
    """The path of a spec, which is left out if it comes down a pipe."""
    if spec is None and sys.stdin.isatty():
        raise InputError("name a spec file, or pipe one in; `rnnwa example` lists some")
    return "-" if spec is None else spec


@contextmanager
def reading(*paths: str) -> Iterator[None]:
    """Show that the block reads these specs, and add advice to its errors."""
    try:
        with waiting(f"Reading {' and '.join(paths)}", "-" if "-" in paths else None):
            yield
    except InputError as error:
        if (
            error.location
            and error.location.file in paths
            and (message := _advice(error.location.file, error))
        ):
            raise InputError(message, error.location) from None
        raise


def _advice(path: str, error: InputError) -> str | None:

    file = Path(path.removesuffix(".gz"))
    if not Path(path).is_file():
        found = file.stem in rnnwa.examples()
        return f"{error.message}; `rnnwa example {file.stem}` prints the bundled spec" if found else None
    if file.suffix == ".safetensors":
        return "this is not a spec; name the YAML file beside it, or make one with `rnnwa import torch`"
    if file.suffix in _IMPORTERS:
        return f"this is not a spec; make one from it with `rnnwa import {_IMPORTERS[file.suffix]}`"
    return None


def load(spec: str | None, settings: list[str] | None) -> "rnnwa.Model":
    with reading(path := spec_path(spec)):
        return rnnwa.load(path, overrides(settings))


def load_pair(first: str, second: str, settings: list[str] | None) -> "tuple[rnnwa.Model, rnnwa.Model]":
    with reading(first, second):
        return rnnwa.load_pair(first, second, overrides(settings))
