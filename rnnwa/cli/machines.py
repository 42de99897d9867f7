"""The commands `simulate` and `compile`, with the trace and the plot of a run."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import rnnwa
from rnnwa import DEFAULT_STEPS, CounterConfiguration, Simulation, Snapshot, TapeConfiguration, TuringMachine
from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import options, output
from rnnwa.cli.progress import waiting, working
from rnnwa.errors import LimitError
from rnnwa.supervision import supervise

InputOption = Annotated[
    str | None,
    typer.Option(
        "--input", metavar="TEXT", help="The initial tape, or the initial counters, such as x=3,y=0."
    ),
]

TRACED_STEPS = 10_000

_COLUMNS = 2000
_LEGEND_ENTRIES = 16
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


def simulate(
    source: Annotated[
        str,
        typer.Argument(
            metavar="MACHINE",
            help="A machine in bbchallenge notation, such as 1RB1LB_1LA1RZ, or a file that holds a machine "
            "as a spec, in that notation or as turingmachine.io YAML.",
        ),
    ],
    input: InputOption = None,
    max_steps: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help=f"Stop after N steps. Default: {DEFAULT_STEPS:,}, or {TRACED_STEPS:,} with --trace.",
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        options.seconds_option(f"The time limit. Default: {DEFAULT_SECONDS:g}, or none with --max-steps."),
    ] = None,
    traced: Annotated[
        bool,
        typer.Option(
            "--trace",
            help="Show each step, with the neurons that detect halting and the end marker's probability.",
        ),
    ] = False,
    check: Annotated[
        bool,
        typer.Option(
            "--check",
            help="Compare each step with an ordinary interpreter, and exit with status 1 if one differs.",
        ),
    ] = False,
    plot: options.PlotOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Run a Turing or counter machine on a ReLU network.

    The machine is compiled to a network, which is run in exact arithmetic. One step of the network is one
    step of the machine, and the result is read from the network's neurons.

    Example: `rnnwa simulate 1RB1LB_1LA1RZ --trace`
    """
    with options.reading(source):
        machine = rnnwa.load_machine(source, input=input, parameters=options.overrides(settings))
    if max_steps is None:
        max_steps = TRACED_STEPS if traced else DEFAULT_STEPS
        timeout = DEFAULT_SECONDS if timeout is None else timeout

    def work(budget: rnnwa.Budget) -> tuple[Simulation, Trace | None]:
        trace = Trace(machine, as_json) if traced else None
        run = rnnwa.simulate(
            machine, max_steps=max_steps, timeout=budget, check=check, sample=bool(plot), on_step=trace
        )
        return run, trace

    stopped = LimitError("stopped before the machine was compiled; give a larger --timeout")
    with working("Simulating", timeout) as budget:
        run, trace = supervise(work, budget, stopped)  # the trace has to come back from the child too
    _report(run, trace, as_json)
    if plot:
        draw_run(run, plot)
    if run.agrees is False:
        output.print_note(f"The network and the interpreter differ after {run.steps:,} steps.", "red")
        raise typer.Exit(1)
    if not run.halted and not as_json:
        limit = "--max-steps" if run.steps >= max_steps else "--timeout"
        advice = "The run was interrupted." if budget.interrupted else f"To run it for longer, raise {limit}."
        output.print_note(f"The machine has not halted after {run.steps:,} steps. {advice}", "dim")


def _report(run: Simulation, trace: Trace | None, as_json: bool) -> None:
    facts: dict[str, Any] = {"halted": run.halted, "steps": run.steps, "neurons": run.neurons}
    facts |= {"state": run.configuration.state} | run.contents
    if run.agrees is not None:
        facts["matches_interpreter"] = run.agrees
    if as_json:
        output.print_json(facts | ({"trace": trace.records} if trace else {}))
        return
    if trace:
        trace.print_table()
        if not output.on_terminal():
            return
    if "counters" in facts:
        facts["counters"] = counters_text(facts["counters"])
    else:
        facts["tape"] = output.shortened(facts["tape"])
    output.print_facts(facts)


def compile_problem(
    source: Annotated[
        str,
        typer.Argument(
            metavar="MACHINE|FILE.cnf",
            help="A machine, as `simulate` takes it, or a formula in DIMACS CNF.",
        ),
    ],
    input: InputOption = None,
    settings: options.SetOption = None,
    target: options.OutputOption = None,
) -> None:
    """Turn a machine or a formula into a ReLU network.

    A machine's network is consistent (its probabilities sum to 1) exactly when the machine halts. If the
    machine halts after l steps, the best string is the letter a repeated 3l+5 times.

    For a formula in n variables, the strings whose probability is above 2^-(n+1) are exactly the satisfying
    assignments.

    Example: `rnnwa compile 1RB1LB_1LA1RZ | rnnwa best-string`
    """
    with options.reading(source):
        problem = rnnwa.load_problem(source, input=input, parameters=options.overrides(settings))
    with waiting("Compiling"):
        if isinstance(problem, rnnwa.Cnf):
            model, threshold = rnnwa.compile_formula(problem)
        else:
            model, threshold = rnnwa.compile_machine(problem), None
    output.emit_spec(model, target)
    if threshold is not None:
        power = threshold.denominator.bit_length() - 1
        output.print_note(f"The satisfying assignments are the strings of weight above 2^-{power}.", "dim")


def draw_run(run: Simulation, path: Path) -> None:
    """Draw a space-time diagram of the tape, or the counters against time."""
    from matplotlib.ticker import MaxNLocator

    with output.figure(path, (7.0, 6.0)) as drawing:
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
