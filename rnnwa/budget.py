"""The time allowed for long work, and its line back to whoever is waiting."""

import math
import time
from collections.abc import Callable

DEFAULT_SECONDS = 30.0


class OutOfTimeError(Exception):
    """The budget is spent. Whoever catches this reports what was proved before it."""


class Budget:
    """A deadline that work looks at between steps, so that stopping never leaves a bound half made."""

    def __init__(self, seconds: float | None = None, listener: Callable[[str], None] | None = None) -> None:
        self._deadline = math.inf if seconds is None else time.monotonic() + seconds
        self._listener = listener
        self._parent: Budget | None = None
        self.consulted = False
        """Whether the work has looked at the time yet. Before it does, it has no result to stop with."""

    @property
    def remaining(self) -> float:
        """Seconds left, which may be infinite."""
        self.consulted = True
        own = max(0.0, self._deadline - time.monotonic())
        return own if self._parent is None else min(own, self._parent.remaining)

    @property
    def spent(self) -> bool:
        return self.remaining == 0

    def check(self) -> None:
        if self.spent:
            raise OutOfTimeError

    def interrupt(self) -> None:
        """End the budget now, as Ctrl-C does."""
        self._deadline = -math.inf

    def portion(self, seconds: float) -> "Budget":
        """A budget that ends after `seconds`, or with this one."""
        portion = Budget(seconds, self._listener)
        portion._parent = self
        return portion

    @property
    def watched(self) -> bool:
        """Whether anyone sees reports, which may cost time to make."""
        return self._listener is not None

    def report(self, progress: str) -> None:
        if self._listener is not None:
            self._listener(progress)

    def publish(self, result: object) -> None:
        """Offer a true result, which is the answer if the work has to be killed: see `supervision`.

        It must answer the question that this budget was made for. A portion passes nothing on, so work on
        another question is given a portion.
        """

    def finish(self) -> None:
        """Spare the work from being killed until it publishes or returns: it is assembling a result."""
