"""An automaton without epsilon or failure arcs, for formats that have neither."""

import numpy as np

from rnnwa import limits
from rnnwa.automata.matrices import dense_matrices
from rnnwa.automata.model import Automaton
from rnnwa.errors import LimitError
from rnnwa.formats.rescaling import rescaled
from rnnwa.numeric.decimals import Rounding
from rnnwa.numeric.numbers import Numbers, Objects
from rnnwa.numeric.objects import each
from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights


def with_plain_arcs(automaton: Automaton, rounding: Rounding) -> AutomatonSpec:
    """The weights must not be negative. They become decimals on the real scale."""
    if not (automaton.has_epsilons or automaton.has_failures):
        return rescaled(automaton.spec, "real", rounding)
    if (len(automaton.alphabet) + 1) * automaton.size**2 > limits.DENSE_ENTRIES:
        raise LimitError(
            "this format has no epsilon or failure arcs, and removing them could take more than the limit "
            f"of {limits.DENSE_ENTRIES:,} arcs; `rnnwa export att` keeps them"
        )

    def decimals(weights: Objects) -> Numbers:
        return Numbers(each(lambda weight: rounding.number(weight, "real"), weights))

    def ends(vector: Objects) -> StateWeights:
        states = np.flatnonzero(balls.may_be_nonzero(vector))
        return StateWeights(states, decimals(vector[states]))

    with rounding.balls() as balls:
        matrices = dense_matrices(automaton.sparse(balls))
        labels, sources, targets = places = np.nonzero(balls.may_be_nonzero(matrices.transitions))
        arcs = Arcs(sources, labels, targets, decimals(matrices.transitions[places]))
        initial, final = ends(matrices.initial), ends(matrices.final)
    return AutomatonSpec(automaton.alphabet, range(len(matrices.initial)), initial, arcs, final)
