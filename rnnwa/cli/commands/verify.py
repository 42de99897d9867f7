"""`rnnwa verify`"""

from typing import Annotated

import typer

from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import inputs, options
from rnnwa.cli.progress import run_within


def command(
    spec: options.SpecArgument,
    certificate: Annotated[
        str, typer.Argument(metavar="CERTIFICATE", help="A file from `rnnwa consistency --certificate`.")
    ],
    tolerance: Annotated[
        str | None,
        typer.Option(metavar="T", help="Accept a certificate that rests on a tolerance of at most T."),
    ] = None,
    digits: Annotated[
        int | None,
        typer.Option(metavar="N", help="Digits in the bounds. By default the certificate's, up to 100."),
    ] = None,
    timeout: Annotated[float, options.seconds_option("Give up then, and exit with 3.")] = DEFAULT_SECONDS,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Check a certificate again, without searching.

    Exits with 0 if it holds for this model, with 1 if it does not, and with 3 if time runs out. A certificate
    that rests on a tolerance holds only if `--tolerance` grants one at least as large.

    Example: `rnnwa consistency specs/loop.yaml --certificate c.json && rnnwa verify specs/loop.yaml c.json`
    """
    from rnnwa.algorithms.consistency import read_tolerance
    from rnnwa.check.verification import OUT_OF_TIME, verify
    from rnnwa.cli.verdicts import claim_fields, print_fields
    from rnnwa.formats.certificates import read_certificate

    granted = read_tolerance(tolerance)
    inputs.check_one_pipe(spec=spec, certificate=certificate)
    model, envelope = inputs.load(spec, settings), read_certificate(certificate)
    outcome = run_within(
        "Checking",
        timeout,
        lambda budget: verify(model.written, envelope, budget, granted, digits),
        OUT_OF_TIME,
    )
    fields = {
        "valid": outcome.valid,
        "claim": envelope.verdict,
        "tolerance": outcome.claim.details.get("tolerance") if outcome.claim else None,
        "method": envelope.certificate.method,
    }
    if outcome.claim is not None:
        fields |= claim_fields(outcome.claim)
        del fields["verdict"]
    print_fields(fields | {"reason": outcome.claim.reason if outcome.claim else outcome.problem}, as_json)
    options.exit_with_answer(outcome.valid)
