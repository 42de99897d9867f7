"""The LSTM cell in intervals, and the stepper that plans its limbs, against balls."""

import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.search.best import best_strings
from rnnwa.algorithms.search.bounds import Estimate, Scope
from rnnwa.alphabet import Alphabet, Strings
from rnnwa.budget import STEP, Budget
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.intervals import Interval, Intervals
from rnnwa.numeric.numbers import Numbers
from rnnwa.recurrent.layers import Recurrence
from rnnwa.recurrent.model import Network
from rnnwa.recurrent.planned import PlannedStepper
from rnnwa.spec.records import Layer, NetworkSpec

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def lstm(seed, scale, units=5, embedded=False, memory=1.0):
    rng = np.random.default_rng(seed)

    def normal(size, *shape):
        return Numbers(rng.normal(size=shape) * size)

    layers = tuple(
        Layer(
            "lstm",
            weights=normal(scale, 4 * units, units),
            input=normal(scale, 4 * units, inputs),
            bias=normal(scale, 4 * units),
            recurrent_bias=normal(scale, 4 * units),
            initial=normal(memory, 2 * units),
        )
        for inputs in (3, units)
    )
    embedding = normal(1, 3, 3) if embedded else None
    return Network(NetworkSpec(Alphabet.of("ab"), layers, normal(1, 3, units), normal(0.3, 3), embedding))


def true_logs(model, strings):
    with Balls(256) as balls:
        return balls.log_bounds(forward(model.stepper(balls), strings))


@pytest.mark.parametrize("radius", [0, 1e-12, 1e-5, 0.03])
@pytest.mark.parametrize(("scale", "memory"), [(1e-30, 1), (0.1, 1e-25), (1, 1), (1, 1e6), (8, 1), (900, 1)])
def test_a_step_holds_that_of_every_corner_of_its_box(radius, scale, memory):
    rng, rows = np.random.default_rng(0), np.arange(12)
    spec, symbols = lstm(1, scale, embedded=radius > 1e-6).spec, rows % 3
    middles = rng.normal(size=(2, 2, 12, 5)) * np.array([1, memory])[:, None, None]
    corners = middles + radius * rng.choice([-1, 1], middles.shape)
    radii = np.abs(corners - middles) * (1 + 1e-15)
    boxes = tuple(tuple(map(Interval, *layer)) for layer in zip(middles, radii, strict=True))
    with Intervals() as intervals:
        found = Recurrence(spec, intervals).advance(boxes, rows, symbols)
    with Balls(256) as balls:
        points = tuple(tuple(balls.lift(Numbers(part)) for part in layer) for layer in corners)
        true = Recurrence(spec, balls).advance(points, rows, symbols)
        for box, values in zip(sum(found, ()), sum(true, ()), strict=True):
            for middle, most, value in zip(box.middle.flat, box.radius.flat, values.flat, strict=True):
                assert abs(value - float(middle)) <= float(most) or (radius > 0.01 and not most < np.inf)
            assert radius > 1e-12 or scale * memory > 1 or box.radius.max() < 1e-9


def test_planned_limbs_keep_long_strings_narrow_and_other_strings_true():
    model, rng = lstm(2, 1.5, units=12), np.random.default_rng(3)
    expected = [tuple(rng.integers(0, 2, length).tolist()) for length in range(2, 30)]
    strings = Strings.of(expected + [(*string[:-2], 1 - string[-2], 0, 1) for string in expected])
    with Intervals() as intervals:
        plain = forward(model.stepper(intervals), strings)
        planned = forward(PlannedStepper(model, Estimate(-np.inf, Strings.of(expected))), strings)
    true = true_logs(model, strings)
    assert (planned.lower <= true.upper).all() and (true.lower <= planned.upper).all()
    assert (planned.upper - planned.lower)[: len(expected)].max() < 1e-2
    assert (plain.upper - plain.lower)[: len(expected)].max() > 1


def decimals(*rows):
    return Numbers(np.vectorize(Fraction, otypes=[object])(*rows))


def large_biases():
    """Doubles and singles both round the first bias to 10^7."""
    bias = decimals(["10000000.0000000005", "9999999", "9999998"])
    return Network(replace(lstm(5, 1).spec, prediction=Numbers(np.zeros((3, 5))), prediction_bias=bias))


def amplified_difference():
    """The first neuron is 10^-17. Floats make it 0, and a perturbation saturates both neurons above it."""

    def layer(inputs, bias):
        zeros = Numbers(np.zeros(len(bias)))
        weights = Numbers(np.zeros((len(bias), len(bias))))
        numbers = {"input": decimals(inputs), "bias": decimals(bias), "recurrent_bias": zeros}
        return Layer("plain", activation="tanh", weights=weights, initial=zeros, **numbers)

    layers = layer([["-0.25"] * 3], ["0.25000000000000001"]), layer([["1e8"], ["2e8"]], ["0", "0"])
    prediction = decimals([[1, -1], [0, 0], [0, 0]])
    return Network(NetworkSpec(Alphabet.of("ab"), layers, prediction, decimals([0, -1, -2]), None))


@pytest.mark.parametrize("build", [large_biases, amplified_difference])
def test_a_long_list_has_true_weights_where_doubles_and_singles_agree_on_false_ones(build):
    model = build()
    best = best_strings(model, Scope(), Budget(), 100)
    strings = Strings.of([tuple(map("ab".index, found.string)) for found in best.results])
    assert best.status == "proved" and len(strings) == 100
    logs = np.array([found.weight.log for found in best.results])
    assert logs == pytest.approx(true_logs(model, strings).upper, abs=1e-11)


@pytest.mark.parametrize("scale", [0.3, 2, 12])
def test_a_long_list_has_the_order_and_weights_of_brute_force(scale):
    model = lstm(5, scale, units=8)
    model = Network(replace(model.spec, prediction_bias=Numbers(np.array([0.0, 0, -1]))))
    every = [string for length in range(12) for string in itertools.product((0, 1), repeat=length)]
    logs = weigh(model, Strings.of(every)).logs()
    best = best_strings(model, Scope(max_len=11), Budget(), 600)
    rows = [every.index(tuple(map("ab".index, found.string))) for found in best.results]
    assert best.status == "proved" and len(set(rows)) == 600
    assert logs[rows] == pytest.approx(np.sort(logs)[::-1][:600], abs=2e-11)
    assert [found.weight.log for found in best.results] == pytest.approx(logs[rows], abs=2e-11)


def test_a_list_longer_than_the_scope_is_foreseen_in_few_passes():
    budget, model = Budget(), lstm(6, 1)
    best = best_strings(model, Scope(max_len=5), budget, 3000)
    assert best.status == "proved" and len(best.results) == 63
    assert budget.work < 1000 * (model.step_work + 5 * STEP)
