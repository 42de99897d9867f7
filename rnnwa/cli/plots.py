"""The pictures of `--plot`, which the optional Matplotlib draws."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rnnwa.errors import InputError, Location
from rnnwa.saving import write_atomically

PICTURE = "picture"
"""The kind of file, for `saving`."""

_FORMATS = ("png", "svg", "pdf")


def check_plot(path: Path) -> None:
    """Refuse a picture that cannot be made before the work that it would show is done."""
    if path.suffix[1:].lower() not in _FORMATS:
        raise InputError("a picture's name must end in .png, .svg or .pdf", Location(str(path)))
    if find_spec("matplotlib") is None:
        raise InputError("--plot needs Matplotlib; install it with `pip install matplotlib`")


@contextmanager
def figure(path: Path, size: tuple[float, float] = (7.0, 4.5)) -> Iterator[Any]:
    """A Matplotlib figure that is saved at the end of the block. `$` in its text is never mathematics."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False}):
        drawing = Figure(figsize=size, dpi=120, layout="constrained")
        yield drawing
        picture = io.BytesIO()
        drawing.savefig(picture, format=path.suffix[1:].lower())
    write_atomically(path, picture.getvalue(), PICTURE)


def use_log_scale(axes: Any) -> None:
    """Matplotlib's own labels for a logarithmic axis are mathematics, which `figure` turns off."""
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:.0e}")
    axes.yaxis.set_minor_formatter("")
