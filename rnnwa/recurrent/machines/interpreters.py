"""Direct interpreters for Turing and counter machines: what a compiled network must match."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rnnwa.spec.machines import CounterMachine, Increment, Machine, TuringMachine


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
