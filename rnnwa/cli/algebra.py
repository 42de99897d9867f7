"""The commands `equiv`, `distance`, `intersect`, `minimize`, `normalize` and `extract`."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import rnnwa
from rnnwa.budget import DEFAULT_SECONDS
from rnnwa.cli import options, output, plots
from rnnwa.cli.progress import working
from rnnwa.errors import InputError, LimitError
from rnnwa.files import file_kind, note_input
from rnnwa.saving import check_replaceable


def equiv(
    first: options.FirstArgument,
    second: options.SecondArgument,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    check: options.CheckOption = False,
    settings: options.PairSetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Prove whether two models give all strings the same weights.

    For two automata the answer is exact, and a no comes with a shortest string whose weights differ. For
    other models the command looks for such a string, and says unknown if it finds none.

    Example: `rnnwa equiv specs/loop.yaml specs/mixture.yaml`
    """

    models = options.load_pair(first, second, settings)
    with working("Comparing", timeout) as budget:
        result = rnnwa.equivalent(*models, timeout=budget)
    if as_json:
        fields = {"equivalent": result.equivalent, "witness": result.witness, "weights": result.weights}
        output.print_json(fields | {"note": result.note or None})
    else:
        facts = {"equivalent": "unknown" if result.equivalent is None else output.cell(result.equivalent)}
        if result.witness is not None and result.weights is not None:
            one, other = map(output.cell, result.weights)
            facts |= {"witness": output.shown(result.witness), "weight in A": one, "weight in B": other}
        output.print_facts(facts)
        if result.note:
            output.print_note(result.note, "dim")
    if check:
        options.exit_with_answer(result.equivalent)


