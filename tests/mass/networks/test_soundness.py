"""No checker accepts a false claim, whatever is done to the certificate or to the network."""

import copy
import random
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from flint import arb
from oracles import model_from
from small_networks import EXAMPLES, FIBONACCI, claim_of, network, proof, tiny_network

from rnnwa.check.claims import Certificate, InvalidCertificateError
from rnnwa.check.core import Core, is_positive_definite
from rnnwa.check.networks import CHECKERS, check
from rnnwa.check.quadratic import Window
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.doubles import Doubles

JUNK = [
    None,
    True,
    "x",
    "1/0",
    -1,
    0,
    1,
    3,
    0.5,
    -0.5,
    1e300,
    10**400,
    float("nan"),
    float("inf"),
    [],
    {},
    [[]],
]


@cache
def example(name):
    finder, _, _, model = EXAMPLES[name]
    return model, *proof(model, finder)


def places(value):
    """Each (container, key) in a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []:
        yield value, key
        yield from places(value[key])


def assert_agree(claims):
    assert len({claim.verdict for claim in claims}) <= 1
    assert all(one.lower <= other.upper for one in claims for other in claims)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_damaged_certificate_is_refused_or_still_true(name):
    model, certificate, claim = example(name)
    rng, refused = random.Random(name), 0
    for _ in range(60):
        data = copy.deepcopy(certificate.data)
        container, key = rng.choice(list(places(data)))
        if rng.random() < 0.2:
            del container[key]
        else:
            container[key] = copy.deepcopy(rng.choice(JUNK))
        damaged = claim_of(model, Certificate(certificate.method, data))
        refused += damaged is None
        assert_agree([claim, damaged or claim])
    assert refused >= 20


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_certificate_proves_nothing_false_of_another_network_or_under_another_name(name):
    data = example(name)[1].data
    for other in EXAMPLES:
        model, _, truth = example(other)
        assert_agree([truth, *filter(None, (claim_of(model, Certificate(each, data)) for each in CHECKERS))])


def refusal(model, method, data):
    with pytest.raises(InvalidCertificateError) as error:
        check(model.spec, Certificate(method, data))
    return str(error.value)


def test_a_box_must_hold_the_start_close_under_steps_and_bound_the_gaps():
    model = network([[0.5]], {"$": [3], "a": [1], "b": [2]}, {"a": [1], "b": [0]})
    box = {"delay": 0, "depth": 0}
    assert check(model.spec, Certificate("box", box | {"ends": [2, 4]})).verdict == "consistent"
    assert "step leads out" in refusal(model, "box", box | {"ends": [2, np.nextafter(4, 0).item()]})
    assert "unbounded box" in refusal(model, "box", box | {"ends": [2, None]})
    late = network([[0.5]], {"$": [5], "a": [1], "b": [2]}, {"a": [1], "b": [0]})
    assert "outside the boxes" in refusal(late, "box", box | {"ends": [2, 4]})


def test_a_polynomial_must_hold_for_ever():
    # The second neuron wakes at step 1000, and then stopping wins.
    model = network([[1, 0], [1, 0]], {"a": [1, -1000]}, {"a": [1, -2]})
    loop = {"loop": [[0, 1]], "rates": ["1", "1"]}
    assert "change sign" in refusal(model, "polynomial", loop | {"prefix": [[0, 1]]})
    assert "obey the recurrence" in refusal(model, "polynomial", loop | {"prefix": [], "rates": ["1"]})
    assert "negative" in refusal(model, "polynomial", loop | {"prefix": [], "rates": ["-1", "1"]})
    assert (
        check(model.spec, Certificate("polynomial", loop | {"prefix": [[0, 1000]]})).verdict == "consistent"
    )


def test_a_ray_must_be_reached_and_outgrow_its_inputs():
    model, certificate, _ = example("an explosion for any symbols")
    assert "inputs may push" in refusal(model, "ray", certificate.data | {"prefix": [[0, 5]]})
    assert "not proved invariant" in refusal(model, "ray", certificate.data | {"growth": 1.7})
    asleep = network(FIBONACCI, {"a": [-1, 0], "b": [-1, 0]}, {"a": [1, -1], "b": [-1, 0]})
    assert "not end in the cone" in refusal(asleep, "ray", certificate.data)
    losing = network(FIBONACCI, {"a": [1, 0], "b": [-1, 1]}, {"a": [-1, 1], "b": [-1, 0]})
    assert "likelier than stopping" in refusal(losing, "ray", certificate.data)


def test_a_rational_state_can_stay_on_a_rational_ray():
    # As in the example, but now the ray is (1, 1), and the run is on it.
    model = network([[-0.5, 3], [3, -0.5]], {"a": [1, 1], "b": [0, 0]}, {"a": [1, -0.5], "b": [-1, -1]})
    assert proof(model, "itinerary") is None
    assert proof(model, "polynomial")[1].verdict == "inconsistent"


@pytest.mark.parametrize("seed", range(10))
def test_the_facts_of_a_window_hold_on_real_runs(seed):
    rng = random.Random(seed)
    core = Core(model_from(tiny_network(rng)).spec, Doubles())
    state, values = core.step(np.array([[rng.gauss(0, 1) for _ in range(core.size)]])), []

    def relu(inputs):
        values.extend(np.maximum(inputs[0], 0))
        return np.maximum(inputs, 0)

    later = core.step(core.step(state, relu=relu), relu=relu)
    window, variables = Window(core, 2, False, {}), np.concatenate([state[0], values])
    facts = variables @ window.forms
    assert np.allclose(variables @ window.moments[-1], later[0])
    assert (facts > -1e-9).all()
    assert np.allclose(np.outer(facts, facts)[window.paired], 0)


@pytest.mark.parametrize(
    ("shift", "definite"), [(Fraction(1, 2**30), True), (0, False), (-Fraction(1, 2**90), False)]
)
def test_positive_definite_only_when_certain(shift, definite):
    factor = np.random.default_rng(0).integers(-9, 10, (6, 5)).astype(object)
    with Balls():
        matrix = each(arb, factor @ factor.T) + np.identity(6, object) * arb(float(shift))
        assert is_positive_definite(matrix) == definite
        assert not is_positive_definite(matrix + arb(0, 1))
