"""`rnnwa next`"""

from typing import Annotated

import typer

from rnnwa.cli import inputs, options, output
from rnnwa.cli.charts import bar
from rnnwa.cli.progress import waiting
from rnnwa.cli.weights import Float32Option

_ROWS = 20
_BAR = 30


def command(
    spec: options.SpecArgument,
    prefix: Annotated[
        str, typer.Argument(metavar="[PREFIX]", help="The string so far. Left out, it is empty.")
    ] = "",
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="K", help=f"Only the K likeliest. A terminal shows {_ROWS} by default."),
    ] = None,
    unknown: options.SubstituteOption = None,
    float32: Float32Option = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Give the probability of each symbol after a prefix.

    `$` stands for stopping. For an automaton a probability is the share of the prefix's mass that goes on
    with that symbol.

    Example: `rnnwa next specs/a-star-b.yaml aa`
    """
    from rnnwa.algorithms.predict import marker
    from rnnwa.api.everyday import next_symbols
    from rnnwa.api.model import Model

    model = Model(inputs.load(spec, settings))
    with waiting("Predicting"):
        distribution = next_symbols(model, prefix, unknown=unknown, float32=float32)
    table = output.on_terminal() and not as_json
    chosen = dict(list(distribution.items())[: top or (_ROWS if table else None)])
    if as_json:
        output.print_json({"prefix": prefix, "marker": marker(model.core), "next": chosen})
    elif table:
        rows = [
            (output.shown_symbol(symbol), chance, bar(float(chance), _BAR))
            for symbol, chance in chosen.items()
        ]
        output.print_table(["next", "probability", ""], rows)
        if not top and len(chosen) < len(distribution):
            output.print_note(f"{len(distribution) - len(chosen):,} more can follow; see --top.", "dim")
    else:
        output.print_table([], chosen.items())
