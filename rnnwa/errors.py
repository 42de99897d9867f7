"""The errors that bad input causes.

A message is written once, with the command line's flags. `naming_options` turns them into keywords for a
caller in Python.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

_SUGGESTIONS = 50_000
"""The most options that are searched for a near miss. This many take a second."""

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
"""Control characters, and the stand-ins for bytes of a file's name that are not UTF-8."""

_OPTION = r"""(?x)
    (?<!\w) (?: '(?:\\.|[^'\\])*' | "(?:\\.|[^"\\])*" ) | `[^`-][^`]*`  # a user's text, or a whole command
    | (?<![\w/.-]) --(?P<flag>[a-z][a-z0-9-]*)
      (?: [ ] (?P<value> '[^']*' | \d[\d.e+-]*\b | (?!or\b)\w+ (?= [`,;)] | \.?$ | [ ]or[ ] ) ) )?
"""
_KEYWORDS = {"from": "start=", "round": "rounded=True", "set": "parameters="}
_KEYWORDS |= {"transducer": "acceptor=False", "no-header": "header=False"}
_KEYWORDS |= {
    flag: f"{flag.replace('-', '_')}=True"
    for flag in ("acceptor", "best-path", "consistent", "float32", "header", "perceptron", "tokens")
}
"""The switches, and the flags whose keyword has another name."""

_on_command_line = False


@contextmanager
def keeping_flags() -> Iterator[None]:
    """Within the block, the reader of messages is on the command line."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


def naming_options(message: str) -> str:
    """A message in its reader's terms: in Python, `--max-len 5` becomes `max_len=5`."""

    def keyword(match: re.Match[str]) -> str:
        flag, value = match["flag"], match["value"]
        if flag is None:
            return match[0]
        if flag in _KEYWORDS:
            return " ".join(filter(None, [_KEYWORDS[flag], value]))
        return f"{flag.replace('-', '_')}={repr(value) if value and value[0].islower() else value or ''}"

    return message if _on_command_line or "--" not in message else re.sub(_OPTION, keyword, message)


class Location(NamedTuple):
    """A place in a user's file. Lines count from 1."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class InputError(ValueError):
    """Input that cannot be used. The message says what is wrong and how to mend it."""

    in_options = False
    """Whether an option is at fault whatever the model, so that every spec of a stream would fail alike."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        message = naming_options(message)
        super().__init__(escaped(message if location is None else f"{location}: {message}"))
        self.message = escaped(message)
        self.location = location

    def at(self, location: Location | None) -> "InputError":
        """The same error, placed at `location` unless it has a place already."""
        return self if self.location else type(self)(self.message, location)


class LimitError(InputError):
    """Input past one of the limits in `rnnwa.limits`."""


class InputWarning(UserWarning):
    """Input that can be used, but is probably not read as its author meant."""

    def __init__(self, message: str) -> None:
        super().__init__(naming_options(message))


@contextmanager
def locating(location: Location) -> Iterator[None]:
    """Place at `location` the errors of code that knows no files or lines. Too slow to use once a line."""
    try:
        yield
    except InputError as error:
        raise error.at(location) from None


@contextmanager
def checking_options() -> Iterator[None]:
    """Mark the errors of a block that looks only at options, and not at a model."""
    try:
        yield
    except InputError as error:
        error.in_options = True
        raise


def escaped(text: str) -> str:
    """Text with its tabs, line ends and other control characters spelt out, so that it stays one field."""
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


def quoted(text: str) -> str:
    """A user's text as it should stand in a message: in quotes, escaped, and not too long."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def nearest(word: str, options: Iterable[str]) -> str | None:
    """The option of which `word` is most likely a misspelling."""
    from difflib import get_close_matches

    folded = {option.casefold(): option for option in islice(options, _SUGGESTIONS)}
    close = get_close_matches(word[:100].casefold(), folded, n=1)
    return folded[close[0]] if close else None


def suggestion(word: str, options: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest option, or else a list of them."""
    known = list(options)
    for option in known:
        if option != word and normalize("NFKC", option) == normalize("NFKC", word):
            return f"it looks like {quoted(option)}, but Unicode spells them {word!a} and {option!a}"
    if (close := nearest(word, known)) is not None:
        return f"did you mean {quoted(close)}?"
    if not known:
        return "there are none"
    return "expected one of " + ", ".join(map(quoted, known[:16])) + (", ..." if len(known) > 16 else "")
