"""The `rnnwa` program: it finds the commands, and turns errors into messages and exit statuses."""

import sys
from importlib import import_module
from pathlib import Path

import typer

from rnnwa.errors import InputError

PANELS = ("Ask", "Use a language model", "Convert", "Compare and distil", "Train", "Machines")
"""The sections of the help, in order."""

_HELP = """Weighted automata and recurrent language models: what a string weighs, which string weighs most,
and whether the weights sum to 1. Answers are proved, or say "unknown" with true bounds.

Try: rnnwa example geometric | rnnwa consistency
"""


def _modules() -> dict[str, str]:
    """The module of each command: `best_string` for `best-string`, and `import_` for `import`."""
    stems = sorted(path.stem for path in Path(__file__).with_name("commands").glob("[a-z]*.py"))
    return {stem.rstrip("_").replace("_", "-"): f"rnnwa.cli.commands.{stem}" for stem in stems}


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rnnwa {version('rnnwa')}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Show the version and exit."
    ),
) -> None:
    pass


def build_app(only: str | None = None) -> typer.Typer:
    """The program. If `only` names a command, no other is loaded, which keeps start-up short."""
    app = typer.Typer(
        help=_HELP,
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    paths = _modules()
    modules = {name: import_module(paths[name]) for name in ([only] if only in paths else paths) if name}
    for name, module in sorted(modules.items(), key=lambda item: PANELS.index(item[1].PANEL)):
        if isinstance(module.command, typer.Typer):
            app.add_typer(module.command, name=name, rich_help_panel=module.PANEL)
        else:
            app.command(name, rich_help_panel=module.PANEL)(module.command)
    return app


def run(arguments: list[str]) -> int:
    """Run one command line, and give its exit status."""
    try:
        try:
            build_app(arguments[0] if arguments else None)(arguments, prog_name="rnnwa")
        finally:
            sys.stdout.flush()
    except SystemExit as ending:
        return int(ending.code or 0)
    except InputError as error:
        print(error if error.location else f"rnnwa: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print("rnnwa: out of memory; this job needs a smaller input or a larger machine", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"{error.filename or 'rnnwa'}: {error.strerror or error}", file=sys.stderr)
        return 2
    return 0


def main() -> None:
    import gc
    import signal

    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # a closed pipe ends the command quietly
    # Loading makes many objects and no garbage; the collector's usual pace would double its time.
    gc.set_threshold(1_000_000, 10, 10)
    sys.set_int_max_str_digits(0)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
