"""Run the benchmarks and print one Markdown table."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Row

SUITES = [
    "scoring",
    "search",
    "network_search",
    "patterns",
    "automaton_mass",
    "network_consistency",
    "simulation",
    "training",
    "algebra",
    "formats",
    "ctc",
    "grammars",
    "mass",
    "outside",
    "commands",
]


def line(row: Row) -> str:
    peer = ["", ""]
    if row.peer_seconds is not None:
        over = "> " if row.peer_unfinished else ""
        peer = [f"{over}{row.peer_seconds:.3g}", f"{over}{row.peer_seconds / row.seconds:,.2f}"]
    return "| " + " | ".join([row.job, f"{row.seconds:.3g}", row.peer, *peer, row.note]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"some of: {', '.join(SUITES)}")
    parser.add_argument(
        "--data", type=Path, help="a folder of real models and corpora; see docs/performance.md"
    )
    arguments = parser.parse_args()
    print("| Job | rnnwa (s) | Peer | Peer (s) | Ratio | Note |\n|---|--:|---|--:|--:|---|")
    for suite in arguments.suites or SUITES:
        for row in import_module(f"benchmarks.{suite}").run(arguments.data and arguments.data.resolve()):
            print(line(row), flush=True)


if __name__ == "__main__":
    main()
