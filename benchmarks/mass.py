"""The mass of a pattern and the rank of a string, beside one PyTorch call a prefix.

Run as a script, this module is the peer.
"""

import heapq
import itertools
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import RNNWA, Row, installed, output_of, time_command

GAP = 0.01
JOBS = [
    ("Mass of `[a-z]{3}` in the drug-name LSTM, to 12 digits", "drugs", "mass", "--match=[a-z]{3}"),
    ("Ranks 1, 810 and 10,000 in the drug-name LSTM", "drugs", "rank", "demadex", "humira", "monovisc"),
    (
        "100 samples of the drug-name LSTM given `.*mab`",
        "drugs",
        "sample",
        "--match=.*mab",
        "-n100",
        "--seed=0",
    ),
    ("Mass of the sentences with one word in the 5-gram", "5-gram", "mass", "--match=(.* )?CUCUMBER( .*)?"),
]


def run(data: Path | None) -> Iterator[Row]:
    if data is None:
        return
    import rnnwa

    with tempfile.TemporaryDirectory() as name:
        folder, drugs = Path(name), data / "drug-names"
        model = rnnwa.import_torch(drugs / "lstm.safetensors", vocab=drugs / "vocab.txt", end="<eos>")
        model.save(folder / "drugs.yaml")
        rnnwa.import_arpa(data / "earnest" / "earnest.arpa").save(folder / "5-gram.yaml")
        yield endless_pattern(drugs, folder / "drugs.yaml")
        for job, spec, command, *options in JOBS:
            yield Row(job, time_command([*RNNWA, command, folder / f"{spec}.yaml", *options], repeats=1))


def endless_pattern(folder: Path, spec: Path) -> Row:
    start = time.perf_counter()
    options = ["--match=.*x.*", f"--gap={GAP}", "--samples=0", "--timeout=inf", "--json"]
    result = json.loads(output_of([*RNNWA, "mass", spec, *options]))
    seconds, job = time.perf_counter() - start, f"Mass of `.*x.*` in the drug-name LSTM, to a gap of {GAP}"
    note = f"proved {result['lower']:.4f} to {result['upper']:.4f}"
    if not installed("torch"):
        return Row(job, seconds, note=note)
    peer = time_command([sys.executable, "-m", "benchmarks.mass", folder, str(GAP)], repeats=1)
    return Row(job, seconds, "PyTorch, a call a prefix", peer, f"{note}; the peer proves nothing")


def best_first_mass(folder: Path, letter: str, gap: float) -> tuple[float, float, int]:
    """Bounds on the mass of the strings with a letter, from expanding the heaviest open prefix in turn."""
    import torch
    from safetensors.torch import load_file

    tensors, tokens = load_file(folder / "lstm.safetensors"), (folder / "vocab.txt").read_text().split()
    end, units, wanted = len(tokens) - 1, tensors["lin.weight"].shape[1], tokens.index(letter)
    lstm, output = torch.nn.LSTM(end + 1, units, 2), torch.nn.Linear(units, end + 1)
    torch.nn.ModuleDict({"lstm": lstm, "lin": output}).load_state_dict(tensors)
    one_hot, order = torch.eye(end + 1)[:, None, None], itertools.count()
    queue, lower, open_mass, calls = [(-1.0, next(order), end, None)], 0.0, 1.0, 0
    with torch.inference_mode():
        while open_mass > gap:
            negative, _, symbol, memory = heapq.heappop(queue)
            outputs, memory = lstm(one_hot[symbol], memory)
            masses = (torch.softmax(output(outputs[0, 0]), 0) * -negative).tolist()
            lower, open_mass, calls = (
                lower + masses[wanted],
                open_mass - masses[wanted] - masses[end],
                calls + 1,
            )
            for child, mass in enumerate(masses[:end]):
                if child != wanted and mass > gap * 1e-7:  # a lighter one is never reached
                    heapq.heappush(queue, (-mass, next(order), child, memory))
    return lower, lower + open_mass, calls


if __name__ == "__main__":
    print(*best_first_mass(Path(sys.argv[1]), "x", float(sys.argv[2])))
