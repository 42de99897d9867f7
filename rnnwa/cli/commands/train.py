"""`rnnwa train`"""

import math
from typing import Annotated, Any, get_args

import typer

from rnnwa.cli import inputs, options
from rnnwa.cli import training_options as shared
from rnnwa.cli.progress import working
from rnnwa.cli.training_options import choice, option
from rnnwa.formats.corpus import CorpusFormat
from rnnwa.recurrent.model import Network
from rnnwa.spec.records import Activation

_CELLS = ("lstm", "gru", *get_args(Activation))


def command(
    corpus: options.CorpusArgument,
    file: options.OutputOption = None,
    tokens: options.TokensOption = False,
    min_count: Annotated[int | None, typer.Option(metavar="N", help="Rarer symbols become `<unk>`.")] = None,
    corpus_format: options.CorpusFormatOption = CorpusFormat.LINES,
    cell: Annotated[str | None, choice("Model", "The kind of unit: {}. Default: lstm.", _CELLS)] = None,
    hidden: Annotated[int | None, option("Model", "N", "Units in each layer. Default: 64.")] = None,
    layers: Annotated[int | None, option("Model", "N", "Stacked layers. Default: 1.")] = None,
    embedding: Annotated[
        int | None, option("Model", "N", "The width of an embedding; 0 for none. Large alphabets get one.")
    ] = None,
    start: shared.Start = None,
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
        str, choice("Descent", "What the loss is a mean over: {}.", ("symbols", "strings"))
    ] = "symbols",
    window: Annotated[int, option("Descent", "N", "Time steps that a gradient crosses.")] = 200,
    explain: shared.Explain = False,
    gradients: shared.Gradients = False,
    verdict_timeout: Annotated[
        float, options.seconds_option("Time to decide a ReLU model's consistency; 0 skips it.", "Reports")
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
    from rnnwa.api.model import Model
    from rnnwa.api.training import train
    from rnnwa.cli.training_output import finish

    inputs.check_one_pipe(corpus=corpus, spec=start)
    shared.check_start(start, settings)
    shared.check_outputs(file, explain or gradients, as_json)
    model = Model(inputs.load(start, settings)) if start else None
    shared.check_inputs_kept(corpus, "corpus", file, "rnn", plot)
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
            start=model,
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
        if training.consistency is not None:
            facts |= {"verdict": training.consistency.verdict, "reason": training.consistency.reason}
    assert isinstance(training.model.core, Network)
    finish(training, training.model.core.spec, facts, file, plot, as_json)
