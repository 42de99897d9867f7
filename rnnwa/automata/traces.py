"""The forward weights of an automaton's states after each prefix of a string."""

from collections.abc import Iterable, Iterator

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.checked import checked_values
from rnnwa.automata.model import Automaton
from rnnwa.automata.sparse import SparseState, SparseStepper
from rnnwa.errors import LimitError
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.weight import Weight


def forward_weights(automaton: Automaton, string: Indices) -> list[dict[str, Weight]]:
    """For each prefix, the states whose forward weight is not 0, by name."""

    def compute(arithmetic: Arithmetic, pieces: Iterable[Indices]) -> WeightArray:
        states = _prefixes(automaton.sparse(arithmetic), pieces)
        return arithmetic.concatenate([state.entries.weights for state in states])

    # Which states are reached does not depend on the arithmetic.
    with Doubles() as doubles:
        stepper, reached, count = automaton.sparse(doubles), [], 0
        origins = np.full(stepper.table.size, -1)
        origins[stepper.table.exits] = np.arange(automaton.size)
        for state in _prefixes(stepper, [string]):
            reached.append(origins[state.entries.states].tolist())
            if (count := count + len(reached[-1])) > limits.TRACE_NUMBERS:
                raise LimitError(
                    f"this trace would have more than the limit of {limits.TRACE_NUMBERS:,} numbers; "
                    "trace a shorter string, or ask `rnnwa next` about one prefix"
                )
    weights, names = iter(checked_values(automaton, compute, string)), automaton.spec.states
    return [
        {str(names[at]): weight for at, weight in zip(states, weights, strict=False) if weight and at >= 0}
        for states in reached
    ]


def _prefixes(stepper: SparseStepper, pieces: Iterable[Indices]) -> Iterator[SparseState]:
    yield (state := stepper.start())
    for piece in pieces:
        for symbol in piece[:, None]:
            yield (state := stepper.extend(state, FIRST_ROW, symbol))
