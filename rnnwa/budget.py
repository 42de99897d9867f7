"""The time allowed for long work, and its line back to whoever is waiting."""

import math
import time
from collections.abc import Callable

DEFAULT_SECONDS = 30.0

SECOND = 1e9
"""About the work of one core in a second. Work is counted in units of a nanosecond on a typical machine."""
STEP = 50_000
"""The work that one look at the budget stands for: a few NumPy calls on small arrays."""


class OutOfTimeError(Exception):
    """The budget is spent. Whoever catches this reports what was proved before it."""


class Budget:
    """A limit that work looks at between steps, so that stopping never leaves a bound half made.

    Only the user's time limit is read from the clock. The parts of a job share it out as counted work.
    """

    def __init__(self, seconds: float | None = None, listener: Callable[[str], None] | None = None) -> None:
        self._deadline = math.inf if seconds is None else time.monotonic() + seconds
        self._listener = listener
        self._parent: Budget | None = None
        self._reserve: Callable[[], float] = lambda: 0.0
        self.work = 0.0
        """The work that has been counted on this budget and its parts."""
        self._allowed = math.inf
        self._planned = SECOND * (math.inf if seconds is None else seconds)
        self.consulted = False
        """Whether the work has looked at the time yet. Before it does, it has no result to stop with."""

    @property
    def remaining(self) -> float:
        """Seconds left, which may be infinite."""
        self.consulted = True
        own = max(0.0, self._deadline - time.monotonic()) if self.work <= self._allowed else 0.0
        return own if self._parent is None else min(own, max(0.0, self._parent.remaining - self._reserve()))

    @property
    def spent(self) -> bool:
        return self.remaining == 0

    @property
    def planned(self) -> float:
        """The work that the limit still leaves room for on a typical machine, which may be infinite."""
        return max(self._planned - self.work, SECOND / 10)

    def count(self, work: float) -> None:
        """Count some work, and go on whether or not the budget is spent."""
        self.work += work
        if self._parent is not None:
            self._parent.count(work)

    def spend(self, work: float) -> None:
        """Count the work of a step, and raise `OutOfTimeError` if the budget is spent."""
        self.count(work + STEP)
        if self.spent:
            raise OutOfTimeError

    def check(self) -> None:
        """`spend` for a small step."""
        self.spend(0)

    def allowing(self, work: float) -> "Budget":
        """A part of this budget, which ends after that much counted `work` or with the whole."""
        part = Budget(None, self._listener)
        part._parent, part._allowed, part._planned = self, work, min(work, self.planned)
        return part

    def share(self, fraction: float, most: float = math.inf) -> "Budget":
        """A part with a fraction of the work that the time limit leaves room for, up to `most`."""
        return self.allowing(min(fraction * self.planned, most))

    def interrupt(self) -> None:
        """End the budget now, as Ctrl-C does."""
        self._deadline = -math.inf

    @property
    def interrupted(self) -> bool:
        return self._deadline == -math.inf

    def lasting(self, seconds: float) -> "Budget":
        """A part for a time limit that the user has set on one piece of the job."""
        part = Budget(seconds, self._listener)
        part._parent = self
        return part

    def reserving(self, seconds: Callable[[], float]) -> "Budget":
        """A part that ends some seconds before this budget, which are kept for the work that follows."""
        part = self.lasting(math.inf)
        part._reserve = seconds
        return part

    def ending_after(self, share: float) -> "Budget":
        """A part that ends once a share of the seconds that are left has passed."""
        kept = self.remaining * (1 - share) if self.remaining < math.inf else 0.0
        return self.reserving(lambda: kept)

    @property
    def watched(self) -> bool:
        """Whether anyone sees reports, which may cost time to make."""
        return self._listener is not None

    def report(self, progress: str) -> None:
        if self._listener is not None:
            self._listener(progress)

    def publish(self, result: object) -> None:
        """Offer a true result, which is the answer if the work has to be killed: see `supervision`.

        It must answer the question that this budget was made for. A part passes nothing on, so work on
        another question is given a part.
        """

    def finish(self) -> None:
        """Spare the work from being killed until it publishes or returns: it is assembling a result."""
