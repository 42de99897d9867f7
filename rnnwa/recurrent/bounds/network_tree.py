"""The tree of a network: no string weighs more than the probability of its prefix.

Prefixes are run in interval arithmetic. Its radii grow with every step, so a prefix whose probabilities
have become vague is run again more finely; if that happens to many, the search moves to a finer tree. Deep
in the tree, a proof that most of a prefix's mass never ends lowers its bound, which lets the search finish
on a network that leaks.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from rnnwa.algorithms.search.bounds import (
    Candidates,
    Children,
    OutOfRangeError,
    Prefixes,
    Scope,
    Stage,
    Tree,
    last_symbols,
    root_prefixes,
)
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, above
from rnnwa.recurrent.bounds.reruns import Reruns, vague_rows
from rnnwa.recurrent.bounds.sketch import Sketch
from rnnwa.recurrent.model import Network, NetworkState

_LIMBS = (1, 2, 3, 5)
_FEW = 32
"""So many strings are found by one dive, which then prunes itself."""
_LEAK_DEPTH = 16
_LEAK_TRIES = 4


def network_stages(
    network: Network, scope: Scope, top: int, budget: Budget, plan: Sketch | None = None
) -> Iterator[Stage]:
    """Trees of ever more limbs. With a `plan`, they first skip whatever is below its floor."""
    for limbs in _LIMBS:
        new_tree = partial(NetworkTree, network, scope, top, budget, limbs, gives_way=limbs < _LIMBS[-1])
        if plan:
            tree = new_tree()
            if limbs < _LIMBS[-1] and not tree.stays_sharp(plan.long_string):
                continue
            tree.block *= 16
            yield Stage(tree, math.inf, plan.floor)
            if tree.out_of_range:
                continue
            plan = None  # the guess was too high
        yield Stage(new_tree(), math.inf)


@dataclass(frozen=True)
class _Batch:
    state: NetworkState
    lower: Floats
    """(batch, symbols + 1): bounds on the prefix followed by each symbol, or ending."""
    upper: Floats


class NetworkTree(Tree[_Batch]):
    ignores_max_len = True

    def __init__(
        self,
        network: Network,
        scope: Scope,
        top: int,
        budget: Budget,
        limbs: int = 1,
        gives_way: bool = False,
    ) -> None:
        """A tree that `gives_way` raises `OutOfRangeError` once one with more limbs would be quicker."""
        self._scope, self._limbs, self._gives_way = scope, limbs, gives_way
        self._reruns = Reruns(network, budget)
        self._language = self._reruns.stepper(limbs)
        self._leak_tries: Counter[int] = Counter()
        self._steps = self._rerun_steps = 0
        self.block = min(
            max(self._language.batch // 2, 32), 1024, max(1, (1 << 21) // (self._language.end + 1))
        )
        self._chunk, self.dive = self.block, 32 if top <= _FEW else 0

    def stays_sharp(self, string: Indices) -> bool:
        return not len(vague_rows(self._language.run(self._language.start(), string), 1e-4))

    def root(self) -> _Batch:
        state = self._language.run(self._language.start(), np.array(self._scope.prefix, np.int64))
        return self._sharpened(state, root_prefixes(self._scope))

    def extend(self, state: _Batch, rows: Indices, prefixes: Prefixes) -> _Batch:
        self._steps += len(rows)
        symbols, parts, stack = last_symbols(prefixes), [], self._language.arithmetic.stack
        for first in range(0, len(rows), self._chunk):  # pieces that stay in the processor's cache
            self._reruns.budget.check()
            piece = slice(first, first + self._chunk)
            parts.append(self._language.extend(state.state, rows[piece], symbols[piece]))
        layers = zip(*(part.memories for part in parts), strict=True)
        memories = tuple(tuple(map(stack, zip(*layer, strict=True))) for layer in layers)
        log_next, weight = (
            stack([part.log_next for part in parts]),
            self._language.arithmetic.concatenate([part.weight for part in parts]),
        )
        return self._sharpened(NetworkState(memories, log_next, weight), prefixes)

    def _sharpened(self, state: NetworkState, prefixes: Prefixes) -> _Batch:
        vague = vague_rows(state)
        if len(vague) >= 8 and self._reruns.limbs_help:
            self._rerun_steps += len(vague) * prefixes.shape[1]
            if self._rerun_steps > 500 + self._steps // 2 and self._gives_way:
                self.out_of_range = True
                raise OutOfRangeError
        ends = self._reruns.sharpen(state, vague, prefixes[vague], self._limbs)
        return _Batch(state, ends[0], np.minimum(ends[1], 0))

    def weigh(self, state: _Batch) -> Candidates:
        return Candidates(np.arange(len(state.upper)), state.lower[:, -1], state.upper[:, -1])

    def branch(self, state: _Batch, prefixes: Prefixes, floor: float) -> Children:
        bounds, length = state.upper[:, :-1], prefixes.shape[1]
        if (
            length >= _LEAK_DEPTH
            and length.bit_count() == 1
            and not self._reruns.network.smooth
            and bounds.size
        ):
            bounds = self._less_leaks(bounds, state, prefixes, floor)
        rows, symbols = np.indices(bounds.shape)
        return Children(rows.ravel(), symbols.ravel(), bounds.ravel())

    def _less_leaks(self, bounds: Floats, state: _Batch, prefixes: Prefixes, floor: float) -> Floats:
        from rnnwa.recurrent.consistency.leaks import ending_bound

        bounds, heaviest, length = bounds.copy(), bounds.max(axis=1), prefixes.shape[1]
        weights = state.state.weight.upper
        for row in np.argsort(-heaviest)[:_LEAK_TRIES].tolist():
            # Mass that stays together, on a run that is unlikely to stop, is the sign of a leak.
            if heaviest[row] > max(floor, weights[row] - 0.01) and self._leak_tries[length] < _LEAK_TRIES:
                self._leak_tries[length] += 1
                prefix, budget = tuple(prefixes[row].tolist()), self._reruns.budget.portion(2)
                share = above(
                    max(float(ending_bound(self._reruns.network, prefix, budget).ln()), -1e300), SLACK
                )
                bounds[row] = np.minimum(bounds[row], above(weights[row] + share))
        return bounds

    def bytes_held(self, state: _Batch) -> int:
        neurons = sum(part.radius.size for memory in state.state.memories for part in memory)
        return 8 * (self._limbs + 1) * neurons + 32 * state.upper.size
