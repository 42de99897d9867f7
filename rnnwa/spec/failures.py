"""The rules that failure arcs must keep, whichever reader made them."""

import numpy as np

from rnnwa.spec.records import EPSILON, FAILURE, AutomatonSpec


def failure_fault(spec: AutomatonSpec) -> tuple[int, str] | None:
    """If failure arcs leave it open which way a string goes: an arc at fault, and what is wrong."""
    arcs = spec.arcs
    failures = np.flatnonzero(arcs.labels == FAILURE)
    if not len(failures):
        return None
    if len(epsilons := np.flatnonzero(arcs.labels == EPSILON)):
        return epsilons[0], "failure arcs cannot be mixed with epsilon arcs; remove the epsilon arcs first"
    sources, end = arcs.sources[failures], len(spec.states)
    if (counts := np.bincount(sources)).max() > 1:
        state, problem = counts.argmax(), "has more than one failure arc; keep one"
    else:
        fallback = np.full(end + 1, end)
        fallback[sources] = arcs.targets[failures]
        for _ in range(len(failures).bit_length() + 1):
            fallback[sources] = fallback[fallback[sources]]
        state, problem = fallback.min(), "is on a cycle of failure arcs; cut the cycle"
    if state == end:
        return None
    return failures[sources == state][-1], f"the state {spec.states[int(state)]} {problem}"
