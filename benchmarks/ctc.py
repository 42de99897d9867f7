"""The proved best transcripts of CTC matrices, against beam decoders. It needs the data folder."""

import json
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import RNNWA, Row, installed, output_of, time_call

_UTTERANCES, _LONG_FRAMES = 300, 30_000
_NOISE = 0.5
"""The standard deviation that is added to each logit, so that no two utterances are alike."""
_PEERS = {"pyctcdecode": "pyctcdecode, default beam", "fast_ctc_decode": "fast-ctc-decode, beam 100"}


def _perturbed(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    logits = logits + rng.normal(scale=_NOISE, size=logits.shape)
    return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)


def _timed(command: list[str | Path], repeats: int = 1) -> tuple[float, list[str]]:
    outputs: list[str] = []
    return time_call(lambda: outputs.append(output_of(command)), repeats), outputs[0].splitlines()


def _decode(files: list[Path], vocabulary: Path, *options: str) -> tuple[float, list[str], str]:
    """The time of the whole pipe, the transcripts, and how many are proved."""
    read = [
        *RNNWA,
        "import",
        "ctc",
        *map(str, files),
        "--vocab",
        str(vocabulary),
        "--blank=<pad>",
        "--space=|",
    ]
    pipe = f"{shlex.join(read)} | {shlex.join([*RNNWA, 'best-string', '--json', *options])}"
    seconds, lines = _timed(["sh", "-c", pipe])
    answers = list(map(json.loads, lines))
    proved = sum(answer["status"] == "proved" for answer in answers)
    return seconds, [answer["results"][0]["string"] for answer in answers], f"{proved} of {len(files)} proved"


def run(data: Path | None) -> Iterator[Row]:
    if data is None:
        return
    originals, vocabulary = sorted((data / "ctc").glob("*.npy")), data / "ctc" / "vocab.json"
    arrays, rng = list(map(np.load, originals)), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name, f"{number}.npy") for number in range(_UTTERANCES)]
        for number, file in enumerate(files):
            np.save(file, _perturbed(arrays[number % len(arrays)], rng))
        seconds, best, proved = _decode(files, vocabulary)
        job = f"CTC: best transcripts of {_UTTERANCES} utterances"
        peers = list(filter(installed, _PEERS))
        for peer in peers:
            time, guesses = _timed([sys.executable, "-m", "benchmarks.ctc_peer", peer, vocabulary, *files])
            wrong = sum(guess.split() != text.split() for guess, text in zip(guesses, best, strict=True))
            yield Row(job, seconds, _PEERS[peer], time, f"{proved}; the peer gets {wrong} wrong")
        if not peers:
            yield Row(job, seconds, note=proved)

        np.save(files[0], _perturbed(np.resize(np.vstack(arrays), (_LONG_FRAMES, arrays[0].shape[1])), rng))
        seconds, _, proved = _decode(files[:1], vocabulary)
        yield Row(f"CTC: one utterance of {_LONG_FRAMES:,} frames", seconds, note=proved)

        words = str(Path(name, "words.yaml"))
        output_of([*RNNWA, "import", "arpa", data / "earnest" / "earnest.arpa", "-o", words])
        seconds, _, proved = _decode(originals, vocabulary, "--times", words, "--scale=0.5", "--bonus=1.5")
        yield Row(f"CTC: {len(originals)} utterances times a 5-gram model", seconds, note=proved)
