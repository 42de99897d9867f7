"""The laws of a `Stepper`, on every rung of the ladder of precision and for every kind of model."""

import mpmath
import numpy as np
import pytest
from conformance.cases import each_case, encloses
from oracles import all_strings

from rnnwa.algorithms.union import widened
from rnnwa.alphabet import Alphabet
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.long_intervals import LongIntervals

RUNGS = {
    "doubles": lambda model: Doubles(),
    "intervals": lambda model: Intervals(),
    "limbs": lambda model: LongIntervals(2),
    "balls": lambda model: Balls(128),
    "exact": lambda model: model.exact_arithmetic(128),
}
each_rung = pytest.mark.parametrize("rung", RUNGS)


def stepper_of(case, rung):
    model = case.build()
    with RUNGS[rung](model) as arithmetic:
        return model.stepper(arithmetic)


def batches(stepper, symbols="ab", longest=3):
    """The prefixes of each length and their state. Rows are shuffled, and one comes twice."""
    rng, prefixes, state = np.random.default_rng(0), [""], stepper.start()
    for _ in range(longest + 1):
        yield prefixes, state
        cells = rng.permutation(len(prefixes) * len(symbols))
        rows, labels = np.divmod(np.append(cells, cells[0]), len(symbols))
        prefixes = [prefixes[row] + symbols[label] for row, label in zip(rows, labels, strict=True)]
        state = stepper.extend(state, rows, labels)


def assert_holds(arithmetic, weights, expected):
    """Proved rungs enclose each positive part and doubles are near it. All are sharp and know the sign."""
    bounds, slack = arithmetic.log_bounds(weights), 1e-12 * isinstance(arithmetic, Doubles)
    ends = zip(bounds.lower.ravel(), bounds.upper.ravel(), bounds.may_be_negative.ravel(), strict=True)
    for (lower, upper, negative), value in zip(ends, expected, strict=True):
        lower, upper = mpmath.exp(lower - slack), mpmath.exp(upper + slack)
        assert encloses(lower, max(value, 0), upper)
        assert upper - lower <= 1e-9 * abs(value)
        assert negative or value >= 0


def assert_children(case, stepper, prefixes, state, symbols="ab"):
    children = stepper.children(state)
    cells = list(zip(children.rows.tolist(), children.symbols.tolist(), strict=True))
    assert cells == sorted(set(cells))
    masses = {
        (row, label): 0 if "c" in prefix + symbol else case.mass(prefix + symbol)
        for row, prefix in enumerate(prefixes)
        for label, symbol in enumerate(symbols)
    }
    assert_holds(stepper.arithmetic, children.masses, [masses.pop(cell) for cell in cells])
    assert not any(masses.values())


@each_case()
def test_the_oracle_adds_up(case):
    for prefix in all_strings("ab", 3):
        parts = case.weight(prefix) + case.mass(prefix + "a") + case.mass(prefix + "b")
        assert encloses(parts, case.mass(prefix), parts)
    assert case.build().signed == case.signed


@each_case()
@each_rung
def test_weights_and_prefix_masses(case, rung):
    stepper = stepper_of(case, rung)
    with stepper.arithmetic as arithmetic:
        for prefixes, state in batches(stepper):
            assert len(state) == len(prefixes)
            rows = np.append(np.arange(len(prefixes))[::-1], 0)
            assert_holds(
                arithmetic, stepper.weight(state, rows), [case.weight(prefixes[row]) for row in rows]
            )
            assert_children(case, stepper, prefixes, state)


@each_case(lambda case: not case.signed)
@each_rung
def test_probabilities_are_shares_of_the_prefix_mass(case, rung):
    stepper = stepper_of(case, rung)
    with stepper.arithmetic as arithmetic:
        for prefixes, state in batches(stepper):
            shares = [case.mass(p) and case.following(p)[name] for p in prefixes for name in "ab$"]
            assert_holds(arithmetic, stepper.probabilities(state), shares)


@each_case(lambda case: not case.signed)
def test_children_below_the_floor_are_counted_in_the_rest(case):
    stepper = stepper_of(case, "intervals")
    with stepper.arithmetic:
        for prefixes, state in batches(stepper):
            children = stepper.children(state, floor=-3.0)
            listed = set(zip(children.rows.tolist(), children.symbols.tolist(), strict=True))
            for row, prefix in enumerate(prefixes):
                left = [case.mass(prefix + "ab"[label]) for label in (0, 1) if (row, label) not in listed]
                assert all(mass <= mpmath.exp(-3) for mass in left)
                assert sum(left) <= (0 if children.rest is None else mpmath.exp(children.rest.upper[row]))


@each_case()
@each_rung
def test_a_run_is_its_steps(case, rung):
    stepper, string = stepper_of(case, rung), "ba" * 20
    with stepper.arithmetic as arithmetic:
        state = stepper.run(stepper.start(), np.array(["ab".index(symbol) for symbol in string]))
        bounds = arithmetic.log_bounds(stepper.weight(state, np.arange(1)))
    weight = max(case.weight(string), 0)
    assert mpmath.exp(bounds.lower[0] - 1e-9) <= weight <= mpmath.exp(bounds.upper[0] + 1e-9)
    assert not weight or bounds.upper[0] - bounds.lower[0] < 1e-6


@each_case()
def test_prefixes_with_equal_keys_have_proportional_completions(case):
    stepper, seen = stepper_of(case, "exact"), {}
    with stepper.arithmetic:
        for prefixes, state in batches(stepper):
            keys = stepper.keys(state)
            for prefix, key in () if keys is None else zip(prefixes, keys, strict=True):
                weights = np.array([float(case.weight(prefix + rest)) for rest in all_strings("ab", 2)])
                if key is None:
                    assert not weights.any()
                else:
                    direction = weights / weights[np.abs(weights).argmax()]
                    assert list(seen.setdefault(key.direction, direction)) == pytest.approx(list(direction))


@each_case()
@pytest.mark.parametrize("rung", ["doubles", "intervals", "exact"])
def test_a_stepper_on_a_larger_alphabet_gives_new_symbols_no_weight(case, rung):
    stepper = widened(stepper_of(case, rung), Alphabet.of("ab"), Alphabet.of("bca"))
    with stepper.arithmetic as arithmetic:
        for prefixes, state in batches(stepper, "bca", 2):
            weights = [0 if "c" in prefix else case.weight(prefix) for prefix in prefixes]
            assert_holds(arithmetic, stepper.weight(state, np.arange(len(state))), weights)
            assert_children(case, stepper, prefixes, state, "bca")
