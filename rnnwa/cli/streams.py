"""Commands that answer each spec of a stream, or each prompt of a file."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

import rnnwa
from rnnwa.budget import Budget
from rnnwa.cli import options, output
from rnnwa.cli.progress import working
from rnnwa.supervision import Result

JobsOption = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Work on this many specs or prompts at once. By default all cores are used."
    ),
]

Verdict = bool | None
"""Yes, no or unknown, for `--check`."""


def open_specs(
    spec: str | None, settings: list[str] | None, as_json: bool
) -> "rnnwa.Model | Iterator[rnnwa.SpecText]":
    """The model of a file that holds one spec, or else its documents, which are still to be parsed.

    Plain lines begin with a name only if there are several specs, so they wait for the second. JSON does not.
    """
    with options.reading(path := options.spec_path(spec)):
        documents = rnnwa.read_documents(path)
        first = next(documents)
        if as_json and not first.last and (path == "-" or not Path(path).is_file()):
            return chain([first], documents)
        if second := list(islice(documents, 1)):
            return chain([first], second, documents)
        return rnnwa.load_document(first, options.overrides(settings))


def answer_specs(
    specs: "rnnwa.Model | Iterator[rnnwa.SpecText]",
    settings: list[str] | None,
    question: Callable[..., Result],
    show: Callable[[Result], Verdict],
    *,
    title: str,
    timeout: float,
    jobs: int | None,
    check: bool = False,
) -> None:
    """Call `question(model, timeout=...)` on each model of `open_specs`, and `show` the results."""
    if isinstance(specs, rnnwa.Model):
        with working(title, timeout) as budget:
            result = question(specs, timeout=budget)
        with output.about(specs.name):
            verdicts = {show(result)}
    else:
        parameters = options.overrides(settings)
        verdicts = show_answers(
            lambda budget: rnnwa.map_specs(
                question, specs, parameters, jobs=jobs, timeout=timeout, total_timeout=budget
            ),
            show,
            title,
        )
    if check:
        exit_with_worst(verdicts)


def show_answers(
    answers: "Callable[[Budget], Iterable[rnnwa.Answer[Result]]]",
    show: Callable[[Result], Verdict],
    title: str,
    name: str | None = None,
    summary: Callable[[], None] = lambda: None,
) -> set[Verdict]:
    """Show answers as they come. After a faulty item the exit status is 2, and after Ctrl-C it is 130.

    If the items are prompts, `name` is that of their one spec.
    """
    verdicts, failed = set(), False
    with working(title, among_lines=True) as budget:
        for count, answer in enumerate(answers(budget), 1):
            with output.about(answer.name if name is None else name, answer.name, in_rows=name is None):
                if answer.error is None:
                    verdicts.add(show(answer.result))
                    sys.stdout.flush()
                else:
                    failed = True
                    output.print_note(str(answer.error), "red")
            budget.report(f"{count:,} answered")
    summary()
    if budget.spent:
        raise KeyboardInterrupt
    if failed:
        raise typer.Exit(2)
    return verdicts


def exit_with_worst(verdicts: set[Verdict]) -> None:
    """Exit as for unknown if any verdict is unknown, or else as for no if any is no."""
    options.exit_with_answer(None if None in verdicts else False not in verdicts)
