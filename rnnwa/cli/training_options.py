"""The options and checks that `train` and `net fit` share."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rnnwa
from rnnwa.cli import options, output, plots
from rnnwa.errors import InputError, quoted
from rnnwa.files import file_kind, note_input
from rnnwa.saving import check_replaceable

_CHOICES = rnnwa.training_choices()


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    """An option in a section of the help. Its text gives a default that depends on the data."""
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


def choice(panel: str, text: str, keyword: str, *names: str) -> Any:
    """An option whose choices are listed in its help, in the place of `{}`, and offered by the shell."""
    return typer.Option(
        *names,
        metavar="NAME",
        help=text.format(", ".join(_CHOICES[keyword])),
        rich_help_panel=panel,
        autocompletion=options.completing(_CHOICES[keyword]),
    )


def _batch_size(text: str) -> int | str:
    if text != "full" and not text.isdecimal():
        raise typer.BadParameter(f"give a whole number or `full`, not {quoted(text)}")
    return text if text == "full" else int(text)


Start = Annotated[
    str | None, option("Model", "SPEC", "Continue training the network in this spec.", "--from")
]
Optimizer = Annotated[
    str | None, choice("Gradient descent", "The update rule: {}. Default: adam.", "optimizer")
]
LearningRate = Annotated[
    float | None,
    option(
        "Gradient descent",
        "X",
        "The learning rate. The default depends on the optimizer and the layers' width.",
    ),
]
Schedule = Annotated[
    str | None, choice("Gradient descent", "The learning-rate schedule: {}. Default: cosine.", "schedule")
]
BatchSize = Annotated[
    int | None,
    typer.Option(
        parser=_batch_size,
        metavar="N|full",
        help="The number of examples in one update, or `full` for all of them. Default: 32.",
        rich_help_panel="Gradient descent",
    ),
]
Epochs = Annotated[
    int | None,
    option(
        "Gradient descent",
        "N",
        "The number of passes over the data. Default: 10, and more for a small data set.",
    ),
]
Clip = Annotated[
    float | None, option("Gradient descent", "X", "Clip the gradient's norm to X. 0 turns clipping off.")
]
Dropout = Annotated[
    float, option("Gradient descent", "P", "The dropout probability for each hidden layer's outputs.")
]
Validation = Annotated[
    float | None,
    option(
        "Gradient descent",
        "P",
        "The fraction of the data that is held out for early stopping. Default: 0.1 if there are at least "
        "200 examples, and otherwise 0.",
    ),
]
Patience = Annotated[
    int | None, option("Gradient descent", "N", "Stop once the held-out loss has not improved for N epochs.")
]
Explain = Annotated[
    bool,
    option(
        "Reports",
        None,
        "Show every number in the first update. Without -o, training stops there.",
        "--explain",
    ),
]
Gradients = Annotated[
    bool,
    option(
        "Reports",
        None,
        "Show the gradient's norm by layer and time step, and count dead ReLUs.",
        "--gradients",
    ),
]


def check_start(start: str | None, settings: list[str] | None) -> None:
    if settings and not start:
        raise InputError("--set changes the parameters of a spec; name one with --from")


def check_outputs(file: Path | None, reports: bool, as_json: bool) -> None:
    """Refuse what cannot be written before the training, not after it."""
    if output.is_standard_output(file) and ((as_json and not reports) or (reports and file)):
        raise InputError("the spec and a report cannot both go to standard output; add -o FILE")


def check_inputs_kept(data: str, data_kind: str, file: Path | None, kind: str, plot: Path | None) -> None:
    """Refuse an output that would replace an input before the training, not after it."""
    note_input(data, data_kind)
    if file:
        check_replaceable(file, file_kind(kind))
    if plot:
        check_replaceable(plot, plots.PICTURE)


def planned_epochs(epochs: int | None, file: Path | None, explain: bool, others: bool) -> int | None:
    """There are no epochs if the first update is the only thing that was asked for."""
    return 0 if explain and file is None and not others else epochs
