"""`rnnwa compile`"""

from typing import Annotated

import typer

from rnnwa.cli import inputs, options, output
from rnnwa.cli.machines import InputOption
from rnnwa.cli.progress import waiting
from rnnwa.formats.problems import read_problem
from rnnwa.recurrent.machines.formulas import Cnf, formula_spec, threshold_text
from rnnwa.recurrent.machines.halting import compile_machine


def command(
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

    A machine's network is consistent exactly when the machine halts. If that takes l steps, its best string
    is a^(3l+5). A formula's network is consistent, and its strings above 2^-(n+1) are the solutions.

    Example: `rnnwa compile 1RB1LB_1LA1RZ | rnnwa best-string`
    """
    with inputs.reading(source) as path:
        problem = read_problem(path, input, inputs.overrides(settings))
    with waiting("Compiling"):
        spec = formula_spec(problem) if isinstance(problem, Cnf) else compile_machine(problem).spec()
    output.emit_spec(spec, target)
    if isinstance(problem, Cnf):
        output.print_note(f"The solutions are the strings of weight above {threshold_text(problem)}.", "dim")
