"""The busy beaver community's one-line text for a Turing machine, such as `1RB1LB_1LA1RZ`.

`_` separates the states A, B... Each has a triple for each symbol 0, 1...: what to write, the move, and the
next state. A state with no row halts, and `---` is a missing rule.
"""

import re
import warnings
from string import ascii_uppercase, digits
from typing import cast

from rnnwa.errors import InputError, InputWarning, Location, locating, quoted
from rnnwa.recurrent.machines.spec import Action, Move, TuringMachine

_LINK = r"(?:https?://)?(?:\w+\.)?bbchallenge\.org/(?:wiki/)?"
_BEGINNING = re.compile(rf"\s*(?:{_LINK}|(?:[0-9][A-Za-z]|---[-\w])[^:./]*$)")
_TRIPLE = re.compile("[0-9][LR][A-Z]|---")


def is_bbchallenge(line: str) -> bool:
    """Whether a line is meant as such a machine, even if it is malformed."""
    return _BEGINNING.match(line.partition("#")[0]) is not None


def parse_bbchallenge_file(text: str, file: str) -> TuringMachine:
    """The one machine of a file, which may also hold `#` comments."""
    lines = [(number, line.partition("#")[0]) for number, line in enumerate(text.split("\n"), 1)]
    (number, line), *others = [(number, line) for number, line in lines if line.strip()]
    if others:
        where = Location(file, others[0][0])
        raise InputError("the file must hold one machine on one line; keep one, or pass its text", where)
    with locating(Location(file, number)):
        return parse_bbchallenge(line)


def parse_bbchallenge(line: str) -> TuringMachine:
    """A machine, or a link to its page. Remarks may follow it, such as `Halt 6 4` in published lists."""
    text, *remarks = line.split()
    if any(_TRIPLE.match(remark) or remark.startswith("_") for remark in remarks):
        raise InputError(f"{quoted(line.strip())} has spaces; remove them, and put `_` between the states")
    if link := re.match(_LINK, text):
        text = re.split("[/&?#]", text[link.end() :])[0]
    rows = text.split("_")
    if len(rows) > len(ascii_uppercase) or len(rows[0]) > 3 * len(digits):
        raise InputError(
            "bbchallenge text has at most 26 states and 10 symbols; write a larger machine as a spec"
        )
    symbols = tuple(digits[: len(rows[0]) // 3])
    rules = {}
    for state, row in zip(ascii_uppercase, rows, strict=False):
        if not row or len(row) % 3 or len(row) != len(rows[0]):
            needed = f"{len(rows[0])} characters, as A has" if state != "A" else "a multiple of 3 characters"
            raise InputError(
                f"state {state} of {quoted(text)} is {quoted(row)}, but needs {needed}: "
                "a triple such as 1RB or --- for each symbol"
            )
        rules[state] = _parse_row(row, symbols, f"state {state} of {quoted(text)}")
    if len(rows) == 1 and len({action.next for action in rules["A"].values()} - {"A"}) > 1:
        remark = f"{quoted(text)} was read as one state; if it has more, put `_` between them"
        warnings.warn(remark, InputWarning, stacklevel=2)
    return TuringMachine(symbols, "A", rules, name=text)


def _parse_row(row: str, symbols: tuple[str, ...], place: str) -> dict[str, Action]:
    actions = {}
    for symbol, triple in zip(symbols, re.findall("...", row), strict=True):
        if not _TRIPLE.fullmatch(triple):
            raise InputError(
                f"{place} has {quoted(triple)} for symbol {symbol}; "
                "write a digit, L or R, and a capital letter, such as 1RB, or --- to halt"
            )
        if triple == "---":
            continue
        write, move, following = tuple(triple)
        if write not in symbols:
            raise InputError(
                f"{place} writes {write} in {triple}, but no state has a triple for it; "
                f"write at most {symbols[-1]}, or add triples"
            )
        actions[symbol] = Action(write, cast(Move, move), following)
    return actions
