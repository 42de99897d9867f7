"""What can be said of the mass without a certificate: a proved bound from below, and an estimate."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from rnnwa.arithmetic.balls import Balls
from rnnwa.arithmetic.bounds import round_down
from rnnwa.arithmetic.doubles import Doubles
from rnnwa.budget import Budget
from rnnwa.models.network import Network

_BEAMS = [(32, 0.1), (32, 1.0), (128, 4.0), (64, 32.0), (4096, 1.0)]
"""The lengths and the effort of each beam. Wide ones suit many symbols, and long ones few."""
_SAMPLED_LENGTHS = 1000


@dataclass
class Interval:
    """Both fields improve for as long as `narrow` is given turns."""

    network: Network
    digits: int
    lower: Decimal = Decimal(0)
    estimate: float | None = None

    def narrow(self, budget: Budget) -> Iterator[None]:
        from rnnwa.mass.decoding.runs import Runs
        from rnnwa.mass.lengths.beams import beam
        from rnnwa.mass.lengths.particles import NEGLIGIBLE

        runs = Runs(self.network, None, budget)
        for number, (lengths, effort) in enumerate(_BEAMS):
            with Balls(), Doubles():
                turn = budget.portion(1 + effort / 2)
                found = (
                    beam(runs.view, 1, lengths, turn, 1e-17)
                    if runs.narrow
                    else runs.beam(lengths, turn, effort)
                )
            self.lower = max(self.lower, round_down(found.mass, self.digits))
            yield None
            if number == 0:
                running = runs.estimates(_SAMPLED_LENGTHS, budget.portion(0.5)).running
                self.estimate = 1.0 if running < NEGLIGIBLE else 1 - running
                yield None
