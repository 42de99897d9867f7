"""The commands `net fit` and `net predict`, and the group `net`."""

from dataclasses import asdict
from typing import Annotated

import typer

import rnnwa
from rnnwa.cli import options, output
from rnnwa.cli import training_options as shared
from rnnwa.cli.activations import activations
from rnnwa.cli.help import group
from rnnwa.cli.progress import working
from rnnwa.cli.training_options import choice, option
from rnnwa.cli.training_output import finish, print_answers
from rnnwa.errors import InputError, quoted

DataArgument = Annotated[
    str, typer.Argument(metavar="DATA", help="A CSV or TSV file, or - for standard input.")
]
HeaderOption = Annotated[
    bool | None, option("Table", None, "Say whether the first row names the columns.", "--header/--no-header")
]
DecimalOption = Annotated[str | None, option("Table", ".|,", "The decimal mark, if the file is ambiguous.")]


def fit(
    data: DataArgument,
    file: options.OutputOption = None,
    target: Annotated[
        list[str] | None,
        option(
            "Table",
            "COLUMN",
            "The column to predict, by name or number. It may be repeated. Default: the last.",
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None, option("Table", "COLUMN", "Leave this column out. This option may be repeated.")
    ] = None,
    task: Annotated[
        str | None,
        choice(
            "Table",
            "What the target holds: {}. By default, words or a few distinct integers are classes.",
            "task",
        ),
    ] = None,
    header: HeaderOption = None,
    decimal: DecimalOption = None,
    hidden: Annotated[
        str | None,
        option("Model", "N,N...", "The width of each hidden layer, or 0 for no hidden layer. Default: 64."),
    ] = None,
    activation: Annotated[
        str | None, choice("Model", "The activation of the hidden units: {}. Default: relu.", "activation")
    ] = None,
    outputs: Annotated[
        str | None,
        choice("Model", "The activation of the output units: {}. The default suits the target.", "outputs"),
    ] = None,
    loss: Annotated[
        str | None, choice("Model", "The loss function: {}. The default suits the outputs.", "loss")
    ] = None,
    scaling: Annotated[
        str | None, choice("Model", "The scaling of the features: {}. Default: auto.", "scaling")
    ] = None,
    perceptron: Annotated[
        bool, option("Model", None, "Train one layer of step units by the perceptron rule.", "--perceptron")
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
        int,
        option(
            "Gradient descent",
            "EPOCHS",
            "First train each hidden layer as an autoencoder, for this many epochs.",
        ),
    ] = 0,
    explain: shared.Explain = False,
    gradients: shared.Gradients = False,
    seed: options.SeedOption = 0,
    plot: options.PlotOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Fit a perceptron or a feed-forward network to a table.

    Ctrl-C stops early and saves the best model so far.

    Example: `rnnwa net fit iris.csv --target species --hidden 64,32 -o iris.yaml`
    """

    options.check_one_pipe(table=data, spec=start)
    shared.check_start(start, settings)
    shared.check_outputs(file, explain or gradients, as_json)
    network = _load(start, settings) if start else None
    shared.check_inputs_kept(data, "table", file, "network", plot)
    with working("Training") as budget:
        training = rnnwa.fit(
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
            timeout=budget,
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
    finish(training, training.model.spec.output_names, facts, file, plot, as_json)


def _load(spec: str, settings: list[str] | None) -> rnnwa.FeedForward:
    with options.reading(spec):
        return rnnwa.load_network(spec, options.overrides(settings))


def _widths(text: str) -> list[int]:
    parts = text.replace(",", " ").split()
    if not all(map(str.isdecimal, parts)):
        raise InputError(f"--hidden needs whole numbers, such as 64,32, but has {quoted(text)}")
    return [] if parts == ["0"] else list(map(int, parts))


def predict(
    spec: options.SpecArgument,
    data: DataArgument,
    score: Annotated[
        bool,
        typer.Option("--score", help="Print the accuracy and the losses on the table's targets instead."),
    ] = False,
    outputs: Annotated[
        bool, typer.Option("--outputs", help="Also print the value of each output unit.")
    ] = False,
    header: HeaderOption = None,
    decimal: DecimalOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Predict the target of each row of a table.

    Example: `printf '0,1\\n1,1\\n' | rnnwa net predict specs/xor.yaml -`
    """
    options.check_one_pipe(spec=spec, table=data)
    network = _load(spec, settings)
    if not score:
        print_answers(network.answers(data, header=header, decimal=decimal), outputs, as_json)
        return
    facts = asdict(network.score(data, header=header, decimal=decimal))
    if as_json:
        output.print_json(facts)
    else:
        output.print_facts({name: value for name, value in facts.items() if value is not None})


net = group(
    "Fit and use perceptrons and feed-forward networks.\n\nExample: `rnnwa net fit iris.csv -o iris.yaml`",
    fit=fit,
    predict=predict,
    activations=activations,
)
