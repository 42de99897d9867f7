"""The signals that ask a program to stop: Ctrl-C's SIGINT, SIGTERM and SIGHUP. All are treated alike."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def on_stop_signals(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Within the block, `handler` gets the signals. Python lets only the main thread do this.

    A signal that is ignored, as `nohup` ignores SIGHUP, stays ignored. SIGINT is an exception, because a
    script's background jobs start with it ignored, and `kill -INT` should still reach them.
    """
    previous = {}
    try:
        for number in STOP_SIGNALS if threading.current_thread() is threading.main_thread() else []:
            current = signal.getsignal(number)
            if current is not None and (current != signal.SIG_IGN or number == signal.SIGINT):
                previous[number] = signal.signal(number, handler)
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off the signals until the end of a short block that must not be left half done."""
    received: list[int] = []
    try:
        with on_stop_signals(lambda number, _: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])
