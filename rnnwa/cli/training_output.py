"""What `train`, `net fit` and `net predict` print and draw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rnnwa import Answers, Explanation, GradientReport, Training
from rnnwa.cli import output, plots

_SHOWN_ROWS = 8
_SHOWN_OUTPUTS = 4
_NUMBER_WIDTH = 10
_LONGEST_LABEL = 22


def finish(
    training: Training[Any],
    output_names: Sequence[str],
    facts: Mapping[str, Any],
    file: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Save the model, then report. Standard output carries the spec only if it carries nothing else."""
    reports = bool(training.explanation or training.gradients_before)
    spec_on_stdout = not reports and output.is_standard_output(file)
    if file or spec_on_stdout:
        output.emit_spec(training.model, file)
    facts = _summary(training) | dict(facts)
    if as_json:
        output.print_json(facts | _details(training))
    elif spec_on_stdout:
        output.print_note(
            ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in _readable(facts).items())
        )
    else:
        if training.explanation:
            _print_explanation(training.explanation, output_names)
        if training.gradients_before and training.gradients_after:
            _print_gradients(training.gradients_before, training.gradients_after)
        if training.plan.epochs or not reports:
            output.print_facts(_readable(facts))
    for note in training.notes:
        output.print_note(note, "yellow")
    if plot:
        _draw(training, plot)


def print_answers(answers: Answers, with_outputs: bool, as_json: bool) -> None:
    rows = zip(answers.predictions(), answers.outputs.tolist(), strict=True)
    names = answers.spec.output_names
    if as_json:
        for prediction, values in rows:
            output.print_json({"prediction": prediction} | ({"outputs": values} if with_outputs else {}))
    elif not answers.spec.columns.classes:
        output.print_table(names if len(names) > 1 else ["prediction"], (values for _, values in rows))
    elif with_outputs and output.on_terminal():
        title = "outputs" if len(names) <= _SHOWN_OUTPUTS else f"the {_SHOWN_OUTPUTS} largest outputs"
        output.print_table(["prediction", title], ([each, _largest(names, values)] for each, values in rows))
    elif with_outputs:
        output.print_table(["prediction", *names], ([prediction, *values] for prediction, values in rows))
    else:
        output.print_table(["prediction"], ([prediction] for prediction, _ in rows))


def _largest(names: Sequence[str], values: Sequence[float]) -> str:
    pairs = sorted(zip(names, values, strict=True), key=lambda pair: -pair[1])
    return ", ".join(f"{name}: {_short(value)}" for name, value in pairs[:_SHOWN_OUTPUTS])


def _summary(training: Training[Any]) -> dict[str, Any]:
    kept = training.kept
    return {
        "status": training.status,
        "epochs": len(training.history),
        "kept_epoch": kept.number if kept else 0,
        "training_loss": kept and kept.training_loss,
        "validation_loss": kept and kept.validation_loss,
    }


def _readable(facts: Mapping[str, Any]) -> dict[str, str]:
    return {name: _short(value, 5) for name, value in facts.items() if value is not None}


def _short(value: Any, digits: int = 4) -> str:
    return f"{value + 0.0:.{digits}g}" if isinstance(value, float | np.floating) else output.cell(value)


