"""The quick ways through large graphs, against the plain ones."""

import numpy as np
import pytest
from flint import arb

import rnnwa
from rnnwa.automata.mass.refinement import Refinement
from rnnwa.check import paths


@pytest.mark.parametrize("seed", range(5))
def test_scipy_reaches_the_same_nodes(seed, monkeypatch):
    sources, targets = np.random.default_rng(seed).integers(60, size=(2, 100))
    plain = paths._reachable(60, sources, targets, sources[0])
    monkeypatch.setattr(paths, "_MANY_EDGES", 0)
    assert 1 < plain.sum() < 60
    assert (paths._reachable(60, sources, targets, sources[0]) == plain).all()


def test_a_well_conditioned_block_takes_one_residual_at_full_precision(monkeypatch):
    residuals, residual = [], Refinement._residual
    monkeypatch.setattr(Refinement, "_residual", lambda *given: residuals.append(1) or residual(*given))
    size = 700
    arcs = [[n, a, (k * n + 1) % size, 1 + k / 8] for n in range(size) for a, k in [("a", 1), ("b", 3)]]
    final = dict.fromkeys(range(size), 2)
    spec = f"{{kind: wfa, weights: neglog, initial: {{0: 0}}, arcs: {arcs}, final: {final}}}"
    result = rnnwa.loads(spec).consistency()
    truth = float(arb(-2).exp() / (1 - arb(-1.125).exp() - arb(-1.375).exp()))
    assert [float(result.lower), float(result.upper)] == pytest.approx([truth, truth], rel=1e-14)
    assert len(residuals) == 1
