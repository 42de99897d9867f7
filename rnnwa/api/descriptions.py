"""What `describe` says of each kind of spec."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.automata.model import Automaton
from rnnwa.indices import distinct
from rnnwa.numeric.graphs import Graph
from rnnwa.spec.records import EPSILON, FAILURE, AutomatonSpec, NetworkSpec, Spec

if TYPE_CHECKING:
    from rnnwa.recurrent.machines.spec import Machine
    from rnnwa.spec.feedforward import FeedForwardSpec

Description = dict[str, Any]


def description(spec: Spec) -> Description:
    """Names and values that JSON can hold."""
    header = {"kind": spec.kind, "name": spec.name, "description": spec.description}
    return {name: text for name, text in header.items() if text} | _BY_KIND[spec.kind](spec)


def _automaton(spec: AutomatonSpec) -> Description:
    automaton, arcs = Automaton(spec), spec.arcs
    choices = distinct(arcs.sources * (len(spec.alphabet) - FAILURE) + arcs.labels)
    one_path = len(spec.initial.states) <= 1 and len(choices) == len(arcs) and not automaton.has_epsilons
    return {
        "symbols": len(spec.alphabet),
        "states": automaton.size,
        "arcs": len(arcs),
        "epsilon_arcs": int((arcs.labels == EPSILON).sum()),
        "failure_arcs": int((arcs.labels == FAILURE).sum()),
        "initial_states": len(spec.initial.states),
        "final_states": len(spec.final.states),
        "useful_states": int(automaton.useful.sum()),
        "weights": spec.scale,
        "signed": automaton.signed,
        "deterministic": one_path,
        "acyclic": bool(Graph(automaton.size, arcs.sources, arcs.targets).levels().min(initial=0) >= 0),
        "alphabet": list(spec.alphabet.symbols),
    }


def _network(spec: NetworkSpec) -> Description:
    arrays = [spec.prediction, spec.prediction_bias, *([] if spec.embedding is None else [spec.embedding])]
    for layer in spec.layers:
        arrays += [layer.weights, layer.input, layer.bias, layer.recurrent_bias]
    cells = [layer.activation if layer.cell == "plain" else layer.cell for layer in spec.layers]
    return {
        "symbols": len(spec.alphabet),
        "neurons": sum(layer.units for layer in spec.layers),
        "layers": [f"{layer.units} {cell}" for layer, cell in zip(spec.layers, cells, strict=True)],
        "embedding": None if spec.embedding is None else spec.embedding.shape[1],
        "nonzero_weights": sum(int(np.count_nonzero(array.signs)) for array in arrays),
        "marker": spec.marker,
        "alphabet": list(spec.alphabet.symbols),
    } | ({"neuron_names": list(spec.neurons)} if spec.neurons else {})


def _feed_forward(spec: "FeedForwardSpec") -> Description:
    arrays = [array for layer in spec.layers for array in (layer.weights, layer.bias)]
    return {
        "neurons": sum(len(layer.bias) for layer in spec.layers),
        "layers": [f"{len(layer.bias)} {layer.activation}" for layer in spec.layers],
        "softmax": spec.softmax,
        "nonzero_weights": sum(int(np.count_nonzero(array.signs)) for array in arrays),
        "inputs": list(spec.columns.inputs),
        "targets": list(spec.columns.targets),
    } | ({"classes": list(spec.columns.classes)} if spec.columns.classes else {})


def _machine(machine: "Machine") -> Description:
    """`neurons` counts those of the network that `compile` writes."""
    from rnnwa.recurrent.machines.halting import compile_machine
    from rnnwa.recurrent.machines.spec import TuringMachine

    neurons = len(compile_machine(machine).circuit.names)
    if not isinstance(machine, TuringMachine):
        fields = {"counters": dict(machine.counters), "instructions": len(machine.program)}
        return fields | {"start": machine.start, "neurons": neurons}
    return {
        "symbols": len(machine.symbols),
        "states": len(machine.rules),
        "rules": sum(map(len, machine.rules.values())),
        "start": machine.start,
        "blank": machine.blank,
        "input": machine.alphabet.separator.join(machine.input),
        "neurons": neurons,
        "alphabet": list(machine.symbols),
    }


_BY_KIND: dict[str, Callable[[Any], Description]] = {
    "wfa": _automaton,
    "rnn": _network,
    "network": _feed_forward,
    "turing-machine": _machine,
    "counter-machine": _machine,
}
