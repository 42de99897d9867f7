"""Perceptrons and feed-forward networks on tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from rnnwa.api.boundary import Timeout, budget_of
from rnnwa.api.training import descent_of
from rnnwa.errors import InputError, Location, naming_options
from rnnwa.files import PathLike, display_name
from rnnwa.formats.tables import read_table
from rnnwa.spec.feedforward import FeedForwardSpec
from rnnwa.spec.reading import Overrides, read_spec
from rnnwa.spec.records import Activation
from rnnwa.spec.writing import write_spec
from rnnwa.training.activations import ActivationCurve, activation_curve
from rnnwa.training.answers import Answers, Prediction, Score
from rnnwa.training.columns import choose_columns, read_examples
from rnnwa.training.descent import given, refuse_with_start
from rnnwa.training.feedforward import parameters_of, with_parameters
from rnnwa.training.objective import Parameters
from rnnwa.training.pretraining import pretrained
from rnnwa.training.run import Training, run_training
from rnnwa.training.tabular import FeedForwardShape, fresh_network, objective_for, remarks, suit_descent


@dataclass(frozen=True, repr=False)
class FeedForward:
    """A perceptron or a feed-forward network. `header` and `decimal` settle a table that is ambiguous."""

    spec: FeedForwardSpec

    def __repr__(self) -> str:
        widths = [self.spec.columns.features, *(len(layer.bias) for layer in self.spec.layers)]
        return f"<rnnwa.FeedForward {'-'.join(map(str, widths))}>"

    def answers(self, data: PathLike, *, header: bool | None = None, decimal: str | None = None) -> Answers:
        """The outputs for each row of a table, which need not have the targets."""
        table = read_table(data, header, decimal)
        return Answers.of(self.spec, read_examples(table, self.spec.columns, with_targets=False))

    def predict(
        self, data: PathLike, *, header: bool | None = None, decimal: str | None = None
    ) -> list[Prediction]:
        """A class, a number or a list of numbers for each row of a table."""
        return self.answers(data, header=header, decimal=decimal).predictions()

    def score(self, data: PathLike, *, header: bool | None = None, decimal: str | None = None) -> Score:
        """How near the outputs are to a table's targets."""
        examples = read_examples(read_table(data, header, decimal), self.spec.columns)
        return Answers.of(self.spec, examples).score(examples.targets)

    def save(self, path: PathLike) -> None:
        write_spec(self.spec, path)


def load_network(path: PathLike, parameters: Overrides | None = None) -> FeedForward:
    """Read a spec of `kind: network`."""
    spec = read_spec(path, parameters)
    if not isinstance(spec, FeedForwardSpec):
        message = (
            f"this spec is `kind: {spec.kind}`, and `kind: network` is needed; `rnnwa net fit` makes one"
        )
        raise InputError(message, Location(display_name(path)))
    return FeedForward(spec)


def fit(
    data: PathLike,
    *,
    target: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    task: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    hidden: int | Sequence[int] | None = None,
    activation: str | None = None,
    outputs: str | None = None,
    scaling: str | None = None,
    loss: str | None = None,
    perceptron: bool = False,
    pretrain: int = 0,
    start: FeedForward | None = None,
    explain: bool = False,
    gradients: bool = False,
    timeout: Timeout = None,
    **descent: Any,
) -> Training[FeedForward]:
    """Fit a network to a CSV or TSV file. By default it has 64 ReLUs and predicts the last column.

    The keywords are the options of `rnnwa net fit`, with `start` for `--from`. Further ones, such as
    `epochs`, `learning_rate` and `seed`, are the fields of `Descent`. When `timeout` runs out, the result
    holds the best model so far.
    """
    settings, budget = descent_of(descent), budget_of(timeout)
    shape = given(
        hidden=[hidden] if isinstance(hidden, int) else hidden,
        activation=activation,
        outputs=outputs,
        scaling=scaling,
    )
    if perceptron:
        if shape.keys() - {"scaling"} or loss:
            raise InputError(
                "--perceptron is one layer of step units; leave out the other options for layers and loss"
            )
        shape, loss = shape | {"hidden": []}, "perceptron"
    table = read_table(data, header, decimal)
    if start is None:
        columns, notes = choose_columns(table, _names(target), _names(ignore), task)
        examples = read_examples(table, columns)
        spec = fresh_network(FeedForwardShape(**shape), columns, examples, loss, settings.seed)
    else:
        choices = {"perceptron": perceptron, "target": target, "ignore": ignore, "task": task}
        refuse_with_start([*(name for name, choice in choices.items() if choice), *shape])
        spec, examples, notes = start.spec, read_examples(table, start.spec.columns), []
    objective = objective_for(spec, examples, loss)
    layers = pretrained(spec.layers, objective.features, pretrain, settings.seed, budget)

    def build(parameters: Parameters) -> FeedForward:
        return FeedForward(replace(spec, layers=with_parameters(layers, parameters)))

    settings = suit_descent(settings, objective)
    training = run_training(objective, parameters_of(layers), settings, build, budget, explain, gradients)
    notes = [*notes, *training.notes, *remarks(spec, objective, training)]
    return replace(training, notes=list(map(naming_options, notes)))


def activations(at: Iterable[float] = (-4, -1, 0, 1, 4)) -> dict[str, ActivationCurve]:
    """The values and slopes of each activation function, by its name, at the given inputs."""
    points = np.fromiter(at, np.float64)
    if not np.isfinite(points).all():
        raise InputError("--at must be a finite number")
    return {name: activation_curve(name, points.copy()) for name in get_args(Activation)}


def _names(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
