"""Find which itineraries of a small network are impossible, by non-negative least squares.

Cost: exponential in the number of neurons. With eight, some tens of thousands of small problems.
"""

import numpy as np

from rnnwa.check.claims import Certificate
from rnnwa.check.core import Core
from rnnwa.check.itinerary import (
    LONGEST,
    Forms,
    Itinerary,
    applies_to,
    are_separate_cycles,
    continuations,
    name_of,
    on_cycles,
)
from rnnwa.recurrent.consistency.finding import Proposals

_MOST_REFUTATIONS = 200_000


def find(core: Core) -> Proposals:
    if not applies_to(core):
        return
    from scipy.optimize import nnls

    forms, refutations = Forms(core), {}

    def refuted(itinerary: Itinerary) -> bool:
        facts, total = forms.constraints(itinerary)
        lengths = np.linalg.norm(facts, axis=0)
        if not np.isfinite(lengths).all():
            return False
        try:
            weights, miss = nnls(facts / np.where(lengths, lengths, 1), -total / (np.linalg.norm(total) or 1))
        except RuntimeError:  # too many iterations
            return False
        if miss < 1e-11:
            refutations[name_of(itinerary)] = np.flatnonzero(weights).tolist()
        return bool(miss < 1e-11)

    known: list[Itinerary] = [()]
    for length in range(1, LONGEST + 1):
        longer = []
        for itinerary in continuations(core, known, refuted):
            longer.append(itinerary)
            if len(longer) + len(refutations) > _MOST_REFUTATIONS:
                return
            yield None
        if are_separate_cycles(known := on_cycles(longer)):
            yield Certificate("itinerary", {"length": length, "refutations": refutations})
            return
