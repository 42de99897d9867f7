"""The bound on the spectral norm is true and tight, and only networks that contract pass."""

import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from oracles import model_from
from small_networks import HIDDEN_LEAK, all_proofs, claim_of, network, tiny_network

from rnnwa.budget import Budget
from rnnwa.check.claims import Certificate
from rnnwa.check.networks import norm_bounds
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.numbers import Numbers
from rnnwa.recurrent.consistency.portfolio import decide

CONTRACTION = Certificate("contraction", {})


def contracts(weights, **keys):
    rows = {"a": [1] * len(weights)}
    return claim_of(network(weights, rows, rows, **keys), CONTRACTION) is not None


@pytest.mark.parametrize("rank", [1, 2, 6])
@pytest.mark.parametrize("scale", [Fraction(999, 1000), Fraction(1, 3), Fraction(1, 10**400)])
def test_every_bound_is_above_the_norm_and_the_best_is_close(rank, scale):
    rng = np.random.default_rng(rank)
    whole = rng.integers(-9, 10, (6, rank)) @ rng.integers(-9, 10, (rank, 6))
    factor = scale / Fraction(np.linalg.norm(whole, 2))
    with Balls(), mpmath.workdps(60):
        norm = max(mpmath.svd_r(mpmath.matrix(whole.tolist()), compute_uv=False))
        norm *= mpmath.mpf(factor.numerator) / factor.denominator
        bounds = norm_bounds(Numbers.of(whole.astype(object) * factor), Budget())
        best = min(mpmath.mpf(bound.upper().man_exp()) for bound in bounds)
        assert norm <= best < norm * 1.0001 + 1e-50


@pytest.mark.parametrize("seed", range(20))
def test_rounding_never_hides_a_norm_of_one(seed):
    shares = random.Random(seed).sample(range(1, 1000), 5)
    projection = [[Fraction(x * y, sum(z * z for z in shares)) for x in shares] for y in shares]
    assert not contracts(projection)
    assert contracts([[entry * (1 - Fraction(1, 10**12)) for entry in row] for row in projection])


@pytest.mark.parametrize(
    ("slope", "expected"), [(0.25, True), (1.5, True), (-1.5, True), (2, False), (-2, False)]
)
def test_a_steep_slope_counts(slope, expected):
    assert contracts([[0.5]], activation="leaky-relu", slope=slope) == expected


@pytest.mark.parametrize("size", [1, "1e100", "1e200", "1e400"])
def test_a_large_weight_is_refused(size):
    assert not contracts([[0, size], [0, 0]])


def test_a_small_spectral_radius_is_not_enough():
    assert claim_of(HIDDEN_LEAK, CONTRACTION) is None


@pytest.mark.parametrize("seed", range(12))
def test_every_layer_of_the_core_must_contract(seed):
    document = tiny_network(random.Random(seed))
    for layer in document["layers"]:
        layer["weights"] = [[Fraction(weight) / 16 for weight in row] for row in layer["weights"]]
    model = model_from(document)
    assert claim_of(model, CONTRACTION).verdict == "consistent"
    assert {claim.verdict for _, claim in all_proofs(model, 100)} == {"consistent"}
    lowest = document["layers"][0]
    lowest["weights"][0][0] = 1
    in_core = lowest.get("activation") in ("relu", "leaky-relu", "linear")
    assert (claim_of(model_from(document), CONTRACTION) is None) == in_core


def test_a_wide_network_whose_rows_add_up_to_far_more_than_one():
    signs = np.random.default_rng(0).choice([-1, 1], (200, 200))
    rows = {"a": [1] * 200, "b": [0] * 200}
    result = decide(network((signs / 32).tolist(), rows, rows), Budget(20))
    assert (result.verdict, result.method) == ("consistent", "contraction")
