"""Blocks of a Hankel matrix, from the counts of a corpus or from a model's own weights.

The Hankel matrix has a row for each prefix and a column for each suffix, and holds the weight of the two
joined. Its rows and columns may be scaled or summed at will.

A counted block costs time linear in the corpus. Every position in every string has a past and a future, and
each is grouped by the longest frequent context next to the position. The counts of the pairs of groups are
the block. It is scaled as in correspondence analysis (Benzécri 1973), which evens out the sampling noise.

A queried block costs (symbols + 1) * prefixes * suffixes weights, and comes in two scalings. One makes light
strings count as much as heavy ones, which recovers an automaton to a small relative error. The other favours
heavy strings, which is better where the model can only be approximated.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.score import weigh
from rnnwa.alphabet import String, Strings
from rnnwa.budget import Budget
from rnnwa.indices import Indices, expand_ranges, offsets_of
from rnnwa.model import LanguageModel
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.wide import Wide

_CONTEXTS = (60, 200, 600)
"""Few contexts suit few states or little data, and many suit many, so all are tried."""
_LONGEST_CONTEXT = 32
_RARE = 10
"""A context that occurs less often than this is never a group."""
_DAMPING = 10
"""Added to each group's count in the scaling, so that the noise of small groups is not magnified."""
_LONGEST_AFFIX = 200
_CELLS_AT_ONCE = 50_000

Affixes = dict[String, int]
"""Prefixes or suffixes, each with the number of times that a sample has it."""


class Patch(NamedTuple):
    """A matrix that is 0 outside some rows and columns."""

    rows: Indices
    columns: Indices
    values: Floats


@dataclass(frozen=True, eq=False)
class Hankel:
    block: Floats
    """(prefixes, suffixes)"""
    start: Floats
    """(suffixes,): the row of the empty prefix."""
    ends: Floats
    """(prefixes,): the column of the empty suffix."""
    shifted: list[Patch]
    """H[a] for each symbol."""


# Counted blocks


def counted_blocks(strings: Strings, symbols: int, states: int) -> Iterator[tuple[int, Hankel]]:
    """Blocks of growing size, each with the number of contexts that was asked for."""
    for contexts in sorted({max(contexts, 3 * states) for contexts in _CONTEXTS}):
        hankel = counted_hankel(strings, symbols, contexts)
        yield contexts, hankel
        if 2 * max(hankel.block.shape) < contexts:
            return  # the corpus has no more contexts to give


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


# Queried blocks


def sampled_prefixes(strings: list[String], size: int, rng: np.random.Generator) -> Affixes:
    """Some prefixes of a sample. Half are the most frequent, and half are drawn, for length and variety."""
    counts = Counter(chain.from_iterable(_prefixes(string) for string in strings))
    ranked = sorted(counts, key=lambda prefix: (-counts[prefix], len(prefix)))
    frequent, rest = ranked[: size // 2], ranked[size // 2 :]
    drawn = [rest[number] for number in rng.permutation(len(rest))[: size - len(frequent)]]
    return {prefix: counts[prefix] for prefix in frequent + drawn}


def _prefixes(string: String) -> list[String]:
    return [string[:length] for length in range(min(len(string), _LONGEST_AFFIX) + 1)]


def queried_hankels(
    model: LanguageModel, prefixes: Affixes, suffixes: Affixes, budget: Budget
) -> Iterator[Hankel]:
    """The block in each scaling that doubles can hold. The first prefix and the first suffix are empty."""
    extended = [(*prefix, symbol) for symbol in range(len(model.alphabet)) for prefix in prefixes]
    table = _weights(model, Strings.of([*prefixes, *extended]), Strings.of(list(suffixes)), budget)
    block, owners = table[: len(prefixes)], np.arange(len(table)) % len(prefixes)
    if not block.mantissa.any():
        return
    for rows, columns in _scalings(block, list(prefixes.values()), list(suffixes.values())):
        # Half the scale of the whole goes to the initial weights and half to the final ones.
        shift = (columns[0] - rows[0]) / 2
        row_factors, column_factors = Wide.exp2(rows + shift), Wide.exp2(columns - shift)
        with np.errstate(over="ignore"):
            scaled = (table * row_factors[owners, None] * column_factors[None]).floats()
            start, ends = (block[0] * column_factors).floats(), (block[:, 0] * row_factors).floats()
        if all(np.isfinite(part).all() and part.any() for part in (scaled, start, ends)):
            first, *shifted = np.split(scaled, len(model.alphabet) + 1)
            whole = np.arange(len(prefixes)), np.arange(len(suffixes))
            yield Hankel(first, start, ends, [Patch(*whole, values) for values in shifted])


def _scalings(block: Wide, row_counts: list[int], column_counts: list[int]) -> list[tuple[Floats, Floats]]:
    """Logarithms to base 2 of factors for the rows and the columns."""
    sizes = block.log() / np.log(2)

    def totals(logs: Floats, axis: int) -> Floats:
        return np.asarray(np.nan_to_num(np.logaddexp2.reduce(logs, axis), neginf=0))

    rows = totals(sizes, 1)
    even = np.log2(row_counts) / 2 - rows, np.log2(column_counts) / 2 - totals(sizes - rows[:, None], 0)
    return [even, (-rows / 2, -totals(sizes, 0) / 2)]


def _weights(model: LanguageModel, prefixes: Strings, suffixes: Strings, budget: Budget) -> Wide:
    """(prefixes, suffixes): the weight of each pair joined."""
    stepper, parts, cells = model.stepper(Doubles()), [], len(prefixes) * len(suffixes)
    for first in range(0, cells, _CELLS_AT_ONCE):
        budget.report(f"weighing {first:,} of {cells:,} strings")
        strings = _joined(prefixes, suffixes, np.arange(first, min(first + _CELLS_AT_ONCE, cells)))
        with np.errstate(all="ignore"):
            weights = forward(stepper, strings, budget)
        if len(lost := np.flatnonzero(~np.isfinite(weights.mantissa))):
            weights[lost] = weigh(model, strings.take(lost)).wide
        parts.append(weights)
    return Wide.concatenate(parts).reshape(len(prefixes), len(suffixes))


def _joined(prefixes: Strings, suffixes: Strings, cells: Indices) -> Strings:
    rows, columns = np.divmod(cells, len(suffixes))
    starts = np.stack([prefixes.offsets[rows], suffixes.offsets[columns] + len(prefixes.symbols)], axis=1)
    lengths = np.stack([prefixes.lengths[rows], suffixes.lengths[columns]], axis=1)
    _, positions = expand_ranges(starts.ravel(), (starts + lengths).ravel())
    return Strings(
        np.concatenate([prefixes.symbols, suffixes.symbols])[positions], offsets_of(lengths.sum(axis=1))
    )
