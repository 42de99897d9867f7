"""What the usual inexact searches return, to set beside the true best string."""

from typing import Any, NamedTuple

import numpy as np

from rnnwa.algorithms.predictors import Predictor, predictor
from rnnwa.algorithms.search.best import best_strings
from rnnwa.algorithms.search.bounds import SYMBOL, Prefixes, Scope, extended, root_prefixes
from rnnwa.algorithms.search.results import Rival
from rnnwa.algorithms.search.weigher import Weigher
from rnnwa.alphabet import String
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import InputError
from rnnwa.indices import Indices
from rnnwa.model import LanguageModel
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats

OUT_OF_TIME = "out of time"
_PATIENCE = 2000
"""Symbols past the least length after which a beam is taken never to end."""
_BLOCK_ROWS, _BLOCK_ENTRIES = 1024, 1 << 20
"""The most prefixes, and ways to go on from them, between two looks at the budget."""


def methods(model: LanguageModel, beam: int) -> dict[str, int]:
    """The name of each inexact search, with the width of its beam. The best path has none."""
    return {"greedy": 1, f"beam {beam}": beam} | ({"best path": 0} if isinstance(model, Automaton) else {})


def rivals(model: LanguageModel, scope: Scope, beam: int, budget: Budget) -> list[Rival]:
    """Greedy search, a beam search of the given width, and for an automaton the best path."""
    found, widths, weigher = [], methods(model, beam), Weigher(model)
    for done, (method, width) in enumerate(widths.items()):
        share = budget.portion(budget.remaining / (len(widths) - done))
        try:
            share.check()
            string = beam_search(model, scope, width, share) if width else _best_path(model, scope, share)
            key = np.array(string, SYMBOL).tobytes()
            weigher.weigh([key], budget)
        except (InputError, OutOfTimeError) as error:
            found.append(Rival(method, None, None, getattr(error, "message", OUT_OF_TIME)))
        else:
            result = weigher.found[key]
            found.append(Rival(method, result.string, result.weight, symbols=result.symbols))
    return found


class _Block(NamedTuple):
    """A part of a beam, with the log-probability of each prefix."""

    state: Any
    prefixes: Prefixes
    scores: Floats


def beam_search(model: LanguageModel, scope: Scope, width: int, budget: Budget) -> String:
    """At each step keep the `width` likeliest ways to go on or stop, with no correction for length."""
    with Doubles() as doubles:
        source = predictor(model, doubles)
        language, prefixes = source.language, root_prefixes(scope)
        beam = [_Block(language.run(language.start(), prefixes[0].astype(np.int64)), prefixes, np.zeros(1))]
        best_score, best = -np.inf, None
        size = max(1, min(_BLOCK_ROWS, _BLOCK_ENTRIES // (source.end + 1)))
        for _ in range(len(scope.prefix), scope.min_len + _PATIENCE):
            places, scores = _likeliest(source, beam, scope, width, budget)
            rows, columns = np.divmod(places, source.end + 1)
            starts = np.cumsum([0, *(len(block.scores) for block in beam)])
            owners = starts.searchsorted(rows, "right") - 1
            rows -= starts[owners]
            for place in np.flatnonzero((columns == 0) & (scores > best_score))[:1]:
                best_score, best = scores[place], tuple(beam[owners[place]].prefixes[rows[place]].tolist())
            going = np.flatnonzero((columns > 0) & (scores > best_score))
            going = going[np.argsort(owners[going], kind="stable")]
            edges, following = owners[going].searchsorted(np.arange(len(beam) + 1)), []
            for block, start, end in zip(beam, edges, edges[1:], strict=False):
                for first in range(start, end, size):
                    budget.check()
                    part = going[first : min(first + size, end)]
                    step = rows[part], columns[part] - 1
                    state = language.extend(block.state, *step)
                    following.append(_Block(state, extended(block.prefixes, *step), scores[part]))
            if not (beam := following):
                break
    if best is None:
        raise InputError(f"still going after {beam[0].prefixes.shape[1]:,} symbols" if beam else "a dead end")
    return best


def _likeliest(
    source: Predictor, beam: list[_Block], scope: Scope, width: int, budget: Budget
) -> tuple[Indices, Floats]:
    """The `width` best ways on from a beam, best first: their places in its table, and their scores.

    The table has a row for each prefix. Its first column is for stopping, which therefore wins ties.
    """
    places, scores, offset, floor = [], [], 0, -np.inf
    for block in beam:
        budget.check()
        table = block.scores[:, None] + np.roll(source.probabilities(block.state).log(), 1, axis=1)
        if block.prefixes.shape[1] < scope.min_len:
            table[:, 0] = -np.inf
        if block.prefixes.shape[1] == scope.max_len:
            table[:, 1:] = -np.inf
        live = np.flatnonzero(table > floor)
        places.append(live + offset)
        scores.append(table.ravel()[live])
        offset += table.size
        if block is beam[-1] or sum(map(len, scores)) > 2 * width:
            together = np.concatenate(scores)
            kept = np.argsort(-together, kind="stable")[:width]
            places, scores = [np.concatenate(places)[kept]], [together[kept]]
            floor = scores[0][-1] if len(kept) == width else floor
    return places[0], scores[0]


def _best_path(model: LanguageModel, scope: Scope, budget: Budget) -> String:
    best = best_strings(model.best_paths(budget), scope, budget)
    if best.status != "proved" or not best.results:
        raise InputError(best.reason or "there is no path")
    return tuple(model.alphabet.index[symbol] for symbol in best.results[0].symbols)
