"""Weighing many strings, one long string, and starting up, against NumPy, OpenFst, PyTorch and KenLM.

Each peer is a whole script that reads the same strings and prints their weights, which must agree with ours.
"""

import json
import string
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from benchmarks.harness import RNNWA, Row, installed, output_of, time_call, time_command
from rnnwa.alphabet import Alphabet
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights
from rnnwa.spec.writing import write_spec

SPECS = Path(__file__).parent.parent / "specs"
WORD_PEER = Path(__file__).with_name("perplexity_peer.py")
PYTHON = [sys.executable, "-c"]

NUMPY_LOOP = """
import sys, numpy as np
model = np.load("dense.npz")
initial, final = model["initial"], model["final"]
matrices = dict(zip("abcdefghij", model["transitions"]))
for line in open("dense.txt"):
    text, vector = line.rstrip("\\n"), initial
    for symbol in text:
        vector = vector @ matrices[symbol]
    sys.stdout.write(f"{text}\\t{vector @ final:.12g}\\n")
"""

PYNINI = """
import math, sys, pynini
model = pynini.Fst.read("sparse.fst")
for line in open("sparse.txt"):
    text = line.rstrip("\\n")
    paths = pynini.compose(pynini.accep(text, arc_type="log64"), model)
    cost = float(pynini.shortestdistance(paths, reverse=True)[paths.start()])
    sys.stdout.write(f"{text}\\t{math.exp(-cost):.12g}\\n")
"""

TORCH = """
import math, sys, torch
from safetensors.torch import load_file
weights, tokens = load_file(sys.argv[1]), open(sys.argv[2]).read().splitlines()
index, end = {token: place for place, token in enumerate(tokens)}, tokens.index("<eos>")
named = {name.rpartition(".")[2]: tensor for name, tensor in weights.items()}
lstm = torch.nn.LSTM(len(tokens), named["weight_hh_l0"].shape[1], 2, batch_first=True)
lstm.load_state_dict({name: tensor for name, tensor in named.items() if "_l" in name})
texts = open(sys.argv[3]).read().splitlines()
logs, by_length = [0.0] * len(texts), {}
for number, text in enumerate(texts):
    by_length.setdefault(len(text), []).append(number)
with torch.inference_mode():
    for numbers in by_length.values():
        for first in range(0, len(numbers), 1024):
            batch = numbers[first : first + 1024]
            rows = torch.tensor([[end, *map(index.get, texts[number]), end] for number in batch])
            states = lstm(torch.nn.functional.one_hot(rows[:, :-1], len(tokens)).float())[0]
            steps = (states @ named["weight"].T + named["bias"]).log_softmax(2).gather(2, rows[:, 1:, None])
            for number, log in zip(batch, steps.sum((1, 2)).tolist()):
                logs[number] = log
sys.stdout.write("".join(f"{text}\\t{math.exp(log):.12g}\\n" for text, log in zip(texts, logs)))
"""

KENLM = """
import sys, kenlm
config = kenlm.Config()
config.show_progress = False
model, lines = kenlm.Model(sys.argv[1], config), open(sys.argv[2]).read().splitlines()
print(10 ** (-sum(map(model.score, lines)) / sum(len(line.split()) + 1 for line in lines)))
"""

EMPTY_TYPER = "import numpy, typer, yaml; typer.run(lambda: None)"


def run(data: Path | None) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = time_command([*RNNWA, "eval", SPECS / "a-star-b.yaml", "aaab"], repeats=15)
        empty = time_command([*PYTHON, EMPTY_TYPER], repeats=15)
        note = f"{ours / empty:.2f} times its time"
        yield Row("Start-up: `eval SPEC aaab`", ours, "An empty Typer command", empty, note)
        yield from _dense(folder, rng)
        yield from _sparse(folder, rng)
        yield from _lstm(folder, rng, data)
        if data:
            yield _five_gram(folder, data / "earnest")
        yield from _word_model(folder, rng, 8580, 200, 100_000, data and data / "word-lstm")
        yield from _word_model(folder, rng, 33_000, 650, 100_000, None)
        yield from _long(folder, rng)


def _compare(job: str, folder: Path, stem: str, peer: str, script: list[str | Path] | None) -> Iterator[Row]:
    """The command, the command with `--json` and the Python API, on STEM.yaml and STEM.txt."""
    command = [*RNNWA, "eval", f"{stem}.yaml", "--file", f"{stem}.txt"]
    peer_seconds, printed = None, []
    if script:
        peer_seconds = time_call(lambda: printed.append(output_of([*PYTHON, *script], folder)))
        np.testing.assert_allclose(_weights(output_of(command, folder)), _weights(printed[0]), rtol=1e-3)
    api = f"import rnnwa; rnnwa.load('{stem}.yaml').weights(open('{stem}.txt').read().splitlines()).logs()"
    for way, line in [("", command), (", `--json`", [*command, "--json"]), (", Python API", [*PYTHON, api])]:
        yield Row(job + way, time_command(line, folder), peer if script else "", peer_seconds)


