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
    prefix: Annotated[str, typer.Option(metavar="STRING", help="Begin every string with this prefix.")] = "",
    match: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX",
            help="Draw only strings whose whole text matches this pattern, in proportion to their weights.",
        ),
    ] = None,
    decoder: options.DecoderOption = None,
    temperature: options.TemperatureOption = None,
    float32: options.Float32Option = False,
    timeout: Annotated[
        float | None,
        options.seconds_option(
            "Stop with an error after this many seconds. By default only --match has a limit: 30 seconds "
            "without a new string."
        ),
    ] = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Draw random strings, one per line.

    An automaton or a grammar draws each string in proportion to its weight. A network draws one symbol at a
    time, and some runs may never end. Those are cut off, and marked `unfinished`.

    Example: `rnnwa sample specs/a-star-b.yaml -n 5 --seed 1`
    """

    model = options.load(spec, settings)
    batches = rnnwa.stream_samples(
        model,
        count,
        seed=seed,
        max_len=max_len,
        prefix=prefix,
        match=match,
        decoder=decoder,
        temperature=temperature,
        float32=float32,
        timeout=timeout,
    )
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
        context = model.context
        limit = (
            f"{max_len:,} (--max-len)"
            if context is None or max_len <= context
            else f"{context:,} (the context)"
        )
        overflow = " or where the state overflowed" if float32 else ""
        output.print_note(
            f"{unfinished:,} of {count:,} runs had not ended when they were cut off, at length "
            f"{limit}{overflow}. `rnnwa consistency` says whether every run ends."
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
