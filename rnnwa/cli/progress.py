"""Long work: its progress on standard error, and Ctrl-C as a request to stop with what there is."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from rnnwa.cli.output import console, escaped
from rnnwa.signals import on_stop_signals
from rnnwa.supervision import SupervisedBudget

_QUIET_SECONDS = 0.4
"""Work that takes less shows nothing."""

_REPEAT_SECONDS = 0.1
"""Signals this close are one request: `timeout`, for one, signals both a process and its group."""


class _Spinner(threading.Thread):
    """One line, with the time taken, that is wiped when the work ends."""

    def __init__(self, title: str) -> None:
        super().__init__(daemon=True)
        self._title = self._text = title
        self._start = time.monotonic()
        self.done = threading.Event()

    def report(self, progress: str) -> None:
        self._text = f"{self._title}: {escaped(progress)}"

    def run(self) -> None:
        if self.done.wait(_QUIET_SECONDS):
            return
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        terminal, spinner = console(stderr=True), Spinner("dots")
        with Live(
            spinner,
            console=terminal,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as live:
            terminal.show_cursor()  # a closed pipe ends the program with no chance to bring it back
            while not self.done.is_set():
                seconds = int(time.monotonic() - self._start)
                line = Text.assemble(self._text, (f" ({seconds} s)" if seconds else "", "dim"))
                line.truncate(terminal.width - 3, overflow="ellipsis")
                spinner.update(text=line)
                live.refresh()
                self.done.wait(0.1)


@contextmanager
def waiting(title: str, source: str | None = None) -> Iterator[_Spinner | None]:
    """A spinner for work that cannot stop halfway.

    There is none if its `source` is `-`: a person may be typing, or another command showing its own.
    """
    if source == "-" or not sys.stderr.isatty():
        yield None
        return
    spinner = _Spinner(escaped(title))
    spinner.start()
    try:
        yield spinner
    finally:
        spinner.done.set()
        spinner.join()


@contextmanager
def streaming(
    title: str, source: str | None = None
) -> Iterator[Callable[[int], AbstractContextManager[object]]]:
    """Progress for results that are printed in batches. Compute each in `with progress(strings_so_far)`.

    If the results go to a file, one spinner counts them all. On a terminal or in a pipe that spinner would be
    mixed with the results, so each batch has its own.
    """
    if source == "-" or sys.stdout.isatty() or not sys.stdout.seekable():
        yield lambda _: waiting(title)
        return
    with waiting(title) as spinner:

        def batch(done: int) -> AbstractContextManager[object]:
            if spinner and done:
                spinner.report(f"{done:,} strings so far")
            return nullcontext()

        yield batch


@contextmanager
def working(
    title: str, seconds: float | None = None, among_lines: bool = False
) -> Iterator[SupervisedBudget]:
    """A budget whose reports show beside a spinner. The first Ctrl-C ends it, and the second the program.

    While the work is still reading its input, the first ends the program, so that no file is replaced.
    `among_lines` says that results are printed during the work, which then has a spinner only if they go to
    a file.
    """
    hidden = among_lines and (sys.stdout.isatty() or not sys.stdout.seekable())
    with nullcontext() if hidden else waiting(title) as spinner:
        budget, first_request = SupervisedBudget(seconds, spinner.report if spinner else None), math.inf

        def interrupt(*_: object) -> None:
            nonlocal first_request
            if not budget.consulted or time.monotonic() > first_request + _REPEAT_SECONDS:
                raise KeyboardInterrupt
            first_request = min(first_request, time.monotonic())
            budget.interrupt()
            budget.report("stopping; Ctrl-C again to quit at once")

        with on_stop_signals(interrupt):
            yield budget
