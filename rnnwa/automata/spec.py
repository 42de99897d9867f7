"""`kind: wfa` specs, which are read in a dense, a sparse or a stored form, and written in the last two."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, get_args

import numpy as np

from rnnwa import limits
from rnnwa.errors import InputError, LimitError, quoted, suggestion
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Exact, Formula, Numbers, Scale, object_array, zero_weights
from rnnwa.spec.arrays import ArrayWriter
from rnnwa.spec.expressions import Parse, on_scale
from rnnwa.spec.nodes import HEADER_KEYS, Node, make_alphabet, read_symbols, write_alphabet
from rnnwa.spec.records import EPSILON, FAILURE, Arcs, AutomatonSpec, StateWeights, failure_fault

_KEYS = ("alphabet", "separator", "weights", "states", "transitions", "arcs", "failures")


def read(root: Node) -> AutomatonSpec:
    fields = root.fields(["initial", "final"], [*HEADER_KEYS, *_KEYS])
    scale: Scale = fields["weights"].choice(get_args(Scale)) if "weights" in fields else "real"
    parse = on_scale(scale, root.document.parse_number)
    if "transitions" in fields:
        spec = _read_dense(root, fields, scale, parse)
    elif "arcs" in fields:
        spec = _SparseReader(fields, scale, parse).read()
    else:
        raise root.error("an automaton needs `transitions` (a matrix for each symbol) or `arcs` (a list)")
    if fault := failure_fault(spec):
        raise fields.get("failures", root).error(fault[1])
    return spec


def _read_dense(root: Node, fields: dict[str, Node], scale: Scale, parse: Parse) -> AutomatonSpec:
    for key in ("arcs", "failures"):
        if key in fields:
            raise fields[key].error(
                f"`{key}` cannot be mixed with `transitions`; list every arc under `arcs`"
            )
    matrices = {} if fields["transitions"].is_empty else fields["transitions"].mapping()
    symbols = read_symbols(fields["alphabet"]) if "alphabet" in fields else [key for key in matrices if key]
    alphabet = make_alphabet(symbols, fields, fields.get("alphabet", root))
    states = _read_states(fields["states"]) if "states" in fields else None
    initial = fields["initial"].numbers(None if states is None else len(states), parse=parse)
    size = len(initial)
    columns, weights = [np.zeros((3, 0), np.int64)], [initial[:0]]
    for symbol, node in fields["transitions"].pairs() if matrices else []:
        with symbol.locating():
            label = _label(symbol.text(), alphabet.index)
        matrix = node.numbers(size, size, parse=parse)
        sources, targets = np.nonzero(_written(matrix, scale))
        columns.append(np.stack([sources, np.full_like(sources, label), targets]))
        weights.append(matrix[sources, targets])
    sources, labels, targets = np.concatenate(columns, axis=1)
    arcs = Arcs(sources, labels, targets, Numbers.concatenate(weights))
    ends = []
    for vector in (initial, fields["final"].numbers(size, parse=parse)):
        kept = np.flatnonzero(_written(vector, scale))
        ends.append(StateWeights(kept, vector[kept]))
    return AutomatonSpec(alphabet, states or range(size), ends[0], arcs, ends[1], scale)


def _written(numbers: Numbers, scale: Scale) -> Any:
    """The entries to keep. A formula that is 0 now is kept, for symbolic evaluation."""
    kept = ~zero_weights(numbers, scale)
    kept[~kept] = [isinstance(value, Formula) for value in numbers.values[~kept]]
    return kept


def _label(symbol: str, index: dict[str, int]) -> int:
    if symbol and symbol not in index:
        raise InputError(f"the symbol {quoted(symbol)} is not in `alphabet`; {suggestion(symbol, index)}")
    return index[symbol] if symbol else EPSILON


def _read_states(node: Node) -> Sequence[str] | range:
    if node.is_list:
        return read_symbols(node)
    count = node.whole_number()
    if count > limits.STATES:
        raise LimitError(f"there are more states than the limit of {limits.STATES:,}", node.location)
    return range(count)


class _Numbering(dict[str, int]):
    """The number of each name, which `first_use` gives when the name is new."""

    def __init__(self, names: Iterable[str], first_use: Callable[[str], int]) -> None:
        super().__init__((name, number) for number, name in enumerate(names))
        self._first_use = first_use

    def __missing__(self, name: str) -> int:
        return self.setdefault(name, self._first_use(name))


class _SparseReader:
    """Numbers the states and symbols as they appear, unless the spec lists them."""

    def __init__(self, fields: dict[str, Node], scale: Scale, parse: Parse) -> None:
        self._fields = fields
        self._scale: Scale = scale
        self._parse = parse
        self._listed = _read_states(fields["states"]) if "states" in fields else None
        self._states = _Numbering(self._listed if isinstance(self._listed, list) else [], self._new_state)
        self._symbols = read_symbols(fields["alphabet"]) if "alphabet" in fields else []
        self._labels = _Numbering(self._symbols, self._new_label)

    def read(self) -> AutomatonSpec:
        fields = self._fields
        initial, arcs, final = self._ends(fields["initial"]), self._arcs(), self._ends(fields["final"])
        alphabet = make_alphabet(self._symbols, fields, fields.get("alphabet", fields["arcs"]))
        states = list(self._states) if self._listed is None else self._listed
        return AutomatonSpec(alphabet, states, initial, arcs, final, self._scale)

    def _new_state(self, name: str) -> int:
        if not name:
            raise InputError("a state's name is empty")
        if self._listed is None:
            return len(self._states)
        if not isinstance(self._listed, range):
            raise InputError(f"the state {quoted(name)} is not in `states`; {suggestion(name, self._listed)}")
        if not (name.isdecimal() and len(name) < 10 and int(name) in self._listed):
            raise InputError(f"the state {quoted(name)} is not a number below `states`, {len(self._listed)}")
        return int(name)

    def _new_label(self, symbol: str) -> int:
        if not symbol or "alphabet" in self._fields:
            return _label(symbol, self._labels)
        if symbol in ("‘’", "“”"):
            raise InputError(f"write the empty label with straight quotes, as '' and not {symbol}")
        self._symbols.append(symbol)
        return len(self._symbols) - 1

    def _ends(self, node: Node) -> StateWeights:
        if node.is_array_name:
            indices, weights = self._stored(node, 1)
            states = indices[:, 0]
        else:
            pairs = [] if node.is_empty else node.pairs()
            states = np.array([self._state(key) for key, _ in pairs], np.int64)
            weights = Numbers(object_array([value.number(self._parse) for _, value in pairs]))
        if (np.diff(np.sort(states)) == 0).any():
            raise node.error(f"{node.label} has a state twice; keep one")
        return StateWeights(states, weights)

    def _state(self, node: Node) -> int:
        with node.locating():
            return self._states[node.text()]

    def _arcs(self) -> Arcs:
        node, failures = self._fields["arcs"], self._fields.get("failures")
        if node.is_array_name and failures is None:
            indices, weights = self._stored(node, 3)
            sources, labels, targets = np.ascontiguousarray(indices.T)
            return Arcs(sources, labels, targets, weights)
        arcs = self._listed_arcs(node, ["from", "symbol", "to", "weight"])
        return Arcs.of(arcs + self._listed_arcs(failures, ["from", "to", "weight"]))

    def _listed_arcs(self, node: Node | None, parts: list[str]) -> list[tuple[int, int, int, Exact]]:
        arcs = []
        for item in [] if node is None or node.is_empty else node.items():
            try:
                if not item.is_list or len(texts := item.texts()) != len(parts):
                    raise InputError(f"an arc here must be a list of {len(parts)}: [{', '.join(parts)}]")
                label = self._labels[texts[1]] if len(parts) == 4 else FAILURE
                arcs.append((self._states[texts[0]], label, self._states[texts[-2]], self._parse(texts[-1])))
            except InputError as error:
                raise error.at(item.location) from None
        return arcs

    def _stored(self, node: Node, columns: int) -> tuple[Indices, Numbers]:
        """The array NAME of weights, and NAME.index with a state, or a source, label and target, for each."""
        if self._listed is None or node.document.arrays is None:
            raise node.error(f"{node.label} names an array, so the spec needs `states` and `alphabet`")
        weights = node.numbers(None, parse=self._parse)
        with node.locating():
            indices = node.document.arrays.indices(f"{node.text()}.index", [len(weights), columns])
        least, ends = [0, FAILURE, 0], [len(self._listed), len(self._symbols), len(self._listed)]
        if ((indices < least[:columns]) | (indices >= ends[:columns])).any():
            raise node.error(f"the array of {node.label} uses a state or symbol that the spec does not have")
        if self._scale != "real" and weights.binary and len(weights):
            with node.locating():
                self._parse(repr(float(np.abs(weights.floats).max())))  # the limit on logarithms
        return indices, weights


def size(spec: AutomatonSpec) -> int:
    """About how many scalars the spec has when it is written inline."""
    return 4 * len(spec.arcs) + 2 * (len(spec.initial.states) + len(spec.final.states))


def write(spec: AutomatonSpec, arrays: ArrayWriter) -> dict[str, Any]:
    keys = write_alphabet(spec.alphabet)
    if spec.scale != "real":
        keys["weights"] = spec.scale
    keys["states"] = len(spec.states) if isinstance(spec.states, range) else list(spec.states)
    arcs = spec.arcs
    if not arrays.inline:
        arrays.indices("initial.index", spec.initial.states[:, None])
        arrays.indices("arcs.index", np.stack([arcs.sources, arcs.labels, arcs.targets], axis=1))
        arrays.indices("final.index", spec.final.states[:, None])
        parts = {"initial": spec.initial.weights, "arcs": arcs.weights, "final": spec.final.weights}
        return keys | {name: arrays.numbers(name, weights) for name, weights in parts.items()}

    def ends(part: StateWeights) -> dict[str | int, Any]:
        return dict(
            zip([spec.states[state] for state in part.states], arrays.numbers("", part.weights), strict=True)
        )

    keys |= {"initial": ends(spec.initial), "arcs": []}
    for source, label, target, weight in zip(
        arcs.sources, arcs.labels, arcs.targets, arrays.numbers("", arcs.weights), strict=True
    ):
        if label == FAILURE:
            keys.setdefault("failures", []).append([spec.states[source], spec.states[target], weight])
        else:
            symbol = "" if label == EPSILON else spec.alphabet.symbols[label]
            keys["arcs"].append([spec.states[source], symbol, spec.states[target], weight])
    return keys | {"final": ends(spec.final)}


def describe(spec: AutomatonSpec) -> dict[str, Any]:
    from rnnwa.automata.model import Automaton
    from rnnwa.automata.operations import is_deterministic
    from rnnwa.automata.table import ArcTable
    from rnnwa.numeric.graphs import Graph

    automaton, arcs = Automaton(spec), spec.arcs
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
        "deterministic": is_deterministic(ArcTable.of_spec(spec)),
        "acyclic": bool(Graph(automaton.size, arcs.sources, arcs.targets).levels().min(initial=0) >= 0),
        "alphabet": list(spec.alphabet.symbols),
    }
