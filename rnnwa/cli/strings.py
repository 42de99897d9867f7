"""The strings of `eval`, `parse` and `rank`: the arguments, or the lines of `--file` or of standard input."""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

import rnnwa
from rnnwa.cli import output
from rnnwa.errors import InputError

FileOption = Annotated[
    str | None, typer.Option("--file", "-f", metavar="FILE", help="Read the strings from this file's lines.")
]


def argument(help: str) -> Any:
    return typer.Argument(metavar="[STRING]...", help=help)


def source(spec: str, strings: list[str] | None, file: str | None) -> str | None:
    """The file to read strings from. It is standard input if neither strings nor a file were given."""
    file = file or (None if strings else "-")
    if spec == file == "-":
        raise InputError("the spec comes from standard input, so give the strings as arguments or by --file")
    return file


def prompt(file: str | None) -> None:
    """Tell a person at a terminal that the command is waiting for strings."""
    if file == "-" and sys.stdin.isatty():
        output.print_note("Type one string per line, and Ctrl-D to end.", "dim")


def batches(
    model: "rnnwa.Model", strings: list[str] | None, file: str | None, **keywords: Any
) -> "Iterator[rnnwa.StringBatch]":
    """The arguments, and then the file's lines as they arrive. The keywords are those of `stream_weights`."""
    prompt(file)
    if strings:
        yield from rnnwa.stream_weights(model, strings, **keywords)
    if file:
        yield from rnnwa.stream_weights(model, file, **keywords)
