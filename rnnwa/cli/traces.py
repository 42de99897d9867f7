"""Printing `eval --trace`."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from rnnwa.algorithms.traces import Step
from rnnwa.cli import output
from rnnwa.numeric.weight import Weight

_PAIRS = 6
"""How many states or symbols a terminal shows at each step."""
_DIGITS = 4


def trace_fields(steps: Sequence[Step]) -> list[dict[str, Any]]:
    return [{"step": number, **vars(step)} for number, step in enumerate(steps)]


def print_trace(steps: Sequence[Step]) -> None:
    """A row for each step: its number, the symbol read, the state without its zeros, and what comes next."""
    rows = []
    for number, step in enumerate(steps):
        state = {name: value for name, value in step.state.items() if value}
        ranked = dict(sorted(step.next.items(), key=lambda pair: pair[1], reverse=True))
        taken = steps[number + 1].symbol if number + 1 < len(steps) else steps[0].symbol
        rows.append((number, step.symbol, _pairs(state), _pairs(ranked, taken)))
    output.print_table(["step", "read", "state", "next"], rows)


def _pairs(values: Mapping[str, Weight], wanted: str | None = None) -> str:
    """All in a pipe. On a terminal only the first few, with the `wanted` one among them."""
    if not output.on_terminal():
        return " ".join(f"{name}={value}" for name, value in values.items()) or "-"
    shown = dict(islice(values.items(), _PAIRS))
    if wanted is not None and wanted in values:
        shown[wanted] = values[wanted]
    more = [f"(+{len(values) - len(shown):,})"] if len(shown) < len(values) else []
    return (
        " ".join(
            [*(f"{output.shown_symbol(name)}={value.text(_DIGITS)}" for name, value in shown.items()), *more]
        )
        or "-"
    )
