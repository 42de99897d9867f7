"""The quick ways through large graphs, against the plain ones."""

import math
import random
from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from flint import arb
from oracles import model_from

import rnnwa
from rnnwa.automata.mass.double_length import enclose
from rnnwa.automata.mass.solver import Solver, exact_masses
from rnnwa.budget import Budget
from rnnwa.check import paths
from rnnwa.numeric.balls import Balls, as_fraction


@pytest.mark.parametrize("seed", range(5))
def test_scipy_reaches_the_same_nodes(seed, monkeypatch):
    sources, targets = np.random.default_rng(seed).integers(60, size=(2, 100))
    plain = paths._reachable(60, sources, targets, sources[0])
    monkeypatch.setattr(paths, "_MANY_EDGES", 0)
    assert 1 < plain.sum() < 60
    assert (paths._reachable(60, sources, targets, sources[0]) == plain).all()


def random_graph(seed):
    """Each state stops, or else spreads almost all its weight. Its mass may be of any size."""
    rng, size = random.Random(seed), 3 + seed % 9
    stop, reach = Fraction(1, 10 ** rng.choice([1, 3, 7])), rng.choice([0, 30, 900])
    units, arcs = [Fraction(10) ** rng.randint(-reach, reach) for _ in range(size)], []
    for source in range(size):
        shares = [rng.randint(1, 999) for _ in range(rng.randint(1, 6))]
        for share in shares:
            target, weight = rng.randrange(size), (1 - stop) * share / sum(shares)
            arcs.append([source, rng.choice(["a", "b", ""]), target, weight * units[source] / units[target]])
    final = {state: stop * rng.randint(1, 7) * unit / 7 for state, unit in enumerate(units)}
    document = {"kind": "wfa", "initial": {0: 1}, "arcs": arcs, "final": final}
    return paths.path_graph(model_from(document).spec).trimmed()


@pytest.mark.parametrize("seed", range(40))
def test_double_length_encloses_every_exact_mass(seed):
    graph = random_graph(seed)
    found, (truths, _) = enclose(graph, Budget()), exact_masses(graph, Budget(), patient=True)
    for truth, high, low, margin, exponent in zip(
        truths, *found[:2], found.margins[0], found.exponents, strict=True
    ):
        scaled = as_fraction(truth) / Fraction(2) ** int(exponent)
        assert (
            abs(scaled - Fraction(high) - Fraction(low)) <= Fraction(found.error * margin) < scaled / 10**17
        )
    with Balls(192):
        assert found.total().contains(arb(truths[0]))


@pytest.mark.parametrize("loop", ["1", "1.0000000000000000000001", "3"])
def test_double_length_gives_nothing_for_a_divergent_sum(loop):
    arcs = [[0, "a", 1, "1/3"], [1, "a", 0, 3 * Fraction(loop)]]
    document = {"kind": "wfa", "initial": {0: 1}, "final": {0: 1}, "arcs": arcs}
    assert enclose(paths.path_graph(model_from(document).spec).trimmed(), Budget()) is None


@pytest.mark.parametrize(("steps", "reach"), [((1, 7), 0), ((1, 7), 2000), ((1, -1), 0)])
def test_a_large_automaton_needs_no_solve_in_balls(steps, reach, monkeypatch):
    monkeypatch.delattr(Solver, "solve")
    size, rng = 1700, random.Random(0)
    moved = [0] + [rng.randint(-reach, reach) for _ in range(size - 1)]
    targets = [[(n + step if -1 in steps else n * step + 1) % size for step in steps] for n in range(size)]
    arcs = [
        [n, symbol, target, cost + moved[n] - moved[target]]
        for n in range(size)
        for symbol, target, cost in zip("ab", targets[n], (0.75, 0.6875), strict=True)
    ]
    final = {n: 2 + moved[n] for n in range(size)}
    model = rnnwa.loads(f"{{kind: wfa, weights: neglog, initial: {{0: 0}}, arcs: {arcs}, final: {final}}}")
    with mpmath.workdps(40):
        truth = Decimal(str(mpmath.exp(-2) / (1 - mpmath.exp(-0.75) - mpmath.exp(-0.6875))))
    for result in (model.consistency(), model.mass()):
        assert result.lower <= truth <= result.upper < result.lower * Decimal("1.0000000000000002")
    assert float(model.next_symbols("ab")["a"]) == pytest.approx(math.exp(-0.75), rel=1e-12)
