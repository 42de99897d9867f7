"""The forward weights of an automaton along a string, for a trace."""

from typing import Any

import numpy as np

from rnnwa.algorithms.predict import Pieces, check_trace_size, checked_values, prefix_states
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import Stepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.weight import Weight


def forward_weights(automaton: Automaton, string: Indices, budget: Budget) -> list[dict[str, Weight]]:
    """For each prefix, the states whose forward weight is not 0, by name."""

    def compute(stepper: Stepper[Any], pieces: Pieces) -> WeightArray:
        states = prefix_states(automaton.sparse(stepper.arithmetic), pieces)
        return stepper.arithmetic.concatenate([state.entries.weights for state in states])

    # Which states are reached does not depend on the arithmetic.
    with Doubles() as doubles:
        stepper, reached, count = automaton.sparse(doubles), [], 0
        origins = np.full(stepper.table.size, -1)
        origins[stepper.table.exits] = np.arange(automaton.size)
        for state in prefix_states(stepper, [string]):
            reached.append(origins[state.entries.states].tolist())
            check_trace_size(count := count + len(reached[-1]))
    steppers = automaton.checked_steppers("probabilities")
    weights, names = iter(checked_values(automaton, steppers, compute, string, budget)), automaton.spec.states
    return [
        {str(names[at]): weight for at, weight in zip(states, weights, strict=False) if weight and at >= 0}
        for states in reached
    ]
