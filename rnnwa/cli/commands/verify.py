"""`rnnwa verify`"""

from typing import Annotated

import typer

from rnnwa.cli import inputs, options
from rnnwa.cli.progress import waiting


def command(
    spec: options.SpecArgument,
    certificate: Annotated[
        str, typer.Argument(metavar="CERTIFICATE", help="A file from `rnnwa consistency --certificate`.")
    ],
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Check a certificate again, without searching.

    Exits with 0 if it holds for this model, and with 1 if it does not. A claim of consistency holds only
    within the tolerance that the certificate names, if it names one.

    Example: `rnnwa consistency specs/loop.yaml --certificate c.json && rnnwa verify specs/loop.yaml c.json`
    """
    from rnnwa.cli.verdicts import claim_fields, print_fields
    from rnnwa.proofs.envelope import Envelope
    from rnnwa.proofs.verification import verify

    inputs.check_one_pipe(spec=spec, certificate=certificate)
    model, envelope = inputs.load(spec, settings), Envelope.read(certificate)
    with waiting("Checking"):
        outcome = verify(model, envelope)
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
