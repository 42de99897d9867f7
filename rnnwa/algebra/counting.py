"""A Hankel block from the counts of a corpus, in time linear in its length.

Every position in every string has a past and a future. Pasts are grouped by the longest frequent context
that they end with, and futures by the longest that they begin with. A sum of Hankel rows or columns serves
as well as a single one, so the counts of these groups are a block, and each position adds evidence to it.
It is scaled as in correspondence analysis, which evens out the sampling noise.
"""

import numpy as np
from scipy.sparse import csr_matrix

from rnnwa.algebra.spectral import Hankel
from rnnwa.alphabet import Indices, Strings
from rnnwa.arithmetic.numbers import Floats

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
    extensions, numbers = np.unique(text[inner + 1] * len(rows) + pasts[inner], return_inverse=True)
    entries = weights[inner] * ahead[inner + 1], (numbers, futures[inner + 1])
    return Hankel(
        block.reshape(len(rows), len(columns)),
        _totals(futures[firsts], ahead[firsts], len(columns)) / len(strings),
        _totals(pasts[lasts], weights[lasts], len(rows)),
        csr_matrix(entries, (len(extensions), len(columns))),
        extensions,
    )


def _totals(groups: Indices, weights: Floats, size: int) -> Floats:
    return np.asarray(np.bincount(groups, weights, size), float)


def _groups(text: Indices, marker: int, contexts: int) -> Indices:
    """For each gap in the text, the number of the longest frequent context that follows it."""
    nodes = np.zeros(len(text) - 1, np.int64)
    parents, counts = [0], [len(text)]
    growing, least = np.arange(len(nodes)), _RARE
    for depth in range(1, _LONGEST_CONTEXT + 1):
        keys = nodes[growing] * (marker + 1) + text[growing + depth]
        totals = np.bincount(keys)
        ranked = np.sort(np.concatenate([counts, totals[totals >= least]]))
        least = max(least, ranked[-contexts - 1] + 1) if len(ranked) > contexts else least
        frequent = np.flatnonzero(totals >= least)
        kept = totals[keys] >= least
        growing = growing[kept]
        nodes[growing] = len(parents) + np.searchsorted(frequent, keys[kept])
        parents += (frequent // (marker + 1)).tolist()
        counts += totals[frequent].tolist()
        growing = growing[text[growing + depth] != marker]
        if not len(growing):
            break
    # A context that was let in early may have been pushed out since; its positions fall back to its parent.
    homes = [0]
    for node in range(1, len(parents)):
        homes.append(node if counts[node] >= least else homes[parents[node]])
    nodes = np.array(homes)[nodes]
    groups: Indices = (np.cumsum(np.bincount(nodes) > 0) - 1)[nodes]
    return groups
