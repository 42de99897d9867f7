"""Backpropagation through time (Werbos 1990): a recurrent language model's loss on a corpus, on the tape.

The cells are those that evaluation uses. Only the recurrent product goes step by step; the input's share
and the softmax are computed for all steps at once. Time and memory are linear in a batch's symbols.

A string that is longer than the window is cut into segments, each of which is an example. A segment starts
from the state in which the one before it last ended, and no gradient crosses the cut.
"""

from collections.abc import Mapping, MutableMapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rnnwa.alphabet import Strings
from rnnwa.indices import Indices
from rnnwa.numeric.cells import cell_function
from rnnwa.spec.records import Layer, NetworkSpec
from rnnwa.training.batch_tree import BatchTree, batch_tree
from rnnwa.training.descent import require_choice, require_range
from rnnwa.training.losses import sparse_cross_entropy
from rnnwa.training.lstm import lstm_layer
from rnnwa.training.objective import Dropout, Forward
from rnnwa.training.tape import Node, Reals, Tape, values_of

AVERAGES = ("symbols", "strings")


class Segment(NamedTuple):
    symbols: list[int]
    """It reads all but the last, and predicts all but the first. A whole string has a marker at each end."""
    weight: float = 1.0
    """Of each prediction in the loss."""
    is_continued: bool = False
    """Whether the next segment goes on with the same string."""


def segments_of(strings: Strings, marker: int, window: int, average: str) -> list[Segment]:
    """The examples of a corpus. The mean loss is over all symbols, or over strings of each one's mean."""
    require_range("window", window, 1)
    require_choice("average", average, AVERAGES)
    symbols, offsets = strings.symbols.tolist(), strings.offsets.tolist()
    segments = []
    for start, end in pairwise(offsets):
        string, predictions = [marker, *symbols[start:end], marker], end - start + 1
        weight = 1 / predictions if average == "strings" else 1.0
        for first in range(0, predictions, window):
            segments.append(Segment(string[first : first + window + 1], weight, first + window < predictions))
    return segments


