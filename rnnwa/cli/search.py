"""The command `best-string`."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Literal

import typer

import rnnwa
from rnnwa import DEFAULT_BEAM, BestStrings, ResultColumns, supervision
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.cli import options, output, streams
from rnnwa.cli.progress import working
from rnnwa.cli.search_output import Display, Listing, lines_of, print_search_errors
from rnnwa.errors import InputError, LimitError, quoted
from rnnwa.files import read_lines

_WHICH, _WEIGHTS, _COMPARING = (
    "Which strings to search",
    "How strings are weighed",
    "Comparing with inexact searches",
)


def _option(metavar: str, help: str, panel: str | None = None, **settings: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel, **settings)


def _switch(name: str, help: str, panel: str | None = None) -> Any:
    return typer.Option(name, help=help, rich_help_panel=panel)


def best_string(
    spec: options.PipedSpecArgument = None,
    top: Annotated[
        str, _option("K", "The number of strings to find, or `all` for every one that reaches --threshold.")
    ] = "1",
    threshold: Annotated[
        str | None,
        _option("WEIGHT", "Ask whether any string has at least this weight.", callback=options.check_number),
    ] = None,
    posterior: Annotated[
        bool,
        _switch("--posterior", "Also divide each weight by the total weight of all strings with the prefix."),
    ] = False,
    prefix: Annotated[
        str, _option("STRING", "Search only strings that begin with this prefix.", _WHICH)
    ] = "",
    file: Annotated[
        str | None,
        typer.Option(
            "--file",
            "-f",
            metavar="PROMPTS",
            help="Run one search for each line of this file, with the line as prefix.",
            rich_help_panel=_WHICH,
        ),
    ] = None,
    min_len: Annotated[int, _option("N", "Search only strings of at least N symbols.", _WHICH)] = 0,
    max_len: Annotated[int | None, _option("N", "Search only strings of at most N symbols.", _WHICH)] = None,
    min_new: Annotated[int, _option("N", "Require at least N symbols after the prefix.", _WHICH)] = 0,
    max_new: Annotated[int | None, _option("N", "Allow at most N symbols after the prefix.", _WHICH)] = None,
    match: Annotated[
        str | None, _option("REGEX", "Search only strings whose whole text matches this pattern.", _WHICH)
    ] = None,
    among: Annotated[
        str | None, _option("FILE", "Search only the strings on this file's lines.", _WHICH)
    ] = None,
    times: Annotated[
        str | None, _option("SPEC", "Multiply each string's weight by its weight in this model.", _WEIGHTS)
    ] = None,
    scale: Annotated[
        str | None,
        _option(
            "X",
            "Raise the weight from --times to this power. Default: 1.",
            _WEIGHTS,
            callback=options.check_number,
        ),
    ] = None,
    bonus: Annotated[
        str | None,
        _option(
            "B",
            "Multiply by e^B for each word or symbol that the --times model reads.",
            _WEIGHTS,
            callback=options.check_number,
        ),
    ] = None,
    unknown: options.UnknownOption = None,
    best_path: Annotated[
        bool,
        _switch(
            "--best-path",
            "Weigh a string by its best (Viterbi) path instead of the sum of its paths.",
            _WEIGHTS,
        ),
    ] = False,
    float32: options.Float32Option = False,
    compare: Annotated[
        bool,
        _switch(
            "--compare", "Also show what greedy search, beam search and the best path return.", _COMPARING
        ),
    ] = False,
    beam: Annotated[
        list[int] | None,
        _option(
            "WIDTH",
            f"Compare with beam search of this width. This option may be repeated. Default: {DEFAULT_BEAM}.",
            _COMPARING,
        ),
    ] = None,
    length_penalty: Annotated[
        float | None,
        _option("A", "Rank the results of beam search by log weight / length^A.", _COMPARING),
    ] = None,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    jobs: streams.JobsOption = None,
    check: options.CheckOption = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Find the strings that weigh most, with proof.

    If time runs out first, the result is the best found so far, and a bound on every other string.
    A stream of specs gets one answer for each, and --timeout applies to each spec or prompt.

    Example: `rnnwa best-string specs/two-paths.yaml --top 2`
    """
    if file is not None and prefix:
        raise InputError("the lines of --file are the prefixes, so leave out --prefix")
    options.check_one_pipe(spec=options.spec_path(spec), prompts=file, choices=among, factor=times)
    compare |= beam is not None or length_penalty is not None
    query: dict[str, Any] = {
        "top": _top(top),
        "threshold": threshold,
        "posterior": posterior,
        "min_len": min_len,
        "max_len": max_len,
        "min_new": min_new,
        "max_new": max_new,
        "match": match,
        "among": among,
        "scale": scale,
        "bonus": bonus,
        "unknown": unknown,
        "best_path": best_path,
        "float32": float32,
        "compare": compare,
        "beam": beam,
        "length_penalty": length_penalty,
    }
    specs = streams.open_specs(spec, settings, as_json and file is None)
    query["times"] = None if times is None else options.load(times, None)
    alone = isinstance(specs, rnnwa.Model) and file is None
    display = Display(
        as_json, compare, posterior, threshold, limited=(max_len, max_new) != (None, None), alone=alone
    )
    if not isinstance(specs, rnnwa.Model):
        if file is not None:
            raise InputError("--file searches one model, but several specs were given")
        query |= {"prefix": prefix, "among": None if among is None else read_lines(among)}
        verdicts = _search_specs(specs, options.overrides(settings), query, display, timeout, jobs)
    elif file is not None:
        answers = partial(rnnwa.best_completions, specs, file, jobs=jobs, timeout=timeout, **query)
        verdicts = _show_all(answers, display, specs.name)
    else:
        verdicts = {_search_one(specs, query | {"prefix": prefix}, display, timeout)}
    if check:
        streams.exit_with_worst(verdicts)


