"""The halting problem as a question about a language model over {a} (Chen et al., 2018).

Result: if the machine halts after l steps, the network is consistent and its best string is a^(3l+5), of
weight above 0.257. If it never halts, the mass is 1 - 2/(-1; e^-2)∞ = 0.1375..., and no string
weighs 0.12. So consistency and the best string are undecidable for ReLU networks.
Cost: five neurons on top of the machine's.

`was_running - running` is 1 at t = l and 0 at all other times. The counter construction follows it with
`latch`, which is 1 once t > l; `ramp`, which is relu(3(t - l - 1)); and `clock`, which is t + 1.
The logit of `$` is ramp - clock, and that of `a` is clock.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from rnnwa.budget import Budget
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.exact_relu import ExactState, ExactStepper, Rational
from rnnwa.numeric.weight import Weight
from rnnwa.recurrent.machines.circuit import END, Circuit, Linear, neuron
from rnnwa.recurrent.machines.encodings import CounterEncoding, TuringEncoding
from rnnwa.recurrent.machines.spec import (
    Configuration,
    CounterConfiguration,
    Machine,
    TuringMachine,
    interpret,
    without_trailing,
)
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


# Simulation: the network's weights take every step exactly, and its neurons are decoded. A step is linear in
# the length of the tape, and so is decoding, with a far larger constant.

DEFAULT_STEPS = 10_000_000

_LETTER = 0
_STRIDE = 512
"""The most steps between two looks at the clock."""

_SAMPLES = 512


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The network after `steps` steps. It is small, and is decoded only when asked."""

    steps: int
    compiled: CompiledMachine = field(repr=False)
    state: ExactState = field(repr=False)

    def configuration(self) -> Configuration:
        names = self.compiled.circuit.names
        numerators = {names[neuron]: value for neuron, value in self.state.numerators().items()}
        return self.compiled.encoding.decode(numerators, self.state.denominator)

    def signals(self) -> dict[str, int]:
        """The two halting neurons and the three of the counter construction, which hold whole numbers."""
        numerators, positions = self.state.numerators(), self.compiled.circuit.positions
        return {
            name: numerators.get(positions[name], 0) // self.state.denominator
            for name in HALTING_NEURONS + COUNTER_NEURONS
        }

    @property
    def halted(self) -> bool:
        signals = self.signals()
        return signals["was_running"] - signals["running"] == 1

    def end_probability(self) -> Weight:
        """The probability that the network predicts for `$`."""
        signals, logits, doubles = self.signals(), self.compiled.circuit.logits, Doubles()
        values = [sum(w * signals[name] for name, w in logits[s].weights.items()) for s in (END, "a")]
        return doubles.exp(doubles.log_softmax(np.array([values], float))[0]).weight(0)


@dataclass(frozen=True, eq=False)
class Simulation:
    """How a run ended. All of it is read from the network's neurons."""

    machine: Machine = field(repr=False)
    halted: bool
    steps: int
    neurons: int
    configuration: Configuration
    agrees: bool | None
    """Whether every step matched the direct interpreter, if that was checked. A mismatch ends the run."""
    samples: list[Snapshot] = field(repr=False)
    """A few hundred evenly spaced steps, if they were asked for."""

    @property
    def contents(self) -> dict[str, Any]:
        """`nonblank`, `tape` without its blank margins and `head`; or `counters`."""
        machine, configuration = self.machine, self.configuration
        if isinstance(configuration, CounterConfiguration):
            return {"counters": dict(configuration.counters)}
        assert isinstance(machine, TuringMachine)
        cells = without_trailing(machine.blank, without_trailing(machine.blank, configuration.cells)[::-1])
        return {
            "nonblank": len(cells) - cells.count(machine.blank),
            "tape": machine.alphabet.separator.join(reversed(cells)),
            "head": configuration.head,
        }


def simulate_machine(
    machine: Machine,
    max_steps: int,
    budget: Budget,
    *,
    check: bool = False,
    sample: bool = False,
    on_step: Callable[[Snapshot], None] | None = None,
) -> Simulation:
    """Run until the machine halts, `max_steps` are taken or the budget is spent."""
    compiled = compile_machine(machine)
    run, expected, sampler = _Run(compiled), interpret(machine), _Sampler()
    budget.finish()
    while True:
        snapshot = run.snapshot
        if on_step:
            on_step(snapshot)
        if sample:
            sampler.offer(snapshot)
        agrees = _matches(snapshot, next(expected)) if check else None
        if snapshot.halted or snapshot.steps >= max_steps or budget.spent or agrees is False:
            break
        if snapshot.steps % _STRIDE == 0:
            budget.report(f"{snapshot.steps:,} of at most {max_steps:,} steps")
        stride = 1 if check or on_step else min(sampler.stride, _STRIDE) if sample else _STRIDE
        run.advance(min(stride, max_steps - snapshot.steps))
    neurons, configuration = len(compiled.circuit.names), snapshot.configuration()
    return Simulation(
        machine, snapshot.halted, snapshot.steps, neurons, configuration, agrees, sampler.snapshots
    )


def _matches(snapshot: Snapshot, expected: Configuration) -> bool:
    return snapshot.configuration() == expected and snapshot.halted == expected.halted


class _Run:
    """The network reading `$aaa...`. It knows the weights, and nothing of the machine's rules."""

    def __init__(self, compiled: CompiledMachine) -> None:
        self._running = compiled.circuit.positions["running"]
        self._stepper = ExactStepper(compiled.circuit.rows(), compiled.circuit.inputs(), {})
        self.snapshot = Snapshot(0, compiled, self._stepper.start())

    def advance(self, steps: int) -> None:
        """Take these steps, but stop at the halting one."""
        before = self.snapshot
        state, taken = self._stepper.run(before.state, _LETTER, steps, while_active=self._running)
        self.snapshot = Snapshot(before.steps + taken, before.compiled, state)


class _Sampler:
    """Keeps evenly spaced snapshots of a run whose length is not known in advance."""

    def __init__(self) -> None:
        self.stride = 1
        self.snapshots: list[Snapshot] = []

    def offer(self, snapshot: Snapshot) -> None:
        if snapshot.steps % self.stride == 0:
            self.snapshots.append(snapshot)
        if len(self.snapshots) > _SAMPLES:
            self.stride *= 2
            del self.snapshots[1::2]
