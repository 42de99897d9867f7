"""An automaton without epsilon or failure arcs, for formats that have neither."""

import numpy as np

from rnnwa import limits
from rnnwa.arithmetic.doubles import Doubles
from rnnwa.arithmetic.numbers import Numbers
from rnnwa.arithmetic.wide import Wide
from rnnwa.errors import LimitError
from rnnwa.models.automaton import Automaton
from rnnwa.models.matrices import dense_matrices
from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights


def with_plain_arcs(automaton: Automaton) -> AutomatonSpec:
    """Needs non-negative weights. Those that must be computed are costs in double precision."""
    if not (automaton.has_epsilons or automaton.has_failures):
        return automaton.spec
    if (len(automaton.alphabet) + 1) * automaton.size**2 > limits.DENSE_ENTRIES:
        raise LimitError(
            "this format has no epsilon or failure arcs, and removing them could take more than the limit "
            f"of {limits.DENSE_ENTRIES:,} arcs; `rnnwa export att` keeps them"
        )
    with np.errstate(all="ignore"):
        matrices = dense_matrices(automaton.sparse(Doubles()))
    labels, sources, targets = places = np.nonzero(matrices.transitions.mantissa)
    arcs = Arcs(sources, labels, targets, _costs(matrices.transitions[places]))
    states = range(len(matrices.initial))
    return AutomatonSpec(
        automaton.alphabet, states, _ends(matrices.initial), arcs, _ends(matrices.final), "neglog"
    )


def _costs(weights: Wide) -> Numbers:
    return Numbers(-weights.log())


def _ends(vector: Wide) -> StateWeights:
    states = np.flatnonzero(vector.mantissa)
    return StateWeights(states, _costs(vector[states]))
