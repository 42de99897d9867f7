"""Reading the specs that a command names."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rnnwa.api.loading import load_model, model_of
from rnnwa.cli.progress import waiting
from rnnwa.errors import InputError, Location, quoted, suggestion
from rnnwa.files import display_name, read_text
from rnnwa.model import LanguageModel
from rnnwa.spec.expressions import parse_fraction
from rnnwa.spec.nodes import Node, parse_yaml
from rnnwa.spec.reading import read_root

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
            parse_fraction(value.strip())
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


@contextmanager
def reading(spec: str | None) -> Iterator[str]:
    """The path of a spec, which is left out if it comes down a pipe. Errors in the block gain advice."""
    if spec is None and sys.stdin.isatty():
        raise InputError("name a spec file, or pipe one in; `rnnwa example` lists some")
    path = "-" if spec is None else spec
    try:
        with waiting(f"Reading {path}", path):
            yield path
    except InputError as error:
        if error.location and error.location.file == path and (message := _advice(path, error)):
            raise InputError(message, error.location) from None
        raise


def _advice(path: str, error: InputError) -> str | None:
    from rnnwa.api.examples import examples

    file = Path(path.removesuffix(".gz"))
    if not Path(path).is_file():
        found = file.stem in examples()
        return f"{error.message}; `rnnwa example {file.stem}` prints the bundled spec" if found else None
    if file.suffix == ".safetensors":
        return "this is not a spec; name the YAML file beside it, or make one with `rnnwa import torch`"
    if file.suffix in _IMPORTERS:
        return f"this is not a spec; make one from it with `rnnwa import {_IMPORTERS[file.suffix]}`"
    return None


def load(spec: str | None, settings: list[str] | None) -> LanguageModel:
    with reading(spec) as path:
        return load_model(path, overrides(settings))


def load_pair(first: str, second: str, settings: list[str] | None) -> tuple[LanguageModel, LanguageModel]:
    """The models A and B. A setting is for whichever has the parameter, unless it begins `A.` or `B.`."""
    if first == second == "-":
        raise InputError("only one of the two specs can come from standard input; name a file for the other")
    paths, values = {"A": first, "B": second}, overrides(settings)
    roots = {side: _root(path) for side, path in paths.items()}
    names = {side: _parameters(root) for side, root in roots.items()}
    known = [key for side in paths for name in names[side] for key in (name, f"{side}.{name}")]
    for key in values:
        if key not in known:
            advice = suggestion(key, dict.fromkeys(known))
            raise InputError(f"there is no parameter {quoted(key)} to set; {advice}")

    def model(side: str) -> LanguageModel:
        own = {name: values[key] for name in names[side] for key in (name, f"{side}.{name}") if key in values}
        with reading(paths[side]) as path:
            spec = read_root(roots[side], own, Path(path).resolve().parent)
            return model_of(spec, Location(display_name(path)))

    return model("A"), model("B")


def _root(spec: str) -> Node:
    with reading(spec) as path:
        return parse_yaml(read_text(path), display_name(path))


def _parameters(root: Node) -> list[str]:
    node = root.mapping().get("parameters") if root.is_mapping else None
    return [] if node is None or node.is_empty else list(node.mapping())
