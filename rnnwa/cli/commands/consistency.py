"""`rnnwa consistency`"""

from typing import Annotated

import typer

from rnnwa.arithmetic.bounds import DEFAULT_DIGITS
from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import options, output
from rnnwa.cli.progress import working
from rnnwa.spec.expressions import parse_fraction

PANEL = "Ask"


def command(
    spec: options.PipedSpecArgument = None,
    tolerance: Annotated[
        str | None, typer.Option(metavar="T", help="Count a mass within T of 1 as consistent.")
    ] = None,
    digits: Annotated[int, typer.Option(metavar="N", help="Digits in the bounds.")] = DEFAULT_DIGITS,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    check: options.CheckOption = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Prove whether the weights of all strings sum to 1.

    Example: `rnnwa consistency specs/never-halts.yaml`
    """
    from rnnwa.mass.consistency import consistency

    allowed = None if tolerance is None else parse_fraction(tolerance)
    model = options.load(spec, settings)
    with working("Summing all strings", timeout) as budget:
        result = consistency(model, budget, digits, allowed)
    names = ("verdict", "lower", "upper", "exact", "method", "reason")
    fields = {name: getattr(result, name) for name in names} | dict(result.details)
    if as_json:
        output.print_json(fields)
    else:
        output.print_facts(fields)
    if check:
        options.exit_with_answer(None if result.verdict == "unknown" else result.verdict == "consistent")
