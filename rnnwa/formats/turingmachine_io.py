"""The YAML of the turingmachine.io visualiser, as typed in its editor or as exported from it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from rnnwa.errors import quoted, suggestion
from rnnwa.recurrent.machines.spec import Action, Move, RuleTable, TuringMachine, holds_nothing
from rnnwa.spec.nodes import Node, parse_yaml

_MOVES: tuple[Move, ...] = ("L", "R")


@dataclass(frozen=True)
class _Instruction:
    """An action that may leave the symbol or the state as it is."""

    move: Move
    write: str | None = None
    next: str | None = None


def is_turingmachine_io(root: Node) -> bool:
    keys = root.mapping()
    return "kind" not in keys and not keys.keys().isdisjoint(["source code", "start state", "table"])


def read_turingmachine_io(root: Node) -> TuringMachine:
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
