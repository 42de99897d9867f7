"""Operations on arc tables and the steppers on them, against sums over paths and exact rationals."""

import random
from fractions import Fraction

import numpy as np
import pytest
from flint import arb
from oracles import all_strings, automaton_weight, model_from, random_automaton

from rnnwa.algorithms.forward import forward
from rnnwa.alphabet import Strings
from rnnwa.automata import dense, operations
from rnnwa.automata.algebra.linear import as_automaton
from rnnwa.automata.sparse import SparseState
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.balls import Rationals, as_fraction
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.intervals import Intervals

TEXTS = all_strings("ab", 3)
KINDS = [{}, {"signed": True}, {"epsilons": True}, {"failures": True}, {"signed": True, "epsilons": True}]


def weights(table, alphabet, texts=TEXTS):
    stepper = as_automaton(table, alphabet).sparse(Rationals())
    return list(map(as_fraction, forward(stepper, alphabet.encode(texts))))


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_operations_give_the_weights_that_they_promise(kind, seed):
    document = random_automaton(random.Random(seed), 4, **kind)
    model, truths = model_from(document), [automaton_weight(document, text) for text in TEXTS]
    alphabet, closed = model.alphabet, model.lifted(Rationals())
    plain = operations.remove_silent_arcs(model.sparse(Rationals()), Budget())
    assert not (plain.has_epsilons or plain.has_failures)
    for table in (closed, plain, operations.trim(plain), operations.sum_parallel_arcs(closed)):
        assert weights(table, alphabet) == truths
    assert weights(operations.reverse(plain), alphabet, [text[::-1] for text in TEXTS]) == truths
    assert weights(operations.union(closed, plain), alphabet) == [2 * truth for truth in truths]
    assert not any(weights(operations.difference(plain, closed), alphabet))


def test_the_spec_stays_as_written_and_the_table_sums_arcs_that_cancel():
    arcs = [["s", "a", "s", "7/10"], ["s", "a", "s", "-4/10"]]
    model = model_from({"kind": "wfa", "initial": {"s": 1}, "arcs": arcs, "final": {"s": 1}})
    assert (len(model.spec.arcs), model.signed) == (2, False)
    assert model.table.weights.values.tolist() == [Fraction(3, 10)]


def assert_within(bounds, values):
    for lower, upper, negative, value in zip(
        bounds.lower.flat, bounds.upper.flat, bounds.may_be_negative.flat, values.flat, strict=True
    ):
        assert negative or not value < 0
        if value > 0:
            assert not (arb(value).log() < lower or arb(value).log() > upper)
            assert upper - lower < 1e-6 or value < 1e-6
        else:
            assert lower == -np.inf


@pytest.mark.parametrize("kind", [*KINDS, {"costs": True}], ids=str)
def test_intervals_hold_the_exact_weights_and_masses(kind):
    rng = random.Random(5)
    for _ in range(8):
        model = model_from(random_automaton(rng, 4, **kind))
        with Intervals() as intervals, model.exact_arithmetic(256) as exact:
            try:
                model.prepare_masses(exact, Budget())
            except InputError:
                continue
            rounded, true = model.stepper(intervals), model.sparse(exact)
            states = rounded.start(), true.start()
            for _ in range(4):
                rows = np.arange(len(states[0]))
                assert_within(rounded.weight(states[0], rows), true.weight(states[1], rows))
                found, known = rounded.children(states[0]), true.children(states[1])
                assert (found.rows.tolist(), found.symbols.tolist()) == (
                    known.rows.tolist(),
                    known.symbols.tolist(),
                )
                assert_within(found.masses, known.masses)
                if not model.signed:
                    assert_within(rounded.probabilities(states[0]), true.probabilities(states[1]))
                step = rows.repeat(2), np.tile([0, 1], len(rows))
                states = rounded.extend(states[0], *step), true.extend(states[1], *step)


def test_a_divergent_mass_has_infinite_bounds():
    model = model_from({"kind": "wfa", "initial": [1], "transitions": {"a": [[2]]}, "final": [1]})
    with Intervals() as intervals:
        with pytest.raises(InputError, match="diverges"):
            model.prepare_masses(intervals, Budget())
        stepper = model.stepper(intervals)
        masses = stepper.children(stepper.start()).masses
    assert (masses.lower.tolist(), masses.upper.tolist()) == ([-np.inf], [np.inf])


def test_dense_vectors_turn_sparse_before_an_entry_underflows():
    transitions = {"a": [["1/2", 0], [0, "1/1024"]], "b": [[0, 0], [0, 1]]}
    model = model_from({"kind": "wfa", "initial": [1, 1], "transitions": transitions, "final": [1, 1]})
    strings = Strings.of([[0] * length + [1] for length in range(300, 340)])
    with Doubles() as doubles:
        stepper = model.stepper(doubles)
        stepper._sparse.batch = 1
        assert isinstance(stepper.run(stepper.start(), np.zeros(300, np.int64)), SparseState)
        assert forward(stepper, strings).log() == pytest.approx(
            -np.arange(300, 340) * np.log(1024), rel=1e-13
        )


def test_sparse_vectors_turn_dense_when_they_fill_in(monkeypatch):
    monkeypatch.setattr(dense, "_ENTRIES_BEFORE_SCIPY", 0)
    rng = random.Random(4)
    arcs = [[state, symbol, rng.randrange(400), "1/3"] for state in range(400) for symbol in "aabb"]
    model = model_from(
        {"kind": "wfa", "initial": {0: 1}, "arcs": arcs, "final": dict.fromkeys(range(400), 1)}
    )
    with Doubles() as doubles:
        stepper = model.stepper(doubles)
        state = stepper.run(stepper.start(), np.array(rng.choices([0, 1], k=200)))
        assert isinstance(state, dense.DenseState)
        assert stepper.weight(state, FIRST_ROW).log() == pytest.approx(200 * np.log(2 / 3), rel=1e-13)
