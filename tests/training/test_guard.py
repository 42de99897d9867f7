"""`train --consistent`: the guard neuron, and its certificate."""

import random
from dataclasses import replace

import numpy as np
import pytest
from oracles import model_from, random_network

import rnnwa
from rnnwa import Model
from rnnwa.api.training import train
from rnnwa.budget import Budget
from rnnwa.check.claims import InvalidCertificateError
from rnnwa.check.core import Request
from rnnwa.check.networks import check_guard
from rnnwa.errors import InputError
from rnnwa.numeric.numbers import Numbers
from rnnwa.recurrent.model import Network

# The first neuron doubles and votes for `a`; the second is a guard if u and k are large enough.
DOUBLING = """kind: rnn
alphabet: [a, b]
parameters: {u: 2, k: 1, side: 0}
weights: [[2, 0], [u, side]]
input: {$: [1, -50], a: [0, -50], b: [0, -50]}
prediction: {$: [0, k], a: [1, 0], b: [-3, 0]}
"""


def holds(network):
    try:
        return check_guard(network.spec, {}, Request(Budget(), 64)).verdict == "consistent"
    except InvalidCertificateError:
        return False


def leads_along(network, symbols):
    """After each symbol, the most by which another's log-probability exceeds that of stopping."""
    language, leads = network.doubles, []
    state = language.start()
    for symbol in symbols:
        with np.errstate(all="ignore"):
            state = language.extend(state, np.array([0]), np.array([symbol]))
        leads.append(state.log_next[0, :-1].max() - state.log_next[0, -1])
    return np.array(leads)


@pytest.mark.parametrize(
    ("parameters", "valid"),
    [
        ({}, True),
        ({"u": 4, "k": "1/2"}, True),
        ({"u": "2 - 10^-40"}, False),
        ({"k": "1 - 10^-40"}, False),
        ({"k": 0}, False),
        ({"u": -2, "k": -1}, False),
        ({"side": "-10^-400"}, False),
    ],
)
def test_the_condition_is_checked_exactly(parameters, valid):
    assert holds(rnnwa.loads(DOUBLING, parameters).core) == valid


@pytest.mark.parametrize("activation", ["linear", "leaky-relu"])
def test_states_that_may_be_negative_are_refused(activation):
    assert not holds(rnnwa.loads(DOUBLING + f"activation: {activation}").core)
    with pytest.raises(InputError, match="does not support"):
        train(["a"], cell=activation, consistent=True)


@pytest.mark.parametrize("cells", [["relu"], ["relu", "relu"], ["lstm", "relu"], ["linear", "relu", "relu"]])
def test_a_guard_bounds_the_lead_of_an_exploding_network_and_spares_the_corpus(cells):
    corpus, explosions = ["ab", "", "bba"], 0
    for seed in range(8):
        spec = model_from(random_network(random.Random(seed), cells)).spec
        layers = [replace(layer, weights=Numbers(np.abs(layer.weights.floats) + 1)) for layer in spec.layers]
        start = Model(Network(replace(spec, layers=tuple(layers))))
        free, training = (train(corpus, start=start, epochs=0, consistent=wanted) for wanted in (False, True))
        assert (training.consistency.verdict, holds(training.model.core)) == ("consistent", True)
        for string in corpus:
            assert training.model.weight(string).log == pytest.approx(
                free.model.weight(string).log, rel=1e-12
            )
        run = [0, 1, 1] * 20
        free_lead, lead = (leads_along(each.model.core, run)[-1] for each in (free, training))
        explosions += free_lead > 1e9
        assert lead < 0 if free_lead > 1e9 else lead <= free_lead + 1e-9
    assert explosions


def test_a_guard_may_outgrow_single_precision():
    huge = DOUBLING.replace("[[2, 0]", "[[1e30, 0]").replace("a: [1, 0]", "a: [1e30, 0]")
    training = train(["a"], start=rnnwa.loads(huge), epochs=0, consistent=True)
    assert (training.consistency.verdict, holds(training.model.core)) == ("consistent", True)


def test_the_guard_must_cover_a_relu_layer_below():
    start = Model(model_from(random_network(random.Random(1), ["relu", "relu"])))
    spec = train(["ab"], start=start, epochs=0, consistent=True).model.core.spec
    feed = spec.layers[1].input.floats.copy()
    feed[-1] = 0
    assert not holds(
        Network(replace(spec, layers=(spec.layers[0], replace(spec.layers[1], input=Numbers(feed)))))
    )


def test_training_a_relu_model_ends_with_its_verdict(cli):
    options = "--from never-halts.yaml --epochs 1 --learning-rate 1e-30 -o m.yaml --json --verdict-timeout 30"
    outcome = cli(f"train - {options}", "aaa\n")
    assert (outcome.json["verdict"], "--consistent" in outcome.err) == ("inconsistent", True)
    assert cli(f"train - {options} --consistent", "aaa\n").json["verdict"] == "consistent"
    assert cli("consistency m.yaml --json").json["verdict"] == "consistent"


@pytest.mark.parametrize("options", ["--cell relu --hidden 60 --layers 2", "--cell gru --hidden 3"])
def test_a_consistent_model_is_proved_again_from_its_file(cli, options):
    cli(f"train - {options} --epochs 5 --consistent -o m.yaml", "(())()\n()\n")
    assert cli("consistency m.yaml --json").json["method"] == ("guard" if "relu" in options else "bounded")
