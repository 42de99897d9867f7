"""A Hankel block from a model's own weights, with a basis that is chosen from strings that matter to it.

The basis has prefixes and suffixes of a sample. For a small automaton it also has strings that are known
to reach every direction of its state space, however rare they are. The block is scaled in two ways. One
makes light strings count as much as heavy ones, which recovers an automaton to a small relative error.
The other favours heavy strings, which is better where the model can only be approximated.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import TypeGuard

import numpy as np

from rnnwa.algorithms.extraction.spectral import Hankel, Patch
from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.scanning import strings_in_order
from rnnwa.algorithms.score import Scorer
from rnnwa.alphabet import String, Strings
from rnnwa.automata.algebra.linear import linear_form
from rnnwa.automata.algebra.minimization import minimal
from rnnwa.automata.algebra.spans import fits_dense, modular_span
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.indices import Indices, expand_ranges, offsets_of
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Floats, Numbers, zero_weights
from rnnwa.numeric.wide import Wide

_SMALL = 100
_LONGEST_AFFIX = 200
_CELLS_AT_ONCE = 50_000


def is_small_automaton(model: LanguageModel) -> TypeGuard[Automaton]:
    """Whether it gets a basis that is sure to have its full rank."""
    return isinstance(model, Automaton) and model.size <= _SMALL


def wandering(automaton: Automaton, rng: np.random.Generator, length: int = 10) -> Automaton:
    """The same graph with random weights, on which a walk favours no arc and takes about `length` steps."""
    spec = automaton.spec

    def random_weights(numbers: Numbers) -> Floats:
        return ~zero_weights(numbers, spec.scale) * rng.uniform(0.5, 1, len(numbers))

    weights = random_weights(spec.arcs.weights)
    weights *= (1 - 1 / length) / np.fmax(np.bincount(spec.arcs.sources, weights), 0.5)[spec.arcs.sources]
    initial = replace(spec.initial, weights=Numbers(random_weights(spec.initial.weights)))
    final = replace(spec.final, weights=Numbers(random_weights(spec.final.weights) / length))
    arcs = replace(spec.arcs, weights=Numbers(weights))
    return Automaton(replace(spec, initial=initial, arcs=arcs, final=final, scale="real"))


def _spanning_affixes(model: LanguageModel, budget: Budget, rng: np.random.Generator) -> list[list[String]]:
    """Prefixes and suffixes on which a small automaton's Hankel block has its full rank."""
    if not is_small_automaton(model):
        return [[], []]
    # With signs, only the minimal automaton is sure to give no row that is all rounding error.
    linear = linear_form(minimal(model, budget) if model.signed else wandering(model, rng), budget)
    if not linear.size or not fits_dense(linear):
        return [[], []]
    suffixes = modular_span(linear.reversed(), budget, rng).strings
    return [modular_span(linear, budget, rng).strings, [suffix[::-1] for suffix in suffixes]]


def _chosen_prefixes(strings: list[String], size: int, rng: np.random.Generator) -> dict[String, int]:
    """Half are the most frequent and half are drawn, as those are long and varied. Each has its count."""
    counts = Counter(chain.from_iterable(_prefixes(string) for string in strings))
    ranked = sorted(counts, key=lambda prefix: (-counts[prefix], len(prefix)))
    frequent, rest = ranked[: size // 2], ranked[size // 2 :]
    drawn = [rest[number] for number in rng.permutation(len(rest))[: size - len(frequent)]]
    return {prefix: counts[prefix] for prefix in frequent + drawn}


def _prefixes(string: String) -> list[String]:
    return [string[:length] for length in range(min(len(string), _LONGEST_AFFIX) + 1)]


def queried_hankels(
    model: LanguageModel, sample: list[String], size: int, budget: Budget, rng: np.random.Generator
) -> Iterator[Hankel]:
    """A block on about `size` prefixes and suffixes, in each scaling that doubles can hold."""
    early, late = _spanning_affixes(model, budget, rng)
    backwards = _chosen_prefixes([string[::-1] for string in sample], size, rng)
    prefixes = dict.fromkeys([(), *early], 1) | _chosen_prefixes(sample, size, rng)
    suffixes = dict.fromkeys([(), *late], 1) | {string[::-1]: count for string, count in backwards.items()}
    if not isinstance(model, Automaton):  # a sample may be all alike, and a network gives every string weight
        for affixes in (prefixes, suffixes):
            short = islice(strings_in_order(len(model.alphabet)), size)
            affixes |= dict.fromkeys([s for s in short if s not in affixes][: max(size - len(affixes), 0)], 1)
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
    parts, cells = [], len(prefixes) * len(suffixes)
    for first in range(0, cells, _CELLS_AT_ONCE):
        budget.report(f"weighing {first:,} of {cells:,} strings")
        strings = _joined(prefixes, suffixes, np.arange(first, min(first + _CELLS_AT_ONCE, cells)))
        with np.errstate(all="ignore"):
            weights = forward(model.doubles, strings, budget)
        if len(lost := np.flatnonzero(~np.isfinite(weights.mantissa))):
            weights[lost] = Scorer(model).weigh(strings.take(lost)).wide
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
