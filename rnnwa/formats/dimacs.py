"""DIMACS CNF, the input of SAT solvers: a line `p cnf VARIABLES CLAUSES`, then clauses that end in 0."""

import re
from collections.abc import Iterator

from rnnwa.errors import InputError, Location, quoted
from rnnwa.recurrent.machines.formulas import Cnf

_HEADER = re.compile(r"p cnf ([0-9]{1,18}) ([0-9]{1,18})")
_LITERAL = re.compile(r"[-+]?[0-9]{1,18}")


def is_dimacs(text: str) -> bool:
    return re.search(r"^[ \t]*p[ \t]+\w*cnf\b", text, re.MULTILINE) is not None


def parse_formula(text: str, file: str) -> Cnf:
    lines = _content(text, file)
    header_place, words = next(lines, (Location(file, 1), []))
    header = _HEADER.fullmatch(" ".join(words))
    if header is None:
        found = quoted(" ".join(words)) if words else "nothing"
        raise InputError(f"a formula must begin `p cnf VARIABLES CLAUSES`, but has {found}", header_place)
    variables, promised = map(int, header.groups())
    clauses: list[tuple[int, ...]] = []
    clause: list[int] = []
    for place, words in lines:
        for word in words:
            if literal := _literal(word, variables, place):
                clause.append(literal)
            else:
                clauses.append(tuple(clause))
                clause.clear()
    if clause:  # the format lets the last clause end with the file
        clauses.append(tuple(clause))
    if len(clauses) != promised:
        raise InputError(
            f"the header promises {promised} clause(s), but the file has {len(clauses)}; "
            "end each clause with 0, or mend the count",
            header_place,
        )
    return Cnf(variables, tuple(clauses))


def _content(text: str, file: str) -> Iterator[tuple[Location, list[str]]]:
    """The words of each line that is no comment. SATLIB closes with `%`, and then a 0 that is no clause."""
    for number, line in enumerate(text.split("\n"), 1):
        words = line.split()
        if words and words[0].startswith("%"):
            return
        if words and not words[0].startswith("c"):
            yield Location(file, number), words


def _literal(word: str, variables: int, place: Location) -> int:
    if not _LITERAL.fullmatch(word):
        raise InputError(f"{quoted(word)} is not a literal; write whole numbers, such as `1 -2 0`", place)
    if abs(int(word)) > variables:
        raise InputError(
            f"the literal {word} is past the header's {variables} variable(s); raise that count", place
        )
    return int(word)
