"""The commands `train`, `net fit` and `net predict`."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import rnnwa
from rnnwa.cli import options, output
from rnnwa.cli.activations import activations
from rnnwa.cli.help import group
from rnnwa.cli.progress import working
from rnnwa.cli.training_output import finish, print_answers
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
        check_replaceable(plot, output.PICTURE)


def planned_epochs(epochs: int | None, file: Path | None, explain: bool, others: bool) -> int | None:
    """There are no epochs if the first update is the only thing that was asked for."""
    return 0 if explain and file is None and not others else epochs


def train(
    corpus: options.CorpusArgument,
    file: options.OutputOption = None,
    tokens: options.TokensOption = False,
    min_count: Annotated[
        int | None,
        typer.Option(metavar="N", help="Replace symbols that occur fewer than N times by `<unk>`."),
    ] = None,
    corpus_format: options.CorpusFormatOption = options.CorpusFormat.LINES,
    cell: Annotated[str | None, choice("Model", "The recurrent cell: {}. Default: lstm.", "cell")] = None,
    hidden: Annotated[
        int | None, option("Model", "N", "The number of units in each layer. Default: 64.")
    ] = None,
    layers: Annotated[int | None, option("Model", "N", "The number of stacked layers. Default: 1.")] = None,
    embedding: Annotated[
        int | None,
        option(
            "Model",
            "N",
            "The width of the embedding, or 0 for one-hot inputs. Default: the same as --hidden from 300 "
            "symbols up, and otherwise 0.",
        ),
    ] = None,
    start: Start = None,
    consistent: Annotated[
        bool,
        option("Model", None, "Guarantee that the probabilities of all strings sum to 1.", "--consistent"),
    ] = False,
    optimizer: Optimizer = None,
    learning_rate: LearningRate = None,
    schedule: Schedule = None,
    batch_size: BatchSize = None,
    epochs: Epochs = None,
    clip: Clip = 1.0,
    dropout: Dropout = 0.0,
    validation: Validation = None,
    patience: Patience = None,
    average: Annotated[
        str, choice("Gradient descent", "What the loss is averaged over: {}.", "average")
    ] = "symbols",
    window: Annotated[
        int, option("Gradient descent", "N", "Truncate backpropagation through time to N steps.")
    ] = 200,
    explain: Explain = False,
    gradients: Gradients = False,
    verdict_timeout: Annotated[
        float,
        options.seconds_option(
            "The time limit for deciding whether a trained ReLU network is consistent. 0 skips the check.",
            "Reports",
        ),
    ] = 2.0,
    seed: options.SeedOption = 0,
    plot: options.PlotOption = None,
    unknown: options.SubstituteOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Train a recurrent language model on a corpus.

    Ctrl-C stops early and saves the best model so far.

    Example: `rnnwa train names.txt --cell lstm --hidden 128 -o names.yaml`
    """

    options.check_one_pipe(corpus=corpus, spec=start)
    check_start(start, settings)
    check_outputs(file, explain or gradients, as_json)
    model = options.load(start, settings) if start else None
    check_inputs_kept(corpus, "corpus", file, "rnn", plot)
    with working("Training") as budget:
        training = rnnwa.train(
            corpus,
            cell=cell,
            hidden=hidden,
            layers=layers,
            embedding=embedding,
            tokens=tokens,
            min_count=min_count,
            corpus_format=corpus_format,
            start=model,
            unknown=unknown,
            average=average,
            window=window,
            consistent=consistent,
            verdict_timeout=verdict_timeout,
            explain=explain,
            gradients=gradients,
            timeout=budget,
            optimizer=optimizer,
            learning_rate=learning_rate,
            schedule=schedule,
            batch_size=batch_size,
            epochs=planned_epochs(epochs, file, explain, bool(gradients or plot)),
            clip=clip,
            dropout=dropout,
            validation=validation,
            patience=patience,
            seed=seed,
        )
        facts: dict[str, Any] = {}
        held_out = training.kept.validation_loss if training.kept else None
        if held_out is not None and held_out < 700 and average == "symbols":
            facts["validation_perplexity"] = math.exp(held_out)
        if training.consistency is not None:
            facts |= {"verdict": training.consistency.verdict, "reason": training.consistency.reason}
    symbols = [*training.model.symbols, training.model.end_marker]
    finish(training, symbols, facts, file, plot, as_json)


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
    start: Start = None,
    optimizer: Optimizer = None,
    learning_rate: LearningRate = None,
    schedule: Schedule = None,
    batch_size: BatchSize = None,
    epochs: Epochs = None,
    clip: Clip = None,
    dropout: Dropout = 0.0,
    validation: Validation = None,
    patience: Patience = None,
    pretrain: Annotated[
        int,
        option(
            "Gradient descent",
            "EPOCHS",
            "First train each hidden layer as an autoencoder, for this many epochs.",
        ),
    ] = 0,
    explain: Explain = False,
    gradients: Gradients = False,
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
    check_start(start, settings)
    check_outputs(file, explain or gradients, as_json)
    network = _load(start, settings) if start else None
    check_inputs_kept(data, "table", file, "network", plot)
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
            epochs=planned_epochs(epochs, file, explain, bool(gradients or plot)),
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
