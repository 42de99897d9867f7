"""Write commands.md from the program's own help. `make docs` runs this."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from rnnwa.cli import help
from rnnwa.cli.program import COMMANDS, build_app

PAGE = Path(__file__).with_name("commands.md")

_INTRODUCTION = """\
<!-- Written by `make docs` from the commands' help. Edit rnnwa/cli, and not this file. -->

# Commands

`rnnwa COMMAND --help` prints any section of this page, and `rnnwa --version` the version.
The [glossary](glossary.md) defines the terms.
"""

_CONVENTIONS = """\
## What all commands share

| Topic | Rule |
|---|---|
| Input | `-` is standard input, and any file may be compressed by gzip, xz or bzip2. |
| Options | An option that is given twice is an error, unless its help says that it may be repeated. |
| Output | A terminal gets tables, and a pipe tab-separated lines with no header. `--json` is for programs. |
| Notes | Remarks, progress and errors go to standard error. An error in a file begins `FILE:LINE:`. |
| Files | `-o` replaces a file only once the new one is whole. `.gz`, `.xz` and `.bz2` are compressed. |
| Ctrl-C | A search, a proof or a training run stops with what it has. A second Ctrl-C quits at once. |
| Exit status | 0 is any answer, and 2 bad input. With `--check`, 0 is yes, 1 no and 3 unknown. |
| Colour | `NO_COLOR=1` turns it off. |
| Completion | `rnnwa --install-completion` sets it up for bash, zsh, fish or PowerShell. |
| Examples | `specs/` is in the source tree. Elsewhere, `rnnwa example NAME` prints `specs/NAME.yaml`. |
"""


def _table(columns: tuple[str, str], rows: help.Rows) -> str:
    lines = [" | ".join(text.replace("|", r"\|") for text in row) for row in [columns, *rows]]
    lines.insert(1, "--- | ---")
    return "".join(f"| {line} |\n" for line in lines)


def _blocks(command: Any, name: str) -> Iterator[str]:
    paragraphs, examples = help.description(command)
    yield f"{'#' * (2 + name.count(' '))} {name}\n"
    yield f"```text\nrnnwa {name} {' '.join(help.usage(command))}\n```\n"
    yield from (f"{paragraph}\n" for paragraph in paragraphs)
    for heading, rows in help.sections(command).items():
        yield _table((heading, "Meaning"), [(f"`{spelling}`", text) for spelling, text in rows])
    yield from (f"```sh\n{example}\n```\n" for example in examples)
    for child_name, child in help.subcommands(command).items():
        yield from _blocks(child, f"{name} {child_name}")


def page() -> str:
    commands = help.subcommands(get_command(build_app()))
    index = [
        (heading, ", ".join(f"[{name}](#{name})" for name in names)) for heading, names in COMMANDS.items()
    ]
    blocks = [_INTRODUCTION, _table(("Job", "Commands"), index), _CONVENTIONS]
    for names in COMMANDS.values():
        for name in names:
            blocks += _blocks(commands[name], name)
    return "\n".join(blocks)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
