"""The `polynomial` finder, which runs a network exactly.

Result: a loop of symbols along which the activation pattern repeats, so that each neuron has a closed form.
Doubles hold only the first few cells of a machine's tape, so they cannot tell where a loop begins.
Cost: the run, and at ever longer intervals a search for a period among the next few activation patterns.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from itertools import count

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_poly

from rnnwa.budget import Budget
from rnnwa.check.claims import Certificate, InvalidCertificateError
from rnnwa.check.core import Core, ExactRun
from rnnwa.check.fields import LONGEST_WORD, write_word
from rnnwa.check.polynomial import Trend, trend_of
from rnnwa.indices import Indices
from rnnwa.numeric.balls import Enclosure, Rationals
from rnnwa.recurrent.consistency import Proposals

_MOST_RATES = 8
_PIECE = 256
_ATTEMPT_STEPS = 500
"""Looking for a closed form takes about the work of this many steps, besides those of its window."""
_FEW_WEIGHTS = 256
_SHORT_DENOMINATOR = 4096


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


def exact_start(core: Core) -> ExactRun | None:
    """The exact start of a run, unless the network is dense with long numbers and so has no exact loops."""
    few = sum(np.count_nonzero(layer.spec.weights.signs) for layer in core.layers) <= _FEW_WEIGHTS
    if core.whole and (few or has_short_numbers(core)):
        return ExactRun.start(Core(core.spec, Rationals()))
    return None


def has_short_numbers(core: Core) -> bool:
    """Whether the weights look made by hand or by a compiler, and not by training."""
    matrices = (layer.spec.weights for layer in core.layers)
    weights = (weight for matrix in matrices for weight in matrix.values[matrix.signs != 0])
    return all(weight.as_integer_ratio()[1] <= _SHORT_DENOMINATOR for weight in weights)


def find(
    start: ExactRun, prefix: Indices, loop: Indices, budget: Budget, longest: int = LONGEST_WORD
) -> Proposals:
    """Follow the prefix and then the loop, for about `longest` symbols after the prefix."""
    run, rounds = start.after(prefix, budget), 0
    for attempt in count():
        window = 12 + 4 * math.isqrt(rounds) + min(rounds, 4096) // 2
        work = _exact_step_work(run) * len(loop)
        budget.count((_ATTEMPT_STEPS + window) * work)
        if found := closed_loop(run, loop, window, budget):
            word, rates, trend = found
            if trend.slopes is not None or (trend.bounded and run.core.end == 1):
                before = write_word(np.concatenate([prefix, np.tile(loop, rounds)]))
                data = {"prefix": before, "loop": write_word(word), "rates": list(map(str, rates))}
                yield Certificate("polynomial", data)
        stride = 1 + rounds // (1 if attempt < 12 else 4)
        if (rounds + stride) * len(loop) > longest:
            return
        for done in range(0, stride, _PIECE):
            yield None
            budget.count(min(stride - done, _PIECE) * work)
            run = run.after(np.tile(loop, min(stride - done, _PIECE)), budget)
        rounds += stride


def _exact_step_work(run: ExactRun) -> float:
    """A step takes an operation for each weight between active neurons, on numbers that may be long."""
    active = sorted(run.pattern)
    weights = sum(np.count_nonzero(layer.spec.weights.signs) for layer in run.core.layers)
    bits = max((fmpq(value).height_bits() for value in run.values[0, active[:8]]), default=0)
    if run.stepper is None:
        return float(30_000 + weights * (300 + bits))
    return float(1500 + weights * (len(active) / run.core.size) ** 2 * (50 + bits / 8))


def closed_loop(
    run: ExactRun, loop: Indices, window: int, budget: Budget
) -> tuple[Indices, list[Enclosure], Trend] | None:
    """Some rounds of the loop that have a closed form from here on, if `window` rounds show them."""
    if not (period := least_period([later.pattern for later in _rounds(run, loop, window, budget)])):
        return None
    for repeats in (1, 2, 3):  # values may swing while the pattern stays
        word = np.tile(loop, repeats * period)
        if rates := _rates(run, word, budget):
            try:
                return (
                    word,
                    rates,
                    trend_of(run.trace(np.tile(word, len(rates) + 1), budget), len(word), rates),
                )
            except InvalidCertificateError:
                return None
    return None


def _rounds(run: ExactRun, loop: Indices, rounds: int, budget: Budget) -> Iterator[ExactRun]:
    for _ in range(rounds):
        yield run
        run = run.after(loop, budget)


def _rates(run: ExactRun, loop: Indices, budget: Budget) -> list[Enclosure] | None:
    """The roots of the shortest recurrence of the state and a constant, if all are fractions, at least 0."""
    states = []
    for later in _rounds(run, loop, _MOST_RATES + 1, budget):
        states.append([fmpq(1), *later.values[0]])
        reduced, rank = fmpq_mat(states).transpose().rref()
        if rank < len(states):
            roots = fmpq_poly([*(-reduced[row, rank] for row in range(rank)), 1]).roots()
            rates = sorted(root for root, times in roots for _ in range(times) if root >= 0)
            return rates if len(rates) == rank else None
    return None
