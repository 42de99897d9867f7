"""The kinds of spec. A new kind is one folder and one line in `KINDS`.

A kind's module has `read(root)`, which gives its record, and `describe(spec)`, which gives what `rnnwa show`
prints. If the kind can be written, the module also has `size(spec)` and `write(spec, arrays)`. Modules and
classes are named as text, so that a command loads only the kinds that it meets.
"""

from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from rnnwa.errors import InputError, Location

if TYPE_CHECKING:
    from rnnwa.model import LanguageModel
    from rnnwa.spec.records import Spec

FORMAT = 1
"""The version of the spec format that is written, and the highest that is read."""

ARRAY_FILE = "array file"


class Kind(NamedTuple):
    module: str
    model: str = ""
    """The `LanguageModel` that is made from the record, as `module:class`, if the kind has one."""
    advice: str = ""
    """What to do with a spec that is no language model."""


_MACHINE = Kind("rnnwa.recurrent.machines.spec", advice="`rnnwa compile` turns it into one")

KINDS = {
    "wfa": Kind("rnnwa.automata.spec", "rnnwa.automata.model:Automaton"),
    "rnn": Kind("rnnwa.recurrent.spec", "rnnwa.recurrent.model:Network"),
    "ctc": Kind("rnnwa.ctc.spec", "rnnwa.ctc.model:Ctc"),
    "transformers": Kind("rnnwa.external.spec", "rnnwa.external.pretrained:Pretrained"),
    "grammar": Kind("rnnwa.grammars.spec", "rnnwa.grammars.model:Grammar"),
    "network": Kind("rnnwa.spec.feedforward", advice="use `rnnwa net predict`"),
    "turing-machine": _MACHINE,
    "counter-machine": _MACHINE,
}


def module_for(kind: str) -> ModuleType:
    return import_module(KINDS[kind].module)


def model_of(spec: "Spec", location: Location | None = None) -> "LanguageModel":
    """The language model that a record describes. `location` places the error if it describes none."""
    kind = KINDS[spec.kind]
    if not kind.model:
        models = " or ".join(f"`{name}`" for name, other in KINDS.items() if other.model)
        raise InputError(f"`kind: {spec.kind}` is not a language model ({models}); {kind.advice}", location)
    model: LanguageModel = resolve_name(kind.model)(spec)
    return model


def describe(spec: "Spec") -> dict[str, Any]:
    """The size, shape and symbols of a spec, as names and values that JSON can hold."""
    header = {"kind": spec.kind, "name": spec.name, "description": spec.description}
    return {name: text for name, text in header.items() if text} | dict(module_for(spec.kind).describe(spec))
