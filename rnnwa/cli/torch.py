"""The commands `import torch` and `export torch`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import rnnwa
from rnnwa.cli import options, output
from rnnwa.cli.imports import FileArgument, convert
from rnnwa.errors import InputError


class TorchActivation(StrEnum):
    TANH = "tanh"
    RELU = "relu"


def import_torch(
    file: FileArgument,
    vocab: Annotated[
        str, typer.Option(metavar="FILE", help="The vocabulary: one token a line, or a JSON list or map.")
    ],
    end: Annotated[str, typer.Option(metavar="TOKEN", help="The token that ends a string.")],
    start: Annotated[
        str | None,
        typer.Option(metavar="TOKEN", help="The token that is read first. By default it is the end token."),
    ] = None,
    activation: Annotated[
        TorchActivation | None,
        typer.Option(
            metavar="tanh|relu", help="The activation of a plain RNN, which its file does not record."
        ),
    ] = None,
    target: options.OutputOption = None,
) -> None:
    """Read a PyTorch RNN, LSTM or GRU language model, saved as safetensors, npz or .pt.

    Example: `rnnwa import torch lstm.safetensors --vocab vocab.txt --end '<eos>' -o lstm.yaml`
    """

    options.check_one_pipe(checkpoint=file, vocabulary=vocab)
    convert(
        rnnwa.import_torch,
        file,
        target,
        vocab=vocab,
        end=end,
        start=start,
        activation=activation and activation.value,
    )


def export_torch(
    spec: options.PipedSpecArgument = None,
    vocab: Annotated[
        Path | None, options.file_option("Also write the tokens, with the end marker last.")
    ] = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """Write a network as safetensors, for PyTorch modules named embedding, rnn and output.

    Example: `rnnwa export torch specs/geometric.yaml --vocab vocab.txt -o model.safetensors`
    """
    if output.is_standard_output(target) and output.on_terminal():
        raise InputError("a safetensors file is not text; name one with -o FILE")
    rnnwa.export_torch(options.load(spec, settings), target or "-", vocab=vocab)
    if vocab is None:
        output.print_note(
            "note: tokens are in the alphabet's order, with the marker last; --vocab lists them"
        )
