"""The commands `consistency` and `verify`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import rnnwa
from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import options, output, streams
from rnnwa.cli.lengths import lengths_fields, plot_lengths, print_lengths
from rnnwa.cli.mass_output import print_fields
from rnnwa.cli.progress import working
from rnnwa.errors import InputError


def consistency(
    spec: options.PipedSpecArgument = None,
    tolerance: Annotated[
        str | None, typer.Option(metavar="T", help="Count a mass within T of 1 as consistent.")
    ] = None,
    digits: Annotated[
        int, typer.Option(metavar="N", help="The number of digits in the bounds.")
    ] = rnnwa.DEFAULT_DIGITS,
    certificate: Annotated[
        Path | None, options.file_option("Write the proof to this file, for `rnnwa verify`.")
    ] = None,
    decoder: options.DecoderOption = None,
    temperature: options.TemperatureOption = None,
    lengths: Annotated[
        bool | None,
        typer.Option(
            "--lengths/--no-lengths",
            help="Also give the total weight of each length, and the expected length. LSTMs and GRUs get "
            "them by default.",
        ),
    ] = None,
    plot: options.PlotOption = None,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    jobs: streams.JobsOption = None,
    check: options.CheckOption = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Prove whether the weights of all strings sum to 1.

    The verdict is consistent, inconsistent, divergent or unknown, with true bounds on the sum. A file or pipe
    may hold several specs, which are answered in order.

    Example: `rnnwa consistency specs/never-halts.yaml`
    """
    specs = streams.open_specs(spec, settings, as_json and not (plot or certificate))
    if (plot or certificate) and not isinstance(specs, rnnwa.Model):
        raise InputError("--plot and --certificate write one file, so they take one spec and not several")
    wanted = True if plot else False if check and lengths is None else lengths

    def show(report: "rnnwa.MassReport") -> streams.Verdict:
        result, table = report.consistency, report.lengths
        if certificate is not None and result.certificate is None:
            output.print_note(f"{certificate} was not written, as no certificate was found.")
        fields = _claim_fields(result) | {"method": result.method, "reason": result.reason, **result.details}
        if result.estimate is not None:
            fields |= {name: getattr(result, name) for name in ("estimate", "standard_error", "samples")}
        if report.note:
            output.print_note(report.note)
        elif table is None and wanted and report.out_of_time:
            output.print_note("There is no mass by length, as time ran out; try a longer --timeout.")
        if table is not None and plot:
            plot_lengths(table, plot)
        shown = table if lengths is not False else None
        print_fields(fields | lengths_fields(shown) if as_json and shown else fields, as_json)
        if shown and not as_json:
            print_lengths(shown)
        if result.verdict == "unknown" and report.out_of_time and output.on_terminal():
            output.print_note("The search for a proof was cut short; a longer --timeout may decide.", "dim")
        return None if result.verdict == "unknown" else result.verdict == "consistent"

    question = partial(
        rnnwa.mass_report,
        tolerance=tolerance,
        digits=digits,
        decoder=decoder,
        temperature=temperature,
        lengths=wanted,
        certificate=certificate,
    )
    streams.answer_specs(
        specs, settings, question, show, title="Summing all strings", timeout=timeout, jobs=jobs, check=check
    )


def verify(
    spec: options.SpecArgument,
    certificate: Annotated[
        str, typer.Argument(metavar="CERTIFICATE", help="A file from `rnnwa consistency --certificate`.")
    ],
    tolerance: Annotated[
        str | None,
        typer.Option(metavar="T", help="Accept a certificate that was made with a tolerance of at most T."),
    ] = None,
    digits: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The number of digits in the bounds. By default it is the certificate's own, up to 100.",
        ),
    ] = None,
    timeout: Annotated[
        float, options.seconds_option("Stop after this many seconds, and exit with 3.")
    ] = DEFAULT_SECONDS,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Check a saved proof of a consistency verdict.

    The exit status is 0 if the certificate holds for this model, 1 if it does not, and 3 if time runs out.
    A certificate that was made with a tolerance holds only if `--tolerance` is at least as large.

    Example: `rnnwa consistency specs/loop.yaml --certificate c.json && rnnwa verify specs/loop.yaml c.json`
    """

    options.check_one_pipe(spec=spec, certificate=certificate)
    model, stored = options.load(spec, settings), rnnwa.read_certificate(certificate)
    with working("Checking", timeout) as budget:
        outcome = rnnwa.verify(model, stored, tolerance=tolerance, digits=digits, timeout=budget)
    fields = {
        "valid": outcome.valid,
        "claim": stored.verdict,
        "tolerance": outcome.claim.details.get("tolerance") if outcome.claim else None,
        "method": stored.certificate.method,
    }
    if outcome.claim is not None:
        fields |= _claim_fields(outcome.claim)
        del fields["verdict"]
    print_fields(fields | {"reason": outcome.claim.reason if outcome.claim else outcome.problem}, as_json)
    options.exit_with_answer(outcome.valid)


def _claim_fields(claim: rnnwa.Claim) -> dict[str, Any]:
    return {"verdict": claim.verdict, "lower": claim.lower, "upper": claim.upper, "exact": claim.exact}
