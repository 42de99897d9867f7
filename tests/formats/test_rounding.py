"""Writers that round keep the total mass."""

from decimal import Context, Decimal
from fractions import Fraction

import pytest

import rnnwa

LN2 = "0.6931471805599453095"
"""Just above ln 2."""


def loops(weights, final, scale="real", label="b"):
    arcs = ", ".join(
        f"[0, {symbol}, 0, {weight}]" for symbol, weight in zip(["a", label], weights, strict=True)
    )
    initial = int(scale == "real")
    return rnnwa.loads(
        f"kind: wfa\nweights: {scale}\ninitial: {{0: {initial}}}\nfinal: {{0: {final}}}\narcs: [{arcs}]"
    )


NEARLY_DIVERGENT = [
    loops(["1 - 1e-17", 0], "1e-17"),
    loops(["1/3", "2/3 - 1e-17"], "1e-17"),
    loops(["1/7", "6/7 - 1e-60"], "3e-60"),
    loops(["1/3", "2/3 - 1e-20"], "1e-20", label="''"),
    loops([LN2, LN2], 0, "neglog"),
    loops(["1e-40/3", "inf"], 0, "neglog"),
    loops(["-0.30102999566398119522"] * 2, 0, "log10"),
]


def through_att(model, path):
    rnnwa.export_att(model, path)
    return rnnwa.import_att(path)


def through_real_att(model, path):
    rnnwa.export_att(model, path, weights="real")
    return rnnwa.import_att(path, weights="real")


def through_pautomac(model, path):
    rnnwa.export_pautomac(model, path)
    return rnnwa.import_pautomac(path)


ROUND_TRIPS = pytest.mark.parametrize("round_trip", [through_att, through_real_att, through_pautomac])
pytestmark = pytest.mark.filterwarnings("ignore::rnnwa.errors.InputWarning")


@ROUND_TRIPS
@pytest.mark.parametrize("model", NEARLY_DIVERGENT)
def test_an_export_keeps_the_mass(model, round_trip, tmp_path):
    ratio = round_trip(model, tmp_path / "m.txt").consistency().upper / model.consistency().upper
    assert abs(ratio - 1) < 1e-11


@ROUND_TRIPS
@pytest.mark.parametrize("model", NEARLY_DIVERGENT)
def test_an_export_that_is_too_large_to_check_loses_mass_at_worst(model, round_trip, tmp_path, monkeypatch):
    monkeypatch.setattr("rnnwa.automata.algebra.rounding._CHECKED_ARCS", 0)
    monkeypatch.setattr("rnnwa.formats.rescaling._MANY_NUMBERS", 0)
    assert 0 < round_trip(model, tmp_path / "m.txt").consistency().lower <= model.consistency().upper


@ROUND_TRIPS
@pytest.mark.parametrize("weights", [["1/2", "1/2"], ["1/3", "2/3"], ["1/7", "6/7"]])
def test_an_infinite_mass_stays_infinite(weights, round_trip, tmp_path):
    assert round_trip(loops(weights, "1/2"), tmp_path / "m.txt").consistency().verdict == "divergent"


def test_many_costs_are_each_rounded_up_a_little(tmp_path, monkeypatch):
    monkeypatch.setattr("rnnwa.automata.algebra.rounding._CHECKED_ARCS", 0)
    monkeypatch.setattr("rnnwa.formats.rescaling._MANY_NUMBERS", 0)
    weights = [f"{digits}e{power}" for digits in range(1, 100, 3) for power in (-400, -9, -2, -1, 30)]
    arcs = ", ".join(f"[0, a, 1, {weight}]" for weight in weights)
    rnnwa.export_att(
        rnnwa.loads(f"kind: wfa\ninitial: {{0: 1}}\nfinal: {{1: 1}}\narcs: [{arcs}]"), tmp_path / "m"
    )
    for weight, line in zip(weights, (tmp_path / "m").read_text().splitlines()[:-1], strict=True):
        cost = Fraction(Decimal(weight).ln(Context(50)).copy_negate())
        assert 0 <= Fraction(line.split()[-1]) - cost < 3e-15 * (1 + abs(cost))


@pytest.mark.parametrize("model", [*NEARLY_DIVERGENT, loops(["1e20/3", "1/2 - 1e20/3"], 1)])
def test_normalising_with_rounding_gives_a_mass_of_one(model):
    assert rnnwa.normalize(model, rounded=True).consistency(tolerance="1e-12").verdict == "consistent"
