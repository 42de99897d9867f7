"""The trace that `simulate --trace` prints."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import rnnwa
from rnnwa import CounterConfiguration, Snapshot, TapeConfiguration, TuringMachine
from rnnwa.cli import output

_NEURONS = (*rnnwa.HALTING_NEURONS, *rnnwa.COUNTER_NEURONS)
_FEWEST_CELLS = 9
"""A trace shows this much of the tape, however narrow the terminal is."""


def counters_text(counters: Mapping[str, int]) -> str:
    return " ".join(f"{name}={value}" for name, value in counters.items())


class Trace:
    """Takes the steps of a run. A pipe gets each at once; JSON and tables wait for the last."""

    def __init__(self, machine: TuringMachine | rnnwa.CounterMachine, as_json: bool) -> None:
        contents = "tape" if isinstance(machine, TuringMachine) else "counters"
        self._columns = ["step", "state", contents, *_NEURONS, "p($)"]
        self._separator = machine.alphabet.separator if isinstance(machine, TuringMachine) else ""
        self._as_json = as_json
        self._width = output.console().width if output.on_terminal() else 0
        self._rows: list[list[str]] = []
        self._configurations: list[TapeConfiguration | CounterConfiguration] = []
        self.records: list[dict[str, Any]] = []

    def __call__(self, snapshot: Snapshot) -> None:
        configuration = snapshot.configuration()
        before = {"step": snapshot.steps, "state": configuration.state}
        after = snapshot.signals() | {"end_probability": snapshot.end_probability()}
        if self._as_json:
            self.records.append(before | self._fields(configuration) | after)
            return
        if output.on_terminal():
            row = [*before.values(), "", *snapshot.signals().values(), snapshot.end_probability().text(3)]
            self._rows.append(list(map(output.cell, row)))
            self._configurations.append(_near_head(configuration, 2 * self._width))
            return
        if not snapshot.steps:
            output.print_note(f"The columns are {', '.join(self._columns)}.", "dim")
        output.print_table([], [[*before.values(), self._text(configuration), *after.values()]])

    def print_table(self) -> None:
        """Print the steps for a terminal. The tape gets the width that the other columns leave."""
        if not self._rows:
            return
        from rich.cells import cell_len, set_cell_size

        upper, _, lower = zip(*(name.rpartition("_") for name in self._columns), strict=True)
        lines = [[f"{start}_" if start else "" for start in upper], list(lower), *self._rows]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        room = self._width - sum(widths) + widths[2] - 2 * (len(widths) - 1)
        for row, configuration in zip(self._rows, self._configurations, strict=True):
            cells = max(room - 2, _FEWEST_CELLS)  # the brackets take two characters
            while cell_len(text := output.cell(self._text(_near_head(configuration, cells)))) > room:
                if (cells := cells - 1) < _FEWEST_CELLS or isinstance(configuration, CounterConfiguration):
                    break
            row[2], widths[2] = text, max(widths[2], cell_len(text))
        gap = "  " if widths[2] <= room else " "
        texts = [gap.join(map(set_cell_size, line, widths)).rstrip() for line in lines]
        output.console().print("\n".join(texts[:2]), style="bold", soft_wrap=True)
        output.write_lines([*texts[2:], ""])

    def _fields(self, configuration: TapeConfiguration | CounterConfiguration) -> dict[str, Any]:
        if isinstance(configuration, CounterConfiguration):
            return {"counters": configuration.counters}
        return {
            "head": configuration.head,
            "left": self._separator.join(reversed(configuration.left)),
            "symbol": configuration.symbol,
            "right": self._separator.join(configuration.right),
        }

    def _text(self, configuration: TapeConfiguration | CounterConfiguration) -> str:
        """The counters, or the tape with the head's cell in brackets."""
        if isinstance(configuration, CounterConfiguration):
            return counters_text(configuration.counters)
        cells = [*reversed(configuration.left), f"[{configuration.symbol}]", *configuration.right]
        return self._separator.join(cells)


def _near_head(
    configuration: TapeConfiguration | CounterConfiguration, cells: int
) -> TapeConfiguration | CounterConfiguration:
    """The configuration with at most this many cells of its tape. An ellipsis counts as one."""
    if isinstance(configuration, CounterConfiguration):
        return configuration
    left = _nearest(configuration.left, max((cells - 1) // 2, cells - 1 - len(configuration.right)))
    return replace(configuration, left=left, right=_nearest(configuration.right, cells - 1 - len(left)))


def _nearest(cells: tuple[str, ...], count: int) -> tuple[str, ...]:
    return cells if len(cells) <= count else (*cells[: count - 1], "…")
