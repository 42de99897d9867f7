"""YAML text as a tree of strings, within the limits on nesting and aliases.

The tree is built from libyaml's events without recursion. PyYAML's own composer overflows the C stack on
deep nesting, and takes several times the memory.
"""

import gc
import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

from rnnwa import limits
from rnnwa.errors import InputError, LimitError, Location, quoted

TEXT, LIST, MAPPING = "text", "list", "mapping"

SEVERAL_DOCUMENTS = (
    "a second YAML document starts here, but this job takes one spec; "
    "`best-string`, `mass` and `consistency` answer several"
)

_OPENERS = {yaml.SequenceStartEvent: LIST, yaml.MappingStartEvent: MAPPING}
_CLOSERS = (yaml.SequenceEndEvent, yaml.MappingEndEvent)
_CAUSES = {
    r"^ *\t": "indent with spaces, not tabs",
    r"^```": "remove the Markdown fence",
    r"\xa0": "replace the no-break space with a plain one",
    r"[\[{,] *[-,:#@`%&*!|>?] *[\]},:]": "a symbol that is punctuation needs quotes",
}
_JSON_START = re.compile(r'\s*\{\s*"')
_ESCAPE_PAIR = re.compile(r"\\\\|(\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2}))")


@dataclass(slots=True)
class Raw:
    """A scalar with its text, a list with its entries, or a mapping with its keys and values in turn.

    To save memory, an entry is a bare `str` if it is unquoted and starts on its parent's line.
    """

    kind: str
    value: Any
    line: int
    """Counting from 0."""
    style: str = ""
    """The quote or block sign of a scalar."""


class _PythonLoader(yaml.BaseLoader):
    """For a PyYAML that was built without libyaml. It is slower, and is made to refuse the same escapes."""

    def scan_flow_scalar(self, style: str) -> Any:
        try:
            token = super().scan_flow_scalar(style)
            token.value.encode()
        except (ValueError, OverflowError):
            problem = "found invalid Unicode character escape code"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark()) from None
        return token


_Loader = getattr(yaml, "CBaseLoader", _PythonLoader)


def compose(text: str, file: str, first_line: int) -> Raw:
    """The one document in `text`, which starts on `first_line` of `file`."""

    def at(line: int) -> Location:
        return Location(file, first_line + min(line, text.rstrip().count("\n")))

    builder, collecting = _Builder(), gc.isenabled()
    try:
        gc.disable()  # the tree has no cycles, and searching it for them would take a fifth of the time
        documents = builder.build(_Loader(_json_as_yaml(text)))
    except InputError as error:
        raise error.at(at(builder.line)) from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line if mark else 0
        problem = ", ".join(filter(None, [error.context, error.problem]))
        if error.context_mark and error.context_mark.line != line:
            problem += f" (see also line {at(error.context_mark.line).line})"
        raise InputError(f"this is not valid YAML: {problem}{_advice(text, line)}", at(line)) from None
    except yaml.reader.ReaderError as error:
        before = (
            text[: error.position].encode() if _Loader is _PythonLoader else text.encode()[: error.position]
        )
        line = before.count(b"\n")
        raise InputError(f"this is not valid YAML: {error.reason}", at(line)) from None
    except UnicodeError:
        raise InputError("this is not valid Unicode text", Location(file, first_line)) from None
    finally:
        if collecting:
            gc.enable()
    documents = [document for document in documents if document.kind != TEXT or document.value]
    if not documents:
        raise InputError("the file is empty; `rnnwa example` lists some specs", at(0))
    if len(documents) > 1:
        raise InputError(SEVERAL_DOCUMENTS, at(documents[1].line))
    return documents[0]


def _json_as_yaml(text: str) -> str:
    """JSON may write a character such as an emoji as a pair of escapes, which libyaml refuses."""
    if not _JSON_START.match(text):
        return text
    return _ESCAPE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"') if pair[1] else pair[0], text)


def _advice(text: str, line: int) -> str:
    """The likely cause of a syntax error, where its line or the one before shows one."""
    content = "\n".join(text.split("\n", line + 1)[max(line - 1, 0) : line + 1])
    return next(
        (f"; {advice}" for pattern, advice in _CAUSES.items() if re.search(pattern, content, re.MULTILINE)),
        "",
    )


class _Builder:
    def __init__(self) -> None:
        self.line = 0
        """Of the last event that could be refused."""
        self._anchors: dict[str, Raw] = {}
        self._sizes: dict[int, int] = {}
        self._repeated = 0

    def build(self, loader: Any) -> list[Raw]:
        documents = parent = Raw(LIST, [], -1)
        parents: list[Raw] = []
        shared: dict[str, str] = {}
        for event in iter(loader.get_event, None):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                line = event.start_mark.line
                if line == parent.line and not event.style and not event.anchor:
                    parent.value.append(shared.setdefault(event.value, event.value))
                else:
                    parent.value.append(
                        self._anchored(event, Raw(TEXT, event.value, line, event.style or ""))
                    )
            elif kind in _OPENERS:
                self.line = event.start_mark.line
                if len(parents) == limits.YAML_DEPTH:
                    raise LimitError(f"this is nested deeper than the limit of {limits.YAML_DEPTH} levels")
                child = self._anchored(event, Raw(_OPENERS[kind], [], self.line))
                parent.value.append(child)
                parents.append(parent)
                parent = child
            elif kind in _CLOSERS:
                parent = parents.pop()
            elif kind is yaml.AliasEvent:
                self.line = event.start_mark.line
                parent.value.append(self._alias(event.anchor, [*parents, parent]))
        return list(documents.value)

    def _anchored(self, event: Any, raw: Raw) -> Raw:
        if event.anchor:
            self._anchors[event.anchor] = raw
        return raw

    def _alias(self, name: str, ancestors: list[Raw]) -> Raw:
        if name not in self._anchors:
            raise InputError(
                f"the alias {quoted('*' + name)} has no anchor; put quotes round it if it is text"
            )
        raw = self._anchors[name]
        if any(raw is ancestor for ancestor in ancestors):
            raise InputError(f"the alias {quoted('*' + name)} stands inside what it names")
        self._repeated += self._size(raw)
        if self._repeated > limits.ALIASED_CHARACTERS:
            raise LimitError(
                f"aliases repeat more than the limit of {limits.ALIASED_CHARACTERS:,} characters"
            )
        return raw

    def _size(self, raw: Raw | str) -> int:
        """The characters that it would take to write this out."""
        if isinstance(raw, str):
            return len(raw) + 2
        if id(raw) not in self._sizes:
            self._sizes[id(raw)] = 2 + (
                len(raw.value) if raw.kind == TEXT else sum(map(self._size, raw.value))
            )
        return self._sizes[id(raw)]
