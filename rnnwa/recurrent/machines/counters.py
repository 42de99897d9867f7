"""A counter machine as a ReLU network that takes one step for each of the machine's.

Result: at time t, a one-hot label and one neuron for each counter hold the machine's configuration
after t steps. Once it has halted, the labels are zero.
Cost: O(p + c) neurons for p instructions and c counters. All weights are integers.

A decrement must know whether its counter is zero. The neuron relu(enter - next value) finds out in
the very step that enters the instruction, as both terms are linear in the current neurons.
"""

from collections import defaultdict
from collections.abc import Mapping

from rnnwa.numeric.exact_relu import Rational
from rnnwa.recurrent.machines.circuit import Linear, neuron, total
from rnnwa.recurrent.machines.interpreters import CounterConfiguration
from rnnwa.spec.machines import CounterMachine, Decrement, Increment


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
