"""The options that `train` and `net fit` share."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from rnnwa.cli.options import completing
from rnnwa.cli.output import is_standard_output
from rnnwa.cli.plots import PICTURE
from rnnwa.errors import InputError, quoted
from rnnwa.files import note_input
from rnnwa.saving import check_replaceable
from rnnwa.spec.kinds import file_kind
from rnnwa.training.descent import FULL_BATCH, RULES, SCHEDULES


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    """An option in a section of the help. Its text gives a default that depends on the data."""
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


def choice(panel: str, text: str, choices: Collection[str], *names: str) -> Any:
    """An option whose `choices` are listed in its help, in the place of `{}`, and offered by the shell."""
    return typer.Option(
        *names,
        metavar="NAME",
        help=text.format(", ".join(choices)),
        rich_help_panel=panel,
        autocompletion=completing(choices),
    )


def _batch_size(text: str) -> int:
    if text != "full" and not text.isdecimal():
        raise typer.BadParameter(f"give a whole number or `full`, not {quoted(text)}")
    return FULL_BATCH if text == "full" else int(text)


Start = Annotated[str | None, option("Model", "SPEC", "Go on training this network.", "--from")]
Optimizer = Annotated[str | None, choice("Descent", "The update rule: {}. Default: adam.", RULES)]
LearningRate = Annotated[
    float | None, option("Descent", "X", "The size of a step. By default it suits the optimizer.")
]
Schedule = Annotated[str | None, choice("Descent", "How the rate falls: {}. Default: cosine.", SCHEDULES)]
BatchSize = Annotated[
    int | None,
    typer.Option(
        parser=_batch_size,
        metavar="N|full",
        help="Examples in one update. Default: 32.",
        rich_help_panel="Descent",
    ),
]
Epochs = Annotated[
    int | None, option("Descent", "N", "Passes over the data. Default: 10, and more for little data.")
]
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


def check_start(start: str | None, settings: list[str] | None) -> None:
    if settings and not start:
        raise InputError("--set changes the parameters of a spec; name one with --from")


def check_outputs(output: Path | None, reports: bool, as_json: bool) -> None:
    """Refuse what cannot be written before the training, not after it."""
    if is_standard_output(output) and ((as_json and not reports) or (reports and output)):
        raise InputError("the spec and a report cannot both go to standard output; add -o FILE")


def check_inputs_kept(data: str, data_kind: str, output: Path | None, kind: str, plot: Path | None) -> None:
    """Refuse an output that would replace an input before the training, not after it."""
    note_input(data, data_kind)
    if output:
        check_replaceable(output, file_kind(kind))
    if plot:
        check_replaceable(plot, PICTURE)


def planned_epochs(epochs: int | None, output: Path | None, explain: bool, others: bool) -> int | None:
    """None at all if the first step is the only thing that was asked for."""
    return 0 if explain and output is None and not others else epochs
