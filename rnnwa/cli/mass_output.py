"""How `consistency`, `verify` and `mass` print a mass, with its bounds and its estimate."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import rnnwa
from rnnwa.cli import output


def print_fields(fields: Mapping[str, Any], as_json: bool, label: str = "total mass") -> None:
    """A terminal shows the two bounds on one line, under `label`."""
    if as_json:
        output.print_json({k: vars(v) if isinstance(v, rnnwa.Bounded) else v for k, v in fields.items()})
        return
    facts = {name: _joined(value) for name, value in fields.items()}
    output.print_facts(_for_people(facts, label) if output.on_terminal() else facts)


def _joined(value: Any) -> Any:
    if isinstance(value, rnnwa.Bounded):
        return (
            output.between(value.lower, value.upper)
            if output.on_terminal()
            else _joined([value.lower, value.upper])
        )
    return " ".join(map(output.cell, value)) if isinstance(value, list | tuple) else value


def _for_people(facts: Mapping[str, Any], label: str) -> dict[str, Any]:
    """The two bounds as one line that says what they bound, and without what another line repeats."""
    mass = output.between(facts.get("lower"), facts.get("upper"))
    shown: dict[str, Any] = {}
    for name, value in facts.items():
        if name == "lower":
            shown[label] = mass
        elif name == "estimate":
            if value is not None:
                number = format(value, "g" if isinstance(value, Decimal) else ".4g")
                shown["estimated mass"] = f"{number}{_error_of_estimate(facts)} (not proved)"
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
