"""`--device`, which every command that reads a model takes."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

DeviceOption = Annotated[
    str | None,
    typer.Option(
        "--device", metavar="NAME", help="Where PyTorch runs a transformers model: `cpu`, `cuda` or `mps`."
    ),
]

_VARIABLE = "RNNWA_DEVICE"
_MODEL_ARGUMENTS = {"spec", "first", "source"}


def with_device(command: Callable[..., None]) -> Callable[..., None]:
    """The command with the option, if it reads a model. The option holds for every model that it reads."""
    signature = inspect.signature(command, eval_str=True)
    if _MODEL_ARGUMENTS.isdisjoint(signature.parameters):
        return command

    @wraps(command)
    def run(device: str | None, **keywords: Any) -> None:
        before = os.environ.get(_VARIABLE, "")
        os.environ[_VARIABLE] = device or before
        try:
            command(**keywords)
        finally:
            os.environ[_VARIABLE] = before

    option = inspect.Parameter(
        "device", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=DeviceOption
    )
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {"device": DeviceOption}
    return run
