"""The best strings, with proof, beside the published exact searches and OpenFst."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import rnnwa
from benchmarks import hard_automata
from benchmarks.baselines import sum_bound_a_star
from benchmarks.harness import RNNWA, Row, installed, time_call, time_command
from rnnwa.automata.model import Automaton

HARD = [
    # name, automaton, length, top
    ("dense 40×8, even", lambda: hard_automata.dense(40, 8, 1), 20, 1),
    ("dense 40×8, uneven", lambda: hard_automata.dense(40, 8, 0.1), 20, 1),
    ("dense 60×4, uneven", lambda: hard_automata.dense(60, 4, 0.1), 30, 1),
    ("hidden Markov 80×20", lambda: hard_automata.hidden_markov(80, 20, 0.3), 20, 1),
    ("hidden Markov 50×10", lambda: hard_automata.hidden_markov(50, 10, 0.3), 30, 1000),
    ("3-SAT, 20 variables", lambda: hard_automata.satisfiability(20), 20, 1),
    ("dense 80×8, even", lambda: hard_automata.dense(80, 8, 1), 30, 1),
    ("dense 80×8, uneven", lambda: hard_automata.dense(80, 8, 0.1), 30, 1),
    ("80×8 with 20% of the arcs", lambda: hard_automata.thinned(80, 8, 0.2), 30, 1),
    ("80×8 with 5% of the arcs", lambda: hard_automata.thinned(80, 8, 0.05), 30, 1),
]
PATIENCE, LONGEST_WAIT = 110, 40
"""A* is stopped after this many times rnnwa's time, or this many seconds."""

OPENFST = """
import sys, pywrapfst as fst
compiler = fst.Compiler(acceptor=True)
compiler.write(open(sys.argv[1]).read())
import pynini
lattice = pynini.Fst.from_pywrapfst(compiler.compile())
paths = pynini.shortestpath(lattice, nshortest=1000, unique=True).paths()
while not paths.done():
    print(*filter(None, paths.ilabels()), float(paths.weight()))
    paths.next()
"""


def run(data: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        spec = Path(name) / "model.yaml"
        for title, make, length, top in HARD:
            yield hard_automaton(title, make(), length, top, spec)
        if data:
            yield from drug_names(data / "drug-names", spec)
            yield from translations(data / "lattices" / "translation.txt", spec)


def hard_automaton(title: str, matrices: hard_automata.Matrices, length: int, top: int, spec: Path) -> Row:
    model, results = rnnwa.Model(Automaton(matrices.spec())), []
    seconds = time_call(lambda: results.append(model.best_strings(top, min_len=length, max_len=length)))
    start = time.perf_counter()
    found = sum_bound_a_star(*matrices, length, top, min(PATIENCE * seconds, LONGEST_WAIT))
    peer_seconds = time.perf_counter() - start
    best = results[-1]
    if found:
        assert model.weight(model.core.alphabet.join(found[0])) <= float(best.upper_bound)
    model.save(spec)
    whole = time_command(
        [*RNNWA, "best-string", spec, f"--top={top}", f"--min-len={length}", f"--max-len={length}"]
    )
    gap = f"gap {float(best.upper_bound) / float(best.results[0].weight):.2f}"
    note = f"{'proved' if best.status == 'proved' else gap}; whole command {whole:.2f} s"
    job = f"Top {top:,} of length {length}, {title}, in process"
    return Row(job, seconds, "sum-bound A*", peer_seconds, note, peer_unfinished=found is None)


def drug_names(folder: Path, spec: Path) -> Iterator[Row]:
    rnnwa.import_torch(folder / "lstm.safetensors", vocab=folder / "vocab.txt", end="<eos>").save(spec)
    job, ours = "Top 10,000 of the drug-name LSTM", [*RNNWA, "best-string", spec, "--top=10000", "--check"]
    seconds = time_command(ours)
    if not installed("torch"):
        yield Row(job, seconds)
        return
    for beam in (10, 10_000):
        theirs = [sys.executable, Path(__file__).with_name("baselines.py"), folder, "10000", str(beam)]
        start, unfinished = time.perf_counter(), False
        try:
            subprocess.run(theirs, check=True, stdout=subprocess.DEVNULL, timeout=12 * seconds)
        except subprocess.TimeoutExpired:
            unfinished = True
        peer = f"PyTorch, a call a prefix after a beam of {beam:,}"
        yield Row(job, seconds, peer, time.perf_counter() - start, "the peer proves nothing", unfinished)


def translations(lattice: Path, spec: Path) -> Iterator[Row]:
    rnnwa.import_att(lattice, acceptor=True).save(spec)
    seconds = time_command([*RNNWA, "best-string", spec, "--top=1000", "--check"])
    peer_seconds = time_command([sys.executable, "-c", OPENFST, lattice]) if installed("pynini") else None
    yield Row("Top 1,000 of the translation lattice", seconds, "OpenFst (pynini)", peer_seconds, "proved")
