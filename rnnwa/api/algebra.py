"""Comparing models, and turning one into a smaller or simpler automaton."""

from typing import TYPE_CHECKING

from rnnwa.api.model import Model
from rnnwa.budget import DEFAULT_SECONDS, Budget

if TYPE_CHECKING:
    from rnnwa.algebra.equivalence import Equivalence


def equivalent(first: Model, second: Model, *, timeout: float | None = DEFAULT_SECONDS) -> "Equivalence":
    """Whether two models give every string the same weight, and if not, a shortest string that differs."""
    from rnnwa.algebra.equivalence import equivalence

    return equivalence(first.core, second.core, Budget(timeout))


def minimize(model: Model, *, timeout: float | None = None) -> Model:
    """The automaton with the fewest states that gives every string exactly the same weight."""
    from rnnwa.algebra.minimization import minimal

    return Model(minimal(model.core, Budget(timeout)))
