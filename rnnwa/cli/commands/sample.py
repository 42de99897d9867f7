"""`rnnwa sample`"""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import typer

from rnnwa.algorithms.runs import Samples
from rnnwa.algorithms.score import Scorer
from rnnwa.cli import inputs, options, output
from rnnwa.cli.progress import streaming
from rnnwa.cli.weights import Columns, Float32Option, json_lines, write_lines

_SHOWN = 200
"""Characters of an unfinished run that a terminal shows."""


def command(
    spec: options.PipedSpecArgument = None,
    count: Annotated[int, typer.Option("--count", "-n", min=0, metavar="N", help="How many strings.")] = 10,
    seed: options.FreshSeedOption = None,
    max_len: Annotated[
        int, typer.Option(min=0, metavar="N", help="Cut off a run that goes past this length, and mark it.")
    ] = 10_000,
    decoder: options.DecoderOption = None,
    float32: Float32Option = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Draw random strings, one a line.

    An automaton gives each string its share of the total mass. A network is run as it stands, so if it
    leaks, some runs never end. Those are cut off, and marked `unfinished`.

    Example: `rnnwa sample specs/a-star-b.yaml -n 5 --seed 1`
    """
    from rnnwa.algorithms.decoders import Decoder
    from rnnwa.algorithms.sample import sample_batches

    rule = None if decoder is None else Decoder.parse(decoder)
    model = inputs.load(spec, settings)
    batches = sample_batches(model, count, np.random.default_rng(seed), max_len, rule, float32=float32)
    scorer, done, unfinished = Scorer(model, float32), 0, 0
    with streaming("Sampling") as batch:
        while True:
            with batch(done):
                samples = next(batches, None)
            if samples is None:
                break
            texts = samples.texts(model.alphabet)
            done, unfinished = done + len(texts), unfinished + int((~samples.finished).sum())
            write_lines(_json(texts, samples, scorer) if as_json else map(_line, texts, samples.finished))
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


def _json(texts: list[str], samples: Samples, scorer: Scorer) -> Iterator[str]:
    """A run that was cut off has no weight."""
    ended = np.flatnonzero(samples.finished)
    weights = scorer.weigh(samples.strings.take(ended))
    symbols = samples.symbols(scorer.model.alphabet)
    extras: Columns = {"finished": [True] * len(ended), "symbols": [symbols[number] for number in ended]}
    lines = json_lines([texts[number] for number in ended], weights, extras)
    for text, finished, names in zip(texts, samples.finished, symbols, strict=True):
        cut = {"string": text, "weight": None, "log_weight": None, "finished": False, "symbols": names}
        yield next(lines) if finished else output.to_json(cut)
