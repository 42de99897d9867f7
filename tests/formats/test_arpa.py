import itertools
import math
import random

import pytest
from damage import fuzz

from rnnwa.api.formats import import_arpa
from rnnwa.errors import InputError

BIGRAM = """\\data\\
ngram 1=3
ngram 2=2

\\1-grams:
-99\t<s>\t-0.25
-0.5\ta\t-0.125
-0.75\t</s>

\\2-grams:
-0.1\t<s> a
-0.2\ta </s>

\\end\\
"""


@pytest.fixture
def imported(tmp_path):
    def read(text):
        (tmp_path / "m.arpa").write_text(text)
        return import_arpa(tmp_path / "m.arpa")

    return read


def random_ngrams(rng, order, closed):
    """N-grams with a logarithm and a back-off. If `closed`, each has its prefix and its suffix."""
    table = {}
    for length in range(1, order + 1):
        for ngram in itertools.product(["<s>", "a", "b", "</s>"], repeat=length):
            possible = "<s>" not in ngram[1:] and "</s>" not in ngram[:-1]
            allowed = not closed or (possible and ngram[1:] in table and ngram[:-1] in table)
            if length == 1 or (allowed and rng.random() < (0.8 if closed else 0.3)):
                backoff = rng.choice([0, rng.randint(-8, 2) / 8]) if length < order else 0
                table[ngram] = (rng.randint(-16, 0) / 8, backoff)
    return table


def arpa_text(table, order):
    sections = [[ngram for ngram in table if len(ngram) == length] for length in range(1, order + 1)]
    lines = ["\\data\\", *(f"ngram {n}={len(section)}" for n, section in enumerate(sections, 1))]
    for n, section in enumerate(sections, 1):
        lines += ["", f"\\{n}-grams:"]
        lines += [f"{table[g][0]}\t{' '.join(g)}\t{table[g][1] or ''}".rstrip() for g in section]
    return "\n".join([*lines, "", "\\end\\", ""])


def log10_weight(table, order, words):
    """The definition of back-off, word by word."""

    def conditional(ngram):
        if ngram in table:
            return table[ngram][0]
        return table.get(ngram[:-1], (0, 0))[1] + conditional(ngram[1:])

    padded = ("<s>", *words, "</s>")
    return sum(conditional(padded[max(0, end - order) : end]) for end in range(2, len(padded) + 1))


SENTENCES = [words for length in range(6) for words in itertools.product("ab", repeat=length)]


@pytest.mark.parametrize("seed", range(30))
def test_weights_follow_the_definition(seed, imported):
    order = 1 + seed % 5
    table = random_ngrams(random.Random(seed), order, closed=seed % 2)
    weights = imported(arpa_text(table, order)).weights(map(" ".join, SENTENCES))
    for number, words in enumerate(SENTENCES):
        assert weights[number].log / math.log(10) == pytest.approx(
            log10_weight(table, order, words), abs=1e-12
        )


@pytest.mark.parametrize("name", ["<unk>", "<UNK>", None])
def test_unknown_words_weigh_what_kenlm_gives_them(name, imported):
    text = BIGRAM.replace("1=3", "1=4").replace("-0.75", f"-2\t{name}\t-1\n-0.75") if name else BIGRAM
    weight = imported(text).weight("a owl", unknown="<unk>")
    assert weight.log / math.log(10) == pytest.approx(-0.1 - 0.125 - (3 if name else 100) - 0.75)


@pytest.mark.parametrize(
    "text",
    [
        BIGRAM,
        "\ufeff" + BIGRAM.replace("\n", " \r\n").rstrip(),
        "Made by a toolkit.\n" + BIGRAM.replace("\t", "  ").replace("ngram 1=", "ngram  1=   "),
        BIGRAM.replace("\n", "\n\n").replace("-99", "0"),
        BIGRAM.replace("-0.", "−0.").replace("-99", "-inf"),
        BIGRAM.replace("ngram 2=2", "ngram 2=3\nngram 3=0").replace("\\2-grams:", "\\2-grams:\n-1 <s> <s>"),
    ],
)
def test_spellings_of_one_model(text, imported):
    model = imported(text)
    assert model.symbols == ("a", "<unk>")
    logs = [model.weight(string).log / math.log(10) for string in ["", "a", "a a"]]
    assert logs == pytest.approx([-1, -0.3, -0.925])


def test_an_impossible_ngram_does_not_back_off(imported):
    assert imported(BIGRAM.replace("-0.1\t", "-inf\t")).weight("a") == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", ":1: .*not an ARPA file"),
        ("\\data", "iARPA\n\\data", ":1: .*compile-lm"),
        ("ngram 2=2", "ngram 3=2", ":3: expected `ngram 2=COUNT`"),
        ("ngram 2=2", "ngram 2=3", ":3: .*promises 3 2-grams, but there are 2"),
        ("\\end\\", "", ":3: the file is cut short"),
        ("\\2-grams:", "\\3-grams:", ":10: expected the line"),
        ("<s> a", "a </s>", ":12: .*listed twice"),
        ("<s> a", "<s>", ":11: a line here must"),
        ("-0.5", "-0,5", ":7: .*decimal point"),
        ("-0.5", "0.5", ":7: the log probability '0.5' is positive"),
        ("<s> a", "a -0.5", ":11: '-0.5' is not among the 1-grams"),
        ("\\end\\\n", "\\end\\\n" + BIGRAM, ":15: .*one model a file"),
        ("<s>\t-0.25\n-0.5\ta", "<unk>\n-0.5\t<UNK>", ":7: both <unk> and <UNK>"),
        ("-0.5", "nan", ":7: 'nan' is not a number"),
        ("</s>", "b", ":1: no n-gram ends in </s>"),
        ("ngram 2=2", "\n".join(f"ngram {n}=0" for n in range(2, 50)), ":34: .*limit of 32"),
    ],
)
def test_errors(old, new, message, imported):
    with pytest.raises(InputError, match=r"m\.arpa" + message):
        imported(BIGRAM.replace(old, new))


def test_the_command(cli):
    assert cli("eval - a", cli("import arpa -", BIGRAM).out).out == f"a\t{10**-0.3:.12g}\n"


def test_fuzz(tmp_path):
    text = arpa_text(random_ngrams(random.Random(1), 3, closed=True), 3)
    fuzz(import_arpa, text.encode(), tmp_path / "m.arpa")
