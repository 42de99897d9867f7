"""Printing the mass by length: a table with a chart, JSON, and a picture."""

from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from pathlib import Path
from typing import Any

from rnnwa.algorithms.lengths_result import DOWN, UP, Bounded, Lengths
from rnnwa.cli import output
from rnnwa.cli.charts import bar
from rnnwa.cli.plots import figure
from rnnwa.numeric.rounding import round_down, round_up

_ROWS = 30
_BAR = 24
_DIGITS = 4


def lengths_fields(lengths: Lengths) -> dict[str, Any]:
    return {
        "expected_length": None if lengths.expected is None else vars(lengths.expected),
        "mass_by_length": [{"length": length, **vars(mass)} for length, mass in enumerate(lengths.masses)],
        "longer_mass": vars(lengths.longer),
    }


def print_lengths(lengths: Lengths) -> None:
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
    bars = [*(bar(_share(mass.value, top), _BAR) for _, mass in groups), ""]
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


def plot_lengths(lengths: Lengths, path: Path) -> None:
    """Proved lower bounds as bars, the room up to the upper bounds as paler ones, and estimates as dots."""
    groups = lengths.grouped(120)
    top = max(mass.value.copy_abs() for _, mass in groups) or Decimal(1)
    unit = Decimal(1) if abs(top.adjusted()) < 100 else DOWN.scaleb(1, top.adjusted())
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
    with figure(path) as drawing:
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
    return float(DOWN.divide(value, whole)) if whole else 0.0


def _range_text(span: range) -> str:
    return str(span[0]) if len(span) == 1 else f"{span[0]}-{span[-1]}"


def _number(value: Decimal) -> str:
    return f"{value:e}" if value and value.adjusted() < -4 else output.cell(value)


def _texts(value: Bounded) -> list[str]:
    """The two bounds, rounded outward, and the estimate with its standard error."""
    guess = ""
    if value.estimate is not None and value.standard_error is not None:
        estimate, error = Context(_DIGITS - 1).plus(value.estimate), Context(2).plus(value.standard_error)
        guess = f"{_number(estimate)} ± {_number(error)}"
    return [_number(round_down(value.lower, _DIGITS)), _number(round_up(value.upper, _DIGITS)), guess]


def _is_sharp(value: Bounded) -> bool:
    return (
        UP.subtract(value.upper, value.lower) <= DOWN.scaleb(value.lower.copy_abs(), -_DIGITS - 2)
        and value.lower.is_finite()
    )


def _bounds_text(value: Bounded) -> str:
    """One number if the bounds agree to more digits than it has. A vast upper bound is left to JSON."""
    lower, upper, _ = _texts(value)
    if _is_sharp(value):
        return _number(Context(_DIGITS + 1, Emin=MIN_EMIN, Emax=MAX_EMAX).normalize(value.lower))
    vast = value.upper > UP.scaleb(max(value.lower, Decimal(1)), 6)
    return f"at least {lower}" if vast else f"{lower} to {upper}"


def _sentence(value: Bounded) -> str:
    guess = _texts(value)[2]
    return f"{_bounds_text(value)} (proved)" + (f"; {guess} (estimate)" if guess else "")
