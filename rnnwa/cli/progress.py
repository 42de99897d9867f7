"""Long work: its progress on standard error, and Ctrl-C as a request to stop with what there is."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rnnwa.budget import Budget
from rnnwa.cli.output import console, escaped


@contextmanager
def working(title: str, seconds: float | None = None) -> Iterator[Budget]:
    """A budget whose reports show beside a spinner. The first Ctrl-C ends it, and the second the program."""
    with ExitStack() as stack:
        listener = None
        if sys.stderr.isatty():
            from rich.text import Text

            status = stack.enter_context(console(stderr=True).status(Text(title)))

            def listener(progress: str) -> None:
                status.update(Text(f"{title}: {escaped(progress)}", no_wrap=True, overflow="ellipsis"))

        budget = Budget(seconds, listener)

        def interrupt(*_: object) -> None:
            budget.interrupt()
            signal.signal(signal.SIGINT, signal.default_int_handler)

        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, interrupt))
        yield budget
