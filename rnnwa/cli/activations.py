"""The command `net activations`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import rnnwa
from rnnwa.cli import options, output, plots

_POINTS = (-4.0, -1.0, 0.0, 1.0, 4.0)
_DRAWN = np.linspace(-5, 5, 1001)
_JUMP = 0.5
"""A curve is broken where it moves by more than this between two neighbouring points."""


def activations(
    at: Annotated[
        list[float] | None,
        typer.Option(
            metavar="X", help="Evaluate at this input. It may be repeated. Default: -4, -1, 0, 1, 4."
        ),
    ] = None,
    plot: options.PlotOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Show the activation functions and their slopes.

    Backpropagation multiplies a gradient by one slope in every layer. Gradients therefore vanish through
    sigmoid units, whose slope is at most 1/4, but not through ReLUs that are active.

    Example: `rnnwa net activations --plot activations.png`
    """
    points = at or _POINTS
    curves = rnnwa.activations(points)
    if as_json:
        for name, curve in curves.items():
            fields = {"at": points, "values": curve.values.tolist(), "slopes": curve.slopes.tolist()}
            output.print_json({"activation": name} | fields)
    else:
        rows = [
            [name, *map(_short, numbers)]
            for name, curve in curves.items()
            for numbers in zip(points, curve.values, curve.slopes, strict=True)
        ]
        output.print_table(["activation", "input", "value", "slope"], rows)
    if plot:
        _draw(plot)


def _short(number: float) -> str:
    return f"{number + 0.0:.6g}"


def _draw(path: Path) -> None:
    curves = rnnwa.activations(_DRAWN)
    with plots.figure(path, (10.0, 6.0)) as drawing:
        panels = drawing.subplots(2, (len(curves) + 1) // 2, sharex=True, sharey=True).ravel()
        for axes, (name, curve) in zip(panels, curves.items(), strict=False):
            axes.axhline(0, color="lightgrey")
            axes.axvline(0, color="lightgrey")
            for heights, style, label in [
                (curve.values, "-", "value f(x)"),
                (curve.slopes, "--", "slope f'(x)"),
            ]:
                jumps = np.abs(np.diff(heights, prepend=heights[0])) > _JUMP
                axes.plot(_DRAWN, np.where(jumps, np.nan, heights), style, linewidth=2, label=label)
            axes.set(title=f"{name}: largest slope {curve.slopes.max():g}", ylim=(-1.25, 2))
        drawing.supxlabel("input x")
        drawing.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
