"""`rnnwa next`"""

from itertools import islice
from typing import Annotated

import typer

from rnnwa.cli import options, output
from rnnwa.cli.charts import bar
from rnnwa.cli.remarks import printing_remarks

PANEL = "Use a language model"
_ROWS = 20
_BAR = 30


def command(
    spec: options.SpecArgument,
    prefix: Annotated[str, typer.Argument(metavar="[PREFIX]", show_default=False)] = "",
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Only the N likeliest. A terminal shows {_ROWS} by default."),
    ] = None,
    unknown: options.UnknownOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Give the probability of each symbol after a prefix, and of stopping, which is `$`.

    For an automaton it is the share of the prefix's mass that goes on with that symbol.

    Example: `rnnwa next specs/a-star-b.yaml aa`
    """
    from rnnwa.api.everyday import next_symbols
    from rnnwa.api.model import Model
    from rnnwa.mass.predictors import marker

    model = Model(options.load(spec, settings))
    with printing_remarks():
        distribution = next_symbols(model, prefix, unknown=unknown)
    table = output.on_terminal() and not as_json
    chosen = dict(islice(distribution.items(), top or (_ROWS if table else None)))
    if as_json:
        output.print_json({"prefix": prefix, "marker": marker(model.core), "next": chosen})
    elif table:
        rows = [
            (repr(symbol) if symbol.isspace() else symbol, chance, bar(float(chance), _BAR))
            for symbol, chance in chosen.items()
        ]
        output.print_table(["next", "probability", ""], rows)
        if not top and len(chosen) < len(distribution):
            output.print_note(f"{len(distribution) - len(chosen):,} more can follow; see --top.", "dim")
    else:
        output.print_table([], chosen.items())
