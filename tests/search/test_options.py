"""Prompts, posteriors, results as they are proved, and the summary of search errors."""

import math
from fractions import Fraction
from itertools import islice, product

import numpy as np
import pytest

import rnnwa
from rnnwa import supervision

WORDS = """kind: wfa
initial: {0: 2}
arcs: [[0, red, 0, 1/4], [0, fox, 0, 1/8], [0, unk, 0, 1/16]]
final: {0: 1}
"""
TRAP = """kind: wfa
initial: {0: 1}
arcs: [[0, a, 1, .6], [0, b, 2, .4], [1, a, 3, .5], [1, b, 3, .5], [3, c, 2, 1]]
final: {2: 1}
"""


def network(seed):
    rng = np.random.default_rng(seed)

    def rows(names):
        return {name: rng.normal(size=2).round(2).tolist() for name in names}

    weights = rng.normal(size=(2, 2)).round(2).tolist()
    return rnnwa.loads(
        f"kind: rnn\nactivation: tanh\nalphabet: [a, b]\nweights: {weights}\n"
        f"input: {rows('$ab')}\nprediction: {rows('$ab')}\n"
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("jobs", [1, 2])
def test_prompts_agree_with_brute_force(seed, jobs):
    model, prompts = network(seed), ["", "ab", "b", "aab"]
    answers = model.best_completions(prompts, 3, min_new=1, max_new=3, max_len=5, posterior=True, jobs=jobs)
    for prompt, answer in zip(prompts, answers, strict=True):
        strings = [prompt + "".join(new) for size in (1, 2, 3) for new in product("ab", repeat=size)]
        truth = sorted((s for s in strings if len(s) <= 5), key=model.weight, reverse=True)[:3]
        chance = math.prod(float(model.next_symbols(prompt[:i])[prompt[i]]) for i in range(len(prompt)))
        best = answer.result
        assert (answer.name, best.prefix, best.status) == (prompt, prompt, "proved")
        assert [found.string for found in best.results] == truth
        assert [float(found.posterior) for found in best.results] == pytest.approx(
            [float(model.weight(string)) / chance for string in truth], rel=1e-10
        )


def test_a_bad_prompt_is_located_and_unknown_symbols_can_be_read(cli, tmp_path):
    (tmp_path / "m.yaml").write_text(WORDS)
    outcome = cli("best-string m.yaml --file - --min-new 1", "fox\ncat\n\n")
    assert (outcome.status, outcome.out) == (2, "fox red\t0.0625\nred\t0.5\n")
    assert "<stdin>:2: the symbol 'cat'" in outcome.err
    assert cli("best-string m.yaml --file - --unknown unk", "cat\n").out == "unk\t0.125\n"
    fields = cli("best-string m.yaml --file - --unknown zero --json", "red cat\n").json
    assert (fields["status"], fields["results"], fields["prefix"]) == ("proved", [], "red cat")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--file - --prefix a", "leave out --prefix"),
        ("--min-new 3 --max-new 2", "no string fits"),
        ("--prefix aa --min-new 3 --max-len 4", "at least 5 and at most 4"),
        ("--top all", "needs --threshold"),
        ("--top many", "whole number or all"),
        ("--length-penalty nan", "--length-penalty must be"),
        ("--beam 2 --beam 0", "--beam must be"),
        ("--file - --among -", "cannot both come from standard input"),
    ],
)
def test_options_that_cannot_hold_are_refused(cli, options, complaint):
    outcome = cli(f"best-string geometric.yaml {options}")
    assert outcome.status == 2 and complaint in outcome.err


def test_a_posterior_is_over_every_string_with_the_prefix():
    model, share = rnnwa.loads(WORDS), Fraction(9, 16)  # the total mass is 2 / share
    for options, posterior in [
        ({}, share),
        ({"prefix": "fox red"}, share),
        ({"prefix": "fox", "min_new": 1}, share / 4),
        ({"match": "fox.*"}, share / 8),
    ]:
        (found,) = model.best_strings(posterior=True, **options).results
        assert float(found.posterior) == pytest.approx(float(posterior), rel=1e-12)


