"""Which tensor of a state dictionary has which role in a recurrent language model.

A reading is an embedding or one-hot input, then every recurrent and linear module in some order, and then an
output. It is possible if each part is as wide as the next expects. Names count only where PyTorch itself
gives them: the tensors within a module, such as `weight_hh_l0`, and the positions in a ModuleList.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from rnnwa.errors import InputError, quoted, suggestion
from rnnwa.spec.arrays import Tensors, shaped

ONE_HOT = "one-hot"

_LAYER = re.compile(r"(.*)weight_hh(?:_l(\d{1,6}))?")
_LIST_ENTRY = re.compile(r"((?:.*\.)?)(\d{1,6})\.(.*)")
_MOST_READINGS = 24
_MOST_ORDERS = 20_000
"""How many partial orders of the modules are tried before the user is asked for one."""


class Choices(NamedTuple):
    """What the user has settled. These are the options of `rnnwa import torch`."""

    embedding: str | None = None
    layers: Sequence[str] | None = None
    output: str | None = None
    initial: Sequence[str] | None = None


@dataclass(frozen=True)
class Module:
    prefix: str
    """How the names of its tensors begin."""
    inputs: int
    outputs: int
    suffixes: tuple[str, ...] = ()
    """How they end, for each recurrent layer. A linear module has none."""

    @property
    def name(self) -> str:
        return self.prefix.rstrip("._") or "."


class Reading(NamedTuple):
    embedding: str
    """The name of a tensor, or `ONE_HOT`."""
    modules: tuple[Module, ...]
    output: str
    tables: tuple[str, ...]
    """Every tensor that is the embedding or the output, as tied weights may be saved under several names."""


def bias_of(weight: str) -> str:
    return weight.removesuffix("weight") + "bias"


def readings(tensors: Tensors, size: int, choices: Choices) -> list[Reading]:
    """The possible readings for a vocabulary of some size, up to a few dozen. There is at least one."""
    recurrent = _recurrent_modules(tensors)
    matrices = [name for name in sorted(tensors) if name.endswith("weight") and tensors[name].ndim == 2]
    linear = {name: Module(name.removesuffix("weight"), *tensors[name].shape[::-1]) for name in matrices}
    listed = _listed_modules([*recurrent, *linear.values()], choices.layers or ())
    embedding = (
        choices.embedding if choices.embedding == ONE_HOT else _table(tensors, choices.embedding, size)
    )
    output = _table(tensors, choices.output, size)
    tables = [name for name in matrices if len(tensors[name]) == size and linear[name] not in listed]
    tables += [name for name in dict.fromkeys([embedding, output]) if name in tensors and name not in tables]
    if not tables:
        raise _no_output(tensors, matrices, size)
    modules = [*recurrent, *(module for name, module in linear.items() if name not in tables)]
    ties = _ties(tensors, tables, [name for name in (embedding, output) if name])
    if len(ties) > 2:
        raise InputError(
            f"the tensors {', '.join(quoted(tie[0]) for tie in ties)} all have a row for each token, but a "
            "model has one embedding and one output; name any that is a projection in --layers"
        )
    found = (
        Reading(first, order, last, tuple(tables))
        for first, last in _ends(tensors, ties, embedding, output)
        for order in _orders(modules, listed, size if first == ONE_HOT else tensors[first].shape[1])
        if order[-1].outputs == tensors[last].shape[1]
    )
    if not (possible := list(islice(found, _MOST_READINGS))):
        raise _no_reading(tensors, tables, modules, size, choices)
    return possible


def only_reading(possible: list[Reading]) -> Reading:
    """The one reading, or else an error that names the options that choose among them."""
    first, *others = possible
    questions = []
    if len(embeddings := dict.fromkeys(reading.embedding for reading in possible)) > 1:
        questions.append(
            "what the input is; add " + " or ".join(f"--embedding {name!r}" for name in embeddings)
        )
    if len(orders := dict.fromkeys(",".join(part.name for part in each.modules) for each in possible)) > 1:
        options = " or ".join(f"--layers {order!r}" for order in islice(orders, 2))
        questions.append(f"the order of the modules; give it, as in {options}")
    if others:
        raise InputError("the shapes do not say " + "; nor do they say ".join(questions))
    return first


def _recurrent_modules(tensors: Tensors) -> list[Module]:
    if any(name.endswith("_reverse") for name in tensors):
        raise InputError("this network is bidirectional, so it does not predict the next symbol")
    numbers: dict[str, list[str | None]] = {}
    for match in filter(None, map(_LAYER.fullmatch, sorted(tensors))):
        numbers.setdefault(match[1], []).append(match[2])
    if not numbers:
        raise InputError(
            "no tensor's name ends in `weight_hh_l0`, so this has no RNN, LSTM or GRU module; "
            "`rnnwa.from_torch` and `rnnwa import transformers` take other models"
        )
    modules = []
    for prefix, layers in numbers.items():
        suffixes = ("",) if layers == [None] else tuple(f"_l{number}" for number in range(len(layers)))
        inputs = require(tensors, f"{prefix}weight_ih{suffixes[0]}", [None, None]).shape[1]
        outputs = require(tensors, f"{prefix}weight_hh{suffixes[-1]}", [None, None]).shape[1]
        modules.append(Module(prefix, inputs, outputs, suffixes))
    return modules


def require(tensors: Tensors, name: str, shape: Sequence[int | None]) -> np.ndarray:
    if name not in tensors:
        raise InputError(f"the tensor {quoted(name)} is missing; save the whole state dictionary")
    return shaped(name, tensors[name], shape)


def _listed_modules(modules: list[Module], names: Sequence[str]) -> list[Module]:
    known = {module.name: module for module in modules}
    for place, name in enumerate(names):
        if name not in known:
            raise InputError(f"there is no module {quoted(name)} for --layers; {suggestion(name, known)}")
        if name in names[:place]:
            raise InputError(f"the module {quoted(name)} is twice in --layers; name it once")
    return [known[name] for name in names]


def _table(tensors: Tensors, given: str | None, size: int) -> str | None:
    """The tensor that an option names, by its own name or its module's."""
    if given is None:
        return None
    name = given if given in tensors else f"{given}.weight"
    if name not in tensors:
        matrices = [name for name, tensor in tensors.items() if tensor.ndim == 2]
        raise InputError(f"there is no tensor {quoted(given)}; {suggestion(given, matrices)}")
    require(tensors, name, [size, None])
    return name


