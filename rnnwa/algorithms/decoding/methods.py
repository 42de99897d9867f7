"""The ways to build a graph of a decoded model's runs, and which of them suit which model."""

from collections.abc import Callable, Iterator
from functools import cache, partial

from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding.cycles import followed_graph
from rnnwa.algorithms.decoding.flows import DENSE_ENTRIES, AutomatonFlow, NetworkFlow
from rnnwa.algorithms.decoding.graphs import ROOT, RunGraph, best_of
from rnnwa.algorithms.decoding.merging import merged_graph
from rnnwa.algorithms.decoding.runs import Runs
from rnnwa.algorithms.decoding.views import Contexts, ExactAutomaton, ExactNetwork
from rnnwa.alphabet import String
from rnnwa.automata.mass.states import completion_enclosures
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.check.core import is_piecewise_linear
from rnnwa.recurrent.decoding.boxes import closed_boxes
from rnnwa.recurrent.decoding.rays import RayFlow
from rnnwa.recurrent.decoding.trends import trending_graph
from rnnwa.recurrent.model import Network

Method = Callable[[Budget], RunGraph]
_CONTEXT_STATES = 2000


def methods_for(runs: Runs, decoder: Decoder, guide: String) -> dict[str, Method]:
    """By name, the quickest first. `guide` is a run that seems not to end."""
    if isinstance(runs.model, Automaton):
        return dict(_for_automaton(runs.model, runs, guide))
    return dict(_for_network(runs.model, decoder, guide))


def _for_automaton(automaton: Automaton, runs: Runs, guide: String) -> Iterator[tuple[str, Method]]:
    exact = cache(lambda: ExactAutomaton(automaton, runs.masses, runs.decoder))
    if automaton.rational and not runs.dense:
        yield "states", lambda budget: merged_graph(exact(), budget, batch=8)
    if not automaton.signed:
        yield "rounded states", lambda budget: merged_graph(runs.rounded, budget, min(runs.batch, 256))
        if automaton.size <= _CONTEXT_STATES:
            yield "contexts", partial(_by_contexts, runs)
    if len(automaton.alphabet) * automaton.size**2 <= DENSE_ENTRIES:

        def follow(budget: Budget) -> RunGraph:
            flow = AutomatonFlow(automaton, completion_enclosures(automaton, runs.masses), runs.decoder)
            return followed_graph(flow, guide, budget)

        yield "cycle", follow
    if automaton.rational and runs.dense:
        yield "states", lambda budget: merged_graph(exact(), budget, batch=1)


def _for_network(network: Network, decoder: Decoder, guide: String) -> Iterator[tuple[str, Method]]:
    flow = NetworkFlow(network, decoder)
    if network.rational:
        exact = cache(lambda: ExactNetwork(network, decoder))
        yield "states", lambda budget: merged_graph(exact(), budget, batch=8)
    if piecewise_linear := all(map(is_piecewise_linear, network.spec.layers)):
        yield "trend", partial(trending_graph, network, decoder, guide)
    yield "cycle", partial(followed_graph, flow, guide)
    if piecewise_linear:
        yield "ray", partial(followed_graph, RayFlow(network, decoder), guide)
    yield "boxes", partial(_by_boxes, flow)


def _by_contexts(runs: Runs, budget: Budget) -> RunGraph:
    def graphs() -> Iterator[RunGraph]:
        for depth in (0, 1, 2, 4, 8, 16, 32):
            yield (graph := merged_graph(Contexts(runs.rounded, depth, runs.batch, budget), budget, batch=1))
            if not graph.closed:
                return

    return best_of(graphs())


def _by_boxes(flow: NetworkFlow, budget: Budget) -> RunGraph:
    depths = (1, 2, 3, 4, 6, 8, 12, 16)
    return best_of(RunGraph(closed_boxes(flow, flow.start(), ROOT, depth, budget) or []) for depth in depths)
