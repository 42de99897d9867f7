"""The weights of whole transcripts in doubles: the forward algorithm of Graves et al. (2006), in a band.

Result: each log weight, with a proved bound on its error.
Method: the frames are taken in order, in logarithms. An alignment is dropped once its mass, times a bound on
what the frames still to come can give it, is negligible beside the weight. A first pass in a narrow band
gives a lower bound on that weight. A second pass, if one is needed, takes its bound from `backward`.
Cost: the frames times the band, which widens with the looseness of that bound. For a likely transcript the
band is narrow. In a flat matrix it holds most of the string, as the plain forward algorithm does.
"""

import math

import numpy as np

from rnnwa.algorithms.search.incumbents import SYMBOL, Key, Prefixes, keys_of
from rnnwa.alphabet import Strings
from rnnwa.budget import Budget
from rnnwa.ctc.backward import Completions, completions
from rnnwa.ctc.spec import CtcSpec
from rnnwa.ctc.stepper import CtcStepper
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, UNIT
from rnnwa.numeric.semirings import REAL, Semiring
from rnnwa.numeric.wide import Wide

_STRIDE = 32
"""The frames between two changes of the band and the scale."""
_NEGLIGIBLE = 60.0
"""An alignment this far below the log weight is dropped. A trillion of them are worth under 100 roundings."""
_FIRST_BAND = 150.0
"""How far below the heaviest alignment so far the first pass looks."""
_BLOCK = 2**15
"""The most symbols that are weighed together."""


