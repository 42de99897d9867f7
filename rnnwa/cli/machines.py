"""The commands `simulate` and `compile`."""

from typing import Annotated, Any

import typer

import rnnwa
from rnnwa import DEFAULT_STEPS, Simulation
from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import options, output
from rnnwa.cli.machine_plot import draw_run
from rnnwa.cli.machine_trace import Trace, counters_text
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
