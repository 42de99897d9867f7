"""The subcommands of `export` that write automata and pictures."""

from pathlib import Path
from typing import Annotated

import rnnwa
from rnnwa.cli import options
from rnnwa.cli.imports import AttWeights, WeightsOption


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


def export_hfst(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """Write an automaton in the text format of HFST and foma.

    Example: `rnnwa export hfst specs/two-paths.yaml -o automaton.att`
    """
    rnnwa.export_hfst(options.load(spec, settings), target or "-")


def export_pautomac(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """Write an automaton with non-negative weights as a PAutomaC model.

    Example: `rnnwa export pautomac specs/a-star-b.yaml -o model.txt`
    """
    rnnwa.export_pautomac(options.load(spec, settings), target or "-")


def export_dot(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    settings: options.SetOption = None,
) -> None:
    """Write a Graphviz picture of an automaton or of a network of plain cells.

    Example: `rnnwa export dot specs/two-paths.yaml | dot -Tsvg > two-paths.svg`
    """
    rnnwa.export_dot(options.load(spec, settings), target or "-")
