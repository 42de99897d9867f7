"""Lattices rescored by a 5-gram model, beside OpenFst's composition and shortest path."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import rnnwa
from benchmarks.harness import Row, installed, time_call
from rnnwa.automata.model import Automaton
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import FAILURE, Arcs, AutomatonSpec, StateWeights

LATTICES = [
    # name, steps, states in a step, arcs from a state
    ("lattice", 200, 50, 10),
    ("confusion network", 1000, 1, 100),
]


def run(data: Path | None) -> Iterator[Row]:
    if data is None:
        return
    model = rnnwa.import_arpa(data / "earnest" / "earnest.arpa")
    text = model.core.alphabet.encode([(data / "earnest" / "earnest.txt").read_text()]).symbols
    for name, *shape in LATTICES:
        yield rescoring(name, random_lattice(model, text, *shape), model)


def random_lattice(model: rnnwa.Model, text: Indices, steps: int, width: int, fan: int) -> AutomatonSpec:
    """Words are drawn by their frequency in the text, and one arc of each state reads the text itself."""
    rng, words = np.random.default_rng(0), len(model.symbols)
    shares = np.bincount(text, minlength=words) / len(text)
    states = 1 + (steps - 1) * width
    labels = np.array([rng.choice(words, fan, replace=False, p=shares) for _ in range(states)])
    depths = (np.arange(states) + width - 1) // width
    missing = (labels != text[depths, None]).all(axis=1)
    labels[missing, 0] = text[depths[missing]]
    targets = 1 + depths[:, None] * width + rng.integers(width, size=labels.shape)
    costs = Numbers(rng.integers(1, 2**12, labels.size) / 2**9)
    arcs = Arcs(np.arange(states).repeat(fan), labels.ravel(), targets.ravel().clip(max=states), costs)
    ends = StateWeights.of({0: 0}), StateWeights.of({states: 0})
    return AutomatonSpec(model.core.alphabet, range(states + 1), ends[0], arcs, ends[1], "neglog")


def rescoring(name: str, spec: AutomatonSpec, model: rnnwa.Model) -> Row:
    assert isinstance(model.core.spec, AutomatonSpec)
    ngrams, results = model.core.spec, []

    def search() -> None:  # the models are made anew, so that no work is kept between calls
        results.append(
            rnnwa.Model(Automaton(spec)).best_strings(times=rnnwa.Model(Automaton(ngrams)), timeout=None)
        )

    job, seconds = (
        f"Rescore a {name} of {len(spec.arcs):,} arcs with the 5-gram, in process",
        time_call(search),
    )
    assert results[-1].status == "proved"
    if not installed("pynini"):
        return Row(job, seconds)
    import pynini

    lattice, grammar, costs = _fst(spec).arcsort("olabel"), _fst(ngrams).arcsort("ilabel"), []

    def compose() -> None:
        path = pynini.shortestpath(pynini.compose(lattice, grammar))
        costs.append(float(pynini.shortestdistance(path, reverse=True)[path.start()]))

    peer_seconds = time_call(compose)
    exact = -results[-1].results[0].weight.log
    note = f"proved cost {exact:.2f}; the peer reads back-off arcs as epsilon arcs, and finds {costs[-1]:.2f}"
    return Row(job, seconds, "pynini compose and shortestpath", peer_seconds, note)


def _fst(spec: AutomatonSpec) -> Any:
    import pynini

    fst, factor = pynini.Fst(), 1 if spec.scale == "neglog" else -math.log(10)
    fst.add_states(len(spec.states))
    fst.set_start(int(spec.initial.states[0]))
    for source, label, target, weight in spec.arcs.rows():
        number = 0 if label == FAILURE else label + 1
        fst.add_arc(source, pynini.Arc(number, number, float(weight) * factor, target))
    for state, weight in spec.final.rows():
        fst.set_final(state, float(weight) * factor)
    return fst
