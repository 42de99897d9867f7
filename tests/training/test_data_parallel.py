"""Batches that are shared between processes."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import rnnwa
from rnnwa.alphabet import Alphabet, Strings
from rnnwa.budget import Budget
from rnnwa.cli.app import _shorten_blas_spinning
from rnnwa.numeric.cells import lstm
from rnnwa.training import data_parallel
from rnnwa.training.batch_tree import batch_tree
from rnnwa.training.data_parallel import DataParallel, part_count, split
from rnnwa.training.descent import Descent
from rnnwa.training.loop import Trainer
from rnnwa.training.losses import squared_error
from rnnwa.training.lstm import lstm_layer
from rnnwa.training.objective import loss_and_gradient, mean_loss
from rnnwa.training.optimizers import RULES, Optimizer
from rnnwa.training.recurrent import RecurrentObjective, segments_of
from rnnwa.training.recurrent_weights import RecurrentShape, fresh_network, parameters_of
from rnnwa.training.tape import Tape

RANDOM = np.random.default_rng(0)
LINES = ["".join(RANDOM.choice(list("abc"), RANDOM.integers(1, 12))) for _ in range(60)]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture
def share(monkeypatch):
    """Cut even small batches into parts, for a chosen number of cores."""

    def share(parts, cores):
        monkeypatch.setattr(data_parallel, "part_count", lambda *_: parts)
        monkeypatch.setattr(data_parallel, "blas_threads", lambda: cores)

    return share


def problem(cell="lstm", hidden=5):
    strings = Strings.of([["abc".index(letter) for letter in line] for line in LINES])
    spec = fresh_network(RecurrentShape(cell, hidden, 2), Alphabet.of(list("abc"), ""), strings, 0)
    return RecurrentObjective(spec, segments_of(strings, 3, 200, "strings")), parameters_of(spec).in_doubles()


def children():
    return set(Path(f"/proc/self/task/{os.getpid()}/children").read_text().split())


@pytest.mark.parametrize(("cell", "parts", "size"), [("lstm", 2, 40), ("gru", 8, 40), ("tanh", 4, 3)])
def test_the_parts_give_the_gradient_and_update_of_the_whole_batch(share, cell, parts, size):
    share(parts, 3)
    objective, expected = problem(cell)
    parallel, optimizer = (
        DataParallel(objective, expected, RULES["adam"], size),
        Optimizer(RULES["adam"], expected.vector),
    )
    with parallel.on_all_cores():
        for batch in (np.arange(60), np.arange(size), np.arange(1)):
            loss, gradient = parallel.loss_and_gradient(batch, None)
            whole_loss, whole = loss_and_gradient(objective, expected, batch)
            assert loss == pytest.approx(whole_loss, rel=1e-10)
            np.testing.assert_allclose(gradient.vector, whole.vector, atol=1e-10)
            parallel.update(0.5, 0.01)
            optimizer.update(0.5 * whole.vector, 0.01)
            np.testing.assert_allclose(parallel.parameters.vector, expected.vector, atol=1e-10)
            assert parallel.mean_loss(batch) == pytest.approx(mean_loss(objective, expected, batch))


def test_the_number_of_cores_changes_no_bit(share):
    runs = []
    for cores in (1, 2, 3):
        share(4, cores)
        run = rnnwa.train(LINES, hidden=6, epochs=2, window=4, dropout=0.3, validation=0.2, batch_size=16)
        runs.append((run.history, run.model.weight("abc").log))
    assert runs[0] == runs[1] == runs[2]


def test_a_state_is_carried_from_one_process_to_another(share):
    share(2, 2)
    strings = Strings.of([[0, 1, 2, 2, 1, 0, 0], [1, 1, 0, 2]])
    spec = problem()[0].spec
    start, whole = (
        parameters_of(spec).in_doubles(),
        RecurrentObjective(spec, segments_of(strings, 3, 99, "symbols")),
    )
    parallel = DataParallel(
        RecurrentObjective(spec, segments_of(strings, 3, 3, "symbols")), start, RULES["sgd"], 5
    )
    with parallel.on_all_cores():
        losses = [parallel.mean_loss(np.arange(5)) for _ in range(3)]
    assert losses[0] != pytest.approx(losses[2])
    assert losses[2] == pytest.approx(mean_loss(whole, start, np.arange(2)), rel=1e-12)


@on_linux
def test_no_worker_outlives_an_interrupted_run(share, monkeypatch):
    share(2, 2)
    before, step, seen = children(), Trainer.step, set()

    def step_until_interrupted(trainer, batch):
        seen.update(children() - before)
        for child in seen:  # a terminal signals every process, and a worker must go on
            os.kill(int(child), signal.SIGINT)
        step(trainer, batch)
        raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "step", step_until_interrupted)
    assert Trainer(*problem(), Descent()).run(Budget()).status == "interrupted"
    assert len(seen) == 1
    assert children() == before


def test_only_large_batches_are_cut():
    objective, start = problem(hidden=128)
    counts = [part_count(objective, size, len(start.vector)) for size in (1, 4, 64, 10_000)]
    assert counts == [1, 1, 2, 8]


def test_every_example_is_in_one_part():
    sizes = RANDOM.integers(1, 50, 100)
    for count in range(1, 100, 7):
        parts = split(np.arange(count), sizes, 8)
        assert len(parts) <= 8
        assert all(map(len, parts))
        assert sorted(np.concatenate(parts)) == list(range(count))


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("used", [[0], [1], [0, 1]])
def test_the_fused_lstm_is_the_cell_that_evaluation_uses(size, used):
    tree = batch_tree([[2, 0, 0, 1, 2], [2, 0, 1, 1, 2], [2, 1, 0, 2], [2, 0, 2], [2, 2]], [0, 0, 1, 0, 0])
    values = [size * RANDOM.standard_normal(shape) for shape in ((len(tree.symbols), 8), (2, 8))]
    start = RANDOM.standard_normal((2, 2, 2))

    def step_by_step(tape, levels, inputs, weights, start):
        memories = [tuple(map(tape.constant, start))]
        for rows, continued, parents in levels:
            old = [
                tape.take(part, np.arange(continued) if parents is None else parents) for part in memories[-1]
            ]
            level = tape.take(inputs, np.arange(rows.start, rows.stop))
            memories.append(lstm(tape, level, tape.matmul(old[0], weights), old))
        return list(map(tape.join, zip(*memories[1:], strict=True)))

    results = []
    for layer in (step_by_step, lstm_layer):
        tape = Tape()
        operands = list(map(tape.variable, values))
        memory = layer(tape, tree.levels, *operands, start)
        tape.backward(squared_error(tape.join([memory[part] for part in used]), 1.0))
        parts = [part.value for part in memory] + [each.gradient for each in operands]
        results.append(np.concatenate(parts, axis=None))
    np.testing.assert_allclose(*results, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, "18"), ({"OPENBLAS_THREAD_TIMEOUT": "26"}, "26"), ({"GOTO_THREAD_TIMEOUT": "26"}, None)],
)
def test_the_users_own_blas_settings_stand(monkeypatch, given, expected):
    monkeypatch.setattr(os, "environ", dict(given))
    _shorten_blas_spinning()
    assert os.environ.get("OPENBLAS_THREAD_TIMEOUT") == expected
