"""Proved bounds on the mass at each length and on the total mass, from a beam of the likeliest prefixes.

Result: the strings that end inside the beam give the lower bounds. What falls out of the beam may end at
any later length, so it is added to the upper bounds. All masses are shares of the empty prefix's mass.
Cost: one row of options for each prefix in the beam.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnnwa.algorithms.beam import Beam
from rnnwa.algorithms.decoders import Decoder, Options, has_one_run
from rnnwa.budget import SECOND, STEP, Budget, OutOfTimeError
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.precision import FIRST_BITS
from rnnwa.numeric.rounding import positive_above, positive_below, sum_above

CLOSE = 1e-6
"""Bounds that leave less mass than this in doubt need no higher precision, and no random runs."""
_BEAM_NUMBERS = 2**22
_BEAMS = [(32, 0.05), (32, 0.5), (128, 2.0), (64, 16.0), (4096, 0.5)]
"""Each beam's greatest length and its work in seconds. Large alphabets need width, and small ones length."""


@dataclass(frozen=True, eq=False)
class BeamMasses:
    lower: Floats
    """(lengths,): bounds on the mass of the strings of each length that ended inside the beam."""
    upper: Floats
    dropped: Floats
    """(lengths,): at least the mass that left the beam with the symbol after that length."""
    running: float
    """At most the mass that was still in the beam when it was cut off."""

    @property
    def mass(self) -> float:
        """A lower bound on the total mass."""
        return float(positive_below(self.lower.sum(), len(self.lower)))

    @property
    def doubt(self) -> float:
        """About how much mass is not accounted for, by rounding or by the width of the beam."""
        return float((self.upper - self.lower).sum() + self.dropped.sum()) - self.running


def step_work(model: LanguageModel, exact: bool) -> float:
    """About the work of one step of one prefix and of its options, in intervals or in exact numbers."""
    columns = len(model.alphabet) + 1
    return 100 * model.step_work + 10_000 * columns if exact else 1000 + model.step_work + 300 * columns


def has_masses(model: LanguageModel, arithmetic: Arithmetic, budget: Budget) -> bool:
    """Whether there was time to find the model's prefix masses. It is an error if they are not finite."""
    try:
        model.prepare_masses(arithmetic, budget)
    except InputError:
        if not budget.spent:
            raise
    return not budget.spent


def beam_masses(
    model: LanguageModel,
    decoder: Decoder | None,
    max_length: int,
    work: float,
    budget: Budget,
    negligible: float = 0,
) -> BeamMasses:
    """The masses that a beam finds. Its width is chosen so that it takes about `work`.

    The beam ends at `max_length`, when the budget is spent, or once its own mass is `negligible`.
    The beam runs in exact numbers if the model is signed, or has one run that intervals leave in doubt.
    """
    narrow = has_one_run(len(model.alphabet), decoder)
    max_length = max_length if model.longest is None else min(max_length, model.longest)
    found = [BeamMasses(np.zeros(1), np.ones(1), np.ones(1), 0)]
    for exact in (True,) if model.signed else (False, True) if narrow else (False,):
        if budget.spent or found[-1].doubt < CLOSE:
            break
        row_work, widest = step_work(model, exact), _BEAM_NUMBERS // (len(model.alphabet) + 200) + 1
        width = 1 if narrow else int(np.clip(work // ((max_length + 1) * row_work), 1, widest))
        part = budget.allowing(2 * work + SECOND)
        with np.errstate(all="ignore"), model.exact_arithmetic(FIRST_BITS) if exact else Intervals() as rung:
            if not has_masses(model, rung, budget):
                break
            masses = _Masses(model.stepper(rung), decoder)
            found.append(
                masses.run(Beam(masses.stepper, part, row_work), width, max_length, negligible, part)
            )
    return min(reversed(found), key=lambda masses: masses.doubt)


def proved_masses(model: LanguageModel, budget: Budget, decoder: Decoder | None = None) -> Iterator[float]:
    """Ever better lower bounds on the probability that a run ends, from beams that take ever more work."""
    best = 0.0
    for max_length, seconds in _BEAMS:
        masses = beam_masses(model, decoder, max_length, seconds * SECOND, budget, 1e-17)
        yield (best := max(best, masses.mass))
        if masses.dropped.sum() < 1e-15:
            return


class _Masses:
    """Bounds on the probability of each prefix in a beam, which is ranked by their lower ends."""

    def __init__(self, stepper: Stepper[Any], decoder: Decoder | None) -> None:
        self.stepper, self._decoder = stepper, decoder
        self._least, self._most = np.ones(1), np.ones(1)
        self._tables: list[tuple[Floats, Floats]] = []

    def run(self, beam: Beam, width: int, max_length: int, negligible: float, budget: Budget) -> BeamMasses:
        by_length: list[tuple[float, float, float]] = []
        with suppress(OutOfTimeError):
            while True:
                self._tables.clear()
                choices = beam.choose(self._score, width)
                lower, upper = map(np.concatenate, zip(*self._tables, strict=True))
                kept = choices.rows, choices.symbols
                self._least, self._most, upper[kept] = lower[kept], upper[kept], 0
                ended = float(positive_below(lower[:, -1].sum(), len(lower))), sum_above(upper[:, -1])
                by_length.append((*ended, sum_above(upper[:, :-1])))
                if beam.length == max_length or self._least.sum() <= negligible:
                    break
                budget.count(6 * STEP)
                beam.advance(choices)
        lower, upper, dropped = np.array(by_length or [(0, 1, 0)], float).T
        dropped[-1] = sum_above(np.append(self._most, dropped[-1]))
        return BeamMasses(lower, np.minimum(upper, 1), np.minimum(dropped, 1), float(self._least.sum()))

    def _score(self, state: Any, rows: slice) -> Floats:
        options = Options.of(self.stepper, state, self._decoder)
        lower = positive_below(self._least[rows, None] * options.lower)
        upper = np.where(options.possibly, positive_above(self._most[rows, None] * options.upper), 0.0)
        self._tables.append((lower, upper))
        scores = np.where(options.possibly, lower, -np.inf)
        scores[:, -1] = -np.inf
        return scores
