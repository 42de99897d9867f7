"""The shape of a grammar as the parsers need it. `tables` gives it weights.

Useless rules are dropped. A rule with more than two items that can be empty is split by new nonterminals, and
a symbol in a longer rule gets a nonterminal of its own. Each rule then has at most four *variants*, which
leave out some of the items that can be empty, and derive the same strings except for the empty one. The long
variants of each nonterminal share a trie of their right sides.
Cost: linear in the size of the grammar.
"""

from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from rnnwa.check.grammars import productive, useful
from rnnwa.indices import Groups, Indices, Mask
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import GrammarSpec, Rule

ROOT = -1
"""The parent of the nodes of a trie that stand for a first item."""
_MOST_FILTERED = 500
"""A grammar with more nonterminals has no left-corner filter: all are expected everywhere."""


def indices(numbers: object) -> Indices:
    return np.array(numbers, np.int64)


class NormalForm:
    """An *item* of a right side is a nonterminal's number, or for a symbol the complement of its number."""

    def __init__(self, spec: GrammarSpec, present: Mask) -> None:
        """Only the rules that are `present` count."""
        self.spec, self.start, self.size = spec, spec.start, len(spec.nonterminals)
        numbers = np.flatnonzero(present).tolist()
        numbers = [numbers[place] for place in useful([spec.rules[n] for n in numbers], [spec.start])]
        kept = [spec.rules[number] for number in numbers]
        self.nullable = set(productive([rule for rule in kept if min(rule[1], default=0) >= 0]))
        """The nonterminals that derive the empty string."""
        self.rules: list[Rule] = []
        sources: list[int] = []
        for number, rule in zip(numbers, kept, strict=True):
            pieces = self._split(rule) if self.nullable and len(rule[1]) > 2 else [rule]
            self.rules += pieces
            sources += [number, *[-1] * (len(pieces) - 1)]
        self.first_wrapper = self.size
        """From here on, each nonterminal stands for one symbol."""
        self._wrap_symbols()
        one = Numbers(np.ones(1)) if spec.weights.binary else Numbers.of([1])
        sources += [-1] * (len(self.rules) - len(sources))
        self.weights = Numbers.concatenate([spec.weights, one])[indices(sources)]
        """The weight of each of `rules`."""
        self._find_variants()
        self._build_tries()

    def _split(self, rule: Rule) -> list[Rule]:
        left, right = rule
        cuts = [place for place, item in enumerate(right) if item in self.nullable][1:]
        if len(cuts) < 2:
            return [rule]
        last_solid = max((place for place, item in enumerate(right) if item not in self.nullable), default=-1)
        pieces, first = [], 0
        for cut in cuts[:-1]:
            pieces.append((left, (*right[first:cut], self.size)))
            left, first, self.size = self.size, cut, self.size + 1
            if cut > last_solid:
                self.nullable.add(left)
        return [*pieces, (left, right[first:])]

    def _wrap_symbols(self) -> None:
        wrappers: dict[int, int] = {}
        for number, (left, right) in enumerate(self.rules):
            if len(right) > 1 and min(right) < 0:
                items = (i if i >= 0 else wrappers.setdefault(i, self.size + len(wrappers)) for i in right)
                self.rules[number] = left, tuple(items)
        self.rules += [(wrapper, (symbol,)) for symbol, wrapper in wrappers.items()]
        self.size += len(wrappers)

    def _find_variants(self) -> None:
        self.variants = self.rules
        self.origins = np.arange(len(self.rules))
        """The rule that each variant comes from."""
        self.gaps: list[tuple[int, ...]] = [()] * len(self.rules)
        """The positions in that rule that each variant leaves out."""
        if self.nullable:
            found = []
            for number, (left, right) in enumerate(self.rules):
                places = [place for place, item in enumerate(right) if item in self.nullable]
                for gaps in (gaps for count in range(3) for gaps in combinations(places, count)):
                    if rest := tuple(item for place, item in enumerate(right) if place not in gaps):
                        found.append(((left, rest), number, gaps))
            found = [found[place] for place in useful([variant for variant, _, _ in found], [self.start])]
            self.variants = [variant for variant, _, _ in found]
            self.origins = indices([number for _, number, _ in found])
            self.gaps = [gaps for _, _, gaps in found]
        self.lefts = indices([left for left, _ in self.variants])
        self.firsts = indices([right[0] for _, right in self.variants])
        self.lengths = indices([len(right) for _, right in self.variants])
        self.lexical = np.flatnonzero(self.firsts < 0)
        """The variants whose right side is a symbol. The others are `unary` or `long`."""
        self.unary = np.flatnonzero((self.firsts >= 0) & (self.lengths == 1))
        self.long = np.flatnonzero(self.lengths > 1)

    def _build_tries(self) -> None:
        nodes: dict[tuple[int, int, int, int], int] = {}
        ends = []
        for number in self.long.tolist():
            (left, right), node = self.variants[number], ROOT
            for depth, item in enumerate(right):
                node = nodes.setdefault((left, node, item, depth), len(nodes))
            ends.append(node)
        self.ends = indices(ends)
        """The node at which each of the `long` variants ends."""
        self.owners, self.parents, self.items, self.depths = indices(list(nodes)).reshape(-1, 4).T.copy()
        """For each node: the left side of its rules, the node before it, its last item, and its depth."""
        self.nodes = len(nodes)
        self.first_nodes = np.flatnonzero(self.parents == ROOT)
        self.later_nodes = np.flatnonzero(self.parents != ROOT)

    def nullable_rules(self) -> list[int]:
        """The rules that can derive the empty string."""
        return [number for number, (_, right) in enumerate(self.rules) if self.nullable.issuperset(right)]

    @cached_property
    def successors(self) -> Groups:
        """The nodes after each node."""
        return Groups(self.parents, self.nodes)

    @cached_property
    def has_successors(self) -> Mask:
        return np.isin(np.arange(self.nodes), self.parents)

    @cached_property
    def beginnings(self) -> Groups:
        """The nodes that each nonterminal is the first item of."""
        return Groups(np.where(self.parents == ROOT, self.items, -1), self.size)

    def expected(self, keys: Indices, rows: int) -> Mask:
        """The nonterminals that may begin the wanted ones, by row. A key is row * `size` + nonterminal."""
        if self.size > _MOST_FILTERED:
            return np.ones(rows * self.size, bool)
        wanted = np.zeros(rows * self.size, np.float32)
        wanted[keys] = 1
        return (wanted.reshape(rows, self.size) @ self._left_corners).ravel() > 0

    @cached_property
    def _left_corners(self) -> NDArray[np.float32]:
        return Graph(self.size, self.lefts[self.firsts >= 0], self.firsts[self.firsts >= 0]).closure()

    def left_out(self, variant: int) -> list[int]:
        """The nonterminals that a variant takes to be empty."""
        return [self.rules[self.origins[variant]][1][place] for place in self.gaps[variant]]

    def name(self, nonterminal: int) -> str | None:
        """The nonterminal's name, or None if only the normal form has it."""
        return self.spec.nonterminals[nonterminal] if nonterminal < len(self.spec.nonterminals) else None
