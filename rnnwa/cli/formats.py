"""The commands `import` and `export`."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import rnnwa
from rnnwa.cli import options, output
from rnnwa.cli.help import group
from rnnwa.cli.progress import waiting
from rnnwa.errors import InputError

FileArgument = Annotated[
    str,
    typer.Argument(metavar="FILE", help="The file to read, which may be gzipped, or - for standard input."),
]


class Side(StrEnum):
    INPUT = "input"
    OUTPUT = "output"


class AttWeights(StrEnum):
    NEGLOG = "neglog"
    REAL = "real"


class TorchActivation(StrEnum):
    TANH = "tanh"
    RELU = "relu"


WeightsOption = Annotated[
    AttWeights,
    typer.Option(
        "--weights",
        metavar="SCALE",
        help="Use `neglog` if a number in the file is a cost, -ln w, and `real` if it is w.",
    ),
]


def _convert(read: Callable[..., rnnwa.Model], file: str, target: Path | None, **keywords: object) -> None:
    with waiting(f"Reading {file}", file):
        model = read(file, **keywords)
    output.emit_spec(model, target)


def import_att(
    file: FileArgument,
    symbols: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The symbol table, with a name and its number on each line."),
    ] = None,
    acceptor: Annotated[
        bool | None,
        typer.Option("--acceptor/--transducer", help="Say whether an arc has one label or two."),
    ] = None,
    project: Annotated[
        Side | None, typer.Option(metavar="input|output", help="The side of a transducer to keep.")
    ] = None,
    epsilon: Annotated[str | None, typer.Option(metavar="LABEL", help="The label of epsilon arcs.")] = None,
    failure: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The label of back-off arcs in an n-gram model.")
    ] = None,
    weights: WeightsOption = AttWeights.NEGLOG,
    target: options.OutputOption = None,
) -> None:
    """Read an automaton in OpenFst's or AT&T's text format.

    Example: `fstprint lm.fst | rnnwa import att - --failure '<epsilon>' -o lm.yaml`
    """

    options.check_one_pipe(automaton=file, table=symbols)
    _convert(
        rnnwa.import_att,
        file,
        target,
        symbols=symbols,
        acceptor=acceptor,
        project=project and project.value,
        epsilon=epsilon,
        failure=failure,
        weights=weights.value,
    )


def import_arpa(file: FileArgument, target: options.OutputOption = None) -> None:
    """Read a back-off n-gram model from SRILM, KenLM, IRSTLM or OpenGrm.

    Example: `rnnwa import arpa lm.arpa.gz -o lm.yaml`
    """

    _convert(rnnwa.import_arpa, file, target)


def import_pautomac(file: FileArgument, target: options.OutputOption = None) -> None:
    """Read a probabilistic automaton from the PAutomaC competition.

    Example: `rnnwa import pautomac 1.pautomac_model.txt -o model.yaml`
    """

    _convert(rnnwa.import_pautomac, file, target)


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
    _convert(
        rnnwa.import_torch,
        file,
        target,
        vocab=vocab,
        end=end,
        start=start,
        activation=activation and activation.value,
    )


imports = group(
    "Turn another tool's file into a spec.\n\nExample: `rnnwa import att lattice.txt -o lattice.yaml`",
    att=import_att,
    torch=import_torch,
    arpa=import_arpa,
    pautomac=import_pautomac,
)


def export_att(
    spec: options.PipedSpecArgument = None,
    symbols: Annotated[
        Path | None, options.file_option("Also write the symbol table that fstcompile needs.")
    ] = None,
    weights: WeightsOption = AttWeights.NEGLOG,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """Write an automaton in OpenFst's text format.

    Example: `rnnwa export att specs/two-paths.yaml --symbols symbols.txt -o automaton.txt`
    """
    model = options.load(spec, settings)
    rnnwa.export_att(model, target or "-", symbols=symbols, weights=weights.value)


def export_pautomac(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """Write an automaton with non-negative weights as a PAutomaC model.

    Example: `rnnwa export pautomac specs/a-star-b.yaml -o model.txt`
    """
    rnnwa.export_pautomac(options.load(spec, settings), target or "-")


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


def export_dot(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """Write a Graphviz picture of an automaton or of a network of plain cells.

    Example: `rnnwa export dot specs/two-paths.yaml | dot -Tsvg > two-paths.svg`
    """
    rnnwa.export_dot(options.load(spec, settings), target or "-")


exports = group(
    "Turn a spec into another tool's file.\n\nExample: `rnnwa export dot specs/two-paths.yaml`",
    att=export_att,
    torch=export_torch,
    pautomac=export_pautomac,
    dot=export_dot,
)
