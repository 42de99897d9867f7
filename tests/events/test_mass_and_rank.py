"""`mass`, `rank` and `sample --match` on random models and patterns, against brute force with `re`."""

import json
import math
import random
import re
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import pytest
from conformance.cases import each_case
from oracles import (
    all_strings,
    automaton_weight,
    model_from,
    network_weight,
    random_automaton,
    random_network,
)

import rnnwa
from rnnwa import InputError, Model
from rnnwa.algorithms import prefix_tree
from rnnwa.algorithms.events import Event
from rnnwa.algorithms.mass import event_mass
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.api.products import event_of

LONGEST = 5
STRINGS = all_strings("ab", LONGEST)
unsigned = each_case(lambda case: not case.signed)


def random_pattern(rng, depth=3):
    if not depth:
        return rng.choice(["a", "b", ".", "", "ab"])
    first, second = random_pattern(rng, depth - 1), random_pattern(rng, rng.randrange(depth))
    return rng.choice([f"{first}{second}", f"({first}|{second})", f"({first})*{second}", f"{first}.*"])


def random_event(rng):
    """The options, and the strings that they allow."""
    options = {"match": random_pattern(rng), "prefix": rng.choice(["", "", "a", "ba"])}
    options |= {"min_len": rng.randrange(4), "max_len": LONGEST}
    if rng.random() < 0.3:
        options["among"] = rng.sample(STRINGS, 30) * 2
    strings = [s for s in options.get("among", STRINGS) if re.fullmatch(options["match"], s)]
    allowed = {s for s in strings if s.startswith(options["prefix"]) and len(s) >= options["min_len"]}
    return options, [s for s in STRINGS if s in allowed]


def coin(a, b, end):
    """A network that gives each step these probabilities, to about 16 digits."""
    zeros, bias = {name: [0] for name in "ab$"}, dict(zip("ab$", map(math.log, (a, b, end)), strict=True))
    layer = {"activation": "tanh", "weights": [[0]], "input": zeros}
    document = {"alphabet": ["a", "b"], "layers": [layer], "prediction": zeros, "prediction_bias": bias}
    return Model(model_from({"kind": "rnn", **document}))


def holds(result, value, width=1e-11):
    lower, upper = float(result.lower), float(result.upper)
    return lower * (1 - 1e-15) <= value <= upper * (1 + 1e-15) and upper - lower <= width * value


@pytest.mark.parametrize("seed", range(16))
def test_an_automaton_has_its_exact_mass_and_ranks(seed):
    rng = random.Random(seed)
    kind = [{}, {"epsilons": True}, {"failures": True}, {"signed": True}][seed % 4]
    document, (options, strings) = random_automaton(rng, **kind), random_event(rng)
    model, weights = Model(model_from(document)), {s: automaton_weight(document, s) for s in strings}
    assert Fraction(model.mass(**options).exact) == sum(weights.values())
    order = sorted((s for s in strings if weights[s] > 0), key=lambda s: -weights[s])
    expected = [order.index(s) + 1 if s in order else None for s in STRINGS]
    ranks = model.rank(STRINGS, **options)
    assert [rank.lower for rank in ranks] == expected == [rank.upper for rank in ranks]


@pytest.mark.parametrize("seed", range(9))
def test_a_network_has_tight_bounds(seed):
    rng = random.Random(seed)
    document, (options, strings) = random_network(rng, [("relu", "lstm", "gru")[seed % 3]]), random_event(rng)
    value = float(sum(network_weight(document, s) for s in strings))
    model = Model(model_from(document))
    assert holds(model.mass(**options), value)
    single = model.mass(float32=True, **options)
    assert single.basis == "floating-point" and float(single.lower) == pytest.approx(value, rel=1e-4)


@unsigned
def test_every_kind_has_masses_ranks_and_conditioned_samples(case):
    model, options = case.model, {"match": ".*ab.*|a*", "max_len": 4}
    strings = [s for s in all_strings("ab", 4) if re.fullmatch(options["match"], s) and case.weight(s) > 0]
    weights = {s: float(case.weight(s)) for s in strings}
    assert holds(model.mass(**options), total := sum(weights.values()))
    order = sorted(strings, key=lambda s: -weights[s])
    assert [rank.upper for rank in model.rank(order, **options)] == list(range(1, len(order) + 1))
    counts = Counter(map(str, model.sample(2000, match="|".join(strings), seed=0)))
    assert set(counts) <= set(strings)
    assert all(
        abs(counts[s] - 2000 * w / total) < 5 * math.sqrt(2000 * w / total) + 1 for s, w in weights.items()
    )


def test_an_endless_pattern_gets_bounds_and_an_estimate_that_is_unbiased():
    # Without aa, the strings weigh s = (1 + a) / (1 - b - ab) times the probability of the end.
    model, value = coin(0.3, 0.5, 0.2), 1 - 0.2 * 1.3 / (1 - 0.5 - 0.15)
    results = [model.mass(match=".*aa.*", gap=0.1, samples=200, seed=seed) for seed in range(16)]
    assert all(holds(result, value, 0.1 / value) for result in results)
    scores = [(float(result.estimate) - value) / float(result.standard_error) for result in results]
    assert abs(sum(scores)) < 3.5 * 4 and 0.3 < sum(score**2 for score in scores) / 16 < 2.5


