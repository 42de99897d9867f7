"""`rnnwa example`"""

from typing import Annotated

import typer

from rnnwa.api.examples import example, examples
from rnnwa.cli import options, output
from rnnwa.errors import InputError
from rnnwa.saving import write_atomically


def command(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]",
            help="The spec to print. Left out, the names are listed.",
            show_default=False,
            autocompletion=lambda: list(examples()),
        ),
    ] = None,
    target: options.OutputOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """List the bundled specs, or print one.

    Example: `rnnwa example geometric | rnnwa consistency`
    """
    if name is None:
        if not output.is_standard_output(target):
            raise InputError("-o writes one spec, so name it; `rnnwa example` lists the names")
        _list(as_json)
        return
    text = output.to_json({"name": name, "spec": example(name)}) + "\n" if as_json else example(name)
    write_atomically(target or "-", text)


def _list(as_json: bool) -> None:
    if as_json:
        for name, summary in examples().items():
            output.print_json({"name": name, "summary": summary})
    else:
        output.print_table(["name", "what it shows"], examples().items())
