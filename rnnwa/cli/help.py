"""What `--help` shows. The manual's command reference is made from the same parts."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import typer
from typer.core import TyperCommand, TyperGroup

from rnnwa.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType

Rows = list[tuple[str, str]]
EXAMPLE = "Example: "
"""How a paragraph of a command's docstring begins if it is a command line between backquotes."""


class _Help:
    """Typer's own layout changes with its version, and spends a third of the width on Python types."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return usage(self)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write(_drawn(self, ctx.command_path))


class Command(_Help, TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that is given twice, since Click would drop all its values but the last."""
        if not ctx.resilient_parsing:
            *_, given = self.make_parser(ctx).parse_args(list(args))
            for param, count in Counter(given).items():
                if count > 1 and not param.multiple:
                    names = "/".join([max(param.opts, key=len), *param.secondary_opts])
                    raise InputError(f"{names} is given {count} times; give it once")
        return super().parse_args(ctx, args)


class Group(_Help, TyperGroup):
    pass


def group(help: str, **commands: Callable[..., None]) -> typer.Typer:
    """A command with subcommands."""
    app = typer.Typer(cls=Group, help=help, no_args_is_help=True)
    for name, command in commands.items():
        app.command(name, cls=Command)(command)
    return app


def subcommands(command: Any) -> dict[str, Any]:
    return getattr(command, "commands", {})


def usage(command: Any) -> list[str]:
    """What follows the command's name."""
    if subcommands(command):
        return ["COMMAND", "..."]
    arguments = [param.metavar for param in command.params if _is_argument(param)]
    required = [_spelling(param) for param in command.params if param.required and not _is_argument(param)]
    return [*arguments, *required, "[OPTIONS]"]


def description(command: Any) -> tuple[list[str], list[str]]:
    """The paragraphs of the docstring, and its example command lines."""
    paragraphs = [" ".join(text.split()) for text in inspect.cleandoc(command.help).split("\n\n")]
    examples = [text.removeprefix(EXAMPLE).strip("`") for text in paragraphs if text.startswith(EXAMPLE)]
    return [text for text in paragraphs if not text.startswith(EXAMPLE)], examples


def sections(command: Any) -> dict[str, Rows]:
    """The subcommands, arguments and options under their headings, each with a line about it."""
    found: dict[str, Rows] = {}
    for name, child in subcommands(command).items():
        heading = child.rich_help_panel if isinstance(child.rich_help_panel, str) else "Commands"
        found.setdefault(heading, []).append((name, description(child)[0][0]))
    for param in command.params:
        heading = "Arguments" if _is_argument(param) else param.rich_help_panel or "Options"
        found.setdefault(heading, []).append((_spelling(param), param.help + _default(param)))
    return found


def _is_argument(param: Any) -> bool:
    return bool(param.param_type_name == "argument")


def _spelling(param: Any) -> str:
    if _is_argument(param):
        return str(param.metavar).strip("[].")
    names = ", ".join([*sorted(param.opts, key=len), *param.secondary_opts])
    return f"{names} {param.metavar}" if param.metavar else names


def _default(param: Any) -> str:
    value = param.default
    if not param.show_default or isinstance(value, bool) or value == "":
        return ""
    if isinstance(value, int | float):
        return f" Default: {value:,g}."
    return f" Default: {value}." if isinstance(value, str) else ""


def _drawn(command: Any, path: str) -> str:
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    with console.capture() as capture:
        for part in _parts(command, path):
            console.print(part)
        for example in description(command)[1]:
            console.print(EXAMPLE, style="bold", end="")
            console.print(example, style="cyan", soft_wrap=True)  # unbroken, so that it can be copied
    return capture.get()


def _parts(command: Any, path: str) -> "Iterator[RenderableType]":
    from rich.panel import Panel
    from rich.table import Column, Table
    from rich.text import Text

    def prose(text: str) -> Text:
        return Text.assemble(*((piece, "cyan" * (place % 2)) for place, piece in enumerate(text.split("`"))))

    yield Text.assemble(("Usage: ", "bold"), " ".join([path, *usage(command)]), "\n")
    for paragraph in description(command)[0]:
        yield prose(paragraph + "\n")
    for heading, rows in sections(command).items():
        width = max(12, *(len(name) for name, _ in rows))
        table = Table.grid(Column(style="bold cyan", width=width), Column(), padding=(0, 2))
        for name, text in rows:
            table.add_row(name, prose(text))
        yield Panel(table, title=heading, title_align="left", border_style="dim")
