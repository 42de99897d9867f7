"""A batch of strings as a tree of their prefixes.

Strings that begin alike have the same states there, so each distinct prefix is computed once, and
nothing is padded. On words this saves about a quarter of the work. Linear in the batch's symbols.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rnnwa.indices import Indices


@dataclass(frozen=True)
class Level:
    """The prefixes of one length. Those that go on come first."""

    size: int
    continued: int  # how many prefixes of the level before go on into this one
    parents: Indices | None  # (size,) which of those each extends; None if it is one to one


@dataclass(frozen=True)
class PrefixTree:
    """Nodes are numbered level by level. Positions are listed by time step, then by string."""

    levels: list[Level]
    symbols: Indices  # (nodes,) the symbol that each node reads
    nodes: Indices  # (positions,) the node that each position has reached
    following: Indices  # (positions,) the symbol that comes next there
    strings: Indices  # (positions,) the string that it belongs to
    last_nodes: Indices  # (strings,) the node of each string's last position


def prefix_tree(strings: Sequence[Sequence[int]], roots: Sequence[int]) -> PrefixTree:
    """The tree of `strings`, longest first, whose last symbols are predicted but not read.

    Strings share nodes only if they have the same root. Roots are numbered from 0 with no gaps.
    """
    levels: list[Level] = []
    symbols: list[int] = []
    nodes: list[int] = []
    following: list[int] = []
    owners: list[int] = []
    last_nodes = [0] * len(strings)
    rows = list(roots)  # where each string still running stands in the latest level
    for time in range(len(strings[0]) - 1):
        while len(strings[len(rows) - 1]) == time + 1:
            rows.pop()
        level: dict[tuple[int, int], int] = {}
        steps = zip(rows, strings, strict=False)
        rows = [level.setdefault((row, string[time]), len(level)) for row, string in steps]
        parents, read = zip(*level, strict=True)
        one_to_one = parents == tuple(range(len(level)))
        levels.append(Level(len(level), max(parents) + 1, None if one_to_one else np.array(parents)))
        last_nodes[: len(rows)] = reached = [len(symbols) + row for row in rows]
        nodes += reached
        symbols += read
        following += [string[time + 1] for string in strings[: len(rows)]]
        owners += range(len(rows))
    return PrefixTree(levels, *map(np.array, (symbols, nodes, following, owners, last_nodes)))
