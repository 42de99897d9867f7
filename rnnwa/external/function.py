"""A Python function from a list of prefixes to their log-probabilities, as a predictor."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError
from rnnwa.external.model import Output, Predictor, log_sum_exp
from rnnwa.indices import Indices

Function = Callable[[list[tuple[str, ...]]], Any]

SUM_TOLERANCE = 1e-4
"""How far from 1 a row's probabilities may sum, unless their type is too short to come so near."""

_ROUNDING = 1e-14
_BATCH_ENTRIES = 1 << 22


class FunctionPredictor(Predictor):
    def __init__(self, function: Function, alphabet: Alphabet) -> None:
        self._function, self.alphabet = function, alphabet
        self.batch = max(1, min(self.batch, _BATCH_ENTRIES // (len(alphabet) + 1)))

    def predict(self, prefixes: Indices) -> Output:
        return self._call(list(map(tuple, self.alphabet.names[prefixes].tolist())), prefixes)

    def read(self, string: Indices, known: int) -> tuple[float, Output]:
        names, total = tuple(self.alphabet.names[string]), 0.0
        size = max(1, min(self.batch, _BATCH_ENTRIES // len(string)))
        for first in range(known, len(string), size):
            lengths = range(first, min(first + size, len(string)))
            output = self._call(
                [names[:length] for length in lengths], [string[:length] for length in lengths]
            )
            total += output.logs(np.arange(len(lengths)), string[lengths]).sum()
        return total, self.predict(string[None])

    def _call(self, named: list[tuple[str, ...]], prefixes: Indices | Sequence[Indices]) -> Output:
        shape = (len(named), len(self.alphabet) + 1)
        table = _as_table(self._function(named))
        if table.shape != shape:
            raise InputError(
                f"the function gave an array of shape {table.shape}, but must give {shape}: "
                "a row for each prefix, with a column for each symbol and a last one for the end"
            )
        tolerance = max(SUM_TOLERANCE, 8 * float(np.finfo(table.dtype).eps))
        logs = table.astype(np.float64)
        totals = log_sum_exp(logs)
        if len(faulty := np.flatnonzero(~(np.abs(totals) <= tolerance))):
            raise self.fault(prefixes[faulty[0]], _problem(logs[faulty[0]], totals[faulty[0]]))
        # A row from single precision is made to sum to 1, so that no prefix is outweighed by its children.
        return Output(logs, np.where(np.abs(totals) > _ROUNDING, totals, 0))


def _as_table(result: Any) -> np.ndarray[Any, Any]:
    if hasattr(result, "detach"):  # a tensor of PyTorch's
        result = result.detach().cpu()
        result = result if result.element_size() > 2 else result.half()
    try:
        table = np.asarray(result)
    except ValueError:
        raise InputError("the function gave rows of different lengths") from None
    if table.dtype.kind not in "fiu":
        raise InputError(f"the function must give an array of log-probabilities, but gave {result!r:.60}")
    return table if table.dtype.kind == "f" else table.astype(np.float64)


def _problem(row: np.ndarray[Any, Any], total: float) -> str:
    if not (row < np.inf).all():
        return "holds NaN or +inf; a symbol that cannot follow has the log-probability -inf"
    if (row >= 0).all() and abs(row.sum() - 1) <= SUM_TOLERANCE:
        return "holds probabilities; give their natural logarithms"
    with np.errstate(over="ignore"):
        return f"has probabilities that sum to {np.exp(total):.6g}, not 1; apply a log-softmax to logits"
