"""The share of ReLU networks that `consistency` decides, by width. There is no peer to compare with."""

import random
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median

import numpy as np

import rnnwa
from benchmarks.harness import Row
from rnnwa.alphabet import Alphabet
from rnnwa.api.training import train
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.numeric.numbers import Numbers
from rnnwa.recurrent.consistency.portfolio import decide
from rnnwa.recurrent.model import Network
from rnnwa.spec.records import Layer, NetworkSpec

WIDTHS = (4, 8, 16, 32, 64)
RADII = (0.5, 0.9, 1.3, 1.7, 2.1)
SECONDS = 5.0
"""For each generated network, so that the whole benchmark is short."""


def run(data: Path | None) -> Iterator[Row]:
    for width in WIDTHS:
        networks = (random_network(width, symbols, radius) for symbols in ("a", "ab") for radius in RADII)
        yield share_decided(f"random ReLU networks of {width} neurons", networks, SECONDS)
    for width in WIDTHS[1:]:
        networks = (trained_network(width, corpus) for corpus in corpora())
        yield share_decided(f"trained ReLU networks of {width} neurons", networks, SECONDS)
    if data and (paths := sorted(data.glob("relu-networks/*.yaml"))):
        yield share_decided(
            "ReLU networks in the data folder", (rnnwa.load(path).core for path in paths), DEFAULT_SECONDS
        )


def share_decided(job: str, networks: Iterable[Network], seconds: float) -> Row:
    """The time in the row is the median over the networks that were decided."""
    verdicts, methods, times = Counter[str](), Counter[str](), []
    for network in networks:
        start = time.perf_counter()
        result = decide(network, Budget(seconds))
        verdicts[result.verdict] += 1
        if result.verdict != "unknown":
            methods[result.method] += 1
            times.append(time.perf_counter() - start)
    note = (
        f"{len(times)} of {verdicts.total()} decided within {seconds:g} s, {verdicts['inconsistent']} "
        f"inconsistent; slowest {max(times, default=0):.2g} s; "
    ) + ", ".join(f"{method} {count}" for method, count in methods.most_common())
    return Row(f"consistency of {job}", median(times or [seconds]), note=note)


def random_network(width: int, symbols: str, radius: float) -> Network:
    """Gaussian weights in single precision, scaled to a spectral radius."""
    rng = np.random.default_rng([width, len(symbols), round(10 * radius)])
    weights = rng.normal(size=(width, width))
    weights *= radius / np.abs(np.linalg.eigvals(weights)).max()
    inputs = rng.normal(size=(width, len(symbols) + 1))
    prediction = rng.normal(size=(len(symbols) + 1, width)) / width**0.5
    weights, inputs, prediction = (
        Numbers(array.astype(np.float32)) for array in (weights, inputs, prediction)
    )
    layer = Layer("plain", weights, inputs, *[Numbers.zeros(width)] * 3)
    return Network(NetworkSpec(Alphabet.of(symbols), (layer,), prediction, Numbers.zeros(len(symbols) + 1)))


def trained_network(width: int, corpus: list[str]) -> Network:
    return train(corpus, cell="relu", hidden=width, epochs=15, seed=width, verdict_timeout=0).model.core


def corpora() -> Iterator[list[str]]:
    """Counting, nested brackets, and made-up words."""
    rng = random.Random(0)

    def brackets(depth: int = 0) -> str:
        if depth > 8 or rng.random() < 0.55:
            return ""
        opening, closing = rng.choice(["()", "[]"])
        return opening + brackets(depth + 1) + closing + brackets(depth)

    def word() -> str:
        onsets, vowels, codas = ["b", "st", "tr", "m", "k", "l"], "aeiou", ["", "", "n", "r", "s"]
        return "".join(rng.choice(part) for _ in range(rng.randint(1, 3)) for part in (onsets, vowels, codas))

    yield ["a" * count + "b" * count for count in rng.choices(range(1, 13), k=1000)]
    yield [brackets() for _ in range(1000)]
    yield [word() for _ in range(1000)]
