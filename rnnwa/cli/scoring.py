"""The commands `eval`, `next` and `perplexity`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Annotated, Any, cast

import typer

import rnnwa
from rnnwa import Weight, Weights
from rnnwa.cli import options, output, strings
from rnnwa.cli.progress import streaming, waiting

_PAIRS = 6
"""How many states or symbols a terminal shows at each step."""
_DIGITS = 4
_ROWS = 20
_BAR = 30


def evaluate(
    spec: options.SpecArgument,
    arguments: Annotated[
        list[str] | None,
        strings.argument("The strings to weigh, such as aaab, or 'the cat' where symbols are words."),
    ] = None,
    file: strings.FileOption = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Also give each weight as a fraction or a closed form.")
    ] = False,
    symbolic: Annotated[
        bool, typer.Option("--symbolic", help="Also give each weight as a formula in the spec's parameters.")
    ] = False,
    digits: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Also give proved bounds on each weight, to N digits."),
    ] = None,
    trace: Annotated[
        bool, typer.Option("--trace", help="Show the state and the next-symbol probabilities at each step.")
    ] = False,
    corpus_format: options.CorpusFormatOption = options.CorpusFormat.LINES,
    unknown: options.UnknownOption = None,
    float32: options.Float32Option = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Give the weights of strings.

    The strings are the arguments, or the lines of `--file` or of standard input. Lines are answered as they
    arrive, in constant memory. The empty string is `''` or an empty line.

    Example: `rnnwa eval specs/a-star-b.yaml aaab --exact`
    """
    file = strings.source(spec, arguments, file)
    model = options.load(spec, settings)
    batches = strings.batches(
        model, arguments, file, corpus_format=corpus_format, unknown=unknown, float32=float32
    )
    done = 0
    with streaming("Weighing", file) as progress:
        for batch in batches:
            with progress(done):
                weights, extras = batch.weights(), _extras(batch, exact, symbolic, digits)
            texts = cast(list[str], batch.strings)
            if trace:
                _print_traces(texts, batch.traces(), weights, extras, as_json)
            else:
                _print(texts, weights, extras, as_json, table=not done)
            done += len(batch)


def _extras(batch: rnnwa.StringBatch, exact: bool, symbolic: bool, digits: int | None) -> output.Columns:
    extras: dict[str, list[Any]] = {}
    if exact or symbolic:
        extras["exact"] = list(map(output.cell, batch.exact_weights(symbolic=symbolic)))
    if digits is not None:
        bounds = batch.weight_bounds(digits)
        extras |= {"lower": [lower for lower, _ in bounds], "upper": [upper for _, upper in bounds]}
    return extras


def _print(
    texts: Sequence[str], weights: Weights, extras: output.Columns, as_json: bool, table: bool
) -> None:
    if as_json:
        output.write_lines(output.json_lines(texts, weights, extras))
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
        output.write_lines(output.plain_lines(texts, weights, extras))


def _print_traces(
    texts: list[str],
    traces: "Iterable[list[rnnwa.Step]]",
    weights: Weights,
    extras: output.Columns,
    as_json: bool,
) -> None:
    """Print each string's steps, and then its weight."""
    for number, (text, steps) in enumerate(zip(texts, traces, strict=True)):
        fields = {name: [column[number]] for name, column in extras.items()}
        if as_json:
            fields["trace"] = [[{"step": place, **vars(step)} for place, step in enumerate(steps)]]
        else:
            _print_trace(steps)
        _print([text], Weights.of([weights[number]]), fields, as_json, table=True)


def _print_trace(steps: "Sequence[rnnwa.Step]") -> None:
    """A row for each step: its number, the symbol read, the state without its zeros, and what comes next."""
    rows = []
    for number, step in enumerate(steps):
        state = {name: value for name, value in step.state.items() if value}
        ranked = dict(sorted(step.next.items(), key=lambda pair: pair[1], reverse=True))
        taken = steps[number + 1].symbol if number + 1 < len(steps) else steps[0].symbol
        rows.append((number, step.symbol, _pairs(state), _pairs(ranked, taken)))
    output.print_table(["step", "read", "state", "next"], rows)


