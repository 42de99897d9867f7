"""Graphs that hold every run of a decoded model, and what they prove about its mass.

A node stands for a set of the model's states. It has an edge for each symbol that may be kept in any of them,
to a node that holds every state that this symbol leads to. A node with no edges is *open*: nothing is known
of it.

Say that a node *leads to* a set of nodes if it is in the set, if a surely kept edge goes to a node that leads
to the set, or if all its edges do. A run then gets there with a probability that is bounded away from 0, as
the likeliest kept symbol has at least an even share. So:

- if every node that runs may reach leads to the end, runs end with probability 1;
- if the root leads to nodes with no path to the end or to an open node, some runs never end.

Source: the qualitative analysis of Markov chains (Baier and Katoen 2008, chapter 10).
Cost: linear in the edges for the verdict, and that much again for each round that tightens the bounds.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from rnnwa.algorithms.decoders import Decoder, Options
from rnnwa.alphabet import String
from rnnwa.budget import SECOND, STEP, Budget
from rnnwa.indices import Indices, Mask, offsets_of, run_starts
from rnnwa.model import Stepper
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Floats, Objects
from rnnwa.numeric.rounding import positive_above, positive_below

END, OPEN, ROOT = 0, 1, 2
_ROUNDS_TIMES_EDGES = 3 * 10**7
_EXACT_NODES = 400
_EDGES = 1_000_000
_BATCH_OPTIONS = 2**16
_FIRST_GRAPH = SECOND / 20
"""The work after which the graph so far is first looked at. Each later look waits four times as long."""
_UNMERGED = SECOND / 10
"""The most work that goes into prefixes of a stepper that has no keys, and so never merges them."""
_UNMERGED_LENGTH = 50
"""A stepper whose steps grow with the prefix gets the work of one run of this length as well."""


@dataclass(frozen=True, eq=False)
class Edges:
    """Columns of one length, in which each node's edges lie together."""

    sources: Indices
    symbols: Indices
    targets: Indices
    lower: Floats
    surely: Mask
    exact: Objects | None = None

    @staticmethod
    def of(nodes: Indices, options: Options, targets: Indices | int) -> "Edges":
        """Row i of the options is `nodes[i]`. `targets` are for `options.onward`."""
        rows, symbols = np.nonzero(options.possibly)
        ends = np.full(len(rows), END)
        ends[symbols < options.upper.shape[1] - 1] = targets
        exact = None if options.exact is None else options.exact[rows, symbols]
        return Edges(
            nodes[rows], symbols, ends, options.lower[rows, symbols], options.surely[rows, symbols], exact
        )

    @staticmethod
    def concatenate(parts: list["Edges"]) -> "Edges":
        none = np.zeros(0, np.int64)
        empty = Edges(none, none, none, np.zeros(0), np.zeros(0, bool), np.zeros(0, object))
        columns = zip(*(vars(part).values() for part in [empty, *parts]), strict=True)
        joined: list[Any] = [
            None if any(part is None for part in parts) else np.concatenate(parts) for parts in columns
        ]
        return Edges(*joined)


def chosen(options: Options, preferred: String = ()) -> int | None:
    """A symbol that one row surely keeps: a preferred one, or else the likeliest. None if it has none."""
    symbols = np.flatnonzero(options.surely[0, :-1])
    likeliest = symbols[np.argsort(-options.lower[0, symbols], kind="stable")[:1]]
    return next((int(symbol) for symbol in (*preferred, *likeliest) if options.surely[0, symbol]), None)


def only_way_on(options: Options) -> int | None:
    """The one symbol by which one row may go on, if there is just one."""
    symbols = options.onward[1]
    return int(symbols[0]) if len(symbols) == 1 else None


def path_edges(node: int, options: Options, symbol: int | None, target: int) -> Edges:
    """The edges of one node, of which only one symbol is followed."""
    return Edges.of(np.array([node]), options, np.where(options.onward[1] == symbol, target, OPEN))


@dataclass(frozen=True)
class Loop:
    """A run that never ends: `prefix`, and then `cycle` for ever."""

    prefix: String
    cycle: String
    forced: bool
    """Whether the decoder has no choice once the prefix is read. If it has, this is one of many such runs."""

    def shortest(self, settled: int) -> "Loop":
        """The same run. The prefix keeps its first `settled` symbols, as the decoder had choices there."""
        size = len(self.cycle)
        period = next(p for p in range(1, size + 1) if not size % p and self.cycle[p:] == self.cycle[:-p])
        run, start = self.prefix + self.cycle[:period], len(self.prefix)
        while start > settled and run[start - 1] == run[start - 1 + period]:
            start -= 1
        return Loop(run[:start], run[start : start + period], self.forced)


