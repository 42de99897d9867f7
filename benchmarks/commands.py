"""Every command, and the same job in Python, on seeded random inputs of one size and of ten times that size.

The peer is the Python API in this process, so the difference is the cost of starting up and of printing.
Growth is the Python API's time on the large input over its time on the small one. The network grows
with the corpus, so scoring may take up to 100 times as long. `import transformers` needs a download, and is
left to the suite `outside`.
"""

import json
import shlex
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import rnnwa
from benchmarks.formats import write_formats
from benchmarks.harness import RNNWA, Row, time_call, time_command
from rnnwa import load

LETTERS = list("abcdefghijkl")


def lines(file: str) -> list[str]:
    return Path(file).read_text().splitlines()


JOBS: dict[str, Callable[[], object]] = {
    "example geometric": lambda: rnnwa.example("geometric"),
    "show sparse.yaml": lambda: rnnwa.describe("sparse.yaml"),
    "eval sparse.yaml -f words.txt": lambda: load("sparse.yaml").weights(lines("words.txt")),
    "eval lstm.yaml -f words.txt": lambda: load("lstm.yaml").weights(lines("words.txt")),
    "perplexity lstm.yaml words.txt": lambda: load("lstm.yaml").perplexity("words.txt"),
    "next sparse.yaml ab": lambda: load("sparse.yaml").next_symbols("ab"),
    "sample sparse.yaml -n 10000": lambda: load("sparse.yaml").sample(10_000),
    "sample lstm.yaml -n 10000": lambda: load("lstm.yaml").sample(10_000),
    "sample lstm.yaml -n 100 --match .*ab --seed 0": lambda: load("lstm.yaml").sample(
        100, match=".*ab", seed=0
    ),
    "best-string sparse.yaml --top 100": lambda: load("sparse.yaml").best_strings(100),
    "best-string lstm.yaml --top 100": lambda: load("lstm.yaml").best_strings(100),
    "mass sparse.yaml --match a.*": lambda: load("sparse.yaml").mass(match="a.*"),
    "mass lstm.yaml --max-len 3": lambda: load("lstm.yaml").mass(max_len=3),
    "rank sparse.yaml abc": lambda: load("sparse.yaml").rank(["abc"]),
    "consistency sparse.yaml": lambda: load("sparse.yaml").consistency(),
    "consistency grammar.yaml": lambda: load("grammar.yaml").consistency(),
    "verify sparse.yaml proof.json": lambda: load("sparse.yaml").verify("proof.json"),
    "parse grammar.yaml -f few.txt": lambda: load("grammar.yaml").parse(lines("few.txt")),
    "equiv sparse.yaml other.yaml": lambda: load("sparse.yaml").equivalent(load("other.yaml")),
    "distance short.yaml shorter.yaml": lambda: load("short.yaml").distance(load("shorter.yaml")),
    "intersect sparse.yaml tiny.yaml": lambda: load("sparse.yaml").intersect(load("tiny.yaml")).save("out"),
    "minimize sparse.yaml": lambda: load("sparse.yaml").minimize().save("out"),
    "normalize --round sparse.yaml": lambda: load("sparse.yaml").normalize(rounded=True).save("out"),
    "normalize short.yaml": lambda: load("short.yaml").normalize().save("out"),
    "extract words.txt --states 10": lambda: rnnwa.extract("words.txt", 10).model.save("out"),
    "extract lstm.yaml --states 10": lambda: load("lstm.yaml").extract(10).model.save("out"),
    "train words.txt --epochs 1": lambda: rnnwa.train("words.txt", epochs=1).model.save("out"),
    "net fit table.csv --epochs 3": lambda: rnnwa.fit("table.csv", epochs=3).model.save("out"),
    "net predict net.yaml table.csv": lambda: rnnwa.load_network("net.yaml").predict("table.csv"),
    "net activations": rnnwa.activations,
    "simulate machine.txt --max-steps 10000": lambda: rnnwa.simulate("machine.txt", max_steps=10_000),
    "compile machine.txt": lambda: rnnwa.compile_machine("machine.txt").save("out"),
    "compile formula.cnf": lambda: rnnwa.compile_formula("formula.cnf").model.save("out"),
    "import att att": lambda: rnnwa.import_att("att").save("out"),
    "import hfst hfst": lambda: rnnwa.import_hfst("hfst").save("out"),
    "import k2 k2": lambda: rnnwa.import_k2("k2").save("out"),
    "import kaldi kaldi": lambda: rnnwa.save_all(rnnwa.import_kaldi("kaldi"), "out"),
    "import arpa arpa": lambda: rnnwa.import_arpa("arpa").save("out"),
    "import pautomac pautomac": lambda: rnnwa.import_pautomac("pautomac").save("out"),
    "import pcfg pcfg": lambda: rnnwa.import_pcfg("pcfg").save("out"),
    "import ctc ctc.npy --vocab vocab --blank $": lambda: rnnwa.save_all(
        rnnwa.import_ctc("ctc.npy", vocab="vocab", blank="$"), "out"
    ),
    "import torch torch --vocab vocab --end $": lambda: rnnwa.import_torch(
        "torch", vocab="vocab", end="$"
    ).save("out"),
    "export att sparse.yaml": lambda: load("sparse.yaml").export_att("out"),
    "export hfst sparse.yaml": lambda: load("sparse.yaml").export_hfst("out"),
    "export pautomac sparse.yaml": lambda: load("sparse.yaml").export_pautomac("out"),
    "export pcfg grammar.yaml": lambda: load("grammar.yaml").export_pcfg("out"),
    "export torch lstm.yaml -o out": lambda: load("lstm.yaml").export_torch("out"),
    "export dot sparse.yaml": lambda: load("sparse.yaml").export_dot("out"),
}
"""Each command line, with the same job in Python. They run in a folder that `write_inputs` has filled."""


