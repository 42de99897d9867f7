"""The command `sample`."""

from collections.abc import Iterator
from typing import Annotated

import typer

import rnnwa
from rnnwa.cli import options, output
from rnnwa.cli.progress import streaming

_SHOWN = 200
"""Characters of an unfinished run that a terminal shows."""


def sample(
    spec: options.PipedSpecArgument = None,
    count: Annotated[
        int, typer.Option("--count", "-n", min=0, metavar="N", help="The number of strings to draw.")
    ] = 10,
    seed: options.FreshSeedOption = None,
    max_len: Annotated[
        int,
        typer.Option(
            min=0, metavar="N", help="Cut off a run that goes past this length, and mark it as unfinished."
        ),
    ] = 10_000,
    decoder: options.DecoderOption = None,
    float32: options.Float32Option = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Draw random strings, one a line.

    An automaton gives each string its share of the total mass. A network is run as it stands, so if it
    leaks, some runs never end. Those are cut off, and marked `unfinished`.

    Example: `rnnwa sample specs/a-star-b.yaml -n 5 --seed 1`
    """

    model = options.load(spec, settings)
    batches = rnnwa.stream_samples(model, count, seed=seed, max_len=max_len, decoder=decoder, float32=float32)
    done = unfinished = 0
    with streaming("Sampling") as progress:
        while True:
            with progress(done):
                batch = next(batches, None)
            if batch is None:
                break
            done, unfinished = done + len(batch), unfinished + batch.finished.count(False)
            output.write_lines(_json(batch) if as_json else map(_line, batch.strings, batch.finished))
    if unfinished:
        overflow = " or where the state overflowed" if float32 else ""
        output.print_note(
            f"{unfinished:,} of {count:,} runs had not ended when they were cut off, at length {max_len:,} "
            f"(--max-len){overflow}. `rnnwa consistency` says whether every run ends."
        )


def _line(text: str, finished: bool) -> str:
    if finished:
        return output.escaped(output.shown(text))
    if output.on_terminal() and len(text) > _SHOWN:
        text = text[:_SHOWN] + "…"
    return f"{output.escaped(text)}\tunfinished"


def _json(batch: rnnwa.SampleBatch) -> Iterator[str]:
    """A run that was cut off has no weight."""
    ended = [number for number, finished in enumerate(batch.finished) if finished]
    texts, symbols, weights = batch.strings, batch.symbols(), batch.weights()
    extras: output.Columns = {
        "finished": [True] * len(ended),
        "symbols": [symbols[number] for number in ended],
    }
    lines = output.json_lines([texts[number] for number in ended], weights, extras)
    for text, finished, names in zip(texts, batch.finished, symbols, strict=True):
        cut = {"string": text, "weight": None, "log_weight": None, "finished": False, "symbols": names}
        yield next(lines) if finished else output.to_json(cut)
