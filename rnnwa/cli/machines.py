"""Machines on the command line: the option for their input, and their steps as text."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from rnnwa.cli import output
from rnnwa.models.machines import Configuration, CounterConfiguration
from rnnwa.reductions.halting import COUNTER_NEURONS, HALTING_NEURONS
from rnnwa.reductions.simulation import Snapshot
from rnnwa.spec.machines import Machine, TuringMachine

InputOption = Annotated[
    str | None,
    typer.Option("--input", metavar="TEXT", help="The tape to start on, or counters such as x=3,y=0."),
]

_TAPE_CHARACTERS = 240
_OTHER_COLUMNS = 62
"""About the width of a trace without its tape."""


def counters_text(counters: Mapping[str, int]) -> str:
    return ",".join(f"{name}={value}" for name, value in counters.items())


def abbreviated(tape: str) -> str:
    """The two ends of a tape that would fill a terminal."""
    half = _TAPE_CHARACTERS // 2
    return tape if len(tape) <= _TAPE_CHARACTERS else f"{tape[:half]} … {tape[-half:]} (--json gives it all)"


class Trace:
    """Takes the steps of a run. A pipe gets each at once; JSON and tables wait for the last."""

    def __init__(self, machine: Machine, as_json: bool) -> None:
        self._has_tape = isinstance(machine, TuringMachine)
        self._separator = machine.alphabet.separator if isinstance(machine, TuringMachine) else ""
        self._as_json = as_json
        self._reach = max(4, (output.console().width - _OTHER_COLUMNS) // 2) if output.on_terminal() else None
        self._rows: list[list[Any]] = []
        self.records: list[dict[str, Any]] = []

    def __call__(self, snapshot: Snapshot) -> None:
        configuration = snapshot.configuration()
        before = {"step": snapshot.steps, "state": configuration.state}
        after = snapshot.signals() | {"end_probability": snapshot.end_probability()}
        if self._as_json:
            self.records.append(before | self._fields(configuration) | after)
            return
        row = [*before.values(), self._text(configuration), *after.values()]
        if output.on_terminal():
            self._rows.append([*row[:-1], snapshot.end_probability().text(3)])
        else:
            output.print_table([], [row])

    def print_table(self) -> None:
        if self._rows:
            halting = [name.replace("_", "\n") for name in HALTING_NEURONS]
            contents = "tape" if self._has_tape else "counters"
            output.print_table(["step", "state", contents, *halting, *COUNTER_NEURONS, "p($)"], self._rows)
            print()

    def _fields(self, configuration: Configuration) -> dict[str, Any]:
        if isinstance(configuration, CounterConfiguration):
            return {"counters": configuration.counters}
        return {
            "head": configuration.head,
            "left": self._separator.join(reversed(configuration.left)),
            "symbol": configuration.symbol,
            "right": self._separator.join(configuration.right),
        }

    def _text(self, configuration: Configuration) -> str:
        """The counters, or the tape with the head's cell in brackets."""
        if isinstance(configuration, CounterConfiguration):
            return counters_text(configuration.counters)
        left, right = self._within_reach(configuration.left), self._within_reach(configuration.right)
        return self._separator.join([*reversed(left), f"[{configuration.symbol}]", *right])

    def _within_reach(self, cells: Sequence[str]) -> Sequence[str]:
        if self._reach is None or len(cells) <= self._reach:
            return cells
        return [*cells[: self._reach - 1], "…"]
