"""Outside models that need no extra: functions, and a predictor with a cache of its own."""

import math
import sys
import zlib

import numpy as np
import pytest
from oracles import all_strings

import rnnwa
from rnnwa.cli import output
from rnnwa.cli.lengths import print_lengths
from rnnwa.external import model as external
from rnnwa.external.function import FunctionPredictor


def logs_after(prefix):
    logits = np.random.default_rng(zlib.crc32("".join(prefix).encode())).normal(size=3)
    logits[-1] += len(prefix) % 16 / 2
    return logits - np.logaddexp.reduce(logits)


def function(prefixes):
    assert all(type(prefix) is tuple for prefix in prefixes)
    return [logs_after(prefix) for prefix in prefixes]


def log_weight(string):
    return sum(logs_after(string[:n])["ab$".index(symbol)] for n, symbol in enumerate(string + "$"))


MODEL = rnnwa.from_function(function, "ab")


def test_weights_of_short_and_long_strings():
    strings = [*all_strings("ab", 3), "ab" * 40]
    assert list(MODEL.weights(strings).logs()) == pytest.approx(list(map(log_weight, strings)), rel=1e-12)


def test_a_pattern():
    matches = [string for string in all_strings("ab", 8) if "bab" in string]
    best = MODEL.best_strings(4, match=".*bab.*", max_len=8)
    assert best.status == "exhaustive"
    assert [found.string for found in best.results] == sorted(matches, key=log_weight)[::-1][:4]


def test_the_mass_by_length_is_not_called_proved(capsys, monkeypatch):
    halves = rnnwa.from_function(lambda prefixes: np.log([[0.5, 0.5]] * len(prefixes)), "a")
    lengths = halves.mass_by_length(timeout=2)
    assert lengths.basis == "floating-point"
    assert float(lengths.masses[2].lower) == pytest.approx(1 / 8)
    monkeypatch.setattr(output, "on_terminal", lambda: True)
    print_lengths(lengths)
    shown = capsys.readouterr().out
    assert "(ignoring rounding)" in shown and "proved" not in shown


class Caching(FunctionPredictor):
    """Its cache is the prefixes themselves, and it counts the symbols that it reads."""

    caches, symbols_read = True, 0

    def predict(self, prefixes):
        self.symbols_read += prefixes.size
        return super().predict(prefixes)._replace(cache=prefixes)

    def step(self, cache, rows, symbols):
        self.symbols_read -= cache[rows].size
        return self.predict(np.column_stack([cache[rows], symbols]))

    def row_bytes(self, length):
        return 1000


@pytest.mark.parametrize("prefix", ["", "ab" * 16])
@pytest.mark.parametrize(("kept", "step"), [(10**9, 10**9), (1, 10**9), (20_000, 3000), (10**9, 1)])
def test_the_answer_is_the_same_in_any_memory(kept, step, prefix, monkeypatch):
    monkeypatch.setattr(external, "KEPT_BYTES", kept)
    monkeypatch.setattr(external, "STEP_BYTES", step)
    predictor = Caching(function, MODEL.core.alphabet)
    best = rnnwa.Model(external.BlackBox(predictor)).best_strings(20, prefix=prefix, max_len=len(prefix) + 6)
    expected = sorted((prefix + rest for rest in all_strings("ab", 6)), key=log_weight)[::-1][:20]
    assert [found.string for found in best.results] == expected
    assert [found.weight.log for found in best.results] == pytest.approx(list(map(log_weight, expected)))
    if kept == step:
        assert predictor.symbols_read <= best.nodes + 3 * len(prefix)


def test_nothing_is_claimed():
    for tolerance, decoder in [(None, None), ("1/100", None), (None, "greedy")]:
        assert MODEL.consistency(tolerance=tolerance, decoder=decoder, timeout=0.3).verdict == "unknown"
    for claim in (MODEL.exact_weight, MODEL.weight_bounds):
        with pytest.raises(rnnwa.InputError, match="floating-point"):
            claim("a")
    other = rnnwa.loads(rnnwa.example("a-star-b"))
    comparison = MODEL.equivalent(other)
    assert (comparison.equivalent, comparison.witness) == (None, "")
    assert float(comparison.weights[0]) == pytest.approx(math.exp(log_weight("")), rel=1e-5)
    assert MODEL.distance(other, timeout=0.2, samples=0).basis == "floating-point"


def test_the_context_is_never_passed():
    def endless(prefixes):
        assert max(map(len, prefixes)) <= 5
        return np.log([[0.499, 0.499, 0.002]] * len(prefixes))

    model = rnnwa.from_function(endless, "ab", context=5)
    assert float(model.weight("a" * 5)) == pytest.approx(0.499**5 * 0.002)
    with pytest.raises(rnnwa.LimitError, match="6 tokens is longer than the model's context of 5"):
        model.weight("a" * 6)
    assert {(len(each.string), each.finished) for each in model.sample(3, seed=0)} == {(5, False)}
    assert model.best_strings(3, max_len=5).status == "exhaustive"
    assert "context" in model.best_strings(100).reason


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([np.nan, 0, 0], "after the prefix 'b' holds NaN"),
        ([np.inf, 0, 0], "holds NaN or \\+inf"),
        ([0.5, 0.25, 0.25], "holds probabilities"),
        ([1, 2, -3], "not 1; apply a log-softmax"),
        ([-np.inf] * 3, "sum to 0, not 1"),
        (np.log([0.3, 0.3, 0.3]), "sum to 0.9, not 1"),
        (np.log([0.5, 0.5]), "shape|different lengths"),
        ([None] * 3, "must give an array"),
    ],
)
def test_a_bad_output_is_named(row, message):
    model = rnnwa.from_function(lambda batch: [row if p == ("b",) else logs_after(p) for p in batch], "ab")
    for question in (lambda: model.weight("b"), lambda: model.best_strings(50), lambda: model.sample(500)):
        with pytest.raises(rnnwa.InputError, match=message):
            question()


@pytest.mark.parametrize("symbols", [["a", "a"], ["a", ""], [1, 2], {"a": 1, "b": 0}])
def test_bad_symbols(symbols):
    with pytest.raises(rnnwa.InputError, match="symbol"):
        rnnwa.from_function(function, symbols)


def test_a_missing_extra_is_named_and_a_spec_is_shown_without_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "rnnwa.external.pretrained", raising=False)
    spec = "kind: transformers\nmodel: some/model\n"
    for outcome in (cli("import transformers some/model"), cli("eval - a --device cpu", spec)):
        assert outcome.status == 2
        assert "pip install 'rnnwa[transformers]'" in outcome.err
    assert cli("show - --json", spec).json["model"] == "some/model"