def _pairs(values: Mapping[str, Weight], wanted: str | None = None) -> str:
    """All in a pipe. On a terminal only the first few, with the `wanted` one among them."""
    if not output.on_terminal():
        return " ".join(f"{name}={value}" for name, value in values.items()) or "-"
    shown = dict(islice(values.items(), _PAIRS))
    if wanted is not None and wanted in values:
        shown[wanted] = values[wanted]
    more = [f"(+{len(values) - len(shown):,})"] if len(shown) < len(values) else []
    return (
        " ".join(
            [*(f"{output.shown_symbol(name)}={value.text(_DIGITS)}" for name, value in shown.items()), *more]
        )
        or "-"
    )


def next_symbols(
    spec: options.SpecArgument,
    prefix: Annotated[
        str, typer.Argument(metavar="[PREFIX]", help="The string so far. By default it is empty.")
    ] = "",
    top: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="K",
            help=f"List only the K likeliest symbols. A terminal shows {_ROWS} by default.",
        ),
    ] = None,
    unknown: options.SubstituteOption = None,
    float32: options.Float32Option = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Give the probability of each symbol after a prefix.

    `$` stands for the end of the string. In an automaton, a symbol's probability is the total weight of the
    strings that continue with it, divided by that of all strings with the prefix.

    Example: `rnnwa next specs/a-star-b.yaml aa`
    """

    model = options.load(spec, settings)
    with waiting("Predicting"):
        distribution = rnnwa.next_symbols(model, prefix, unknown=unknown, float32=float32)
    table = output.on_terminal() and not as_json
    chosen = dict(list(distribution.items())[: top or (_ROWS if table else None)])
    if as_json:
        output.print_json({"prefix": prefix, "marker": model.end_marker, "next": chosen})
    elif table:
        rows = [
            (output.shown_symbol(symbol), chance, output.bar(float(chance), _BAR))
            for symbol, chance in chosen.items()
        ]
        output.print_table(["next", "probability", ""], rows)
        if not top and len(chosen) < len(distribution):
            output.print_note(f"{len(distribution) - len(chosen):,} more can follow; see --top.", "dim")
    else:
        output.print_table([], chosen.items())


def perplexity(
    spec: options.SpecArgument,
    corpus: options.CorpusArgument,
    corpus_format: options.CorpusFormatOption = options.CorpusFormat.LINES,
    unknown: options.UnknownOption = None,
    float32: options.Float32Option = False,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Measure how well a model predicts a corpus.

    The end of each string counts as a symbol. Weights are taken as they are, and not divided by their sum.
    `--unknown` adds the count of unknown symbols, and the perplexity without them.

    Example: `printf 'ab\\nb\\n' | rnnwa perplexity specs/a-star-b.yaml -`
    """

    options.check_one_pipe(spec=spec, corpus=corpus)
    model = options.load(spec, settings)
    with waiting(f"Weighing {corpus}", corpus):
        result = rnnwa.perplexity(
            model, corpus, corpus_format=corpus_format, unknown=unknown, float32=float32
        )
    facts = {
        "strings": result.strings,
        "symbols": result.symbols,
        "log_weight": output.weight_fields("", result.weight)["log_weight"],
        "perplexity": result.perplexity,
        "bits_per_symbol": result.bits_per_symbol,
    }
    if unknown is not None:
        facts |= {"unknown": result.unknown, "known_perplexity": result.known_perplexity}
    if as_json:
        output.print_json(facts | {"zero_weights": result.impossible})
    else:
        output.print_facts(facts)
    if result.impossible:
        output.print_note(
            f"The perplexity is infinite, as {result.impossible:,} of the strings weigh 0; "
            "`rnnwa eval --file` shows which."
        )
    if result.negative:
        output.print_note(f"{result.negative:,} of the strings weigh less than 0; their signs are ignored.")
