"""The minimal form of a deterministic automaton that is given as a table (Moore, 1956).

Cost: one pass over the table for each symbol that it takes to tell two states apart, up to a fixed total.
"""

import numpy as np

from rnnwa.indices import Indices, Mask, distinct
from rnnwa.numeric.graphs import Graph

DEAD = -1
"""The state after a prefix that no accepted string begins with."""

_MOST_WORK = 2_000_000
"""The table entries after which the merging of equal states is given up."""


def minimal(table: Indices, kinds: Indices | Mask) -> tuple[Indices, Indices]:
    """The table without its dead states and with equal ones merged, and an old state for each new one.

    States of different `kinds` stay apart, and those of kind 0 do not accept. The order of states is kept.
    """
    size = len(table)
    arcs = distinct((table * size + np.arange(size)[:, None]).ravel())
    backwards = Graph(size, *np.divmod(arcs[arcs >= 0], max(size, 1)))
    live = np.flatnonzero(backwards.reachable(np.flatnonzero(kinds)))
    numbers = np.full(size + 1, DEAD)
    numbers[live] = np.arange(len(live))
    table, blocks = numbers[table[live]], np.append(kinds[live], DEAD)
    for _ in range(_MOST_WORK // (table.size + 30 * len(table) + 1)):
        names: dict[bytes, int] = {}
        rows = np.column_stack([blocks[:-1], blocks[table]])
        finer = np.array([*(names.setdefault(row.tobytes(), len(names)) for row in rows), DEAD])
        if np.array_equal(finer, blocks):
            members = np.unique(blocks[:-1], return_index=True)[1]
            return blocks[table[members]], live[members]
        blocks = finer
    return table, live
