"""The picture that `simulate --plot` draws."""

from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from rnnwa import CounterConfiguration, Simulation, TapeConfiguration, TuringMachine
from rnnwa.cli import output, plots

_COLUMNS = 2000
_LEGEND_ENTRIES = 16


def draw_run(run: Simulation, path: Path) -> None:
    """Draw a space-time diagram of the tape, or the counters against time."""
    from matplotlib.ticker import MaxNLocator

    with plots.figure(path, (7.0, 6.0)) as drawing:
        axes = drawing.add_subplot()
        machine = run.machine
        handles = (
            _draw_tape(axes, run, machine)
            if isinstance(machine, TuringMachine)
            else _draw_counters(axes, run)
        )
        handles = handles[:_LEGEND_ENTRIES]
        drawing.legend(handles, [handle.get_label() for handle in handles], loc="outside right upper")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator("auto", integer=True))
        ending = f"{'halted' if run.halted else 'still running'} after {run.steps:,} steps"
        axes.set_title("\n".join(filter(None, [output.escaped(machine.name), ending])))


def _draw_tape(axes: Any, run: Simulation, machine: TuringMachine) -> list[Any]:
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    heads, picture, (first, last) = _tape_picture(run, machine)
    steps = [snapshot.steps for snapshot in run.samples]
    margin = (steps[1] if len(steps) > 1 else 1) / 2
    colours = ["white", *colormaps["viridis"](np.linspace(0.1, 0.9, len(machine.symbols) - 1))]
    axes.imshow(
        picture,
        cmap=ListedColormap(colours),
        vmin=-0.5,
        vmax=len(colours) - 0.5,
        aspect="auto",
        interpolation="nearest",
        extent=(first - 0.5, last + 0.5, steps[-1] + margin, -margin),
    )
    (head,) = axes.plot(heads, steps, ".", color="red", markersize=6 if len(steps) < 120 else 2, label="head")
    axes.set(xlabel="cell", ylabel="step")
    patches = [
        Patch(facecolor=colour, edgecolor="grey", label=output.escaped(symbol.strip() or "blank"))
        for symbol, colour in zip(machine.symbols, colours, strict=True)
    ]
    return [head, *patches]


def _tape_picture(run: Simulation, machine: TuringMachine) -> tuple[list[int], Any, tuple[int, int]]:
    """The head at each sample, the symbols as (samples, columns), and the first and last cell shown."""
    numbers = machine.alphabet.index
    heads, rows = [], []
    for snapshot in run.samples:
        tape = snapshot.configuration()
        assert isinstance(tape, TapeConfiguration)
        heads.append(tape.head)
        cells = np.fromiter(map(numbers.__getitem__, tape.cells), np.min_scalar_type(len(numbers)))
        rows.append((tape.head - len(tape.left), cells))
    first, last = min(start for start, _ in rows), max(start + len(cells) - 1 for start, cells in rows)
    shown = np.linspace(first, last, min(last - first + 1, _COLUMNS)).round().astype(int)
    picture = [np.pad(cells, 1).take(shown - start + 1, mode="clip") for start, cells in rows]
    return heads, np.array(picture), (first, last)


def _draw_counters(axes: Any, run: Simulation) -> list[Any]:
    series: dict[str, list[float]] = {}
    for snapshot in run.samples:
        configuration = snapshot.configuration()
        assert isinstance(configuration, CounterConfiguration)
        for name, value in configuration.counters.items():
            series.setdefault(name, []).append(float(Decimal(value)))
    steps = [snapshot.steps for snapshot in run.samples]
    axes.set(xlabel="step", ylabel="value")
    return [
        axes.step(steps, values, where="post", label=output.escaped(name))[0]
        for name, values in series.items()
    ]