def test_a_machine_that_outruns_the_planned_work_still_gets_an_estimate(monkeypatch):
    monkeypatch.setattr("rnnwa.algorithms.mass._Summation._needs_estimate", lambda _, digits: digits > 1)
    model, value, budget = coin(0.3, 0.5, 0.2), 1 - 0.2 * 1.3 / (1 - 0.5 - 0.15), rnnwa.Budget(1000)
    model.core.step_work = 10**6
    budget.count(2 * budget.planned)
    result = model.mass(match=".*aa.*", gap=0.1, samples=200, timeout=budget)
    assert abs(float(result.estimate) - value) < 4 * float(result.standard_error)


def test_a_prefix_counts_in_full_only_if_the_model_cannot_leak():
    assert holds(coin(0.3, 0.5, 0.2).mass(match="ab.*"), 0.15)
    leaky = rnnwa.loads(rnnwa.example("never-halts"))
    result = leaky.mass(match="a.*", timeout=rnnwa.Budget().allowing(1e8), samples=0)
    total = leaky.consistency()
    assert result.lower <= total.upper - Decimal(float(leaky.weight(""))) <= result.upper


def test_a_long_string_is_summed_in_few_passes():
    result = coin(0.3, 0.5, 0.2).mass(match="a{150}", timeout=rnnwa.Budget().allowing(1e9))
    assert [float(result.lower), float(result.upper)] == pytest.approx([0.3**150 * 0.2] * 2, 1e-9, 0)


def test_a_pass_in_little_memory_gives_the_same_bounds(monkeypatch):
    monkeypatch.setattr(prefix_tree, "_HELD_BYTES", 1)
    assert holds(coin(0.3, 0.5, 0.2).mass(min_len=3, max_len=4), 0.2 * (0.8**3 + 0.8**4))


def test_the_tree_of_prefixes_agrees_with_the_exact_mass():
    core, budget = rnnwa.loads(rnnwa.example("a-star-b")).core, rnnwa.Budget()
    event = Event(event_of(core, Scope(), budget, "a(aa)*b").pattern, Scope())
    assert holds(event_mass(core, event, budget), 0.25)


def test_counting_settles_ranks_among_ties_and_estimates_the_rest(monkeypatch):
    monkeypatch.setattr("rnnwa.algorithms.rank._Ranking.search", lambda *_: None)
    uniform = rnnwa.loads("kind: wfa\ninitial: [1]\ntransitions: {a: [[.4]], b: [[.4]]}\nfinal: [.2]\n")
    assert [(r.lower, r.upper) for r in uniform.rank(["", "bab", "aaaa"])] == [(1, 1), (13, 13), (16, 16)]
    monkeypatch.setattr("rnnwa.algorithms.rank.MassTree.deepen", lambda *_: False)
    [rank] = uniform.rank(["b" + "a" * 11])
    assert rank.lower <= (true := 2**12 + 2**11) <= rank.upper
    assert abs(rank.estimate - true) < 4 * rank.standard_error < true / 5
    [far] = uniform.rank(["a" * 60])
    assert far.lower <= 2**60 <= far.upper and far.estimate is None


def test_conditioning_is_not_masking_and_reaches_rare_patterns():
    model = coin(0.01, 0.79, 0.2)
    counts = Counter(map(str, model.sample(4000, match="a{8}b|b{2}a{8}", seed=1)))
    assert counts["a" * 8 + "b"] / 4000 == pytest.approx(1 / 1.79, abs=0.03) and len(counts) == 2
    hot = Counter(map(str, model.sample(4000, match="ba|bb", prefix="b", temperature=2, seed=1)))
    assert hot["ba"] / 4000 == pytest.approx(0.1 / (0.1 + math.sqrt(0.79)), abs=0.02)


def test_a_pattern_that_cannot_be_drawn_is_reported():
    model, automaton = coin(0.01, 0.79, 0.2), rnnwa.loads(rnnwa.example("a-star-b"))
    for source, options in [(model, {"match": "c"}), (automaton, {"match": "ba"})]:
        with pytest.raises(InputError, match="none can be drawn"):
            source.sample(**options)
    with pytest.raises(InputError, match="above 0 under top-k:2"):
        model.sample(match="ab?", decoder="top-k:2")
    with pytest.raises(InputError, match="too rare"):
        model.sample(match=".*a{30}.*", timeout=rnnwa.Budget().allowing(1e8))


def test_streams_of_specs_are_answered_in_order(cli, tmp_path):
    loop = "kind: wfa\nname: {}\ninitial: [1]\ntransitions: {{a: [[{}]]}}\nfinal: [1/2]\n"
    (tmp_path / "s.yaml").write_text("---\n".join(loop.format(*row) for row in [("x", "1/2"), ("y", "1/4")]))
    lines = map(json.loads, cli("mass s.yaml --min-len 1 --json --jobs 1").out.splitlines())
    assert [(line["name"], line["exact"]) for line in lines] == [("x", "1/2"), ("y", "1/6")]
    assert "y\tverdict\tinconsistent" in cli("consistency s.yaml --jobs 1").out