class RunGraph:
    """The nodes are `END`, `OPEN`, `ROOT` for the empty prefix, and those that the edges name."""

    def __init__(self, parts: list[Edges]) -> None:
        self.edges = edges = Edges.concatenate(parts)
        self.size = int(max(ROOT, edges.sources.max(initial=0), edges.targets.max(initial=0))) + 1
        self._backward = Graph(self.size, edges.targets, edges.sources)
        self._degrees = np.bincount(edges.sources, minlength=self.size)

    @cached_property
    def closed(self) -> bool:
        """Whether runs reach no open node."""
        return not self._backward.reachable(np.flatnonzero(self._degrees == 0)[1:])[ROOT]

    @property
    def decides(self) -> bool:
        """Whether it shows that every run ends, or shows a run that does not."""
        return bool(self.ending[ROOT]) or self.loop is not None

    @cached_property
    def ending(self) -> Mask:
        """The nodes from which runs end with probability 1."""
        doubtful = self._routes(np.arange(self.size) == END) == -1
        return ~self._backward.reachable(np.flatnonzero(doubtful))

    @cached_property
    def endless(self) -> Mask:
        """The nodes from which no run ends."""
        return ~self._backward.reachable(np.flatnonzero(self._degrees == 0))

    @property
    def leaks(self) -> bool:
        """Whether it is proved that some runs never end."""
        return bool(self._ways_out[ROOT] != -1)

    @cached_property
    def loop(self) -> Loop | None:
        """A run that never ends, if one can be given whose every symbol is surely kept."""
        if not self.leaks:
            return None
        edges, node, path = self.edges, ROOT, list[int]()
        while not self.endless[node]:
            path.append(self._ways_out[node])
            node = edges.targets[path[-1]]
        order = np.lexsort([-edges.lower, ~edges.surely, edges.sources])
        likeliest, seen = order[offsets_of(self._degrees)[:-1].clip(max=len(order) - 1)], {}
        while node not in seen:
            seen[node] = len(path)
            path.append(likeliest[node])
            node = edges.targets[path[-1]]
        if not edges.surely[path].all():
            return None
        symbols, start = tuple(edges.symbols[path].tolist()), seen[node]
        settled = int(np.flatnonzero(self._degrees[edges.sources[path]] > 1).max(initial=-1)) + 1
        return Loop(symbols[:start], symbols[start:], settled <= start).shortest(settled)

    @cached_property
    def _ways_out(self) -> Indices:
        return self._routes(self.endless)

    @cached_property
    def only_string(self) -> String | None:
        """The string that the decoder gives, if it has no choice and ends."""
        places = np.zeros(self.size, np.int64)
        places[self.edges.sources] = np.arange(len(self.edges.sources))
        node, symbols = ROOT, []
        while self.ending[node] and self._degrees[node] == 1:
            symbols.append(int(self.edges.symbols[places[node]]))
            node = self.edges.targets[places[node]]
        return tuple(symbols[:-1]) if node == END else None

    def exact_mass(self) -> fmpq | None:
        """The probability that a run ends, if the graph is closed and small and its probabilities are exact.

        Every node that is not endless has a path to the end, so x = Px has one solution on those nodes.
        """
        edges, live = self.edges, ~self.endless & (self._degrees > 0)
        if not (self.closed and live[ROOT]) or edges.exact is None or live.sum() > _EXACT_NODES:
            return None
        size, places = int(live.sum()), live.cumsum() - 1
        system, ending = fmpq_mat(size, size, np.identity(size, int).ravel().tolist()), fmpq_mat(size, 1)
        for source, target, chance in zip(edges.sources, edges.targets, edges.exact, strict=True):
            if live[source] and target == END:
                ending[int(places[source]), 0] += chance
            elif live[source] and live[target]:
                system[int(places[source]), int(places[target])] -= chance
        return system.solve(ending)[int(places[ROOT]), 0]

    def chance(self, goal: Mask, budget: Budget) -> float:
        """A lower bound on the probability that a run gets to some nodes. Every round gives a true one."""
        edges, values = self.edges, goal.astype(float)
        if goal[ROOT] or not self._backward.reachable(np.flatnonzero(goal))[ROOT]:
            return float(values[ROOT])
        starts = run_starts(edges.sources)
        nodes = edges.sources[starts]
        roundings = int(self._degrees.max()) + 2
        # Whatever probability the lower bounds leave over goes at worst to the worst edge.
        rest = np.maximum(1 - positive_above(np.add.reduceat(edges.lower, starts), roundings), 0)
        for _ in range(_ROUNDS_TIMES_EDGES // (len(edges.sources) + 1000) + 1):
            budget.count(20_000 + 10 * len(edges.sources))
            ahead = values[edges.targets]
            total = np.add.reduceat(edges.lower * ahead, starts) + rest * np.minimum.reduceat(ahead, starts)
            better = np.maximum(values[nodes], positive_below(total, roundings))
            if (better == values[nodes]).all() or budget.spent:
                break
            values[nodes] = better
        return float(values[ROOT])

    def _routes(self, goal: Mask) -> Indices:
        """For each node that leads to the goal, an edge by which it does; -1 for the others."""
        edges, routes = self.edges, np.where(goal, 0, -1).tolist()
        order = np.argsort(edges.targets, kind="stable").tolist()
        offsets = offsets_of(np.bincount(edges.targets, minlength=self.size)).tolist()
        sources, surely, waiting = edges.sources.tolist(), edges.surely.tolist(), self._degrees.tolist()
        found = np.flatnonzero(goal).tolist()
        for node in found:
            for edge in order[offsets[node] : offsets[node + 1]]:
                source = sources[edge]
                waiting[source] -= 1
                if routes[source] == -1 and (surely[edge] or not waiting[source]):
                    routes[source] = edge
                    found.append(source)
        return np.array(routes)


Method = Callable[[Budget], Iterator[RunGraph | None]]
"""A way to build run graphs. It counts its work, and yields each graph, or None where it can pause."""


def merged_graphs(
    stepper: Stepper[Any], decoder: Decoder, step_work: float, budget: Budget, batch: int, growth: float = 0
) -> Iterator[RunGraph | None]:
    """Ever larger graphs, whose newest nodes are open, until one is closed or too large.

    The search is breadth first, with one node for prefixes whose keys are equal. So the graph closes for
    deterministic automata, for networks with finitely many states, and for any finite tree of runs.
    A step of one prefix counts `step_work`, and `growth` times that more for each symbol of the prefix.
    """
    batch = max(1, min(batch, stepper.batch, _BATCH_OPTIONS // (stepper.end + 1)))
    own, start, parts = budget.allowing(np.inf), stepper.start(), list[Edges]()
    numbers = {_directions(stepper, start)[0]: ROOT}
    unmerged = _UNMERGED + stepper.work_per_length * _UNMERGED_LENGTH**2 / 2
    most_work = unmerged if stepper.keys(start) is None else np.inf
    waiting, edges, next_graph = deque([(start, np.array([ROOT]), 0)]), 0, _FIRST_GRAPH
    while waiting and edges < _EDGES and own.work < most_work:
        state, nodes, length = waiting.popleft()
        options = Options.of(stepper, state, decoder)
        rows, symbols = options.onward
        targets = np.zeros(len(rows), np.int64)
        for first in range(0, len(rows), batch):
            piece, known = slice(first, first + batch), len(numbers) + ROOT
            own.count(length * stepper.work_per_length)
            own.spend(8 * STEP + len(rows[piece]) * step_work * (1 + growth * length))
            children = stepper.extend(state, rows[piece], symbols[piece])
            keys = _directions(stepper, children)
            targets[piece] = [numbers.setdefault(key, len(numbers) + ROOT) for key in keys]
            found, places = np.unique(targets[piece], return_index=True)
            fresh = np.sort(places[found >= known]) + first
            if 0 < len(fresh) < len(keys):
                children = stepper.extend(state, rows[fresh], symbols[fresh])
            if len(fresh):
                waiting.append((children, targets[fresh], length + 1))
            yield None
        parts.append(Edges.of(nodes, options, targets))
        edges += len(rows) + 20
        if waiting and own.work > next_graph:
            next_graph = 4 * own.work
            yield RunGraph(parts)
    yield RunGraph(parts)


def _directions(stepper: Stepper[Any], state: Any) -> list[Hashable]:
    """Prefixes of equal direction have the same probabilities for ever, whatever their factors."""
    keys = stepper.keys(state) or [None] * len(state)
    return [object() if key is None else key.direction for key in keys]
