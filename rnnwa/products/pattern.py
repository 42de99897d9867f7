"""A set of strings as a deterministic automaton over a model's symbols: a factor that weighs 1 or 0.

A regular expression is compiled over characters, and lifted to the states that whole symbols reach. Symbols
that it cannot tell apart share a column. A list of choices is a trie.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.alphabet import Alphabet, String, Strings, TokenAlphabet
from rnnwa.budget import Budget
from rnnwa.errors import LimitError
from rnnwa.indices import Indices, Mask, distinct, expand_ranges, offsets_of
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.products import utf8
from rnnwa.products.factor import Factor, FactorStepper
from rnnwa.products.minimal import DEAD as DEAD
from rnnwa.products.minimal import minimal


@dataclass(frozen=True, eq=False)
class Pattern(Factor):
    """Every state leads to a match. A mask over the states has one more entry, for `DEAD`."""

    columns: Indices
    """For each symbol, a number that it shares with the symbols that act alike."""
    arcs: Indices
    """In rising order, source * symbols + column."""
    targets: Indices
    accepting: Mask

    @property
    def size(self) -> int:
        return len(self.accepting) - 1

    @property
    def start(self) -> int:
        return 0 if self.size else DEAD

    @cached_property
    def sources(self) -> Indices:
        return self.arcs // len(self.columns)

    @cached_property
    def universal(self) -> Mask:
        """The states after which every string matches."""
        complete = np.bincount(self.sources, minlength=self.size + 1) == len(distinct(self.columns))
        backwards = Graph(self.size + 1, self.targets, self.sources)
        return ~backwards.reachable(np.flatnonzero(~(complete & self.accepting)))

    def step(self, states: Indices, symbols: Indices) -> Indices:
        if not len(self.arcs):
            return np.full(len(states), DEAD)
        keys = states * len(self.columns) + self.columns[symbols]
        places = np.minimum(self.arcs.searchsorted(keys), len(self.arcs) - 1)
        return np.where(self.arcs[places] == keys, self.targets[places], DEAD)

    def after(self, prefix: String) -> Indices:
        """The state after a prefix, as a batch of one."""
        state = np.array([self.start])
        for symbol in prefix:
            state = self.step(state, np.array([symbol]))
        return state

    def matches(self, strings: Strings) -> Mask:
        states, going = np.full(len(strings), self.start), np.arange(len(strings))
        for depth in range(strings.lengths.max(initial=0)):
            going = going[strings.lengths[going] > depth]
            states[going] = self.step(states[going], strings.symbols[strings.offsets[going] + depth])
        accepted: Mask = self.accepting[states]
        return accepted

    def meets(self, scope: Scope) -> bool:
        """Whether some string in scope matches."""
        graph, states = Graph(self.size, self.sources, self.targets), self.after(scope.prefix)
        states, length = states[states != DEAD], len(scope.prefix)
        while len(states) and (scope.max_len is None or length <= scope.max_len):
            if length >= scope.min_len and self.accepting[states].any():
                return True
            states, length = distinct(self.targets[graph.arcs_from(states)]), length + 1
        return False

    def symbol_counts(self, states: Indices) -> Indices:
        """How many symbols each of some states can read."""
        return self._counts[states]

    def symbols_from(self, states: Indices) -> tuple[Indices, Indices]:
        """The position of a state and a symbol, for each symbol that one of some states can read."""
        width, (members, offsets) = len(self.columns), self._members
        owners, arcs = expand_ranges(*(self.arcs.searchsorted((states + at) * width) for at in (0, 1)))
        columns = self.arcs[arcs] % width
        groups, places = expand_ranges(offsets[columns], offsets[columns + 1])
        return owners[groups], members[places]

    @cached_property
    def _members(self) -> tuple[Indices, Indices]:
        return np.argsort(self.columns, kind="stable"), offsets_of(np.bincount(self.columns))

    @cached_property
    def _counts(self) -> Indices:
        sizes = np.bincount(self.columns)[self.arcs % len(self.columns)]
        return np.bincount(self.sources, sizes, self.size).astype(np.int64)

    def stepper(self, arithmetic: Arithmetic) -> "PatternStepper":
        return PatternStepper(self, arithmetic)

    def bounds(self, scope: Scope, budget: Budget) -> "PatternStepper":
        return PatternStepper(self, Intervals(), scope.prefix)


class PatternStepper(FactorStepper[Indices]):
    def __init__(self, pattern: Pattern, arithmetic: Arithmetic, prefix: String = ()) -> None:
        self._pattern, self._prefix = pattern, prefix
        self._zero_and_one = arithmetic.weights(Numbers(np.arange(2.0)))

    def start(self) -> Indices:
        return self._pattern.after(self._prefix)

    def extend(self, state: Indices, rows: Indices, symbols: Indices) -> Indices:
        return self._pattern.step(state[rows], symbols)

    def weight(self, state: Indices, rows: Indices) -> WeightArray:
        return self._zero_and_one[self._pattern.accepting[state[rows]].astype(np.int64)]

    def upper(self, state: Indices, rows: Indices, symbols: Indices, floor: float) -> Floats:
        return np.where(self.extend(state, rows, symbols) == DEAD, -np.inf, 0.0)

    def keys(self, state: Indices) -> Sequence[Hashable]:
        states: list[int] = state.tolist()
        return states


def of_choices(strings: Strings, symbols: int) -> Pattern:
    """The trie of some strings over an alphabet of `symbols` symbols."""
    states, going = np.zeros(len(strings), np.int64), np.arange(len(strings))
    arcs, size = [states[:0]], min(len(strings), 1)
    for depth in range(strings.lengths.max(initial=0)):
        going = going[strings.lengths[going] > depth]
        keys = states[going] * symbols + strings.symbols[strings.offsets[going] + depth]
        level, places = np.unique(keys, return_inverse=True)
        states[going], size = size + places, size + len(level)
        arcs.append(level)
    accepting = np.bincount(states, minlength=size + 1) > 0
    return Pattern(np.arange(symbols), np.concatenate(arcs), np.arange(1, size), accepting)


def printed(alphabet: Alphabet) -> tuple[list[str], list[str]]:
    """The text that each symbol adds at the start of a string, and later. A stray byte is a surrogate."""
    if isinstance(alphabet, TokenAlphabet):
        first, later = (
            [piece.decode(errors="surrogateescape") for piece in pieces]
            for pieces in (alphabet.first_pieces, alphabet.pieces)
        )
        return first, later
    return list(alphabet.symbols), [alphabet.separator + symbol for symbol in alphabet.symbols]


def of_regex(regex: str, alphabet: Alphabet, budget: Budget) -> Pattern:
    """The strings whose printed text matches in full."""
    from rnnwa.products.regex import compile_regex

    first, later = printed(alphabet)
    characters = "".join(sorted(set("".join(first + later))))
    if isinstance(alphabet, TokenAlphabet):
        columns, table, accepting = compile_regex(regex, "".join(map(chr, range(utf8.CODE_POINTS))), budget)
        nodes = utf8.decoder(columns, table.shape[1])
        _check_arcs(len(nodes) * len(table) * (table.shape[1] + 128))
        columns, table, accepting = utf8.with_bytes(columns, table, accepting, nodes)
        columns = columns[list(map(ord, characters))]
    else:
        columns, table, accepting = compile_regex(regex, characters, budget)
    to_columns = dict(zip(map(ord, characters), columns.tolist(), strict=True))
    spellings: dict[tuple[str, str], int] = {}
    kinds = [
        spellings.setdefault((one.translate(to_columns), other.translate(to_columns)), len(spellings))
        for one, other in zip(first, later, strict=True)
    ]
    texts = [Strings.of([list(map(ord, pair[side])) for pair in spellings]) for side in (0, 1)]
    table, accepting = _lifted(table, accepting, texts[0], texts[1], budget)
    table, kept = minimal(table, accepting)
    accepting = np.append(accepting[kept], False)
    sources, places = np.nonzero(table != DEAD)
    return Pattern(
        np.array(kinds, np.int64), sources * len(alphabet) + places, table[sources, places], accepting
    )


def _lifted(
    table: Indices, accepting: Mask, first: Strings, later: Strings, budget: Budget
) -> tuple[Indices, Mask]:
    """The table of whole symbols, for the states that are reached, and which of them accept."""

    def read(states: list[int], texts: Strings) -> Indices:
        reached, going = np.array(states)[:, None].repeat(len(texts), axis=1), np.arange(len(texts))
        for depth in range(texts.lengths.max(initial=0)):
            going = going[texts.lengths[going] > depth]
            reached[:, going] = table[reached[:, going], texts.symbols[texts.offsets[going] + depth]]
        return reached

    start = len(table)  # a copy of state 0 that reads the first symbol
    rows = {start: (reached := read([0], first))[0]}
    while waiting := [state for state in distinct(reached.ravel()).tolist() if state not in rows]:
        budget.check()
        _check_arcs((len(rows) + len(waiting)) * len(later))
        rows.update(zip(waiting, reached := read(waiting, later), strict=True))
    states, numbers = np.array(list(rows)), np.full(start + 1, DEAD)
    numbers[states] = np.arange(len(states))
    return numbers[np.array(list(rows.values()))], np.append(accepting, accepting[0])[states]


def _check_arcs(count: int) -> None:
    if count > limits.PATTERN_ARCS:
        raise LimitError(f"the automaton of --match is past the limit of {limits.PATTERN_ARCS:,} arcs")