class Frames:
    """A CTC matrix as logarithms in doubles, with the weights and bounds that have been found from it."""

    def __init__(self, spec: CtcSpec, semiring: Semiring = REAL) -> None:
        self.semiring = semiring
        matrix, frames, order = spec.matrix, len(spec.matrix), spec.blank_last
        values = (matrix.values if matrix.binary else matrix.floats)[:, order].astype(float, order="C")
        rounded, sums = 0.0, np.zeros(frames)
        with np.errstate(all="ignore"):
            if spec.logits:
                logs = Doubles().log_softmax(values)
                rounded = 0.0 if matrix.binary else np.abs(values[values > -np.inf]).max(initial=0)
            else:
                logs = np.log(values) if matrix.binary else Wide.from_numbers(matrix).log()[:, order]
                sums = np.log(values.sum(axis=1).clip(1))
        self.logs: Floats = logs
        """(frames, symbols + 1), with the blank last."""
        self.surplus: Floats = np.append(sums[::-1].cumsum()[::-1], 0)
        """After each number of frames, at least the log of the total mass of the rest, but for rounding."""
        self.error = frames * (2 * SLACK + 2 * UNIT * float(rounded))
        """A bound on the error along an alignment, besides a few roundings of each of its logarithms.

        NumPy sums a row in pairs, so the error of a softmax hardly grows with its width.
        """
        self._known: dict[Key, float] = {}
        """The log weights of the strings that a search has asked about, since it will ask again."""
        self._completions: Completions | None = None

    def completions(self, budget: Budget) -> Completions:
        """The bounds of `backward`, with no caps."""
        self._completions = self._completions or completions(self, budget)
        return self._completions

    def log_weights(self, strings: Prefixes, budget: Budget) -> Floats:
        """The log weights of some strings of one length."""
        if strings.shape[1] > len(self.logs):
            return np.full(len(strings), -np.inf)
        logs = np.array([self._known.get(key, np.nan) for key in keys_of(strings)])
        new, size = np.flatnonzero(np.isnan(logs)), max(1, _BLOCK // (strings.shape[1] + 1))
        for first in range(0, len(new), size):
            rows = new[first : first + size]
            logs[rows], dropped = _banded(self, self.surplus, strings[rows], None, budget)
            if len(rows := rows[dropped > logs[rows] - _NEGLIGIBLE]):
                ahead = np.minimum(self.surplus, self.completions(budget).ahead)
                logs[rows], _ = _banded(self, ahead, strings[rows], logs[rows] - _NEGLIGIBLE, budget)
        return logs

    def bounds(self, strings: Prefixes, budget: Budget) -> LogBounds:
        """Proved bounds on the log weights of some strings of one length."""
        logs = self.log_weights(strings, budget)
        self._known.update(zip(keys_of(strings), logs.tolist(), strict=True))
        errors = self.rounding_error(np.where(logs > -np.inf, logs, 0), 2 * (len(self.logs) + 4))
        return LogBounds(logs - errors, logs + errors)

    def rounding_error(self, logs: Floats, roundings: int) -> Floats:
        """A bound on the error of log weights that took this many operations along each alignment.

        A mass matters only within `_NEGLIGIBLE` of the weight, which limits the size of its logarithm.
        """
        sizes = np.abs(logs) + 2 * (_NEGLIGIBLE + self.surplus[0])
        errors: Floats = self.error + roundings * 4 * UNIT * sizes
        return errors


def _banded(
    frames: Frames, ahead: Floats, strings: Prefixes, floors: Floats | None, budget: Budget
) -> tuple[Floats, Floats]:
    """The log weights without the alignments below `floors`, and the heaviest alignment that was dropped.

    `ahead` bounds the log weight of any completion after each number of frames.
    Row j of `blank` has read j symbols and then a blank, and row j of `symbol` ends in symbol number j. The
    rows are counted from `first`, and each column is a string.
    """
    (count, length), logs = strings.shape, frames.logs
    plus: np.ufunc = np.maximum if frames.semiring.idempotent else np.logaddexp
    symbols = np.concatenate([np.full((1, count), -1), strings.T.astype(np.int64)])
    repeats = np.concatenate([np.zeros((1, count), bool), symbols[1:] == symbols[:-1]])
    blank, symbol = np.zeros((1, count)), np.full((1, count), -np.inf)
    first, scale, dropped = 0, np.zeros(count), np.full(count, -np.inf)
    for start in range(0, len(logs), _STRIDE):
        block = logs[start : start + _STRIDE]
        room = np.full((min(len(block), length + 1 - first - len(blank)), count), -np.inf)
        blank, symbol = np.concatenate([blank, room]), np.concatenate([symbol, room])
        budget.spend(len(block) * (5000 + 50 * blank.size))
        band = slice(first, first + len(blank))
        repeated, later = repeats[band][1:], symbol[1:]
        for own, pause in zip(block[:, symbols[band]], block[:, -1].tolist(), strict=True):
            total = plus(blank, symbol)
            plus(later, np.where(repeated, blank[:-1], total[:-1]), out=later)
            symbol += own
            blank = total + pause
        done = start + len(block)
        masses = plus(blank, symbol)
        masses[: max(0, length - first - (len(logs) - done))] = -np.inf  # too few frames are left
        if done == len(logs):
            break
        top = np.where(np.isfinite(top := masses.max(axis=0)), np.rint(top), 0)
        least = top - _FIRST_BAND if floors is None else floors - scale - ahead[done]
        if not len(kept := np.flatnonzero((masses > least).any(axis=1))):
            return np.full(count, -np.inf), dropped
        rows = slice(kept[0], kept[-1] + 1)
        masses[rows] = -np.inf
        dropped = np.maximum(dropped, masses.max(axis=0) + scale + ahead[done])
        blank, symbol, first, scale = blank[rows] - top, symbol[rows] - top, first + kept[0], scale + top
    if first + len(blank) <= length:
        return np.full(count, -np.inf), dropped
    return plus(blank[-1], symbol[-1]) + scale, dropped


class WholeStrings(CtcStepper):
    """The stepper in doubles, which weighs whole strings by the forward algorithm."""

    def __init__(self, spec: CtcSpec, frames: Frames) -> None:
        super().__init__(spec, Doubles(), frames.semiring)
        self._forward = frames

    def whole_weights(self, strings: Strings, budget: Budget) -> Wide:
        logs = np.zeros(len(strings))
        for length in set(strings.lengths.tolist()):
            rows = np.flatnonzero(strings.lengths == length)
            prefixes = strings.take(rows).symbols.reshape(len(rows), length).astype(SYMBOL)
            logs[rows] = self._forward.log_weights(prefixes, budget)
        weights = Wide.exp2(logs * math.log2(math.e))
        weights[logs == -np.inf] = Wide.zeros(1)
        return weights
