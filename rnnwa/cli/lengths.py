"""The table and the plot of the mass by length, for `consistency`."""

from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from pathlib import Path
from typing import Any

import rnnwa
from rnnwa.cli import output, plots

_ROWS = 30
_BAR = 24
_DIGITS = 4
_LOOSE = 3
"""Beside an estimate, an upper bound is shown only if it is within this factor of the estimate."""
_DOWN, _UP = (
    Context(17, rounding, MIN_EMIN, MAX_EMAX, traps=[]) for rounding in (ROUND_FLOOR, ROUND_CEILING)
)


def lengths_fields(lengths: "rnnwa.Lengths") -> dict[str, Any]:
    return {
        "expected_length": None if lengths.expected is None else vars(lengths.expected),
        "mass_by_length": [{"length": length, **vars(mass)} for length, mass in enumerate(lengths.masses)],
        "longer_mass": vars(lengths.longer),
        **({"missing_mass": vars(lengths.missing)} if lengths.missing else {}),
    }


def print_lengths(lengths: "rnnwa.Lengths") -> None:
    """In a pipe, each line is a name, the two bounds, and an estimate, its error and its samples, or `-`."""
    last = len(lengths.masses) - 1
    if not output.on_terminal():
        named = {f"length {length}": mass for length, mass in enumerate(lengths.masses)}
        named[f"length >{last}"] = lengths.longer
        named |= {"never_ends": lengths.missing} if lengths.missing else {}
        named |= {"expected_length": lengths.expected} if lengths.expected else {}
        output.print_table([], [(name, *vars(value).values()) for name, value in named.items()])
        return
    groups = [(_range_text(span), mass) for span, mass in lengths.grouped(_ROWS)]
    groups += [(f">{last}", lengths.longer), *([("never ends", lengths.missing)] if lengths.missing else [])]
    top = max(mass.value.copy_abs() for _, mass in groups if mass is not lengths.longer)
    columns = {"length": [name for name, _ in groups], "mass": [_mass_text(mass) for _, mass in groups]}
    proved = ["" if mass.estimate is None or _is_loose(mass) else _bounds_text(mass) for _, mass in groups]
    if any(proved):
        columns["proved" if lengths.basis == "real" else "bounds"] = proved
    columns[""] = [output.bar(_share(mass.value, top), _BAR) for _, mass in groups]
    output.console().print()
    output.print_table(list(columns), zip(*columns.values(), strict=True))
    facts = (
        {} if lengths.expected is None else {"expected length": _sentence(lengths.expected, _status(lengths))}
    )
    if lengths.runs is not None:
        facts["random runs"] = str(lengths.runs)
    if any(mass.estimate is not None for _, mass in groups):
        facts["±"] = "the standard error of an estimate; --json has all bounds"
    if facts:
        output.console().print()
        output.print_facts(facts)


def plot_lengths(lengths: "rnnwa.Lengths", path: Path) -> None:
    """Proved lower bounds as bars, the room up to the upper bounds as paler ones, and estimates as dots."""
    groups = lengths.grouped(120 if lengths.runs is None else 40)  # estimates need many runs in each group
    masses = [mass for _, mass in groups] + ([lengths.missing] if lengths.missing else [])
    top = max(mass.value.copy_abs() for mass in masses) or Decimal(1)
    unit = Decimal(1) if abs(top.adjusted()) < 100 else _DOWN.scaleb(1, top.adjusted())
    places, widths = (
        [(span[0] + span[-1]) / 2 for span, _ in groups],
        [0.85 * len(span) for span, _ in groups],
    )
    lower = [_share(mass.lower, unit) for _, mass in groups]
    upper = [0 if _is_loose(mass) or _is_sharp(mass) else _share(mass.upper, unit) for _, mass in groups]
    estimates = [
        (place, _share(mass.estimate, unit), _share(mass.standard_error, unit))
        for place, (_, mass) in zip(places, groups, strict=True)
        if mass.estimate is not None and mass.standard_error is not None
    ]
    status = _status(lengths)
    with plots.figure(path) as drawing:
        axes = drawing.subplots()
        if any(upper):
            axes.bar(places, upper, widths, color="#d3e0ee", label=f"at most ({status})")
        axes.bar(
            places, lower, widths, color="#2f6aa5", label=f"at least ({status})" if estimates else status
        )
        if estimates:
            x, y, errors = zip(*estimates, strict=True)
            axes.errorbar(
                x, y, errors, fmt="o", color="#d9541e", ms=3, capsize=2, label="estimate ± standard error"
            )
        axes.xaxis.get_major_locator().set_params(integer=True)
        if lengths.missing:
            _plot_missing(axes, lengths.missing, len(lengths.masses), unit)
        axes.set_xlabel("length" + (f", in groups of {len(groups[0][0])}" if len(groups[0][0]) > 1 else ""))
        axes.set_ylabel("mass" if unit == 1 else f"mass, in units of {output.cell(unit)}")
        mean = f"\nexpected length: {_sentence(lengths.expected, status)}" if lengths.expected else ""
        axes.set_title(f"Mass by length{mean}", fontsize=10)
        axes.legend()
        if estimates:
            axes.set_ylim(bottom=0)


def _plot_missing(axes: Any, missing: "rnnwa.Bounded", count: int, unit: Decimal) -> None:
    """Draw the runs that never end as one more bar, after the bars of `count` lengths."""
    ticks, width = [tick for tick in axes.get_xticks() if 0 <= tick < count], max(0.85, count / 15)
    place, share = count + 1.2 * width, _number(rnnwa.round_down(_DOWN.scaleb(missing.lower, 2), 3))
    bar = axes.bar(place, _share(missing.lower, unit), width, color="#b3261e", label="runs that never end")
    axes.bar_label(bar, [f"{share}%" if _is_sharp(missing) else f"≥ {share}%"], fontweight="bold")
    axes.set_xticks([*ticks, place], [*(f"{tick:.0f}" for tick in ticks), "never\nends"])
    axes.margins(y=0.1)


def _is_loose(mass: "rnnwa.Bounded") -> bool:
    """Whether the bounds say too little to be worth showing beside the estimate."""
    return not mass.upper <= _UP.multiply(mass.value.copy_abs(), _LOOSE)


def _mass_text(mass: "rnnwa.Bounded") -> str:
    return _texts(mass)[2] or _bounds_text(mass)


def _share(value: Decimal, whole: Decimal) -> float:
    return float(_DOWN.divide(value, whole)) if whole else 0.0


def _range_text(span: range) -> str:
    return str(span[0]) if len(span) == 1 else f"{span[0]}-{span[-1]}"


def _number(value: Decimal) -> str:
    return f"{value:e}" if value and value.adjusted() < -4 else output.cell(value)


def _texts(value: "rnnwa.Bounded") -> list[str]:
    """The two bounds, rounded outward, and the estimate with its standard error."""
    sampled = ""
    if value.estimate is not None and value.standard_error is not None:
        estimate, error = Context(_DIGITS - 1).plus(value.estimate), Context(2).plus(value.standard_error)
        sampled = f"{_number(estimate)} ± {_number(error)}"
    return [
        _number(rnnwa.round_down(value.lower, _DIGITS)),
        _number(rnnwa.round_up(value.upper, _DIGITS)),
        sampled,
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


def _status(lengths: "rnnwa.Lengths") -> str:
    return "proved" if lengths.basis == "real" else "ignoring rounding"


def _sentence(value: "rnnwa.Bounded", status: str) -> str:
    sampled = _texts(value)[2]
    return f"{_bounds_text(value)} ({status})" + (f"; {sampled} (estimate)" if sampled else "")
