"""`rnnwa minimize`"""

import math
from typing import Annotated

import typer

from rnnwa.cli import options, output
from rnnwa.cli.progress import working
from rnnwa.saving import check_writable

PANEL = "Compare and distil"


def command(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Give up then.", show_default=False)
    ] = math.inf,
    settings: options.SetOption = None,
) -> None:
    """Write the automaton with the fewest states that gives every string exactly the same weight.

    Its weights are rationals, and some may be negative even if none of the original's is.

    Example: `rnnwa minimize specs/doubling.yaml`
    """
    from rnnwa.algebra.minimization import minimal

    if target and str(target) != "-":
        check_writable(target)
    model = options.load(spec, settings)
    with working("Minimising", timeout) as budget:
        result = minimal(model, budget)
    output.emit_spec(result.spec, target)
    signs = " Some weights are negative." if result.signed else ""
    output.print_note(f"The fewest states that will do: {result.size:,}.{signs}", "dim")
