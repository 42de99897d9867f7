"""What the usual inexact searches return, to set beside the true best string."""

import numpy as np

from rnnwa.alphabet import String, Strings
from rnnwa.arithmetic.doubles import Doubles
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import InputError
from rnnwa.evaluate.weights import Scorer
from rnnwa.mass.predictors import predictor
from rnnwa.models.automaton import Automaton
from rnnwa.models.loading import LanguageModel
from rnnwa.search.best import best_strings
from rnnwa.search.best_path import BestPaths
from rnnwa.search.results import Rival
from rnnwa.search.tree import Scope, extended, root_prefixes

_PATIENCE = 2000
"""Symbols past the least length after which a beam is taken never to end."""


def rivals(model: LanguageModel, scope: Scope, beam: int, budget: Budget) -> list[Rival]:
    """Greedy search, a beam search of the given width, and for an automaton the best path."""
    if beam < 1:
        raise InputError("--beam must be at least 1")
    methods = {"greedy": 1, f"beam {beam}": beam} | ({"best path": 0} if isinstance(model, Automaton) else {})
    found = []
    for method, width in methods.items():
        try:
            string = beam_search(model, scope, width, budget) if width else _best_path(model, scope, budget)
        except (InputError, OutOfTimeError) as error:
            found.append(Rival(method, None, None, getattr(error, "message", "out of time")))
            continue
        weight = Scorer(model).weigh(Strings.of([string]))[0]
        found.append(Rival(method, model.alphabet.join(string), weight))
    return found


def beam_search(model: LanguageModel, scope: Scope, width: int, budget: Budget) -> String:
    """At each step keep the `width` likeliest ways to go on or stop, with no correction for length."""
    with Doubles() as doubles:
        source = predictor(model, doubles)
        language, prefixes, scores = source.language, root_prefixes(scope), np.zeros(1)
        state = language.run(language.start(), prefixes[0].astype(np.int64))
        best: tuple[float, String | None] = (-np.inf, None)
        for length in range(len(scope.prefix), scope.min_len + _PATIENCE):
            budget.check()
            table = np.fmax(scores[:, None] + source.probabilities(state).log(), -np.inf)
            if length < scope.min_len:
                table[:, source.end] = -np.inf
            if length == scope.max_len:
                table[:, : source.end] = -np.inf
            table = np.roll(table, 1, axis=1)  # stopping comes first, so that it wins ties
            kept = np.argsort(-table, axis=None, kind="stable")[:width]
            rows, columns = np.unravel_index(kept, table.shape)
            for row in rows[columns == 0][:1]:
                best = max(best, (table[row, 0], tuple(prefixes[row].tolist())), key=lambda pair: pair[0])
            going = (columns > 0) & (table[rows, columns] > best[0])
            rows, symbols, scores = rows[going], columns[going] - 1, table[rows, columns][going]
            if not len(rows):
                break
            state, prefixes = language.step(state, rows, symbols), extended(prefixes, rows, symbols)
    if best[1] is None:
        raise InputError(f"still going after {prefixes.shape[1]:,} symbols" if len(rows) else "a dead end")
    return best[1]


def _best_path(model: LanguageModel, scope: Scope, budget: Budget) -> String:
    best = best_strings(BestPaths.of(model), scope, budget)
    if best.status != "proved" or not best.results:
        raise InputError(best.reason or "there is no path")
    return model.alphabet.parse(best.results[0].string)
