"""Each reader at a usual size and at ten times that, and the real models if they are at hand.

Ten times the size takes more than ten times as long, in OpenFst too. The small file fits the cache and reuses
the memory of its last run, where the large one waits for memory and for fresh pages.
"""

import random
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import yaml

from benchmarks.harness import RNNWA, Row, installed, time_call, time_command
from rnnwa.formats.arpa import read_arpa
from rnnwa.formats.att import AttOptions, read_att
from rnnwa.formats.pautomac import read_pautomac
from rnnwa.spec.reading import read_spec
from rnnwa.spec.writing import write_spec

USUAL_ARCS = 40_000


def write_formats(folder: Path, count: int) -> None:
    """One random automaton in each format, with four arcs a state and half as many symbols as states."""
    rng, states = random.Random(0), count // 4
    arcs = [
        (arc // 4, arc % (states // 2), rng.randrange(states), f"{rng.random():.9f}") for arc in range(count)
    ]

    def lines(form: str) -> str:
        return "".join(form.format(*arc) + "\n" for arc in arcs)

    unigrams = "".join(f"-5 {word} -0.5\n" for word in [*range(states), "</s>"])
    texts = {
        "inline.yaml": "kind: wfa\ninitial: {0: 1}\nfinal: {0: 1}\narcs:\n" + lines("- [{0}, {1}, {2}, {3}]"),
        "att": lines("{0} {2} w{1} {3}") + "0\n",
        "hfst": lines("{0}\t{2}\tw{1}\tw{1}\t{3}") + "0\n",
        "k2": lines("{0} {2} 1{1} -{3}") + f"{states - 1} {states} -1 0.0\n{states}\n",
        "kaldi": "".join(_lattice(rng, f"u{key}") for key in range(count // 300)),
        "pautomac": "I:\n(0) 1\nF:\n(0) 0.5\nS:\n"
        + lines("({0},{1}) {3}")
        + "T:\n"
        + lines("({0},{1},{2}) 1"),
        "arpa": f"\\data\\\nngram 1={states + 1}\nngram 2={count}\n\\1-grams:\n{unigrams}\\2-grams:\n"
        + lines("-{3} {0} {1}")
        + "\\end\\\n",
    }
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text)
    write_spec(read_att(folder / "att", AttOptions()), folder / "stored.yaml")


def _lattice(rng: random.Random, key: str) -> str:
    """An entry of a Kaldi archive, with 300 arcs."""

    def arc(state: int) -> str:
        costs = f"{9 * rng.random():.5f},{90 * rng.random():.4f}"
        return f"{state} {state + 1} {rng.randrange(1, 900)} {costs},4_5_5\n"

    return f"{key}\n{''.join(arc(number // 3) for number in range(300))}100\n\n"


def _compile_with_openfst(path: Path) -> None:
    """The time includes collecting the symbol table, which rnnwa does too."""
    import pywrapfst

    text, table = path.read_text(), pywrapfst.SymbolTable()
    for label in dict.fromkeys(["<eps>", *(line.split()[2] for line in text.splitlines()[:-1])]):
        table.add_symbol(label)
    compiler = pywrapfst.Compiler(arc_type="log64", acceptor=True, isymbols=table)
    compiler.write(text)
    compiler.compile()


def run(data: Path | None) -> Iterator[Row]:
    readers = {
        "inline.yaml": ("an inline spec", read_spec),
        "stored.yaml": ("a spec with an array file", read_spec),
        "att": ("OpenFst text", partial(read_att, options=AttOptions())),
        "arpa": ("an ARPA file", read_arpa),
        "pautomac": ("a PAutomaC model", read_pautomac),
    }
    with tempfile.TemporaryDirectory() as name:
        usual, large = Path(name, "usual"), Path(name, "large")
        write_formats(usual, USUAL_ARCS)
        write_formats(large, 10 * USUAL_ARCS)
        for file, (title, read) in readers.items():
            seconds = time_call(partial(read, usual / file))
            longer = time_call(partial(read, large / file), repeats=2)
            job, note = (
                f"read {title}, {USUAL_ARCS:,} arcs",
                f"ten times the size takes {longer / seconds:.0f}x",
            )
            if file == "inline.yaml":
                peer = time_call(partial(yaml.load, (usual / file).read_text(), yaml.CSafeLoader))
                yield Row(job, seconds, "PyYAML's C loader", peer, note)
            elif file == "att" and installed("pywrapfst"):
                peer, longer = (time_call(partial(_compile_with_openfst, at / file)) for at in (usual, large))
                yield Row(job, seconds, "OpenFst", peer, f"{note}, and {longer / peer:.0f}x in OpenFst")
            else:
                yield Row(job, seconds, note=note)
        if data is not None and installed("kenlm"):
            import kenlm

            model, quiet = data / "earnest" / "earnest.arpa", kenlm.Config()
            quiet.show_progress = False
            peer = time_call(partial(kenlm.Model, str(model), quiet))
            yield Row("read a 5-gram's ARPA file", time_call(partial(read_arpa, model)), "KenLM", peer)
        if data is not None:
            command = [
                *RNNWA,
                "import",
                "arpa",
                data / "earnest" / "earnest.arpa",
                "-o",
                Path(name, "lm.yaml"),
            ]
            yield Row("import arpa, a 5-gram of 39,076 states", time_command(command), note="whole command")
