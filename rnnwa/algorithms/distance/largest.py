"""The largest difference in weight over all strings, by branch and bound."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq

from rnnwa.algorithms.distance.difference_tree import DifferenceTree, Term
from rnnwa.algorithms.distance.members import Member
from rnnwa.algorithms.search.bounds import SYMBOL, Scope, Stage, Tree, root_prefixes
from rnnwa.algorithms.search.driver import Search
from rnnwa.algorithms.search.leaderboard import Key, Leaderboard, strings_of
from rnnwa.algorithms.union import Pair
from rnnwa.alphabet import String
from rnnwa.automata.algebra.linear import RationalTable, as_automaton
from rnnwa.automata.bounds.gram import gram_matrices
from rnnwa.automata.bounds.gram_tree import GramTree
from rnnwa.automata.bounds.plans import AutomatonPlans
from rnnwa.automata.model import Automaton
from rnnwa.automata.signs import dense_form, negated
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import LimitError
from rnnwa.model import LanguageModel
from rnnwa.numeric.balls import Enclosure
from rnnwa.numeric.rounding import ball_log_bounds, round_down, round_up, weight_above
from rnnwa.recurrent.bounds.network_tree import NetworkTree

DIGITS = 15
_BITS = 192
_NEGLIGIBLE = 100.0
"""A difference is not looked for once it is e to this power below the bound on all weights."""
_RUNAWAY = 1000.0
"""The search ends once differences with no bound have passed e to this power."""
_FIRST_NODES, _TURN_NODES = 100, 20_000
_GRACE_SECONDS = 1.0


@dataclass(frozen=True)
class Largest:
    lower: Decimal
    upper: Decimal | None
    witness: str | None
    """A string whose weights differ by at least `lower`."""


def largest_difference(
    pair: Pair, difference: RationalTable | None, known: String | None, budget: Budget
) -> Largest:
    """`difference` is the first model minus the second, if that is a small automaton.

    `known` is a string that differs, perhaps by too little for the search to see in doubles.
    """
    judge = _DifferenceJudge(pair, budget)
    board = Leaderboard(judge, len(pair.alphabet), 1)
    search = Search(_stages(pair, difference, board, budget), Scope(), board, budget)
    with np.errstate(all="ignore"):
        with suppress(OutOfTimeError, LimitError):
            for _ in search.slices():
                budget.report(f"largest difference, {board.nodes:,} prefixes")
                if search.upper == math.inf and board.floor > _RUNAWAY:
                    break
        judge.budget = Budget(_GRACE_SECONDS)
        lower, key = _best(board, judge)
        upper = weight_above(search.upper)
    if known is not None:
        with suppress(OutOfTimeError, LimitError):
            known_key = np.array(known, SYMBOL).tobytes()
            if (gap := round_down(judge.differences([known_key])[0], DIGITS)) > lower:
                lower, key = gap, known_key
    witness = None if key is None else pair.alphabet.join(strings_of([key])[0])
    return Largest(lower, upper, witness)


def _best(board: Leaderboard, judge: "_DifferenceJudge") -> tuple[Decimal, Key | None]:
    """The best string that is proved to differ, and a lower bound on its difference."""
    with suppress(OutOfTimeError, LimitError):
        for key in board.ranked():
            (gap,) = judge.differences([key])
            board.spans[key] = ball_log_bounds(gap)
            if (lower := round_down(gap, DIGITS)) > 0:
                return lower, key
    for key in board.leaders():
        return round_down(arb(board.spans[key][0]).exp(), DIGITS), key
    return Decimal(0), None


def _stages(
    pair: Pair, difference: RationalTable | None, board: Leaderboard, budget: Budget
) -> Iterator[Stage]:
    """Cheap bounds first. Then Gram bounds get a turn, in which signs and even the two models can cancel."""
    parts = [part for side, model in enumerate(pair.models) for part in _parts(model, side)]
    plain = [_plain_tree(model, budget) for model, _ in parts]
    trees = [_paired(pair, parts, plain)]
    yield Stage(trees[0], _FIRST_NODES)
    grams = [_gram_tree(model, budget) for model, _ in parts]
    if any(grams):
        trees.append(_paired(pair, parts, [gram or tree for gram, tree in zip(grams, plain, strict=True)]))
    if difference is not None:
        parts = _parts(as_automaton(difference, pair.alphabet), 0)
        joint: list[Tree[Any]] = [gram for model, _ in parts if (gram := _gram_tree(model, budget))]
        trees += [_paired(pair, parts, joint)] if len(joint) == len(parts) else []
    trees.sort(key=_root_bound)
    if (bound := _root_bound(trees[0])) < math.inf:
        # Without a floor, a search of two models that are equal in disguise would never end.
        board.floor = max(board.floor, bound - _NEGLIGIBLE)
    yield from (Stage(tree, _TURN_NODES) for tree in trees if _root_bound(tree) < math.inf)
    yield Stage(trees[0], math.inf)


def _paired(pair: Pair, parts: list[tuple[LanguageModel, int]], trees: list[Tree[Any]]) -> DifferenceTree:
    terms = [
        Term(Member(tree, model.alphabet, pair.alphabet), side)
        for (model, side), tree in zip(parts, trees, strict=True)
    ]
    return DifferenceTree(terms, len(pair.alphabet))


def _root_bound(tree: DifferenceTree) -> float:
    return float(tree.branch(tree.root(), root_prefixes(Scope()), -math.inf).bounds.max(initial=-math.inf))


def _parts(model: LanguageModel, side: int) -> list[tuple[LanguageModel, int]]:
    """A model with negative weights is its positive part, less that of its negation."""
    if isinstance(model, Automaton) and model.signed:
        return [(model, side), (negated(model), 1 - side)]
    return [(model, side)]


def _plain_tree(model: LanguageModel, budget: Budget) -> Tree[Any]:
    if isinstance(model, Automaton):
        return AutomatonPlans(model, budget).sparse_tree(Scope(), 1)
    return NetworkTree(model, Scope(), 1, budget)


def _gram_tree(model: LanguageModel, budget: Budget) -> GramTree | None:
    if not (isinstance(model, Automaton) and model.signed and (dense := dense_form(model))):
        return None
    grams = gram_matrices(dense, Scope(), budget)
    return GramTree(dense, grams, 1) if grams else None


class _DifferenceJudge:
    """Ranks strings by their differences in balls. Those that it cannot tell apart count as tied."""

    def __init__(self, pair: Pair, budget: Budget) -> None:
        self._pair, self.budget = pair, budget

    def differences(self, keys: list[Key]) -> list[Enclosure]:
        if not keys:
            return []
        first, second = self._pair.enclose(strings_of(keys), _BITS, self.budget)
        with ctx.workprec(2 * _BITS):
            return [abs(one - other) for one, other in zip(first, second, strict=True)]

    def narrow(self, keys: list[Key]) -> list[tuple[float, float] | None]:
        return [None if gap == fmpq(0) else ball_log_bounds(gap) for gap in self.differences(keys)]

    def order(self, keys: list[Key]) -> tuple[list[Key], bool]:
        sizes = dict(zip(keys, (round_up(gap, 30) for gap in self.differences(keys)), strict=True))
        return sorted(keys, key=lambda key: (sizes[key].copy_negate(), len(key), key)), True

    def reaches(self, key: Key, threshold: Fraction) -> bool | None:
        return None
