"""A CTC matrix as a `LanguageModel`. A transcript weighs the sum over all the alignments that spell it."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rnnwa.alphabet import String, Strings
from rnnwa.budget import Budget
from rnnwa.ctc.forward import Frames, WholeStrings
from rnnwa.ctc.spec import CtcSpec
from rnnwa.ctc.stepper import CtcStepper
from rnnwa.model import LanguageModel, Stepper, Use
from rnnwa.numeric.arithmetic import Arithmetic
from rnnwa.numeric.semirings import VITERBI

if TYPE_CHECKING:
    from rnnwa.algorithms.consistency import Consistency
    from rnnwa.algorithms.sample import Sampler
    from rnnwa.algorithms.search.bounds import Scope, SearchBounds
    from rnnwa.products.factor import Factor
    from rnnwa.products.model import Product
    from rnnwa.products.pattern import Pattern

_MOST_DECIMAL_ERROR = 1e-11
"""Logits that are written as large decimals may lose more than this to doubles, so they go to balls."""


def _step_work(spec: CtcSpec) -> int:
    return 25_000 + 20 * spec.matrix.size


def _in_doubles(spec: CtcSpec, frames: Frames) -> list[Stepper[Any]]:
    """Nothing cancels in sums of probabilities, so doubles need no check."""
    if not spec.matrix.binary and frames.error > _MOST_DECIMAL_ERROR:
        return []
    return [WholeStrings(spec, frames)]


class Ctc(LanguageModel):
    spec: CtcSpec

    def __init__(self, spec: CtcSpec) -> None:
        self.spec, self.alphabet = spec, spec.alphabet
        self.rational_weights = not spec.logits
        self.step_work = _step_work(spec)

    @cached_property
    def frames(self) -> Frames:
        return Frames(self.spec)

    def stepper(self, arithmetic: Arithmetic) -> CtcStepper:
        return CtcStepper(self.spec, arithmetic)

    def checked_steppers(self, use: Use) -> Iterable[Stepper[Any]]:
        return _in_doubles(self.spec, self.frames)

    def float32(self) -> "Ctc":
        """Single precision would save nothing."""
        return self

    def closed_form_size(self, strings: Strings) -> tuple[float, float]:
        frames, matrix = len(self.spec.matrix), self.spec.matrix
        if self.spec.logits:
            return 0, matrix.size * 3.0 ** min(frames, 100)
        return frames * matrix.digits(), 0

    def sampler(self, budget: Budget) -> "Sampler":
        from rnnwa.ctc.sampling import FrameSampler

        return FrameSampler(self.frames.logs)

    def matching(self, pattern: "Pattern", budget: Budget) -> LanguageModel | None:
        from rnnwa.ctc.constraints import Constraint
        from rnnwa.ctc.matches import CtcMatches

        constraint = Constraint.none(len(self.alphabet)).within(pattern, len(self.spec.matrix))
        return None if constraint is None else CtcMatches(self, pattern, self, constraint)

    def search_bounds(self, budget: Budget) -> "SearchBounds":
        from rnnwa.ctc.bounds import CtcBounds

        return CtcBounds(self, budget)

    def usual_beam(
        self, width: int, scope: "Scope", budget: Budget, factors: "Sequence[Factor]" = ()
    ) -> list[String]:
        from rnnwa.ctc.baseline import decode

        return decode(self.frames.logs, width, scope, factors, budget)

    def best_paths(self, budget: Budget | None = None) -> "BestAlignments":
        return BestAlignments(self.spec)

    def product_bounds(self, product: "Product", budget: Budget) -> "SearchBounds | None":
        from rnnwa.ctc.backward import MOST_BONUS
        from rnnwa.ctc.bounds import CtcBounds
        from rnnwa.ctc.fusion import FusionBounds
        from rnnwa.products.rescoring import Rescoring

        factor = product.factor
        if not isinstance(factor, Rescoring):
            return CtcBounds(self, budget, product.pattern) if factor is product.pattern else None
        most = factor.bonus * int(factor.most_symbols()[0].max(initial=0))
        return FusionBounds(self, factor, budget) if most <= MOST_BONUS else None

    def consistency(self, budget: Budget, digits: int, tolerance: Fraction | None) -> "Consistency":
        """Each alignment spells one string, so the mass is the product of the sums of the rows."""
        from flint import fmpq

        from rnnwa.algorithms.consistency import Consistency
        from rnnwa.check.claims import finite_claim
        from rnnwa.numeric.balls import rationals

        sums = [fmpq(1)]
        for frame in range(0 if self.spec.logits else len(self.spec.matrix)):
            budget.spend(2000 * len(self.alphabet))
            sums.append(rationals(self.spec.matrix[frame]).sum())
        while len(sums) > 1:  # in pairs, since the product grows long
            sums = [math.prod(sums[first : first + 2]) for first in range(0, len(sums), 2)]
        return Consistency(**vars(finite_claim(sums[0], digits)), method="row-sums")


class BestAlignments(LanguageModel):
    """A transcript weighs its best alignment, so the best of all is what greedy decoding gives."""

    def __init__(self, spec: CtcSpec) -> None:
        self._spec, self.alphabet = spec, spec.alphabet
        self.step_work = _step_work(spec)

    @cached_property
    def frames(self) -> Frames:
        return Frames(self._spec, VITERBI)

    def stepper(self, arithmetic: Arithmetic) -> CtcStepper:
        return CtcStepper(self._spec, arithmetic, VITERBI)

    def checked_steppers(self, use: Use) -> Iterable[Stepper[Any]]:
        return _in_doubles(self._spec, self.frames)

    def search_bounds(self, budget: Budget) -> "SearchBounds":
        from rnnwa.ctc.bounds import AlignmentBounds

        return AlignmentBounds(self, budget)
