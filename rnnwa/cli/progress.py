"""Long work: its progress on standard error, and Ctrl-C as a request to stop with what there is."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rnnwa.budget import Budget
from rnnwa.cli.output import console, escaped, on_terminal


@contextmanager
def working(title: str, seconds: float | None = None) -> Iterator[Budget]:
    """A budget whose reports show beside a spinner. The first Ctrl-C ends it, and the second the program."""
    with ExitStack() as stack:
        listener = None
        if sys.stderr.isatty():
            from rich.live import Live
            from rich.spinner import Spinner
            from rich.text import Text

            # Results are drawn above the spinner on a terminal, and must be left alone in a pipe.
            status = Spinner("dots", Text(title))
            stack.enter_context(
                Live(status, console=console(stderr=True), transient=True, redirect_stdout=on_terminal())
            )

            def listener(progress: str) -> None:
                status.update(text=Text(f"{title}: {escaped(progress)}", no_wrap=True, overflow="ellipsis"))

        budget = Budget(seconds, listener)

        def interrupt(*_: object) -> None:
            budget.interrupt()
            signal.signal(signal.SIGINT, signal.default_int_handler)

        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, interrupt))
        yield budget
