"""The `rnnwa` program: it gathers the commands, and turns errors and warnings into messages."""

import gc
import signal
import sys
import warnings
from importlib import import_module
from keyword import iskeyword
from typing import Annotated

import typer

from rnnwa.cli.help import Command, Group
from rnnwa.cli.output import print_note
from rnnwa.errors import InputError, InputWarning

COMMANDS = {
    "Ask": ("eval", "best-string", "consistency", "verify"),
    "Use a language model": ("next", "sample", "perplexity"),
    "Look and convert": ("example", "show", "import", "export"),
    "Compare and distil": ("equiv", "distance", "minimize", "normalize", "extract"),
    "Train": ("train", "net"),
    "Machines": ("simulate", "compile"),
}
"""The commands, under the headings of the help. Each is the `command` of a module in `commands`."""

_HELP = """Weighted automata and recurrent language models: what a string weighs, which string weighs most,
and whether the weights sum to 1. Answers are proved, or say "unknown" with true bounds.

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
        module = name.replace("-", "_") + "_" * iskeyword(name)
        command = import_module(f"rnnwa.cli.commands.{module}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=headings[name])
        else:
            app.command(name, cls=Command, rich_help_panel=headings[name])(command)
    return app


def _print_warning(message: Warning | str, *_: object, **__: object) -> None:
    print_note(f"note: {message}", "yellow")


def run(arguments: list[str]) -> int:
    """Run one command line, and give its exit status."""
    try:
        with warnings.catch_warnings(action="default", category=InputWarning):
            warnings.showwarning = _print_warning
            try:
                build_app(arguments[0] if arguments else None)(arguments, prog_name="rnnwa")
            finally:
                sys.stdout.flush()
    except SystemExit as ending:
        return int(ending.code or 0)
    except InputError as error:
        return _fail(str(error) if error.location else f"rnnwa: {error}")
    except MemoryError:
        return _fail("rnnwa: out of memory; this job needs a smaller input or a larger machine")
    except OSError as error:
        return _fail(f"{error.filename or 'rnnwa'}: {error.strerror or error}")
    return 0


def _fail(message: str) -> int:
    print_note(message, "red")
    return 2


def main() -> None:
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # a closed pipe ends the command quietly
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # those of libraries are for programmers, who have PYTHONWARNINGS
    # Loading makes many objects and no garbage; the collector's usual pace would double its time.
    gc.set_threshold(1_000_000, 10, 10)
    sys.set_int_max_str_digits(0)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
