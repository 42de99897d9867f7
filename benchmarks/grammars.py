"""Grammars as whole commands: sentence weights, best derivations and verdicts.

The treebank grammar and its sentences are in the data folder. The peers are slow, so they get every
`_STRIDE`th sentence in order of length, and their time for those is scaled up to all. genlm-grammar runs in
an environment of its own, with NLTK to read the grammar. Set `GENLM_PYTHON` to that environment's
interpreter; without it the peer is left out.
"""

import json
import math
import os
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import rnnwa
from benchmarks.harness import RNNWA, Row, installed, output_of, time_command

PEER = Path(__file__).with_name("genlm_peer.py")
_STRIDE = 40
_FOR_NLTK = 3
"""NLTK takes minutes on a long sentence, so it gets only the shortest of those, which favours it."""


def run(data: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if data is not None:
            yield from treebank(data / "grammar", folder)
        for nonterminals in (100, 10_000):
            (folder / "random.pcfg").write_text(random_grammar(nonterminals, 100_000))
            rnnwa.import_pcfg(folder / "random.pcfg").save(folder / "random.yaml")
            yield verdict(f"100,000 rules and {nonterminals:,} nonterminals", folder / "random.yaml")


def treebank(source: Path, folder: Path) -> Iterator[Row]:
    grammar, corpus, spec = source / "treebank.pcfg", source / "sentences.txt", folder / "treebank.yaml"
    (model := rnnwa.import_pcfg(grammar)).save(spec)
    sentences = sorted(corpus.read_text().splitlines(), key=lambda line: len(line.split()))
    few = sentences[_STRIDE // 2 :: _STRIDE]
    scale, note = len(sentences) / len(few), f"the peer is timed on {len(few)} sentences, and scaled"

    job, seconds = (
        f"eval, {len(sentences)} treebank sentences",
        time_command([*RNNWA, "eval", spec, "-f", corpus]),
    )
    if python := os.environ.get("GENLM_PYTHON"):
        (folder / "few.txt").write_text("\n".join(few))
        start = time.perf_counter()
        parsing, *logs = map(float, output_of([python, PEER, grammar, folder / "few.txt"]).split())
        whole = time.perf_counter() - start + parsing * (scale - 1)
        gap = abs(model.weights(few).logs() - logs).max()
        yield Row(job, seconds, "genlm-grammar (Earley)", whole, f"{note}; log weights agree to {gap:.0e}")
    else:
        yield Row(job, seconds)

    job, seconds = (
        f"parse, {len(sentences)} treebank sentences",
        time_command([*RNNWA, "parse", spec, "-f", corpus]),
    )
    if installed("nltk"):
        import nltk

        few = few[:_FOR_NLTK]
        parser = nltk.ViterbiParser(nltk.PCFG.fromstring(grammar.read_text()), max_time=None)
        start = time.perf_counter()
        logs = [math.log(next(parser.parse(sentence.split())).prob()) for sentence in few]
        whole = (time.perf_counter() - start) * len(sentences) / len(few)
        gap = max(abs(own.weight.log - log) for own, log in zip(model.parse(few), logs, strict=True) if own)
        note = f"the peer is timed on {len(few)} short sentences, and scaled; log weights agree to {gap:.0e}"
        yield Row(job, seconds, "NLTK (Viterbi)", whole, note, peer_unfinished=True)
    else:
        yield Row(job, seconds)

    yield verdict("the treebank grammar", spec)
    yield Row(
        "best-string, the treebank grammar's top 100",
        time_command([*RNNWA, "best-string", spec, "--top", "100"]),
    )


def verdict(title: str, spec: Path) -> Row:
    start = time.perf_counter()
    result = json.loads(output_of([*RNNWA, "consistency", spec, "--json"]))
    return Row(f"consistency, {title}", time.perf_counter() - start, note=result["verdict"])


def random_grammar(nonterminals: int, rules: int) -> str:
    """Half of the rules are lexical. The others join all nonterminals, and branch so that mass leaks."""
    rng, lines, half = random.Random(0), [], rules // nonterminals // 2
    for left in range(nonterminals):
        words = [f"'w{rng.randrange(5000)}'" for _ in range(half)]
        phrases = [
            " ".join(f"N{rng.randrange(nonterminals)}" for _ in range(rng.randint(1, 3))) for _ in words
        ]
        for rights, total in ((words, 0.4), (phrases, 0.6)):
            odds = [0.01 + rng.random() for _ in rights]
            unit = total / sum(odds)
            lines += [
                f"N{left} -> {right} [{odd * unit:.10f}]" for right, odd in zip(rights, odds, strict=True)
            ]
    return "\n".join(lines)
