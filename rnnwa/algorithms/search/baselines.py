"""The baselines of `--compare`: what the usual inexact searches return, beside the true best string."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from rnnwa.algorithms.beam import Beam
from rnnwa.algorithms.search.best import EarlyBudget, best_strings
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.algorithms.search.incumbents import keys_of, one_prefix
from rnnwa.algorithms.search.results import BestStrings, Rival, Weigher
from rnnwa.alphabet import String
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats

_OUT_OF_TIME = "out of time"
_EXACT_SHARE = 0.7
"""The most of the time limit that the exact search takes."""
_PATIENCE = 2000
"""Symbols past the least length after which a beam is taken never to end."""


def with_baselines(
    model: LanguageModel,
    searched: LanguageModel,
    scope: Scope,
    budget: Budget,
    top: int,
    threshold: Fraction | None,
    width: int,
) -> BestStrings:
    """The best strings of `searched`, with what greedy search, a beam and the best path find in `model`."""
    best = best_strings(searched, scope, _part(budget, _EXACT_SHARE), top, threshold)
    widths = {"greedy": 1, f"beam {width}": width}
    if type(model).best_paths is not LanguageModel.best_paths:
        widths["best path"] = 0
    rivals, weigher = [Rival(method, None, None, _OUT_OF_TIME) for method in widths], Weigher(model)
    for done, (method, size) in enumerate(widths.items()):
        budget.publish(replace(best, rivals=rivals.copy()))
        part = _part(budget, 1 / (len(widths) - done))
        try:
            part.check()
            string = beam_search(model, scope, size, part) if size else _best_path(model, scope, part)
            (key,) = keys_of(one_prefix(string))
            weigher.weigh([key], budget)
        except (InputError, OutOfTimeError) as error:
            rivals[done] = Rival(method, None, None, getattr(error, "message", _OUT_OF_TIME))
        else:
            found = weigher.found[key]
            rivals[done] = Rival(method, found.string, found.weight, symbols=found.symbols)
    budget.finish()
    return replace(best, rivals=rivals)


def _part(budget: Budget, share: float) -> Budget:
    """A budget that ends once a share of what is left of the time limit has passed."""
    kept = budget.remaining * (1 - share) if budget.remaining < np.inf else 0.0
    return EarlyBudget(budget, lambda: kept)


def beam_search(model: LanguageModel, scope: Scope, width: int, budget: Budget) -> String:
    """At each step keep the `width` likeliest ways to go on or stop, with no correction for length."""

    def scores(state: Any, rows: slice) -> Floats:
        table: Floats = beam.scores[rows, None] + stepper.probabilities(state).log()
        if len(scope.prefix) + beam.length < scope.min_len:
            table[:, -1] = -np.inf
        if len(scope.prefix) + beam.length == scope.max_len:
            table[:, :-1] = -np.inf
        return table

    with Doubles() as doubles:
        model.prepare_masses(doubles, budget)
        stepper, best_score, best = model.stepper(doubles), -np.inf, None
        start = stepper.run(stepper.start(), np.array(scope.prefix, np.int64))
        beam = Beam(stepper, budget, model.step_work, start)
        while len(beam) and len(scope.prefix) + beam.length < scope.min_len + _PATIENCE:
            choices = beam.choose(scores, width)
            stops = choices.where((choices.symbols == stepper.end) & (choices.scores > best_score))
            if len(stops.rows):
                best_score, best = stops.scores.max(), beam.prefix(int(stops.rows[stops.scores.argmax()]))
            beam.advance(choices.where((choices.symbols != stepper.end) & (choices.scores > best_score)))
    if best is None:
        length = len(scope.prefix) + beam.length
        raise InputError(f"still going after {length:,} symbols" if len(beam) else "a dead end")
    return scope.prefix + best


def _best_path(model: LanguageModel, scope: Scope, budget: Budget) -> String:
    best = best_strings(model.best_paths(budget), scope, budget)
    if best.status != "proved" or not best.results:
        raise InputError(best.reason or "there is no path")
    return tuple(model.alphabet.index[symbol] for symbol in best.results[0].symbols)
