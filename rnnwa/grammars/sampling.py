"""Sampling a grammar top down.

Result: each string with the probability of its weight over the total mass. Derivations that never end have
no part in that, so a grammar that leaks is sampled as its normalised form is.
Method: leftmost derivations in the normal form, for all runs at once. A variant is chosen in proportion to
its weight times the masses of its items, and a whole chain of unary variants is one draw.
Cost: two binary searches for each variant that is used, of which there are at most two for each symbol.
"""

import math
from itertools import chain

import numpy as np

from rnnwa.algorithms.sample import CategoricalSampler, Recorder, Samples
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.grammars.tables import Tables
from rnnwa.indices import offsets_of
from rnnwa.numeric.wide import Wide


class TopDownSampler:
    def __init__(self, tables: Tables) -> None:
        """The tables must be in doubles."""
        form, masses, closure = tables.form, tables.masses, tables.unary_closure
        if not form.rules:
            raise InputError("every string of this grammar weighs 0, so it cannot be sampled")
        empty, others = tables.empty[[form.start]], masses[[form.start]]
        self._empty_share = float((empty / (empty + others)).floats()[0])
        # All right sides lie end to end, and after them stands the start.
        self._items = np.fromiter(chain(*(right for _, right in form.variants), [form.start]), np.int64)
        self._offsets = offsets_of(np.append(form.lengths, 1))
        self._last = np.isin(np.arange(len(self._items)), self._offsets - 1)
        if form.variants:
            logs = np.where(self._items < 0, 0, masses.log()[self._items.clip(0)]) / math.log(2)
            odds = tables.weights * Wide.exp2(np.add.reduceat(logs, self._offsets[:-1])[:-1])
            odds[form.unary] = Wide.zeros(1)
            direct = tables.dense(form.size, form.lefts, odds)
            self._variants = CategoricalSampler.of_list(form.lefts, odds)
            self._chains = CategoricalSampler.of_list(closure.rows, closure.weights * direct[closure.columns])
            self._bottoms = closure.columns

    def sample(self, count: int, rng: np.random.Generator, max_length: int, budget: Budget) -> Samples:
        """Each run has a stack of the positions in `_items` at which its unfinished rules go on."""
        recorder = Recorder(count)
        recorder.finished[:] = rng.random(count) < self._empty_share
        runs = np.flatnonzero(~recorder.finished)
        stacks, heights = np.full((count, 16), len(self._items) - 1, np.int32), np.ones(count, np.int64)
        while len(runs := runs[recorder.lengths[runs] < max_length]):
            budget.spend(200 * len(runs))
            places = stacks[runs, heights[runs] - 1]
            stacks[runs, heights[runs] - 1] += 1
            heights[runs] -= self._last[places]
            bottoms = self._bottoms[self._chains.draw(self._items[places], rng)]
            firsts = self._offsets[self._variants.draw(bottoms, rng)]
            lexical = self._items[firsts] < 0
            recorder.add(runs[lexical], ~self._items[firsts[lexical]])
            if heights.max() == stacks.shape[1]:
                stacks = np.hstack([stacks, stacks])
            deeper = runs[~lexical]
            stacks[deeper, heights[deeper]] = firsts[~lexical]
            heights[deeper] += 1
            recorder.finished[runs[heights[runs] == 0]] = True
            runs = runs[heights[runs] > 0]
        return recorder.samples()
