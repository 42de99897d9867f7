"""Which of PyTorch's operations a forward pass uses that a network has no form for.

A comparison on random strings misses what a module does only to a rare token, late in a string, or within
rounding. The operation that does it is called on every string, though, and so it shows in one pass.
"""

from collections.abc import Callable
from typing import Any

from torch.overrides import TorchFunctionMode

from rnnwa.errors import InputError

_RECURRENT = {f"{cell}{form}" for cell in ("lstm", "gru", "rnn_tanh", "rnn_relu") for form in ("", "_cell")}
_LAYERS = """add addmm dropout dropout1d dropout2d einsum embedding linear log log_softmax matmul mm one_hot
    softmax"""
_MOVING = """cat chunk clone concat contiguous cpu cuda detach double expand expand_as flatten float getitem
    long movedim permute repeat reshape select split squeeze stack swapaxes t to transpose type type_as unbind
    unflatten unsqueeze view view_as"""
_PACKING = "_pack_padded_sequence _pad_packed_sequence index_select int scatter_ sort"
_MAKING = "arange as_tensor empty_like eye full new new_zeros tensor zero_ zeros zeros_like"
_ATTRIBUTES = "_set_grad_enabled dim get is_contiguous is_floating_point len numel set size"
_ALLOWED = _RECURRENT | set(f"{_LAYERS} {_MOVING} {_PACKING} {_MAKING} {_ATTRIBUTES}".split())


class _Recorder(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", "").removeprefix("__").removesuffix("__"), kwargs or {}
        if kwargs.get("max_norm") is not None:
            name = "max_norm"
        elif name == "getitem" and getattr(args[1], "ndim", 0) > 1 and not args[0].is_floating_point():
            name = "index"  # a table that replaces tokens, where one of floats would be an embedding
        if not (name in ("mul", "div") and isinstance(args[-1], int | float) and args[-1] == 1):
            self.names.append(name)
        return function(*args, **kwargs)


def require_only_layers(forward: Callable[[], object]) -> None:
    """It is an error if a call does more than apply recurrent and linear layers and move their numbers."""
    with _Recorder() as recorder:
        forward()
    if other := next((name for name in recorder.names if name not in _ALLOWED), None):
        raise InputError(f"its forward pass uses `{other}`, which is no part of a network")
    if _RECURRENT.isdisjoint(recorder.names):
        raise InputError("its forward pass is compiled, so its operations cannot be checked")
