"""One very long string on a network that forgets, as a batch of overlapping stretches.

Each stretch begins a little early, from the wrong state. If by its proper start it has the state with which
the stretch before it ends, then it has forgotten that, and the stretches together are the true run. A network
that forgets so much also forgets its rounding errors, so no other guard is needed.
"""

import numpy as np

from rnnwa.arithmetic.wide import Wide
from rnnwa.indices import Indices
from rnnwa.models.language import FIRST_ROW
from rnnwa.models.network import NetworkLanguage, NetworkState

LONG = 20_000
"""The shortest string that is worth dividing."""

_OVERLAP = 512
_STRETCHES = 128
_SAME = 1e-12


def weigh_in_stretches(language: NetworkLanguage, symbols: Indices) -> Wide | None:
    """The string's weight, in doubles. None if the network does not forget quickly enough."""
    if len(symbols) >= LONG and weigh_in_stretches(language, symbols[: 8 * _OVERLAP]) is None:
        return None  # found out at little cost
    rows = np.arange(min(_STRETCHES, len(symbols) // (4 * _OVERLAP)))
    length = (len(symbols) - _OVERLAP - 1) // len(rows)
    starts = rows * length

    def read(state: NetworkState, steps: range) -> NetworkState:
        for step in steps:
            state = language.step(state, rows, symbols[starts + step])
        return state

    early = read(language.step(language.start(), np.zeros_like(rows), symbols[starts]), range(1, _OVERLAP))
    late = read(early, range(_OVERLAP, _OVERLAP + length))
    for before, after in zip(sum(late.memories, ()), sum(early.memories, ()), strict=True):
        if not np.allclose(before[:-1], after[1:], _SAME, _SAME):
            return None
    tail = symbols[starts[-1] + _OVERLAP + length :]
    last = language.run(language.step(late, rows[-1:], tail[:1]), tail[1:])
    weight: Wide = language.stop(last, FIRST_ROW)
    for row in rows[:-1]:
        weight = weight * late.weight[[row]] / early.weight[[row + 1]]
    return weight
