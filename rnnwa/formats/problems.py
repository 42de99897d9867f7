"""What `simulate` and `compile` take: a machine or a formula, in whichever format it is written."""

import os.path
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase, digits
from typing import cast

from rnnwa.errors import InputError, InputWarning, Location, locating, quoted, suggestion
from rnnwa.files import PathLike, display_name, read_text
from rnnwa.recurrent.machines.formulas import Cnf
from rnnwa.recurrent.machines.spec import Action, Machine, Move, RuleTable, TuringMachine, holds_nothing
from rnnwa.spec.nodes import Node, parse_yaml
from rnnwa.spec.reading import Overrides, read_root

Problem = Machine | Cnf


def read_problem(source: PathLike, input: str | None = None, overrides: Overrides | None = None) -> Problem:
    """`source` is a file, or else the bbchallenge text of a machine. `input` replaces a machine's own."""
    problem = _read_source(source, overrides)
    if input is None:
        return problem
    if isinstance(problem, Cnf):
        raise InputError("a formula takes no input; leave it out", Location(display_name(source)))
    return problem.with_input(input)


def read_machine(source: PathLike, input: str | None = None, overrides: Overrides | None = None) -> Machine:
    problem = read_problem(source, input, overrides)
    if isinstance(problem, Cnf):
        raise InputError(
            "this is a formula and not a machine; solve it with `rnnwa compile FILE | rnnwa best-string`",
            Location(display_name(source)),
        )
    return problem


def _read_source(source: PathLike, overrides: Overrides | None) -> Problem:
    # Unlike Path.exists, this does not fail on a machine's text that is too long to name a file.
    if isinstance(source, str) and source != "-" and not os.path.exists(source):  # noqa: PTH110
        if not _is_bbchallenge(source):
            raise InputError(
                "there is no such file, nor is this bbchallenge text such as 1RB1LB_1LA1RZ", Location(source)
            )
        return _without_parameters(parse_bbchallenge(source), overrides)
    text, file = read_text(source), display_name(source)
    if _is_dimacs(text) or file.lower().removesuffix(".gz").endswith((".cnf", ".dimacs")):
        return _without_parameters(parse_formula(text, file), overrides)
    first = next((line for line in text.split("\n") if line.partition("#")[0].strip()), "")
    if _is_bbchallenge(first):
        return _without_parameters(_parse_bbchallenge_file(text, file), overrides)
    root = parse_yaml(text, file)
    if not root.is_mapping:
        raise root.error(
            "this is neither a machine nor a formula; give a spec, bbchallenge text such as 1RB1LB_1LA1RZ, "
            "turingmachine.io YAML or DIMACS CNF"
        )
    if _is_turingmachine_io(root):
        return _without_parameters(_read_turingmachine_io(root), overrides)
    spec = read_root(root, overrides, Path(source).resolve().parent)
    if not isinstance(spec, Machine):
        raise root.mapping()["kind"].error(
            f"`kind: {spec.kind}` is not a machine; give a `turing-machine` or a `counter-machine`"
        )
    return spec


def _without_parameters(problem: Problem, overrides: Overrides | None) -> Problem:
    if overrides:
        raise InputError(f"there is no parameter {quoted(min(overrides))} to set; only a spec has parameters")
    return problem


# The busy beaver community's one-line text for a Turing machine, such as `1RB1LB_1LA1RZ`.
#
# `_` separates the states A, B... Each has a triple for each symbol 0, 1...: what to write, the move, and the
# next state. A state with no row halts, and `---` is a missing rule.

_LINK = r"(?:https?://)?(?:\w+\.)?bbchallenge\.org/(?:wiki/)?"
_BEGINNING = re.compile(rf"\s*(?:{_LINK}|(?:[0-9][A-Za-z]|---[-\w])[^:./]*$)")
_TRIPLE = re.compile("[0-9][LR][A-Z]|---")


def _is_bbchallenge(line: str) -> bool:
    """Whether a line is meant as such a machine, even if it is malformed."""
    return _BEGINNING.match(line.partition("#")[0]) is not None


def _parse_bbchallenge_file(text: str, file: str) -> TuringMachine:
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


