"""`rnnwa show`"""

from typing import Any

from rnnwa.cli import options, output
from rnnwa.spec.reading import read_spec

PANEL = "Convert"
_LISTED = 40


def command(
    spec: options.PipedSpecArgument = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Describe a spec of any kind: its size, its shape and its symbols.

    Example: `rnnwa show specs/two-paths.yaml`
    """
    from rnnwa.api.facts import facts_of

    facts = facts_of(read_spec(options.spec_path(spec), options.overrides(settings)))
    if as_json:
        output.print_json(facts)
    else:
        output.print_facts({name: _brief(value) for name, value in facts.items()})


def _brief(value: Any) -> Any:
    """A list on one line; only JSON has all of a long one."""
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    if not isinstance(value, list):
        return value
    items = [item if item.strip(" ,") == item else repr(item) for item in value[:_LISTED]]
    return ", ".join(items) + (f" and {len(value) - _LISTED:,} more" if len(value) > _LISTED else "")
