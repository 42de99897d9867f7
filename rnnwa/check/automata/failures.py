"""Failure arcs as plain edges, with no subtraction and without expanding them.

Stopping counts as one more symbol. An *item* is the mass that a state sends on by one symbol. A state
lists an item for each symbol of its own arcs, and for each symbol that is listed by a state that fails to
it. Then, with f the state that q fails to, and b the weight of a failure arc:

    mass(q) = the items that q lists + b(q) rest(q)
    rest(q) = the items that f lists for other symbols than those + b(f) rest(f)

The items left to rest(q) lie in runs between those that q takes, and each run is the sum of a few nodes of
one binary tree over all the items. So there are O(items · log symbols) edges.
"""

from typing import NamedTuple

import numpy as np

from rnnwa import limits
from rnnwa.errors import LimitError
from rnnwa.indices import Indices, offsets_of
from rnnwa.spec.records import EPSILON, FAILURE

UNIT = -1
"""In place of the position of an edge's weight: the weight 1."""


class Edges(NamedTuple):
    """Columns of one length. `places` holds the position of each edge's weight in a table, or `UNIT`."""

    sources: Indices
    labels: Indices
    targets: Indices
    places: Indices

    @staticmethod
    def silent(sources: Indices, targets: Indices, places: Indices | int = UNIT) -> "Edges":
        """Edges that read no symbol."""
        return Edges(sources, np.full_like(sources, EPSILON), targets, np.broadcast_to(places, len(sources)))

    @staticmethod
    def concatenate(parts: list["Edges"]) -> "Edges":
        return Edges(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, index: Indices | np.ndarray) -> "Edges":
        return Edges(*(column[index] for column in self))


def resolve_failures(edges: Edges, size: int, symbols: int) -> tuple[Edges, int]:
    """Edges with no failure arc that give the first `size` nodes the same masses, and their number of nodes.

    Here an edge that reads nothing is a final weight, as failure arcs never occur with epsilon arcs.
    """
    failures, arcs = edges.take(edges.labels == FAILURE), edges.take(edges.labels != FAILURE)
    fallback, place = np.full(size, -1), np.zeros(size, np.int64)
    fallback[failures.sources], place[failures.sources] = failures.targets, failures.places
    stride = symbols + 1
    own = arcs.sources * stride + (arcs.labels - EPSILON)
    keys = _listed(own, fallback, stride)
    owners = keys // stride
    behind = keys.searchsorted(keys + (fallback[owners] - owners) * stride)  # the same symbol, one state on

    rest, tree = size, 2 * size  # where the new nodes start
    items = tree + len(keys) + np.arange(len(keys))
    inner = np.arange(1, len(keys))
    borrowed = np.flatnonzero((fallback[owners] >= 0) & ~np.isin(keys, own))
    twice = failures.take(fallback[failures.targets] >= 0)
    gap_owners, gap_nodes = _cover(*_gaps(owners, behind, fallback), len(keys))
    parts = [
        arcs,
        Edges.silent(owners[borrowed], items[borrowed]),
        Edges.silent(failures.sources, rest + failures.sources, failures.places),
        arcs._replace(sources=items[keys.searchsorted(own)]),
        Edges.silent(items[borrowed], items[behind[borrowed]], place[owners[borrowed]]),
        Edges.silent(rest + gap_owners, tree + gap_nodes),
        Edges.silent(rest + twice.sources, rest + twice.targets, place[twice.targets]),
        Edges.silent(tree + inner, tree + 2 * inner),
        Edges.silent(tree + inner, tree + 2 * inner + 1),
    ]
    return Edges.concatenate(parts), tree + 2 * len(keys)


def _listed(own: Indices, fallback: Indices, stride: int) -> Indices:
    """The items in order, each as state * stride + symbol."""
    listed = set(own.tolist())
    following = fallback.tolist()
    for key in own.tolist():
        state, symbol = divmod(key, stride)
        while (state := following[state]) >= 0 and (key := state * stride + symbol) not in listed:
            listed.add(key)
        if len(listed) > limits.FAILURE_PAIRS:
            raise LimitError(
                f"the failure arcs pass symbols on more often than the limit of {limits.FAILURE_PAIRS:,}"
            )
    return np.sort(np.fromiter(listed, np.int64, len(listed)))


def _gaps(owners: Indices, behind: Indices, fallback: Indices) -> tuple[Indices, Indices, Indices]:
    """The state, start and end of each run of items that a state leaves to the one that it fails to."""
    offsets = offsets_of(np.bincount(owners, minlength=len(fallback)))
    failing, taken = np.flatnonzero(fallback >= 0), fallback[owners] >= 0
    # A run starts with the list or after a taken item, and ends at a taken item or with the list.
    states = np.concatenate([failing, owners[taken]])
    starts = np.concatenate([offsets[fallback[failing]], behind[taken] + 1])
    ends = np.concatenate([offsets[fallback[failing] + 1], behind[taken]])
    return np.sort(states), starts[np.lexsort([starts, states])], ends[np.lexsort([ends, states])]


def _cover(owners: Indices, starts: Indices, ends: Indices, leaves: int) -> tuple[Indices, Indices]:
    """Pairs of an owner and a tree node, whose nodes hold each leaf of the owner's runs once.

    Node k of the tree has the children 2k and 2k + 1, and leaf i is the node `leaves` + i.
    """
    starts, ends = starts + leaves, ends + leaves
    found, nodes = [owners[:0]], [starts[:0]]
    while (unfinished := starts < ends).any():
        owners, starts, ends = owners[unfinished], starts[unfinished], ends[unfinished]
        left, right = starts % 2 == 1, ends % 2 == 1
        found += [owners[left], owners[right]]
        nodes += [starts[left], ends[right] - 1]
        starts, ends = (starts + 1) // 2, ends // 2
    return np.concatenate(found), np.concatenate(nodes)
