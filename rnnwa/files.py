"""Reading and writing users' files. The path `-` is standard input, and any input may be gzipped."""

import codecs
import gzip
import io
import os
import select
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from rnnwa import limits
from rnnwa.errors import InputError, LimitError, Location

PathLike = str | os.PathLike[str]

_GZIP_MAGIC = b"\x1f\x8b\x08"
_BLOCK_BYTES = 2**20


def display_name(path: PathLike) -> str:
    return "<stdin>" if str(path) == "-" else str(path)


@contextmanager
def open_bytes(path: PathLike) -> Iterator[io.BufferedIOBase]:
    """Open a file, decompressing it if it is gzipped. Failures become located errors."""
    file: Any
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else Path(path).open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read it: {reason}", Location(display_name(path))) from None


def _blocks(path: PathLike) -> Iterator[bytes]:
    """A file in large blocks, or in small ones while it arrives slowly."""
    with open_bytes(path) as file:
        while block := bytearray(file.read1(_BLOCK_BYTES)):
            while len(block) < _BLOCK_BYTES and _has_more(file, len(block)):
                if not (more := file.read1(_BLOCK_BYTES)):
                    yield bytes(block)
                    return
                block += more
            yield bytes(block)


def _has_more(file: io.BufferedIOBase, taken: int) -> bool:
    """Whether a read would not wait. A writer that has sent much is given a moment to refill its pipe."""
    with suppress(OSError):  # not everything can be polled
        return bool(select.select([file], [], [], 0.002 if taken >= 4096 else 0)[0])
    return False


def read_bytes(path: PathLike) -> bytes:
    content = io.BytesIO()
    for block in _blocks(path):
        content.write(block)
        if content.tell() > limits.FILE_BYTES:
            message = f"it holds more than the limit of {limits.FILE_BYTES:,} bytes"
            raise LimitError(message, Location(display_name(path)))
    return content.getvalue()


def stream_lines(path: PathLike) -> Iterator[list[str]]:
    """The lines of a UTF-8 file without their ends, in batches: all the whole lines that have arrived."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), translate=True)
    line, unfinished = 1, io.StringIO()
    try:
        for block in _blocks(path):
            *lines, rest = decoder.decode(block).split("\n")
            if lines:
                lines[0], unfinished = unfinished.getvalue() + lines[0], io.StringIO()
                yield lines
                line += len(lines)
            unfinished.write(rest)
            if unfinished.tell() > limits.LINE_CHARACTERS:
                message = f"this line is longer than the limit of {limits.LINE_CHARACTERS:,} characters"
                raise LimitError(message, Location(display_name(path), line))
        if last := unfinished.getvalue() + decoder.decode(b"", final=True):
            yield [last.removesuffix("\n")]
    except UnicodeDecodeError as error:
        where = Location(display_name(path), line + error.object.count(b"\n", 0, error.start))
        raise InputError("this is not UTF-8 text; save the file as UTF-8", where) from None


def read_lines(path: PathLike) -> list[str]:
    """The lines of a text file, without their ends."""
    return [line for lines in stream_lines(path) for line in lines]


def read_text(path: PathLike) -> str:
    """The text of a UTF-8 file, with `\\n` ending its lines."""
    return "".join("\n".join(lines) + "\n" for lines in stream_lines(path))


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
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", Location(str(path))) from None
