"""How a claim about the total mass is printed."""

from collections.abc import Mapping
from typing import Any

from rnnwa.cli import output
from rnnwa.proofs.claims import Claim

_LONGEST = 200
"""The characters of a fraction or a string that a terminal shows."""


def claim_fields(claim: Claim) -> dict[str, Any]:
    return {"verdict": claim.verdict, "lower": claim.lower, "upper": claim.upper, "exact": claim.exact}


def print_fields(fields: Mapping[str, Any], as_json: bool) -> None:
    """As JSON or one a line. A terminal leaves out what is missing, and shortens what is long."""
    if as_json:
        output.print_json(fields)
    elif output.on_terminal():
        present = {name: value for name, value in fields.items() if value is not None}
        output.print_facts(
            {name.replace("_", " "): _shortened(name, value) for name, value in present.items()}
        )
    else:
        output.print_facts({name: _joined(value) for name, value in fields.items()})


def _joined(value: Any) -> Any:
    return " ".join(map(output.cell, value)) if isinstance(value, list | tuple) else value


def _shortened(name: str, value: Any) -> Any:
    if name == "estimate":
        return f"{value:.4g} (not proved)"
    text = _joined(value)
    if not isinstance(text, str) or name == "reason":
        return text
    if len(text) > _LONGEST:
        return f"{text[:40]}…{text[-20:]} ({len(text):,} characters; --json gives them all)"
    return output.shown(text)
