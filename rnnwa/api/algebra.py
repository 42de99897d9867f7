"""Comparing and multiplying models, and turning one into a smaller or simpler automaton."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import rnnwa
from rnnwa.algorithms.distance import DEFAULT_SAMPLES
from rnnwa.alphabet import Text
from rnnwa.api.boundary import Timeout, automaton_of, stopped_before, within
from rnnwa.api.specs import corpus_of
from rnnwa.budget import DEFAULT_SECONDS, Budget
from rnnwa.errors import InputError, InputWarning
from rnnwa.files import PathLike


class Extracted(NamedTuple):
    model: rnnwa.Model
    report: rnnwa.Extraction


def equivalent(
    first: rnnwa.Model, second: rnnwa.Model, *, timeout: Timeout = DEFAULT_SECONDS
) -> rnnwa.Equivalence:
    """Whether two models give every string the same weight, and if not, a shortest string that differs."""
    from rnnwa.algorithms.equivalence import OUT_OF_TIME, equivalence

    return within(timeout, lambda budget: equivalence(first.core, second.core, budget), OUT_OF_TIME)


def distance(
    first: rnnwa.Model,
    second: rnnwa.Model,
    *,
    timeout: Timeout = DEFAULT_SECONDS,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
) -> rnnwa.Distance:
    """Proved bounds on the largest difference in weight and on total variation, and an estimate of KL."""
    from rnnwa.algorithms.distance.report import NOTHING_PROVED, distance

    result = within(
        timeout, lambda budget: distance(first.core, second.core, budget, samples, seed), NOTHING_PROVED
    )
    floating = "floating-point" in (first.core.basis, second.core.basis)
    return replace(result, basis="floating-point") if floating else result


def intersect(first: rnnwa.Model, second: rnnwa.Model, *, timeout: Timeout = None) -> rnnwa.Model:
    """The automaton in which each string weighs the product of its weights in two automata.

    It is exact, unless their weights are on different scales, which gives a warning.
    """
    from rnnwa.automata.intersection import common_scale, product_spec
    from rnnwa.automata.model import Automaton
    from rnnwa.formats.rescaling import rescaled
    from rnnwa.numeric.decimals import Rounding

    advice = "`rnnwa best-string A --times B` searches the product of any two models"
    one, other = (automaton_of(model, "intersection", advice) for model in (first, second))
    stopped = stopped_before("the product was built")
    scale, exact = common_scale(one, other)

    def on_scale(side: Automaton) -> Automaton:
        return (
            side if side.spec.scale == scale else Automaton(rescaled(side.summed_spec, scale, Rounding(25)))
        )

    spec = within(timeout, lambda budget: product_spec(on_scale(one), on_scale(other), budget), stopped)
    if not exact:
        message = (
            f"the weights are on the scales {one.spec.scale} and {other.spec.scale}, so their products were "
            "rounded to 25 digits; `rnnwa best-string A --times B` takes them as they are"
        )
        warnings.warn(InputWarning(message), stacklevel=2)
    return rnnwa.Model(Automaton(spec))


def minimize(model: rnnwa.Model, *, timeout: Timeout = None) -> rnnwa.Model:
    """The automaton with the fewest states that gives every string exactly the same weight."""
    from rnnwa.automata.algebra.reduction import minimal

    advice = "minimising a network is undecidable, but `rnnwa extract` learns a small automaton from one"
    automaton = automaton_of(model, "minimisation", advice)
    stopped = stopped_before("the minimal automaton was found")
    return rnnwa.Model(within(timeout, lambda budget: minimal(automaton, budget), stopped))


def normalize(model: rnnwa.Model, *, rounded: bool = False, timeout: Timeout = None) -> rnnwa.Model:
    """The automaton or grammar with the same distribution in which the weights of each choice sum to 1.

    It is exact, unless `rounded` is asked for or the weights are not rational, which gives a warning.
    """
    stopped = stopped_before("the model was normalised")
    if (result := within(timeout, lambda budget: model.core.normalized(budget, rounded), stopped)) is None:
        raise InputError(
            "normalisation needs an automaton (`kind: wfa`) or a grammar; each step of this model is "
            "normalised already, and `rnnwa consistency` gives its mass"
        )
    core, exact = result
    if not (exact or rounded):
        message = (
            "the weights are not rational, so they were rounded; "
            "check the result with `rnnwa consistency --tolerance 1e-9`"
        )
        warnings.warn(InputWarning(message), stacklevel=2)
    return rnnwa.Model(core)


def extract(
    source: rnnwa.Model | PathLike | Iterable[Text],
    states: int | None = None,
    *,
    tokens: bool = False,
    corpus_format: str = "lines",
    seed: int = 0,
    timeout: Timeout = None,
) -> rnnwa.Extracted:
    """Learn an automaton from a model, a corpus file or a list of strings, by the spectral method."""
    from rnnwa.automata.extraction import from_corpus, from_model
    from rnnwa.formats.corpus import encode_afresh

    def learn(budget: Budget) -> rnnwa.Extraction:
        if isinstance(source, rnnwa.Model):
            return from_model(source.core, states, budget, seed)
        return from_corpus(*encode_afresh(corpus_of(source, corpus_format), tokens, 1), states, budget, seed)

    report = within(timeout, learn, stopped_before("an automaton was learnt"))
    return Extracted(rnnwa.Model(report.automaton), report)
