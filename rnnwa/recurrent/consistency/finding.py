"""What the finders share."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from rnnwa.check.claims import Certificate

NOTHING = np.zeros(0, np.int64)
"""The empty word."""

Proposals = Iterator[Certificate | None]
"""A finder at work. It yields None after each small piece of it, so that others can take a turn."""


def least_period(items: Sequence[Hashable]) -> int | None:
    """The least p for which items p apart are equal, if the sequence holds that period at least twice."""
    border, borders = 0, [0]  # Knuth, Morris and Pratt's longest border of each prefix
    for item in items[1:]:
        while border and item != items[border]:
            border = borders[border - 1]
        border += item == items[border]
        borders.append(border)
    period = len(items) - border
    return period if 0 < 2 * period <= len(items) else None