def _details(training: Training[Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return value.tolist() if isinstance(value, np.ndarray) else value

    records = {
        name: getattr(training, name) for name in ("explanation", "gradients_before", "gradients_after")
    }
    details = {name: plain(asdict(record)) for name, record in records.items() if record}
    return {"history": [asdict(epoch) for epoch in training.history]} | details


def _heading(text: str) -> None:
    if output.on_terminal():
        output.console().rule(text, align="left")


def _print_matrix(
    name: str, array: NDArray[Any], row_names: Sequence[str] = (), column_names: Sequence[str] = ()
) -> None:
    """A pipe gets each row as `name, row, numbers`. A terminal gets the corner that fits."""
    matrix = np.atleast_2d(array)
    names = row_names or (
        [f"unit {number}" for number in range(1, len(matrix) + 1)] if array.ndim == 2 else [""]
    )
    if not output.on_terminal():
        output.print_table(
            [], ([name, row, *map(_short, values)] for row, values in zip(names, matrix, strict=True))
        )
        return
    from rich.table import Column, Table

    labels = [output.cell(output.shown_symbol(row)) for row in names[:_SHOWN_ROWS]]
    label_width = min(max(7, *map(len, labels)), _LONGEST_LABEL)
    corner = matrix[:_SHOWN_ROWS, : max(1, (output.console().width - label_width - 2) // (_NUMBER_WIDTH + 1))]
    if corner.shape != matrix.shape:
        name += f" (the first {len(corner)} × {corner.shape[1]} of {len(matrix)} × {matrix.shape[1]})"
    numbers = [Column(justify="right", width=_NUMBER_WIDTH, no_wrap=True) for _ in corner[0]]
    table = Table.grid(Column(), Column(width=label_width, no_wrap=True), *numbers, padding=(0, 1))
    if column_names:
        heads = [output.cell(output.shown_symbol(column)) for column in column_names[: len(numbers)]]
        table.add_row(" ", "", *heads, style="dim")
    for label, values in zip(labels, corner, strict=True):
        table.add_row(
            " ", label if len(label) <= label_width else f"…{label[1 - label_width :]}", *map(_short, values)
        )
    output.console().print(name, style="bold")
    output.console().print(table)


def _print_explanation(step: Explanation, outputs: Sequence[str]) -> None:
    by_output = {"logits", "probabilities", "targets", "prediction bias"}  # these have a column for each
    if "prediction" in step.weights and "embedding" not in step.weights:
        by_output.add("layer 1 input")

    def show(title: str, name: str, array: NDArray[Any], rows: Sequence[str] = ()) -> None:
        rows = outputs if name in ("embedding", "prediction") else rows
        _print_matrix(title.format(name), array, rows, outputs if name in by_output else ())

    _heading(f"Forward pass: a batch of {step.examples}")
    output.print_facts({"outputs": " ".join(map(output.shown_symbol, outputs[:100]))})
    for name, values in step.values.items():
        show("{}", name, values, step.rows)
    output.print_facts({"loss": _short(step.loss, 7)})
    _heading("Backward pass: the gradient of the mean loss")
    for name, gradient in step.value_gradients.items():
        show("gradient of {}", name, gradient, step.rows)
    for name, gradient in step.gradients.items():
        show("gradient of {}", name, gradient)
    _heading("Update")
    facts = {"optimizer": step.optimizer, "learning rate": step.learning_rate}
    output.print_facts(facts | ({"clipped by": _short(step.clipped_by)} if step.clipped_by < 1 else {}))
    for name, weights in step.weights.items():
        show("{} before", name, weights)
        show("{} after", name, step.weights_after[name])
    output.print_facts({"loss after the update": _short(step.loss_after, 7)})


def _print_gradients(before: GradientReport, after: GradientReport) -> None:
    def compare(title: str, first: Mapping[str, Any], second: Mapping[str, Any]) -> None:
        if first:
            rows = [[name, _short(first[name], 3), _short(second[name], 3)] for name in first]
            output.print_table([title, "untrained", "trained"], rows)
            if output.on_terminal():
                print()

    def by_time(report: GradientReport) -> dict[str, float]:
        last = len(report.by_time_step) - 1
        steps = [step for step in (*range(6), 10, 20, 50, 100, 200, 500) if step < last] + [last] * (
            last >= 0
        )
        return {f"steps back: {step}": report.by_time_step[step] for step in steps}

    def dead(report: GradientReport) -> dict[str, int]:
        return {f"dead in {name}": count for name, count in report.dead_relus.items()}

    compare("gradient norm by layer", before.by_layer, after.by_layer)
    compare("gradient norm of a string's last loss", by_time(before), by_time(after))
    compare("ReLUs that are always 0", dead(before), dead(after))


def _draw(training: Training[Any], path: Path) -> None:
    before, after = training.gradients_before, training.gradients_after
    with plots.figure(path, (11, 4.5) if before else (7, 4.5)) as drawing:
        _draw_losses(drawing.add_subplot(1, 2 if before else 1, 1), training)
        if before and after:
            _draw_gradients(drawing.add_subplot(1, 2, 2), {"untrained": before, "trained": after})


def _draw_losses(axes: Any, training: Training[Any]) -> None:
    history = training.history
    numbers, marker = [epoch.number for epoch in history], "o" if len(history) <= 30 else ""
    axes.plot(numbers, [epoch.training_loss for epoch in history], marker=marker, label="training")
    if training.plan.held_out_examples:
        axes.plot(numbers, [epoch.validation_loss for epoch in history], marker=marker, label="held out")
    if training.kept:
        axes.axvline(training.kept.number, color="grey", linestyle=":", label="the model that was kept")
    axes.set(xlabel="epoch", ylabel="mean loss", title="Loss")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.legend()


def _draw_gradients(axes: Any, reports: Mapping[str, GradientReport]) -> None:
    for name, report in reports.items():
        sizes = report.by_time_step or list(report.by_layer.values())
        places = np.arange(len(sizes)) + (not report.by_time_step)
        axes.plot(places, [size or math.nan for size in sizes], marker=".", label=name)
        axes.set(xlabel="steps before the last symbol" if report.by_time_step else "layer")
    if any(np.isfinite(line.get_ydata()).any() for line in axes.lines):
        plots.use_log_scale(axes)
    axes.set(ylabel="norm", title="Gradient")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.legend()
