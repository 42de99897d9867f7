"""The subcommands of `import` that read automata, and what all of its subcommands share."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import rnnwa
from rnnwa.cli import options, output
from rnnwa.cli.progress import waiting

FileArgument = Annotated[
    str,
    typer.Argument(metavar="FILE", help="The file to read, or - for standard input. It may be compressed."),
]


class Side(StrEnum):
    INPUT = "input"
    OUTPUT = "output"


class LabelForm(StrEnum):
    NAMES = "names"
    NUMBERS = "numbers"


class AttWeights(StrEnum):
    NEGLOG = "neglog"
    REAL = "real"


SymbolsOption = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="The symbol table, with a name and its number on each line."),
]
ProjectOption = Annotated[
    Side | None,
    typer.Option(metavar="input|output", help="Keep the input labels or the output labels of a transducer."),
]
WeightsOption = Annotated[
    AttWeights,
    typer.Option(
        "--weights",
        metavar="SCALE",
        help="Use `neglog` if a number in the file is a cost, -ln w, and `real` if it is w.",
    ),
]


def convert(read: Callable[..., rnnwa.Model], file: str, target: Path | None, **keywords: object) -> None:
    """Read a file with a function of the API, and write the model's spec."""
    with waiting(f"Reading {file}", file):
        model = read(file, **keywords)
    output.emit_spec(model, target)


def import_att(
    file: FileArgument,
    symbols: SymbolsOption = None,
    acceptor: Annotated[
        bool | None,
        typer.Option("--acceptor/--transducer", help="Say whether an arc has one label or two."),
    ] = None,
    project: ProjectOption = None,
    epsilon: Annotated[str | None, typer.Option(metavar="LABEL", help="The label of epsilon arcs.")] = None,
    failure: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The label of back-off arcs in an n-gram model.")
    ] = None,
    labels: Annotated[
        LabelForm | None,
        typer.Option(
            metavar="names|numbers", help="Say whether labels are the table's names or its numbers."
        ),
    ] = None,
    weights: WeightsOption = AttWeights.NEGLOG,
    target: options.OutputOption = None,
) -> None:
    """Read an automaton in OpenFst's or AT&T's text format.

    Example: `fstprint lm.fst | rnnwa import att - --failure '<epsilon>' -o lm.yaml`
    """

    options.check_one_pipe(automaton=file, table=symbols)
    convert(
        rnnwa.import_att,
        file,
        target,
        symbols=symbols,
        acceptor=acceptor,
        project=project and project.value,
        epsilon=epsilon,
        failure=failure,
        weights=weights.value,
        labels=labels and labels.value,
    )


def import_hfst(
    file: FileArgument, project: ProjectOption = None, target: options.OutputOption = None
) -> None:
    """Read an automaton in the text format of HFST or foma.

    Example: `hfst-fst2txt words.hfst | rnnwa import hfst - --project input -o words.yaml`
    """

    convert(rnnwa.import_hfst, file, target, project=project and project.value)


def import_k2(
    file: FileArgument,
    symbols: SymbolsOption = None,
    project: ProjectOption = None,
    target: options.OutputOption = None,
) -> None:
    """Read an automaton in k2's text format, whose scores are log weights.

    Example: `rnnwa import k2 lattice.txt --symbols words.txt -o lattice.yaml`
    """

    options.check_one_pipe(automaton=file, table=symbols)
    convert(rnnwa.import_k2, file, target, symbols=symbols, project=project and project.value)


def import_kaldi(
    archive: Annotated[
        str,
        typer.Argument(
            metavar="ARCHIVE", help="The text archive, or - for standard input. It may be compressed."
        ),
    ],
    symbols: SymbolsOption = None,
    acoustic_scale: Annotated[
        str, typer.Option(metavar="X", help="An arc costs its graph cost plus X times its acoustic cost.")
    ] = "1",
    target: options.OutputOption = None,
) -> None:
    """Read a Kaldi archive of lattices.

    Each lattice becomes one spec, which is named by its key. The specs are written one after another, and
    `best-string` answers them in order.

    Example: `rnnwa import kaldi lat.ark --symbols words.txt --acoustic-scale 0.1 | rnnwa best-string`
    """

    options.check_one_pipe(archive=archive, table=symbols)
    output.emit_specs(rnnwa.import_kaldi(archive, symbols=symbols, acoustic_scale=acoustic_scale), target)


def import_arpa(file: FileArgument, target: options.OutputOption = None) -> None:
    """Read a back-off n-gram model from SRILM, KenLM, IRSTLM or OpenGrm.

    Example: `rnnwa import arpa lm.arpa.gz -o lm.yaml`
    """

    convert(rnnwa.import_arpa, file, target)


def import_pautomac(file: FileArgument, target: options.OutputOption = None) -> None:
    """Read a probabilistic automaton from the PAutomaC competition.

    Example: `rnnwa import pautomac 1.pautomac_model.txt -o model.yaml`
    """

    convert(rnnwa.import_pautomac, file, target)