@pytest.mark.parametrize(("prefix", "scale"), [("", 1), ("aa", 2)])
def test_the_posterior_of_a_product_is_over_the_products_mass(prefix, scale):
    """a^n weighs 2^-n, so the product is geometric too, and its first term is 1 - ratio of the sum."""
    model = rnnwa.loads(rnnwa.example("geometric"))
    (found,) = model.best_strings(prefix=prefix, times=model, scale=scale, posterior=True).results
    assert float(found.posterior) == pytest.approx(1 - 0.5 ** (1 + scale), rel=1e-11)


def test_a_grammars_best_paths_come_with_their_trees(cli):
    grammar = "kind: grammar\nstart: S\nrules: [[S, [A, S], 1/4], [S, [b], 1/2], [A, [a], 1]]\n"
    outcome = cli("best-string --best-path --top 2", grammar)
    assert outcome.out == "b\t0.5\t(S b)\nab\t0.125\t(S (A a) (S b))\n"
    assert cli("best-string --best-path --json", grammar).json["results"][0]["tree"] == "(S b)"


def test_an_infinite_mass_gives_no_posterior_and_says_so(cli):
    fields = cli("best-string doubling.yaml --max-len 2 --posterior --json").json
    assert fields["results"][0]["posterior"] is None and "no posterior" in fields["note"]


def test_the_iterator_gives_the_list_and_never_ends_in_silence():
    model = network(0)
    streamed = [found.string for found in islice(model.stream_best_strings(), 100)]
    assert streamed == [found.string for found in model.best_strings(100).results]
    assert [string for string, _ in rnnwa.loads(TRAP).stream_best_strings()] == ["b", "aac", "abc"]
    with pytest.raises(rnnwa.LimitError, match="0 results are proved"):
        next(model.stream_best_strings(timeout=0))


def test_streamed_lines_are_each_printed_once(cli, monkeypatch):
    in_process = cli("best-string a-star-b.yaml --top 100").out
    monkeypatch.setattr(supervision, "supervise", _SUPERVISE)
    assert cli("best-string a-star-b.yaml --top 100").out == in_process
    assert [line.split("\t")[0] for line in in_process.splitlines()] == ["a" * n + "b" for n in range(100)]


_SUPERVISE = supervision.supervise


def test_the_summary_counts_misses_but_not_ties(cli, tmp_path):
    (tmp_path / "m.yaml").write_text(TRAP)
    outcome = cli("best-string m.yaml --file - --beam 1 --beam 2 --json", "\na\n")
    assert [[rival["missed"] for rival in line["compare"]] for line in outcome.lines] == [
        [True, True, False, False],
        [False] * 4,
    ]
    assert "beam 1 missed the best string in 1 of 2 searches (50.0%)" in outcome.err
    assert "beam 2 missed the best string in 0 of 2" in outcome.err


@pytest.mark.parametrize(("penalty", "string"), [(0, "b"), (0.3, "b"), (0.5, "aac"), (1, "aac")])
def test_a_length_penalty_ranks_what_the_beam_found(penalty, string):
    """ln 0.4 / 2^A and ln 0.3 / 4^A cross at A = 0.39."""
    rivals = rnnwa.loads(TRAP).best_strings(beam=3, length_penalty=penalty).rivals
    assert (rivals[1].method, rivals[1].string, rivals[1].missed) == ("beam 3", string, string != "b")


def test_single_precision_is_exhaustive_and_passes_the_check(cli):
    network(1).save("m.yaml")
    outcome = cli("best-string m.yaml --float32 --check --json")
    assert (outcome.status, outcome.json["status"], outcome.json["basis"]) == (
        0,
        "exhaustive",
        "floating-point",
    )


def test_a_terminal_shows_costs_for_a_model_that_is_written_in_costs(cli, monkeypatch):
    monkeypatch.setattr("rnnwa.cli.output.on_terminal", lambda: True)
    spec = cli("import att - --acceptor", "0 1 a 2.5\n1\n").out
    header, _, row = cli("best-string", spec).out.splitlines()
    assert (header.split()[-1], row.split()[-1]) == ("cost", "2.5")


def test_a_near_miss_of_the_threshold_is_pointed_out(cli):
    outcome = cli("best-string geometric.yaml --top all --threshold 0.12500000000001")
    assert outcome.out == "a\t0.5\naa\t0.25\n" and "aaa misses the threshold by rounding alone" in outcome.err
