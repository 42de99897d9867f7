"""The option of every command that reads a corpus."""

from typing import Annotated

import typer

from rnnwa.formats.corpus import CorpusFormat

CorpusFormatOption = Annotated[
    CorpusFormat,
    typer.Option("--corpus-format", help="One string a line, or a PAutomaC or SPiCe sample."),
]
