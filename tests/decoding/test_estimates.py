"""Estimates held to closed forms, also where a clock or a length limit cuts runs off."""

import math
from decimal import Decimal

import numpy as np
import pytest
from oracles import model_from

import rnnwa
from rnnwa import Model
from rnnwa.algorithms import estimates
from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding import consistency as decoding
from rnnwa.algorithms.estimates import Estimate, SampledLengths, measured_runs, sampled_lengths
from rnnwa.algorithms.lengths import Bounded
from rnnwa.budget import Budget

LOOP = "kind: wfa\nparameters: {p: 1/2}\ninitial: [1]\ntransitions: {a: [[p]]}\nfinal: [1 - p]\n"


@pytest.fixture(autouse=True)
def few_runs(monkeypatch):
    monkeypatch.setattr(estimates, "_RUNS", 2000)


def coin_document(stop, words=40):
    """A network with no memory that stops with a fixed probability; its words are all less likely."""
    symbols = [f"w{number}" for number in range(words)]
    bias = {symbol: math.log((1 - stop) / words) for symbol in symbols} | {"$": math.log(stop)}
    zeros = {symbol: [0] for symbol in bias}
    return {
        "kind": "rnn",
        "alphabet": symbols,
        "layers": [{"activation": "tanh", "weights": [[0]], "input": zeros}],
        "prediction": zeros,
        "prediction_bias": bias,
    }


def near(result, value):
    return abs(float(result.estimate) - value) < 4 * float(result.standard_error)


class StepClock(Budget):
    """A budget that is spent after so many looks at it, which is about one for each step of a batch."""

    def __init__(self, looks):
        super().__init__()
        self.looks = looks

    @property
    def remaining(self):
        self.looks -= 1
        return float(self.looks >= 0)


def test_a_clock_does_not_favour_short_runs(monkeypatch):
    monkeypatch.setattr(estimates, "_LARGE_BATCH", 1)
    model, rng, budget, means = model_from(coin_document(0.5, 2)), np.random.default_rng(0), Budget(), []
    monkeypatch.setattr(budget, "allowing", lambda _: StepClock(6))
    for _ in range(300):
        means.append(measured_runs(model, estimates._lengths, 99, rng, 99, None, budget).mean())
    mean = Estimate.mean(np.array(means))
    assert near(mean, 1) and mean.standard_error < 0.09


def test_there_is_no_estimate_from_a_part_of_a_batch():
    model, rng = model_from(coin_document(0.1)), np.random.default_rng(0)
    assert not len(measured_runs(model, estimates._lengths, 2000, rng, 999, None, StepClock(10)))
    assert sampled_lengths(model, None, Budget(0)) is None


def test_standard_errors_match_the_spread_of_the_estimates(monkeypatch):
    monkeypatch.setattr(estimates, "_RUNS", 200)
    model = rnnwa.loads(LOOP).core
    draws = [sampled_lengths(model, None, Budget(), seed) for seed in range(100)]
    for estimate_of, value in [(lambda runs: runs.mean, 1), (lambda runs: runs.within(range(1, 3)), 3 / 8)]:
        scores = [(each.estimate - value) / each.standard_error for each in map(estimate_of, draws)]
        assert abs(np.mean(scores)) < 0.4 and 0.75 < np.std(scores) < 1.25


def test_every_estimate_of_the_lengths_is_near_its_closed_form():
    table = rnnwa.mass_by_length(Model(model_from(coin_document(0.1))))
    assert near(table.expected, 9) and table.expected.samples == 2000
    assert all(near(table.masses[length], 0.1 * 0.9**length) for length in range(4, 30))
    assert near(table.longer, 0.9 ** len(table.masses))
    groups = table.grouped(8)[1:]
    assert all(near(mass, 0.9**span.start - 0.9**span.stop) for span, mass in groups)


def test_runs_end_under_nucleus_decoding():
    # The nucleus holds the end and 38 of the 40 words.
    model, decoder = model_from(coin_document(0.1)), Decoder.parse("nucleus:0.95")
    runs = sampled_lengths(model, decoder, Budget())
    assert near(runs.mean, 0.9 * 38 / 40 / 0.1)
    assert runs.total == Estimate(1, pytest.approx(1 / 2000, rel=0.01), 2000)


def test_an_unknown_verdict_under_a_decoder_has_its_estimate(monkeypatch):
    monkeypatch.setattr("rnnwa.recurrent.decoding.run_graphs", lambda *_: [])
    monkeypatch.setattr("rnnwa.algorithms.beam_masses._BEAMS", [(32, 0.01)])
    result = decoding.decoded_consistency(model_from(coin_document(0.1)), Decoder.parse("top-k:9"), Budget())
    assert (result.verdict, result.estimate, result.samples) == ("unknown", 1, 2000)
    assert result.standard_error > 0


def test_a_run_that_is_cut_off_leaves_only_what_does_not_depend_on_its_length():
    runs = SampledLengths(np.array([0, 1, 3, np.inf]), limit=5, horizon=2)
    assert runs.mean is runs.total is runs.within(range(7)) is runs.longer_than(2, consistent=False) is None
    assert runs.within(range(6)).estimate == 0.75
    assert runs.longer_than(2, consistent=True).estimate == 0.5
    assert str(runs) == "3 of 4 ended within 5 symbols"


def test_an_estimate_is_not_moved_into_the_bounds():
    bounded = Bounded(Decimal("0.3"), Decimal(1)).with_probability(Estimate.probability(29, 100))
    assert (bounded.estimate, bounded.samples) == (Decimal("0.29"), 100)


def test_the_divergence_counts_long_strings_or_is_absent(monkeypatch):
    first, second = (rnnwa.loads(LOOP, {"p": p}) for p in ("0.99", "0.9"))
    arguments = {"timeout": 60, "samples": 500}
    assert near(rnnwa.distance(first, second, **arguments).kl_divergence, 99 * math.log(1.1) + math.log(0.1))
    monkeypatch.setattr("rnnwa.algorithms.distance.report.MAX_LENGTH", 100)
    cut = rnnwa.distance(first, second, **arguments).kl_divergence
    assert (cut.estimate, cut.standard_error, cut.samples) == (None, None, 500)
    assert near(Estimate.probability(cut.unfinished, 500), 0.99**101)


def test_an_infinite_divergence_has_no_finite_estimate():
    empty = rnnwa.loads(LOOP, {"p": 0})
    result = rnnwa.distance(rnnwa.loads(LOOP), empty, samples=400).kl_divergence
    assert result.estimate is None and near(Estimate.probability(result.missed, 400), 0.5)
    assert result.without_missed.estimate == pytest.approx(math.log(0.5))


def test_the_perplexity_of_an_extraction_has_its_error_or_is_absent(monkeypatch):
    model = rnnwa.loads(LOOP, {"p": "3/4"})
    fidelity = rnnwa.extract(model).report.fidelity
    assert abs(fidelity.perplexity - 4 / 3**0.75) < 4 * fidelity.standard_error < 0.1
    monkeypatch.setattr("rnnwa.algorithms.extraction.sources._LONGEST_SAMPLE", 8)
    cut = rnnwa.extract(model).report.fidelity
    assert cut.perplexity is cut.source_perplexity is None
    assert near(Estimate.probability(cut.unfinished, 3000), 0.75**9)
