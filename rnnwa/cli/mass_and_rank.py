"""The commands `mass` and `rank`."""

from functools import partial
from typing import Annotated, Any

import typer

import rnnwa
from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import options, output, streams, strings
from rnnwa.cli.mass_output import print_fields
from rnnwa.cli.progress import working
from rnnwa.files import read_lines


def _which(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Which strings to count")


MatchOption = Annotated[
    str | None, _which("REGEX", "Count only strings whose whole text matches this pattern.")
]
AmongOption = Annotated[str | None, _which("FILE", "Count only the strings on this file's lines.")]
PrefixOption = Annotated[str, _which("STRING", "Count only strings that begin with this prefix.")]
MinLenOption = Annotated[int, _which("N", "Count only strings of at least N symbols.")]
MaxLenOption = Annotated[int | None, _which("N", "Count only strings of at most N symbols.")]


def mass(
    spec: options.PipedSpecArgument = None,
    match: MatchOption = None,
    among: AmongOption = None,
    prefix: PrefixOption = "",
    min_len: MinLenOption = 0,
    max_len: MaxLenOption = None,
    unknown: options.UnknownOption = None,
    digits: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Stop when the bounds agree to N digits: by default 12, or 17 for an automaton."
        ),
    ] = None,
    gap: Annotated[
        str,
        typer.Option(
            metavar="X", help="Stop when the bounds are at most X apart.", callback=options.check_number
        ),
    ] = "0",
    samples: Annotated[
        int,
        typer.Option(
            metavar="N", help="Use up to N random runs for the estimate. With 0, no estimate is made."
        ),
    ] = 20_000,
    seed: options.SeedOption = 0,
    float32: options.Float32Option = False,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    jobs: streams.JobsOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Give the total weight of a set of strings.

    That total is the set's mass. For an automaton it is found by solving linear equations. Other models
    get proved bounds that tighten while the command runs, and an unbiased estimate. A file or pipe may hold
    several specs, which are answered in order.

    Example: `rnnwa mass specs/a-star-b.yaml --match 'a(aa)*b'`
    """
    options.check_one_pipe(spec=spec or "-", choices=among)
    specs = streams.open_specs(spec, settings, as_json)
    question = partial(
        rnnwa.mass,
        match=match,
        among=_choices(among),
        prefix=prefix,
        min_len=min_len,
        max_len=max_len,
        unknown=unknown,
        digits=digits,
        gap=gap,
        samples=samples,
        seed=seed,
        float32=float32,
    )

    def show(result: "rnnwa.Mass") -> None:
        fields = _fields(result) | {"prefixes": result.prefixes or None, "reason": result.reason or None}
        print_fields(fields, as_json, "mass")

    streams.answer_specs(specs, settings, question, show, title="Summing", timeout=timeout, jobs=jobs)


def rank(
    spec: options.SpecArgument,
    arguments: Annotated[list[str] | None, strings.argument("The strings to rank.")] = None,
    file: strings.FileOption = None,
    match: MatchOption = None,
    among: AmongOption = None,
    prefix: PrefixOption = "",
    min_len: MinLenOption = 0,
    max_len: MaxLenOption = None,
    unknown: options.UnknownOption = None,
    seed: options.SeedOption = 0,
    float32: options.Float32Option = False,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Give each string's rank by weight, where the best string is 1.

    The strings are the arguments, or the lines of `--file` or of standard input. One search ranks them all. A
    rank that is not settled in time gets proved bounds and an unbiased estimate.

    Example: `rnnwa rank specs/a-star-b.yaml aab b`
    """
    file = strings.source(spec, arguments, file)
    options.check_one_pipe(spec=spec, strings=file, choices=among)
    model = options.load(spec, settings)
    strings.prompt(file)
    texts = [*(arguments or []), *(read_lines(file) if file else [])]
    with working("Ranking", timeout) as budget:
        ranks = rnnwa.rank(
            model,
            texts,
            match=match,
            among=_choices(among),
            prefix=prefix,
            min_len=min_len,
            max_len=max_len,
            unknown=unknown,
            seed=seed,
            float32=float32,
            timeout=budget,
        )
    if as_json:
        for each in ranks:
            output.print_json(_fields(each))
    elif output.on_terminal():
        _print_ranks(ranks)
    else:
        output.print_table([], [(r.string, r.lower, r.upper, r.estimate, r.standard_error) for r in ranks])
    if any(each.lower is None for each in ranks):
        output.print_note("A string has no rank if its weight is not above 0, or if the options rule it out.")
    if not all(each.settled for each in ranks):
        output.print_note("Some ranks are not settled; a longer --timeout may tighten their bounds.", "dim")


def _choices(among: str | None) -> str | list[str] | None:
    """Standard input is read here, since it can be read only once and every worker needs its lines."""
    return read_lines(among) if among == "-" else among


def _fields(result: "rnnwa.Mass | rnnwa.Rank") -> dict[str, Any]:
    """The basis is named only if it is floating-point."""
    return {name: value for name, value in vars(result).items() if (name, value) != ("basis", "real")}


def _print_ranks(ranks: "list[rnnwa.Rank]") -> None:
    columns: dict[str, list[Any]] = {
        "string": [output.shortened(each.string) for each in ranks],
        "weight": [each.weight if each.weight is None else each.weight.text(6) for each in ranks],
        "rank": [_rank_text(each) for each in ranks],
    }
    if any(each.estimate is not None for each in ranks):
        columns["estimate ± s.e."] = [
            "" if each.estimate is None else f"{each.estimate:,.4g} ± {each.standard_error:,.2g}"
            for each in ranks
        ]
    output.print_table(list(columns), zip(*columns.values(), strict=True))


def _rank_text(rank: "rnnwa.Rank") -> str | None:
    if rank.lower is None or rank.upper is None:
        return None if rank.lower is None else f"at least {rank.lower:,}"
    upper = f"{rank.upper:,}" if rank.upper < 10**9 else f"{rnnwa.round_up(rank.upper, 3):.2e}"
    return f"{rank.lower:,}" if rank.settled else f"{rank.lower:,} to {upper}"
