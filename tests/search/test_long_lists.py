"""Long lists, searches that are stopped, and what a result keeps. Budgets here count looks, not seconds."""

import copy
import gc
import pickle
import random
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from oracles import all_strings, model_from, random_network

import rnnwa
from rnnwa.algorithms import beam
from rnnwa.algorithms.search import baselines
from rnnwa.algorithms.search import best as best_module
from rnnwa.algorithms.search.best import best_strings, round_sizes
from rnnwa.algorithms.search.bounds import Scope, SearchBounds
from rnnwa.algorithms.search.comparison import ExactComparison
from rnnwa.budget import Budget

AMBIGUOUS = """
kind: wfa
alphabet: [a, b, ab]
separator: ''
initial: {0: 1}
final: {2: 1}
arcs: [[0, a, 1, .3], [1, b, 2, 1], [0, a, 3, .3], [3, b, 2, 1], [0, ab, 2, .4]]
"""
TIED = "kind: wfa\ninitial: {0: 1}\nfinal: {0: .1}\narcs: [[0, a, 0, .3], [0, b, 0, .3]]"


class Countdown(Budget):
    """A budget that is spent, with all its portions, once it has been looked at so many times."""

    def __init__(self, looks):
        super().__init__()
        self.looks, self.taken = looks, count(1)

    @property
    def remaining(self):
        return 0.0 if next(self.taken) > self.looks else float("inf")


def network():
    return model_from(random_network(random.Random(3), ["lstm"], units=3, denominator=997))


def automaton(low=0.0):
    rng = np.random.default_rng(5)
    matrices = (rng.uniform(low, 1, (2, 4, 4)) / 4).tolist()
    transitions = dict(zip("ab", matrices, strict=True))
    return model_from({"kind": "wfa", "initial": [1] * 4, "final": [0.1] * 4, "transitions": transitions})


def ranking(model, max_len):
    texts = all_strings("ab", max_len)
    weights = rnnwa.Model(model).weights(texts).floats()
    return [texts[place] for place in np.argsort(-weights, kind="stable")], weights.max()


def texts_of(best):
    return [found.string for found in best.results]


@pytest.fixture
def small_rounds(monkeypatch):
    monkeypatch.setattr(best_module, "_LEAST_LATER_ROUND", 30)
    monkeypatch.setattr(best_module, "_ROUND_RATIO", 8)
    monkeypatch.setattr(best_module, "_GRACE_SECONDS", 60)
    monkeypatch.setattr(best_module, "_LEAD_SECONDS", 60)


def test_rounds_grow_to_the_size_asked_for():
    assert round_sizes(1) == [1]
    assert round_sizes(1000) == [16, 1000]
    assert round_sizes(1_000_000) == [16, 244, 3906, 62_500, 1_000_000]


@pytest.mark.parametrize("model", [network(), automaton(), automaton(-0.5)], ids=["lstm", "wfa", "signed"])
def test_a_search_stopped_anywhere_keeps_its_promises(model, small_rounds):
    truth, heaviest = ranking(model, 9)
    scope, whole = Scope(max_len=9), Countdown(10**9)
    assert texts_of(best_strings(model, scope, whole, 320)) == truth[:320]
    counts = []
    for looks in np.linspace(0, next(whole.taken), 14).astype(int).tolist():
        best = best_strings(model, scope, Countdown(looks), 320)
        texts, weights = texts_of(best), [float(found.weight) for found in best.results]
        assert texts[: best.proved_results] == truth[: best.proved_results]
        assert weights == sorted(weights, reverse=True) and len(set(texts)) == len(texts) <= 320
        assert best.reason == (
            "" if best.status == "proved" else "the search was stopped before it had a proof"
        )
        if best.proved_results:
            assert float(best.upper_bound) == pytest.approx(heaviest, rel=1e-8)
        counts.append(best.proved_results)
    assert counts == sorted(counts) and counts[-1] == 320
    assert any(16 <= proved < 320 for proved in counts)


def test_strings_found_in_doubles_are_listed_when_their_proof_is_stopped(small_rounds, monkeypatch):
    model, budget, stages = network(), Budget(), SearchBounds.stages

    def stop_last_proof(bounds, scope, incumbents, estimate):
        if incumbents.top == 320:
            budget.interrupt()
        return stages(bounds, scope, incumbents, estimate)

    monkeypatch.setattr(SearchBounds, "stages", stop_last_proof)
    best = best_strings(model, Scope(max_len=9), budget, 320)
    assert (best.status, best.proved_results) == ("unproved", 40)
    assert texts_of(best) == ranking(model, 9)[0][:320]


