"""Many prompts and long lists on trained networks, as whole commands beside batched PyTorch."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import rnnwa
from benchmarks.harness import RNNWA, Row, installed, time_command

PEER = [sys.executable, Path(__file__).with_name("batched_search.py")]


def run(data: Path | None) -> Iterator[Row]:
    if not data:
        return
    words, names = data / "word-lstm", data / "drug-names"
    prompts = [f"--file={words / 'prompts.txt'}", "--min-new=2"]
    yield from beside_pytorch("100 prompts on the word LSTM", words, prompts, ["prompts", words])
    for top in (100_000, 1_000_000):
        job = f"Top {top:,} of the drug-name LSTM"
        yield from beside_pytorch(job, names, [f"--top={top}"], ["top", names, str(top)])


def beside_pytorch(job: str, folder: Path, options: list[str], arguments: list[str | Path]) -> Iterator[Row]:
    peer_seconds = time_command([*PEER, *arguments]) if installed("torch") else None
    with tempfile.TemporaryDirectory() as name:
        spec = Path(name) / "model.yaml"
        rnnwa.import_torch(folder / "lstm.safetensors", vocab=folder / "vocab.txt", end="<eos>").save(spec)
        ours = [*RNNWA, "best-string", spec, *options, "--check", "--timeout=600"]
        for extra, note in [([], "proved"), (["--float32"], "exhaustive, with --float32")]:
            yield Row(job, time_command([*ours, *extra]), "batched PyTorch", peer_seconds, note)
