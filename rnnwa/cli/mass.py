"""The commands `consistency` and `verify`, with the table and the plot of the mass by length."""

from collections.abc import Mapping
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from pathlib import Path
from typing import Annotated, Any

import typer

import rnnwa
from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import options, output
from rnnwa.cli.progress import working

_ROWS = 30
_BAR = 24
_DIGITS = 4
_DOWN, _UP = (
    Context(17, rounding, MIN_EMIN, MAX_EMAX, traps=[]) for rounding in (ROUND_FLOOR, ROUND_CEILING)
)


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
    lengths: Annotated[
        bool | None,
        typer.Option(
            "--lengths/--no-lengths",
            help="Also give the mass by length and the expected length. LSTMs and GRUs get them by default.",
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
    model = options.load(spec, settings)
    wanted = True if plot else False if check and lengths is None else lengths
    with working("Summing all strings", timeout) as budget:
        result, out_of_time, table, note = rnnwa.mass_report(
            model,
            tolerance=tolerance,
            digits=digits,
            decoder=decoder,
            lengths=wanted,
            timeout=budget,
            certificate=certificate,
        )
    if certificate is not None and result.certificate is None:
        output.print_note(f"{certificate} was not written, as no certificate was found.")
    fields = _claim_fields(result) | {"method": result.method, "reason": result.reason, **result.details}
    if result.estimate is not None:
        fields |= {name: getattr(result, name) for name in ("estimate", "standard_error", "samples")}
    if table is None:
        if note:
            output.print_note(note)
        elif wanted and out_of_time:
            output.print_note("There is no mass by length, as time ran out; try a longer --timeout.")
        _print_fields(fields, as_json)
    else:
        if lengths is not False:
            fields.pop("expected_length", None)  # the table has it
        _report_with_lengths(fields, table, lengths is not False, plot, as_json)
    if result.verdict == "unknown" and out_of_time and output.on_terminal():
        output.print_note("The search for a proof was cut short; a longer --timeout may decide.", "dim")
    if check:
        options.exit_with_answer(None if result.verdict == "unknown" else result.verdict == "consistent")


def _report_with_lengths(
    fields: dict[str, Any], table: "rnnwa.Lengths", shown: bool, plot: Path | None, as_json: bool
) -> None:

    if plot:
        plot_lengths(table, plot)
    _print_fields(fields | lengths_fields(table) if as_json and shown else fields, as_json)
    if shown and not as_json:
        print_lengths(table)


def verify(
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
        typer.Option(
            metavar="N",
            help="The number of digits in the bounds. The default is the certificate's, up to 100.",
        ),
    ] = None,
    timeout: Annotated[
        float, options.seconds_option("Stop after this many seconds, and exit with 3.")
    ] = DEFAULT_SECONDS,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Check a certificate again, without searching.

    Exits with 0 if it holds for this model, with 1 if it does not, and with 3 if time runs out. A certificate
    that rests on a tolerance holds only if `--tolerance` grants one at least as large.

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
    _print_fields(fields | {"reason": outcome.claim.reason if outcome.claim else outcome.problem}, as_json)
    options.exit_with_answer(outcome.valid)


def _claim_fields(claim: rnnwa.Claim) -> dict[str, Any]:
    return {"verdict": claim.verdict, "lower": claim.lower, "upper": claim.upper, "exact": claim.exact}


def _print_fields(fields: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        output.print_json({k: vars(v) if isinstance(v, rnnwa.Bounded) else v for k, v in fields.items()})
        return
    facts = {name: _joined(value) for name, value in fields.items()}
    output.print_facts(_for_people(facts) if output.on_terminal() else facts)


def _joined(value: Any) -> Any:
    if isinstance(value, rnnwa.Bounded):
        return (
            output.between(value.lower, value.upper)
            if output.on_terminal()
            else _joined([value.lower, value.upper])
        )
    return " ".join(map(output.cell, value)) if isinstance(value, list | tuple) else value


def _for_people(facts: Mapping[str, Any]) -> dict[str, Any]:
    """The two bounds as one line that says what they bound, and without what another line repeats."""
    mass = output.between(facts.get("lower"), facts.get("upper"))
    shown: dict[str, Any] = {}
    for name, value in facts.items():
        if name == "lower":
            shown["total mass"] = mass
        elif name == "estimate":
            if value is not None:
                shown["estimated mass"] = f"{value:.4g}{_error_of_estimate(facts)} (not proved)"
        elif name in ("standard_error", "samples"):
            continue
        elif name == "exact" and "qp(" in str(value):
            shown[name] = f"{value}, where qp(a, q) = (1 - a)(1 - aq)(1 - aq²)..."
        elif name != "upper" and (name, value) not in [("exact", mass), ("method", "none")]:
            shown[name] = output.shortened(value) if isinstance(value, str) and name != "reason" else value
    return shown


def _error_of_estimate(facts: Mapping[str, Any]) -> str:
    error = facts.get("standard_error")
    return "" if error is None else f" ± {error:.2g}, from {facts['samples']:,} runs"


def lengths_fields(lengths: "rnnwa.Lengths") -> dict[str, Any]:
    return {
        "expected_length": None if lengths.expected is None else vars(lengths.expected),
        "mass_by_length": [{"length": length, **vars(mass)} for length, mass in enumerate(lengths.masses)],
        "longer_mass": vars(lengths.longer),
    }


def print_lengths(lengths: "rnnwa.Lengths") -> None:
    """In a pipe, each line is a name, the two bounds, and an estimate, its error and its samples, or `-`."""
    last = len(lengths.masses) - 1
    if not output.on_terminal():
        named = {f"length {length}": mass for length, mass in enumerate(lengths.masses)}
        named[f"length >{last}"] = lengths.longer
        named |= {"expected_length": lengths.expected} if lengths.expected else {}
        output.print_table([], [(name, *vars(value).values()) for name, value in named.items()])
        return
    groups = [(_range_text(span), mass) for span, mass in lengths.grouped(_ROWS)]
    top = max(mass.value.copy_abs() for _, mass in groups)
    bars = [*(output.bar(_share(mass.value, top), _BAR) for _, mass in groups), ""]
    groups.append((f">{last}", lengths.longer))
    if all(_is_sharp(mass) for _, mass in groups[:-1]):
        columns, cells = ["mass"], [[_bounds_text(mass)] for _, mass in groups]
    else:
        columns, cells = (
            ["at least", "at most", "estimate ± s.e."],
            [_texts(mass) for _, mass in groups],
        )
    rows = [[name, *texts, picture] for (name, _), texts, picture in zip(groups, cells, bars, strict=True)]
    output.console().print()
    output.print_table(["length", *columns, ""], rows)
    facts = {} if lengths.expected is None else {"expected length": _sentence(lengths.expected)}
    if lengths.runs is not None:
        facts["random runs"] = str(lengths.runs)
    if facts:
        output.console().print()
        output.print_facts(facts)


def plot_lengths(lengths: "rnnwa.Lengths", path: Path) -> None:
    """Proved lower bounds as bars, the room up to the upper bounds as paler ones, and estimates as dots."""
    groups = lengths.grouped(120)
    top = max(mass.value.copy_abs() for _, mass in groups) or Decimal(1)
    unit = Decimal(1) if abs(top.adjusted()) < 100 else _DOWN.scaleb(1, top.adjusted())
    places, widths = (
        [(span[0] + span[-1]) / 2 for span, _ in groups],
        [0.85 * len(span) for span, _ in groups],
    )
    lower, upper = ([_share(getattr(mass, end), unit) for _, mass in groups] for end in ("lower", "upper"))
    guesses = [
        (place, _share(mass.estimate, unit), _share(mass.standard_error, unit))
        for place, (_, mass) in zip(places, groups, strict=True)
        if mass.estimate is not None and mass.standard_error is not None
    ]
    with output.figure(path) as drawing:
        axes = drawing.subplots()
        if guesses:
            axes.bar(places, upper, widths, color="#d3e0ee", label="at most (proved)")
            x, y, errors = zip(*guesses, strict=True)
            axes.errorbar(x, y, errors, fmt="o", color="#d9541e", ms=4, label="estimate ± standard error")
            axes.set_ylim(0, min(2.5 * _share(top, unit), 1.05 * max(upper)))
        axes.bar(places, lower, widths, color="#2f6aa5", label="at least (proved)" if guesses else "proved")
        axes.set_xlabel("length" + (f", in groups of {len(groups[0][0])}" if len(groups[0][0]) > 1 else ""))
        axes.set_ylabel("mass" if unit == 1 else f"mass, in units of {output.cell(unit)}")
        axes.xaxis.get_major_locator().set_params(integer=True)
        mean = f"\nexpected length: {_sentence(lengths.expected)}" if lengths.expected else ""
        axes.set_title(f"Mass by length{mean}", fontsize=10)
        axes.legend()


def _share(value: Decimal, whole: Decimal) -> float:
    return float(_DOWN.divide(value, whole)) if whole else 0.0


def _range_text(span: range) -> str:
    return str(span[0]) if len(span) == 1 else f"{span[0]}-{span[-1]}"


def _number(value: Decimal) -> str:
    return f"{value:e}" if value and value.adjusted() < -4 else output.cell(value)


def _texts(value: "rnnwa.Bounded") -> list[str]:
    """The two bounds, rounded outward, and the estimate with its standard error."""
    guess = ""
    if value.estimate is not None and value.standard_error is not None:
        estimate, error = Context(_DIGITS - 1).plus(value.estimate), Context(2).plus(value.standard_error)
        guess = f"{_number(estimate)} ± {_number(error)}"
    return [
        _number(rnnwa.round_down(value.lower, _DIGITS)),
        _number(rnnwa.round_up(value.upper, _DIGITS)),
        guess,
    ]


def _is_sharp(value: "rnnwa.Bounded") -> bool:
    return (
        _UP.subtract(value.upper, value.lower) <= _DOWN.scaleb(value.lower.copy_abs(), -_DIGITS - 2)
        and value.lower.is_finite()
    )


def _bounds_text(value: "rnnwa.Bounded") -> str:
    """One number if the bounds agree to more digits than it has. A vast upper bound is left to JSON."""
    lower, upper, _ = _texts(value)
    if _is_sharp(value):
        return _number(Context(_DIGITS + 1, Emin=MIN_EMIN, Emax=MAX_EMAX).normalize(value.lower))
    vast = value.upper > _UP.scaleb(max(value.lower, Decimal(1)), 6)
    return f"at least {lower}" if vast else f"{lower} to {upper}"


def _sentence(value: "rnnwa.Bounded") -> str:
    guess = _texts(value)[2]
    return f"{_bounds_text(value)} (proved)" + (f"; {guess} (estimate)" if guess else "")
