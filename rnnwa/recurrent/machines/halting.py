"""The halting problem as a question about a language model over {a} (Chen et al., 2018).

Result: if the machine halts after l steps, the network is consistent and its best string is a^(3l+5), of
weight above 0.257. If it never halts, the mass is 1 - 2/(-1; e^-2)∞ = 0.1375..., and no string
weighs 0.12. So consistency and the best string are undecidable for ReLU networks.
Cost: five neurons on top of the machine's.

`was_running - running` is 1 at t = l and 0 at all other times. The counter construction follows it with
`latch`, which is 1 once t > l; `ramp`, which is relu(3(t - l - 1)); and `clock`, which is t + 1.
The logit of `$` is ramp - clock, and that of `a` is clock.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from rnnwa.numeric.exact_relu import Rational
from rnnwa.recurrent.machines.circuit import END, Circuit, Linear, neuron
from rnnwa.recurrent.machines.counters import CounterEncoding
from rnnwa.recurrent.machines.interpreters import Configuration
from rnnwa.recurrent.machines.turing import TuringEncoding
from rnnwa.spec.machines import Machine, TuringMachine
from rnnwa.spec.records import NetworkSpec

HALTING_NEURONS = ("was_running", "running")
COUNTER_NEURONS = ("latch", "ramp", "clock")

_DESCRIPTION = (
    "One step of this network is one step of a machine, and was_running - running is 1 exactly when it "
    "halts. If that is after l steps, the network is consistent and its best string is a^(3l+5). "
    "If never, its mass is 0.1375..."
)


class Encoding(Protocol):
    """Neurons that hold a machine's configuration after t steps at time t."""

    start: dict[str, Rational]
    updates: dict[str, Linear]
    starts_halted: bool
    continues: Linear
    """1 if the machine takes another step and has not halted after it, and 0 otherwise."""

    def decode(self, numerators: Mapping[str, int], denominator: int) -> Configuration: ...


@dataclass(frozen=True, eq=False)
class CompiledMachine:
    machine: Machine
    encoding: Encoding
    circuit: Circuit

    def spec(self) -> NetworkSpec:
        return self.circuit.spec(self.machine.name, _DESCRIPTION)


def compile_machine(machine: Machine) -> CompiledMachine:
    encoding = TuringEncoding(machine) if isinstance(machine, TuringMachine) else CounterEncoding(machine)
    was_running, running, latch, ramp, clock = map(neuron, HALTING_NEURONS + COUNTER_NEURONS)
    start = {"was_running": 1, "running": int(not encoding.starts_halted), "clock": 1}
    updates = {
        "was_running": running,
        "running": encoding.continues,
        "latch": latch + was_running - running,
        "ramp": ramp + 3 * latch,
        "clock": clock + 1,
    }
    logits = {"a": clock, END: ramp - clock}
    return CompiledMachine(
        machine, encoding, Circuit(("a",), encoding.start | start, encoding.updates | updates, logits)
    )
