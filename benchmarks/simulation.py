"""Exact runs of ReLU networks, against a loop over Fractions that skips zero weights and zero neurons."""

import random
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

from benchmarks.harness import Row, time_call
from rnnwa.formats.problems import read_machine
from rnnwa.numeric.exact_relu import ExactStepper, SparseVector
from rnnwa.recurrent.machines.halting import compile_machine

CHAMPION = "1RB1LC_1RC1RB_1RD0LE_1LA1LD_1RZ0LA"
MULTIPLIER = Path(__file__).parent.parent / "specs" / "multiply.yaml"
Weights = tuple[list[SparseVector], list[SparseVector]]
"""The rows of the recurrent matrix, and the inputs of the one symbol and of the marker."""


def run(data: Path | None) -> Iterator[Row]:
    yield compare("five-state champion", compiled(CHAMPION), 20_000)
    yield compare("machine with three symbols", compiled("1RB2LA1RA_2LB1LA0RB"), 20_000)
    yield compare("multiplying counter machine", compiled(str(MULTIPLIER), "x=100,y=100"), 20_000)
    yield compare("dense network of 32 neurons", dense_network(32), 300)


def compiled(source: str, input: str | None = None) -> Weights:
    circuit = compile_machine(read_machine(source, input)).circuit
    return circuit.rows(), circuit.inputs()


def dense_network(size: int) -> Weights:
    """Weights of six decimals, so that the state's denominator grows at every step."""
    rng = random.Random(0)

    def vector(spread: float) -> SparseVector:
        return {neuron: Fraction(f"{rng.gauss(0, spread):.6f}") for neuron in range(size)}

    return [vector(size**-0.5) for _ in range(size)], [vector(1), vector(1)]


def compare(name: str, weights: Weights, steps: int) -> Row:
    results = []
    seconds = time_call(lambda: results.append(with_stepper(weights, steps)))
    peer_seconds = time_call(lambda: results.append(with_fractions(weights, steps)), repeats=1)
    if results[0] != results[-1]:
        raise AssertionError(f"the two runs of the {name} differ")
    note = f"{seconds / steps * 1e6:.1f} µs a step"
    return Row(f"{name}, {steps:,} exact steps", seconds, "sparse loop over Fractions", peer_seconds, note)


def with_stepper(weights: Weights, steps: int) -> list[Fraction]:
    stepper = ExactStepper(*weights, {})
    return stepper.run(stepper.start(), 0, steps)[0].values()


def with_fractions(weights: Weights, steps: int) -> list[Fraction]:
    rows, inputs = weights
    zero = Fraction(0)
    columns: list[list[tuple[int, Fraction]]] = [[] for _ in rows]
    for receiver, row in enumerate(rows):
        for sender, weight in row.items():
            columns[sender].append((receiver, Fraction(weight)))
    letter, marker = ([Fraction(feed.get(neuron, 0)) for neuron in range(len(rows))] for feed in inputs)
    state = [max(value, zero) for value in marker]
    for _ in range(steps):
        sums = letter.copy()
        for value, column in zip(state, columns, strict=True):
            if value:
                for receiver, weight in column:
                    sums[receiver] += weight * value
        state = [value if value.numerator > 0 else zero for value in sums]
    return state
