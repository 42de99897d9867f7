"""The baselines of `--compare`: what the usual inexact searches return, beside the true best string."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from rnnwa.algorithms.beam import Beam
from rnnwa.algorithms.search.best import best_strings
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.algorithms.search.incumbents import PRINTED_ERROR, keys_of, one_prefix
from rnnwa.algorithms.search.results import BestStrings, Found, Rival
from rnnwa.algorithms.search.weigher import Weigher
from rnnwa.alphabet import String
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel, Stepper
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats

EXACT_SHARE = 0.7
"""The most of the time limit that the exact search takes."""

_OUT_OF_TIME = "out of time"
_PATIENCE, _LESS_PATIENCE, _COSTLY_STEP = 2000, 250, 100_000
"""A beam is taken never to end so far past twice the best string's length, or sooner if steps are costly."""
_SINGLE_ERROR = 1e-5
"""The relative difference within which two floating-point weights may be one and the same."""


class _NoStringError(InputError):
    """A method ran as it should, and gave no string."""


@dataclass
class SearchErrors:
    """How often each method of `compare` missed the best string, over many searches."""

    missed: Counter[str] = field(default_factory=Counter)
    judged: Counter[str] = field(default_factory=Counter)
    """For each method, the searches in which it is known whether it missed."""

    def add(self, best: BestStrings) -> None:
        for rival in best.rivals:
            self.missed[rival.method] += rival.missed is True
            self.judged[rival.method] += rival.missed is not None


def with_baselines(
    best: BestStrings,
    model: LanguageModel,
    scope: Scope,
    budget: Budget,
    widths: Sequence[int],
    length_penalty: float = 0,
    by_best_path: bool = False,
) -> BestStrings:
    """The result of an exact search, with what greedy search, beams and the best path find in the model."""
    search = partial(beam_search, model, scope, expected=len(best.columns[0].symbols) if best.columns else 0)

    def beam(width: int, part: Budget) -> String:
        strings = None if length_penalty else model.usual_beam(width, scope, part)
        if strings == []:
            raise _NoStringError("a dead end")
        return strings[0] if strings else search(width, part, length_penalty=length_penalty)

    methods: dict[str, Callable[[Budget], String]] = {"greedy": partial(search, 1)}
    for width in widths:
        methods[f"beam {width}"] = partial(beam, width)
    if _has_paths(model):
        methods["best path"] = partial(_best_path, model, scope)
    rivals, weigher = [Rival(method, None, None, _OUT_OF_TIME) for method in methods], Weigher(model)
    for done, (method, run) in enumerate(methods.items()):
        budget.publish(replace(best, rivals=rivals.copy()))
        part = budget.ending_after(1 / (len(methods) - done))
        try:
            part.check()
            (key,) = keys_of(one_prefix(run(part)))
            weigher.weigh([key], budget)
        except (InputError, OutOfTimeError) as error:
            missed = True if isinstance(error, _NoStringError) and best.columns else None
            rivals[done] = Rival(method, None, None, getattr(error, "message", _OUT_OF_TIME), missed=missed)
        else:
            found = weigher.results([key])[0]
            if best.columns and found.symbols == best.columns[0].symbols and not by_best_path:
                found = best.columns[0]  # a floating-point weight depends a little on its batch
            rivals[done] = Rival(method, *found, "", found.symbols, _missed(found, best, by_best_path))
    budget.finish()
    return replace(best, rivals=rivals)


def _has_paths(model: LanguageModel) -> bool:
    while hasattr(model, "first"):  # a product has the paths of its first model
        model = model.first
    return type(model).best_paths is not LanguageModel.best_paths


def _missed(found: Found, best: BestStrings, by_best_path: bool) -> bool | None:
    """A string that ties with the best is no miss. Without a proof, only a lighter one is known to be."""
    if not best.columns:
        return None
    top = best.columns[0]
    if found.symbols != top.symbols:
        if by_best_path:  # the two weights are of different kinds
            return True if best.proved_results else None
        if found.weight < top.weight - abs(top.weight) * (
            PRINTED_ERROR if best.basis == "real" else _SINGLE_ERROR
        ):
            return True
    return False if best.proved_results else None


def beam_search(
    model: LanguageModel,
    scope: Scope,
    width: int,
    budget: Budget,
    length_penalty: float = 0,
    expected: int = 0,
) -> String:
    """At each step keep the `width` ways to go on or stop that have the most mass.

    With a penalty A, the search ends once `width` strings have stopped. It ranks them by their log
    probability after the prefix, over the number of steps to the power A. Stopping counts as a step.
    `expected` is the length of the best string, if that is known.
    """
    stepper = _plain_stepper(model)
    longest = max(scope.min_len, 2 * expected) + (
        _PATIENCE if model.step_work < _COSTLY_STEP else _LESS_PATIENCE
    )

    def scores(state: Any, _: slice) -> Floats:
        table = _log_masses(stepper, state)
        if len(scope.prefix) + beam.length < scope.min_len:
            table[:, -1] = -np.inf
        if len(scope.prefix) + beam.length == scope.max_len:
            table[:, :-1] = -np.inf
        return table

    with stepper.arithmetic:
        model.prepare_masses(stepper.arithmetic, budget)
        start = stepper.run(stepper.start(), np.array(scope.prefix, np.int64))
        origin = np.logaddexp.reduce(_log_masses(stepper, start)[0]) if length_penalty else 0.0
        beam, best_score, best, stopped = Beam(stepper, budget, model.step_work, start), -np.inf, None, 0
        while len(beam) and len(scope.prefix) + beam.length < longest:
            choices = beam.choose(scores, width)
            stops = choices.where(choices.symbols == stepper.end)
            if len(stops.rows):
                score = (stops.scores.max() - origin) * math.pow(beam.length + 1, -length_penalty)
                if score > best_score:
                    best_score, best = score, beam.prefix(int(stops.rows[stops.scores.argmax()]))
            stopped += len(stops.rows)
            hopeful = stopped < width if length_penalty else choices.scores > best_score
            beam.advance(choices.where((choices.symbols != stepper.end) & hopeful))
    if best is None:
        length = len(scope.prefix) + beam.length
        raise _NoStringError(f"still going after {length:,} symbols" if len(beam) else "a dead end")
    return scope.prefix + best


def _plain_stepper(model: LanguageModel) -> Stepper[Any]:
    if model.basis == "floating-point":
        return next(iter(model.checked_steppers("weights")))
    return model.stepper(Doubles())


def _log_masses(stepper: Stepper[Any], state: Any) -> Floats:
    """(batch, symbols + 1): the logarithm of each child's mass, and last that of the prefix's own weight."""
    table, children = np.full((len(state), stepper.end + 1), -np.inf), stepper.children(state)
    table[children.rows, children.symbols] = children.masses.log()
    table[:, -1] = stepper.weight(state, np.arange(len(state))).log()
    if np.isnan(table).any():
        raise InputError("its floating-point numbers overflowed")
    return table


def _best_path(model: LanguageModel, scope: Scope, budget: Budget) -> String:
    best = best_strings(model.best_paths(budget), scope, budget)
    if best.status == "unproved" or not best.columns:
        raise InputError(best.reason or "there is no path")
    return tuple(model.alphabet.index[symbol] for symbol in best.columns[0].symbols)