@pytest.mark.parametrize("model", [network(), automaton()], ids=["lstm", "wfa"])
def test_a_generous_top_costs_nothing(model):
    truth, _ = ranking(model, 9)
    model = rnnwa.Model(model)
    bar = sum(model.weights(truth[99:101]).floats()) / 2
    enough, generous = (model.best_strings(top, max_len=9, threshold=bar) for top in (244, 1_000_000))
    assert (generous.status, generous.proved_results, texts_of(generous)) == ("proved", 100, truth[:100])
    assert generous.nodes == enough.nodes
    assert texts_of(model.best_strings(1_000_000, max_len=5)) == ranking(model.core, 5)[0]


def test_a_threshold_does_not_cut_a_list_short_of_its_proof():
    model = network()
    best = rnnwa.Model(model).best_strings(1500, max_len=11, threshold="1e-200")
    assert (best.status, texts_of(best)) == ("proved", ranking(model, 11)[0][:1500])


def test_ties_are_in_order_across_rounds(small_rounds):
    best = rnnwa.loads(TIED).best_strings(300)
    assert (best.status, texts_of(best)) == ("proved", all_strings("ab", 8)[:300])


def test_an_unsettled_tie_leaves_the_results_before_it_proved(monkeypatch):
    def unsettled(self, contests):
        return [list(range(len(contest))) for contest in contests], not contests

    monkeypatch.setattr(ExactComparison, "order", unsettled)
    best = rnnwa.loads(TIED).best_strings(3)
    assert (best.status, best.proved_results, best.results[0].string) == ("unproved", 1, "")
    assert best.reason == "two weights could be neither told apart nor proved equal"


def test_results_keep_their_symbols(cli):
    Path("m.yaml").write_text(AMBIGUOUS)
    fields = cli("best-string m.yaml --top 2 --compare --json").json
    assert [found["symbols"] for found in fields["results"]] == [["a", "b"], ["ab"]]
    assert [rival["symbols"] for rival in fields["compare"]] == [["a", "b"], ["a", "b"], ["ab"]]
    assert (fields["proved_results"], fields["prefix"]) == (2, "")
    assert cli("best-string m.yaml --compare").out.splitlines()[-1] == "best path\tab\t0.4\t0.667 of the best"
    assert cli("best-string m.yaml --prefix a --json").json["prefix"] == "a"


def test_a_growing_loop_keeps_its_symbols(cli):
    Path("m.yaml").write_text(
        "kind: wfa\nalphabet: [a, b, ab]\nseparator: ''\ninitial: {0: 1}\nfinal: {0: 1}\n"
        "arcs: [[0, a, 1, 2], [1, b, 0, 1]]"
    )
    symbols = cli("best-string m.yaml --json").json["unbounded"]["symbols"]
    assert symbols["loop"] in (["a", "b"], ["b", "a"])
    assert symbols["head"] + symbols["tail"] in ([], ["a", "b"])


def test_a_result_is_a_pair_and_a_search_has_no_truth_value():
    best = rnnwa.loads(AMBIGUOUS).best_strings(2)
    for found in (
        best.results[1],
        copy.deepcopy(best.results[1]),
        pickle.loads(pickle.dumps(best)).results[1],
    ):
        string, weight = found
        assert (string, float(weight), found.symbols) == ("ab", 0.4, ("ab",))
        assert repr(found) == "Found(string='ab', weight=0.4)"
    with pytest.raises(TypeError, match="status"):
        bool(best)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (rnnwa.Model(network()), {"top": 40, "max_len": 7, "compare": True}),
        (rnnwa.Model(automaton()), {"top": 3, "min_len": 12, "compare": True}),
        (rnnwa.Model(automaton()), {"timeout": 0}),
        (rnnwa.loads(TIED), {"min_len": 30}),
        (rnnwa.loads(TIED.replace(".3", "3")), {}),
    ],
)
def test_a_search_leaves_nothing_for_the_garbage_collector(model, options):
    model.best_strings(**options)  # imports leave cycles of their own
    gc.collect()
    gc.disable()
    try:
        model.best_strings(**options)
        assert gc.collect() == 0
    finally:
        gc.enable()


@pytest.mark.parametrize("model", [network(), automaton()], ids=["lstm", "wfa"])
def test_a_beam_in_small_blocks(model, monkeypatch):
    scope, widths = Scope(min_len=7, max_len=7), (1, 2, 9)
    in_one_block = [baselines.beam_search(model, scope, width, Budget()) for width in widths]
    monkeypatch.setattr(beam, "_BLOCK_SCORES", 6)
    assert [baselines.beam_search(model, scope, width, Budget()) for width in widths] == in_one_block
    truth = next(text for text in ranking(model, 7)[0] if len(text) == 7)
    assert model.alphabet.join(baselines.beam_search(model, scope, 128, Budget())) == truth