def _weights(lines: str) -> list[float]:
    return [float(line.rpartition("\t")[2]) for line in lines.splitlines()]


def _write_automaton(path: Path, symbols: str, arcs: Arcs, initial: np.ndarray, final: np.ndarray) -> None:
    ends = [StateWeights(np.flatnonzero(part), Numbers(part[part != 0])) for part in (initial, final)]
    write_spec(AutomatonSpec(Alphabet.of(symbols), range(len(final)), ends[0], arcs, ends[1]), path)


def _write_random_strings(path: Path, symbols: str, lengths: np.ndarray, rng: np.random.Generator) -> None:
    codes = rng.choice(np.frombuffer(symbols.encode(), np.uint8), (lengths + 1).sum())
    codes[(lengths + 1).cumsum() - 1] = ord("\n")
    path.write_bytes(codes.tobytes())


def _dense(folder: Path, rng: np.random.Generator) -> Iterator[Row]:
    symbols = string.ascii_lowercase[:10]
    transitions, initial, final = rng.random((10, 60, 60)) / 315, rng.random(60) / 30, rng.random(60) / 10
    np.savez(folder / "dense.npz", initial=initial, transitions=transitions, final=final)
    labels, sources, targets = np.indices(transitions.shape).reshape(3, -1)
    arcs = Arcs(sources, labels, targets, Numbers(transitions.ravel()))
    _write_automaton(folder / "dense.yaml", symbols, arcs, initial, final)
    _write_random_strings(folder / "dense.txt", symbols, rng.integers(5, 36, 200_000), rng)
    yield from _compare("200,000 strings, 60 dense states", folder, "dense", "A NumPy loop", [NUMPY_LOOP])


def _sparse(folder: Path, rng: np.random.Generator) -> Iterator[Row]:
    """Ten random arcs a state. The strings are those of random paths, so none weighs 0."""
    symbols, size = string.ascii_lowercase[:20], 5000
    labels, targets = rng.integers(0, len(symbols), (size, 10)), rng.integers(0, size, (size, 10))
    weights = Numbers(rng.uniform(0.01, 0.18, 10 * size))
    arcs = Arcs(np.arange(size).repeat(10), labels.ravel(), targets.ravel(), weights)
    _write_automaton(folder / "sparse.yaml", symbols, arcs, np.eye(1, size)[0], np.full(size, 0.05))

    def walks(count: int, length: int) -> list[str]:
        states, codes = np.zeros(count, int), np.empty((count, length), np.uint8)
        for step, choices in enumerate(rng.integers(0, 10, (length, count))):
            codes[:, step], states = ord("a") + labels[states, choices], targets[states, choices]
        return [row.tobytes().decode() for row in codes]

    texts = [
        text[:length] for text, length in zip(walks(100_000, 35), rng.integers(5, 36, 100_000), strict=True)
    ]
    (folder / "sparse.txt").write_text("\n".join(texts) + "\n")
    if installed("pynini"):
        _write_fst(folder / "sparse.fst", arcs, size)
    job = "100,000 strings, 5,000 states and 50,000 arcs"
    yield from _compare(job, folder, "sparse", "OpenFst (pynini)", [PYNINI] if installed("pynini") else None)


def _write_fst(path: Path, arcs: Arcs, size: int) -> None:
    import pynini

    fst = pynini.Fst("log64")
    fst.add_states(size)
    fst.set_start(0)
    for state in range(size):
        fst.set_final(state, pynini.Weight("log64", -np.log(0.05)))
    columns = (arcs.sources, arcs.labels + ord("a"), arcs.targets, -np.log(arcs.weights.floats))
    for source, label, target, cost in zip(*(column.tolist() for column in columns), strict=True):
        fst.add_arc(source, pynini.Arc(label, label, pynini.Weight("log64", cost), target))
    fst.arcsort("ilabel").write(str(path))


def _lstm(folder: Path, rng: np.random.Generator, data: Path | None) -> Iterator[Row]:
    """The drug-name LSTM on first names, or else a random one of its shape on random strings."""
    weights, vocabulary = folder / "random.safetensors", folder / "vocab.txt"
    if data:
        weights, vocabulary = data / "drug-names" / "lstm.safetensors", data / "drug-names" / "vocab.txt"
        (folder / "lstm.txt").write_bytes((data / "first-names" / "names.txt").read_bytes())
    else:
        shapes = {"out.weight": (27, 128), "out.bias": (27,), "lstm.weight_ih_l0": (512, 27)}
        shapes |= {f"lstm.weight_{name}": (512, 128) for name in ("hh_l0", "ih_l1", "hh_l1")}
        shapes |= {f"lstm.bias_{side}_l{layer}": (512,) for side in ("ih", "hh") for layer in (0, 1)}
        save_file({name: rng.normal(0, 0.1, shape).astype("f") for name, shape in shapes.items()}, weights)
        vocabulary.write_text("\n".join([*string.ascii_lowercase, "<eos>"]))
        _write_random_strings(folder / "lstm.txt", string.ascii_lowercase, rng.integers(3, 10, 32_033), rng)
    importing = ["import", "torch", weights, "--vocab", vocabulary, "--end", "<eos>", "-o", "lstm.yaml"]
    output_of([*RNNWA, *importing], folder)
    script = [TORCH, weights, vocabulary, "lstm.txt"] if installed("torch") else None
    job = f"32,033 {'names' if data else 'random strings'}, an LSTM of 2 × 128"
    yield from _compare(job, folder, "lstm", "Batched PyTorch", script)


