"""A prefix and length limits as a pattern, so that an automaton's exact methods apply within them."""

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.errors import LimitError
from rnnwa.products.pattern import Pattern


def of_scope(scope: Scope, symbols: int) -> Pattern:
    """The strings in scope. A state counts the symbols read, up to the last number that matters."""
    prefix, last = np.array(scope.prefix, np.int64), scope.min_len if scope.max_len is None else scope.max_len
    # Each symbol of the prefix has a column of its own, and all others share one.
    kinds, columns = np.unique(
        np.where(np.isin(np.arange(symbols), prefix), np.arange(symbols), -1), False, True
    )
    if last * len(kinds) > limits.PATTERN_ARCS:
        raise LimitError(f"the length limits need more than the limit of {limits.PATTERN_ARCS:,} arcs")
    free = np.arange(len(prefix), last + (scope.max_len is None))
    sources = np.append(np.arange(len(prefix)), free.repeat(len(kinds)))
    read = np.append(columns[prefix], np.tile(np.arange(len(kinds)), len(free)))
    accepting = np.append(np.arange(last + 1) >= scope.min_len, False)
    return Pattern(columns, sources * symbols + read, np.minimum(sources + 1, last), accepting)
