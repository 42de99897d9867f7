import math
import random
from dataclasses import replace
from fractions import Fraction

import pytest

from rnnwa.api.machines import simulate
from rnnwa.budget import Budget
from rnnwa.errors import LimitError
from rnnwa.formats.bbchallenge import parse_bbchallenge
from rnnwa.numeric.exact_relu import ExactStepper
from rnnwa.recurrent.machines import halting
from rnnwa.recurrent.machines.halting import compile_machine, simulate_machine
from rnnwa.recurrent.machines.spec import Action, CounterMachine, Decrement, Increment, TuringMachine

BEAVER = "1RB1LB_1LA1RZ"
CHAMPION = "1RB1LC_1RC1RB_1RD0LE_1LA1LD_1RZ0LA"


def random_turing_machine(rng):
    """With stays, missing rules, an input, and names that look like those of neurons."""
    symbols = ("_", "1", "10", "x", "y", "$", "#", "0", "9")[: rng.choice([1, 2, 2, 3, 4, 5, 9])]
    states = rng.sample(["A", "A.R", "A.R1", "clock", "left_pushed", "<a>"], rng.randint(1, 4))
    moves = rng.choice(["LR", "LRLRS"])
    rules = {
        state: {
            symbol: Action(rng.choice(symbols), rng.choice(moves), rng.choice([*states * 8, "halt"]))
            for symbol in symbols
            if rng.random() < 0.95
        }
        for state in states
    }
    start = "halt" if rng.random() < 0.02 else states[0]
    return TuringMachine(symbols, start, rules, tuple(rng.choices(symbols, k=rng.choice([0, 3, 40]))))


def random_counter_machine(rng):
    counters = {name: rng.choice([0, 0, 1, 2, 7, 10**30]) for name in ["x", "y", "clock"]}
    labels = ["x", "b", "c", "d", "e"][: rng.randint(1, 5)]

    def instruction():
        counter, targets = rng.choice(list(counters)), rng.choices([*labels * 3, "done"], k=2)
        return Increment(counter, targets[0]) if rng.random() < 0.4 else Decrement(counter, *targets)

    program = {label: instruction() for label in labels} | {"done": None}
    return CounterMachine(counters, rng.choice(list(program)), program)


@pytest.mark.parametrize("make", [random_turing_machine, random_counter_machine])
def test_random_machines_match_the_interpreter_at_every_step(make):
    rng = random.Random(1)
    runs = [simulate_machine(make(rng), 60, Budget(), check=True) for _ in range(200)]
    assert all(run.agrees for run in runs)
    assert 20 < sum(run.halted for run in runs) < 180


@pytest.mark.parametrize("make", [random_turing_machine, random_counter_machine])
def test_the_written_spec_follows_the_counter_construction_past_the_halt(make):
    rng = random.Random(2)
    for _ in range(60):
        machine = make(rng)
        run = simulate_machine(machine, 30, Budget())
        halts_at = run.steps if run.halted else math.inf
        stepper = ExactStepper.of(compile_machine(machine).spec())
        state = stepper.start()
        for time in range(31):
            was_running, running, latch, ramp, clock = state.values()[-5:]
            assert was_running - running == (time == halts_at)
            assert (latch, ramp, clock) == (time > halts_at, max(0, 3 * (time - halts_at - 1)), time + 1)
            state = stepper.step(state, 0)


@pytest.mark.parametrize(
    ("text", "steps", "nonblank"),
    [
        (BEAVER, 6, 4),
        ("1RB1RZ_1LB0RC_1LC1LA", 21, 5),
        ("1RB2LB1RZ_2LA2RB1LB", 38, 9),
        ("1RB1LB_1LA0LC_1RZ1LD_1RD0RA", 107, 13),
    ],
)
def test_busy_beavers_take_their_published_steps(text, steps, nonblank):
    run = simulate(text)
    assert (run.halted, run.steps, run.contents["nonblank"]) == (True, steps, nonblank)


def test_a_missing_rule_is_one_last_step_that_changes_nothing():
    run = simulate("1RB1LB_1LA---")
    assert (run.halted, run.steps, run.configuration.state) == (True, 6, "B")
    assert run.contents == {"nonblank": 4, "tape": "1111", "head": -1}
    assert simulate("1RB1LB_------").steps == 2


@pytest.mark.parametrize(("limit", "halted"), [(0, False), (5, False), (6, True), (7, True)])
def test_the_step_limit_includes_its_last_step(limit, halted):
    run = simulate(BEAVER, max_steps=limit)
    assert (run.halted, run.steps) == (halted, min(limit, 6))


def test_a_spent_budget_leaves_a_true_configuration():
    run = simulate(CHAMPION, timeout=0.02)
    assert not run.halted
    assert run.configuration == simulate(CHAMPION, max_steps=run.steps).configuration


def test_it_is_the_weights_that_run(monkeypatch):
    """With the network of another machine in its place, the result changes and the check sees it."""
    other = compile_machine(parse_bbchallenge("1RB1LB_0LA1RZ"))
    monkeypatch.setattr(halting, "compile_machine", lambda machine: other)
    assert simulate(BEAVER, max_steps=6).contents["tape"] != "1111"
    checked = simulate(BEAVER, check=True)
    assert (checked.agrees, checked.steps) == (False, 2)


def test_the_probability_of_the_end_marker_does_not_underflow():
    snapshots = []
    simulate(CHAMPION, max_steps=1000, on_step=snapshots.append)
    assert float(snapshots[0].end_probability()) == pytest.approx(1 / (1 + math.e**2))
    assert snapshots[1000].end_probability().log == pytest.approx(-2002)


def test_samples_are_few_and_evenly_spaced():
    run = simulate_machine(parse_bbchallenge(CHAMPION), 5000, Budget(), sample=True)
    assert [snapshot.steps for snapshot in run.samples] == list(range(0, 5001, 16))
    assert run.samples[100].configuration() == simulate(CHAMPION, max_steps=1600).configuration


def test_a_half_tape_is_the_number_that_the_docs_give():
    machine = replace(parse_bbchallenge(BEAVER), input=tuple("0101"))
    assert compile_machine(machine).circuit.start["right_pushed"] == Fraction(2, 4) + Fraction(2, 4**3)


def test_a_machine_past_the_limit_is_refused():
    with pytest.raises(LimitError, match="600 symbols"):
        compile_machine(TuringMachine(tuple(map(str, range(600))), "A", {"A": {}}))
