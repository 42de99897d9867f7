"""`rnnwa export`"""

from pathlib import Path
from typing import Annotated

from rnnwa.api import formats
from rnnwa.api.model import Model
from rnnwa.cli import inputs, options, output
from rnnwa.cli.commands.import_ import AttWeights, WeightsOption
from rnnwa.cli.help import group
from rnnwa.errors import InputError


def att(
    spec: options.PipedSpecArgument = None,
    symbols: Annotated[
        Path | None, options.file_option("Also write the symbol table that fstcompile needs.")
    ] = None,
    weights: WeightsOption = AttWeights.NEGLOG,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """An automaton in OpenFst's text format.

    Example: `rnnwa export att specs/two-paths.yaml --symbols symbols.txt -o automaton.txt`
    """
    model = Model(inputs.load(spec, settings))
    formats.export_att(model, target or "-", symbols=symbols, weights=weights.value)


def pautomac(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """An automaton with non-negative weights as a PAutomaC model.

    Example: `rnnwa export pautomac specs/a-star-b.yaml -o model.txt`
    """
    formats.export_pautomac(Model(inputs.load(spec, settings)), target or "-")


def torch(
    spec: options.PipedSpecArgument = None,
    vocab: Annotated[
        Path | None, options.file_option("Also write the tokens, with the end marker last.")
    ] = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """A network as safetensors, for PyTorch modules named embedding, rnn and output.

    Example: `rnnwa export torch specs/geometric.yaml --vocab vocab.txt -o model.safetensors`
    """
    if output.is_standard_output(target) and output.on_terminal():
        raise InputError("a safetensors file is not text; name one with -o FILE")
    formats.export_torch(Model(inputs.load(spec, settings)), target or "-", vocab=vocab)
    if vocab is None:
        output.print_note(
            "note: tokens are in the alphabet's order, with the marker last; --vocab lists them"
        )


def dot(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """A picture for Graphviz, of an automaton or of a network of plain cells.

    Example: `rnnwa export dot specs/two-paths.yaml | dot -Tsvg > two-paths.svg`
    """
    formats.export_dot(Model(inputs.load(spec, settings)), target or "-")


command = group(
    "Turn a spec into another tool's file.\n\nExample: `rnnwa export dot specs/two-paths.yaml`",
    att,
    torch,
    pautomac,
    dot,
)
