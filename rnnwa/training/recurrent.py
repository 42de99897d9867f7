"""Backpropagation through time (Werbos 1990): a recurrent language model's loss on a corpus, on the tape.

The cells are those that evaluation uses. Only the recurrent product goes step by step; the input's share
and the softmax are computed for all steps at once. Time and memory are linear in a batch's symbols.

A string that is longer than the window is cut into segments, each of which is an example. A segment starts
from the state in which the one before it last ended, and no gradient crosses the cut.
"""

from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

import numpy as np

from rnnwa.alphabet import Strings
from rnnwa.indices import Indices
from rnnwa.numeric.cells import cell_function
from rnnwa.spec.records import Layer, NetworkSpec
from rnnwa.training.descent import require_choice, require_range
from rnnwa.training.lstm import fused_lstm
from rnnwa.training.objective import Dropout, Forward, categorical_cross_entropy
from rnnwa.training.tape import Node, Reals, Tape

# A batch of strings as a tree of their prefixes.
#
# Strings that begin alike have the same states there, so each distinct prefix is computed once, and
# nothing is padded. On words this saves about a quarter of the work. Linear in the batch's symbols.


@dataclass(frozen=True)
class Level:
    """The prefixes of one length. Those that go on come first."""

    size: int
    continued: int  # how many prefixes of the level before go on into this one
    parents: Indices | None  # (size,) which of those each extends; None if it is one to one


@dataclass(frozen=True)
class PrefixTree:
    """Nodes are numbered level by level. Positions are listed by time step, then by string."""

    levels: list[Level]
    symbols: Indices  # (nodes,) the symbol that each node reads
    nodes: Indices  # (positions,) the node that each position has reached
    following: Indices  # (positions,) the symbol that comes next there
    strings: Indices  # (positions,) the string that it belongs to
    last_nodes: Indices  # (strings,) the node of each string's last position


def prefix_tree(strings: Sequence[Sequence[int]], roots: Sequence[int]) -> PrefixTree:
    """The tree of `strings`, longest first, whose last symbols are predicted but not read.

    Strings share nodes only if they have the same root. Roots are numbered from 0 with no gaps.
    """
    levels: list[Level] = []
    symbols: list[int] = []
    nodes: list[int] = []
    following: list[int] = []
    owners: list[int] = []
    last_nodes = [0] * len(strings)
    columns = list(zip_longest(*strings, fillvalue=0))
    rows = list(roots)  # where each string still running stands in the latest level
    for time in range(len(strings[0]) - 1):
        while len(strings[len(rows) - 1]) == time + 1:
            rows.pop()
        read: Sequence[int] = columns[time][: len(rows)]
        reached: Sequence[int] = range(len(symbols), len(symbols) + len(rows))
        if rows[-1] == len(rows) - 1 and time:  # the strings have all parted, and each keeps its row
            levels.append(Level(len(rows), len(rows), None))
        else:
            level: dict[tuple[int, int], int] = {}
            rows = [level.setdefault(step, len(level)) for step in zip(rows, read, strict=True)]
            parents, read = zip(*level, strict=True)
            one_to_one = parents == tuple(range(len(level)))
            levels.append(Level(len(level), max(parents) + 1, None if one_to_one else np.array(parents)))
            reached = [len(symbols) + row for row in rows]
        last_nodes[: len(rows)] = reached
        nodes += reached
        symbols += read
        following += columns[time + 1][: len(rows)]
        owners += range(len(rows))
    return PrefixTree(levels, *map(np.array, (symbols, nodes, following, owners, last_nodes)))


# The objective

AVERAGES = ("symbols", "strings")


@dataclass(frozen=True)
class Segment:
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
        targets = self._targets(examples, tree, logits.value)
        values |= {"logits": [logits], "targets": [tape.constant(targets)]}
        return Forward(categorical_cross_entropy(logits, targets), values)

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

    def _arrange(self, examples: Indices) -> tuple[Indices, PrefixTree, list[list[Reals]]]:
        """The examples from longest to shortest, their tree, and the memories at each of its roots."""
        examples = examples[np.argsort(-self._lengths[examples], kind="stable")]
        numbers = examples.tolist()
        # Segments with the origin -1 all start from the initial state, and so share a root.
        origins = [number if self._last_only or number in self.carried else -1 for number in numbers]
        roots = {origin: root for root, origin in enumerate(dict.fromkeys(origins))}
        tree = prefix_tree([self.segments[number].symbols for number in numbers], [roots[o] for o in origins])
        return examples, tree, [self.carried.get(origin, self._initial) for origin in roots]

    def _targets(self, examples: Indices, tree: PrefixTree, logits: Reals) -> Reals:
        """Like `logits`: the total weight with which each symbol follows each node."""
        weights = self._symbol_weights[examples][tree.strings]
        if self._last_only:
            weights *= tree.nodes == tree.last_nodes[tree.strings]
        targets = np.zeros(logits.size, logits.dtype)
        np.add.at(targets, tree.nodes * logits.shape[1] + tree.following, weights.astype(logits.dtype))
        return targets.reshape(logits.shape)

    def _carry(self, examples: Indices, tree: PrefixTree, memories: list[list[tuple[Node, ...]]]) -> None:
        """Note the memories in which the segments that are continued end."""
        for string, number in enumerate(examples.tolist()):
            if self.segments[number].is_continued:
                time = self._lengths[number] - 1
                row = tree.last_nodes[string] - sum(level.size for level in tree.levels[:time])
                self.carried[number + 1] = [
                    np.stack([part[time].value[row] for part in layer]) for layer in memories
                ]


def _unroll(
    tape: Tape,
    layer: Layer,
    name: str,
    variables: Mapping[str, Node],
    tree: PrefixTree,
    input_projection: Node,
    start: Reals,
) -> list[tuple[Node, ...]]:
    """For each part of a layer's memory, its values level by level. `start` is (parts, roots, units)."""
    slope = tape.constant(layer.slope.floats.astype(start.dtype))
    cell = fused_lstm if layer.cell == "lstm" else cell_function(layer.cell, layer.activation, slope)
    weights, bias = variables[f"{name} weights"], variables.get(f"{name} recurrent bias")
    memory = tuple(map(tape.constant, start))
    memories = []
    for level, level_input in zip(
        tree.levels, tape.cut(input_projection, [level.size for level in tree.levels]), strict=True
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