# The YAML of the turingmachine.io visualiser, as typed in its editor or as exported from it.

_MOVES: tuple[Move, ...] = ("L", "R")


@dataclass(frozen=True)
class _Instruction:
    """An action that may leave the symbol or the state as it is."""

    move: Move
    write: str | None = None
    next: str | None = None


def _is_turingmachine_io(root: Node) -> bool:
    keys = root.mapping()
    return "kind" not in keys and not keys.keys().isdisjoint(["source code", "start state", "table"])


def _read_turingmachine_io(root: Node) -> TuringMachine:
    """As on the site, other keys are ignored, and the input may hold symbols that no rule reads."""
    outer = root.mapping()
    source = _unwrap(outer["source code"]) if "source code" in outer else root
    fields = source.mapping()
    source.fields(["blank", "start state", "table"], fields)
    states = fields["table"].mapping()
    table = _read_table(states, _read_synonyms(fields.get("synonyms"), states))
    cells = () if "input" not in fields or holds_nothing(fields["input"]) else tuple(fields["input"].text())
    return TuringMachine(
        table.symbols(_character(fields["blank"]), cells),
        _state(fields["start state"], states),
        table.rules,
        cells,
        name=outer["name"].text() if "name" in outer else "",
    )


def _unwrap(node: Node) -> Node:
    """The YAML inside an exported file. Only a literal block keeps its lines in step with the file's."""
    file, line = node.location
    if node.is_text and node.raw.style == "|" and line is not None:
        return parse_yaml(node.text(), file, line + 1)
    return parse_yaml(node.text(), f"{file} (source code)")


def _read_table(states: Mapping[str, Node], synonyms: Mapping[str, _Instruction]) -> RuleTable:
    table = RuleTable()
    for state, row in states.items():
        for key, node in [] if holds_nothing(row) else row.pairs():
            instruction = _instruction(node, synonyms, states)
            for symbol in _symbols(key):
                action = Action(instruction.write or symbol, instruction.move, instruction.next or state)
                table.add(state, symbol, action, key)
    return table


def _read_synonyms(node: Node | None, states: Collection[str]) -> dict[str, _Instruction]:
    moves = {str(move): _Instruction(move) for move in _MOVES}
    given = {} if node is None or holds_nothing(node) else node.mapping()
    return {name: _instruction(meaning, moves, states) for name, meaning in given.items()} | moves


def _instruction(node: Node, synonyms: Mapping[str, _Instruction], states: Collection[str]) -> _Instruction:
    node = replace(node, label="the instruction")
    if node.is_text:
        return synonyms[node.choice(synonyms)]
    fields = node.fields([], ["write", *_MOVES])
    moves = [move for move in _MOVES if move in fields]
    if len(moves) != 1:
        raise node.error("an instruction needs exactly one of the moves L and R, as in {write: 1, L: next}")
    target = fields[moves[0]]
    write = _character(fields["write"]) if "write" in fields else None
    return _Instruction(moves[0], write, None if holds_nothing(target) else _state(target, states))


def _symbols(key: Node) -> list[str]:
    """The site reads the key `[a, b]` as the text `a,b`, and so takes that spelling too."""
    if key.is_list:
        return [_character(item) for item in key.items()]
    text = key.text()
    return list(text[::2]) if len(text) % 2 and set(text[1::2]) == {","} else [_character(key)]


def _character(node: Node) -> str:
    if len(node.text()) != 1:
        raise node.error(
            f"a symbol must be one character, and not {quoted(node.text())}; write a space as ' '"
        )
    return node.text()


def _state(node: Node, states: Collection[str]) -> str:
    if node.text() not in states:
        raise node.error(
            f"`table` has no state {quoted(node.text())} (one that halts needs a line of its own, "
            f"such as `done:`); {suggestion(node.text(), states)}"
        )
    return node.text()


# DIMACS CNF, the input of SAT solvers: a line `p cnf VARIABLES CLAUSES`, then clauses that end in 0.

_HEADER = re.compile(r"p cnf ([0-9]{1,18}) ([0-9]{1,18})")
_LITERAL = re.compile(r"[-+]?[0-9]{1,18}")


def _is_dimacs(text: str) -> bool:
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
