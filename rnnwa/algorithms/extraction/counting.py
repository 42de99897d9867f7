"""A Hankel block from the counts of a corpus, in time linear in its length.

Every position in every string has a past and a future. Pasts are grouped by the longest frequent context
that they end with, and futures by the longest that they begin with. A sum of Hankel rows or columns serves
as well as a single one, so the counts of these groups are a block, and each position adds evidence to it.
It is scaled as in correspondence analysis, which evens out the sampling noise.
"""

import numpy as np

from rnnwa.algorithms.extraction.spectral import Hankel, Patch
from rnnwa.alphabet import Strings
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats

_LONGEST_CONTEXT = 32
_RARE = 10
"""A context that occurs less often than this is never a group."""
_DAMPING = 10
"""Added to each group's count in the scaling, so that the noise of small groups is not magnified."""


def counted_hankel(strings: Strings, symbols: int, contexts: int) -> Hankel:
    """A block of at most `contexts` rows and columns."""
    text = np.insert(strings.symbols, strings.offsets, symbols)  # a marker before and after each string
    pasts = _groups(text[::-1], symbols, contexts)[::-1]
    futures = _groups(text, symbols, contexts)
    rows, columns = 1 / np.sqrt(np.bincount(pasts) + _DAMPING), 1 / np.sqrt(np.bincount(futures) + _DAMPING)
    weights, ahead = rows[pasts], columns[futures]
    block = _totals(pasts * len(columns) + futures, weights * ahead, len(rows) * len(columns))
    firsts, lasts = text[:-1] == symbols, text[1:] == symbols
    inner = np.flatnonzero(~lasts)
    inner = inner[np.argsort(text[inner + 1].astype(np.min_scalar_type(symbols)), kind="stable")]
    by_symbol = np.split(inner, np.bincount(strings.symbols, minlength=symbols).cumsum())[:-1]
    return Hankel(
        block.reshape(len(rows), len(columns)),
        _totals(futures[firsts], ahead[firsts], len(columns)) / len(strings),
        _totals(pasts[lasts], weights[lasts], len(rows)),
        [_patch(pasts[gaps], futures[gaps + 1], weights[gaps] * ahead[gaps + 1]) for gaps in by_symbol],
    )


def _patch(rows: Indices, columns: Indices, weights: Floats) -> Patch:
    (used_rows, rows), (used_columns, columns) = _renumbered(rows), _renumbered(columns)
    values = _totals(rows * len(used_columns) + columns, weights, len(used_rows) * len(used_columns))
    return Patch(used_rows, used_columns, values.reshape(len(used_rows), len(used_columns)))


def _renumbered(numbers: Indices) -> tuple[Indices, Indices]:
    """Those that occur, and the place of each among them."""
    occurs = np.bincount(numbers) > 0
    return np.flatnonzero(occurs), (occurs.cumsum() - 1)[numbers]


def _totals(groups: Indices, weights: Floats, size: int) -> Floats:
    return np.asarray(np.bincount(groups, weights, size), float)


def _groups(text: Indices, marker: int, contexts: int) -> Indices:
    """For each gap in the text, the number of the longest frequent context that follows it."""
    nodes = np.zeros(len(text) - 1, np.int64)
    parents, counts = [0], [len(text)]
    growing, least = np.arange(len(nodes)), _RARE
    for depth in range(1, _LONGEST_CONTEXT + 1):
        following = text[growing + depth]
        keys = nodes[growing] * (marker + 1) + following
        totals = np.bincount(keys)
        ranked = np.sort(np.concatenate([counts, totals[totals >= least]]))
        least = max(least, ranked[-contexts - 1] + 1) if len(ranked) > contexts else least
        frequent = np.flatnonzero(totals >= least)
        children = np.zeros_like(totals)
        children[frequent] = len(parents) + np.arange(len(frequent))
        parents += (frequent // (marker + 1)).tolist()
        counts += totals[frequent].tolist()
        reached = children[keys]
        nodes[growing] = np.maximum(nodes[growing], reached)
        growing = growing[(reached > 0) & (following != marker)]
        if not len(growing):
            break
    # A context that was let in early may have been pushed out since; its positions fall back to its parent.
    homes = [0]
    for node in range(1, len(parents)):
        homes.append(node if counts[node] >= least else homes[parents[node]])
    return _renumbered(np.array(homes)[nodes])[1]
