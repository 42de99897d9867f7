"""The kinds of spec.

Each has a module with `read(root)`. One that can be written also has `size(spec)` and `write(spec, arrays)`.
"""

from importlib import import_module
from types import ModuleType

FORMAT = 1
"""The version of the spec format that is written, and the highest that is read."""

ARRAY_FILE = "array file"

MODULES = {
    "wfa": "automata",
    "rnn": "networks",
    "network": "feedforward",
    "turing-machine": "machines",
    "counter-machine": "machines",
}


def module_for(kind: str) -> ModuleType:
    return import_module(f"rnnwa.spec.{MODULES[kind]}")


def file_kind(kind: str) -> str:
    """What `files.note_input` and `saving` call a spec of this kind."""
    return f"`kind: {kind}` spec"
