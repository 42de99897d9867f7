"""`rnnwa consistency`"""

from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from rnnwa.algorithms.consistency import Consistency
from rnnwa.algorithms.questions import Question
from rnnwa.automata.model import Automaton
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.cli import inputs, options, output
from rnnwa.cli.progress import run_within
from rnnwa.cli.verdicts import claim_fields, print_fields
from rnnwa.files import FOREIGN
from rnnwa.model import LanguageModel
from rnnwa.numeric.rounding import DEFAULT_DIGITS
from rnnwa.saving import check_replaceable

if TYPE_CHECKING:
    from rnnwa.algorithms.lengths_result import Lengths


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
    model = inputs.load(spec, settings)
    if certificate:
        check_replaceable(certificate, FOREIGN)
    wanted = True if plot else False if check and lengths is None else lengths
    result, out_of_time, table = run_within(
        "Summing all strings",
        timeout,
        lambda budget: _answer(question, model, wanted, budget),
        _Answer(_nothing_proved(question, model), out_of_time=True),
    )
    question.write_certificate(model, result)
    if certificate is not None and result.certificate is None:
        output.print_note(f"{certificate} was not written, as no certificate was found.")
    fields = claim_fields(result) | {"method": result.method, "reason": result.reason, **result.details}
    if result.estimate is not None:
        fields |= {name: getattr(result, name) for name in ("estimate", "standard_error", "samples")}
    if table is None:
        if wanted and out_of_time:
            output.print_note("There is no mass by length, as time ran out; try a longer --timeout.")
        print_fields(fields, as_json)
    else:
        _report_with_lengths(fields, table, lengths is not False, plot, as_json)
    if result.verdict == "unknown" and out_of_time and output.on_terminal():
        output.print_note("The search for a proof was cut short; a longer --timeout may decide.", "dim")
    if check:
        options.exit_with_answer(None if result.verdict == "unknown" else result.verdict == "consistent")


class _Answer(NamedTuple):
    result: Consistency
    out_of_time: bool
    table: "Lengths | None" = None


def _nothing_proved(question: Question, model: LanguageModel) -> Consistency:
    probability = question.decoder is not None or not isinstance(model, Automaton)
    lower = None if isinstance(model, Automaton) and model.signed and not probability else Decimal(0)
    reason = "Time ran out before anything was proved; try a longer `--timeout`."
    return Consistency("unknown", lower, Decimal(1) if probability else None, reason=reason, method="none")


def _answer(question: Question, model: LanguageModel, lengths: bool | None, budget: Budget) -> _Answer:
    """The verdict and the lengths, within one budget. If `lengths` is None, a bounded network gets them."""
    for_verdict = budget
    if lengths:
        from rnnwa.algorithms.lengths import verdict_budget

        for_verdict = verdict_budget(budget)
    result = question.answer(model, for_verdict)
    out_of_time = for_verdict.spent
    if question.certificate is None:  # a long certificate would be slow to send back
        result = replace(result, certificate=None)
    # That a bounded network is consistent says little: what its users want to know is how soon it stops.
    if not (result.method == "bounded" if lengths is None else lengths):
        return _Answer(result, out_of_time)
    budget.publish(_Answer(result, out_of_time=True))
    return _Answer(result, out_of_time, _lengths(question, model, result, budget))


def _lengths(
    question: Question, model: LanguageModel, result: Consistency, budget: Budget
) -> "Lengths | None":
    from rnnwa.numeric.balls import DivergenceError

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
