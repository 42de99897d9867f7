"""Writing users' files so that a failure harms no old one. The path `-` is standard output."""

import bz2
import lzma
import os
import shutil
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from rnnwa.errors import InputError, Location
from rnnwa.files import FOREIGN, PathLike, input_kind, reporting
from rnnwa.signals import uninterrupted

Content = str | bytes | Iterator[str]
"""What a file is to hold. An iterator's pieces are written as they come."""

COMPRESSORS: dict[str, Callable[[], Any]] = {
    ".gz": partial(zlib.compressobj, 6, wbits=31),
    ".xz": lzma.LZMACompressor,
    ".bz2": bz2.BZ2Compressor,
}
"""By the ending of a file's name, what compresses its content."""

_LOCK_SECONDS = 20
"""How long a writer waits for a folder's lock, which some other program may be holding for good."""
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


def check_replaceable(path: PathLike, kind: str) -> None:
    """Refuse to put a file of this kind in the place of an input of another."""
    if not is_stream(path) and (old := input_kind(path)) not in (None, kind):
        raise InputError(
            f"this {old} is an input, and an output of another kind would replace it; name another file",
            Location(str(path)),
        )


def write_atomically(path: PathLike, content: Content, kind: str = FOREIGN) -> None:
    """Write a file so that a failure or an interruption leaves the old one whole. See `COMPRESSORS`."""
    write_together([(path, content)], kind)


def write_together(files: Sequence[tuple[PathLike, Content]], kind: str = FOREIGN) -> None:
    """Write files that must match. None is replaced until all of them are safely on the disk."""
    if len({os.path.realpath(path) for path, _ in files}) < len(files):
        raise InputError("two outputs have this name; give each its own", Location(str(files[0][0])))
    for path, _ in files:
        check_writable(path)
        check_replaceable(path, kind)
    drafts: dict[PathLike, Path] = {}
    try:
        # Streams come first, since a closed pipe ends the program with no chance to remove a draft.
        for path, content in sorted(files, key=lambda file: not is_stream(file[0])):
            with reporting("write", str(path)):
                data = _blocks(content, Path(path).suffix)
                if is_stream(path):
                    _write_stream(path, data)
                else:
                    drafts[path] = Path(os.path.realpath(path)).with_name(f".rnnwa-{os.urandom(8).hex()}.tmp")
                    _write_draft(drafts[path], Path(path), data)
        with uninterrupted():
            for path, draft in drafts.items():
                with reporting("write", str(path)):
                    draft.replace(os.path.realpath(path))
    finally:
        with uninterrupted():
            for draft in drafts.values():
                draft.unlink(missing_ok=True)


@contextmanager
def folder_lock(folder: Path) -> Iterator[bool]:
    """Keep other writers that take this lock out of a folder. It gives False where no lock can be had."""
    with ExitStack() as held:
        locked = False
        with suppress(ImportError, OSError):
            import fcntl

            held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            deadline = time.monotonic() + _LOCK_SECONDS
            while not locked and time.monotonic() < deadline:
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    locked = True
                except BlockingIOError:
                    time.sleep(0.005)
        yield locked


def _blocks(content: Content, suffix: str) -> Iterator[bytes]:
    compressor = COMPRESSORS[suffix]() if suffix in COMPRESSORS else None
    for piece in [content] if isinstance(content, str | bytes) else content:
        data = piece.encode() if isinstance(piece, str) else piece
        yield compressor.compress(data) if compressor else data
    if compressor:
        yield compressor.flush()


def _write_stream(path: PathLike, data: Iterable[bytes]) -> None:
    sys.stdout.flush()
    with nullcontext(sys.stdout.buffer) if str(path) in _STANDARD_OUTPUT else Path(path).open("ab") as file:
        for block in data:
            file.write(block)
            file.flush()


def _write_draft(draft: Path, target: Path, data: Iterable[bytes]) -> None:
    with draft.open("xb") as file:
        if target.exists():
            shutil.copymode(target, draft)
        file.writelines(data)
        file.flush()
        os.fsync(file.fileno())
