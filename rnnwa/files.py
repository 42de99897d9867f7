"""Reading users' files. The path `-` is standard input. Any input may be compressed by gzip, xz or bzip2."""

import bz2
import codecs
import errno
import gzip
import io
import lzma
import os
import re
import select
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from rnnwa import limits
from rnnwa.errors import InputError, LimitError, Location
from rnnwa.magic_numbers import known_format

PathLike = str | os.PathLike[str]

_COMPRESSIONS: dict[bytes, Any] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
}
"""How each kind of compressed file begins, and what opens it."""

_BLOCK_BYTES = 2**20

FOREIGN = "file"
"""The kind of a file that is given no other: another tool's, or a certificate."""

_input_kinds: dict[tuple[int, ...], str] = {}
"""What each file was read as. `saving` refuses to replace one by a file of another kind."""


def display_name(path: PathLike) -> str:
    return "<stdin>" if str(path) == "-" else str(path)


def file_kind(kind: str) -> str:
    """What `note_input` and `saving` call a spec of this kind."""
    return f"`kind: {kind}` spec"


def note_input(path: PathLike, kind: str = FOREIGN) -> None:
    """Remember that a file is an input, and of which kind, such as "corpus". The reading functions do so."""
    if (identity := _identity(path)) and (kind != FOREIGN or identity not in _input_kinds):
        _input_kinds[identity] = kind


def input_kind(path: PathLike) -> str | None:
    """The kind of an input, by whichever path or link it is named. None if the file is no input."""
    return _input_kinds.get(_identity(path) or ())


def forget_inputs() -> None:
    _input_kinds.clear()


def _identity(path: PathLike) -> tuple[int, ...] | None:
    """A regular file's place on its disk, with what tells it from a later file in that place."""
    with suppress(OSError, ValueError):
        status = os.fstat(0) if display_name(path) == display_name("-") else Path(path).stat()
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
    return None


@contextmanager
def reporting(action: str, name: str) -> Iterator[None]:
    """Turn the system's errors, and those of a damaged compressed file, into ones that name the file."""
    try:
        yield
    except InputError as error:
        raise error.at(Location(name)) from None
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        closed = getattr(error, "errno", None) == errno.EBADF
        reason = "it is closed" if closed else getattr(error, "strerror", None) or error
        raise InputError(f"cannot {action} it: {reason}", Location(name)) from None


class _Source:
    """A file that is read in large blocks, or in small ones while it arrives slowly."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.bytes_read = 0

    def read(self, size: int = _BLOCK_BYTES) -> bytes:
        block = bytearray(self._file.read1(size))
        while 0 < len(block) < size and self._has_more(len(block)) and self._file.peek():
            block += self._file.read1(size - len(block))
        self.bytes_read += len(block)
        return bytes(block)

    def _has_more(self, taken: int) -> bool:
        """A writer that has sent much is given a moment to refill its pipe. A person is not waited for."""
        with suppress(OSError):  # not everything can be polled
            wait = 0.002 if taken >= 4096 else 0
            return not self._file.isatty() and bool(select.select([self._file], [], [], wait)[0])
        return False


def stream_bytes(path: PathLike, limit: int | None = None) -> Iterator[bytes]:
    """A file's content in blocks. A caller that will hold all of it gives a `limit` on its size."""
    file: Any
    with (
        reporting("read", display_name(path)),
        nullcontext(sys.stdin.buffer) if str(path) == "-" else Path(path).open("rb", buffering=2**18) as file,
    ):
        if limit and str(path) != "-":
            check_size(size := Path(path).stat().st_size, size, limit)
        if not (start := file.peek()):
            return
        source: Any = _Source(file)
        openers = [opener for magic, opener in _COMPRESSIONS.items() if re.match(magic, start)]
        content = openers[0](source) if openers else source
        size = 0
        while block := content.read(_BLOCK_BYTES):
            size += len(block)
            if limit:
                check_size(size, source.bytes_read, limit)
            yield block


def check_size(size: int, compressed: int, limit: int = limits.FILE_BYTES) -> None:
    """Refuse content of `size` bytes, which was unpacked from `compressed` bytes, if it is past a limit."""
    if size > limit:
        raise LimitError(f"it is larger than the limit of {limit:,} bytes")
    if size > max(limits.GZIP_FREE_BYTES, limits.GZIP_RATIO * compressed):
        raise LimitError(
            f"it unpacks to more than the limit of {limits.GZIP_RATIO} times its size; "
            "if you trust it, decompress it first"
        )


def read_bytes(path: PathLike) -> bytes:
    note_input(path)
    content = io.BytesIO()
    content.writelines(stream_bytes(path, limits.FILE_BYTES))
    return content.getvalue()


def refuse_known_format(start: bytes, path: PathLike) -> None:
    """Name the format of a file that a reader cannot use, if its first bytes show which it is."""
    if found := known_format(start):
        raise InputError(f"this is {found}", Location(display_name(path), 1)) from None


def stream_text(path: PathLike, limit: int | None) -> Iterator[tuple[int, str]]:
    """Pieces of a UTF-8 file with `\\n` ending its lines, and the line on which each piece starts."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), translate=True)
    line, start = 1, b""
    note_input(path)
    try:
        for block in stream_bytes(path, limit):
            if not start and b"\0" in (start := block):  # a binary file may happen to be UTF-8
                refuse_known_format(start, path)
            yield line, (text := decoder.decode(block))
            line += text.count("\n")
        yield line, decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        refuse_known_format(start, path)
        where = Location(display_name(path), line + error.object.count(b"\n", 0, error.start))
        raise InputError("this is not UTF-8 text; save the file as UTF-8", where) from None


def read_text(path: PathLike) -> str:
    """The text of a UTF-8 file, with `\\n` ending its lines."""
    return "".join(text for _, text in stream_text(path, limits.TEXT_BYTES))


def stream_whole_lines(path: PathLike, limited: bool = False) -> Iterator[tuple[int, str]]:
    """Pieces that hold all the whole lines that have arrived, with their ends, and the number of the first.

    A caller that will hold them all asks for the file's size to be `limited`.
    """
    unfinished = io.StringIO()
    for line, text in stream_text(path, limits.FILE_BYTES if limited else None):
        if end := text.rfind("\n") + 1:
            yield line, unfinished.getvalue() + text[:end]
            unfinished = io.StringIO()
        unfinished.write(text[end:])
        if unfinished.tell() > limits.LINE_CHARACTERS:
            message = f"this line is longer than the limit of {limits.LINE_CHARACTERS:,} characters"
            raise LimitError(message, Location(display_name(path), line + text.count("\n")))
    if unfinished.tell():
        yield line + text.count("\n"), unfinished.getvalue() + "\n"


def stream_lines(path: PathLike, limited: bool = False) -> Iterator[list[str]]:
    """The same pieces as lists of lines without their ends."""
    return (text.split("\n")[:-1] for _, text in stream_whole_lines(path, limited))


def read_lines(path: PathLike) -> list[str]:
    """The lines of a text file, without their ends."""
    return [line for lines in stream_lines(path, limited=True) for line in lines]
