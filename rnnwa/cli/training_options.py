"""The options that `train` and `net fit` share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rnnwa.cli.plots import check_plot
from rnnwa.errors import InputError, quoted
from rnnwa.saving import check_writable
from rnnwa.training.optimizers import RULES, SCHEDULES
from rnnwa.training.settings import FULL_BATCH


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    """An option in a section of the help. Its text gives the default, which often depends on the data."""
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def _batch_size(text: str) -> int:
    if text != "full" and not text.isdecimal():
        raise typer.BadParameter(f"give a whole number or `full`, not {quoted(text)}")
    return FULL_BATCH if text == "full" else int(text)


Optimizer = Annotated[str | None, option("Descent", "NAME", f"{', '.join(RULES)} (default).")]
LearningRate = Annotated[float | None, option("Descent", "X", "By default it suits the optimizer.")]
Schedule = Annotated[
    str | None, option("Descent", "NAME", f"How the rate falls: {', '.join(SCHEDULES)}. Default: cosine.")
]
BatchSize = Annotated[
    int | None,
    typer.Option(
        parser=_batch_size,
        metavar="N|full",
        help="Examples in one update. Default: 32.",
        rich_help_panel="Descent",
        show_default=False,
    ),
]
Epochs = Annotated[int | None, option("Descent", "N", "Default: 10, and more for little data.")]
Clip = Annotated[float | None, option("Descent", "X", "The longest gradient; 0 for no limit.")]
Dropout = Annotated[float, option("Descent", "P", "The share of each hidden layer's outputs to silence.")]
Validation = Annotated[
    float | None,
    option(
        "Descent",
        "P",
        "The share held out for early stopping; 0 for none. Default: 0.1, from 200 examples up.",
    ),
]
Patience = Annotated[
    int | None, option("Descent", "N", "Stop after this many epochs with no better held-out loss.")
]
Explain = Annotated[
    bool, option("Reports", None, "Show the first update in full. Without -o, stop there.", "--explain")
]
Gradients = Annotated[
    bool,
    option(
        "Reports", None, "Show the gradient's size by layer and time step, and dead ReLUs.", "--gradients"
    ),
]


def check_outputs(output: Path | None, plot: Path | None, reports: bool, as_json: bool) -> None:
    """Refuse what cannot be written before the training, not after it."""
    check_plot(plot)
    if output is not None and str(output) != "-":
        check_writable(output)
    elif (as_json and not reports) or (reports and output):
        raise InputError("the spec and a report cannot both go to standard output; add -o FILE")


def planned_epochs(epochs: int | None, output: Path | None, explain: bool, others: bool) -> int | None:
    """None at all if the first step is the only thing that was asked for."""
    return 0 if explain and output is None and not others else epochs
