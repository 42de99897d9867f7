"""The best derivations of given strings, with their trees.

Method: the chart is filled in the Viterbi semiring, and read back from the top. The comparisons are in
doubles, so if several derivations are equal within the rounding error of a weight, any one may be given.
Cost: that of the chart.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from rnnwa import limits
from rnnwa.alphabet import Strings
from rnnwa.budget import Budget
from rnnwa.errors import LimitError
from rnnwa.grammars.chart import Chart, Plan, charts
from rnnwa.grammars.normal_form import ROOT
from rnnwa.grammars.tables import Tables
from rnnwa.grammars.totals import Best, BestTotals, best_derivations
from rnnwa.trees import Derivation, Tree


class _Span(NamedTuple):
    """A nonterminal over some symbols, which start at a column of the chart."""

    left: int
    column: int = 0
    width: int = 0
    bottom: int | None = None
    """The nonterminal at the end of its chain of unary rules, once that is chosen."""


class Parser:
    def __init__(self, tables: Tables, totals: BestTotals) -> None:
        """The tables must be in doubles and in the Viterbi semiring."""
        self.tables, self.totals, self.form, self.plan = tables, totals, tables.form, Plan(tables)
        form, closure = self.form, self.plan.closure
        self._chains: dict[int, dict[int, Best]] = {}
        self._bottoms: dict[int, list[tuple[int, float]]] = {}
        for left, bottom, log in zip(
            closure.rows.tolist(), closure.columns.tolist(), closure.weights.log(), strict=True
        ):
            self._bottoms.setdefault(left, []).append((bottom, log))
        self._logs = tables.weights.log()
        by_weight = form.lexical[np.argsort(self._logs[form.lexical], kind="stable")].tolist()
        self._lexical = {form.variants[variant]: variant for variant in by_weight}

    def derivations(self, strings: Strings, budget: Budget) -> list[Derivation | None]:
        found: list[Derivation | None] = [None] * len(strings)
        known, start = strings.known(), self.form.start
        for number in known[strings.lengths[known] == 0] if start in self.form.nullable else ():
            tree = self._tree(self._rules(None, _Span(start), budget))
            found[number] = Derivation(tree, self.tables.empty.weight(start))
        for numbers, chart in charts(self.plan, strings, known, budget, keep=True):
            for column, number in enumerate(numbers):
                if weight := chart.weights.weight(column):
                    rules = self._rules(chart, _Span(start, column, len(chart.strings)), budget)
                    found[number] = Derivation(self._tree(rules), weight)
        return found

    def _rules(self, chart: Chart | None, whole: _Span, budget: Budget) -> Iterator[int]:
        """The rules of the normal form in the best derivation, in the order of a leftmost one."""
        form, spans = self.form, [whole]
        for _ in range(limits.TREE_NODES):
            if not spans:
                return
            if (span := spans.pop()).width == 0:
                rule = self.totals.best_empty(budget)[span.left].rule
                parts = list(map(_Span, form.rules[rule][1]))
            else:
                assert chart is not None
                variant, parts = self._first_variant(chart, span, budget)
                rule = int(form.origins[variant])
                for place, item in zip(form.gaps[variant], form.left_out(variant), strict=True):
                    parts.insert(place, _Span(item))
            spans += reversed(parts)
            yield rule
        raise LimitError(f"the best derivation has more than the limit of {limits.TREE_NODES:,} nodes")

    def _first_variant(self, chart: Chart, span: _Span, budget: Budget) -> tuple[int, list[_Span]]:
        """The variant at the top of a span's best derivation, and the spans of its nonterminals."""
        form, log, layers = self.form, chart.numbers.log, chart.layers
        left, column, width, bottom = span
        if bottom is None:
            direct = layers[width - 1].direct
            bottom, _ = max(self._bottoms[left], key=lambda pair: pair[1] + log(direct, pair[0], column))
        if bottom != left:
            variant = int(form.unary[self._chains_to(bottom, budget)[left].rule])
            return variant, [_Span(int(form.firsts[variant]), column, width, bottom)]
        if width == 1:
            return self._lexical[left, (~int(chart.strings.flat[column]),)], []
        own = np.flatnonzero(form.lefts[form.long] == left)
        inside = chart.numbers.wide(layers[width - 1].nodes[form.ends[own], column]).log()
        chosen = own[(inside + self._logs[form.long[own]]).argmax()]
        node, parts = int(form.ends[chosen]), []
        while (parent := int(form.parents[node])) != ROOT:
            item = int(form.items[node])
            heads = range(1, width)
            if not self.plan.broad[item]:
                heads = heads[-1:]
            elif form.depths[parent] == 0 and not self.plan.broad[form.items[parent]]:
                heads = heads[:1]
            logs = [
                log(layers[head - 1].nodes, parent, column)
                + log(layers[width - head - 1].items, item, column + head * chart.batch)
                for head in heads
            ]
            head = heads[logs.index(max(logs))]
            parts.append(_Span(item, column + head * chart.batch, width - head))
            node, width = parent, head
        return int(form.long[chosen]), [_Span(int(form.items[node]), column, width), *reversed(parts)]

    def _chains_to(self, bottom: int, budget: Budget) -> dict[int, Best]:
        """The best chains of unary variants that end at a nonterminal."""
        if bottom not in self._chains:
            unary = self.form.unary.tolist()
            rules = [*(self.form.variants[variant] for variant in unary), (bottom, ())]
            weights = [*self.totals.variant_weights(unary, budget), Fraction(1)]
            self._chains[bottom] = best_derivations(rules, weights, budget)
        return self._chains[bottom]

    def _tree(self, rules: Iterator[int]) -> Tree:
        """The nonterminals that only the normal form has give way to their children."""
        form = self.form
        finished: list[list[Any]] = []
        for rule in reversed(list(rules)):
            left, right = form.rules[rule]
            children: list[Tree | str] = []
            for item in right:
                children += [form.spec.item_name(item)] if item < 0 else finished.pop()
            name = form.name(left)
            finished.append(children if name is None else [Tree(name, tuple(children))])
        tree: Tree = finished[0][0]
        return tree
