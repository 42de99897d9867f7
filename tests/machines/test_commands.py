from pathlib import Path

import pytest

from rnnwa.cli import output

BEAVER = "1RB1LB_1LA1RZ"


def test_simulate_reports_the_tape(cli):
    facts = {
        "halted": True,
        "steps": 6,
        "neurons": 22,
        "state": "Z",
        "nonblank": 4,
        "tape": "1111",
        "head": 0,
    }
    assert cli(f"simulate {BEAVER} --json").json == cli("simulate busy-beaver.yaml --json").json == facts
    assert cli("simulate - --check", BEAVER).out.endswith("tape\t1111\nhead\t0\nmatches_interpreter\tyes\n")


def test_simulate_reports_the_counters(cli):
    for counters in ("x=6,y=7", "x=6 y=7", "x = 6, y = 7"):
        assert cli(f"simulate multiply.yaml --input '{counters}' --json").json["counters"]["product"] == 42
    assert "counters\tx=0 y=3 spare=0 product=6\n" in cli("simulate multiply.yaml").out


def test_symbols_longer_than_a_character_are_spaced(cli):
    machine = "kind: turing-machine\nblank: _\nstart: A\nrules: [[A, no, on, R, A], [A, on, _, R, A]]\n"
    assert cli("simulate - --input 'on no on no' --json", machine).json["tape"] == "on _ on"


def test_text_that_may_lack_its_underscores_gets_a_note(cli):
    assert "was read as one state" in cli("simulate 1RB1LB1LA1RZ").err
    assert not cli("simulate 1LZ1RA").err


def test_the_trace_in_a_pipe(cli):
    outcome = cli(f"simulate {BEAVER} --trace")
    lines = outcome.out.splitlines()
    assert "step, state, tape, was_running, running, latch, ramp, clock, p($)" in outcome.err
    assert len(lines) == 7
    assert lines[0] == "0\tA\t[0]\t1\t1\t0\t0\t1\t0.119202922022"
    assert lines[6] == "6\tZ\t11[1]1\t1\t0\t0\t0\t7\t8.31528027664e-07"


def test_the_trace_as_json(cli):
    last = cli(f"simulate {BEAVER} --trace --json").json["trace"][6]
    assert float(last.pop("end_probability")) == pytest.approx(8.31528027664e-07)
    tape = {"step": 6, "state": "Z", "head": 0, "left": "11", "symbol": "1", "right": "1"}
    assert last == tape | {"was_running": 1, "running": 0, "latch": 0, "ramp": 0, "clock": 7}


def test_a_terminal_gets_the_cells_near_the_head(cli, monkeypatch):
    monkeypatch.setattr(output, "on_terminal", lambda: True)
    shown = cli("simulate 1RA1RA --trace --max-steps 300").out
    assert shown.splitlines()[1].split() == [
        "step",
        "state",
        "tape",
        "running",
        "running",
        "latch",
        "ramp",
        "clock",
        "p($)",
    ]
    assert max(map(len, shown.splitlines())) <= output.console().width
    assert "…1111" in shown
    assert "1" * 200 not in shown


@pytest.mark.parametrize("machine", [BEAVER, "0RZ --max-steps 0", "1RA1RA --max-steps 3000", "multiply.yaml"])
def test_plots(machine, cli):
    pytest.importorskip("matplotlib")
    assert cli(f"simulate {machine} --plot run.png").status == 0
    assert Path("run.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "stdin", "message"),
    [
        (f"simulate {BEAVER} --input 012", "", "the input has the symbol '2'"),
        (f"simulate {BEAVER} --set n=1", "", "there is no parameter 'n'"),
        (f"simulate {BEAVER} --plot run.txt", "", "run.txt: a picture's name"),
        ("simulate multiply.yaml --input 3", "", "has the form x=3,y=0"),
        ("simulate multiply.yaml --input z=3", "", "there is no counter 'z'"),
        ("simulate multiply.yaml --input x=1/2", "", "a whole number of at least 0"),
        ("simulate absent.yaml", "", "absent.yaml: there is no such file"),
        ("simulate RB1LB_1LA1RZ", "", "nor is this bbchallenge text"),
        ("simulate -", "p cnf 1 0", "this is a formula"),
        ("compile - --input 1", "p cnf 1 0", "a formula takes no input"),
        ("compile 1RB1L -o loop.yaml", "", "state A of '1RB1L'"),
    ],
)
def test_bad_input(line, stdin, message, cli):
    before = Path("loop.yaml").read_text()
    outcome = cli(line, stdin)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert Path("loop.yaml").read_text() == before


def test_compile_writes_fractions_and_states_a_formulas_threshold(cli):
    spec = cli(f"compile {BEAVER}").out
    assert "1/4, 1/4" in spec
    assert "was_running, running, latch, ramp, clock]" in spec
    outcome = cli("compile -", "p cnf 3 1\n1 0\n")
    assert "2^-4" in outcome.out
    assert "2^-4" in outcome.err
