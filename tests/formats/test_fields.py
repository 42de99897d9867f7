import random

import pytest

from rnnwa.formats.fields import Rows


@pytest.mark.parametrize("seed", range(30))
def test_rows_are_what_splitting_gives_and_equal_fields_share_a_number(seed):
    rng = random.Random(seed)
    characters = rng.choice(["a\0", "ab\x08\x0e\x1f!", "é\xa0\u2028\x85a"])
    stem = "".join(rng.choices(characters, k=70))
    words = [
        stem[: rng.choice([0, 6, 7, 8, 15, 16, 31, 69])] + "".join(rng.choices(characters, k=k))
        for k in [1, 2] * 40
    ]

    def line():
        fields = rng.choices(words, k=rng.randrange(5))
        return "".join(field + rng.choice([" ", "\t", "\r\v\f"]) for field in fields).removesuffix(" ") + "\n"

    pieces = ["".join(line() for _ in range(rng.randrange(40))) for _ in range(seed % 4)]
    lines = enumerate("".join(pieces).encode().split(b"\n"), 5)
    expected = [
        (number, [field.decode() for field in line.split()]) for number, line in lines if line.split()
    ]
    rows = Rows.of("file", pieces, 5)
    assert [(rows.lines[row], rows.row(row)) for row in range(len(rows))] == expected
    assert sorted(rows.texts) == sorted({"", *(field for _, fields in expected for field in fields)})
