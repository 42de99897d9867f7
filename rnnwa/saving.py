"""Writing users' files so that a failure harms no old one. The path `-` is standard output."""

import gzip
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rnnwa.errors import InputError, Location
from rnnwa.files import PathLike, reporting

_STANDARD_OUTPUT = ("-", "/dev/stdout")
_DESCRIPTOR_FOLDERS = ("/dev/fd", "/proc/self/fd")


def is_stream(path: PathLike) -> bool:
    """Whether the path is a device, a pipe or an open descriptor, which must be written and not replaced."""
    file = Path(path)
    descriptor = str(path) in (*_STANDARD_OUTPUT, "/dev/stderr") or str(file.parent) in _DESCRIPTOR_FOLDERS
    with reporting("write", str(path)):
        return descriptor or (file.exists() and not file.is_file())


def check_writable(path: PathLike) -> None:
    """Fail now, and not after the work, if it is plain that the file cannot be written."""
    with reporting("write", str(path)):
        target = Path(os.path.realpath(path))
        if target.is_dir():
            raise OSError("it is a folder; name a file")
        if is_stream(path):
            return
        if not target.parent.is_dir():
            raise OSError("its folder does not exist")
        with suppress(FileNotFoundError):
            target.stat()  # fails on a name that is too long, which `exists` may pass over
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise OSError("it or its folder is read-only")


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Write a file so that a failure or an interruption leaves the old one whole. `.gz` means gzipped."""
    write_together([(path, content)])


def write_together(files: Sequence[tuple[PathLike, str | bytes]]) -> None:
    """Write files that must match. None is replaced until all of them are safely on the disk."""
    if len({os.path.realpath(path) for path, _ in files}) < len(files):
        raise InputError("two outputs have this name; give each its own", Location(str(files[0][0])))
    drafts: dict[PathLike, Path] = {}
    try:
        for path, content in files:
            check_writable(path)
            with reporting("write", str(path)):
                data = content.encode() if isinstance(content, str) else content
                data = gzip.compress(data, compresslevel=6, mtime=0) if str(path).endswith(".gz") else data
                if is_stream(path):
                    _write_stream(path, data)
                else:
                    drafts[path] = Path(os.path.realpath(path)).with_name(f".rnnwa-{os.urandom(8).hex()}.tmp")
                    _write_draft(drafts[path], Path(path), data)
        for path, draft in drafts.items():
            with reporting("write", str(path)):
                draft.replace(os.path.realpath(path))
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _write_stream(path: PathLike, data: bytes) -> None:
    if str(path) in _STANDARD_OUTPUT:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    else:
        with Path(path).open("ab") as file:
            file.write(data)


def _write_draft(draft: Path, target: Path, data: bytes) -> None:
    with draft.open("xb") as file:
        if target.exists():
            shutil.copymode(target, draft)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
