"""Weighted automata and recurrent language models: weights, best strings and consistency, with proofs.

The names are listed in `rnnwa.api.public`. They are imported on first use, so that a command loads only
what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rnnwa.api.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        from importlib.util import find_spec

        # `from rnnwa import limits` asks here first, and must not load the whole API to be told no.
        if name == "__all__" or not (name.startswith("_") or find_spec(f"rnnwa.{name}")):
            public = import_module("rnnwa.api.public")
            if name in ("__all__", *public.__all__):
                return getattr(public, name)
        raise AttributeError(f"module 'rnnwa' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
