"""Which symbols a decoder keeps after a prefix, where doubles cannot tell their probabilities apart.

Result: the symbols that the decoder keeps in exact arithmetic, or a `LimitError` if that cannot be settled.
Method: ball arithmetic separates the probabilities that differ, and exact or formal arithmetic proves the
ties. Two symbols are tied if their logits have the same form, or if the strings that begin with them have the
same weights and states.
Cost: a run of the prefix in formal arithmetic, once for each prefix whose balls overlap on an exact rung.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq

from rnnwa.algorithms.decoders import Decoder, odds_of
from rnnwa.algorithms.sample import Odds
from rnnwa.alphabet import String
from rnnwa.budget import Budget
from rnnwa.errors import LimitError, quoted
from rnnwa.indices import Mask
from rnnwa.model import FIRST_ROW, LanguageModel, Stepper
from rnnwa.numeric.formal import Formal
from rnnwa.numeric.numbers import Objects
from rnnwa.numeric.precision import FIRST_BITS

_MOST_BITS = 30_000
_MOST_PREFIXES = 500
"""How many prefixes after a symbol are looked at, to show that its mass equals another's."""


class Ties:
    """It decides a decoder's near ties while sampling, and remembers those that it has proved."""

    def __init__(self, model: LanguageModel, decoder: Decoder, budget: Budget) -> None:
        self._model, self._decoder, self._budget = model, decoder, budget
        self._equal: dict[tuple[String, int, int], bool] = {}

    def settle(
        self, stepper: Stepper[Any], state: Any, odds: Odds, known: Mask, prefix_of: Callable[[int], String]
    ) -> None:
        """Apply the decoder to each tied row whose order these balls settle, and mark it as `known`."""
        if not odds.tied.any():
            return
        logits = stepper.logits_of(state)
        scores = stepper.probabilities(state) if logits is None else logits
        for row in np.flatnonzero(odds.tied).tolist():
            self._budget.check()
            kept = self._kept(stepper, scores[row], logits is not None, prefix_of(row))
            if kept is not None:
                known[row] = True
                odds.values[row, ~np.isin(np.arange(stepper.end + 1), kept)] = 0
            elif ctx.prec > _MOST_BITS:
                raise LimitError(
                    f"after {quoted(self._model.alphabet.join(prefix_of(row)))}, the decoder's choice rests "
                    "on probabilities that could be neither told apart nor proved equal; "
                    "with `--float32`, their rounded values decide"
                )

    def _kept(self, stepper: Stepper[Any], scores: Objects, logits: bool, prefix: String) -> list[int] | None:
        """The symbols that one prefix keeps, from its logits or its probabilities. None if undecided."""
        decoder = self._decoder
        possible = [symbol for symbol, score in enumerate(scores) if logits or not score <= 0]
        rational = all(isinstance(score, fmpq) for score in scores)
        middles = {symbol: scores[symbol] if rational else arb(scores[symbol]).mid() for symbol in possible}
        ranked = sorted(possible, key=middles.__getitem__, reverse=True)
        # Each symbol takes the place of the first that it is proved to equal.
        firsts: list[int] = []
        leaders = np.arange(len(scores))
        for symbol in ranked:
            near = [first for first in firsts[-8:] if not scores[first] > scores[symbol]]
            equal = (first for first in near if self._is_tied(stepper, scores, prefix, first, symbol))
            leaders[symbol] = next(equal, symbol)
            firsts += [symbol] if leaders[symbol] == symbol else []
        top, scores = ranked[0], scores[leaders]
        if logits:
            odds = odds_of(np.where(leaders == top, fmpq(0), scores - scores[top]), decoder)
        else:
            odds = decoder.tempered_exactly(np.where(leaders == top, fmpq(1), scores / scores[top]))
        kept = decoder.keeps_exactly([middles.get(leader) for leader in leaders.tolist()], odds.tolist())
        if kept is None:
            return None
        # The kept symbols must lead the others. A nucleus also rests on which of them is the last.
        dropped = {leaders[symbol] for symbol in set(possible) - set(kept)}
        pairs = [(first, second) for first in set(leaders[kept]) for second in dropped]
        pairs += [(first, leaders[kept[-1]]) for first in set(leaders[kept]) if decoder.share < 1]
        return (
            kept
            if all(first == second or scores[first] > scores[second] for first, second in pairs)
            else None
        )

    def _is_tied(
        self, stepper: Stepper[Any], scores: Objects, prefix: String, first: int, second: int
    ) -> bool:
        ties = self._model.tied_symbols
        if scores[first] == scores[second] or (ties is not None and ties[first] == ties[second]):
            return True
        if ctx.prec <= FIRST_BITS:  # formal arithmetic is slow, so it waits for the first exact rung
            return False
        if (key := (prefix, first, second)) not in self._equal:
            self._equal[key] = False
            with suppress(OverflowError):
                self._equal[key] = self._have_equal_forms(stepper, prefix, first, second)
        return self._equal[key]

    @cached_property
    def _formal(self) -> Stepper[Any]:
        return self._model.stepper(Formal())

    def _have_equal_forms(self, balls: Stepper[Any], prefix: String, *symbols: int) -> bool:
        formal, state = self._formal, self._formal.start()
        for symbol in prefix:
            self._budget.spend(100 * self._model.step_work)
            state = formal.extend(state, FIRST_ROW, np.array([symbol]))
        if (logits := formal.logits_of(state)) is not None:
            return bool(logits[0, symbols[0]] == logits[0, symbols[1]])
        if self._model.may_leak:
            return False
        ball_state = balls.run(balls.start(), np.array(prefix, np.int64))
        first, second = (self._mass_forms(balls, ball_state, state, symbol) for symbol in symbols)
        seen = set[Hashable]()
        for forms in zip_longest(first, second):
            for side, form in enumerate(forms):
                if form is not None and (1 - side, form) in seen:
                    return True
                seen.add((side, form))
        return False

    def _mass_forms(
        self, balls: Stepper[Any], ball_state: Any, state: Any, symbol: int
    ) -> Iterator[Hashable]:
        """Forms of a child's mass: the strings up to each length, and the keys of the longer prefixes."""
        formal, rows, symbols, prefixes = self._formal, FIRST_ROW, np.array([symbol]), 0
        arithmetic = formal.arithmetic
        assert isinstance(arithmetic, Formal)
        ended = (formal.weight(state, rows) if symbol == formal.end else arithmetic.zeros(1))[0]
        while symbol != formal.end and len(rows):
            self._budget.spend(100 * len(rows) * self._model.step_work)
            if (prefixes := prefixes + len(rows)) > _MOST_PREFIXES:
                return
            state, ball_state = formal.extend(state, rows, symbols), balls.extend(ball_state, rows, symbols)
            if (keys := formal.keys(state)) is not None:
                yield arithmetic.canonical(ended), frozenset(Counter(keys).items())
            ended = sum(formal.weight(state, np.arange(len(rows))), ended)
            rows, symbols, _, _ = balls.children(ball_state)
        yield arithmetic.canonical(ended)