def run(data: Path | None) -> Iterator[Row]:
    with TemporaryDirectory() as small, TemporaryDirectory() as large:
        for folder, scale in ((small, 1), (large, 10)):
            with chdir(folder):
                write_inputs(scale)
        for line in JOBS:
            (small_command, small_python), (command, python) = _times(line, small, 2), _times(line, large, 1)
            note = (
                f"at a tenth of the size {small_command:.2f} and {small_python:.2g}; "
                f"growth {python / small_python:.1f}"
            )
            yield Row(f"`{line}`", command, "Python API", python, note)


def _times(line: str, folder: str, calls: int) -> tuple[float, float]:
    """A job's first call in Python loads its modules, so the small input gets two."""
    with chdir(folder):
        return time_command([*RNNWA, *shlex.split(line)], repeats=1), time_call(JOBS[line], calls)


def write_inputs(scale: int) -> None:
    """Fill the current folder with inputs whose sizes are in proportion to `scale`."""
    rng = np.random.default_rng(scale)
    _write_automaton("sparse.yaml", rng, 500 * scale)
    _write_automaton("other.yaml", rng, 500 * scale)
    _write_automaton("tiny.yaml", rng, 3, arcs=12)
    _write_automaton("short.yaml", rng, 500 * scale, layers=5)
    _write_automaton("shorter.yaml", rng, 500 * scale, layers=4)
    load("sparse.yaml").consistency(certificate="proof.json")

    words = [sample.string for sample in load("sparse.yaml").sample(3000 * scale, seed=0)]
    Path("words.txt").write_text("\n".join(words))
    Path("few.txt").write_text("\n".join([word for word in words if 0 < len(word) < 10][:50]))
    lstm = rnnwa.train([*words[:2000], *LETTERS], hidden=round(40 * scale**0.5), epochs=1).model
    lstm.save("lstm.yaml")
    lstm.export_torch("torch", vocab="vocab")
    np.save("ctc.npy", rng.normal(size=(3000 * scale, len(LETTERS) + 1)))

    features = rng.normal(size=(2000 * scale, 30))
    np.savetxt("table.csv", np.column_stack([features, features[:, :4].argmax(axis=1)]), "%.5g", ",")
    rnnwa.fit("table.csv", epochs=0).model.save("net.yaml")

    _write_grammar(rng, 30 * scale)
    _write_machine(rng, round(8 * scale**0.5))
    variables = round(50 * scale**0.5)  # the network has a weight for each pair of neurons
    literals = rng.integers(1, variables + 1, (4 * variables, 3)) * rng.choice([-1, 1], (4 * variables, 3))
    clauses = "".join(f"{a} {b} {c} 0\n" for a, b, c in literals)
    Path("formula.cnf").write_text(f"p cnf {variables} {4 * variables}\n{clauses}")
    write_formats(Path(), 10_000 * scale)


def _write_automaton(file: str, rng: np.random.Generator, size: int, arcs: int = 4, layers: int = 0) -> None:
    """A nondeterministic automaton of mass below 1. With `layers`, each arc leads to the next layer."""
    width = size // max(layers, 1)
    sources = np.arange(size - width if layers else size).repeat(arcs)
    targets = rng.integers(width, size=len(sources)) + (sources // width + 1) * width * bool(layers)
    symbols, weights = rng.choice(LETTERS, len(sources)), rng.uniform(0.5, 1.1, len(sources)) / arcs
    columns = sources.tolist(), symbols.tolist(), targets.tolist(), weights.round(6).tolist()
    spec = {
        "kind": "wfa",
        "alphabet": LETTERS,
        "initial": dict.fromkeys(range(min(size, 50)), 0.02),
        "arcs": list(zip(*columns, strict=True)),
        "final": dict(enumerate(rng.uniform(0.05, 0.2, size).round(6).tolist())),
    }
    rnnwa.loads(json.dumps(spec)).save(file)


def _write_grammar(rng: np.random.Generator, size: int) -> None:
    rules = []
    for left in range(size):
        rules += [
            f"N{left} -> N{a} N{b} [{rng.uniform(0, 0.04):.6f}]" for a, b in rng.integers(size, size=(20, 2))
        ]
        rules += [f"N{left} -> '{letter}' [{rng.uniform(0, 0.08):.6f}]" for letter in LETTERS]
    Path("pcfg").write_text("\n".join(rules))
    rnnwa.import_pcfg("pcfg").save("grammar.yaml")


def _write_machine(rng: np.random.Generator, size: int) -> None:
    """A Turing machine with no halting rule."""
    states = [chr(ord("A") + state) for state in range(size)]
    rows = (
        "".join(f"{rng.integers(2)}{rng.choice(['L', 'R'])}{rng.choice(states)}" for _ in "01")
        for _ in states
    )
    Path("machine.txt").write_text("_".join(rows))
