import random
from fractions import Fraction

import pytest

from rnnwa.errors import InputError, LimitError
from rnnwa.spec.expressions import NumberReader, parse_number

PARAMETERS = {"p": Fraction(1, 3)}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1", "1/10"),
        ("-.8", "-4/5"),
        ("5e-1", "1/2"),
        ("010", "10"),
        ("-2/6", "-1/3"),
        ("2^-10", "1/1024"),
        ("2**3^2", "512"),
        ("-2^2", "-4"),
        ("1 - p - p", "1/3"),
        ("1/2/4", "1/8"),
        ("-(p + 1) * 3", "-4"),
        ("−1.5 × 10^−1", "-3/20"),
        ("1e−3", "1/1000"),
        ("1e-2000", "1e-2000"),
    ],
)
def test_values(text, value):
    assert Fraction(parse_number(text, PARAMETERS)) == Fraction(value)


def test_numbers_longer_than_python_prints():
    assert parse_number(f"1/1{'0' * 9000}") == Fraction(1, 10**9000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends too soon"),
        ("0,5", "decimal point"),
        ("1/0", "divides by zero"),
        ("0^-1", "divides by zero"),
        ("2^0.5", "not a whole number"),
        ("(1", "is missing"),
        ("2 p", "out of place"),
        ("P", "did you mean 'p'"),
        ("1_000", "out of place"),
        ("__import__('os')", "not a parameter"),
    ],
)
def test_errors(text, message):
    with pytest.raises(InputError, match=message):
        parse_number(text, PARAMETERS)


@pytest.mark.parametrize(
    "text",
    ["9^9^9^9", "1e999999999", "1" * 200_000, "(" * 1000 + "1", "-" * 1000 + "1", "1+" * 100_000 + "1"],
    ids=lambda text: text[:10],
)
def test_limits(text):
    with pytest.raises(LimitError):
        parse_number(text)


def test_huge_numbers_are_counted_over_a_whole_file():
    reader = NumberReader()
    with pytest.raises(LimitError, match="huge numbers"):
        for number in range(100):
            reader.parse(f"2^300000 + {number}")


def random_expression(rng, depth):
    if not depth:
        value = rng.randint(1, 9)
        return str(value), Fraction(value)
    (left, a), (right, b) = random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth))
    forms = [(f"({left} + {right})", a + b), (f"({left}-{right})", a - b), (f"({left}*-{right})", -a * b)]
    return rng.choice(forms + ([(f"({left}/{right}^2)", a / b**2)] if b else []))


def test_random_expressions():
    rng = random.Random(0)
    for _ in range(200):
        text, value = random_expression(rng, 4)
        assert parse_number(text) == value


def test_fuzz():
    rng, refused = random.Random(0), 0
    for _ in range(3000):
        text = "".join(rng.choices("0019.e+-*/^()p −²٣,", k=rng.randint(1, 7)))
        try:
            Fraction(parse_number(text, PARAMETERS))
        except InputError:
            refused += 1
    assert 0 < refused < 3000
