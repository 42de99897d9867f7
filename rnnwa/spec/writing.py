"""From a record to a spec file. Every number is written exactly."""

import base64
import glob
import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from rnnwa.errors import InputError
from rnnwa.files import PathLike, stream_bytes
from rnnwa.saving import check_writable, is_stream, write_atomically
from rnnwa.spec import kinds
from rnnwa.spec.arrays import ArrayWriter, PlainText
from rnnwa.spec.records import Spec

INLINE_SCALARS = 20_000
"""Past this size a spec's arrays leave the YAML, which is slow to read."""

_HASH_DIGITS = 12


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

    The array file is named after its content and written first, so whenever the writing stops, the spec
    that is there has its own arrays.
    """
    if is_stream(path):
        write_atomically(path, spec_text(spec))
        return
    check_writable(path)
    target = Path(os.path.realpath(path))
    array_files = _array_files(target)

    def store(content: bytes) -> str:
        file = target.with_suffix(f".{hashlib.sha256(content).hexdigest()[:_HASH_DIGITS]}.safetensors")
        if not file.exists():
            array_files.append(file)
        write_atomically(file, content)
        return file.name

    try:
        write_atomically(path, _text(spec, store))
    finally:
        with suppress(OSError, InputError):  # when in doubt, a file is kept
            _remove_unused(array_files, target)


def _array_files(spec: Path) -> list[Path]:
    """Those that were written for the spec that is there now."""
    pattern = f"{glob.escape(spec.stem)}.{'[0-9a-f]' * _HASH_DIGITS}.safetensors"
    with suppress(InputError):
        return [file for file in spec.parent.glob(pattern) if _mentions(spec, file)]
    return []


def _remove_unused(array_files: list[Path], spec: Path) -> None:
    """A copy of the old spec may still need its arrays, so every file in the folder is asked."""
    for array_file in array_files:
        neighbours = chain([spec], spec.parent.iterdir())
        if not any(_mentions(file, array_file) for file in neighbours if file.is_file()):
            array_file.unlink()


def _mentions(file: Path, array_file: Path) -> bool:
    """Whether the array file's hash stands in the first block of a file, where `_text` puts it."""
    return array_file.suffixes[-2].encode() + b".safetensors" in next(stream_bytes(file), b"")


def _text(spec: Spec, store: Callable[[bytes], Any]) -> str:
    module = kinds.module_for(spec.kind)
    arrays = ArrayWriter(inline=module.size(spec) <= INLINE_SCALARS)
    body = module.write(spec, arrays)
    stored = None if arrays.inline else store(arrays.content())
    # The name of an array file comes first, where it is seen; arrays that are carried inside come last.
    header = {
        "kind": spec.kind,
        "format": kinds.FORMAT,
        "arrays": stored if isinstance(stored, str) else None,
    }
    header |= {"name": spec.name, "description": spec.description}
    keys = {key: value for key, value in header.items() if value} | body
    if stored:
        keys["arrays"] = stored
    # No line is wrapped, so that each row of a matrix is one line.
    return yaml.dump(
        keys, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=2**30
    )
