"""`rnnwa export`"""

from pathlib import Path
from typing import Annotated

import typer

from rnnwa.api import formats
from rnnwa.api.model import Model
from rnnwa.cli import options, output
from rnnwa.cli.commands.import_ import AttWeights, WeightsOption
from rnnwa.cli.remarks import printing_remarks
from rnnwa.errors import InputError

PANEL = "Convert"

command = typer.Typer(
    help="Turn a spec into another tool's file.\n\nExample: `rnnwa export dot specs/two-paths.yaml`",
    no_args_is_help=True,
)


@command.command()
def att(
    spec: options.PipedSpecArgument = None,
    symbols: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Also write the symbol table that fstcompile needs.")
    ] = None,
    weights: WeightsOption = AttWeights.NEGLOG,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """An automaton in OpenFst's text format.

    Example: `rnnwa export att specs/two-paths.yaml --symbols symbols.txt -o automaton.txt`
    """
    model = Model(options.load(spec, settings))
    formats.export_att(model, target or "-", symbols=symbols, weights=weights.value)


@command.command()
def pautomac(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """An automaton with non-negative weights as a PAutomaC model.

    Example: `rnnwa export pautomac specs/a-star-b.yaml -o model.txt`
    """
    with printing_remarks():
        formats.export_pautomac(Model(options.load(spec, settings)), target or "-")


@command.command()
def torch(
    spec: options.PipedSpecArgument = None,
    vocab: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the tokens, with the end marker last.")
    ] = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """A network as safetensors, for PyTorch modules named embedding, rnn and output.

    Example: `rnnwa export torch specs/geometric.yaml --vocab vocab.txt -o model.safetensors`
    """
    if target is None and output.on_terminal():
        raise InputError("a safetensors file is not text; name one with -o FILE")
    formats.export_torch(Model(options.load(spec, settings)), target or "-", vocab=vocab)
    if vocab is None:
        output.print_note(
            "note: tokens are in the alphabet's order, with the marker last; --vocab lists them"
        )


@command.command()
def dot(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """A picture for Graphviz, of an automaton or of a network of plain cells.

    Example: `rnnwa export dot specs/two-paths.yaml | dot -Tsvg > two-paths.svg`
    """
    formats.export_dot(Model(options.load(spec, settings)), target or "-")
