"""A file or pipe as a stream of YAML documents, which are parted without being parsed.

YAML allows `---` or `...` at the start of a line, with white space after it, only between documents. So the
stream can be cut there, and a syntax error spoils only its own document. Memory is that of one document.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rnnwa import limits
from rnnwa.errors import InputError, LimitError, Location
from rnnwa.files import PathLike, display_name, stream_text
from rnnwa.spec.nodes import Node, parse_yaml
from rnnwa.spec.tree import SEVERAL_DOCUMENTS

_MARKER = re.compile(r"\n(?:---(?=\s)|\.\.\.(?=\s))", re.ASCII)
_CONTENT = re.compile(r"(?m)^(?!%)(?:---(?=\s|\Z))?+[ \t]*+[^#\s]", re.ASCII)
"""A line that is not blank, a comment, a directive or a bare `---`."""
_NAME = re.compile(r"\nname:.*(?:\n(?: .*)?$)*", re.MULTILINE)


@dataclass(frozen=True)
class SpecText:
    """One document of a stream."""

    text: str
    location: Location
    """Where the text starts."""
    folder: Path
    """Where its array file is looked for."""
    number: int = 1
    """Its place in the stream, from 1."""
    last: bool = True
    """Whether the stream was seen to end with it. If not, there may or may not be another."""

    def parse(self) -> Node:
        return parse_yaml(self.text, self.location.file, self.location.line or 1)

    @property
    def name(self) -> str:
        """Its `name`, which can usually be read even if the rest is faulty, or else the empty string."""
        line = _NAME.search("\n" + self.text)
        for text in [line[0], self.text] if line else [self.text] if "name" in self.text else []:
            with suppress(InputError, KeyError):
                return parse_yaml(text, self.location.file).mapping()["name"].text()
        return ""


def read_documents(path: PathLike) -> Iterator[SpecText]:
    """Each document as soon as its end has arrived. A file with none gives one that is empty."""
    file, folder = display_name(path), Path(os.path.realpath(path)).parent
    number, line, directives = 0, 1, ""
    for piece, last in _pieces(path):
        text = directives + piece
        if _CONTENT.search(piece) or (last and not number):
            number += 1
            yield SpecText(text, Location(file, line), folder, number, last)
        elif re.search(r"(?m)^%", piece) and not piece.startswith("---"):
            directives = text
            continue
        line, directives = line + text.count("\n"), ""


def only_document(path: PathLike) -> SpecText:
    """The document of a file that must hold no other."""
    documents = read_documents(path)
    first = next(documents)
    if second := next(documents, None):
        content = _CONTENT.search(second.text)
        line = (second.location.line or 1) + second.text.count("\n", 0, content.start() if content else 0)
        raise InputError(SEVERAL_DOCUMENTS, Location(second.location.file, line))
    return first


def _pieces(path: PathLike) -> Iterator[tuple[str, bool]]:
    """The text cut before each `---` and at each `...`, which is dropped, with whether each is the last."""
    parts: list[str] = []
    size, tail = 0, "\n"  # the tail is held back, since a marker may lie across two blocks
    skipped = 1  # the line end that was put before the first line
    for block in _blocks(path):
        text, start = tail + block, skipped
        for marker in _MARKER.finditer(text):
            yield "".join([*parts, text[start : marker.start() + 1]]), False
            parts, size = [], 0
            start = marker.start() + 1 if marker[0] == "\n---" else marker.end()
        newline = text.rfind("\n", -4)
        end = len(text) if newline < 0 else newline
        parts.append(text[start:end])
        size, tail, skipped = size + len(parts[-1]), text[end:], max(start - end, 0)
        if size > limits.TEXT_BYTES:
            message = f"it is larger than the limit of {limits.TEXT_BYTES:,} bytes"
            raise LimitError(message, Location(display_name(path)))
    yield "".join([*parts, "\n" if tail in ("\n---", "\n...") else tail[skipped:]]), True


def _blocks(path: PathLike) -> Iterator[str]:
    """A stream may be of any size, but a gzipped one is still held to the limit on its ratio."""
    return (text for _, text in stream_text(path, sys.maxsize))