def _top(text: str) -> int | Literal["all"]:
    try:
        return "all" if text == "all" else int(text)
    except ValueError:
        raise InputError(f"--top must be a whole number or all, but is {quoted(text)}") from None


def _search_one(model: "rnnwa.Model", query: dict[str, Any], display: Display, timeout: float) -> bool | None:
    """The worker turns its results into text, which reaches this process far sooner than they would."""
    streamed = query["top"] != 1 and display.as_lines
    printed = 0

    def receive(lines: str) -> None:
        nonlocal printed
        printed += lines.count("\n")
        output.write_rows(lines)

    def search(budget: Budget) -> Listing:
        def on_proved(results: ResultColumns) -> None:
            supervision.relay(budget, lines_of(results, display.posterior))

        best = model.best_strings(**query, timeout=budget, on_proved=on_proved if streamed else None)
        return display.listing(best, best.proved_results if streamed else 0)

    with working("Searching", timeout, among_lines=streamed) as budget:
        budget.receiver = receive
        # If the worker is killed, the outcome is the last `BestStrings` that it published.
        outcome: Listing | BestStrings = supervision.supervise(
            search, budget, LimitError("the search was stopped before it began")
        )
    with output.about(model.name):
        return display.show(outcome, printed, model.weight_scale)


def _search_specs(
    specs: "Iterator[rnnwa.SpecText]",
    parameters: dict[str, str],
    query: dict[str, Any],
    display: Display,
    timeout: float,
    jobs: int | None,
) -> set[bool | None]:
    def search(model: "rnnwa.Model", timeout: Budget) -> Listing:
        return display.listing(model.best_strings(**query, timeout=timeout))

    return _show_all(partial(rnnwa.map_specs, search, specs, parameters, jobs=jobs, timeout=timeout), display)


def _show_all(answers: "partial[Any]", display: Display, name: str | None = None) -> set[bool | None]:
    """Show each answer, and then count the statuses and the search errors."""
    statuses: Counter[str] = Counter()
    errors = rnnwa.SearchErrors()

    def show(outcome: Listing | BestStrings) -> bool | None:
        best = outcome.best if isinstance(outcome, Listing) else outcome
        statuses[best.status] += 1
        errors.add(best)
        return display.show(outcome)

    def summary() -> None:
        if statuses and output.on_terminal() and not display.as_json:
            counts = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
            output.print_note(f"searches: {counts}", "yellow" if statuses["unproved"] else "green")
        print_search_errors(errors, display.as_json)

    return streams.show_answers(
        lambda budget: answers(total_timeout=budget), show, "Searching", name, summary
    )
