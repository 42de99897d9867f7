"""Parallel arcs that may cancel, replaced by their exact sum.

Arcs with the same source, label and target are one entry of a matrix. Its sign, and whether it is 0, belong
to the sum: loops of 0.7 and -0.4 are a loop of 0.3. The cost is one sort of the arcs, if any is negative.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from rnnwa.indices import starts_run
from rnnwa.numeric.numbers import Exact, Formula, Numbers, exact_text
from rnnwa.spec.records import AutomatonSpec


def summed_parallel_arcs(spec: AutomatonSpec) -> AutomatonSpec:
    """The spec in which no negative arc has a parallel one. It is `spec` itself if that holds already.

    A sum takes the place of its first arc. A sum of 0 stays, as it keeps a failure arc from being taken.
    """
    arcs = spec.arcs
    if spec.scale != "real" or not (arcs.weights.signs < 0).any():
        return spec
    # These keys may wrap around, but parallel arcs always share one. They sort faster than three columns.
    keys = (arcs.labels * len(spec.states) + arcs.sources) * len(spec.states) + arcs.targets
    if starts_run(np.sort(keys)).all():
        return spec
    order = np.lexsort((arcs.targets, arcs.labels, arcs.sources))
    fresh = starts_run(arcs.sources[order]) | starts_run(arcs.labels[order]) | starts_run(arcs.targets[order])
    starts = np.flatnonzero(fresh)
    ends = np.append(starts[1:], len(arcs))
    cancelling = (ends - starts > 1) & (np.minimum.reduceat(arcs.weights.signs[order], starts) < 0)
    if not cancelling.any():
        return spec
    values, kept = Numbers.of(arcs.weights.values.astype(object)).values, np.ones(len(arcs), bool)
    for start, end in zip(starts[cancelling].tolist(), ends[cancelling].tolist(), strict=True):
        values[order[start]] = _sum(values[order[start:end]].tolist())
        kept[order[start + 1 : end]] = False
    return replace(spec, arcs=replace(arcs, weights=Numbers(values))[kept])


def _sum(terms: list[Exact]) -> Fraction:
    """The sum, which is a formula in the spec's parameters if some term is one."""
    total = sum((Fraction(term) for term in terms), Fraction(0))
    formulas = [term for term in terms if isinstance(term, Formula)]
    if not formulas:
        return total
    constant = total - sum(formulas)
    formula = Formula(total)
    formula.source = " + ".join([*(f"({term.source})" for term in formulas), f"({exact_text(constant)})"])
    formula.parameters = {name: value for term in formulas for name, value in term.parameters.items()}
    return formula
