"""Mass by length and expected length, held to sums over all strings and to closed forms."""

import math
import random
from decimal import Decimal
from fractions import Fraction

import pytest
from conformance.toy import Toy
from oracles import (
    all_strings,
    automaton_weight,
    model_from,
    network_weight,
    random_automaton,
    random_network,
)

from rnnwa import load, mass_by_length
from rnnwa.algorithms import lengths as profile
from rnnwa.algorithms.consistency import consistency
from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding.consistency import decoded_consistency
from rnnwa.algorithms.lengths import Bounded, lengths
from rnnwa.automata import lengths as automata
from rnnwa.budget import Budget
from rnnwa.cli import lengths as printing
from rnnwa.cli import output


def lengths_of(model):
    return lengths(model, Budget(), consistency(model, Budget(30)))


def holds(bounded, value, width=math.inf):
    lower, upper, value = float(bounded.lower), float(bounded.upper), float(value)
    return lower - 1e-15 * abs(value) <= value <= upper + 1e-15 * abs(value) and upper - lower <= width


@pytest.mark.parametrize(
    "kind", [{}, {"signed": True}, {"epsilons": True}, {"failures": True}, {"costs": True}], ids=str
)
@pytest.mark.parametrize("arcs", [0, 2000], ids=["doubles", "balls"])
def test_an_automaton_s_masses_are_sums_over_its_strings(kind, arcs, monkeypatch):
    monkeypatch.setattr(automata, "_RIGOROUS_ARCS", arcs)
    rng = random.Random(1)
    for _ in range(4):
        document = random_automaton(rng, states=2, **kind)
        result = lengths_of(model_from(document))
        for length, mass in enumerate(result.masses[:4]):
            total = sum(automaton_weight(document, text) for text in all_strings("ab", length, length))
            assert holds(mass, total, 1e-9 * abs(total))


def test_expected_lengths_of_automata(cli):
    assert holds(lengths_of(load("mixture.yaml").core).expected, 0.75, 1e-15)
    assert holds(lengths_of(load("loop.yaml", {"p": "0.99", "q": 7}).core).expected, 99, 1e-12)
    assert holds(lengths_of(load("loop.yaml", {"p": "-1/2"}).core).expected, Fraction(-1, 3), 1e-15)
    divergent = lengths_of(load("doubling.yaml").core)
    assert divergent.expected is None and divergent.longer.upper.is_infinite()
    assert holds(divergent.masses[5], 64, 0)


@pytest.mark.parametrize("cell", ["lstm", "relu", "step"])
@pytest.mark.parametrize("work", [10**5, 10**8], ids=["narrow", "wide"])
def test_a_network_s_bounds_hold_its_masses(cell, work, monkeypatch):
    monkeypatch.setattr(profile, "SECOND", work)
    document = random_network(random.Random(2), [cell], units=2)
    document["prediction_bias"]["$"] += 1
    result = lengths_of(model_from(document))
    for length, mass in enumerate(result.masses[:5]):
        total = sum(network_weight(document, text) for text in all_strings("ab", length, length))
        assert holds(mass, total)
        assert float(mass.value) == pytest.approx(float(total), rel=0.2)
    assert holds(Bounded.sum([*result.masses, result.longer]), 1)


def test_the_expected_length_of_a_network_with_no_memory():
    document = random_network(random.Random(3), ["tanh"], units=1)
    document["prediction"] = {"a": [0], "b": [0], "$": [0]}
    document["prediction_bias"] = {"a": 0, "b": 0, "$": 0}
    result = lengths_of(model_from(document))
    assert holds(result.expected, 2, 0.2)
    assert float(result.expected.estimate) == pytest.approx(2, abs=4 * float(result.expected.standard_error))
    assert holds(result.longer, Fraction(2, 3) ** len(result.masses))
    assert all(holds(mass, sum(2**n / 3 ** (n + 1) for n in span)) for span, mass in result.grouped(4))


def test_mass_that_leaks_is_at_no_length(cli, monkeypatch):
    monkeypatch.setattr(profile, "MAX_LENGTH", 100)
    result = lengths_of(load("never-halts.yaml").core)
    assert holds(result.masses[0], 0.11920292202211756, 1e-14)
    assert result.longer.upper < 1e-8


@pytest.mark.parametrize("total", [1, Fraction(3, 2)])
def test_a_model_with_only_a_stepper_has_its_mass_and_its_lengths(total):
    result = consistency(Toy(total), Budget())
    assert (result.verdict, result.exact) == ("consistent" if total == 1 else "inconsistent", str(total))
    for n, mass in enumerate(lengths(Toy(total), Budget(2), result).masses[:5]):
        assert holds(mass, total * Fraction(2**n * n, math.factorial(n + 1) * (n + 2)), 1e-9)


def test_a_model_that_may_leak_has_only_bounds_from_its_prefixes(monkeypatch):
    monkeypatch.setattr(Toy, "may_leak", True)
    monkeypatch.setattr("rnnwa.algorithms.beam_masses._BEAMS", [(10, 0.2)])
    result = consistency(Toy(), Budget())
    assert (result.verdict, result.upper) == ("unknown", 1) and Decimal("0.99") < result.lower < 1


def test_lengths_under_a_decoder(cli):
    result = mass_by_length(load("halts.yaml"), decoder="greedy")
    assert holds(result.expected, 23, 1e-9) and holds(result.masses[23], 1, 1e-12)
    assert all(mass.upper == 0 for mass in result.masses[:23])


def test_the_table_the_lines_and_the_picture(cli, capsys, monkeypatch, tmp_path):
    result = lengths_of(load("loop.yaml").core)
    printing.print_lengths(result)
    assert capsys.readouterr().out.splitlines()[1] == "length 1\t0.25\t0.25\t-\t-\t-"
    assert printing.lengths_fields(result)["expected_length"]["upper"] == Decimal(1)
    monkeypatch.setattr(output, "on_terminal", lambda: True)
    printing.print_lengths(result)
    assert "█" * 24 in capsys.readouterr().out
    pytest.importorskip("matplotlib")
    printing.plot_lengths(result, tmp_path / "lengths.svg")
    assert "expected length: 1 (proved)" in (tmp_path / "lengths.svg").read_text()


def test_a_long_table_leaves_time_for_the_expected_length(cli, monkeypatch):
    monkeypatch.setattr(automata, "MAX_LENGTH", 10**9)
    model = load("loop.yaml", {"p": "1 - 10^-30", "q": "10^-30"}).core
    assert holds(lengths(model, Budget(0.5), consistency(model, Budget())).expected, 1e30, 1e15)


def test_with_no_time_to_solve_an_automaton_its_decoded_lengths_are_left_open():
    arcs = [["s", "a", "s", 1]]
    model = model_from(
        {"kind": "wfa", "weights": "neglog", "initial": {"s": 0}, "arcs": arcs, "final": {"s": 0}}
    )
    rule = Decoder.parse("greedy")
    table = lengths(model, Budget(0), decoded_consistency(model, rule, Budget(0)), rule)
    assert (table.masses, table.longer) == ([Bounded(0, 1)], Bounded(0, 1))
