"""`equiv`, `minimize` and `extract` as whole commands, reading their files included.

scikit-splearn needs NumPy 1.23, so it runs in an environment of its own. Set `SPLEARN_PYTHON` to that
environment's interpreter; without it the peer is left out.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rnnwa
from benchmarks.harness import RNNWA, Row, output_of, time_command
from rnnwa import Model
from rnnwa.algorithms.extraction.sources import HeldOut
from rnnwa.algorithms.extraction.spectral import Learnt
from rnnwa.algorithms.sample import sample
from rnnwa.alphabet import Alphabet, Strings
from rnnwa.automata.dense import dense_matrices
from rnnwa.automata.extraction import learnt_automaton
from rnnwa.numeric.doubles import Doubles

PEER = Path(__file__).with_name("splearn_peer.py")
PEER_SETTINGS = [("classic", 7), ("factor", 2), ("factor", 3), ("prefix", 3)]
"""Versions and basis lengths. The first is its default, and the others are where it does well."""


def run(data: Path | None) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from dense(folder, rng)
        yield from sparse(folder, rng)
        yield recovery(folder, rng)
        source = learnt_automaton(random_source(rng, 30, 8, density=0.05), Alphabet.of("abcdefgh"))
        strings = sample(source, 22_000, rng).strings
        yield from corpus(folder, "20,000 strings of a 30-state automaton", strings, 8, 30)
        if data:
            names = rng.permutation((data / "first-names" / "names.txt").read_text().split()).tolist()
            strings = Alphabet.of("abcdefghijklmnopqrstuvwxyz").encode(names)
            yield from corpus(folder, "30,000 first names", strings, 26, 20)


def write(path: Path, **keys: object) -> None:
    path.write_text(json.dumps({"kind": "wfa", **keys}))


def dense(folder: Path, rng: np.random.Generator, size: int = 200) -> Iterator[Row]:
    """Half of the states are idle, which a dense change of basis hides."""
    initial, final = rng.integers(1, 1000, (2, size))
    matrices = rng.integers(1, 1000, (2, size, size))
    initial[size // 2 :], matrices[:, : size // 2, size // 2 :] = 0, 0
    for name in ("a.yaml", "b.yaml"):
        for _ in range(3 * size):
            first, second = rng.choice(size, 2, replace=False)
            matrices[:, :, second] += matrices[:, :, first]
            matrices[:, first] -= matrices[:, second]
            initial[second] += initial[first]
            final[first] -= final[second]
        transitions = dict(zip("ab", (matrices / 1000).tolist(), strict=True))
        write(folder / name, initial=initial.tolist(), transitions=transitions, final=final.tolist())
    yield equiv_row(f"equiv, {size} dense states, another basis", folder, True)
    command = [*RNNWA, "minimize", "a.yaml", "-o", "small.yaml"]
    seconds = time_command(command, folder)
    yield Row(
        f"minimize, {size} dense states", seconds, note=f"{rnnwa.load(folder / 'small.yaml').core.size} left"
    )


def sparse(folder: Path, rng: np.random.Generator, size: int = 10_000) -> Iterator[Row]:
    """A nondeterministic automaton, and a copy with its states renamed and its weights pushed."""
    sources, symbols = np.arange(size).repeat(4), "aabb" * size
    targets, weights = rng.integers(size, size=4 * size), rng.integers(1, 100, 4 * size)

    def save(name: str, names: np.ndarray, scales: np.ndarray) -> None:
        arcs = [
            [
                f"q{names[source]}",
                symbol,
                f"q{names[target]}",
                f"{weight * scales[target]}/{100 * scales[source]}",
            ]
            for source, symbol, target, weight in zip(sources, symbols, targets, weights, strict=True)
        ]
        final = {f"q{names[state]}": f"1/{scales[state]}" for state in range(0, size, 50)}
        write(folder / name, initial={f"q{names[0]}": int(scales[0])}, arcs=arcs, final=final)

    save("a.yaml", np.arange(size), np.ones(size, int))
    save("b.yaml", rng.permutation(size), rng.integers(1, 100, size))
    yield equiv_row(f"equiv, {size:,} sparse states, renamed and pushed", folder, True)
    weights[4 * targets[-1]] += 1
    save("b.yaml", rng.permutation(size), rng.integers(1, 100, size))
    yield equiv_row(f"equiv, {size:,} sparse states, one weight changed", folder, False)


def equiv_row(job: str, folder: Path, expected: bool) -> Row:
    command = [*RNNWA, "equiv", "a.yaml", "b.yaml", "--json"]
    answer = json.loads(output_of(command, folder))
    assert answer["equivalent"] is expected, answer
    note = "proved equivalent" if expected else f"witness of length {len(answer['witness'])}"
    return Row(job, time_command(command, folder), note=note)


def random_source(rng: np.random.Generator, states: int, symbols: int, density: float) -> Learnt:
    shape = symbols, states, states
    transitions, final = rng.random(shape) ** 3 * (rng.random(shape) < density), rng.uniform(0, 0.2, states)
    transitions *= ((1 - final) / transitions.sum(axis=(0, 2)))[:, None]
    return Learnt(np.identity(states)[0], transitions, final)


def recovery(folder: Path, rng: np.random.Generator) -> Row:
    source = Model(learnt_automaton(random_source(rng, 20, 4, density=1), Alphabet.of("abcd")))
    source.save(folder / "a.yaml")
    seconds = time_command([*RNNWA, "extract", "a.yaml", "-o", "b.yaml"], folder)
    strings = ["".join(rng.choice(list("abcd"), 1000)) for _ in range(100)]
    ratios = rnnwa.load(folder / "b.yaml").weights(strings).wide / source.weights(strings).wide
    note = f"relative error {np.abs(ratios.floats() - 1).max():.0e} on strings of length 1,000"
    return Row("extract, from a 20-state automaton", seconds, note=note)


def corpus(folder: Path, title: str, strings: Strings, symbols: int, states: int) -> Iterator[Row]:
    """The last 2,000 strings are kept from both tools, and one rule gives both their perplexity."""
    kept = len(strings) - 2000
    test = HeldOut(strings.take(np.arange(kept, len(strings))))
    lines = (" ".join(map(str, [len(strings[number]), *strings[number]])) for number in range(kept))
    (folder / "sample.txt").write_text("\n".join([f"{kept} {symbols}", *lines]) + "\n")
    options = ["--corpus-format", "pautomac", "--states", str(states), "-o", "b.yaml"]
    seconds = time_command([*RNNWA, "extract", "sample.txt", *options], folder)
    matrices = dense_matrices(rnnwa.load(folder / "b.yaml").core.sparse(Doubles()))
    own = test.fidelity(Learnt(*(part.floats() for part in matrices))).perplexity
    job = f"extract, {states} states from {title}"
    if not (python := os.environ.get("SPLEARN_PYTHON")):
        yield Row(job, seconds, note=f"perplexity {own:.4g}")
        return
    for version, length in PEER_SETTINGS:
        command = [python, PEER, "sample.txt", str(states), version, str(length), "peer.npz"]
        peer_seconds = time_command(command, folder, repeats=2)
        other = test.fidelity(Learnt(**np.load(folder / "peer.npz"))).perplexity
        peer = f"scikit-splearn ({version}, length {length})"
        yield Row(job, seconds, peer, peer_seconds, f"perplexity {own:.4g} against {other:.4g}")
