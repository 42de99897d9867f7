import pytest

from rnnwa.alphabet import UNKNOWN, Alphabet
from rnnwa.errors import InputError

COMPOSED, DECOMPOSED = "\xe9", "e\u0301"


@pytest.mark.parametrize(
    ("symbols", "separator", "text", "string"),
    [
        ("ab", None, "aab", (0, 0, 1)),
        ("ab", None, " a a\tb ", (0, 0, 1)),
        ("a ", None, "a a", (0, 1, 0)),
        ("ab", None, "ε", ()),
        ("aε", None, "ε", (1,)),
        ("猫🙂", None, "🙂猫", (1, 0)),
        (["a", "<", "<unk>"], "", "a<unk><", (0, 2, 1)),
        (["да", "нет"], None, "нет\u3000да", (1, 0)),
        (["1\xa0000", "kg"], None, "1\xa0000 kg", (0, 1)),
        (["e", COMPOSED], None, f"e{DECOMPOSED}", (0, 1)),
        (["e", DECOMPOSED], None, f"e{COMPOSED}", (0, 1)),
        (["e", "\u0301", COMPOSED], None, DECOMPOSED + COMPOSED, (0, 1, 2)),
        (["un", f"caf{COMPOSED}"], None, f"un caf{DECOMPOSED}", (0, 1)),
    ],
)
def test_typed_strings(symbols, separator, text, string):
    assert Alphabet.of(symbols, separator).parse(text) == string


def test_unknown_symbols():
    alphabet = Alphabet.of(["the", "cat", "<unk>"])
    assert alphabet.encode(["the dog"], "zero")[0] == (0, UNKNOWN)
    assert alphabet.encode(["the dog"], "<unk>")[0] == (0, 2)
    with pytest.raises(InputError, match="the nearest is 'cat'"):
        alphabet.parse("the CAT")
    with pytest.raises(InputError, match="did you mean '<unk>'"):
        alphabet.encode(["the"], "<UNK>")
