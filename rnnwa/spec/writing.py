"""From a record to a spec file. Every number is written exactly."""

import base64
import glob
import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml

from rnnwa.errors import InputError
from rnnwa.files import PathLike, file_kind, input_kind, stream_bytes
from rnnwa.saving import check_replaceable, check_writable, folder_lock, is_stream, write_atomically
from rnnwa.signals import uninterrupted
from rnnwa.spec import kinds
from rnnwa.spec.arrays import ArrayWriter, PlainText
from rnnwa.spec.records import Spec

INLINE_SCALARS = 20_000
"""Past this size a spec's arrays leave the YAML, which is slow to read."""

STREAMED_SCALARS = 200
"""The same for the later specs of a stream, which may have thousands."""

_HASH_DIGITS = 12


_SafeDumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class _Dumper(_SafeDumper):  # type: ignore[misc]
    def represent_text(self, text: str) -> Any:
        """Without libyaml, only double quotes keep the line ends that Unicode adds."""
        style = '"' if not text.isascii() and not text.isprintable() else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_plain(self, text: PlainText) -> Any:
        tag = self.resolve(yaml.ScalarNode, text, (True, False))
        return self.represent_scalar(tag, str(text))

    def represent_row(self, row: tuple[Any, ...]) -> Any:
        """A tuple stays on one line, whatever it holds."""
        return self.represent_sequence("tag:yaml.org,2002:seq", row, flow_style=True)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(tuple, _Dumper.represent_row)
_Dumper.add_representer(PlainText, _Dumper.represent_plain)


def spec_text(spec: Spec, inline_scalars: int | None = None) -> str:
    """The spec as one document that needs no other file, as a pipe requires."""
    return _text(spec, lambda content: {"base64": base64.b64encode(content).decode()}, inline_scalars)


def write_spec(spec: Spec, path: PathLike) -> None:
    """Write a spec, and beside it a safetensors file if it is large.

    The array file is named after its content and written first, so whenever the writing stops, the spec
    that is there has its own arrays. Writers take turns, so that none removes arrays that another needs.
    """
    if is_stream(path):
        write_atomically(path, spec_text(spec))
        return
    check_writable(path)
    check_replaceable(path, kind := file_kind(spec.kind))
    target = Path(os.path.realpath(path))
    arrays: dict[Path, bytes] = {}

    def store(content: bytes) -> str:
        name = f"{_stem(target)}.{hashlib.sha256(content).hexdigest()[:_HASH_DIGITS]}.safetensors"
        arrays[target.with_name(name)] = content
        return name

    text = _text(spec, store)
    with folder_lock(target.parent) as locked:
        removable = [*_array_files(target), *(file for file in arrays if not file.exists())]
        try:
            for file, content in arrays.items():
                write_atomically(file, content, kinds.ARRAY_FILE)
            write_atomically(path, text, kind)
        finally:
            with uninterrupted(), suppress(OSError, InputError):  # when in doubt, a file is kept
                _remove_unused(removable if locked else [], target)


def write_specs(specs: Iterable[Spec], path: PathLike) -> None:
    """Write a stream of specs in constant memory. If there are several, each carries its own arrays.

    The line `...` tells a reader that a document is whole. The first has none, since it may be the only one.
    """
    specs = iter(specs)
    first = list(islice(specs, 1 if is_stream(path) else 2))
    if not first:
        raise InputError("there are no models to write")
    if len(first) == 1 and not is_stream(path):
        write_spec(first[0], path)
        return
    documents = (
        f"---\n{spec_text(spec, STREAMED_SCALARS)}...\n" if place else f"---\n{spec_text(spec)}"
        for place, spec in enumerate(chain(first, specs))
    )
    write_atomically(path, documents, file_kind(first[0].kind))


def _stem(spec: Path) -> str:
    """How the names of a spec's array files begin. They stand in the spec, so they must be UTF-8."""
    return os.fsencode(spec.stem)[:200].decode(errors="ignore")


def _array_files(spec: Path) -> list[Path]:
    """Those that were written for the spec that is there now."""
    pattern = f"{glob.escape(_stem(spec))}.{'[0-9a-f]' * _HASH_DIGITS}.safetensors"
    with suppress(InputError):
        return [file for file in spec.parent.glob(pattern) if _mentions(spec, file)]
    return []


def _remove_unused(array_files: list[Path], spec: Path) -> None:
    """A copy of the old spec may still need its arrays, so every file in the folder is asked."""
    for array_file in array_files:
        neighbours = chain([spec], spec.parent.iterdir())
        if input_kind(array_file) in (None, kinds.ARRAY_FILE) and not any(
            _mentions(file, array_file) for file in neighbours if file.is_file()
        ):
            array_file.unlink(missing_ok=True)


def _mentions(file: Path, array_file: Path) -> bool:
    """Whether the array file's hash stands in the first block of a file, where `_text` puts it."""
    return f".{array_file.name.split('.')[-2]}.safetensors".encode() in next(stream_bytes(file), b"")


def _text(spec: Spec, store: Callable[[bytes], Any], inline_scalars: int | None = None) -> str:
    module = kinds.module_for(spec.kind)
    arrays = ArrayWriter(inline=module.size(spec) <= (inline_scalars or INLINE_SCALARS))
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
