"""The command `train`."""

import math
from typing import Annotated, Any

import typer

import rnnwa
from rnnwa.cli import options
from rnnwa.cli import training_options as shared
from rnnwa.cli.progress import working
from rnnwa.cli.training_options import choice, option
from rnnwa.cli.training_output import finish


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
    start: shared.Start = None,
    consistent: Annotated[
        bool,
        option("Model", None, "Guarantee that the probabilities of all strings sum to 1.", "--consistent"),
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
        str, choice("Gradient descent", "What the loss is averaged over: {}.", "average")
    ] = "symbols",
    window: Annotated[
        int, option("Gradient descent", "N", "Truncate backpropagation through time to N steps.")
    ] = 200,
    explain: shared.Explain = False,
    gradients: shared.Gradients = False,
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
    shared.check_start(start, settings)
    shared.check_outputs(file, explain or gradients, as_json)
    model = options.load(start, settings) if start else None
    shared.check_inputs_kept(corpus, "corpus", file, "rnn", plot)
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
    symbols = [*training.model.symbols, training.model.end_marker]
    finish(training, symbols, facts, file, plot, as_json)
