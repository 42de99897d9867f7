"""`rnnwa consistency` on automata, as whole commands: exact against Storm, and enclosed at 100,000 states."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import RNNWA, Row, installed, output_of
from rnnwa.alphabet import Alphabet
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights
from rnnwa.spec.writing import write_spec

DENSE_STATES = 200
SPARSE_STATES = 100_000
STORM_SECONDS = 40
STORM = """
import sys, stormpy
chain = stormpy.build_model_from_drn[stormpy.Rational](sys.argv[1])
(goal,) = stormpy.parse_properties('P=? [F "stopped"]')
print(stormpy.model_checking(chain, goal, only_initial_states=True).get_value(0))
"""


def run(data: Path | None) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        yield dense(folder)
        for job, targets, stop, spread in sparse_jobs():
            write_spec(sparse_spec(targets, stop, spread), folder / "sparse.yaml")
            yield enclosed(f"mass of {SPARSE_STATES:,} states: {job}", folder / "sparse.yaml")
        if data is not None:
            output_of(
                [*RNNWA, "import", "arpa", data / "earnest" / "earnest.arpa", "-o", folder / "5gram.yaml"]
            )
            yield enclosed("mass of a 5-gram model with failure arcs", folder / "5gram.yaml")


def timed(spec: Path) -> tuple[float, dict[str, str]]:
    start = time.perf_counter()
    printed = output_of([*RNNWA, "consistency", spec, "--json"])
    return time.perf_counter() - start, json.loads(printed, parse_float=str)


def dense(folder: Path) -> Row:
    """Random weights of five decimals. Each state also stops with some probability, and loses the rest."""
    counts = np.random.default_rng(0).integers(1, 800, (DENSE_STATES, DENSE_STATES + 1))
    rows = [[str(Decimal(count).scaleb(-5)) for count in row] for row in counts.tolist()]
    matrix = "".join(f"    - [{', '.join(row[:-1])}]\n" for row in rows)
    initial, final = [1] + [0] * (DENSE_STATES - 1), ", ".join(row[-1] for row in rows)
    (folder / "dense.yaml").write_text(
        f"kind: wfa\ninitial: {initial}\ntransitions:\n  a:\n{matrix}final: [{final}]\n"
    )
    seconds, result = min((timed(folder / "dense.yaml") for _ in range(3)), key=lambda pair: pair[0])
    job = f"exact mass of {DENSE_STATES} dense states"
    if not installed("stormpy"):
        return Row(job, seconds)
    (folder / "dense.drn").write_text(markov_chain(counts.tolist(), 10**5))
    start = time.perf_counter()
    try:
        answer = subprocess.check_output(
            [sys.executable, "-c", STORM, folder / "dense.drn"], timeout=STORM_SECONDS
        )
    except subprocess.TimeoutExpired:
        return Row(job, seconds, "Storm", STORM_SECONDS, peer_unfinished=True)
    peer_seconds = time.perf_counter() - start
    same = Fraction(answer.decode().split()[-1]) == Fraction(result["exact"])
    return Row(job, seconds, "Storm", peer_seconds, "the same fraction" if same else "THE FRACTIONS DIFFER")


def markov_chain(counts: list[list[int]], total: int) -> str:
    """Storm's explicit format, with one more state for having stopped and one for the lost weight."""
    size = len(counts) + 2
    lines = ["@type: DTMC", "@parameters", "", "@reward_models", "", "@nr_states", str(size)]
    lines += ["@nr_choices", str(size), "@model"]
    for state, row in enumerate(counts):
        lines += [f"state {state}{' init' * (state == 0)}", "\taction 0"]
        lines += [f"\t\t{target} : {count}/{total}" for target, count in enumerate([*row, total - sum(row)])]
    for state, label in ((size - 2, "stopped"), (size - 1, "lost")):
        lines += [f"state {state} {label}", "\taction 0", f"\t\t{state} : 1"]
    return "\n".join(lines) + "\n"


def sparse_jobs() -> Iterator[tuple[str, Indices, float, float]]:
    """A name, the four targets of each state, the chance of stopping and the spread of the costs."""
    states = np.arange(SPARSE_STATES)[:, None]
    drawn = np.random.default_rng(0).integers(0, SPARSE_STATES, (SPARSE_STATES, 3))
    random = np.hstack([(states + 1) % SPARSE_STATES, drawn])
    yield "random, stopping 1e-2", random, 1e-2, 0
    yield "random, stopping 1e-12", random, 1e-12, 0
    yield "random, costs up to ±1200", random, 1e-7, 600
    yield "chain, stopping 1e-9", (states + np.array([1, 2, -1, -2])) % SPARSE_STATES, 1e-9, 0
    yield "grid, stopping 1e-7", (states + np.array([1, -1, 316, -316])) % SPARSE_STATES, 1e-7, 0


def sparse_spec(targets: Indices, stop: float, spread: float) -> AutomatonSpec:
    """Strongly connected and not locally normalised. With a `spread`, the weights are given as costs."""
    rng, states = np.random.default_rng(1), np.arange(len(targets))
    weights = rng.uniform(0.05, 1, targets.shape)
    weights *= (1 - stop) / weights.sum(axis=1, keepdims=True)
    initial, final = np.ones(1), stop * rng.uniform(0.1, 1, len(states))
    if spread:
        moved = rng.uniform(-spread, spread, len(states))
        weights = moved[:, None] - moved[targets] - np.log(weights)
        initial, final = -moved[:1], moved - np.log(final)
    arcs = Arcs(
        states.repeat(4), np.tile(np.arange(4), len(states)), targets.ravel(), Numbers(weights.ravel())
    )
    ends = StateWeights(states[:1], Numbers(initial)), StateWeights(states, Numbers(final))
    scale = "neglog" if spread else "real"
    return AutomatonSpec(Alphabet.of("abcd"), range(len(states)), ends[0], arcs, ends[1], scale)


def enclosed(job: str, spec: Path) -> Row:
    seconds, result = timed(spec)
    if result["upper"] is None:
        return Row(job, seconds, note="NOT ENCLOSED")
    return Row(job, seconds, note=f"enclosed to {Decimal(result['upper']) - Decimal(result['lower']):.0e}")
