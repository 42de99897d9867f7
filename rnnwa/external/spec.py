"""`kind: transformers` specs, which name a causal language model of the transformers library."""

from dataclasses import dataclass
from typing import Any

from rnnwa.spec.arrays import ArrayWriter
from rnnwa.spec.nodes import HEADER_KEYS, Node
from rnnwa.spec.records import Spec

_OPTIONS = ("revision", "start", "end")


@dataclass(frozen=True, eq=False)
class TransformersSpec(Spec):
    kind = "transformers"
    model: str
    """Its name on the Hugging Face Hub, or the path of its folder."""
    revision: str | None = None
    start: str | None = None
    """The token that is read first. By default it is the tokenizer's own, and so is `end`."""
    end: str | None = None


def read(root: Node) -> TransformersSpec:
    fields = root.fields(["model"], [*HEADER_KEYS, *_OPTIONS])
    texts = {key: fields[key].text() for key in ("model", *_OPTIONS) if key in fields}
    for key, text in texts.items():
        if not text:
            raise fields[key].error(f"`{key}` is empty")
    return TransformersSpec(**texts)


def size(spec: TransformersSpec) -> int:
    return 0


def write(spec: TransformersSpec, arrays: ArrayWriter) -> dict[str, Any]:
    return describe(spec)


def describe(spec: TransformersSpec) -> dict[str, Any]:
    return {key: value for key in ("model", *_OPTIONS) if (value := getattr(spec, key)) is not None}
