"""`rnnwa net fit` and `rnnwa net predict`"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from rnnwa.cli import inputs, options, output
from rnnwa.cli import training_options as shared
from rnnwa.cli.help import group
from rnnwa.cli.progress import working
from rnnwa.cli.training_options import choice, option
from rnnwa.errors import InputError, quoted
from rnnwa.spec.feedforward import UNITS
from rnnwa.training.columns import TASKS
from rnnwa.training.feedforward import LOSSES
from rnnwa.training.tabular import SCALINGS

if TYPE_CHECKING:
    from rnnwa.api.feedforward import FeedForward
    from rnnwa.training.tabular import Answers


DataArgument = Annotated[
    str, typer.Argument(metavar="DATA", help="CSV or TSV, perhaps gzipped; - is standard input.")
]
HeaderOption = Annotated[
    bool | None, option("Table", None, "Whether the first row names the columns.", "--header/--no-header")
]
DecimalOption = Annotated[
    str | None, option("Table", ".|,", "The decimal mark, where the file leaves doubt.")
]


def fit(
    data: DataArgument,
    file: options.OutputOption = None,
    target: Annotated[
        list[str] | None,
        option(
            "Table", "COLUMN", "The column to predict, by name or number; may be repeated. Default: the last."
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None, option("Table", "COLUMN", "Leave a column out; may be repeated.")
    ] = None,
    task: Annotated[
        str | None, choice("Table", "What to predict: {}. Words and a few integers mean classes.", TASKS)
    ] = None,
    header: HeaderOption = None,
    decimal: DecimalOption = None,
    hidden: Annotated[
        str | None, option("Model", "N,N...", "Units in each hidden layer; 0 for none. Default: 64.")
    ] = None,
    activation: Annotated[str | None, choice("Model", "Of hidden units: {}. Default: relu.", UNITS)] = None,
    outputs: Annotated[
        str | None, choice("Model", "The output units: {}.", ("softmax", "sigmoid", "linear", "step"))
    ] = None,
    loss: Annotated[str | None, choice("Model", "What to minimise: {}.", LOSSES)] = None,
    scaling: Annotated[str | None, choice("Model", "Of features: {}. Default: auto.", SCALINGS)] = None,
    perceptron: Annotated[
        bool, option("Model", None, "One layer of step units, and the perceptron rule.", "--perceptron")
    ] = False,
    start: shared.Start = None,
    optimizer: shared.Optimizer = None,
    learning_rate: shared.LearningRate = None,
    schedule: shared.Schedule = None,
    batch_size: shared.BatchSize = None,
    epochs: shared.Epochs = None,
    clip: shared.Clip = None,
    dropout: shared.Dropout = 0.0,
    validation: shared.Validation = None,
    patience: shared.Patience = None,
    pretrain: Annotated[
        int, option("Descent", "EPOCHS", "First train each hidden layer as an autoencoder.")
    ] = 0,
    explain: shared.Explain = False,
    gradients: shared.Gradients = False,
    seed: options.SeedOption = 0,
    plot: options.PlotOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Fit a network to a table.

    Ctrl-C stops early and saves the best model so far.

    Example: `rnnwa net fit iris.csv --target species --hidden 64,32 -o iris.yaml`
    """
    from rnnwa.api import feedforward
    from rnnwa.cli.training_output import finish

    inputs.check_one_pipe(table=data, spec=start)
    shared.check_start(start, settings)
    shared.check_outputs(file, explain or gradients, as_json)
    network = _load(start, settings) if start else None
    shared.check_inputs_kept(data, "table", file, "network", plot)
    with working("Training") as budget:
        training = feedforward.fit(
            data,
            target=target or (),
            ignore=ignore or (),
            task=task,
            header=header,
            decimal=decimal,
            hidden=None if hidden is None else _widths(hidden),
            activation=activation,
            outputs=outputs,
            scaling=scaling,
            loss=loss,
            perceptron=perceptron,
            pretrain=pretrain,
            start=network,
            explain=explain,
            gradients=gradients,
            budget=budget,
            optimizer=optimizer,
            learning_rate=learning_rate,
            schedule=schedule,
            batch_size=batch_size,
            epochs=shared.planned_epochs(epochs, file, explain, bool(gradients or plot)),
            clip=clip,
            dropout=dropout,
            validation=validation,
            patience=patience,
            seed=seed,
        )
    columns = training.model.spec.columns
    facts = {
        "target": ", ".join(columns.targets),
        "classes": len(columns.classes) or None,
        "features": columns.features,
    }
    finish(training, training.model.spec, facts, file, plot, as_json)


def _load(spec: str, settings: list[str] | None) -> "FeedForward":
    from rnnwa.api.feedforward import load_network

    with inputs.reading(spec) as path:
        return load_network(path, inputs.overrides(settings))


def _widths(text: str) -> list[int]:
    parts = text.replace(",", " ").split()
    if not all(map(str.isdecimal, parts)):
        raise InputError(f"--hidden needs whole numbers, such as 64,32, but has {quoted(text)}")
    return [] if parts == ["0"] else list(map(int, parts))


def predict(
    spec: options.SpecArgument,
    data: DataArgument,
    score: Annotated[bool, typer.Option("--score", help="Compare with the table's targets instead.")] = False,
    outputs: Annotated[bool, typer.Option("--outputs", help="Also give each output unit's value.")] = False,
    header: HeaderOption = None,
    decimal: DecimalOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Predict the target of each row of a table.

    Example: `printf '0,1\\n1,1\\n' | rnnwa net predict specs/xor.yaml -`
    """
    inputs.check_one_pipe(spec=spec, table=data)
    network = _load(spec, settings)
    if not score:
        _print_answers(network.answers(data, header=header, decimal=decimal), outputs, as_json)
        return
    facts = asdict(network.score(data, header=header, decimal=decimal))
    if as_json:
        output.print_json(facts)
    else:
        output.print_facts({name: value for name, value in facts.items() if value is not None})


def _print_answers(answers: "Answers", with_outputs: bool, as_json: bool) -> None:
    rows = zip(answers.predictions(), answers.outputs.tolist(), strict=True)
    names = answers.spec.output_names
    if as_json:
        for prediction, values in rows:
            output.print_json({"prediction": prediction} | ({"outputs": values} if with_outputs else {}))
    elif not answers.spec.columns.classes:
        output.print_table(names if len(names) > 1 else ["prediction"], (values for _, values in rows))
    elif with_outputs:
        output.print_table(["prediction", *names], ([prediction, *values] for prediction, values in rows))
    else:
        output.print_table(["prediction"], ([prediction] for prediction, _ in rows))


command = group(
    "Fit and use perceptrons and feed-forward networks.\n\nExample: `rnnwa net fit iris.csv -o iris.yaml`",
    fit,
    predict,
)
