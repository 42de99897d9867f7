"""From a record to a spec file. Every number is written exactly."""

import base64
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from rnnwa.files import PathLike, write_atomically
from rnnwa.spec import kinds
from rnnwa.spec.arrays import ArrayWriter, PlainText
from rnnwa.spec.records import Spec

INLINE_SCALARS = 20_000
"""Past this size a spec's arrays leave the YAML, which is slow to read."""


class _Dumper(yaml.CSafeDumper):
    def represent_plain(self, text: PlainText) -> yaml.Node:
        tag = self.resolve(yaml.ScalarNode, text, (True, False))
        return self.represent_scalar(tag, str(text))

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(PlainText, _Dumper.represent_plain)


def spec_text(spec: Spec) -> str:
    """The spec as one document that needs no other file, as a pipe requires."""
    return _text(spec, lambda content: {"base64": base64.b64encode(content).decode()})


def write_spec(spec: Spec, path: PathLike) -> None:
    """Write a spec, and beside it a safetensors file if it is large.

    The array file is named after its content and written first. So the old spec keeps its own arrays
    if the write fails, and no other file is ever overwritten.
    """
    target = Path(path).resolve()

    def store(content: bytes) -> str:
        name = f"{target.stem}.{hashlib.sha256(content).hexdigest()[:12]}.safetensors"
        write_atomically(target.with_name(name), content)
        return name

    write_atomically(path, _text(spec, store))


def _text(spec: Spec, store: Callable[[bytes], Any]) -> str:
    module = kinds.module_for(spec.kind)
    arrays = ArrayWriter(inline=module.size(spec) <= INLINE_SCALARS)
    header = {"kind": spec.kind, "format": kinds.FORMAT, "name": spec.name, "description": spec.description}
    keys = {key: value for key, value in header.items() if value} | module.write(spec, arrays)
    if not arrays.inline:
        keys["arrays"] = store(arrays.content())
    return yaml.dump(
        keys, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110
    )
