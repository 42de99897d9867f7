"""What an automaton offers to extraction when it is the source: random walks, and a basis of full rank."""

from dataclasses import replace

import numpy as np

from rnnwa.alphabet import String
from rnnwa.automata.algebra.linear import linear_form
from rnnwa.automata.algebra.modular import fits_dense, modular_span
from rnnwa.automata.algebra.reduction import minimal
from rnnwa.automata.model import Automaton
from rnnwa.automata.operations import reverse
from rnnwa.budget import Budget
from rnnwa.numeric.numbers import Floats, Numbers, zero_weights

_SMALL = 100
"""An automaton of up to this many states gets a basis that is sure to have its full rank."""


def random_walk(automaton: Automaton, rng: np.random.Generator, length: int) -> Automaton:
    """The same graph with random weights, on which a walk favours no arc and takes about `length` steps."""
    spec = automaton.summed_spec

    def random_weights(numbers: Numbers) -> Floats:
        return ~zero_weights(numbers, spec.scale) * rng.uniform(0.5, 1, len(numbers))

    weights = random_weights(spec.arcs.weights)
    weights *= (1 - 1 / length) / np.fmax(np.bincount(spec.arcs.sources, weights), 0.5)[spec.arcs.sources]
    initial = replace(spec.initial, weights=Numbers(random_weights(spec.initial.weights)))
    final = replace(spec.final, weights=Numbers(random_weights(spec.final.weights) / length))
    arcs = replace(spec.arcs, weights=Numbers(weights))
    return Automaton(replace(spec, initial=initial, arcs=arcs, final=final, scale="real"))


def hankel_basis(
    automaton: Automaton, rng: np.random.Generator, budget: Budget
) -> tuple[list[String], list[String]] | None:
    """Prefixes and suffixes whose vectors span a small automaton's forward and backward spaces."""
    if automaton.size > _SMALL:
        return None
    # With signs, only the minimal automaton is sure to give no row that is all rounding error.
    spanned = minimal(automaton, budget) if automaton.signed else random_walk(automaton, rng, 10)
    linear = linear_form(spanned, budget)
    if not linear.size or not fits_dense(linear):
        return [], []
    suffixes = modular_span(reverse(linear), budget, rng).strings
    return modular_span(linear, budget, rng).strings, [suffix[::-1] for suffix in suffixes]
