"""A model's total mass, without the time that `consistency` spends on explaining an automaton's."""

import math
from dataclasses import replace

import numpy as np

from rnnwa.algorithms.consistency import consistency
from rnnwa.algorithms.consistency_result import Consistency
from rnnwa.alphabet import Alphabet
from rnnwa.automata.mass.portfolio import decide
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.check.automata.paths import path_graph
from rnnwa.indices import run_starts
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import Arcs, AutomatonSpec


def total_mass(model: LanguageModel, budget: Budget, digits: int = 17) -> Consistency:
    if isinstance(model, Automaton):
        mass = decide(path_graph(_without_symbols(model)).trimmed(), budget, digits, None)
        # Signs cancel between symbols, so what else was proved, such as absolute convergence, may not hold.
        return replace(mass, reason="", details={}, certificate=None)
    return consistency(model, budget, digits)


def _without_symbols(automaton: Automaton) -> AutomatonSpec:
    """A dense automaton of doubles over one letter: the same mass at each length, from far fewer arcs."""
    spec, arcs = automaton.spec, automaton.spec.arcs
    plain = automaton.rational and arcs.weights.binary and (arcs.labels >= 0).all()
    if not plain or len(arcs) <= 8 * automaton.size**2 or np.abs(arcs.weights.floats).max() > 1e200:
        return spec
    keys = arcs.sources * automaton.size + arcs.targets
    order = np.argsort(keys)
    starts, places, weights = run_starts(keys[order]), [], []
    for key, run in zip(keys[order][starts], np.split(arcs.weights.floats[order], starts[1:]), strict=True):
        # The exact sum is a few parallel arcs, each the rounded remainder of those before it.
        terms = run.tolist()
        while part := math.fsum(terms):
            places.append(key)
            weights.append(part)
            terms.append(-part)
    sources, targets = np.divmod(np.array(places, np.int64), automaton.size)
    summed = Arcs(sources, np.zeros_like(sources), targets, Numbers(np.array(weights, float)))
    return replace(spec, alphabet=Alphabet.of("a"), arcs=summed)
