"""Networks whose output layer has one error bound for each prefix, against long doubles and brute force."""

from fractions import Fraction

import numpy as np
import pytest

from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.search.best import best_strings
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.alphabet import Alphabet, Strings
from rnnwa.budget import Budget
from rnnwa.numeric.intervals import CoarseIntervals, Intervals
from rnnwa.numeric.long_intervals import LongIntervals
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.precision import LARGE_ALPHABET, SinglePrecisionError
from rnnwa.recurrent import layers
from rnnwa.recurrent.model import Network
from rnnwa.spec.records import Layer, NetworkSpec

SIZE, UNITS = LARGE_ALPHABET + 8, 6


def network(seed, scale=2.0, shift=0.0, twins=False):
    rng = np.random.default_rng(seed)
    embedding, prediction = rng.normal(size=(2, SIZE + 1, UNITS))
    bias = rng.normal(size=SIZE + 1) + shift
    bias[-1] += 4
    if twins:  # each odd symbol is like the one before, or likelier by less than single precision can hold
        embedding[1::2], prediction[1::2] = embedding[:-1:2], prediction[:-1:2]
        bias[1::2] = bias[:-1:2] + 1e-10 * (np.arange(SIZE // 2) % 2)
    weights, inputs = map(Numbers, rng.normal(size=(2, UNITS, UNITS)) / 2)
    layer = Layer("plain", weights, inputs, *[Numbers.zeros(UNITS)] * 3, activation="tanh")
    alphabet = Alphabet(tuple(f"w{number}" for number in range(SIZE)), " ")
    tables = map(Numbers, (prediction * scale, bias, embedding))
    return Network(NetworkSpec(alphabet, (layer,), *tables))


def true_logs(model, string):
    """The log masses of a prefix's children, and last its log weight, in long doubles."""
    spec, state, total = model.spec, np.zeros(UNITS, np.longdouble), 0
    for symbol, following in zip([SIZE, *string], [*string, None], strict=True):
        layer = spec.layers[0]
        word = spec.embedding.values[symbol].astype(np.longdouble)
        state = np.tanh(layer.weights.values @ state + layer.input.values @ word)
        logits = spec.prediction.values @ state + spec.prediction_bias.values
        logits -= logits.max()
        logs = total + logits - np.log(np.exp(logits).sum())
        total = total if following is None else logs[following]
    return logs


def brute_force(model, top, prefix=()):
    """The best strings with one symbol after the prefix. Ties go to the alphabet's order."""
    logs = np.array([true_logs(model, (*prefix, symbol))[-1] for symbol in range(SIZE)])
    order = np.argsort(-logs.round(14), kind="stable")[:top]
    return [f"w{symbol}" for symbol in order], logs[order].astype(float)


@pytest.mark.parametrize(("scale", "shift"), [(0.01, 0), (2, 0), (2, -500), (60, 0), (400, 1e4)])
@pytest.mark.parametrize("arithmetic", [CoarseIntervals(), Intervals(), LongIntervals(2)])
def test_bounds_hold_the_true_masses_and_all_that_is_left_out(arithmetic, scale, shift):
    model, prefix, lasts = network(1, scale, shift), [5, 300, 7], np.arange(0, SIZE, 40)
    stepper = model.stepper(arithmetic)
    with arithmetic:
        state = stepper.extend(stepper.run(stepper.start(), np.array(prefix)), 0 * lasts, lasts)
        true = np.array([true_logs(model, [*prefix, last]) for last in lasts])
        for floor in [-np.inf, *np.quantile(true, [0.5, 0.99]).astype(float), 1.0]:
            rows, symbols, masses, rest = stepper.children(state, floor)
            assert ((masses.lower <= true[rows, symbols]) & (true[rows, symbols] <= masses.upper)).all()
            left = true[:, :-1].copy()
            left[rows, symbols] = -np.inf
            assert (left < floor).all() if rest is not None else len(rows) == left.size
            assert rest is None or (np.logaddexp.reduce(left, axis=1) <= rest.upper).all()
            if rest is not None and scale == 2:
                assert np.logaddexp.reduce(left, axis=1).astype(float) == pytest.approx(rest.upper, abs=0.01)
                assert len(rows) <= (true[:, :-1] > floor - 0.01).sum()
        weights = stepper.weight(state, np.arange(len(lasts)))
        table = stepper.probabilities(state)
    assert ((weights.lower <= true[:, -1]) & (true[:, -1] <= weights.upper)).all()
    assert (weights.upper - weights.lower < (1 if arithmetic.coarse else 1e-7)).all()
    shares = true - np.logaddexp.reduce(true, axis=1, keepdims=True)
    assert ((table.lower <= shares) & (shares <= table.upper)).all()


@pytest.mark.parametrize(
    ("seed", "top", "twins"), [(1, 1, False), (2, 100, False), (3, 1, True), (4, 8, True)]
)
def test_the_search_agrees_with_brute_force(seed, top, twins):
    model = network(seed, twins=twins)
    texts, logs = brute_force(model, top, (3,))
    best = best_strings(model, Scope((3,), 2, 2), Budget(), top)
    assert best.status == "proved"
    assert [found.symbols[1] for found in best.results] == texts
    assert [found.weight.log for found in best.results] == pytest.approx(logs, abs=1e-11)
    assert Fraction(best.upper_bound) / Fraction(np.exp(logs[0])) == pytest.approx(1, abs=1e-8)


def test_single_precision_is_exhaustive(monkeypatch):
    monkeypatch.setattr(layers, "_LARGE_TABLE", 100)
    model = network(2).float32()
    texts, logs = brute_force(model, 50)
    best = best_strings(model, Scope((), 1, 1), Budget(), 50)
    assert (best.status, best.basis) == ("exhaustive", "floating-point")
    assert [found.string for found in best.results] == texts
    assert [found.weight.log for found in best.results] == pytest.approx(logs, abs=1e-4)
    strings = [(), (4,), tuple(range(300))]
    expected = [float(true_logs(model, string)[-1]) for string in strings]
    assert weigh(model, Strings.of(strings)).logs() == pytest.approx(expected, rel=1e-5)


def test_overflow_in_single_precision_is_refused_there_and_overcome_in_a_proof():
    model = network(1, shift=0)
    model.spec.prediction_bias.values[7] = -1e40
    best = best_strings(model, Scope((), 1, 1), Budget())
    assert (best.status, [best.results[0].string]) == ("proved", brute_force(model, 1)[0])
    with pytest.raises(SinglePrecisionError):
        best_strings(network(1, scale=1e39).float32(), Scope(), Budget())
