"""The answer to "which strings weigh most?"."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, NamedTuple

from rnnwa.arithmetic.weight import Weight


class Rival(NamedTuple):
    """What an inexact search returns."""

    method: str
    string: str | None
    """None if the method gives no string; `note` says why."""
    weight: Weight | None
    """The true weight of that string."""
    note: str = ""


class Found(NamedTuple):
    string: str
    weight: Weight


class Unbounded(NamedTuple):
    """The weights of head, then loop n times, then tail, grow without bound."""

    head: str
    loop: str
    tail: str


@dataclass(frozen=True)
class BestStrings:
    status: Literal["proved", "unproved"]
    results: list[Found]
    upper_bound: Decimal | None
    """No string within the limits weighs more. None if no finite bound is known."""
    all_lengths: bool
    """Whether the results are proved best among longer strings too."""
    nodes: int
    answer: Literal["yes", "no", "unknown"] | None = None
    """Whether some string reaches the threshold, if one was given."""
    unbounded: Unbounded | None = None
    reason: str = ""
    """Why there is no proof."""
    rivals: Sequence[Rival] = ()
