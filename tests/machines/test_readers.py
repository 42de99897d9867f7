import random
import textwrap

import pytest

from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.formats.problems import read_problem
from rnnwa.recurrent.machines.formulas import Cnf, formula_spec
from rnnwa.recurrent.machines.halting import simulate_machine
from rnnwa.recurrent.machines.spec import Action

TURING = """\
kind: turing-machine
blank: _
start: go
input: [one, one]
rules:
  - [go, one, two, R, go]
  - [go, _, _, S, end]
"""
COUNTERS = """\
kind: counter-machine
parameters: {n: 3}
counters: {x: n, y: 0}
start: loop
program:
  loop: {dec: x, next: add, zero: done}
  add: {inc: y, next: loop}
  done:
"""
EDITOR = """\
input: 'ab,'
blank: ' '
start state: scan
synonyms:
  finish: {L: done}
table:
  scan:
    [a, b]: R
    ',': {write: x, R}
    'c,d': {write: 0, L: scan}
    ' ': finish
  done:
"""
EXPORTED = "name: scanner\nsource code: |\n" + textwrap.indent(EDITOR, "  ") + "positions:\n  scan: {x: 1}\n"
FORMULA = "c three variables\np cnf 3 3\n1 0\n-1 -2\n0 2 3 0\n"
BEAVER = "# the champion\n1RB1LB_1LA1RZ Halt 6 4\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(text, name="m"):
        (tmp_path / name).write_text(text)
        return read_problem(name)

    return call


@pytest.mark.parametrize(
    "text", ["1RB---_0LA1RH", " 1RB---_0LA1RH\n", "https://bbchallenge.org/1RB---_0LA1RH&status=halt"]
)
def test_bbchallenge_text(text, read):
    rules = {"A": {"0": Action("1", "R", "B")}, "B": {"0": Action("0", "L", "A"), "1": Action("1", "R", "H")}}
    assert read_problem(text).rules == read(text).rules == rules


def test_bbchallenge_text_longer_than_a_file_name():
    assert len(read_problem("_".join(["9LA" * 10] * 26)).rules) == 26


@pytest.mark.parametrize("text", [EDITOR, EXPORTED, "---\n" + EDITOR, EDITOR.replace("done:", "done: null")])
def test_turingmachine_io(text, read):
    machine = read(text)
    assert (machine.blank, machine.start, machine.input) == (" ", "scan", ("a", "b", ","))
    assert machine.rules == {
        "scan": {
            "a": Action("a", "R", "scan"),
            "b": Action("b", "R", "scan"),
            ",": Action("x", "R", "scan"),
            "c": Action("0", "L", "scan"),
            "d": Action("0", "L", "scan"),
            " ": Action(" ", "L", "done"),
        }
    }


@pytest.mark.parametrize(
    "text",
    [
        FORMULA,
        FORMULA + "%\n0\n\n",
        FORMULA.removesuffix(" 0\n"),
        "\ufeff" + FORMULA.replace("\n", "\r\n"),
        "p  cnf\t3  3 \n +1 0 -1\nc between\n-2 0 2 3 0",
    ],
)
def test_dimacs(text, read):
    assert read(text) == Cnf(3, ((1,), (-1, -2), (2, 3)))


@pytest.mark.parametrize(
    ("sample", "old", "new", "message"),
    [
        (TURING, "go, _, _", "go, one, _", "m:7: state 'go' already has a rule for 'one' on line 6"),
        (TURING, "two, R", "R", "m:6: a rule must be"),
        (TURING, "R,", "up,", "m:6: a move cannot be 'up'"),
        (TURING, "start: go", "start: goo", "m:3: the start state 'goo' has no rules; did you mean 'go'"),
        (TURING, "[one, one]", "one three", "m:4: the input has the symbol 'three'"),
        (TURING, "blank: _", "blank:", "m:2: `blank` is empty"),
        (COUNTERS, "inc: y", "inc: z", "m:7: `counters` lacks 'z'"),
        (COUNTERS, "zero: done", "zero: don", "m:6: `program` has no label 'don'"),
        (COUNTERS, ", zero: done", "", "m:6: `loop` lacks the key 'zero'"),
        (COUNTERS, "inc: y", "add: y", "m:7: `add` must be {inc"),
        (COUNTERS, "y: 0", "y: -1", "m:3: `y` must be a whole number"),
        (EDITOR, "'c,d'", "'c,a'", "m:10: state 'scan' already has a rule for 'a' on line 8"),
        (EXPORTED, "'c,d'", "'c,a'", "m:12: state 'scan' already has a rule for 'a' on line 10"),
        (EXPORTED, "L: done", "L: gone", "m:7: `table` has no state 'gone'"),
        (EDITOR, "x, R", "x", "m:9: an instruction needs exactly one of the moves"),
        (EDITOR, "x, R", "xy, R", "m:9: a symbol must be one character"),
        (EDITOR, ": finish", ": finis", "m:11: the instruction cannot be 'finis'; did you mean 'finish'"),
        (EDITOR, "blank: ' '\n", "", "m:1: the spec lacks the key 'blank'"),
        (BEAVER, "1RZ", "", "m:2: state B of '1RB1LB_1LA' is '1LA', but needs 6 characters"),
        (BEAVER, "1LA", "1XA", "m:2: state B of '1RB1LB_1XA1RZ' has '1XA' for symbol 0"),
        (BEAVER, "1LA", "2LA", "m:2: state B of '1RB1LB_2LA1RZ' writes 2"),
        (BEAVER, "_", " ", "m:2: '1RB1LB 1LA1RZ Halt 6 4' has spaces"),
        (BEAVER, "4\n", "4\n1RZ\n", "m:3: the file must hold one machine"),
        (FORMULA, "3 3", "3 4", "m:2: the header promises 4 clause"),
        (FORMULA, "2 3 0", "2 4 0", "m:5: the literal 4 is past"),
        (FORMULA, "-2", "x2", "m:4: 'x2' is not a literal"),
        (FORMULA, "cnf", "wcnf", "m:2: a formula must begin `p cnf"),
        ("kind: wfa\ninitial: {}\narcs: []\nfinal: {}", "{}", "{s: 1}", "m:1: `kind: wfa` is not a machine"),
    ],
)
def test_errors_name_the_line_and_the_cause(sample, old, new, message, read):
    with pytest.raises(InputError) as error:
        read(sample.replace(old, new))
    assert str(error.value).startswith(message)


def mutated(rng, text):
    pieces = [*" \n:,[]{}#-_'0129LRZ%&*|é\0", "---", "null", "*x", "&x ", "kind: ", "9" * 30, ""]
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(text))
        piece = rng.choice([rng.choice(pieces), rng.choice(text.split() or [""])])
        text = text[:place] + piece + text[place + rng.choice([0, 1, 1, 4]) :] + "\n"
    return text


@pytest.mark.filterwarnings("ignore::rnnwa.errors.InputWarning")
@pytest.mark.parametrize("sample", [TURING, COUNTERS, EDITOR, EXPORTED, FORMULA, BEAVER], ids=range(6))
def test_a_damaged_file_runs_correctly_or_gets_a_located_error(sample, read):
    rng = random.Random(sample)
    for _ in range(300):
        try:
            problem = read(mutated(rng, sample))
        except InputError as error:
            assert error.location.line
            continue
        if not isinstance(problem, Cnf):
            assert simulate_machine(problem, 10, Budget(), check=True).agrees
        elif problem.variables < 100:
            assert formula_spec(problem).layers[0].units == 2 * problem.variables + len(problem.clauses)
