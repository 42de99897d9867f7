"""Reading, describing and writing specs, and the ones that come with rnnwa."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import rnnwa
from rnnwa.alphabet import EMPTY_SIGN, Text, symbols_of
from rnnwa.api.boundary import spec_of
from rnnwa.errors import InputError, Location, quoted, suggestion
from rnnwa.files import PathLike, display_name, read_lines
from rnnwa.spec import kinds
from rnnwa.spec.documents import only_document
from rnnwa.spec.kinds import model_of
from rnnwa.spec.nodes import Node
from rnnwa.spec.reading import Overrides, parse_spec, read_root, read_spec

if TYPE_CHECKING:
    from rnnwa.formats.corpus import Corpus

_SPEC_SUFFIXES = (".yaml", ".yml", ".json")
_KIND = r"""(?m)^kind: |["']kind["'] *:|\{kind: """


def load(path: PathLike, parameters: Overrides | None = None, *, device: str | None = None) -> rnnwa.Model:
    """Read a spec file. `parameters` override its own, and `device` is where a transformers model runs."""
    core = model_of(read_spec(path, parameters), Location(display_name(path)))
    if device is not None:
        core.use_device(device)
    return rnnwa.Model(core)


def loads(text: str, parameters: Overrides | None = None) -> rnnwa.Model:
    """Read a spec from its text."""
    return rnnwa.Model(model_of(parse_spec(text, parameters)))


def load_pair(
    first: PathLike, second: PathLike, parameters: Overrides | None = None
) -> tuple[rnnwa.Model, rnnwa.Model]:
    """Read the specs A and B. A parameter is set wherever it occurs, unless its name begins `A.` or `B.`."""
    if str(first) == str(second) == "-":
        raise InputError("only one of the two specs can come from standard input; name a file for the other")
    paths, values = {"A": first, "B": second}, parameters or {}
    roots = {side: only_document(path).parse() for side, path in paths.items()}
    names = {side: _parameter_names(root) for side, root in roots.items()}
    known = [key for side in paths for name in names[side] for key in (name, f"{side}.{name}")]
    for key in values:
        if key not in known:
            advice = suggestion(key, dict.fromkeys(known))
            raise InputError(f"there is no parameter {quoted(key)} to set; {advice}")

    def model(side: str) -> rnnwa.Model:
        own = {name: values[key] for name in names[side] for key in (name, f"{side}.{name}") if key in values}
        spec = read_root(roots[side], own, Path(paths[side]).resolve().parent)
        return rnnwa.Model(model_of(spec, Location(display_name(paths[side]))))

    return model("A"), model("B")


def _parameter_names(root: Node) -> list[str]:
    node = root.mapping().get("parameters") if root.is_mapping else None
    return [] if node is None or node.is_empty else list(node.mapping())


def load_model_or_corpus(path: PathLike, parameters: Overrides | None = None) -> rnnwa.Model | list[str]:
    """A model, if the file is named like a spec or has a spec's `kind`, and otherwise the file's lines."""
    lines, name = read_lines(path), display_name(path)
    text = "\n".join([*lines, ""])
    if not (name.lower().endswith(_SPEC_SUFFIXES) or re.search(_KIND, text)):
        return lines
    spec = parse_spec(text, parameters, name, Path(path).resolve().parent)
    return rnnwa.Model(model_of(spec, Location(name)))


def corpus_of(source: PathLike | Iterable[Text], corpus_format: str) -> Corpus:
    """A corpus to learn from, whose symbols are not known yet. Lists of symbols are written out as text."""
    from rnnwa.formats.corpus import as_corpus

    if isinstance(source, str | os.PathLike):
        return as_corpus(source, corpus_format)
    strings = list(source)
    texts = [string for string in strings if isinstance(string, str)]
    if len(texts) == len(strings):
        return as_corpus(texts, corpus_format)
    if texts:
        raise InputError("this corpus mixes texts with lists of symbols; give all its strings in one form")
    lists = list(map(symbols_of, strings))
    for symbol in sorted({symbol for symbols in lists for symbol in symbols}):
        if symbol.split() != [symbol] or symbol == EMPTY_SIGN:
            raise InputError(f"a list cannot hold the symbol {quoted(symbol)}; rename it, or give texts")
    return replace(as_corpus(map(" ".join, lists), corpus_format), tokenized=True)


def save(model: rnnwa.Model, path: PathLike) -> None:
    """Write a model's spec, with a safetensors file beside it if it is large."""
    from rnnwa.spec.writing import write_spec

    write_spec(spec_of(model), path)


def describe(
    source: rnnwa.Model | rnnwa.FeedForward | PathLike, parameters: Overrides | None = None
) -> dict[str, Any]:
    """The size, shape and symbols of a model, or of a spec file of any kind, as values that JSON can hold."""
    if isinstance(source, str | os.PathLike):
        return kinds.describe(read_spec(source, parameters))
    if parameters:
        raise InputError("a model's parameters are set when it is loaded; give them to `rnnwa.load`")
    if not isinstance(source, rnnwa.Model):
        return kinds.describe(source.spec)
    if source.core.spec is None:
        return {"kind": source.kind, "symbols": len(source.symbols), "alphabet": list(source.symbols)}
    return kinds.describe(spec_of(source))


def _example_paths() -> dict[str, Path]:
    """A wheel has the specs inside the package, and a checkout has them beside it."""
    package = Path(__file__).parent.parent
    folder = package / "specs" if (package / "specs").is_dir() else package.parent / "specs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def example(name: str) -> str:
    """The text of a bundled spec, which `rnnwa.loads` reads."""
    paths, stem = _example_paths(), Path(name).name.removesuffix(".yaml")
    if stem not in paths:
        raise InputError(f"there is no example {quoted(name)}; {suggestion(stem, paths)}")
    return paths[stem].read_text("utf-8")


def examples() -> dict[str, str]:
    """The name of each bundled spec, and the first line of the comment that heads it."""
    return {name: example(name).partition("\n")[0].removeprefix("# ") for name in _example_paths()}
