"""`rnnwa import`"""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rnnwa.cli import inputs, options, output
from rnnwa.cli.help import group
from rnnwa.cli.progress import waiting
from rnnwa.spec.records import Spec

FileArgument = Annotated[
    str, typer.Argument(metavar="FILE", help="The file to read, perhaps gzipped; - is standard input.")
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
        "--weights", metavar="SCALE", help="`neglog` if a number is a cost, -ln w, and `real` if it is w."
    ),
]


def _convert(read: Callable[..., Spec], file: str, target: Path | None, *settings: object) -> None:
    with waiting(f"Reading {file}", file):
        spec = read(file, *settings)
    output.emit_spec(spec, target)


def att(
    file: FileArgument,
    symbols: Annotated[
        str | None, typer.Option(metavar="FILE", help="A symbol table: a name and its number a line.")
    ] = None,
    acceptor: Annotated[
        bool | None,
        typer.Option("--acceptor/--transducer", help="Whether an arc has one label or two."),
    ] = None,
    project: Annotated[
        Side | None, typer.Option(metavar="input|output", help="The side of a transducer to keep.")
    ] = None,
    epsilon: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The label that reads nothing.")
    ] = None,
    failure: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The label of back-off arcs in an n-gram model.")
    ] = None,
    weights: WeightsOption = AttWeights.NEGLOG,
    target: options.OutputOption = None,
) -> None:
    """An automaton in OpenFst's or AT&T's text format.

    Example: `fstprint lm.fst | rnnwa import att - --failure '<epsilon>' -o lm.yaml`
    """
    from rnnwa.formats.att import AttOptions, read_att

    inputs.check_one_pipe(automaton=file, table=symbols)
    settings = AttOptions(
        symbols, acceptor, project.value if project else None, epsilon, failure, weights.value
    )
    _convert(read_att, file, target, settings)


def arpa(file: FileArgument, target: options.OutputOption = None) -> None:
    """A back-off n-gram model from SRILM, KenLM, IRSTLM or OpenGrm.

    Example: `rnnwa import arpa lm.arpa.gz -o lm.yaml`
    """
    from rnnwa.formats.arpa import read_arpa

    _convert(read_arpa, file, target)


def pautomac(file: FileArgument, target: options.OutputOption = None) -> None:
    """A probabilistic automaton from the PAutomaC competition.

    Example: `rnnwa import pautomac 1.pautomac_model.txt -o model.yaml`
    """
    from rnnwa.formats.pautomac import read_pautomac

    _convert(read_pautomac, file, target)


def torch(
    file: FileArgument,
    vocab: Annotated[str, typer.Option(metavar="FILE", help="One token a line, or a JSON list or map.")],
    end: Annotated[str, typer.Option(metavar="TOKEN", help="The token that ends a string.")],
    start: Annotated[
        str | None, typer.Option(metavar="TOKEN", help="The token that is read first, if not the end token.")
    ] = None,
    activation: Annotated[
        TorchActivation | None,
        typer.Option(metavar="tanh|relu", help="Of a plain RNN, whose file does not record it."),
    ] = None,
    target: options.OutputOption = None,
) -> None:
    """A PyTorch RNN, LSTM or GRU language model, saved as safetensors, npz or .pt.

    Example: `rnnwa import torch lstm.safetensors --vocab vocab.txt --end '<eos>' -o lstm.yaml`
    """
    from rnnwa.formats.torch import read_torch

    inputs.check_one_pipe(checkpoint=file, vocabulary=vocab)
    _convert(read_torch, file, target, vocab, end, start, activation.value if activation else None)


command = group(
    "Turn another tool's file into a spec.\n\nExample: `rnnwa import att lattice.txt -o lattice.yaml`",
    att,
    torch,
    arpa,
    pautomac,
)
