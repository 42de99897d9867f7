"""Weighted automata and recurrent language models: weights, best strings and consistency, with proofs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rnnwa.errors import InputError, LimitError

if TYPE_CHECKING:
    from rnnwa.api.model import Model, load, loads
    from rnnwa.arithmetic.weight import Weight

# Each name is imported on first use, so that a command loads only what it needs.
_HOMES = {
    "api.model": ["Model", "load", "loads"],
    "arithmetic.weight": ["Weight"],
}
__all__ = ["InputError", "LimitError", "Model", "Weight", "load", "loads"]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"rnnwa.{home}"), name)
    raise AttributeError(f"module 'rnnwa' has no attribute {name!r}")
