"""The total mass of grammars, its certificates, the expected length and normalisation."""

import random
from decimal import Decimal
from fractions import Fraction

import mpmath
import pytest
from grammar_oracles import mass, model_of, random_grammar

import rnnwa


def proved(model, folder, **options):
    result = model.consistency(certificate=folder / "c.json", **options)
    assert model.verify(folder / "c.json").claim.verdict == result.verdict
    return result


def trees(p, q):
    return model_of([("S", "SS", p), ("S", "a", q)])


@pytest.mark.parametrize("total", ["4/5", "1", "13/10"])
def test_random_grammars_have_mpmaths_fixed_points(total, tmp_path):
    compared = 0
    for seed in range(25):
        rules = random_grammar(random.Random(seed), total=Fraction(total))
        result, expected = proved(model_of(rules), tmp_path, digits=30), mass(rules)
        assert result.verdict != "unknown"
        compared += expected is not None
        if expected == mpmath.inf:
            assert result.verdict == "divergent"
        elif expected is not None:
            with mpmath.workdps(50):
                assert all(
                    abs(mpmath.mpf(str(x)) - expected) <= 1e-28 * expected
                    for x in (result.lower, result.upper)
                )
    assert compared > 20


@pytest.mark.parametrize(
    ("p", "q", "verdict", "exact"),
    [
        ("1/2", "1/2", "consistent", "1"),
        ("1/2 - 1e-60", "1/2 + 1e-60", "consistent", "1"),
        ("1/2 + 1e-60", "1/2 - 1e-60", "inconsistent", None),
        ("1", "1/4", "inconsistent", "1/2"),
        ("1", "1/4 - 2e-60", "inconsistent", None),
        ("1", "1/4 + 1e-60", "divergent", None),
        ("1", "1/2", "divergent", None),
        ("1e-500", "1e499", "inconsistent", None),
        ("1e-500", "1e500", "divergent", None),
        ("1", "0", "inconsistent", "0"),
    ],
)
def test_near_the_critical_point(p, q, verdict, exact, tmp_path):
    result = proved(trees(p, q), tmp_path)
    assert result.verdict == verdict
    assert exact in (None, result.exact)


@pytest.mark.parametrize(
    ("rules", "verdict"),
    [
        ([("S", "S", 1)], "inconsistent"),
        ([("S", "aS", 1), ("S", "", 1)], "divergent"),
        ([("S", "aA", "1/3"), ("A", "S", 3), ("A", "b", 1)], "divergent"),
        ([("S", "AAA", "1/2"), ("S", "a", "1/2"), ("A", "S", "2/3"), ("A", "b", "1/3")], "consistent"),
        ([("S", "SS", "1/2"), ("S", "A", "1/2"), ("A", "AA", "1/2"), ("A", "a", "1/2")], "consistent"),
        ([("S", "A", 2), ("A", "AA", "2/3"), ("A", "a", "1/3")], "consistent"),
        ([("S", "a", 1), ("A", "AA", 5), ("A", "a", 5), ("S", "AB", 1), ("B", "B", 1)], "consistent"),
    ],
)
def test_exact_verdicts(rules, verdict, tmp_path):
    assert proved(model_of(rules), tmp_path).verdict == verdict


def large(size, branching, leaf):
    """Every nonterminal has the mass of the one in `trees(branching, leaf)`."""
    rng = random.Random(0)
    rules = [[f"N{n}", [f"N{(n + 1) % size}", f"N{rng.randrange(size)}"], branching] for n in range(size)]
    return rnnwa.loads(f"kind: grammar\nrules: {rules + [[f'N{n}', ['a'], leaf] for n in range(size)]}")


@pytest.mark.parametrize("size", [40, 1001])
def test_large_parts(size, tmp_path):
    assert proved(large(size, "1/2", "1/2"), tmp_path).verdict == "consistent"
    assert proved(large(size, "0.51", "1/2"), tmp_path).verdict == "divergent"
    result = proved(large(size, "1/4", "1/4"), tmp_path)
    assert result.lower < 2 - Decimal(3).sqrt() < result.upper < result.lower + Decimal("1e-16")


def test_a_mass_with_a_vast_exponent(tmp_path):
    rules = [[f"N{n}", [f"N{n + 1}"] * 2, "1/2"] for n in range(50)] + [["N50", ["a"], 1]]
    result = proved(rnnwa.loads(f"kind: grammar\nrules: {rules}"), tmp_path)
    assert result.upper.adjusted() == int(mpmath.floor((1 - 2**50) * mpmath.log10(2)))


def test_the_leaks_are_named():
    rules = [("S", "AB", "1/2"), ("S", "C", "1/2"), ("A", "AA", "3/4"), ("A", "a", "1/4"), ("B", "b", 1)]
    result = model_of([*rules, ("C", "aC", 1)]).consistency()
    assert (result.exact, result.details["leaking"]) == ("1/6", ["C", "S", "A"])
    assert "No derivation from 'C' ever ends. The rules for 'A' branch" in result.reason


@pytest.mark.parametrize(
    ("p", "length"), [("1/3", 2), ("2/3", 2), ("1/4", 1.5), ("1/2", Decimal("Infinity"))]
)
def test_the_expected_length(p, length):
    expected = trees(p, f"1 - {p}").consistency().details["expected_length"]
    assert expected.lower == expected.upper == length


def test_an_irrational_expected_length():
    expected = trees("1/4", "1/4").mass_by_length().expected
    assert (
        expected.lower
        < Decimal("0.5") + 1 / Decimal(3).sqrt()
        < expected.upper
        < expected.lower + Decimal("1e-15")
    )


@pytest.mark.parametrize("seed", range(15))
def test_normalisation_keeps_the_proportions(seed, recwarn):
    rules = [*random_grammar(random.Random(seed), total=Fraction(3, 5)), ("S", "ab", Fraction(1, 10))]
    model, strings = model_of(rules), ["", "a", "ab", "bba"]
    normal = model.normalize()
    assert normal.consistency().verdict == "consistent"
    expected = model.weights(strings).floats() / float(mass(rules))
    assert list(normal.weights(strings).floats()) == pytest.approx(list(expected), rel=1e-12, abs=0)
    assert recwarn or model.consistency().exact


@pytest.mark.parametrize(("q", "problem"), [(1, "infinite"), (0, "weighs 0")])
def test_what_cannot_be_normalised(q, problem):
    with pytest.raises(rnnwa.InputError, match=problem):
        trees(1, q).normalize()
