"""The two specs of a command that compares models."""

from pathlib import Path
from typing import Annotated

import typer

from rnnwa.cli import options
from rnnwa.errors import InputError, Location, quoted, suggestion
from rnnwa.files import display_name, read_text
from rnnwa.models.loading import LanguageModel, model_of
from rnnwa.spec.nodes import Node, parse_yaml
from rnnwa.spec.reading import read_root

FirstArgument = Annotated[str, typer.Argument(metavar="A", help="A spec file, or - for standard input.")]
SecondArgument = Annotated[str, typer.Argument(metavar="B", help="The spec to compare it with.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Override a parameter wherever it occurs, or with A.NAME or B.NAME in one spec.",
    ),
]


def load_pair(first: str, second: str, settings: list[str] | None) -> tuple[LanguageModel, LanguageModel]:
    if first == second == "-":
        raise InputError("only one of the two specs can come from standard input; name a file for the other")
    paths, overrides = {"A": first, "B": second}, options.overrides(settings)
    roots = {side: parse_yaml(read_text(path), display_name(path)) for side, path in paths.items()}
    names = {side: _parameters(root) for side, root in roots.items()}
    known = [key for side in paths for name in names[side] for key in (name, f"{side}.{name}")]
    for key in overrides:
        if key not in known:
            advice = suggestion(key, dict.fromkeys(known))
            raise InputError(f"there is no parameter {quoted(key)} to set; {advice}")

    def load(side: str) -> LanguageModel:
        own = {
            name: overrides[key]
            for name in names[side]
            for key in (name, f"{side}.{name}")
            if key in overrides
        }
        spec = read_root(roots[side], own, Path(paths[side]).resolve().parent)
        return model_of(spec, Location(display_name(paths[side])))

    return load("A"), load("B")


def _parameters(root: Node) -> list[str]:
    node = root.mapping().get("parameters")
    return [] if node is None or node.is_empty else list(node.mapping())
