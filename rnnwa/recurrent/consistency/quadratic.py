"""Find an energy that falls under h, by semidefinite programming with branch and bound.

A single step and a single case settle most stable networks. For the rest the energy sees two steps, and a
case that stays infeasible is split at the ReLU that its relaxation abuses most.
Cost: an iteration is cubic in steps * neurons, for each case.
"""

from collections.abc import Generator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from rnnwa.check.claims import Certificate
from rnnwa.check.core import Core
from rnnwa.check.fields import write_symmetric
from rnnwa.check.quadratic import Case, Window, relu_count
from rnnwa.numeric.numbers import Floats
from rnnwa.recurrent.consistency.finding import Proposals
from rnnwa.recurrent.consistency.probes import long_run
from rnnwa.recurrent.consistency.semidefinite import Facts, Inequality, Problem, Reals, Term, Unknown

_MOST_VARIABLES = 1600
"""Beyond this, one iteration would take seconds."""
_MOST_ENTRIES = 8_000_000
"""Multipliers, over all cases."""
_GATE_SYMBOLS = 8
"""A gate over more symbols than this slows the search more than it helps."""
_MARGIN = 2e-3
_ITERATIONS = 100


def find(core: Core) -> Proposals:
    small = core.end <= _GATE_SYMBOLS
    for steps, gated, split in [(1, False, False), (1, True, False), (2, small, True), (1, True, True)]:
        if core.size + relu_count(core, steps, gated) <= _MOST_VARIABLES:
            # An energy cannot fall where h grows.
            starts = np.random.default_rng(0).random((64, core.size)) ** 4
            growth, least_lead = yield from long_run(core, starts)
            if not ((growth > 1.001) & (not gated or least_lead > 0)).any():
                yield from _Search(core, steps, gated).run(split)


@dataclass(eq=False)
class _Leaf:
    case: Case
    facts: Facts
    inequality: Inequality


class _Search:
    def __init__(self, core: Core, steps: int, gated: bool) -> None:
        self._core, self._steps, self._gated = core, steps, gated
        self._kind: type[np.floating[Any]] = np.float32 if core.size > 24 else np.float64
        window = Window(core, steps - 1, gated, {})
        basis = _whitening(window.forms)
        self._to_energy = np.linalg.pinv(basis @ np.concatenate(window.moments, axis=1))
        identity: Reals = np.identity(len(basis)).astype(self._kind)
        self._energy = Unknown(identity.copy(), np.full_like(identity, -np.inf))
        self._floor = Facts(window, basis, self._kind)
        self._positive = Inequality([Term(1, identity, self._energy), self._floor.term])
        self._leaves = [self._leaf({})]
        self._margin = _MARGIN

    def run(self, split: bool) -> Proposals:
        loss = np.inf
        while len(self._leaves) * self._leaves[0].facts.unknown.value.size <= _MOST_ENTRIES:
            self._energy.pace = self._floor.unknown.pace = len(self._leaves) ** -0.5
            inequalities = [self._positive, *(leaf.inequality for leaf in self._leaves)]
            problem = Problem(
                inequalities, self._energy, np.identity(len(self._energy.value), self._kind), self._margin
            )
            earlier, loss = loss, (yield from _descend(problem))
            if problem.solved:
                yield self._certificate()
                return
            if (
                min(inequality.lowest for inequality in inequalities) > -self._margin / 4
                and self._margin > 1e-7
            ):
                self._margin /= 4  # the margin may be all that is in the way
            elif split:
                if not self._split(problem):
                    return
            elif not loss < 0.7 * earlier:
                return

    def _leaf(self, case: Case) -> _Leaf:
        window = Window(self._core, self._steps, self._gated, case)
        basis = _whitening(window.forms)
        now, later = (
            (basis @ np.concatenate(moments, axis=1) @ self._to_energy).T.astype(self._kind)
            for moments in (window.moments[:-1], window.moments[1:])
        )
        facts = Facts(window, basis, self._kind)
        return _Leaf(
            case, facts, Inequality([Term(1, now, self._energy), Term(-1, later, self._energy), facts.term])
        )

    def _split(self, problem: Problem) -> bool:
        """Split the cases that fail worst. Returns whether there was one to split."""
        worst, leaves = min(leaf.inequality.lowest for leaf in self._leaves), []
        for leaf in self._leaves:
            abuse = leaf.facts.abuse(leaf.inequality)
            if problem.holds(leaf.inequality) or leaf.inequality.lowest > worst / 2 or not abuse.any():
                leaves.append(leaf)
                continue
            for side in (False, True):
                leaves.append(self._leaf({**leaf.case, int(abuse.argmax()): side}))
                leaves[-1].facts.multipliers = leaf.facts.multipliers
        grown, self._leaves = len(leaves) > len(self._leaves), leaves
        return grown

    def _certificate(self) -> Certificate:
        cases = [
            {
                "on": [relu for relu, on in leaf.case.items() if on],
                "off": [relu for relu, on in leaf.case.items() if not on],
                "multipliers": write_symmetric(leaf.facts.multipliers),
            }
            for leaf in self._leaves
        ]
        data = {
            "steps": self._steps,
            "gated": self._gated,
            "energy": write_symmetric(self._to_energy @ self._energy.value @ self._to_energy.T),
            "multipliers": write_symmetric(self._floor.multipliers),
            "cases": cases,
        }
        return Certificate("gated-quadratic" if self._gated else "quadratic", data)


def _descend(problem: Problem) -> Generator[None, None, float]:
    loss = 0.0
    for loss in islice(problem.descend(), _ITERATIONS):  # noqa: B007 (the last one is returned)
        yield None
    return loss


def _whitening(facts: Floats) -> Floats:
    """A change of variables under which the facts spread evenly, which speeds up the descent."""
    lengths = np.linalg.norm(facts, axis=0)
    units = facts[:, lengths > 0] / lengths[lengths > 0]
    values, vectors = np.linalg.eigh(units @ units.T)
    basis: Floats = vectors / np.sqrt(np.where(values > 1e-9, values, 1)) @ vectors.T
    return basis
