"""`rnnwa normalize`"""

from typing import Annotated

import typer

from rnnwa.cli import options, output
from rnnwa.cli.progress import working
from rnnwa.saving import check_writable

PANEL = "Compare and distil"


def command(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    rounded: Annotated[
        bool, typer.Option("--round", help="Write weights of 17 digits, in place of exact fractions.")
    ] = False,
    settings: options.SetOption = None,
) -> None:
    """Write the automaton with the same distribution in which each state's weights sum to 1.

    Every string's weight is divided by the total mass, which must be finite.

    Example: `rnnwa normalize specs/loop.yaml --set q=5 | rnnwa consistency`
    """
    from rnnwa.algebra.normalization import normalized

    if target and str(target) != "-":
        check_writable(target)
    model = options.load(spec, settings)
    with working("Normalising") as budget:
        result = normalized(model, budget, rounded)
    output.emit_spec(result.automaton.spec, target)
    if not (result.exact or rounded):
        output.print_note(
            "The weights are not rational, so they were rounded to 17 digits; "
            "check the result with `rnnwa consistency --tolerance 1e-9`.",
            "dim",
        )
    if result.automaton.signed:
        output.print_note("Some weights are negative, so they sum to 1 but are not probabilities.", "dim")
