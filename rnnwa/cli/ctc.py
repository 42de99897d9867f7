"""The command `import ctc`."""

from typing import Annotated

import typer

import rnnwa
from rnnwa.cli import options, output


def import_ctc(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Arrays of frames by tokens, in npy, npz or safetensors files."
        ),
    ],
    vocab: Annotated[
        str, typer.Option(metavar="FILE", help="The token of each column: one per line, or as JSON.")
    ],
    blank: Annotated[str, typer.Option(metavar="TOKEN", help="The blank token.")],
    space: Annotated[
        str | None, typer.Option(metavar="TOKEN", help="The token that prints as a space.")
    ] = None,
    target: options.OutputOption = None,
) -> None:
    """Read a CTC model's probabilities or logits.

    Each array is one utterance, and becomes one spec. Several specs are written one after another, each with
    the name of its file or key, and `best-string` answers them in order.

    Example: `rnnwa import ctc *.npy --vocab vocab.json --blank '<pad>' --space '|' | rnnwa best-string`
    """
    output.emit_specs(rnnwa.import_ctc(files, vocab=vocab, blank=blank, space=space), target)
