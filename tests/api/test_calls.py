"""Lists of symbols, streams, time limits, messages and models of a user's own kind."""

from fractions import Fraction

import pytest
from conformance.toy import Toy

import rnnwa
from rnnwa.errors import naming_options


@pytest.fixture
def model():
    return rnnwa.loads(rnnwa.example("a-star-b"), {"p": "1/2"})


def test_a_list_of_symbols_goes_wherever_a_string_does(model):
    assert model.weights([["a", "b"], "ab", ("b",), []]).floats().tolist() == [0.25, 0.25, 0.5, 0]
    assert model.exact_weight(["a", "b"]) == model.weight_bounds(("a", "b"))[0] == Fraction(1, 4)
    assert model.next_symbols(["a", "b"]) == {"$": 1}
    assert model.trace(["a"]) == model.trace("a")
    assert model.best_strings(prefix=["a", "a"]).results[0].string == "aab"
    assert model.perplexity([["a", "b"]]) == model.perplexity(["ab"])
    assert model.weight(["c", "b"], unknown="a") == 0.25


@pytest.mark.parametrize("string", [["ab"], ["a", " "], [0, 1], b"ab", None, {"a"}])
def test_a_list_is_never_split_or_guessed_at(model, string):
    with pytest.raises(rnnwa.InputError):
        model.weight(string)


def test_a_corpus_to_learn_from_may_hold_lists():
    lists = [["the", "cat"], ["a"], []]
    assert rnnwa.train(lists, hidden=2, epochs=1).model.symbols == ("a", "cat", "the")
    learnt = rnnwa.extract([["a", "b"]] * 20).model
    assert float(learnt.weight("ab")) == pytest.approx(1)
    for corpus in ([["the cat"], ["a"]], ["ab", ["a"]]):
        with pytest.raises(rnnwa.InputError):
            rnnwa.extract(corpus)


def test_streams_agree_with_single_calls(model, tmp_path):
    (tmp_path / "corpus").write_text("b\naab\n")
    (batch,) = model.stream_weights(tmp_path / "corpus")
    assert batch.strings == ["b", "aab"]
    assert list(batch.weights()) == batch.exact_weights() == [Fraction(1, 2), Fraction(1, 8)]
    assert list(batch.traces()) == [model.trace("b"), model.trace("aab")]
    (drawn,) = model.stream_samples(20, seed=1, max_len=2)
    assert list(drawn) == model.sample(20, seed=1, max_len=2)
    assert list(drawn.weights()) == [model.weight(each.symbols) for each in drawn if each.finished]


@pytest.mark.parametrize("timeout", [-1, float("nan")])
def test_a_bad_time_limit_is_refused(model, timeout):
    with pytest.raises(rnnwa.InputError, match="timeout="):
        model.best_strings(timeout=timeout)


def test_work_with_no_partial_result_raises_when_time_runs_out(model):
    calls = [
        lambda: model.minimize(timeout=0),
        lambda: model.extract(timeout=0),
        lambda: model.perplexity(["ab"], timeout=0),
        lambda: model.sample(100, timeout=0),
        lambda: model.weight("aab", timeout=0),
        lambda: model.exact_weight("aab", timeout=0),
        lambda: model.weight_bounds("aab", timeout=0),
        lambda: model.next_symbols("aab", timeout=0),
        lambda: model.trace("aab", timeout=0),
    ]
    for call in calls:
        with pytest.raises(rnnwa.InputError, match=r"stopped before|in the time"):
            call()


@pytest.mark.parametrize("kind", [rnnwa.Budget, rnnwa.SupervisedBudget])
def test_a_budget_stands_for_seconds(model, kind):
    assert model.best_strings(timeout=kind(30)).results == [("b", 0.5)]


def test_an_interrupted_budget_stops_training():
    budget = rnnwa.Budget(listener=lambda _: budget.interrupt())
    assert rnnwa.train(["ab"], hidden=2, epochs=10**6, timeout=budget).status == "interrupted"


def test_errors_name_keywords_in_python_and_flags_in_a_command(model, cli):
    assert "--max-len is below --min-len" in cli("best-string loop.yaml --min-len 3 --max-len 1").err
    with pytest.raises(rnnwa.InputError, match="max_len= is below min_len="):
        model.best_strings(min_len=3, max_len=1)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("add --weights real", "add weights='real'"),
        ("Try --learning-rate 1e-05 and --clip 1.", "Try learning_rate=1e-05 and clip=1."),
        ("say --header or --no-header", "say header=True or header=False"),
        ("the model's `--from` isn't set", "the model's `start=` isn't set"),
        ("`--unknown zero` scores 0", "`unknown='zero'` scores 0"),
        ("the symbol '--top' in 'a --top'", None),
        ("run `rnnwa eval --file x`", None),
        ("see `kind` and --top", "see `kind` and top="),
        ("there is no file a/--top", None),
    ],
)
def test_only_options_are_rewritten(written, shown):
    assert naming_options(written) == (shown or written)


@pytest.mark.parametrize(
    "line",
    [
        "best-string loop.yaml --top 1 --top 2",
        "sample loop.yaml -n 1 --count 2",
        "import att x --acceptor --transducer",
    ],
)
def test_an_option_given_twice_is_refused(cli, line):
    outcome = cli(line)
    assert (outcome.status, outcome.out) == (2, "")
    assert "is given 2 times" in outcome.err


def test_some_options_repeat(cli):
    assert cli("eval loop.yaml a --set p=1/2 --set q=3").out == "a\t1.5\n"


def test_a_model_with_no_spec_is_described_but_not_written(tmp_path):
    toy = rnnwa.Model(Toy())
    assert toy.describe() == {"kind": "Toy", "symbols": 2, "alphabet": ["a", "b"]}
    for call in (toy.save, toy.export_att, toy.export_torch, toy.export_dot):
        with pytest.raises(rnnwa.InputError, match="Toy"):
            call(tmp_path / "out")
    with pytest.raises(rnnwa.InputError, match="needs an automaton"):
        toy.minimize()
