"""`rnnwa net activations`."""

from pathlib import Path

import numpy as np
import pytest

import rnnwa


def test_the_slopes_are_the_derivatives_of_the_values():
    points = np.array([-3.5, -0.2, 0.7, 6])
    below, above = rnnwa.activations(points - 1e-6), rnnwa.activations(points + 1e-6)
    for name, curve in rnnwa.activations(points).items():
        assert curve.slopes == pytest.approx((above[name].values - below[name].values) / 2e-6, abs=1e-8)
    assert below["sigmoid"].values == pytest.approx(1 / (1 + np.exp(1e-6 - points)))


def test_the_command_prints_and_draws_each_function(cli):
    pytest.importorskip("matplotlib")
    assert "sigmoid\t0\t0.5\t0.25\n" in cli("net activations --at 0 --at -1 --plot a.svg").out
    assert "sigmoid: largest slope 0.25" in Path("a.svg").read_text()


def test_an_input_must_be_finite(cli):
    assert "--at must be a finite number" in cli("net activations --at nan").err
