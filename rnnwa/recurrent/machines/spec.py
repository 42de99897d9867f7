"""`kind: turing-machine` and `kind: counter-machine`: their records, readers and interpreters.

The interpreters define what a machine does, and a compiled network must match them step for step.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, quoted, suggestion
from rnnwa.spec.expressions import parse_fraction
from rnnwa.spec.nodes import HEADER_KEYS, Node
from rnnwa.spec.records import Spec

Move = Literal["L", "R", "S"]


@dataclass(frozen=True)
class Action:
    write: str
    move: Move
    next: str


Rules = Mapping[str, Mapping[str, Action]]
"""For each state that does not halt, what it does on each symbol."""


@dataclass(frozen=True, eq=False)
class TuringMachine(Spec):
    """A deterministic machine with one tape, endless both ways. It starts on the first cell of `input`.

    It halts on entering a state that `rules` lacks. If only the symbol is lacking, it takes one last step
    that changes nothing.
    """

    kind = "turing-machine"
    symbols: tuple[str, ...]
    """Every tape symbol, the blank first."""
    start: str
    rules: Rules
    input: tuple[str, ...] = ()

    @property
    def blank(self) -> str:
        return self.symbols[0]

    @property
    def alphabet(self) -> Alphabet:
        return Alphabet.of(self.symbols)

    def with_input(self, text: str) -> "TuringMachine":
        """The machine on another input, typed as strings are."""
        return self.with_cells(self.alphabet.split(text))

    def with_cells(self, cells: Iterable[str]) -> "TuringMachine":
        machine = replace(self, input=tuple(cells))
        alphabet = self.alphabet
        for cell in machine.input:
            if cell not in alphabet.index:
                spacing = ", separated by spaces" if alphabet.separator else ""
                raise InputError(
                    f"the input has the symbol {quoted(cell)}, which no rule reads or writes; "
                    f"{suggestion('', self.symbols)}{spacing}"
                )
        return machine


@dataclass(frozen=True)
class Increment:
    counter: str
    next: str


@dataclass(frozen=True)
class Decrement:
    """Take 1 from the counter and go to `next`, or go to `zero` if it is empty."""

    counter: str
    next: str
    zero: str


@dataclass(frozen=True, eq=False)
class CounterMachine(Spec):
    """A program over counters of whole numbers. It halts on reaching a label with no instruction."""

    kind = "counter-machine"
    counters: Mapping[str, int]
    start: str
    program: Mapping[str, Increment | Decrement | None]

    def with_input(self, text: str) -> "CounterMachine":
        """The machine with some counters set anew, typed as `x=3,y=0` or `x=3 y=0`."""
        counters = dict(self.counters)
        for setting in filter(str.strip, re.split(r",|\s(?=[^\s=]+=)", text)):
            name, equals, number = (part.strip() for part in setting.partition("="))
            if not equals:
                raise InputError(f"a counter machine's input has the form x=3,y=0, but has {quoted(setting)}")
            if name not in counters:
                raise InputError(f"there is no counter {quoted(name)} to set; {suggestion(name, counters)}")
            value = parse_fraction(number)
            if value.denominator != 1 or value < 0:
                raise InputError(f"a counter holds a whole number of at least 0, and not {quoted(number)}")
            counters[name] = int(value)
        return replace(self, counters=counters)


Machine = TuringMachine | CounterMachine


class RuleTable:
    """Collects the rules of a file, and refuses two for one state and symbol."""

    def __init__(self) -> None:
        self.rules: dict[str, dict[str, Action]] = {}
        self._lines: dict[tuple[str, str], int | None] = {}

    def add(self, state: str, symbol: str, action: Action, source: Node) -> None:
        if (state, symbol) in self._lines:
            raise source.error(
                f"state {quoted(state)} already has a rule for {quoted(symbol)} on line "
                f"{self._lines[state, symbol]}; the machine must be deterministic, so keep one"
            )
        self._lines[state, symbol] = source.location.line
        self.rules.setdefault(state, {})[symbol] = action

    def symbols(self, blank: str, others: Iterable[str] = ()) -> tuple[str, ...]:
        """The blank, and then in order every symbol that a rule reads or writes, and the `others`."""
        read = {symbol for row in self.rules.values() for symbol in row}
        written = {action.write for row in self.rules.values() for action in row.values()}
        return (blank, *sorted({*read, *written, *others} - {blank}))


def read(root: Node) -> Machine:
    if root.mapping()["kind"].text() == TuringMachine.kind:
        return _read_turing_machine(root.fields(["blank", "start", "rules"], [*HEADER_KEYS, "input"]))
    return _read_counter_machine(root.fields(["counters", "start", "program"], HEADER_KEYS))


def _name(node: Node) -> str:
    if not node.text():
        raise node.error(f"{node.label} is empty; give a name or a symbol, and write a space as ' '")
    return node.text()


def _read_turing_machine(fields: dict[str, Node]) -> TuringMachine:
    table = RuleTable()
    for rule in fields["rules"].items():
        if not rule.is_list or len(rule.items()) != 5:
            raise rule.error("a rule must be [state, read, write, move, next], such as [A, 0, 1, R, B]")
        state, symbol, write, move, following = rule.items()
        direction: Move = replace(move, label="a move").choice(get_args(Move))
        table.add(_name(state), _name(symbol), Action(_name(write), direction, _name(following)), rule)
    start = _name(fields["start"])
    if table.rules and start not in table.rules:
        advice = suggestion(start, table.rules)
        raise fields["start"].error(f"the start state {quoted(start)} has no rules; {advice}")
    machine = TuringMachine(table.symbols(_name(fields["blank"])), start, table.rules)
    if "input" not in fields:
        return machine
    with fields["input"].locating():
        if fields["input"].is_list:
            return machine.with_cells(item.text() for item in fields["input"].items())
        return machine.with_input(fields["input"].text())


def _read_counter_machine(fields: dict[str, Node]) -> CounterMachine:
    counters = {_name(key): value.whole_number() for key, value in fields["counters"].pairs()}
    lines = {_name(key): value for key, value in fields["program"].pairs()}

    def label(node: Node) -> str:
        if node.text() not in lines:
            raise node.error(
                f"`program` has no label {quoted(node.text())} (one that halts needs a line of its own, "
                f"such as `done:`); {suggestion(node.text(), lines)}"
            )
        return node.text()

    def counter(node: Node) -> str:
        if node.text() not in counters:
            raise node.error(f"`counters` lacks {quoted(node.text())}; {suggestion(node.text(), counters)}")
        return node.text()

    def instruction(node: Node) -> Increment | Decrement | None:
        if holds_nothing(node):
            return None
        if node.is_mapping and "inc" in node.mapping():
            parts = node.fields(["inc", "next"])
            return Increment(counter(parts["inc"]), label(parts["next"]))
        if node.is_mapping and "dec" in node.mapping():
            parts = node.fields(["dec", "next", "zero"])
            return Decrement(counter(parts["dec"]), label(parts["next"]), label(parts["zero"]))
        raise node.error(
            f"{node.label} must be {{inc: COUNTER, next: LABEL}}, "
            "{dec: COUNTER, next: LABEL, zero: LABEL}, or empty to halt"
        )

    program = {name: instruction(node) for name, node in lines.items()}
    return CounterMachine(counters, label(fields["start"]), program)


def holds_nothing(node: Node) -> bool:
    """Whether this is empty in any of the ways that YAML writers spell it."""
    if node.is_mapping:
        return not node.pairs()
    return node.is_text and not node.raw.style and node.text() in ("", "~", "null", "Null", "NULL")


def describe(machine: Machine) -> dict[str, Any]:
    """`neurons` counts those of the network that `compile` writes."""
    from rnnwa.recurrent.machines.halting import compile_machine

    neurons = len(compile_machine(machine).circuit.names)
    if not isinstance(machine, TuringMachine):
        sizes = {"counters": dict(machine.counters), "instructions": len(machine.program)}
        return sizes | {"start": machine.start, "neurons": neurons}
    return {
        "symbols": len(machine.symbols),
        "states": len(machine.rules),
        "rules": sum(map(len, machine.rules.values())),
        "start": machine.start,
        "blank": machine.blank,
        "input": machine.alphabet.separator.join(machine.input),
        "neurons": neurons,
        "alphabet": list(machine.symbols),
    }


# Interpreters


@dataclass(frozen=True)
class TapeConfiguration:
    """A Turing machine between two steps.

    `head` counts cells from the one that the machine started on. `left` and `right` hold the cells
    on either side of `symbol`, nearest first, up to the last that is not blank.
    """

    state: str
    halted: bool
    head: int
    left: tuple[str, ...]
    symbol: str
    right: tuple[str, ...]

    @property
    def cells(self) -> tuple[str, ...]:
        """The tape from left to right. The head is on `cells[len(left)]`."""
        return (*reversed(self.left), self.symbol, *self.right)


@dataclass(frozen=True)
class CounterConfiguration:
    """A counter machine between two steps. `state` is the label of its next instruction."""

    state: str
    halted: bool
    counters: Mapping[str, int]


Configuration = TapeConfiguration | CounterConfiguration


def interpret(machine: Machine) -> Iterator[Configuration]:
    """The configuration after 0, 1, 2... steps, ending with the halted one if there is one."""
    if isinstance(machine, TuringMachine):
        return _run_turing_machine(machine)
    return _run_counter_machine(machine)


def without_trailing(blank: str, cells: Sequence[str]) -> tuple[str, ...]:
    """The cells up to the last that is not blank."""
    end = len(cells)
    while end and cells[end - 1] == blank:
        end -= 1
    return tuple(cells[:end])


def _run_turing_machine(machine: TuringMachine) -> Iterator[TapeConfiguration]:
    blank, state, head = machine.blank, machine.start, 0
    symbol, *rest = machine.input or [blank]
    left: list[str] = []
    right = rest[::-1]
    halted = state not in machine.rules
    while True:
        sides = without_trailing(blank, left[::-1]), without_trailing(blank, right[::-1])
        yield TapeConfiguration(state, halted, head, sides[0], symbol, sides[1])
        if halted:
            return
        action = machine.rules[state].get(symbol)
        if action is None:
            halted = True
            continue
        state, symbol = action.next, action.write
        halted = state not in machine.rules
        if action.move != "S":
            behind, ahead = (left, right) if action.move == "R" else (right, left)
            behind.append(symbol)
            symbol = ahead.pop() if ahead else blank
            head += 1 if action.move == "R" else -1


def _run_counter_machine(machine: CounterMachine) -> Iterator[CounterConfiguration]:
    label, counters = machine.start, dict(machine.counters)
    while True:
        instruction = machine.program[label]
        yield CounterConfiguration(label, instruction is None, dict(counters))
        if instruction is None:
            return
        if isinstance(instruction, Increment):
            counters[instruction.counter] += 1
            label = instruction.next
        elif counters[instruction.counter]:
            counters[instruction.counter] -= 1
            label = instruction.next
        else:
            label = instruction.zero
