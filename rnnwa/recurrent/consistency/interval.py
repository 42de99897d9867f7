"""What can be said of the mass without a certificate: a proved bound from below, and random runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

from rnnwa.budget import Budget
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.rounding import round_down
from rnnwa.recurrent.model import Network

if TYPE_CHECKING:
    from rnnwa.algorithms.sampled import SampledLengths

_BEAMS = [(32, 0.1), (32, 1.0), (128, 4.0), (64, 32.0), (4096, 1.0)]
"""The lengths and the effort of each beam. Wide ones suit many symbols, and long ones few."""


@dataclass
class Interval:
    """Both fields improve for as long as `narrow` is given turns."""

    network: Network
    digits: int
    lower: Decimal = Decimal(0)
    sampled: "SampledLengths | None" = None

    def narrow(self, budget: Budget) -> Iterator[None]:
        from rnnwa.algorithms.decoding.old_beam import beam
        from rnnwa.algorithms.decoding.runs import Runs
        from rnnwa.algorithms.sampled import sampled_lengths

        runs = Runs(self.network, None, budget)
        for lengths, effort in _BEAMS:
            with Balls(), Doubles():
                turn = budget.portion(1 + effort / 2)
                found = (
                    beam(runs.view, 1, lengths, turn, 1e-17)
                    if runs.narrow
                    else runs.beam(lengths, turn, effort)
                )
            self.lower = max(self.lower, round_down(found.mass, self.digits))
            yield None
            if self.sampled is None:
                self.sampled = sampled_lengths(self.network, None, budget.portion(0.5 + effort / 4))
                yield None
