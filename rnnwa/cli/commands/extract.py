"""`rnnwa extract`"""

import math
import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rnnwa.api.loading import model_of
from rnnwa.api.model import Model
from rnnwa.budget import Budget
from rnnwa.cli import inputs, options, output, plots
from rnnwa.cli.progress import run_within
from rnnwa.errors import InputError, Location
from rnnwa.files import display_name, note_input, read_lines
from rnnwa.formats.corpus import CorpusFormat
from rnnwa.saving import check_replaceable
from rnnwa.spec.kinds import file_kind
from rnnwa.spec.reading import parse_spec

if TYPE_CHECKING:
    from rnnwa.automata.extraction import Extraction


_SPEC_SUFFIXES = (".yaml", ".yml", ".json")
_KIND = re.compile(r"""^kind: |["']kind["'] *:|\{kind: """, re.MULTILINE)


def command(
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
        typer.Option("--corpus/--spec", help="Say what SOURCE is, whatever it looks like."),
    ] = None,
    tokens: options.TokensOption = False,
    corpus_format: options.CorpusFormatOption = CorpusFormat.LINES,
    seed: options.SeedOption = 0,
    plot: options.PlotOption = None,
    settings: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Learn an automaton from a model or a corpus.

    It uses the spectral method, and reports the singular values, how well the automaton does on held-out
    strings, its total mass, and any negative weight that it finds. Without `-o` the spec goes to standard
    output, and the report to standard error.

    Example: `rnnwa extract specs/geometric.yaml --set z=1 -o small.yaml`
    """
    from rnnwa.api.algebra import extract

    piped = output.is_standard_output(target)
    if as_json and piped:
        raise InputError("with --json the report takes standard output, so give the spec a file with -o")
    as_corpus = True if tokens or corpus_format != CorpusFormat.LINES else corpus
    origin = source if as_corpus else _read(source, as_corpus is False, settings)
    if settings and not isinstance(origin, Model):
        raise InputError("--set changes a spec's parameters, but this source is read as a corpus")
    if not isinstance(origin, Model):
        note_input(source, "corpus")
    if target:
        check_replaceable(target, file_kind("wfa"))

    def learn(budget: Budget) -> "Extraction":
        return extract(
            origin, states, tokens=tokens, corpus_format=corpus_format, seed=seed, budget=budget
        ).report

    report = run_within("Extracting", None, learn, KeyboardInterrupt())
    output.emit_spec(report.automaton.spec, target)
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


def _read(source: str, surely_spec: bool, settings: list[str] | None) -> Model | list[str]:
    """A spec, if the file is named like one or has a spec's `kind`; and otherwise the lines of a corpus."""
    with inputs.reading(source) as path:
        lines = read_lines(path)
    text = "\n".join(lines)
    if not (surely_spec or source.lower().endswith(_SPEC_SUFFIXES) or _KIND.search(text)):
        return lines
    name = display_name(source)
    spec = parse_spec(text + "\n", inputs.overrides(settings), name, Path(source).resolve().parent)
    return Model(model_of(spec, Location(name)))


def _fields(report: "Extraction") -> dict[str, Any]:
    return {
        "states": report.automaton.size,
        "learnt_from": report.learnt_from,
        "basis": report.basis,
        "singular_values": report.singular_values,
        "held_out": asdict(report.fidelity) | {"samples": report.fidelity.strings},
        "mass": {"lower": report.mass.lower, "upper": report.mass.upper},
        "negative": report.negative and output.weight_fields(*report.negative),
    }


def _facts(report: "Extraction") -> dict[str, Any]:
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


def _plot(report: "Extraction", path: Path) -> None:
    with plots.figure(path) as figure:
        axes = figure.subplots()
        values = [value or math.nan for value in report.singular_values]
        axes.plot(range(1, len(values) + 1), values, marker="o")
        axes.axvline(report.automaton.size + 0.5, color="grey", linestyle="--", label="states kept")
        axes.set(xlabel="number", ylabel="relative to the largest", title="Singular values")
        plots.use_log_scale(axes)
        axes.locator_params(axis="x", integer=True)
        axes.legend()
