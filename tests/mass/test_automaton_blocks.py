"""Automata too large for a dense solver, built so that their masses are known."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from rnnwa.algorithms.consistency import consistency
from rnnwa.alphabet import Alphabet
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.check.automata import check
from rnnwa.errors import InputError
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights

SIZE = 1600
STATES = np.arange(SIZE)


def targets_of(shape):
    """(states, 4): a strongly connected graph, or for `blocks` a line of them."""
    drawn = np.random.default_rng(0).integers(0, SIZE, (SIZE, 3))
    following = (STATES[:, None] + 1) % SIZE
    chain = (STATES[:, None] + [1, 1, -1, -1]).clip(0, SIZE - 1)
    random = np.hstack([following, drawn])
    return {
        "random": random,
        "ring": following.repeat(4, axis=1),
        "chain": chain,
        "grid": (STATES[:, None] + [1, -1, 40, -40]) % SIZE,
        "lollipop": np.where(STATES[:, None] < 1000, np.hstack([following, drawn % 1000]), chain),
        "blocks": np.hstack([chain[:, :1], STATES[:, None] // 16 * 16 + drawn % 16]),
    }[shape]


def automaton(targets, weights, finals, initial=1, scale="real"):
    arcs = Arcs(STATES.repeat(4), np.tile(np.arange(4), SIZE), targets.ravel(), Numbers.of(weights.ravel()))
    start, final = StateWeights(STATES[:1], Numbers.of([initial])), StateWeights(STATES, Numbers.of(finals))
    return Automaton(AutomatonSpec(Alphabet.of("abcd"), range(SIZE), start, arcs, final, scale))


def stochastic(shape, stop, masses=None):
    """Each state stops with probability `stop`, and is then reweighted to have one of `masses`."""
    targets = targets_of(shape)
    masses = np.full(SIZE, Fraction(7, 10)) if masses is None else masses
    return automaton(targets, (1 - stop) / 4 * masses[:, None] / masses[targets], stop * masses)


@pytest.mark.parametrize("shape", ["random", "ring", "chain", "grid", "lollipop", "blocks"])
@pytest.mark.parametrize("stop", [Fraction(1, 10), Fraction(1, 10**25)])
def test_slow_stopping_on_any_shape(shape, stop):
    mass = Fraction(7, 10) + Fraction(1, 3**60)
    result = consistency(stochastic(shape, stop, np.full(SIZE, mass)), Budget(60), 25)
    assert result.verdict == "inconsistent"
    assert result.lower <= mass <= result.upper
    assert result.upper - result.lower <= Decimal("2e-25")


def test_simple_masses_are_recognised():
    masses = np.array([Fraction(1 + state % 7, 1 + state % 5) for state in range(SIZE)])
    result = consistency(stochastic("random", Fraction(1, 1000), masses), Budget(60))
    assert (result.verdict, result.exact) == ("consistent", "1")


def test_costs_of_a_vast_range():
    targets, logs = targets_of("random"), np.random.default_rng(1).integers(-5000, 5000, SIZE).astype(float)
    model = automaton(targets, 1.5 - logs[:, None] + logs[targets], -logs, 0, "neglog")
    expected = logs - np.log(1 - 4 * np.exp(-1.5))
    assert model.masses.rounded().log() == pytest.approx(expected, rel=1e-13)
    result = consistency(model, Budget(60))
    assert float(result.lower.ln()) == pytest.approx(expected[0], rel=1e-14)
    assert check(model.spec, result.certificate).upper == result.upper


def test_masses_that_fall_far_from_the_only_final_state():
    finals = (STATES == 0).astype(float)
    masses = automaton(targets_of("chain"), np.full((SIZE, 4), 0.2), finals).masses.rounded().log()
    assert np.diff(masses[:1000]) == pytest.approx(np.log(0.5), rel=1e-9)


@pytest.mark.parametrize("shape", ["random", "chain", "grid"])
@pytest.mark.parametrize("excess", [Fraction(1), Fraction(1, 10**12), Fraction(0)])
def test_growth_however_slight(shape, excess):
    targets, masses = targets_of(shape), np.array([Fraction(1 + state % 3) for state in range(SIZE)])
    model = automaton(targets, (1 + excess) / 4 * masses[:, None] / masses[targets], masses)
    result = consistency(model, Budget(60))
    assert check(model.spec, result.certificate).verdict == result.verdict == "divergent"


def test_one_growing_cycle_in_a_large_graph():
    targets, weights = targets_of("random"), np.full((SIZE, 4), 0.01)
    targets[8, 1], weights[7, 0], weights[8, 1] = 7, 8, 0.25
    result = consistency(automaton(targets, weights, np.ones(SIZE)), Budget(60))
    assert (result.verdict, sorted(result.details["cycle_states"])) == ("divergent", ["7", "8"])


@pytest.mark.parametrize(("weight", "verdict"), [(0.125, "inconsistent"), (0.5, "unknown")])
def test_signed_weights_need_absolute_convergence(weight, verdict):
    weights = np.tile([weight, weight, weight, -weight], (SIZE, 1))
    result = consistency(automaton(targets_of("random"), weights, np.ones(SIZE)), Budget(60))
    assert result.verdict == verdict
    assert result.lower is None if verdict == "unknown" else result.lower <= Fraction(4, 3) <= result.upper


def test_a_large_growing_block_has_no_completion_masses():
    with pytest.raises(InputError, match="diverges"):
        automaton(targets_of("random"), np.full((SIZE, 4), 0.5), np.ones(SIZE)).masses.rounded()
