"""The search of a CTC matrix under `--times`, which decoders call shallow fusion.

With an n-gram model over letters, branch and bound runs under the bound of `words`. With any other model,
beams that move through the frames find the strings, and the proof has only the product of the two models'
bounds. Each of those assumes its own best completion, so it is loose where the two disagree.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.algorithms.search.bounds import Estimate, Scope, SearchBounds, Stage
from rnnwa.algorithms.search.incumbents import Incumbents, one_prefix
from rnnwa.budget import Budget
from rnnwa.ctc.backward import constrained_completions
from rnnwa.ctc.beam import GuidedTrie, frame_beam
from rnnwa.ctc.bounds import BestCompletions
from rnnwa.ctc.constraints import Constraint
from rnnwa.ctc.lexicon import Lexicon
from rnnwa.ctc.words import MOST_ENTRIES, BestWords, Entries, entries_of
from rnnwa.model import FIRST_ROW, Stepper
from rnnwa.numeric.rounding import above
from rnnwa.products.bounds import ProductBound
from rnnwa.products.rescoring import Rescoring

if TYPE_CHECKING:
    from rnnwa.ctc.model import Ctc

_BEAMS = ((16, 10.0), (128, 16.0), (1024, 24.0))
"""The width of each beam in turn, and how far below its best log score it looks."""
_NODES = 40
"""After a beam, branch and bound expands this many prefixes for each unit of the beam's width."""
_BEAM_STRINGS = 16
_FIRST_NODES = 300
"""Under the bound of `words`, branch and bound expands this many prefixes a frame before any beam runs."""


class FusionBounds(SearchBounds):
    wants_estimate = False
    model: "Ctc"

    def __init__(self, model: "Ctc", factor: Rescoring, budget: Budget) -> None:
        super().__init__(model, budget)
        self._factor = factor

    @cached_property
    def _words(self) -> tuple[Lexicon, Entries] | None:
        lexicon, frames = Lexicon.of(self._factor), self.model.frames
        if lexicon is None or len(lexicon.targets) * len(frames.logs) > MOST_ENTRIES:
            return None
        return lexicon, entries_of(frames, lexicon, self.budget)

    def steppers(self, scope: Scope) -> Iterator[Stepper[Any]]:
        if self._words:
            yield BestWords(self.model, *self._words, scope)
            return
        # A bonus is bounded together with the matrix, which knows how many words there is room for.
        (counts, last), bonus = self._factor.most_symbols(), max(float(self._factor.bonus), 0)
        bonuses, free = above(counts * bonus), Constraint.none(len(counts))
        table = constrained_completions(self.model.frames, free, self.budget, bonuses)
        after = table.after + above(last * bonus)
        first = BestCompletions(self.model, scope, after, table.error, self.budget, bonuses)
        yield ProductBound(first, self._factor.bounds(scope, self.budget, bonus_is_bounded=bonus > 0))

    def stages(
        self, scope: Scope, incumbents: Incumbents, estimate: Estimate | None = None
    ) -> Iterator[Stage]:
        frames, bound = self.model.frames, next(self.steppers(scope))
        if self._words:
            yield Stage(bound, _FIRST_NODES * len(frames.logs), beam=8, dive=len(frames.logs))
        # With no room for more symbols, the factor's bounds hold only the bonuses that have been earned.
        guide = self._factor.bounds(Scope(max_len=0), self.budget)
        trie = GuidedTrie(len(self.model.alphabet), scope, guide, self.budget)
        for width, spread in _BEAMS:
            for string in frame_beam(frames.logs, trie, width, _BEAM_STRINGS, self.budget, spread).strings:
                state, prefixes = guide.start(), one_prefix(string)
                for symbol in string:
                    state = guide.extend(state, FIRST_ROW, np.array([symbol]))
                incumbents.offer(
                    prefixes, frames.bounds(prefixes, self.budget) * guide.weight(state, FIRST_ROW)
                )
            incumbents.raise_floor()
            yield Stage(bound, _NODES * width, dive=0)
        yield Stage(bound, dive=0)
