"""How a claim about the total mass is printed."""

from collections.abc import Mapping
from typing import Any

from rnnwa.check.claims import Claim
from rnnwa.cli import output


def claim_fields(claim: Claim) -> dict[str, Any]:
    return {"verdict": claim.verdict, "lower": claim.lower, "upper": claim.upper, "exact": claim.exact}


def print_fields(fields: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        output.print_json(fields)
        return
    facts = {name: _joined(value) for name, value in fields.items()}
    output.print_facts(_for_people(facts) if output.on_terminal() else facts)


def _joined(value: Any) -> Any:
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
