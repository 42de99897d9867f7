"""`rnnwa eval`"""

import sys
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer

from rnnwa.algorithms.score import Scorer
from rnnwa.alphabet import UNKNOWN, Alphabet, Strings
from rnnwa.cli import inputs, options, output
from rnnwa.cli.progress import streaming
from rnnwa.cli.weights import Columns, Float32Option, json_lines, plain_lines, write_lines
from rnnwa.errors import InputError
from rnnwa.formats.corpus import CorpusFormat, stream_corpus
from rnnwa.model import LanguageModel
from rnnwa.numeric.weights import Weights


def command(
    spec: options.SpecArgument,
    strings: Annotated[
        list[str] | None,
        typer.Argument(metavar="[STRING]...", help="Such as aaab, or 'the cat' where symbols are words."),
    ] = None,
    file: Annotated[
        str | None, typer.Option("--file", "-f", metavar="FILE", help="Weigh the lines of this file.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Also give a fraction or a closed form.")] = False,
    symbolic: Annotated[
        bool, typer.Option("--symbolic", help="Also give a formula in the spec's parameters.")
    ] = False,
    digits: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Also give proved bounds of N digits.")
    ] = None,
    trace: Annotated[
        bool, typer.Option("--trace", help="Show the state and what may come next at each step.")
    ] = False,
    corpus_format: options.CorpusFormatOption = CorpusFormat.LINES,
    unknown: options.UnknownOption = None,
    float32: Float32Option = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Give the weights of strings.

    They are the arguments, or the lines of `--file` or of standard input. Lines are answered as they arrive,
    in constant memory. The empty string is `''` or an empty line.

    Example: `rnnwa eval specs/a-star-b.yaml aaab --exact`
    """
    file = file or (None if strings else "-")
    if spec == file == "-":
        raise InputError("the spec comes from standard input, so give the strings as arguments or by --file")
    model = inputs.load(spec, settings)
    scorer = Scorer(model, float32)
    if file == "-" and sys.stdin.isatty():
        output.print_note("Type one string a line, and Ctrl-D to end.", "dim")
    done = 0
    with streaming("Weighing", file) as batch:
        for texts, encoded in _batches(model.alphabet, strings, file, corpus_format, unknown):
            with batch(done):
                weights, extras = scorer.weigh(encoded), _extras(model, encoded, exact, symbolic, digits)
            if trace:
                _print_traces(model, texts, encoded, weights, extras, as_json, float32)
            else:
                _print(texts, weights, extras, as_json, table=not done)
            done += len(texts)


def _batches(
    alphabet: Alphabet, arguments: list[str] | None, file: str | None, corpus_format: str, unknown: str | None
) -> Iterator[tuple[list[str], Strings]]:
    if arguments:
        yield arguments, alphabet.encode(arguments, unknown)
    for part in stream_corpus(file, corpus_format) if file else ():
        yield part.texts, part.encode(alphabet, unknown)


def _extras(
    model: LanguageModel, strings: Strings, exact: bool, symbolic: bool, digits: int | None
) -> Columns:
    extras: dict[str, list[Any]] = {}
    if exact or symbolic:
        from rnnwa.algorithms.closed_forms import exact_weights

        extras["exact"] = list(map(output.cell, exact_weights(model, strings, symbolic)))
    if digits is not None:
        from rnnwa.algorithms.enclosures import weight_bounds

        bounds = weight_bounds(model, strings, digits)
        extras |= {"lower": [lower for lower, _ in bounds], "upper": [upper for _, upper in bounds]}
    return extras


def _print(texts: Sequence[str], weights: Weights, extras: Columns, as_json: bool, table: bool) -> None:
    if as_json:
        write_lines(json_lines(texts, weights, extras))
    elif table and output.on_terminal():
        columns = ["string", "weight", *extras]
        rows = list(zip(map(output.shown, texts), weights.texts(), *extras.values(), strict=True))
        if "lower" in extras:  # bounds are long, and best compared one above the other
            for row in rows:
                output.print_facts(dict(zip(columns, row, strict=True)))
                print()
        else:
            output.print_table(columns, rows)
    else:
        write_lines(plain_lines(texts, weights, extras))


def _print_traces(
    model: LanguageModel,
    texts: list[str],
    strings: Strings,
    weights: Weights,
    extras: Columns,
    as_json: bool,
    float32: bool,
) -> None:
    """Each string's steps and then its weight. A trace ends before a symbol that `--unknown zero` let in."""
    from rnnwa.algorithms.traces import trace
    from rnnwa.cli.traces import print_trace, trace_fields

    for number, text in enumerate(texts):
        known = [*strings[number], UNKNOWN].index(UNKNOWN)
        steps = trace(model, strings.symbols[strings.offsets[number] :][:known], float32)
        fields = {name: [column[number]] for name, column in extras.items()}
        if as_json:
            fields["trace"] = [trace_fields(steps)]
        else:
            print_trace(steps)
        _print([text], Weights.of([weights[number]]), fields, as_json, table=True)
