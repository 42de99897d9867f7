"""Results that are given as they are proved, lists under a threshold, and exhaustive searches."""

import random
from fractions import Fraction

import pytest
from oracles import all_strings, model_from, network_weight, random_network

import rnnwa
from rnnwa import limits
from rnnwa.algorithms.search.best import best_strings, search_rounds
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.budget import Budget
from rnnwa.errors import InputError

DOCUMENT = random_network(random.Random(3), ["lstm"], units=3, denominator=997)
GEOMETRIC = {"kind": "wfa", "initial": {0: 1}, "final": {0: "2/3"}, "arcs": [[0, "a", 0, "1/3"]]}
SHORT = Scope(max_len=6)


@pytest.fixture(scope="module")
def weights():
    pairs = [(text, float(network_weight(DOCUMENT, text))) for text in all_strings("ab", SHORT.max_len)]
    return dict(sorted(pairs, key=lambda pair: -pair[1]))


@pytest.mark.parametrize(("single", "status"), [(False, "proved"), (True, "exhaustive")])
def test_each_result_is_given_once_and_in_order(weights, single, status):
    model, given = model_from(DOCUMENT), []
    best = rnnwa.Model(model).best_strings(100, max_len=SHORT.max_len, float32=single, on_proved=given.append)
    assert best.status == status
    assert len(given) > 1
    assert [found for part in given for found in part] == best.results
    assert [found.string for found in best.results] == list(weights)[:100]
    assert best.results[0].weight <= best.upper_bound
    for text, weight in best.results:
        assert float(weight) == pytest.approx(weights[text], rel=1e-5 if single else 1e-11)


def test_the_first_results_do_not_wait_for_the_rest():
    first = next(search_rounds(model_from(DOCUMENT), Scope(), Budget(), limits.RESULTS))
    assert first.proved_results == len(first.results) > 0
    assert first.nodes < 5000


def test_all_strings_that_reach_a_threshold(weights):
    ordered = list(weights.values())
    best = best_strings(
        model_from(DOCUMENT), SHORT, Budget(), "all", Fraction((ordered[39] + ordered[40]) / 2)
    )
    assert (best.status, best.near_miss) == ("proved", None)
    assert [found.string for found in best.results] == list(weights)[:40]


def test_all_needs_a_threshold_and_stops_at_the_limit(monkeypatch):
    with pytest.raises(InputError, match="threshold"):
        best_strings(model_from(GEOMETRIC), Scope(), Budget(), "all")
    monkeypatch.setattr(limits, "RESULTS", 40)
    best = best_strings(model_from(GEOMETRIC), Scope(), Budget(), "all", Fraction(0))
    assert (best.status, best.proved_results) == ("unproved", 40)
    assert [found.string for found in best.results] == ["a" * length for length in range(40)]


@pytest.mark.parametrize(
    ("threshold", "count", "missed"),
    [("0.666666666667", 0, ""), ("0.0740740740741", 2, "aa"), ("2/27", 3, None), ("0.07408", 2, None)],
)
def test_a_string_that_misses_by_rounding_alone(threshold, count, missed):
    best = best_strings(model_from(GEOMETRIC), Scope(), Budget(), "all", Fraction(threshold))
    assert (best.status, len(best.results)) == ("proved", count)
    assert (best.near_miss and best.near_miss.string) == missed


def test_a_stopped_search_in_single_precision_lists_every_string_that_it_has_met(weights, monkeypatch):
    model, budget = model_from(DOCUMENT).float32(), Budget()
    rounds = search_rounds(model, SHORT, budget, 100)
    first = next(rounds)
    monkeypatch.setattr("rnnwa.algorithms.search.weigher.weigh", None)  # there is no time to weigh again
    budget.interrupt()
    last = list(rounds)[-1]
    assert (last.status, last.proved_results) == ("unproved", first.proved_results)
    assert len(last.results) > len(first.results)
    for text, weight in last.results:
        assert float(weight) == pytest.approx(weights[text], rel=1e-5)


def test_the_columns_are_the_results():
    best = rnnwa.Model(model_from(DOCUMENT)).best_strings(40, max_len=SHORT.max_len, posterior=True)
    columns, results = best.columns, best.results
    assert (columns.strings, list(columns.weights)) == tuple(map(list, zip(*results, strict=True)))
    assert list(columns.symbols) == [tuple(found.string) for found in results]
    for index in (slice(3, 9), slice(None, None, -3), slice(5, 5), slice(-2, 99)):
        assert [vars(found) for found in columns[index]] == [vars(found) for found in results[index]]
        assert columns[index] == results[index]
    assert (columns[-1], columns[-1].posterior) == (results[-1], results[-1].posterior)
    with pytest.raises(IndexError):
        columns[40]
