"""The weights of a grammar's normal form, in one arithmetic and one semiring.

Chains of unary rules are summed by the closure U* of their matrix, and chains of first items by the
left-corner closure L* (Jelinek and Lafferty, 1991; Stolcke, 1995). Only what rests on a recursion is worked
out in FLINT and then converted: the totals of the nonterminals, and the closure of each cycle, unless doubles
are asked for and sum it quickly.
Cost: the cube of the largest cycle, and the number of pairs that a closure joins.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from rnnwa import limits
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError, quoted
from rnnwa.grammars.normal_form import ROOT, NormalForm, indices
from rnnwa.indices import Groups, Indices, distinct, run_starts
from rnnwa.numeric.arithmetic import ArcMatrix, Arithmetic, WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Numbers, Objects, object_array
from rnnwa.numeric.precision import ball_rungs
from rnnwa.numeric.rounding import UNIT
from rnnwa.numeric.semirings import Semiring
from rnnwa.numeric.wide import Wide

if TYPE_CHECKING:
    from rnnwa.grammars.totals import Totals

_SPARE_BITS = 2**13
"""How far past the wanted accuracy the precision is raised, for a cycle that weighs nearly 1."""
_SQUARINGS = 10
"""The rounding error of a closure grows with the length of the chains that matter, which this limits."""


class Entries(NamedTuple):
    """A sparse matrix. Entries in one place add up."""

    rows: Indices
    columns: Indices
    weights: WeightArray

    def take(self, index: Any) -> "Entries":
        return Entries(self.rows[index], self.columns[index], self.weights[index])


class Tables:
    """Each table is made when it is first needed, which must be inside `with arithmetic:`."""

    def __init__(
        self, form: NormalForm, totals: "Callable[[], Totals]", arithmetic: Arithmetic, semiring: Semiring
    ) -> None:
        self.form, self.totals, self.arithmetic, self.semiring = form, totals, arithmetic, semiring
        self.bits: int = getattr(arithmetic, "bits", 64)
        self.budget = Budget()
        self._exact: dict[tuple[object, int], Entries] = {}

    @contextmanager
    def within(self, budget: Budget) -> Iterator[Self]:
        """Tables that are made inside this `with` statement keep to a budget."""
        outer, self.budget = self.budget, budget
        try:
            yield self
        finally:
            self.budget = outer

    # Sums

    def sum_runs(self, weights: WeightArray, starts: Indices) -> WeightArray:
        if len(starts) == len(weights):
            return weights
        return self.semiring.sum_runs(self.arithmetic, weights, starts)

    def summed(self, keys: Indices, weights: WeightArray) -> tuple[Indices, WeightArray]:
        """The distinct keys in order, and the sum of the weights of each."""
        order = np.argsort(keys, kind="stable")
        starts = run_starts(keys := keys[order])
        return keys[starts], self.sum_runs(weights[order], starts)

    def dense(self, size: int, keys: Indices, weights: WeightArray) -> WeightArray:
        """The same sums as a vector."""
        vector = self.arithmetic.zeros(size)
        keys, weights = self.summed(keys, weights)
        vector[keys] = weights
        return vector

    def merged(self, *parts: Entries) -> Entries:
        """The sum of some matrices, in order of row and column. Columns must be nonterminals."""
        keys = np.concatenate([part.rows * self.form.size + part.columns for part in parts])
        keys, weights = self.summed(keys, self.arithmetic.concatenate([part.weights for part in parts]))
        return Entries(*np.divmod(keys, self.form.size), weights)

    def ones(self, count: int) -> WeightArray:
        return self.arithmetic.weights(Numbers.of([1]))[np.zeros(count, np.int64)]

    # Weights of strings

    @cached_property
    def empty(self) -> WeightArray:
        """The weight of the empty string from each nonterminal."""
        if not self.form.nullable:
            return self.arithmetic.zeros(self.form.size)
        return self.lifted(self.totals().empty(self.bits, self.budget), "empty")

    @cached_property
    def weights(self) -> WeightArray:
        """The weight of each variant."""
        form = self.form
        weights = self.arithmetic.weights(form.weights[form.origins])
        for count in range(2 if form.nullable else 0):
            variants = [number for number, gaps in enumerate(form.gaps) if len(gaps) > count]
            items = indices([form.left_out(variant)[count] for variant in variants])
            weights[indices(variants)] = weights[indices(variants)] * self.empty[items]
        return weights

    @cached_property
    def lexicon(self) -> Entries:
        """From symbols to the nonterminals that are rewritten as them."""
        form = self.form
        return self.merged(Entries(~form.firsts, form.lefts, self.weights).take(form.lexical))

    @cached_property
    def finals(self) -> Entries:
        """From the nodes at which rules end to their left sides."""
        form = self.form
        return self.merged(Entries(form.ends, form.lefts[form.long], self.weights[form.long]))

    def unary_rules(self) -> Entries:
        """At (A, B), the weight of the variants that rewrite A as just B."""
        return self.merged(Entries(self.form.lefts, self.form.firsts, self.weights).take(self.form.unary))

    @cached_property
    def unary_closure(self) -> Entries:
        """At (A, B), the weight of all chains of unary variants from A to B, the empty chain among them."""
        return self._closure(Tables.unary_rules)

    # Prefix masses

    @cached_property
    def masses(self) -> WeightArray:
        """The total weight of the strings from each nonterminal that are not empty."""
        return self.lifted(self.totals().masses(self.bits, self.budget), "masses")

    @cached_property
    def tails(self) -> WeightArray:
        """The total weight of all ways to finish a rule from each node, with the rule's own weight."""
        form, masses = self.form, self.masses
        tails = self.dense(form.nodes, self.finals.rows, self.finals.weights)
        levels = Groups(form.depths, deepest := int(form.depths.max(initial=0)) + 1)
        for depth in range(deepest - 1, 0, -1):
            _, nodes = levels.of(indices([depth]))
            parents = distinct(form.parents[nodes])
            weights = self.arithmetic.concatenate([tails[parents], masses[form.items[nodes]] * tails[nodes]])
            tails[parents] = self.summed(np.concatenate([parents, form.parents[nodes]]), weights)[1]
        return tails

    def left_corners(self) -> Entries:
        """At (A, B), the weight of the variants of A that begin with B, times the masses of their rest."""
        firsts = Entries(self.form.owners, self.form.items, self.tails).take(self.form.parents == ROOT)
        return self.merged(self.unary_rules(), firsts)

    @cached_property
    def left_closure(self) -> Entries:
        """At (A, B), the total weight of all ways to finish a derivation from A that begins with B."""
        return self._closure(Tables.left_corners)

    # Closures

    def _closure(self, matrix: Callable[["Tables"], Entries]) -> Entries:
        """With S the closure within cycles and O the entries between them, this is S + SOS + SOSOS + ..."""
        entries, size = matrix(self), self.form.size
        labels = (
            Graph(size, entries.rows, entries.columns).components() if len(entries.rows) else np.arange(size)
        )
        inside = labels[entries.rows] == labels[entries.columns]
        cycles = distinct(labels[entries.rows[inside]])
        alone = np.flatnonzero(~np.isin(labels, cycles))
        blocks = [Entries(alone, alone, self.ones(len(alone)))]
        members, own = Groups(labels, size), Groups(np.where(inside, labels[entries.rows], -1), size)
        for cycle in cycles[:, None]:
            self.budget.check()
            names = members.of(cycle)[1]
            if len(names) > limits.RULE_CYCLE_NONTERMINALS:
                raise LimitError(
                    f"rules lead from {quoted(str(self.form.name(names[0])))} back to it through more than "
                    f"the limit of {limits.RULE_CYCLE_NONTERMINALS:,} nonterminals with no symbol before them"
                )
            places, weights = own.of(cycle)[1], None
            if isinstance(self.arithmetic, Doubles) and not self.semiring.idempotent:
                weights = _star_by_squaring(names, entries.take(places))
            weights = self.star(matrix, names, places) if weights is None else weights
            blocks.append(Entries(names.repeat(len(names)), np.tile(names, len(names)), weights))
        terms = [within := self.merged(*blocks)]
        onward = self._product(entries.take(~inside), within, Groups(within.rows, size))
        groups, pairs = Groups(onward.rows, size), 0
        while len((term := self._product(terms[-1], onward, groups)).rows):
            terms.append(term)
            if (pairs := pairs + len(term.rows)) > limits.CLOSURE_PAIRS:
                raise _too_many_pairs()
        return self.merged(*terms)

    def _product(self, first: Entries, second: Entries, rows: Groups) -> Entries:
        self.budget.check()
        if np.bincount(second.rows, minlength=self.form.size)[first.columns].sum() > 2 * limits.CLOSURE_PAIRS:
            raise _too_many_pairs()
        mine, theirs = rows.of(first.columns)
        weights = first.weights[mine] * second.weights[theirs]
        return self.merged(Entries(first.rows[mine], second.columns[theirs], weights))

    def star(self, matrix: Callable[["Tables"], Entries], names: Indices, places: Indices) -> WeightArray:
        """The closure, row by row, of the entries at some `places`, which join the nonterminals `names`.

        It grows with every entry, so the closures of their lower and upper bounds enclose it.
        """
        from flint import arb, fmpq

        from rnnwa.numeric.balls import DivergenceError, as_fraction, is_tight, star

        name = quoted(str(self.form.name(names[0])))
        for rung in ball_rungs(first=self.bits + 32, most=4 * self.bits + _SPARE_BITS):
            rows, columns, weights = self._exact_entries(matrix, rung.bits).take(places)
            square = len(names), names.searchsorted(rows), names.searchsorted(columns)
            exact = all(isinstance(weight, fmpq) for weight in weights)
            with rung:
                ends = (
                    [weights]
                    if exact
                    else [[arb(w).lower() for w in weights], [arb(w).upper() for w in weights]]
                )
                sides = [
                    ArcMatrix(*square, Numbers(object_array(list(map(as_fraction, e)))), "real") for e in ends
                ]
            try:
                if exact:
                    return self.semiring.star(self.arithmetic, sides[0])
                lower = star(sides[0], self.bits + 4)
            except InputError as error:
                raise DivergenceError(
                    f"the cycle of unary or empty rules through {name} {error.message}"
                ) from None
            try:
                upper = star(sides[1], self.bits + 4)
            except DivergenceError:
                continue
            with rung:
                sums = [arb(low).union(arb(high)) for low, high in zip(lower, upper, strict=True)]
            if all(is_tight(entry, self.bits) for entry in sums):
                return self.lifted(object_array(sums), (matrix, int(names[0])))
        raise DivergenceError(
            f"the cycle of rules through {name} weighs so nearly 1 that it cannot be summed"
        )

    def _exact_entries(self, matrix: Callable[["Tables"], Entries], bits: int) -> Entries:
        from rnnwa.numeric.balls import Rationals

        if (matrix, bits) not in self._exact:
            with Rationals(bits) as rationals:
                tables = Tables(self.form, self.totals, rationals, self.semiring)
                tables.budget = self.budget
                self._exact[matrix, bits] = matrix(tables)
        return self._exact[matrix, bits]

    def lifted(self, values: Objects, name: object) -> WeightArray:
        """Rationals and balls as weights. `name` tells these numbers from all others of the grammar."""
        from flint import fmpq

        from rnnwa.numeric.balls import Balls, as_fraction, log_bounds, nearest_weight
        from rnnwa.numeric.formal import Exponentials, Formal

        arithmetic = self.arithmetic
        places = np.flatnonzero([not isinstance(value, fmpq) for value in values])
        exact = [as_fraction(value) if isinstance(value, fmpq) else 0 for value in values]
        weights, balls = arithmetic.weights(Numbers(object_array(exact))), values[places]
        if isinstance(arithmetic, Balls):
            weights[places] = balls
        elif isinstance(arithmetic, Doubles):
            weights[places] = Wide.from_weights(list(map(nearest_weight, balls)))
        elif isinstance(arithmetic, Formal):
            unknowns = [arithmetic.unknown(self.totals(), name, place) for place in places.tolist()]
            weights[places] = object_array(list(map(Exponentials.term, unknowns)))
        else:
            weights[places] = log_bounds(balls)
        return weights


def _star_by_squaring(names: Indices, entries: Entries) -> Wide | None:
    """(I + M)(I + M²)(I + M⁴)..., in which nothing cancels. None if it settles slowly or nears underflow."""
    power, total = np.zeros((len(names), len(names))), np.identity(len(names))
    with np.errstate(all="ignore"):
        power[names.searchsorted(entries.rows), names.searchsorted(entries.columns)] = (
            entries.weights.floats()
        )
        for _ in range(_SQUARINGS):
            total += (more := power @ total)
            if (more <= UNIT * total).all():
                return Wide.of(total.ravel()) if 1e-150 < total.min() <= total.max() < 1e50 else None
            power = power @ power
    return None


def _too_many_pairs() -> LimitError:
    return LimitError(
        f"chains of unary rules or first items join more than the limit of {limits.CLOSURE_PAIRS:,} "
        "pairs of nonterminals"
    )
