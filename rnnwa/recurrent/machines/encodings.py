"""Turing and counter machines as ReLU networks that take one step for each of the machine's.

Each section below gives the result, preconditions and cost of its construction.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import zip_longest
from typing import NamedTuple

from rnnwa import limits
from rnnwa.errors import LimitError
from rnnwa.numeric.exact_relu import Rational
from rnnwa.recurrent.machines.circuit import Linear, neuron, total
from rnnwa.recurrent.machines.spec import (
    CounterConfiguration,
    CounterMachine,
    Decrement,
    Increment,
    Move,
    TapeConfiguration,
    TuringMachine,
)

# Turing machines
#
# Result: neurons that hold the machine's configuration after t steps at time t (after Siegelmann and
# Sontag, 1995). Once it has halted, all are zero but the two that count the head's moves.
# Precondition: exact arithmetic, since half of the tape lies in the digits of one neuron.
# Cost: O(q m) neurons and O(q m^2) weights, for q states and m symbols.
#
# The symbols are numbered from the blank, 0. A half tape k1 k2 ..., nearest cell first, is the number
# 2 k1 / B + 2 k2 / B^2 + ..., where B is a power of two and at least 2m. As digits are even, the cells
# beyond the first add less than 1 to B x. So relu(B x - 2k + 1) - relu(B x - 2k) is exactly 1 if
# k1 >= k, and exactly 0 if not.
#
# A single layer cannot read a cell and then look up a rule. So each way of *arriving* in a state has
# its own copy of those pairs, which is switched off unless a rule that arrives that way fires. The
# rule to fire next is then linear in the neurons.

SIDES: dict[Move, str] = {"L": "left", "R": "right"}
OPPOSITE: dict[Move, Move] = {"L": "R", "R": "L"}
COPIES = ("pushed", "popped", "kept")


class Arrival(NamedTuple):
    """How a step ends. After a stay, the symbol under the head is known without reading it."""

    state: str
    move: Move
    symbol: int | None = None
    stuck: bool = False

    @property
    def name(self) -> str:
        how = "stuck" if self.stuck else self.move
        return f"{self.state}.{how}{'' if self.symbol is None else self.symbol}"


class Case(NamedTuple):
    """A rule, met after one arrival. `fires` is 1 when that is the case, and 0 otherwise."""

    fires: Linear
    came: Move
    reads: int
    writes: int
    arrival: Arrival


class TuringEncoding:
    """The neurons of one Turing machine, and the way back from their values to its configuration."""

    def __init__(self, machine: TuringMachine) -> None:
        _check_size(machine)
        self._machine = machine
        self._symbols = machine.symbols
        self._numbers = {symbol: number for number, symbol in enumerate(self._symbols)}
        self._width = (2 * len(self._symbols) - 1).bit_length()
        self._base = 1 << self._width
        self._bits = {symbol: f"{2 * number:0{self._width}b}" for symbol, number in self._numbers.items()}
        self._symbol_of_bits = {tuple(bits): symbol for symbol, bits in self._bits.items()}
        first, *rest = machine.input or [machine.blank]
        beginning = Arrival(machine.start, "S", self._numbers[first])
        self._cases = self._reachable_cases(beginning)
        self._arrivals = {arrival.name: arrival for arrival in self._cases}
        every_case = [case for cases in self._cases.values() for case in cases]
        stays = any(case.arrival.move == "S" for case in every_case)
        self._copies = COPIES if stays else COPIES[:2]

        self.start: dict[str, Rational] = {beginning.name: 1, "right_pushed": self._encode(rest)}
        self.updates = self._control_neurons() | self._tape_neurons(every_case)
        self.starts_halted = self._halts(beginning)
        self.continues = total(case.fires for case in every_case if not self._halts(case.arrival))

    def decode(self, numerators: Mapping[str, int], denominator: int) -> TapeConfiguration:
        """The configuration in the neurons that are not zero, given over a power of two."""
        (arrival,) = (self._arrivals[name] for name in numerators if name in self._arrivals)
        symbol, halves = arrival.symbol or 0, []
        for side in SIDES.values():
            number = sum(numerators.get(f"{side}_{copy}", 0) for copy in self._copies)
            popped_digit, fraction = divmod(number, denominator)
            symbol += popped_digit // 2
            halves.append(self._cells(fraction, denominator))
        moves = numerators.get("right_moves", 0) - numerators.get("left_moves", 0)
        return TapeConfiguration(
            state=arrival.state,
            halted=self._halts(arrival),
            head=moves // denominator,
            left=halves[0],
            symbol=self._symbols[symbol],
            right=halves[1],
        )

    def _halts(self, arrival: Arrival) -> bool:
        return arrival.stuck or arrival.state not in self._machine.rules

    def _reachable_cases(self, beginning: Arrival) -> dict[Arrival, list[Case]]:
        """For each arrival that the rules lead to, the cases that end in it."""
        cases: dict[Arrival, list[Case]] = defaultdict(list, {beginning: []})
        arrivals = [beginning]
        for arrival in arrivals:
            if self._halts(arrival):
                continue
            readable = range(len(self._symbols)) if arrival.symbol is None else [arrival.symbol]
            for symbol in readable:
                case = self._case(arrival, symbol)
                if case.arrival not in cases:
                    arrivals.append(case.arrival)
                cases[case.arrival].append(case)
        return cases

    def _case(self, arrival: Arrival, reads: int) -> Case:
        fires = neuron(arrival.name)
        if arrival.symbol is None:
            fires = self._at_least(arrival, reads) - self._at_least(arrival, reads + 1)
        action = self._machine.rules[arrival.state].get(self._symbols[reads])
        if action is None:
            stuck = Arrival(arrival.state, "S", reads, stuck=True)
            return Case(fires, arrival.move, reads, reads, stuck)
        writes = self._numbers[action.write]
        after = Arrival(action.next, action.move, writes if action.move == "S" else None)
        return Case(fires, arrival.move, reads, writes, after)

    def _at_least(self, arrival: Arrival, symbol: int) -> Linear:
        """1 after this arrival on a cell whose number is at least `symbol`, and 0 otherwise."""
        if symbol == 0:
            return neuron(arrival.name)
        if symbol == len(self._symbols):
            return Linear()
        return neuron(f"{arrival.name}{symbol}+") - neuron(f"{arrival.name}{symbol}-")

    def _control_neurons(self) -> dict[str, Linear]:
        updates = {}
        for arrival, cases in self._cases.items():
            updates[arrival.name] = total(case.fires for case in cases)
            if arrival.symbol is None and not self._halts(arrival):
                ahead = self._half_tape(arrival.move, self._base, cases)
                for symbol in range(1, len(self._symbols)):
                    updates[f"{arrival.name}{symbol}+"] = ahead - 2 * symbol + 1
                    updates[f"{arrival.name}{symbol}-"] = ahead - 2 * symbol
        return updates

    def _tape_neurons(self, cases: Sequence[Case]) -> dict[str, Linear]:
        """Each half tape has a copy for each thing a step can do to it; the others are zero."""
        going = {move: [case for case in cases if case.arrival.move == move] for move in OPPOSITE}
        staying = [case for case in cases if case.arrival.move == "S"]
        updates = {}
        for move, side in SIDES.items():
            away, shrink = going[OPPOSITE[move]], Fraction(1, self._base)
            written = total(2 * case.writes * shrink * case.fires for case in away)
            updates[f"{side}_pushed"] = self._half_tape(move, shrink, away) + written
            updates[f"{side}_popped"] = self._half_tape(move, self._base, going[move])
            if staying:
                updates[f"{side}_kept"] = self._half_tape(move, 1, staying)
            moved = total(case.fires for case in going[move])
            updates[f"{side}_moves"] = neuron(f"{side}_moves") + moved
        return updates

    def _half_tape(self, side: Move, scale: Rational, cases: Sequence[Case]) -> Linear:
        """`scale` times a half tape if one of the cases fires, and a negative number if none does.

        A popped copy still holds the cell under the head as its whole part, which each case knows.
        """
        copies = total(neuron(f"{SIDES[side]}_{copy}") for copy in self._copies)
        under_head = total(2 * case.reads * case.fires for case in cases if case.came == side)
        switch = total(case.fires for case in cases) - 1
        return scale * (copies - under_head + self._base * switch)

    def _encode(self, cells: Sequence[str]) -> Fraction:
        bits = "".join(self._bits[cell] for cell in cells)
        return Fraction(int(bits or "0", 2), 2 ** len(bits))

    def _cells(self, numerator: int, denominator: int) -> tuple[str, ...]:
        """The half tape that `_encode` turns into this fraction, without its blank end."""
        bits = f"{denominator + numerator:b}"[1:].rstrip("0")
        digits = zip_longest(*[iter(bits)] * self._width, fillvalue="0")
        return tuple(map(self._symbol_of_bits.__getitem__, digits))


def _check_size(machine: TuringMachine) -> None:
    states, symbols = len(machine.rules), len(machine.symbols)
    if states * symbols**2 > limits.MACHINE_SIZE:
        raise LimitError(
            f"the machine has {states:,} states and {symbols:,} symbols, but the limit on states times "
            f"symbols squared is {limits.MACHINE_SIZE:,}; use fewer symbols"
        )


# Counter machines
#
# Result: at time t, a one-hot label and one neuron for each counter hold the machine's configuration
# after t steps. Once it has halted, the labels are zero.
# Cost: O(p + c) neurons for p instructions and c counters. All weights are integers.
#
# A decrement must know whether its counter is zero. The neuron relu(enter - next value) finds out in
# the very step that enters the instruction, as both terms are linear in the current neurons.


class CounterEncoding:
    """The neurons of one counter machine, and the way back to its configuration."""

    def __init__(self, machine: CounterMachine) -> None:
        self._machine = machine
        self._labels = {f"{label}.at": label for label in machine.program}
        enters, values = _next_configuration(machine)

        self.start: dict[str, Rational] = {f"{machine.start}.at": 1}
        self.start |= {f"{counter}.value": value for counter, value in machine.counters.items()}
        self.updates = {f"{counter}.value": value for counter, value in values.items()}
        for label, instruction in machine.program.items():
            self.updates[f"{label}.at"] = enters[label]
            if isinstance(instruction, Decrement):
                self.updates[f"{label}.zero"] = enters[label] - values[instruction.counter]
                if label == machine.start and machine.counters[instruction.counter] == 0:
                    self.start[f"{label}.zero"] = 1
        self.starts_halted = machine.program[machine.start] is None
        self.continues = total(enters[label] for label in enters if machine.program[label])

    def decode(self, numerators: Mapping[str, int], denominator: int) -> CounterConfiguration:
        """The configuration in the neurons that are not zero."""
        (label,) = (self._labels[name] for name in numerators if name in self._labels)
        counters = {
            counter: numerators.get(f"{counter}.value", 0) // denominator
            for counter in self._machine.counters
        }
        return CounterConfiguration(label, self._machine.program[label] is None, counters)


def _next_configuration(machine: CounterMachine) -> tuple[dict[str, Linear], dict[str, Linear]]:
    """Whether the next step enters each label, and what it leaves in each counter."""
    jumps: dict[str, list[Linear]] = defaultdict(list)
    changes = {counter: [neuron(f"{counter}.value")] for counter in machine.counters}
    for label, instruction in machine.program.items():
        here, empty = neuron(f"{label}.at"), neuron(f"{label}.zero")
        if isinstance(instruction, Increment):
            jumps[instruction.next].append(here)
            changes[instruction.counter].append(here)
        elif isinstance(instruction, Decrement):
            jumps[instruction.next].append(here - empty)
            jumps[instruction.zero].append(empty)
            changes[instruction.counter].append(empty - here)
    enters = {label: total(jumps[label]) for label in machine.program}
    return enters, {counter: total(parts) for counter, parts in changes.items()}
