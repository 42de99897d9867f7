"""`rnnwa consistency`"""

from fractions import Fraction
from pathlib import Path
from typing import Annotated

import typer

from rnnwa.arithmetic.bounds import DEFAULT_DIGITS
from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import options, output
from rnnwa.cli.progress import working
from rnnwa.cli.verdicts import claim_fields, print_fields
from rnnwa.errors import InputError
from rnnwa.spec.expressions import parse_fraction

PANEL = "Ask"


def command(
    spec: options.PipedSpecArgument = None,
    tolerance: Annotated[
        str | None, typer.Option(metavar="T", help="Count a mass within T of 1 as consistent.")
    ] = None,
    digits: Annotated[int, typer.Option(metavar="N", help="Digits in the bounds.")] = DEFAULT_DIGITS,
    certificate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the proof here, for `rnnwa verify`.")
    ] = None,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    check: options.CheckOption = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Prove whether the weights of all strings sum to 1.

    The verdict is consistent, inconsistent, divergent or unknown, with true bounds on the sum.

    Example: `rnnwa consistency specs/never-halts.yaml`
    """
    from rnnwa.mass.consistency import consistency, write_certificate

    allowed = _tolerance(tolerance)
    model = options.load(spec, settings)
    with working("Summing all strings", timeout) as budget:
        result = consistency(model, budget, digits, allowed)
    if certificate is not None and not write_certificate(certificate, model, result, digits, allowed):
        output.print_note(
            f"Nothing was proved that a certificate could hold, so {certificate} was not written."
        )
    fields = claim_fields(result) | {"method": result.method, "reason": result.reason, **result.details}
    if result.estimate is not None:
        fields["estimate"] = result.estimate
    print_fields(fields, as_json)
    if check:
        options.exit_with_answer(None if result.verdict == "unknown" else result.verdict == "consistent")


def _tolerance(text: str | None) -> Fraction | None:
    try:
        return None if text is None else parse_fraction(text)
    except InputError as error:
        raise InputError(f"--tolerance: {error.message}") from None
