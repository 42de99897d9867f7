"""The count of unknown symbols, and the perplexity without them."""

import math
import random

import pytest
from oracles import model_from, random_network

import rnnwa

ARPA = """\\data\\
ngram 1=5
ngram 2=3
\\1-grams:
-2 <unk> -0.25
0 <s> -0.3
-0.7 </s>
-0.4 red -0.2
-0.5 fox -0.1
\\2-grams:
-0.1 <s> red
-0.2 red fox
-0.3 fox </s>
\\end\\
"""
AUTOMATON = (
    "{kind: wfa, initial: {s: 1}, final: {t: 1/2}, arcs: [[s, '', t, 1], [t, a, s, %s], [t, b, s, 1/8]]}"
)


@pytest.mark.parametrize("word", ["owl", "<unk>"])
def test_an_ngram_model_leaves_out_the_word_and_its_back_off(word, tmp_path):
    (tmp_path / "m").write_text(ARPA)
    result = rnnwa.import_arpa(tmp_path / "m").perplexity(["red fox", f"red {word} fox"], unknown="<unk>")
    assert (result.unknown, result.symbols) == (1, 7)
    assert result.perplexity == pytest.approx(10 ** (3.95 / 7))
    assert result.known_perplexity == pytest.approx(10 ** (1.75 / 6))


@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize("cells", [("relu",), ("tanh",), ("lstm", "gru")])
def test_a_network_leaves_out_the_probability_of_the_substitute(cells, float32):
    model = rnnwa.Model(model_from(random_network(random.Random(0), cells)))
    corpus = ["ab", "?", "a??b", "b?a" * 20]
    logs = [
        model.next_symbols(text[:place].replace("?", "a"))[symbol].log
        for text in corpus
        for place, symbol in enumerate(text + "$")
        if symbol != "?"
    ]
    result = model.perplexity(corpus, unknown="a", float32=float32)
    assert result.unknown == 23
    expected = math.exp(-sum(logs) / len(logs))
    assert result.known_perplexity == pytest.approx(expected, rel=1e-5 if float32 else 1e-11)


def test_higher_precision_gives_the_same(monkeypatch):
    model = rnnwa.Model(model_from(random_network(random.Random(0), ("lstm",))))
    expected = model.perplexity(["a?b?"], unknown="a").known_perplexity
    monkeypatch.setattr(model.core, "checked_steppers", lambda use: [])
    assert model.perplexity(["a?b?"], unknown="a").known_perplexity == pytest.approx(expected, rel=1e-11)


def test_an_automaton_with_epsilon_arcs_needs_finite_masses():
    assert rnnwa.loads(AUTOMATON % "3/8").perplexity(["?b"], unknown="a").known_perplexity == pytest.approx(4)
    result = rnnwa.loads(AUTOMATON % 2).perplexity(["?b"], unknown="a")
    assert (result.perplexity, result.known_perplexity) == (pytest.approx(2), None)


def test_symbols_that_score_zero_are_counted(cli, tmp_path):
    (tmp_path / "m").write_text(rnnwa.example("a-star-b"))
    out = cli(f"perplexity {tmp_path / 'm'} - --unknown zero", "ab\n??\n").out
    assert out.endswith("unknown\t2\nknown_perplexity\t-\n")
