"""Whether weights that are given as logarithms add up to a rational number.

They do only if every path has cost 0, or on the scale `log10` a whole logarithm: e is transcendental, and
the powers 10^(k/n) for 0 <= k < n are linearly independent over the rationals. In that case the logarithms
can be moved along the paths until every edge has a rational weight. Linear in the number of edges.
"""

from fractions import Fraction

from rnnwa.check.automata.paths import PathGraph, with_weights

_LARGEST_POWER = 10_000


def whole_logarithms(graph: PathGraph, closed: bool = False) -> list[int] | None:
    """A whole logarithm for each edge that keeps the weight of every path from the first node to the last.

    With `closed`, only the weights of cycles need be kept. None if there are no such logarithms, or if some
    node cannot be reached from the first.
    """
    offsets, targets, places = graph.offsets, graph.edges.targets, graph.edges.places
    logarithms = [0] * len(targets)
    owed = {0: Fraction(0)} if closed else {0: Fraction(0), graph.size - 1: Fraction(0)}
    waiting = [0]
    for node in waiting:
        for edge in range(offsets[node], offsets[node + 1]):
            total, target = owed[node] + Fraction(graph.numbers.values.item(places[edge])), int(targets[edge])
            logarithms[edge], left = divmod(total, 1) if graph.scale == "log10" else (0, total)
            if target not in owed:
                owed[target] = left
                waiting.append(target)
            elif owed[target] != left:
                return None
    return logarithms if len(owed) == graph.size else None


def rational_graph(graph: PathGraph, closed: bool = False) -> PathGraph | None:
    """A graph with rational weights whose paths weigh the same, if there is one of a reasonable size."""
    if graph.scale == "real":
        return graph
    logarithms = whole_logarithms(graph, closed)
    if logarithms is None or max(map(abs, logarithms), default=0) > _LARGEST_POWER:
        return None
    powers = {logarithm: Fraction(10) ** logarithm for logarithm in set(logarithms)}
    return with_weights(graph, [powers[logarithm] for logarithm in logarithms])
