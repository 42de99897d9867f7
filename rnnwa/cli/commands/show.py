"""`rnnwa show`"""

from typing import Any

from rnnwa.cli import inputs, options, output
from rnnwa.spec.reading import read_spec

_LISTED = 40


def command(
    spec: options.PipedSpecArgument = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Describe any spec: its size, shape and symbols.

    Example: `rnnwa show specs/two-paths.yaml`
    """
    from rnnwa.api.facts import facts_of

    with inputs.reading(spec) as path:
        facts = facts_of(read_spec(path, inputs.overrides(settings)))
    if as_json:
        output.print_json(facts)
    else:
        output.print_facts({name: _brief(value) for name, value in facts.items()})


def _brief(value: Any) -> Any:
    """A list on one line; only JSON has all of a long one."""
    if value == "":
        return output.shown(value)
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    if not isinstance(value, list):
        return value
    items = map(output.shown_symbol, value[:_LISTED])
    return ", ".join(items) + (f" and {len(value) - _LISTED:,} more" if len(value) > _LISTED else "")
