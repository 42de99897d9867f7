"""The likeliest end of a sentence under distilgpt2, beside a best-first search with one call a prefix."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import RNNWA, Row, installed, output_of

MODEL, PREFIX, LEAST_NEW = "distilbert/distilgpt2", "The most important thing in life is", 4


def run(data: Path | None) -> Iterator[Row]:
    if not installed("transformers"):
        return
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder) / "model.yaml"
        if subprocess.run([*RNNWA, "import", "transformers", MODEL, "--end", ".", "-o", spec]).returncode:
            return  # the command has said why the model cannot be loaded
        options = ["--prefix", PREFIX, "--min-new", str(LEAST_NEW), "--timeout", "inf", "--json"]
        seconds, ours = _timed([*RNNWA, "best-string", spec, *options])
    peer_seconds, theirs = _timed(
        [sys.executable, Path(__file__).with_name("outside_peer.py"), MODEL, PREFIX, str(LEAST_NEW)]
    )
    assert (ours["status"], ours["results"][0]["string"]) == ("exhaustive", theirs["string"])
    note = f"{ours['nodes']:,} prefixes, and the peer {theirs['nodes']:,}"
    job = "distilgpt2: the likeliest end of a sentence"
    yield Row(job, seconds, "one call a prefix, from its cache", peer_seconds, note)


def _timed(command: list[str | Path]) -> tuple[float, dict]:
    start = time.perf_counter()
    output = output_of(command)
    return time.perf_counter() - start, json.loads(output)
