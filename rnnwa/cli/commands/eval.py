"""`rnnwa eval`"""

from typing import Annotated, Any

import typer

from rnnwa.cli import options, output
from rnnwa.errors import Location
from rnnwa.evaluate.weights import Scorer
from rnnwa.files import display_name, read_lines

PANEL = "Ask"


def command(
    spec: options.SpecArgument,
    strings: Annotated[list[str] | None, typer.Argument(metavar="[STRING]...", show_default=False)] = None,
    file: Annotated[
        str | None, typer.Option("--file", "-f", metavar="FILE", help="One string a line.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Also give a fraction or a closed form.")] = False,
    symbolic: Annotated[bool, typer.Option("--symbolic", help="The same, in the spec's parameters.")] = False,
    digits: Annotated[
        int | None, typer.Option(metavar="N", help="Also give proved bounds of N digits.")
    ] = None,
    unknown: options.UnknownOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Weigh strings.

    Example: `rnnwa eval specs/a-star-b.yaml aaab --exact`
    """
    model = options.load(spec, settings)
    texts = strings or read_lines(file or "-")
    encoded = model.alphabet.encode(
        texts, unknown, None if strings else Location(display_name(file or "-"), 1)
    )
    weights = Scorer(model).weigh(encoded)
    extras: dict[str, list[Any]] = {}
    if exact or symbolic:
        from rnnwa.evaluate.closed_forms import exact_weights

        extras["exact"] = list(map(output.cell, exact_weights(model, encoded, symbolic)))
    if digits is not None:
        from rnnwa.evaluate.enclosures import weight_bounds

        bounds = weight_bounds(model, encoded, digits)
        extras |= {"lower": [lower for lower, _ in bounds], "upper": [upper for _, upper in bounds]}
    if as_json:
        for number, text in enumerate(texts):
            fields = output.weight_fields(text, weights[number])
            output.print_json(fields | {name: column[number] for name, column in extras.items()})
    else:
        rows = zip(map(output.shown, texts), weights.texts(), *extras.values(), strict=True)
        output.print_table(["string", "weight", *extras], rows)
