"""`rnnwa train`"""

import math
from typing import Annotated, Any

import typer

from rnnwa.cli import options
from rnnwa.cli import training_options as shared
from rnnwa.cli.corpus import CorpusFormatOption
from rnnwa.cli.progress import working
from rnnwa.cli.training_options import option
from rnnwa.formats.corpus import CorpusFormat
from rnnwa.models.network import Network

PANEL = "Train"

_CELLS = "lstm (default), gru, relu, tanh, sigmoid, leaky-relu, linear or step."


def command(
    corpus: Annotated[
        str, typer.Argument(metavar="CORPUS", help="One string a line, or - for standard input.")
    ],
    file: options.OutputOption = None,
    tokens: Annotated[bool, typer.Option("--tokens", help="Symbols are words, and not characters.")] = False,
    min_count: Annotated[int | None, typer.Option(metavar="N", help="Rarer symbols become `<unk>`.")] = None,
    corpus_format: CorpusFormatOption = CorpusFormat.LINES,
    cell: Annotated[str | None, option("Model", "NAME", _CELLS)] = None,
    hidden: Annotated[int | None, option("Model", "N", "Units in each layer. Default: 64.")] = None,
    layers: Annotated[int | None, option("Model", "N", "Default: 1.")] = None,
    embedding: Annotated[
        int | None, option("Model", "N", "Its width; 0 for none. Large alphabets get one.")
    ] = None,
    start: Annotated[str | None, option("Model", "SPEC", "Go on training this network.", "--from")] = None,
    consistent: Annotated[
        bool, option("Model", None, "Make sure that it is proved consistent.", "--consistent")
    ] = False,
    optimizer: shared.Optimizer = None,
    learning_rate: shared.LearningRate = None,
    schedule: shared.Schedule = None,
    batch_size: shared.BatchSize = None,
    epochs: shared.Epochs = None,
    clip: shared.Clip = 1.0,
    dropout: shared.Dropout = 0.0,
    validation: shared.Validation = None,
    patience: shared.Patience = None,
    average: Annotated[
        str, option("Descent", "NAME", "The mean loss is over `symbols` (default), or over `strings`.")
    ] = "symbols",
    window: Annotated[int, option("Descent", "N", "Time steps that a gradient crosses. Default: 200.")] = 200,
    explain: shared.Explain = False,
    gradients: shared.Gradients = False,
    verdict_timeout: Annotated[
        float, option("Reports", "SECONDS", "For a ReLU model's consistency; 0 skips it. Default: 2.")
    ] = 2.0,
    seed: options.SeedOption = 0,
    plot: options.PlotOption = None,
    unknown: options.UnknownOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Train a recurrent language model on a corpus.

    Ctrl-C stops early and saves the best model so far.

    Example: `rnnwa train names.txt --cell lstm --hidden 128 -o names.yaml`
    """
    from rnnwa.api.model import Model
    from rnnwa.api.training import train
    from rnnwa.cli.training_output import finish

    shared.check_outputs(file, plot, explain or gradients, as_json)
    with working("Training") as budget:
        training = train(
            corpus,
            cell=cell,
            hidden=hidden,
            layers=layers,
            embedding=embedding,
            tokens=tokens,
            min_count=min_count,
            corpus_format=corpus_format,
            start=Model(options.load(start, settings)) if start else None,
            unknown=unknown,
            average=average,
            window=window,
            consistent=consistent,
            verdict_timeout=verdict_timeout,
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
        facts: dict[str, Any] = {}
        held_out = training.kept.validation_loss if training.kept else None
        if held_out is not None and held_out < 700 and average == "symbols":
            facts["validation_perplexity"] = math.exp(held_out)
        if training.consistency:
            facts |= {"verdict": training.consistency.verdict, "reason": training.consistency.reason}
    assert isinstance(training.model.core, Network)
    finish(training, training.model.core.spec, facts, file, plot, as_json)