def distance(
    first: options.FirstArgument,
    second: options.SecondArgument,
    timeout: options.TimeoutOption = DEFAULT_SECONDS,
    samples: Annotated[
        int,
        typer.Option(
            min=0, metavar="N", help="The number of strings to draw from A to estimate the KL divergence."
        ),
    ] = rnnwa.DEFAULT_SAMPLES,
    seed: options.SeedOption = 0,
    settings: options.PairSetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Give proved bounds on the distance between two models.

    It bounds the largest difference in the weight of any string, and the total variation, which is half
    the sum of all differences. The bounds tighten until the time is up. The KL divergence is an estimate.

    Example: `rnnwa distance specs/loop.yaml specs/mixture.yaml`
    """

    models = options.load_pair(first, second, settings)
    with working("Measuring", timeout) as budget:
        result = rnnwa.distance(*models, timeout=budget, samples=samples, seed=seed)
    if as_json:
        output.print_json(asdict(result))
        return
    variation = result.total_variation
    output.print_facts(
        {
            "largest difference": output.between(result.lower, result.upper),
            "witness": None if result.witness is None else output.shown(result.witness),
            "total variation": output.between(variation.lower, variation.upper),
            "KL divergence (estimate)": _estimate(result.kl_divergence),
        }
    )
    if result.basis == "floating-point":
        output.print_note(
            "These bounds ignore the rounding errors in a model's floating-point outputs.", "dim"
        )
    if result.witness is not None and (result.upper is None or result.upper.ln() - result.lower.ln() > 0.001):
        output.print_note(
            "The bounds have not met, so another string may differ more than the witness.", "dim"
        )


def _estimate(divergence: "rnnwa.Divergence | None") -> str | None:
    if divergence is None:
        return None
    total = f"{divergence.samples:,} samples"
    if divergence.missed:
        rest = divergence.without_missed
        others = f"; {rest.estimate:.3g} ± {rest.standard_error:.2g} nats on the rest" if rest else ""
        return f"infinite, as B has no positive weight for {divergence.missed:,} of {total}{others}"
    if divergence.unfinished:
        return f"none, as {divergence.unfinished:,} of {total} had not ended at the length limit"
    if divergence.estimate is None:
        return None
    return f"{divergence.estimate:.3g} ± {divergence.standard_error:.2g} nats, from {total}"


def intersect(
    first: options.FirstArgument,
    second: Annotated[str, typer.Argument(metavar="B", help="The automaton to multiply A by.")],
    target: options.OutputOption = None,
    timeout: options.GiveUpOption = None,
    settings: options.PairSetOption = None,
) -> None:
    """Write the product of two automata.

    Each string weighs its weight in A times its weight in B. Symbols are matched by name, and a symbol that
    one automaton lacks weighs 0.

    Example: `rnnwa intersect specs/a-star-b.yaml specs/two-paths.yaml`
    """

    models = options.load_pair(first, second, settings)
    with working("Intersecting", timeout) as budget:
        result = rnnwa.intersect(*models, timeout=budget)
    output.emit_spec(result, target)


def minimize(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    timeout: options.GiveUpOption = None,
    settings: options.SetOption = None,
) -> None:
    """Write the equivalent automaton with the fewest states.

    It gives every string exactly the same weight. Its own weights are rationals, and some may be negative
    even if none of the original's is.

    Example: `rnnwa minimize specs/doubling.yaml`
    """

    model = options.load(spec, settings)
    with working("Minimising", timeout) as budget:
        result = rnnwa.minimize(model, timeout=budget)
    output.emit_spec(result, target)
    signs = " Some weights are negative." if result.signed else ""
    output.print_note(f"States in the minimal automaton: {result.describe()['states']:,}.{signs}", "dim")


def normalize(
    spec: options.PipedSpecArgument = None,
    target: options.OutputOption = None,
    rounded: Annotated[
        bool,
        typer.Option("--round", help="Write decimals of 17 digits or more, in place of exact fractions."),
    ] = False,
    timeout: options.GiveUpOption = None,
    settings: options.SetOption = None,
) -> None:
    """Rescale the weights of an automaton or a grammar to probabilities.

    The weights that leave each state, or those of each nonterminal's rules, then sum to 1. Every
    string's weight is divided by the total weight of all strings, which must be finite.

    Example: `rnnwa normalize specs/loop.yaml --set q=5 | rnnwa consistency`
    """

    model = options.load(spec, settings)
    with working("Normalising", timeout) as budget:
        result = rnnwa.normalize(model, rounded=rounded, timeout=budget)
    output.emit_spec(result, target)
    if result.signed:
        output.print_note("Some weights are negative, so they sum to 1 but are not probabilities.", "dim")


def extract(
    source: Annotated[
        str,
        typer.Argument(metavar="SOURCE", help="A spec or a corpus, or - for standard input."),
    ],
    states: Annotated[
        int | None,
        typer.Option(metavar="N", help="The number of states. By default it is chosen from the data."),
    ] = None,
    target: options.OutputOption = None,
    corpus: Annotated[
        bool | None,
        typer.Option(
            "--corpus/--spec", help="Say whether SOURCE is a corpus or a spec, whatever it looks like."
        ),
    ] = None,
    tokens: options.TokensOption = False,
    corpus_format: options.CorpusFormatOption = options.CorpusFormat.LINES,
    seed: options.SeedOption = 0,
    plot: options.PlotOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Learn an automaton from a model or a corpus.

    It uses the spectral method, and reports the singular values, how well the automaton does on held-out
    strings, the sum of its weights, and any negative weight that it finds. Without `-o` the spec goes to
    standard output, and the report to standard error.

    Example: `rnnwa extract specs/geometric.yaml --set z=1 -o small.yaml`
    """

    piped = output.is_standard_output(target)
    if as_json and piped:
        raise InputError("with --json the report takes standard output, so give the spec a file with -o")
    as_corpus = True if tokens or corpus_format != options.CorpusFormat.LINES else corpus
    origin = source if as_corpus else _read(source, as_corpus is False, settings)
    if settings and not isinstance(origin, rnnwa.Model):
        raise InputError("--set changes a spec's parameters, but this source is read as a corpus")
    if not isinstance(origin, rnnwa.Model):
        note_input(source, "corpus")
    if target:
        check_replaceable(target, file_kind("wfa"))

    with working("Extracting") as budget:
        try:
            model, report = rnnwa.extract(
                origin, states, tokens=tokens, corpus_format=corpus_format, seed=seed, timeout=budget
            )
        except LimitError:
            if budget.spent:  # there is no time limit, so this was Ctrl-C
                raise KeyboardInterrupt from None
            raise
    output.emit_spec(model, target)
    if plot:
        _plot(report, plot)
    if as_json:
        output.print_json(_fields(report))
    elif piped:
        for name, value in _facts(report).items():
            output.print_note(f"{name}: {output.cell(value)}", "dim")
    else:
        output.print_facts(_facts(report))
    if states and report.automaton.size < states:
        output.print_note(f"The source supports only {report.automaton.size} of the {states} states.", "dim")


def _read(source: str, is_spec: bool, settings: list[str] | None) -> rnnwa.Model | list[str]:
    with options.reading(source):
        return (rnnwa.load if is_spec else rnnwa.load_model_or_corpus)(source, options.overrides(settings))


def _fields(report: "rnnwa.Extraction") -> dict[str, Any]:
    return {
        "states": report.automaton.size,
        "learnt_from": report.learnt_from,
        "basis": report.basis,
        "singular_values": report.singular_values,
        "held_out": asdict(report.fidelity) | {"samples": report.fidelity.strings},
        "mass": {"lower": report.mass.lower, "upper": report.mass.upper},
        "negative": report.negative and output.weight_fields(*report.negative),
    }


def _facts(report: "rnnwa.Extraction") -> dict[str, Any]:
    fidelity, size = report.fidelity, report.automaton.size
    values = [f"{value:.2g}" for value in report.singular_values]
    kept = values[:size] if size <= 12 else [*values[:6], "...", *values[size - 4 : size]]
    facts = {
        "states": size,
        "learnt from": "{}, with a basis of {} by {}".format(report.learnt_from, *report.basis),
        "singular values": " ".join([*kept, "|", *values[size : size + 3]]),
        "held-out strings": fidelity.strings,
    }
    if fidelity.perplexity is not None:
        source = f" (the source's is {fidelity.source_perplexity:.5g})" if fidelity.source_perplexity else ""
        error = "" if fidelity.standard_error is None else f" ± {fidelity.standard_error:.2g}"
        facts["perplexity"] = f"{fidelity.perplexity:.5g}{error}{source}"
    elif fidelity.unfinished:
        facts["perplexity"] = f"none, as {fidelity.unfinished:,} runs had not ended at the length limit"
    if fidelity.median_error is not None:
        facts["relative error"] = f"median {fidelity.median_error:.2g}, largest {fidelity.largest_error:.2g}"
    facts["mass"] = output.between(report.mass.lower, report.mass.upper) or report.mass.verdict
    facts["negative weights"] = f"{fidelity.negative} held out" if fidelity.negative else "none found"
    if report.negative:
        string, weight = report.negative
        facts["negative weights"] = (
            f"{fidelity.negative} held out; the lowest found is {weight:.3g}, for {string!r}"
        )
    return facts


def _plot(report: "rnnwa.Extraction", path: Path) -> None:
    with plots.figure(path) as drawing:
        axes = drawing.subplots()
        values = [value or math.nan for value in report.singular_values]
        axes.plot(range(1, len(values) + 1), values, marker="o")
        axes.axvline(report.automaton.size + 0.5, color="grey", linestyle="--", label="states kept")
        axes.set(xlabel="number", ylabel="relative to the largest", title="Singular values")
        plots.use_log_scale(axes)
        axes.locator_params(axis="x", integer=True)
        axes.legend()
