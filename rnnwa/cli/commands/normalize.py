"""`rnnwa normalize`"""

from typing import Annotated

import typer

from rnnwa.cli import inputs, options, output
from rnnwa.cli.progress import run_within
from rnnwa.errors import LimitError


def command(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    rounded: Annotated[
        bool,
        typer.Option("--round", help="Write decimals of 17 digits or more, in place of exact fractions."),
    ] = False,
    timeout: options.GiveUpOption = None,
    settings: options.SetOption = None,
) -> None:
    """Rescale an automaton so that each state's weights sum to 1.

    The distribution stays the same: every string's weight is divided by the total mass, which must be finite.

    Example: `rnnwa normalize specs/loop.yaml --set q=5 | rnnwa consistency`
    """
    from rnnwa.automata.algebra.normalization import normalized

    model = inputs.load(spec, settings)
    stopped = LimitError("stopped before the automaton was normalised")
    result = run_within("Normalising", timeout, lambda budget: normalized(model, budget, rounded), stopped)
    output.emit_spec(result.automaton.spec, target)
    if not (result.exact or rounded):
        output.print_note(
            "The weights are not rational, so they were rounded; "
            "check the result with `rnnwa consistency --tolerance 1e-9`.",
            "dim",
        )
    if result.automaton.signed:
        output.print_note("Some weights are negative, so they sum to 1 but are not probabilities.", "dim")
