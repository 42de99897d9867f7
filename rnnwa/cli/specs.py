"""The commands `example` and `show`."""

from typing import Annotated, Any

import typer

import rnnwa
from rnnwa.cli import options, output
from rnnwa.errors import InputError
from rnnwa.saving import write_atomically

_LISTED = 40


def example(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]",
            help="The spec to print. If it is left out, the names are listed.",
            show_default=False,
            autocompletion=lambda: list(rnnwa.examples()),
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
    spec = rnnwa.example(name)
    text = output.to_json({"name": name, "spec": spec}) + "\n" if as_json else spec
    write_atomically(target or "-", text)


def _list(as_json: bool) -> None:
    if as_json:
        for name, summary in rnnwa.examples().items():
            output.print_json({"name": name, "summary": summary})
    else:
        output.print_table(["name", "what it shows"], rnnwa.examples().items())


def show(
    spec: options.PipedSpecArgument = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Describe any spec: its size, shape and symbols.

    Example: `rnnwa show specs/two-paths.yaml`
    """

    with options.reading(path := options.spec_path(spec)):
        facts = rnnwa.describe(path, options.overrides(settings))
    if as_json:
        output.print_json(facts)
    else:
        output.print_facts({name: _brief(value) for name, value in facts.items()})


def _brief(value: Any) -> Any:
    """A list on one line; only JSON has all of a long one."""
    if value == "":
        return output.shown(value)
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    if not isinstance(value, list):
        return value
    items = map(output.shown_symbol, value[:_LISTED])
    return ", ".join(items) + (f" and {len(value) - _LISTED:,} more" if len(value) > _LISTED else "")
