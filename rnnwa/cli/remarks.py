"""The library's warnings about input, as notes for the person."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from rnnwa.cli import output
from rnnwa.errors import InputWarning


@contextmanager
def printing_remarks() -> Iterator[None]:
    """They are printed last, where they will be seen, and only if the work succeeds."""
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", InputWarning)
        yield
    for remark in remarks:
        output.print_note(f"note: {remark.message}", "yellow")
