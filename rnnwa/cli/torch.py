"""The commands `import torch`, `import transformers` and `export torch`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import rnnwa
from rnnwa.cli import options
from rnnwa.cli.devices import DeviceOption
from rnnwa.cli.imports import FileArgument, convert
from rnnwa.cli.output import is_standard_output, on_terminal, print_note
from rnnwa.errors import InputError

_SPEC_SUFFIXES = (".yaml", ".yml", ".json", ".gz", ".xz", ".bz2")


class TorchActivation(StrEnum):
    TANH = "tanh"
    RELU = "relu"


def import_torch(
    file: FileArgument,
    vocab: Annotated[
        str, typer.Option(metavar="FILE", help="The vocabulary: one token per line, or a JSON list or map.")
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
    embedding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The tensor that embeds the input, or `one-hot` if none does."),
    ] = None,
    layers: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="The modules between the embedding and the output layer, in order."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            metavar="NAME",
            help="The output layer's tensor. A NAME that ends in .yaml is the file to write, as with -o.",
        ),
    ] = None,
    initial: Annotated[
        str | None,
        typer.Option(
            metavar="H,C", help="The tensors of a learnt initial hidden state, and an LSTM's cell state."
        ),
    ] = None,
    state: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="The state dictionary to read, if the checkpoint holds several."),
    ] = None,
    target: Annotated[
        Path | None, options.file_option("Write to this file instead of standard output.", "-o")
    ] = None,
) -> None:
    """Read a PyTorch RNN, LSTM or GRU language model, saved as safetensors, npz or .pt.

    The role of each tensor is inferred from its shape. If the shapes are ambiguous, the command stops and
    names the option that settles the matter.

    Example: `rnnwa import torch lstm.safetensors --vocab vocab.txt --end '<eos>' -o lstm.yaml`
    """

    options.check_one_pipe(checkpoint=file, vocabulary=vocab)
    if target is None and output is not None and output.endswith(_SPEC_SUFFIXES):
        target, output = Path(output), None  # as on every other command

    def read(*arguments: Any, **keywords: Any) -> rnnwa.Model:
        model = rnnwa.import_torch(*arguments, **keywords)
        print_note(f"note: {model.describe()['description']}")
        return model

    convert(
        read,
        file,
        target,
        vocab=vocab,
        end=end,
        start=start,
        activation=activation and activation.value,
        embedding=embedding,
        layers=layers,
        output=output,
        initial=initial,
        state=state,
    )


def import_transformers(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A model's name on the Hugging Face Hub, or its folder.")
    ],
    end: Annotated[
        str | None,
        typer.Option(metavar="TOKEN", help="The token that ends a string. By default it is the tokenizer's."),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(metavar="TOKEN", help="The token that is read first. By default it is the tokenizer's."),
    ] = None,
    revision: Annotated[
        str | None, typer.Option(metavar="NAME", help="A branch, tag or commit on the Hub.")
    ] = None,
    device: DeviceOption = None,
    target: options.OutputOption = None,
) -> None:
    """Write a spec that refers to a causal language model of the transformers library.

    Code that comes with the model is never run. Searches of such a model are exhaustive and not proved,
    because they trust its floating-point outputs.

    Example: `rnnwa import transformers distilbert/distilgpt2 --end . -o gpt2.yaml`
    """
    convert(rnnwa.import_transformers, name, target, end=end, start=start, revision=revision, device=device)


def export_torch(
    spec: options.PipedSpecArgument = None,
    vocab: Annotated[
        Path | None, options.file_option("Also write the vocabulary to this file, with the end marker last.")
    ] = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """Write a network as safetensors, for PyTorch modules named embedding, rnn and output.

    Example: `rnnwa export torch specs/geometric.yaml --vocab vocab.txt -o model.safetensors`
    """
    if is_standard_output(target) and on_terminal():
        raise InputError("a safetensors file is not text; name one with -o FILE")
    rnnwa.export_torch(options.load(spec, settings), target or "-", vocab=vocab)
    if vocab is None:
        print_note("note: tokens are in the alphabet's order, with the marker last; --vocab lists them")
