"""Files that pynini and hfst write, and ARPA files that kenlm reads, against those peers' own answers."""

import itertools
import json
import math
import random
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from oracles import all_strings, automaton_weight, model_from, random_automaton

import rnnwa


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_hfst(program):
    """hfst and pynini each hold a copy of OpenFst, and hang if they are loaded into one process."""
    if not find_spec("hfst"):
        pytest.skip("hfst is not installed")
    command = [sys.executable, "-c", f"import hfst, json\n{program}"]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout


def openfst_weight(automaton, labels):
    import pywrapfst as fst

    compiler = fst.Compiler(arc_type=automaton.arc_type(), acceptor=True)
    compiler.write("".join(f"{n} {n + 1} {label}\n" for n, label in enumerate(labels)) + f"{len(labels)}\n")
    paths = fst.compose(compiler.compile(), automaton.copy().set_input_symbols(None))
    costs = fst.shortestdistance(paths, reverse=True, delta=1e-12)
    return math.exp(-float(costs[paths.start()])) if costs else 0


@pytest.mark.parametrize("seed", range(24))
def test_what_openfst_prints(seed):
    fst, rng = pytest.importorskip("pywrapfst"), random.Random(seed)
    automaton, table, names = fst.VectorFst("log64"), fst.SymbolTable(), ["<eps>", " ", "0", "é"]
    for name in names:
        table.add_symbol(name)
    automaton.add_states(4)
    automaton.set_start(start := rng.randrange(4))
    automaton.set_final(rng.randrange(4), rng.choice([0, 1.5]))
    for source, label in itertools.product(range(4), range(4)):
        if label or source != start:
            cost = fst.Weight("log64", rng.randint(0 if label else 8, 16) / 4)
            automaton.add_arc(source, fst.Arc(label, label, cost, rng.randrange(4)))
    tables = {"isymbols": table, "osymbols": table} if seed % 2 else {}
    Path("f").write_text(automaton.print(acceptor=seed % 4 < 2, **tables))
    table.write_text("table")
    model = rnnwa.import_att("f", symbols="table", acceptor=seed % 4 < 2, epsilon="<eps>")
    for labels in itertools.product([1, 2, 3], repeat=2):
        weight = float(model.weight([names[label] for label in labels]))
        assert weight == pytest.approx(openfst_weight(automaton, labels), rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_openfst_and_hfst_read_an_export(seed):
    fst = pytest.importorskip("pywrapfst")
    document = random_automaton(random.Random(seed), symbols="01", epsilons=seed % 2, costs=seed > 2)
    model = rnnwa.Model(model_from(document))
    model.export_att("f", symbols="table")
    table = fst.SymbolTable.read_text("table")
    compiler = fst.Compiler(arc_type="log64", isymbols=table, osymbols=table)
    compiler.write(Path("f").read_text())
    automaton = compiler.compile()
    model.export_hfst("h")
    run_hfst("print(hfst.AttReader(open('h')).read(), file=open('back', 'w'), flush=True)")
    returned = rnnwa.import_hfst("back")
    for string in all_strings("01", 2):
        expected = pytest.approx(float(automaton_weight(document, string)), rel=1e-4)
        assert openfst_weight(automaton, list(map(table.find, string))) == expected
        assert float(returned.weight(string, unknown="zero")) == expected


def test_binary_files_are_named():
    pynini = pytest.importorskip("pynini")
    pynini.accep("a").write("automaton")
    with pynini.Far("archive", "w") as archive:
        archive["key"] = pynini.accep("a")
    pynini.SymbolTable().write("symbol table")
    run_hfst(
        "out = hfst.HfstOutputStream(filename='HFST transducer'); out.write(hfst.regex('a')); out.close()"
    )
    for name in ["automaton", "archive", "symbol table", "HFST transducer"]:
        with pytest.raises(rnnwa.InputError, match=f"this is .*{name};"):
            rnnwa.import_att(name)


WRITE_AND_WEIGH = """
basic = hfst.HfstBasicTransducer()
for source, target, label, cost in %r:
    basic.add_transition(source, target, label, label, cost)
basic.set_final_weight(12, 0.5)
with open("f", "w") as text:
    basic.write_att(text)
print(json.dumps(hfst.HfstTransducer(basic).extract_paths(obey_flags=True, filter_flags=True, output="raw")))
"""


@pytest.mark.parametrize("seed", range(12))
def test_what_hfst_writes(seed):
    rng = random.Random(seed)
    flags = [
        f"@{operation}.{feature}.{value}@" for operation in "PNRDU" for feature in "FFG" for value in "AB"
    ]
    flags += ["@R.F@", "@D.F@", "@C.F@"]
    arcs, letters = [], ["0", "1", " "]
    for start, (place, letter) in itertools.product([0, 4, 8], enumerate(letters, 1)):
        arcs.append((start, start + place, rng.choice([*flags, "@_EPSILON_SYMBOL_@"]), rng.randrange(8) / 4))
        arcs.append((start + place, start + 4, letter, 0))
    paths = json.loads(run_hfst(WRITE_AND_WEIGH % arcs))
    costs = {"".join(symbol for symbol, _ in pairs if symbol in letters): cost for cost, pairs in paths}
    model = rnnwa.import_hfst("f")
    for string in map("".join, all_strings(letters, 3)):
        assert -model.weight(string).log == pytest.approx(costs.get(string, math.inf))


@pytest.mark.parametrize("unknown", ["<unk>", "<UNK>", None])
@pytest.mark.parametrize("order", [2, 3, 5])
def test_kenlm_scores(order, unknown):
    kenlm, rng = pytest.importorskip("kenlm"), random.Random(order)
    words = ["a", "b", "c", *filter(None, [unknown])]
    texts = [["<s>", *rng.choices(words, k=rng.randrange(8)), "</s>"] for _ in range(12)]
    heads, lines = ["\\data\\"], []
    for length in range(1, order + 1):
        ngrams = {" ".join(text[at : at + length]) for text in texts for at in range(len(text) - length + 1)}
        heads.append(f"ngram {length}={len(ngrams)}")
        lines += ["", f"\\{length}-grams:"]
        for ngram in sorted(ngrams):
            backoff = f"\t{rng.randint(-8, 0) / 8}" if length < order and not ngram.endswith("</s>") else ""
            lines.append(f"{rng.choice([-99, *range(-8, 0)])}\t{ngram}{backoff}")
    Path("m.arpa").write_text("\n".join([*heads, *lines, "", "\\end\\", ""]))
    corpus = [" ".join(rng.choices([*"abc", "owl", "<unk>", "<UNK>"], k=rng.randrange(9))) for _ in range(50)]
    peer = kenlm.Model("m.arpa")
    scores = [score for text in corpus for score in peer.full_scores(text)]
    known = [log for log, _, is_unknown in scores if not is_unknown]
    result = rnnwa.import_arpa("m.arpa").perplexity(corpus, unknown="<unk>")
    assert result.unknown == len(scores) - len(known)
    assert result.log_weight / math.log(10) == pytest.approx(sum(log for log, _, _ in scores))
    assert math.log10(result.known_perplexity) == pytest.approx(-sum(known) / len(known))
