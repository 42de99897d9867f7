"""Equivalence and minimisation, against brute force and the ranks of Hankel matrices."""

import random
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq, fmpq_mat
from oracles import all_strings, automaton_weight, model_from, random_automaton, random_network

from rnnwa import Model
from rnnwa.algorithms.equivalence import equivalence
from rnnwa.algorithms.exact import exact_weights
from rnnwa.api.algebra import equivalent, minimize
from rnnwa.automata.algebra import lumping, modular, reduction
from rnnwa.automata.algebra.linear import as_automaton, linear_form
from rnnwa.automata.algebra.modular import random_witness, reconstructed
from rnnwa.automata.algebra.reduction import Elimination, densely_reduced, minimal
from rnnwa.automata.operations import difference, reverse
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import LimitError

STRINGS = all_strings("ab", 4)


def any_automaton(rng, states=3):
    extra = rng.choice([{}, {}, {"epsilons": True}, {"failures": True}])
    return random_automaton(rng, states, signed=rng.random() < 0.5, **extra)


def weights(automaton, strings=STRINGS):
    return exact_weights(automaton, automaton.alphabet.encode(strings))


def disguised(document, rng):
    """The same weights from twice the states: each is split in two, and scaled."""
    names = sorted(
        {*document["initial"], *document["final"], *(a[i] for a in document["arcs"] for i in (0, 2))}
    )
    scale = {name + half: Fraction(rng.randint(1, 9), rng.choice([-7, 3])) for name in names for half in "xy"}

    def shares(name, weight):
        share = Fraction(rng.randint(0, 4), 4)
        return [
            (name + half, weight * part * scale[name + half])
            for half, part in (("x", share), ("y", 1 - share))
        ]

    arcs = [
        [source + half, symbol, copy, share / scale[source + half]]
        for source, symbol, target, weight in document["arcs"]
        for half in "xy"
        for copy, share in shares(target, weight)
    ]
    rng.shuffle(arcs)
    initial = dict(pair for name, weight in document["initial"].items() for pair in shares(name, weight))
    final = {name + h: weight / scale[name + h] for name, weight in document["final"].items() for h in "xy"}
    return document | {"initial": initial, "arcs": arcs, "final": final}


def hankel_rank(known):
    """Of an automaton with up to three states, from its weights on `STRINGS`."""
    strings = all_strings("ab", 2)
    return fmpq_mat([[fmpq(*known[p + s].as_integer_ratio()) for s in strings] for p in strings]).rank()


@pytest.mark.parametrize("seed", range(40))
def test_minimising_keeps_every_weight_reaches_the_hankel_rank_and_is_idempotent(seed):
    document = any_automaton(random.Random(seed))
    automaton = model_from(document)
    smallest = minimal(automaton, Budget())
    assert weights(smallest) == weights(automaton)
    assert weights(smallest)[:7] == [automaton_weight(document, string) for string in STRINGS[:7]]
    assert smallest.size == hankel_rank(dict(zip(STRINGS, weights(automaton), strict=True)))
    again = minimal(smallest, Budget())
    assert (again.size, len(again.spec.arcs)) == (smallest.size, len(smallest.spec.arcs))
    assert equivalence(automaton, smallest, Budget()).equivalent is True


@pytest.mark.parametrize("seed", range(40))
def test_each_reduction_keeps_every_weight_and_they_agree_on_the_dimension(seed):
    rng = random.Random(seed)
    automaton = model_from(disguised(random_automaton(rng, 4, signed=seed % 2), rng))
    linear = reverse(linear_form(automaton, Budget()))
    sparse, dense = Elimination(linear, Budget(), patient=True).reduced(), densely_reduced(linear, Budget())
    assert sparse.size == dense.size <= 4
    for reduced in (sparse, dense, lumping.lumped(linear, Budget())):
        assert weights(as_automaton(reverse(reduced), automaton.alphabet)) == weights(automaton)


@pytest.mark.parametrize("seed", range(60))
def test_the_witness_is_the_first_string_that_differs(seed):
    rng = random.Random(seed)
    one = random_automaton(rng, 3, signed=seed % 2) | {"initial": {"0": 1}, "final": {"2": 1}}
    other = disguised(one, rng)
    if other["arcs"] and seed % 3:
        other["arcs"][0][3] += Fraction(1, 10**30)
    first, second = model_from(one), model_from(other)
    strings = all_strings("ab", 8)
    pairs = zip(strings, weights(first, strings), weights(second, strings), strict=True)
    expected = next((string for string, a, b in pairs if a != b), None)
    result = equivalence(first, second, Budget())
    assert (result.equivalent, result.witness) == (expected is None, expected)
    found = random_witness(
        difference(linear_form(first, Budget()), linear_form(second, Budget())), 9, Budget()
    )
    assert (found if found is None else first.alphabet.join(found)) == expected


