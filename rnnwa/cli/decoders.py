"""The `--decoder` option."""

from typing import Annotated

import typer

DecoderOption = Annotated[
    str | None,
    typer.Option(
        "--decoder", metavar="RULE", help="Keep only the likeliest symbols: greedy, top-k:K or nucleus:P."
    ),
]
