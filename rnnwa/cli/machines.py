"""Machines on the command line: the option for their input, and their steps as text."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from rnnwa.cli import output
from rnnwa.recurrent.machines.halting import COUNTER_NEURONS, HALTING_NEURONS, Snapshot
from rnnwa.recurrent.machines.spec import Configuration, CounterConfiguration, Machine, TuringMachine

InputOption = Annotated[
    str | None,
    typer.Option("--input", metavar="TEXT", help="The tape to start on, or counters such as x=3,y=0."),
]

_GROUPS = {"halting": HALTING_NEURONS, "counting": COUNTER_NEURONS}
_OTHER_COLUMNS = 56
"""About the width of a trace without its tape."""


def counters_text(counters: Mapping[str, int]) -> str:
    return " ".join(f"{name}={value}" for name, value in counters.items())


class Trace:
    """Takes the steps of a run. A pipe gets each at once; JSON and tables wait for the last."""

    def __init__(self, machine: Machine, as_json: bool) -> None:
        self._has_tape = isinstance(machine, TuringMachine)
        self._separator = machine.alphabet.separator if isinstance(machine, TuringMachine) else ""
        self._as_json = as_json
        self._room = max(10, output.console().width - _OTHER_COLUMNS) if output.on_terminal() else None
        self._rows: list[list[Any]] = []
        self.records: list[dict[str, Any]] = []

    def __call__(self, snapshot: Snapshot) -> None:
        configuration = snapshot.configuration()
        before = {"step": snapshot.steps, "state": configuration.state}
        after = snapshot.signals() | {"end_probability": snapshot.end_probability()}
        if self._as_json:
            self.records.append(before | self._fields(configuration) | after)
            return
        row = [*before.values(), self._text(configuration)]
        if output.on_terminal():
            groups = [" ".join(str(after[name]) for name in names) for names in _GROUPS.values()]
            self._rows.append([*row, *groups, snapshot.end_probability().text(3)])
        else:
            output.print_table([], [[*row, *after.values()]])

    def print_table(self) -> None:
        if self._rows:
            contents = "tape" if self._has_tape else "counters"
            output.print_table(["step", "state", contents, *_GROUPS, "p($)"], self._rows)
            key = "; ".join(f"{group}: {' '.join(names)}" for group, names in _GROUPS.items())
            output.console().print(f"Neurons for {key}\n", style="dim")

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
        left, right = configuration.left, configuration.right
        if self._room is not None:
            left = _nearest(left, max(self._room // 2, self._room - len(right)))
            right = _nearest(right, self._room - len(left))
        return self._separator.join([*reversed(left), f"[{configuration.symbol}]", *right])


def _nearest(cells: tuple[str, ...], count: int) -> tuple[str, ...]:
    return cells if len(cells) <= count else (*cells[: count - 1], "…")
