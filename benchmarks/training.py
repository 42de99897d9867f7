"""`rnnwa train` and `rnnwa net fit` as whole commands, beside a PyTorch script that does the same job."""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import RNNWA, Row, installed, output_of, time_call

PEER = [sys.executable, Path(__file__).with_name("training_peer.py")]
RATE = "0.003"
# The cell, its units, the batch size, the epochs, and whichever of PyTorch's two layouts is the quicker.
JOBS = [
    ("lstm", 32, 32, 2, "padded"),
    ("lstm", 128, 64, 2, "padded"),
    ("lstm", 128, 64, 6, "padded"),
    ("gru", 128, 64, 2, "packed"),
    ("tanh", 128, 64, 2, "packed"),
    ("lstm", 512, 64, 1, "padded"),
]


def run(data: Path | None) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        corpus = data / "first-names" / "names.txt" if data else _random_words(folder)
        table = data / "digits" / "mnist_5k.csv.gz" if data else _random_table(folder)
        for cell, hidden, batch, epochs, layout in JOBS:
            job = f"train {cell}, {hidden} units, {epochs} epoch(s) on {corpus.name}, batches of {batch}"
            command = ["train", corpus, "--cell", cell]
            yield _compare(job, folder, command, [corpus, cell], (hidden, batch, epochs), layout)
        job = f"net fit, 128 units, 10 epochs on {table.name}"
        yield _compare(
            job, folder, ["net", "fit", table, "--patience", "10"], [table, "dense"], (128, 32, 10)
        )
        yield _cost_of_consistency(corpus, folder)


def _timed(command: list, folder: Path) -> tuple[float, str]:
    outputs = []
    return time_call(lambda: outputs.append(output_of(command, folder)), repeats=1), outputs[0]


def _compare(
    job: str, folder: Path, ours: list, peers: list, sizes: tuple[int, ...], layout: str = ""
) -> Row:
    hidden, batch, epochs = map(str, sizes)
    options = ["--hidden", hidden, "--batch-size", batch, "--epochs", epochs, "--learning-rate", RATE]
    seconds, report = _timed([*RNNWA, *ours, *options, "-o", "model.yaml", "--json"], folder)
    note = f"held-out perplexity {math.exp(json.loads(report)['validation_loss']):.3f}"
    if not installed("torch"):
        return Row(job, seconds, note=note)
    peer_seconds, loss = _timed([*PEER, *peers, hidden, batch, epochs, RATE, layout], folder)
    return Row(job, seconds, "PyTorch", peer_seconds, f"{note}, against {math.exp(float(loss)):.3f}")


def _cost_of_consistency(corpus: Path, folder: Path) -> Row:
    train = [*RNNWA, "train", corpus, "--cell", "relu", "--hidden", "128", "--epochs", "2", "--json"]
    output_of([*train, "--verdict-timeout", "0", "-o", "free.yaml"], folder)
    seconds, report = _timed([*train, "--consistent", "-o", "guarded.yaml"], folder)
    free, guarded = (
        json.loads(output_of([*RNNWA, "perplexity", spec, corpus, "--json"], folder))["perplexity"]
        for spec in ("free.yaml", "guarded.yaml")
    )
    note = f"{json.loads(report)['verdict']}; perplexity {guarded:.6f}, against {free:.6f} without"
    return Row(f"train relu --consistent, 128 units, 2 epochs on {corpus.name}", seconds, note=note)


def _random_words(folder: Path) -> Path:
    """Words about as many and as long as a list of names has, from a Markov chain on letters."""
    random = np.random.default_rng(0)
    following = random.dirichlet(np.full(26, 0.3), 26).cumsum(axis=1)
    letters = [random.integers(26, size=32_000)]
    for _ in range(14):
        letters.append((random.random((32_000, 1)) > following[letters[-1], :-1]).sum(axis=1))
    lengths = 2 + random.binomial(13, 0.32, 32_000)
    words = ["".join(map(chr, 97 + row[:n])) for row, n in zip(np.transpose(letters), lengths, strict=True)]
    (folder / "words.txt").write_text("\n".join(words))
    return folder / "words.txt"


def _random_table(folder: Path) -> Path:
    random = np.random.default_rng(0)
    labels = random.integers(10, size=5000)
    pixels = random.integers(20, size=(10, 784))[labels] + random.integers(236, size=(5000, 784))
    np.savetxt(folder / "table.csv", np.column_stack([pixels, labels]), "%d", ",")
    return folder / "table.csv"