def sparse_document(states, rng):
    def weight():
        return Fraction(rng.randint(1, 99), 100)

    arcs = [[str(s), symbol, str(rng.randrange(states)), weight()] for s in range(states) for symbol in "aab"]
    final = {str(state): weight() for state in range(0, states, 40)}
    return {"kind": "wfa", "alphabet": ["a", "b"], "initial": {"0": 1}, "arcs": arcs, "final": final}


def test_large_copies_merge_though_their_vectors_fill_in(monkeypatch):
    monkeypatch.setattr(modular, "DENSE_STATES", 0)
    rng = random.Random(0)
    document = sparse_document(400, rng)
    assert equivalence(model_from(document), model_from(disguised(document, rng)), Budget(20))


@pytest.mark.parametrize("seed", range(3))
def test_few_relations_are_found_past_the_dense_limit(seed, monkeypatch):
    """The states x, y and z are dependent, because only two rows lead to them."""
    rng = random.Random(seed)
    document = sparse_document(150, rng)
    document["arcs"] += [["0", symbol, state, rng.randint(1, 99)] for symbol in "ab" for state in "xyz"]
    document["arcs"] += [[state, "a", str(rng.randrange(150)), 1] for state in "xyz" for _ in range(3)]
    model = model_from(document)
    linear = linear_form(model, Budget())
    with monkeypatch.context() as patch:
        patch.setattr(modular, "DENSE_STATES", 0)
        sparse = densely_reduced(linear, Budget(20))
    monkeypatch.setattr(reduction, "is_dense", lambda _: True)
    assert sparse.size == densely_reduced(linear, Budget(20)).size < linear.size
    assert equivalence(model, as_automaton(sparse, model.alphabet), Budget(20))


def test_wrong_classes_are_refused(monkeypatch):
    monkeypatch.setattr(lumping, "_classes", lambda linear, order, distances: distances)
    linear = linear_form(model_from(sparse_document(60, random.Random(1))), Budget())
    assert lumping.lumped(linear, Budget()).size == linear.size


@pytest.mark.parametrize("seed", range(10))
def test_unlucky_primes_cost_only_time(seed, monkeypatch):
    monkeypatch.setattr(modular, "_PRIME_BITS", 4)
    diagonal = [[1, 0, 0], [0, 12, 0], [0, 0, 12]]  # modulo 11, all three states act alike
    document = {
        "kind": "wfa",
        "initial": [1, 1, 2],
        "transitions": {"a": diagonal},
        "final": [1, 1, seed + 1],
    }
    assert densely_reduced(linear_form(model_from(document), Budget()), Budget()).size == 2


def dense_document(initial, matrices, final):
    transitions = dict(zip("ab", (matrix.tolist() for matrix in matrices), strict=True))
    return {"kind": "wfa", "initial": initial.tolist(), "transitions": transitions, "final": final.tolist()}


def test_a_dense_change_of_basis_is_seen_through_and_a_deep_difference_is_not_missed():
    rng, size = np.random.default_rng(0), 60
    initial, final = np.identity(size, int)[[0, -1]]
    matrices = np.tril(rng.integers(1, 9, (2, size, size)), 1)  # the first string with weight has length 59
    change = np.identity(size, int) + np.outer(np.arange(size) % 2, 1 - np.arange(size) % 2)
    inverse = 2 * np.identity(size, int) - change
    plain = model_from(dense_document(initial, matrices, final))
    hidden = model_from(dense_document(initial @ change, inverse @ matrices @ change, inverse @ final))
    assert equivalence(plain, hidden, Budget())
    matrices[1, 30, 31] += 1
    changed = model_from(dense_document(initial, matrices, final))
    assert equivalence(changed, hidden, Budget()).witness == "a" * 30 + "b" + "a" * 28


def test_rationals_come_back_from_their_residues():
    modulus, numbers = 2**127 - 1, [fmpq(-3, 7), fmpq(0), fmpq(10**9, 11), fmpq(5, 77), fmpq(1, 10**14)]
    values = [int(number.p) * pow(int(number.q), -1, modulus) % modulus for number in numbers]
    assert reconstructed(values, modulus) == numbers
    assert reconstructed([3**70 % modulus], modulus) is None


def loop(symbols, weight="1/2", **keys):
    arcs = [["s", symbol, "s", weight] for symbol in symbols]
    return {"kind": "wfa", "initial": {"s": 1}, "arcs": arcs, "final": {"s": 1}} | keys


