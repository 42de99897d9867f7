"""Timing for the benchmarks. Each module here has `run(data)`, which yields a `Row` for each job."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

RNNWA = [sys.executable, "-c", "from rnnwa.cli.app import main; main()"]
"""The start of a command line that runs rnnwa."""


@dataclass(frozen=True)
class Row:
    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""
    peer_unfinished: bool = False
    """Whether the peer was stopped at `peer_seconds`, so that the ratio is only a lower bound."""


def installed(module: str) -> bool:
    return find_spec(module) is not None


def time_call(function: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time of some calls. One that takes over five seconds is not repeated."""
    times = []
    while len(times) < repeats and sum(times) < 5:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def output_of(command: list[str | Path], folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def time_command(command: list[str | Path], folder: Path | None = None, repeats: int = 3) -> float:
    """The least wall time of a whole command, start-up included."""
    return time_call(lambda: output_of(command, folder), repeats)
