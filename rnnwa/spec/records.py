"""What a spec says, checked and exact, in the form that readers make and models take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar, Literal

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Exact, Numbers, Scale, object_array

EPSILON = -1
"""The label of an arc that reads nothing."""

FAILURE = -2
"""The label of an arc that is taken only if its state has no arc for the symbol, or no final weight."""

Cell = Literal["plain", "lstm", "gru"]
Activation = Literal["relu", "leaky-relu", "linear", "step", "tanh", "sigmoid"]
GATES: dict[Cell, int] = {"plain": 1, "lstm": 4, "gru": 3}
DEFAULT_SLOPE = Numbers.of([Decimal("0.01")])


@dataclass(frozen=True, eq=False, kw_only=True)
class Spec:
    kind: ClassVar[str]
    name: str = ""
    description: str = ""


@dataclass(frozen=True, eq=False)
class StateWeights:
    """Weights of some distinct states."""

    states: Indices
    weights: Numbers

    @staticmethod
    def of(weights: Mapping[int, Exact]) -> "StateWeights":
        return StateWeights(np.fromiter(weights, np.int64), Numbers(object_array(list(weights.values()))))

    def rows(self) -> list[tuple[int, Any]]:
        return list(zip(self.states.tolist(), self.weights.values.tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Arcs:
    """Arcs, as columns of one length. A label is a position in the alphabet, `EPSILON` or `FAILURE`."""

    sources: Indices
    labels: Indices
    targets: Indices
    weights: Numbers

    @staticmethod
    def of(arcs: Sequence[tuple[int, int, int, Exact]]) -> "Arcs":
        """From a source, a label, a target and a weight for each arc."""
        sources, labels, targets = (np.array([arc[part] for arc in arcs], np.int64) for part in range(3))
        return Arcs(sources, labels, targets, Numbers(object_array([arc[3] for arc in arcs])))

    def rows(self) -> list[tuple[int, int, int, Any]]:
        """The reverse of `of`. Binary weights come as floats."""
        columns = (self.sources, self.labels, self.targets, self.weights.values)
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Any) -> "Arcs":
        return Arcs(self.sources[index], self.labels[index], self.targets[index], self.weights[index])


@dataclass(frozen=True, eq=False)
class AutomatonSpec(Spec):
    """A weighted automaton, always held sparse. Parallel arcs add up.

    A state has at most one failure arc, failure arcs form no cycle, and they never occur together with
    epsilon arcs. An arc or final weight of 0 still keeps its state's failure arc from being taken.
    """

    kind = "wfa"
    alphabet: Alphabet
    states: Sequence[str] | range
    """The name of each state."""
    initial: StateWeights
    arcs: Arcs
    final: StateWeights
    scale: Scale = "real"


@dataclass(frozen=True, eq=False)
class Layer:
    """One recurrent layer, with gates in PyTorch's order: i, f, g, o for an LSTM and r, z, n for a GRU."""

    cell: Cell
    weights: Numbers
    """(gates * units, units)"""
    input: Numbers
    """(gates * units, inputs). A first layer with no embedding has a column a symbol, and the marker's."""
    bias: Numbers
    """(gates * units,), added to the input's share."""
    recurrent_bias: Numbers
    """(gates * units,), added to the state's share."""
    initial: Numbers
    """(units,), the state before the start marker. For an LSTM (2 * units,): the state, then the cell."""
    activation: Activation = "relu"
    """Of a plain cell; the others ignore it."""
    slope: Numbers = DEFAULT_SLOPE
    """(1,), of a leaky ReLU below 0."""

    @property
    def units(self) -> int:
        return self.weights.shape[1]


@dataclass(frozen=True, eq=False)
class NetworkSpec(Spec):
    """A recurrent language model. Tables have a row for each symbol, and a last one for the marker."""

    kind = "rnn"
    alphabet: Alphabet
    layers: tuple[Layer, ...]
    prediction: Numbers
    """(symbols + 1, units of the last layer)"""
    prediction_bias: Numbers
    """(symbols + 1,)"""
    embedding: Numbers | None = None
    """(symbols + 1, inputs of the first layer)"""
    marker: str = "$"
    """The name of the start and end marker, which must not be a symbol."""
    neurons: tuple[str, ...] = ()
    """A name for each unit of each layer, or none at all."""

    @property
    def tokens(self) -> list[str]:
        """The name of each row of a table: the symbols, and then the marker."""
        return [*self.alphabet.symbols, self.marker]


Rule = tuple[int, tuple[int, ...]]
"""A left side and the items of a right side. A nonterminal is its number, and symbol s is ~s, or -1 - s."""


@dataclass(frozen=True, eq=False)
class GrammarSpec(Spec):
    """A weighted context-free grammar. Every nonterminal has a rule, and no weight is negative."""

    kind = "grammar"
    alphabet: Alphabet
    nonterminals: tuple[str, ...]
    """Their names, none of which is a symbol."""
    start: int
    rules: tuple[Rule, ...]
    weights: Numbers

    def item_name(self, item: int) -> str:
        return self.nonterminals[item] if item >= 0 else self.alphabet.symbols[~item]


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