def _five_gram(folder: Path, data: Path) -> Row:
    job, model, corpus = (
        "Perplexity of a 5-gram with 39,076 states",
        data / "earnest.arpa",
        data / "earnest.txt",
    )
    output_of([*RNNWA, "import", "arpa", model, "-o", "5gram.yaml"], folder)
    ours = time_command([*RNNWA, "perplexity", "5gram.yaml", corpus], folder)
    if not installed("kenlm"):
        return Row(job, ours)
    return Row(job, ours, "KenLM, from ARPA", time_command([*PYTHON, KENLM, model, corpus]))


def _word_model(
    folder: Path, rng: np.random.Generator, size: int, units: int, words: int, data: Path | None
) -> Iterator[Row]:
    """A tied two-layer LSTM, trained or else random, on sentences of words that are drawn independently."""
    if data:
        weights, vocabulary, source = data / "lstm.safetensors", data / "vocab.txt", data / "test.txt"
    else:
        weights, vocabulary, source = (
            folder / name for name in ("words.safetensors", "vocab.txt", "all.txt")
        )
        shapes: dict[str, tuple[int, ...]] = {"encoder.weight": (size, units), "decoder.bias": (size,)}
        for name in ("ih_l0", "hh_l0", "ih_l1", "hh_l1"):
            shapes |= {f"rnn.weight_{name}": (4 * units, units), f"rnn.bias_{name}": (4 * units,)}
        save_file({name: rng.normal(0, 0.05, shape).astype("f") for name, shape in shapes.items()}, weights)
        source.write_text("".join(f"w{number}\n" for number in range(size - 1)))
        vocabulary.write_text(source.read_text() + "<eos>")
    ends = (1 + rng.gamma(2.5, 7, words).astype(int)).cumsum()
    sentences = np.split(rng.choice(source.read_text().split(), words), ends[ends < words])
    (folder / "words.txt").write_text("".join(" ".join(sentence) + "\n" for sentence in sentences))
    importing = ["import", "torch", weights, "--vocab", vocabulary, "--end", "<eos>", "-o", "words.yaml"]
    output_of([*RNNWA, *importing], folder)
    perplexities: list[float] = []

    def time_perplexity(command: list[str | Path]) -> float:
        return time_call(lambda: perplexities.append(json.loads(output_of(command, folder))["perplexity"]), 1)

    peer = installed("torch")
    peer_seconds = (
        time_perplexity([sys.executable, WORD_PEER, weights, vocabulary, "words.txt"]) if peer else None
    )
    for way, flags in [("", []), (", `--float32`", ["--float32"])]:
        seconds = time_perplexity([*RNNWA, "perplexity", "words.yaml", "words.txt", "--json", *flags])
        np.testing.assert_allclose(perplexities, perplexities[-1], rtol=1e-5)
        job = f"Perplexity of {words:,} words, an LSTM of {size:,} × {units}{way}"
        yield Row(job, seconds, "Batched PyTorch" if peer else "", peer_seconds)


def _long(folder: Path, rng: np.random.Generator) -> Iterator[Row]:
    for name, length in [("long.txt", 10**6), ("shorter.txt", 50_000)]:
        _write_random_strings(folder / name, string.ascii_lowercase[:10], np.array([length]), rng)
    (folder / "a.txt").write_text("a" * 10**5)
    jobs = {
        "a million symbols, 60 dense states": ("dense.yaml", "long.txt"),
        "100,000 symbols, a ReLU network of 5 neurons": (SPECS / "halts.yaml", "a.txt"),
        # The LSTM magnifies rounding errors on so long a random string, which then has no checked weight.
        "50,000 symbols, an LSTM of 2 × 128, `--float32`": ("lstm.yaml", "shorter.txt", "--float32"),
    }
    for name, (spec, strings, *flags) in jobs.items():
        seconds = time_command([*RNNWA, "eval", spec, "--file", strings, *flags], folder, repeats=1)
        yield Row(f"One string of {name}", seconds)
    (folder / "many.txt").write_text("aaab\nab\n" * 5_000_000)
    many = [*RNNWA, "eval", SPECS / "a-star-b.yaml", "--file", "many.txt"]
    yield Row("Ten million lines, 2 states", time_command(many, folder, repeats=1))
