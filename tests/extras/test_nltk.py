"""Grammars against NLTK's reader and parsers."""

import math
import random

import pytest

import rnnwa

nltk = pytest.importorskip("nltk")


def random_text(rng):
    lines = []
    for left in "SAB":
        rights = {"'a'", "'b'"} | {
            " ".join(rng.choices(["S", "A", "B", "'a'"], k=rng.randint(2, 3))) for _ in "123"
        }
        odds = [rng.random() for _ in rights]
        choices = [
            f"{right} [{odd / sum(odds):.9f}]" for right, odd in zip(sorted(rights), odds, strict=True)
        ]
        lines.append(f"{left} -> {' | '.join(choices)}")
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(10))
def test_weights_and_best_derivations_are_nltks(seed, tmp_path):
    (tmp_path / "g.txt").write_text(text := random_text(random.Random(seed)))
    model, grammar = rnnwa.import_pcfg(tmp_path / "g.txt"), nltk.PCFG.fromstring(text)
    model.export_pcfg(tmp_path / "out.txt")
    assert nltk.PCFG.fromstring((tmp_path / "out.txt").read_text()).productions() == grammar.productions()
    weights = {(rule.lhs(), rule.rhs()): rule.prob() for rule in grammar.productions()}

    def weight(tree):
        return math.prod(weights[rule.lhs(), rule.rhs()] for rule in tree.productions())

    for string in ["a", "ab", "aab", "abab"]:
        all_weights = list(map(weight, nltk.ChartParser(grammar).parse(list(string))))
        assert float(model.weight(string)) == pytest.approx(sum(all_weights), rel=1e-12)
        [found] = model.parse([string])
        best = [tree.prob() for tree in nltk.ViterbiParser(grammar).parse(list(string))]
        assert ([weight(nltk.Tree.fromstring(str(found.tree)))] if found else []) == pytest.approx(best)
