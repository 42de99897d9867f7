"""From a spec file to its record."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from rnnwa.errors import InputError, Location, nearest, quoted, suggestion
from rnnwa.files import PathLike, file_kind, note_input, read_bytes
from rnnwa.numeric.numbers import Exact
from rnnwa.spec import kinds
from rnnwa.spec.arrays import ArrayReader
from rnnwa.spec.documents import only_document
from rnnwa.spec.expressions import NAME, parse_fraction
from rnnwa.spec.nodes import Node, parse_yaml
from rnnwa.spec.records import Spec

Overrides = Mapping[str, str | Exact | float]


def read_spec(path: PathLike, overrides: Overrides | None = None) -> Spec:
    """The record of a spec file, with `overrides` in place of its own parameters."""
    document = only_document(path)
    return read_root(document.parse(), overrides, document.folder)


def parse_spec(
    text: str, overrides: Overrides | None = None, file: str = "<text>", folder: Path = Path()
) -> Spec:
    """The record of a spec's text. Its array file is looked for in `folder`."""
    return read_root(parse_yaml(text, file), overrides, folder)


def read_root(root: Node, overrides: Overrides | None = None, folder: Path = Path()) -> Spec:
    if not root.is_mapping:
        raise root.error("a spec is a mapping that starts like `kind: wfa`; `rnnwa import` reads other files")
    fields = root.mapping()
    if "format" in fields and fields["format"].whole_number(1) > kinds.FORMAT:
        raise fields["format"].error(
            f"this spec has format {fields['format'].text()}, "
            f"but this rnnwa reads up to format {kinds.FORMAT}; upgrade rnnwa"
        )
    if "kind" not in fields:
        near = nearest("kind", fields)
        advice = f"is {quoted(near)} misspelt?" if near else suggestion("", kinds.KINDS)
        raise (fields[near] if near else root).error(f"the spec lacks the key 'kind'; {advice}")
    kind = fields["kind"].choice(kinds.KINDS)
    note_input(root.document.file, file_kind(kind))
    _read_parameters(root, fields.get("parameters"), overrides or {})
    if "arrays" in fields:
        root.document.arrays = _read_arrays(fields["arrays"], folder)
    spec: Spec = kinds.module_for(kind).read(root)
    name, description = (fields[key].text() if key in fields else "" for key in ("name", "description"))
    return replace(spec, name=name, description=description)


def _read_parameters(root: Node, node: Node | None, overrides: Overrides) -> None:
    """Each parameter may use those before it."""
    parameters = root.document.parameters
    for key, value in [] if node is None or node.is_empty else node.pairs():
        name = key.text()
        if not NAME.fullmatch(name):
            raise key.error(f"{quoted(name)} cannot name a parameter; use letters, digits and _")
        number = parse_fraction(overrides[name]) if name in overrides else value.number()
        parameters[name] = number if isinstance(number, Fraction) else Fraction(number)
    for name in overrides:
        if name not in parameters:
            where = node.location if node else Location(root.document.file)
            raise InputError(
                f"there is no parameter {quoted(name)} to set; {suggestion(name, parameters)}", where
            )


def _read_arrays(node: Node, folder: Path) -> ArrayReader:
    text = node.text() if node.is_text else node.fields(["base64"])["base64"].text()
    try:
        if node.is_text:
            file = folder.absolute() / text
            if not file.is_file():
                raise InputError(f"there is no file {file}; keep it beside the spec")
            note_input(file, kinds.ARRAY_FILE)
            return ArrayReader(read_bytes(file))
        return ArrayReader(base64.b64decode(text))
    except (OSError, ValueError) as error:
        raise node.error(f"the spec's arrays cannot be loaded: {error}") from None
