"""`rnnwa consistency`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rnnwa.arithmetic.bounds import DEFAULT_DIGITS
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.cli import inputs, options, output
from rnnwa.cli.progress import working
from rnnwa.cli.verdicts import claim_fields, print_fields
from rnnwa.errors import InputError
from rnnwa.mass.questions import Question
from rnnwa.mass.result import Consistency
from rnnwa.models.loading import LanguageModel

if TYPE_CHECKING:
    from rnnwa.mass.lengths.result import Lengths


def command(
    spec: options.PipedSpecArgument = None,
    tolerance: Annotated[
        str | None, typer.Option(metavar="T", help="Count a mass within T of 1 as consistent.")
    ] = None,
    digits: Annotated[int, typer.Option(metavar="N", help="Digits in the bounds.")] = DEFAULT_DIGITS,
    certificate: Annotated[
        Path | None, options.file_option("Write the proof here, for `rnnwa verify`.")
    ] = None,
    decoder: options.DecoderOption = None,
    lengths: Annotated[
        bool | None,
        typer.Option(
            "--lengths/--no-lengths",
            help="Also give the mass by length and the expected length, as is done for LSTMs and GRUs.",
        ),
    ] = None,
    plot: options.PlotOption = None,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    check: options.CheckOption = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Prove whether the weights of all strings sum to 1.

    The verdict is consistent, inconsistent, divergent or unknown, with true bounds on the sum.

    Example: `rnnwa consistency specs/never-halts.yaml`
    """
    question = Question.of(tolerance, digits, decoder, certificate)
    if certificate and spec and certificate.exists() and Path(spec).exists() and certificate.samefile(spec):
        raise InputError("--certificate names the spec itself; name another file")
    model = inputs.load(spec, settings)
    with working("Summing all strings", timeout) as budget:
        for_verdict = budget
        if lengths or plot:
            from rnnwa.mass.lengths.profile import verdict_budget

            for_verdict = verdict_budget(budget)
        result = question.answer(model, for_verdict)
        out_of_time = for_verdict.spent
        # That a bounded network is consistent says little: its users want to know how soon it stops.
        if lengths is None:
            lengths = plot is not None or (result.method == "bounded" and not check)
        table = _lengths(question, model, result, budget) if lengths or plot else None
    if certificate is not None and result.certificate is None:
        output.print_note(f"{certificate} was not written, as no certificate was found.")
    fields = claim_fields(result) | {"method": result.method, "reason": result.reason, **result.details}
    if result.estimate is not None:
        fields |= {name: getattr(result, name) for name in ("estimate", "standard_error", "samples")}
    if table is None:
        print_fields(fields, as_json)
    else:
        _report_with_lengths(fields, table, lengths, plot, as_json)
    if result.verdict == "unknown" and out_of_time and output.on_terminal():
        output.print_note("The search for a proof was cut short; a longer --timeout may decide.", "dim")
    if check:
        options.exit_with_answer(None if result.verdict == "unknown" else result.verdict == "consistent")


def _lengths(
    question: Question, model: LanguageModel, result: Consistency, budget: Budget
) -> "Lengths | None":
    from rnnwa.arithmetic.balls import DivergenceError

    budget.report("by length")
    try:
        return question.lengths(model, result, budget)
    except DivergenceError:
        output.print_note(
            "There is no mass by length, as epsilon cycles leave single strings with no weight."
        )
        return None


def _report_with_lengths(
    fields: dict[str, Any], table: "Lengths", shown: bool, plot: Path | None, as_json: bool
) -> None:
    from rnnwa.cli.lengths import lengths_fields, plot_lengths, print_lengths

    if plot:
        plot_lengths(table, plot)
    print_fields(fields | lengths_fields(table) if as_json and shown else fields, as_json)
    if shown and not as_json:
        print_lengths(table)
