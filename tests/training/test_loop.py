"""The optimisers against their published updates, and the loop on losses that are known exactly."""

import math

import numpy as np
import pytest

from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.training.descent import FULL_BATCH, Descent
from rnnwa.training.loop import Trainer
from rnnwa.training.losses import squared_error
from rnnwa.training.objective import Dropout, Forward, Parameters
from rnnwa.training.optimizers import RULES, SCHEDULES, Optimizer
from rnnwa.training.tape import Tape

RATE = 0.1


def slope(x):
    return 2 * x + math.cos(3 * x)


def published_path(name, steps):
    """Each method on one number, in the form that its authors give."""
    x, first, second = 1.0, 0.0, 0.0
    for t in range(1, steps + 1):
        g = slope(x)
        if name == "sgd":
            x -= RATE * g
        elif name in ("momentum", "nesterov"):
            first = 0.9 * first - RATE * (slope(x + 0.9 * first) if name == "nesterov" else g)
            x += first
        elif name in ("adagrad", "rmsprop"):
            second = second + g**2 if name == "adagrad" else 0.9 * second + 0.1 * g**2
            x -= RATE * g / (math.sqrt(second) + 1e-8)
        elif name == "adadelta":
            second = 0.95 * second + 0.05 * g**2
            move = -math.sqrt(first + 1e-6) / math.sqrt(second + 1e-6) * g
            first = 0.95 * first + 0.05 * move**2
            x += RATE * move
        else:
            first, second = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g**2
            x -= RATE * first / (1 - 0.9**t) / (math.sqrt(second / (1 - 0.999**t)) + 1e-8)
        yield x + 0.9 * first if name == "nesterov" else x


@pytest.mark.parametrize("name", RULES)
def test_each_optimizer_follows_its_published_update(name):
    parameters = np.ones(3)
    optimizer = Optimizer(RULES[name], parameters)
    for expected in published_path(name, steps=12):
        optimizer.update(2 * parameters + np.cos(3 * parameters), RATE)
        assert parameters[[0, -1]] == pytest.approx([expected] * 2, rel=1e-10)


def test_schedules():
    halfway = {"constant": 1, "linear": 0.5, "cosine": 0.5, "exponential": 0.1, "step": 0.1}
    assert {name: share(0.5) for name, share in SCHEDULES.items()} == pytest.approx(halfway)
    assert all(share(0) == 1 for share in SCHEDULES.values())


class Mean:
    """The squared distance of one number from each target. It notes the batches that it is trained on."""

    enough_updates = 100
    rectified = ()

    def __init__(self, targets):
        self.targets = np.array(targets, float)
        self.weights = self.sizes = np.ones(len(targets), int)
        self.batches, self.carried = [], {}

    def forward(self, tape, variables, examples, dropout):
        guesses = tape.matmul(tape.constant(np.ones((len(examples), 1))), variables["weights"])
        note = tape.record(guesses.value, lambda gradient: self.backward(guesses, gradient, examples))
        return Forward(squared_error(note, self.targets[examples, None]), {}, None)

    def backward(self, guesses, gradient, examples):
        self.batches.append(examples.tolist())
        guesses.receive(gradient)


def trainer(objective, **settings):
    descent = Descent(**{"optimizer": "sgd", "learning_rate": RATE, "schedule": "constant"} | settings)
    return Trainer(objective, Parameters.of({"weights": np.zeros((1, 1))}, np.float64), descent)


def test_full_batch_descent_has_its_closed_form():
    outcome = trainer(Mean([1, 2, 6]), batch_size=FULL_BATCH, epochs=5).run(Budget())
    assert outcome.parameters.vector[0] == pytest.approx(3 * (1 - 0.8**5))
    assert outcome.history[0].training_loss == pytest.approx(41 / 3)


def test_a_schedule_scales_each_update():
    outcome = trainer(Mean([1]), epochs=2, schedule="linear").run(Budget())
    assert outcome.parameters.vector[0] == pytest.approx(1 - 0.8 * 0.9)


def test_clipping_limits_the_step():
    assert trainer(Mean([100]), epochs=3, clip=2).run(Budget()).parameters.vector[0] == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("batch_size", "sizes"), [(1, [1] * 8), (3, [3, 3, 2]), (FULL_BATCH, [8]), (99, [8])]
)
def test_each_epoch_shuffles_every_example_that_is_not_held_out(batch_size, sizes):
    objective = Mean(range(10))
    run = trainer(objective, batch_size=batch_size, epochs=2, validation=0.2)
    run.run(Budget())
    assert list(map(len, objective.batches)) == sizes * 2
    first, second = np.concatenate(objective.batches).reshape(2, 8).tolist()
    assert first != second
    assert sorted(first) == sorted(second) == sorted({*range(10)} - {*run.held_out})


def test_early_stopping_keeps_the_best_epoch():
    objective = Mean([1] * 10)
    run = trainer(objective, epochs=50, validation=0.1, patience=4)
    objective.targets[run.held_out] = 1 - 0.8**3
    outcome = run.run(Budget())
    assert (outcome.status, outcome.kept.number, len(outcome.history)) == ("stopped-early", 3, 7)
    assert outcome.parameters.vector[0] == pytest.approx(1 - 0.8**3)


def test_with_nothing_held_out_every_epoch_is_run():
    outcome = trainer(Mean(range(300)), epochs=9, validation=0, patience=1).run(Budget())
    assert (outcome.status, outcome.kept.number, outcome.kept.validation_loss) == ("finished", 9, None)


@pytest.mark.parametrize(("rate", "kept"), [(1.5, -15), (1e200, 0)])
def test_a_diverging_run_keeps_a_sound_model(rate, kept):
    outcome = trainer(Mean([1]), learning_rate=rate, epochs=1000, clip=0).run(Budget())
    assert outcome.status == "diverged"
    assert abs(outcome.parameters.vector[0]) <= abs(kept)


def test_a_spent_budget_keeps_the_work_so_far():
    outcome = trainer(Mean([1] * 5), batch_size=1, epochs=9).run(Budget(0))
    assert outcome.status == "interrupted"
    assert outcome.parameters.vector[0] == pytest.approx(0.2)


def test_progress_shows_the_losses():
    reports = []
    trainer(Mean([2]), epochs=2).run(Budget(listener=reports.append))
    assert reports[0] == "████████░░░░░░░░ epoch 1/2  loss 4.0000"


def test_dropout_keeps_the_mean():
    values = Dropout(0.25, np.random.default_rng(0))(Tape().constant(np.ones((200, 200)))).value
    assert np.unique(values) == pytest.approx([0, 4 / 3])
    assert values.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    "settings",
    [
        {"dropout": 1},
        {"validation": -0.1},
        {"epochs": -1},
        {"learning_rate": math.nan},
        {"clip": math.nan},
        {"patience": 0},
        {"schedule": "cos"},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings)) + "="):
        Descent(**settings)
