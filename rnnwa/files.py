"""Reading and writing users' files. The path `-` is standard input."""

import gzip
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from rnnwa.errors import InputError, Location

PathLike = str | os.PathLike[str]


def display_name(path: PathLike) -> str:
    return "<stdin>" if str(path) == "-" else str(path)


@contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file, which is gzipped if its name says so. Failures become located errors."""
    opener: Any = gzip.open if str(path).endswith(".gz") else open
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else opener(path, "rb") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read it: {reason}", Location(display_name(path))) from None


def read_bytes(path: PathLike) -> bytes:
    with open_bytes(path) as file:
        return file.read()


def read_text(path: PathLike) -> str:
    """The text of a UTF-8 file, with `\\n` ending its lines."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        where = Location(display_name(path), error.object.count(b"\n", 0, error.start) + 1)
        raise InputError("this is not UTF-8 text; save the file as UTF-8", where) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: PathLike) -> list[str]:
    """The lines of a text file, without their ends."""
    text = read_text(path)
    return text.removesuffix("\n").split("\n") if text else []


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Write a file so that a failure or an interruption leaves the old one whole."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        try:
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", Location(str(path))) from None
