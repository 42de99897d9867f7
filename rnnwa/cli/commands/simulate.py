"""`rnnwa simulate`"""

from typing import Annotated, Any

import typer

from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.cli import inputs, options, output
from rnnwa.cli.machines import InputOption, Trace, counters_text
from rnnwa.cli.progress import run_within
from rnnwa.errors import LimitError
from rnnwa.formats.problems import read_machine
from rnnwa.recurrent.machines.halting import DEFAULT_STEPS, Simulation, simulate_machine

TRACED_STEPS = 10_000


def command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="MACHINE",
            help="bbchallenge text, or a file with a spec, such text or turingmachine.io YAML.",
        ),
    ],
    input: InputOption = None,
    max_steps: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help=f"Stop then. Default: {DEFAULT_STEPS:,}, or {TRACED_STEPS:,} with --trace.",
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        options.seconds_option(f"Stop then. Default: {DEFAULT_SECONDS:g}, or never with --max-steps."),
    ] = None,
    traced: Annotated[
        bool, typer.Option("--trace", help="Show every step, and the neurons that count.")
    ] = False,
    check: Annotated[
        bool,
        typer.Option("--check", help="Compare every step with a direct interpreter; exit 1 if one differs."),
    ] = False,
    plot: options.PlotOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Run a Turing or counter machine on a ReLU network.

    The network is compiled from the machine. Its weights take every step in exact arithmetic, and the
    result is read from its neurons.

    Example: `rnnwa simulate 1RB1LB_1LA1RZ --trace`
    """
    with inputs.reading(source) as path:
        machine = read_machine(path, input, inputs.overrides(settings))
    if max_steps is None:
        max_steps = TRACED_STEPS if traced else DEFAULT_STEPS
        timeout = DEFAULT_SECONDS if timeout is None else timeout

    def work(budget: Budget) -> tuple[Simulation, Trace | None]:
        trace = Trace(machine, as_json) if traced else None
        run = simulate_machine(machine, max_steps, budget, check=check, sample=bool(plot), on_step=trace)
        return run, trace

    stopped = LimitError("stopped before the machine was compiled; a larger --timeout runs on")
    run, trace = run_within("Simulating", timeout, work, stopped)
    _report(run, trace, as_json)
    if plot:
        from rnnwa.cli.space_time import draw_run

        draw_run(run, plot)
    if run.agrees is False:
        output.print_note(f"The network and the interpreter differ after {run.steps:,} steps.", "red")
        raise typer.Exit(1)
    if not run.halted and not as_json:
        limit = "--max-steps" if run.steps >= max_steps else "--timeout"
        output.print_note(f"Not halted after {run.steps:,} steps; a larger {limit} runs on.", "dim")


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
