"""Weighted automata and recurrent language models: weights, best strings and consistency, with proofs.

The public names are those that `rnnwa/api/public.py` imports. That file is read and not run, and each name
is imported on first use, so that a command loads only what it needs.
"""

import ast as _ast
from functools import cache as _cache
from importlib import import_module as _import_module
from pathlib import Path as _Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rnnwa.api.public import *  # noqa: F403
else:

    @_cache
    def _modules() -> dict[str, str]:
        """The module that defines each public name."""
        statements = _ast.parse((_Path(__file__).parent / "api" / "public.py").read_bytes()).body
        imports = [statement for statement in statements if isinstance(statement, _ast.ImportFrom)]
        return {alias.name: statement.module for statement in imports for alias in statement.names}

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return sorted(_modules())
        if name not in _modules():
            raise AttributeError(f"module 'rnnwa' has no attribute {name!r}")
        return globals().setdefault(name, getattr(_import_module(_modules()[name]), name))

    def __dir__() -> list[str]:
        return sorted(_modules())
