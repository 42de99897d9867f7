"""From a spec to the language model that it describes."""

from rnnwa.automata.model import Automaton
from rnnwa.errors import InputError, Location
from rnnwa.files import PathLike, display_name
from rnnwa.model import LanguageModel
from rnnwa.recurrent.model import Network
from rnnwa.spec.reading import Overrides, read_spec
from rnnwa.spec.records import AutomatonSpec, NetworkSpec, Spec


def model_of(spec: Spec, location: Location | None = None) -> LanguageModel:
    if isinstance(spec, AutomatonSpec):
        return Automaton(spec)
    if isinstance(spec, NetworkSpec):
        return Network(spec)
    advice = "use `rnnwa net predict`" if spec.kind == "network" else "`rnnwa compile` turns it into one"
    raise InputError(f"`kind: {spec.kind}` is not a language model (`wfa` or `rnn`); {advice}", location)


def load_model(path: PathLike, overrides: Overrides | None = None) -> LanguageModel:
    return model_of(read_spec(path, overrides), Location(display_name(path)))
