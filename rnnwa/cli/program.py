"""The commands, gathered into one Typer program."""

from importlib import import_module
from typing import Annotated

import typer

from rnnwa.cli.devices import with_device
from rnnwa.cli.help import Command, Group

COMMANDS = {
    "Weigh, search and sum": {
        "eval": "scoring.evaluate",
        "best-string": "search.best_string",
        "mass": "mass_and_rank.mass",
        "rank": "mass_and_rank.rank",
        "consistency": "consistency.consistency",
        "verify": "consistency.verify",
    },
    "Use a language model": {
        "next": "scoring.next_symbols",
        "sample": "sampling.sample",
        "perplexity": "scoring.perplexity",
        "parse": "grammars.parse",
    },
    "Inspect and convert": {
        "example": "specs.example",
        "show": "specs.show",
        "import": "formats.import_group",
        "export": "formats.export_group",
    },
    "Compare and distil": {
        "equiv": "algebra.equiv",
        "distance": "algebra.distance",
        "intersect": "algebra.intersect",
        "minimize": "algebra.minimize",
        "normalize": "algebra.normalize",
        "extract": "algebra.extract",
    },
    "Train": {
        "train": "training.train",
        "net": "feedforward.net",
    },
    "Machines": {
        "simulate": "machines.simulate",
        "compile": "machines.compile_problem",
    },
}
"""The commands under the headings of the help, each with its function or group in this package."""

_HELP = """Weighted automata and recurrent language models: what a string weighs, which string weighs most,
and whether the weights sum to 1. Answers are proved, or say "unknown" with true bounds.

A model gives every string a weight, which is usually its probability. It is described by a spec, which is a
YAML file. `rnnwa import` makes a spec from an n-gram model, a lattice, a PyTorch checkpoint, a CTC model's
output or a grammar.

`rnnwa COMMAND --help` describes a command.

Example: `rnnwa example geometric | rnnwa consistency`
"""


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rnnwa {version('rnnwa')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def build_app(only: str | None = None) -> typer.Typer:
    """The program. If `only` names a command, no other is loaded, which keeps start-up short."""
    headings = {name: heading for heading, names in COMMANDS.items() for name in names}
    app = typer.Typer(
        cls=Group,
        help=_HELP,
        callback=_options,
        no_args_is_help=True,
        add_completion=only not in headings,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [only] if only and only in headings else headings:
        module, function = COMMANDS[headings[name]][name].split(".")
        command = getattr(import_module(f"rnnwa.cli.{module}"), function)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=headings[name])
        else:
            app.command(name, cls=Command, rich_help_panel=headings[name])(with_device(command))
    return app