def _ties(tensors: Tensors, tables: list[str], named: list[str]) -> list[list[str]]:
    """The tables in groups that are equal. Each group begins with any that the user has named."""
    ties: list[list[str]] = []
    for name in sorted(tables, key=lambda name: name not in named):
        if tie := next((tie for tie in ties if np.array_equal(tensors[tie[0]], tensors[name])), None):
            tie.append(name)
        else:
            ties.append([name])
    return ties


def _ends(
    tensors: Tensors, ties: list[list[str]], embedding: str | None, output: str | None
) -> Iterator[tuple[str, str]]:
    """The embeddings and outputs that use every table. An embedding module has no bias."""
    for first, last in [(ties[0], ties[-1]), (ties[-1], ties[0])][: len(ties)]:
        ordered = sorted(
            last, key=lambda name: (name != output, bias_of(name) not in tensors, name == embedding)
        )
        if output not in (None, ordered[0]):
            continue
        lone = first == last == ordered[:1]
        inputs = [name for name in first if name == embedding or bias_of(name) not in tensors]
        if lone or embedding == ONE_HOT:
            inputs = [*first, ONE_HOT] if lone else []
        elif embedding is None:
            inputs = sorted(inputs, key=ordered[0].__eq__)[:1]
        yield from ((name, ordered[0]) for name in inputs if embedding in (None, name))


def _orders(modules: list[Module], listed: list[Module], width: int) -> Iterator[tuple[Module, ...]]:
    """The orders in which the widths fit. Listed modules go first, and a ModuleList keeps its order."""
    waiting: list[tuple[Module, ...]] = [()]
    for _ in range(_MOST_ORDERS):
        if not waiting:
            return
        order = waiting.pop()
        rest = [module for module in modules if module not in order]
        if not rest:
            yield order
        free = listed[len(order) : len(order) + 1] or _first_entries(rest)
        inputs = order[-1].outputs if order else width
        waiting += [(*order, module) for module in reversed(free) if module.inputs == inputs]
    raise InputError("the modules can be put in too many orders; give theirs with --layers")


def _first_entries(modules: list[Module]) -> list[Module]:
    """The modules that no other comes before in a ModuleList."""
    entries = {module: _LIST_ENTRY.fullmatch(module.prefix) for module in modules}
    least: dict[tuple[str, str], int] = {}
    for entry in filter(None, entries.values()):
        least[entry[1], entry[3]] = min(int(entry[2]), least.get((entry[1], entry[3]), 10**6))
    return [
        part for part, entry in entries.items() if not entry or int(entry[2]) == least[entry[1], entry[3]]
    ]


def _no_output(tensors: Tensors, matrices: list[str], size: int) -> InputError:
    if not matrices:
        return InputError(f"there is no output layer, whose `weight` would have {size} rows")
    name = min(matrices, key=lambda name: abs(len(tensors[name]) - size))
    return InputError(
        f"{quoted(name)} has {len(tensors[name])} rows, but the vocabulary has {size} tokens; "
        "list every token, special ones too"
    )


def _no_reading(
    tensors: Tensors, tables: list[str], modules: list[Module], size: int, choices: Choices
) -> InputError:
    parts = [f"{quoted(name)} is {size} by {tensors[name].shape[1]}" for name in tables]
    parts += [f"{quoted(module.name)} takes {module.inputs} and gives {module.outputs}" for module in modules]
    options = " with these options" if any(choices[:3]) else ""
    return InputError(
        f"no embedding or one-hot input, chain of modules and output fit together{options}: "
        f"there are {size} tokens, {', '.join(parts[:12])}"
    )