class RecurrentObjective:
    """Cross-entropy of each next symbol. With `last_only`, of each segment's last, and no state is shared."""

    enough_updates = 2000

    def __init__(self, spec: NetworkSpec, segments: Sequence[Segment], last_only: bool = False) -> None:
        self.spec = spec
        self.segments = segments
        self._last_only = last_only
        lengths = np.array([len(segment.symbols) - 1 for segment in segments])
        self._lengths = lengths
        self._continued = np.array([segment.is_continued for segment in segments], bool)
        self._symbol_weights = np.array([segment.weight for segment in segments])
        self.weights: Reals = self._symbol_weights * (1 if last_only else lengths)
        self.sizes = lengths * (len(spec.prediction) + sum(len(layer.weights) for layer in spec.layers))
        self.rectified = [
            f"layer {number} state"
            for number, layer in enumerate(spec.layers, 1)
            if (layer.cell, layer.activation) == ("plain", "relu")
        ]
        self._initial: list[Reals] = [layer.initial.floats.reshape(-1, layer.units) for layer in spec.layers]
        self.carried: MutableMapping[int, list[Reals]] = {}  # by segment: each layer's first memory

    def forward(
        self, tape: Tape, variables: Mapping[str, Node], examples: Indices, dropout: Dropout | None
    ) -> Forward:
        examples, tree, starts = self._arrange(examples)
        values: dict[str, Sequence[Node]] = {}
        memories = []
        inputs = tape.take(variables["embedding"], tree.symbols) if "embedding" in variables else None
        for number, layer in enumerate(self.spec.layers, 1):
            name = f"layer {number}"
            feed, bias = variables[f"{name} input"], variables[f"{name} bias"]
            input_projection = (
                tape.take(feed + bias, tree.symbols) if inputs is None else tape.matmul(inputs, feed) + bias
            )
            start = np.stack(
                [each[number - 1] for each in starts], axis=1, dtype=input_projection.value.dtype
            )
            memories.append(_unroll(tape, layer, name, variables, tree, input_projection, start))
            values |= zip([f"{name} state", f"{name} cell"], memories[-1], strict=False)
            inputs = tape.join(memories[-1][0])
            inputs = dropout(inputs) if dropout else inputs
        assert inputs is not None
        logits = tape.matmul(inputs, variables["prediction"]) + variables["prediction bias"]
        self._carry(examples, tree, memories)
        weights = self._symbol_weights[examples][tree.strings]
        if self._last_only:
            weights *= tree.nodes == tree.last_nodes[tree.strings]

        def targets() -> Reals:
            """The total weight with which each symbol follows each node."""
            table = np.zeros_like(logits.value)
            np.add.at(table, (tree.nodes, tree.following), weights)
            return table

        loss = sparse_cross_entropy(logits, tree.nodes, tree.following, weights)
        return Forward(loss, values | {"logits": [logits]}, targets)

    def row_names(self, examples: Indices) -> list[str]:
        """The symbols read so far."""
        examples, tree, _ = self._arrange(examples)
        symbols = self.spec.tokens
        read: list[list[str]] = [[] for _ in examples]
        names = {}
        for node, string in zip(tree.nodes, tree.strings, strict=True):
            read[string].append(symbols[tree.symbols[node]])
            names[node] = self.spec.alphabet.separator.join(read[string])
        return [names[node] for node in range(len(names))]

    def _arrange(self, examples: Indices) -> tuple[Indices, BatchTree, list[list[Reals]]]:
        """The examples from longest to shortest, their tree, and the memories at each of its roots."""
        examples = examples[np.argsort(-self._lengths[examples], kind="stable")]
        numbers = examples.tolist()
        # Segments with the origin -1 all start from the initial state, and so share a root.
        origins = [number if self._last_only or number in self.carried else -1 for number in numbers]
        roots = {origin: root for root, origin in enumerate(dict.fromkeys(origins))}
        tree = batch_tree([self.segments[number].symbols for number in numbers], [roots[o] for o in origins])
        return examples, tree, [self.carried.get(origin, self._initial) for origin in roots]

    def _carry(self, examples: Indices, tree: BatchTree, memories: list[list[tuple[Node, ...]]]) -> None:
        """Note the memories in which the segments that are continued end."""
        continued = self._continued[examples]
        if continued.any():
            nodes = tree.last_nodes[continued]
            ends = [np.stack([values_of(part)[nodes] for part in layer], axis=1) for layer in memories]
            for place, number in enumerate(examples[continued].tolist()):
                self.carried[number + 1] = [layer[place].copy() for layer in ends]


def _unroll(
    tape: Tape,
    layer: Layer,
    name: str,
    variables: Mapping[str, Node],
    tree: BatchTree,
    input_projection: Node,
    start: Reals,
) -> list[tuple[Node, ...]]:
    """For each part of a layer's memory, its values in blocks of nodes. `start` is (parts, roots, units)."""
    weights, bias = variables[f"{name} weights"], variables.get(f"{name} recurrent bias")
    if layer.cell == "lstm":
        return [(part,) for part in lstm_layer(tape, tree.levels, input_projection, weights, start)]
    cell = cell_function(layer.cell, layer.activation, tape.constant(layer.slope.floats.astype(start.dtype)))
    memory = tuple(map(tape.constant, start))
    memories = []
    for level, level_input in zip(
        tree.levels, tape.cut(input_projection, [level.rows for level in tree.levels]), strict=True
    ):
        memory = tuple(tape.head(part, level.continued) for part in memory)
        recurrent_projection = tape.matmul(memory[0], weights)
        if bias is not None:
            recurrent_projection += bias
        if level.parents is not None:  # siblings share their parent's product
            recurrent_projection = tape.take(recurrent_projection, level.parents)
            memory = tuple(tape.take(part, level.parents) for part in memory)
        memory = cell(tape, level_input, recurrent_projection, memory)
        memories.append(memory)
    return list(zip(*memories, strict=True))
