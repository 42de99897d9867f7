"""A batch of strings as a tree of their prefixes.

Strings that begin alike have the same states there, so each distinct prefix is computed once, and nothing is
padded. On words this saves about a quarter of the work. The cost is linear in the batch's symbols.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from rnnwa.indices import Indices


class Level(NamedTuple):
    """The prefixes of one length. Those that go on come first."""

    rows: slice  # their nodes
    continued: int  # how many prefixes of the level before go on into this one
    parents: Indices | None  # which of those each extends; None if it is one to one


@dataclass(frozen=True)
class BatchTree:
    """Nodes are numbered level by level. Positions are listed by time step, then by string."""

    levels: list[Level]
    symbols: Indices  # (nodes,) the symbol that each node reads
    nodes: Indices  # (positions,) the node that each position has reached
    following: Indices  # (positions,) the symbol that comes next there
    strings: Indices  # (positions,) the string that it belongs to
    last_nodes: Indices  # (strings,) the node of each string's last position


def batch_tree(strings: Sequence[Sequence[int]], roots: Sequence[int]) -> BatchTree:
    """The tree of `strings`, longest first, whose last symbols are predicted but not read.

    Strings share nodes only if they have the same root. Roots are numbered from 0 with no gaps.
    """
    levels: list[Level] = []
    symbols: list[int] = []
    nodes: list[int] = []
    following: list[int] = []
    owners: list[int] = []
    last_nodes = [0] * len(strings)
    columns = list(zip_longest(*strings, fillvalue=0))
    rows = list(roots)  # where each string still running stands in the latest level
    for time in range(len(strings[0]) - 1):
        while len(strings[len(rows) - 1]) == time + 1:
            rows.pop()
        first = len(symbols)
        read: Sequence[int] = columns[time][: len(rows)]
        reached: Sequence[int] = range(first, first + len(rows))
        if rows[-1] == len(rows) - 1 and time:  # the strings have all parted, and each keeps its row
            levels.append(Level(slice(first, first + len(rows)), len(rows), None))
        else:
            level: dict[tuple[int, int], int] = {}
            rows = [level.setdefault(step, len(level)) for step in zip(rows, read, strict=True)]
            parents, read = zip(*level, strict=True)
            one_to_one = parents == tuple(range(len(level)))
            span = slice(first, first + len(level))
            levels.append(Level(span, max(parents) + 1, None if one_to_one else np.array(parents)))
            reached = [first + row for row in rows]
        last_nodes[: len(rows)] = reached
        nodes += reached
        symbols += read
        following += columns[time + 1][: len(rows)]
        owners += range(len(rows))
    return BatchTree(levels, *map(np.array, (symbols, nodes, following, owners, last_nodes)))
