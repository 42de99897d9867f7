"""A fingerprint of what a model computes with. It ignores comments, names and how the numbers are stored."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from rnnwa.automata.model import Automaton
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import AutomatonSpec, NetworkSpec

_NAMES = ("name", "description", "neurons", "separator", "marker")


def model_digest(model: LanguageModel) -> str:
    return digest(model.written if isinstance(model, Automaton) else model.spec)


def digest(spec: AutomatonSpec | NetworkSpec) -> str:
    hashed = hashlib.sha256(spec.kind.encode())
    for part in _parts(spec):
        hashed.update(len(part).to_bytes(8, "little") + part)
    return f"sha256:{hashed.hexdigest()}"


def _parts(value: Any) -> Iterator[bytes]:
    if isinstance(value, Numbers):
        inexact = np.zeros(value.shape, bool) if value.binary else value.values != value.floats
        yield from _parts(value.shape)
        yield (value.floats + 0.0).astype("<f8").tobytes()  # adding 0 makes -0 into 0
        yield np.packbits(inexact).tobytes()
        yield " ".join(f"{top:x}/{bottom:x}" for top, bottom in value[inexact].ratios()).encode()
    elif isinstance(value, np.ndarray):
        yield value.astype("<i8").tobytes()
    elif is_dataclass(value):
        for field in fields(value):
            if field.name not in _NAMES:
                item = getattr(value, field.name)
                named_states = isinstance(value, AutomatonSpec) and field.name == "states"
                yield from _parts(len(item) if named_states else item)
    elif isinstance(value, tuple) and any(map(is_dataclass, value)):
        for item in (len(value), *value):
            yield from _parts(item)
    else:
        yield json.dumps(value).encode()