def test_alphabets_are_united():
    assert equivalence(model_from(loop("ab")), model_from(loop("ba", alphabet=list("cba"))), Budget())
    result = equivalence(model_from(loop("a")), model_from(loop(["a", "word"])), Budget())
    assert (result.witness, result.weights) == ("word", (0, 0.5))


def test_logarithms_of_rationals_are_exact():
    ends = {"initial": {"s": 0}, "final": {"s": 0}}
    assert equivalence(model_from(loop("a", 0, weights="neglog", **ends)), model_from(loop("a", 1)), Budget())
    assert equivalence(
        model_from(loop("a", -1, weights="log10", **ends)), model_from(loop("a", 0.1)), Budget()
    )


def test_an_epsilon_cycle_is_summed():
    cycle = loop("a", "1/4", final={"s": "1/2"})
    cycle["arcs"].append(["s", "", "s", "1/2"])
    assert equivalent(Model(model_from(cycle)), minimize(Model(model_from(loop("a")))))


def test_a_network_gets_a_witness_or_unknown():
    document = random_network(random.Random(0), ["lstm"])
    network = model_from(document)
    assert equivalence(network, network, Budget(0.2)).equivalent is None
    document["layers"][0]["input"]["b"][0] += Fraction(1, 10**40)
    result = equivalence(network, model_from(document), Budget())
    assert (result.equivalent, result.witness) == (False, "b")
    assert result.weights[0] != result.weights[1]


def late_network(slight, plain):
    """Stopping gains `slight` from the 81st symbol on, and `plain` from the 91st."""
    drive = [-80, -90]
    return model_from(
        {
            "kind": "rnn",
            "alphabet": ["a"],
            "weights": [[1, 0, 0]] * 3,
            "input": {"$": [0, *drive], "a": [1, *(value + 1 for value in drive)]},
            "prediction": {"$": [0, slight, plain], "a": [0, 0, 0]},
        }
    )


def test_a_difference_that_doubles_miss_still_comes_before_one_that_they_see():
    result = equivalence(late_network(0, 0), late_network("1e-40", 1), Budget())
    assert result.witness == "a" * 81


def test_a_witness_that_is_not_proved_shortest_says_so():
    result = equivalence(late_network(0, 0), late_network("1e-400", 1), Budget())
    assert result.witness == "a" * 91
    assert "not proved" in result.note


def test_a_witness_from_an_unlucky_prime_is_replaced_by_the_first(monkeypatch):
    monkeypatch.setattr(modular, "primes", lambda bits, rng: iter([1_000_003]))
    matrices = np.random.default_rng(0).integers(1, 9, (2, 52, 52))
    start, final = np.identity(52, int)[0], np.ones(52, int)
    first = model_from(dense_document(start, matrices, final))
    matrices[1, 0, 0] += 1_000_003
    matrices[0, 1, 1] += 1
    result = equivalence(first, model_from(dense_document(start, matrices, final)), Budget())
    assert (result.witness, result.note) == ("b", "")


@pytest.mark.parametrize("initial, arc", [(143, 1), (1, 143), (1, "1/143")])
def test_multiples_of_every_prime_are_still_reduced(initial, arc, monkeypatch):
    monkeypatch.setattr(modular, "_PRIME_BITS", 4)  # 11 and 13
    matrix = [[0, arc, arc], [0, 1, 0], [0, 0, 1]]
    automaton = model_from(
        {"kind": "wfa", "initial": [initial, 0, 0], "transitions": {"a": matrix}, "final": [1, 1, 1]}
    )
    reduced = densely_reduced(linear_form(automaton, Budget()), Budget(5))
    assert reduced.size == 2
    strings = all_strings("a", 4)
    assert weights(as_automaton(reduced, automaton.alphabet), strings) == weights(automaton, strings)


def test_replacing_epsilon_arcs_obeys_the_budget_and_does_not_hold_up_a_short_witness(monkeypatch):
    arcs = [[state, symbol, state + 1, "1/3"] for state in range(20) for symbol in ("", "a")]
    chain = model_from({"kind": "wfa", "initial": {0: 1}, "arcs": arcs, "final": {20: 1}})
    with pytest.raises(OutOfTimeError):
        linear_form(chain, Budget(0))
    monkeypatch.setattr("rnnwa.limits.PLAIN_ARCS", 10)
    assert equivalence(chain, model_from(loop("a")), Budget()).witness == ""
    with pytest.raises(LimitError):
        equivalence(chain, chain, Budget())
