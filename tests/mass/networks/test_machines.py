"""Compiled machines and formulas: the verdict is the answer to the halting question."""

from decimal import Decimal

import mpmath
import pytest

from rnnwa import load
from rnnwa.budget import Budget
from rnnwa.recurrent.consistency.leaks import ending_bound
from rnnwa.recurrent.consistency.portfolio import decide

NEVER_HALTS = Decimal("0.13751846175701869055482485770274981949")


@pytest.fixture
def compiled(cli):
    def compile_(source):
        assert cli(f"compile {source} -o compiled.yaml").status == 0
        return load("compiled.yaml").core

    return compile_


@pytest.mark.parametrize("machine", ["1RB1LB_1LA1RZ", "1RB1RD_1LC1LB_0RD1RC_1LA1RE_1RZ0RA"])
def test_a_machine_that_halts(compiled, machine):
    assert decide(compiled(machine), Budget(20)).verdict == "consistent"


@pytest.mark.parametrize("machine", ["0RB1RZ_0LA1RZ", "0RA1RZ", "1RA1RZ", "1RB1RZ_0RA1RZ"])
def test_a_machine_that_loops_in_place_or_drifts(compiled, machine):
    result = decide(compiled(machine), Budget(20))
    assert (result.verdict, result.exact) == ("inconsistent", "1 - 2/qp(-1, exp(-2))")
    assert result.lower <= NEVER_HALTS <= result.upper


@pytest.mark.parametrize(("last", "verdict"), [("", "consistent"), ("{inc: y, next: done}", "inconsistent")])
def test_a_long_count_before_halting_or_looping(compiled, tmp_path, last, verdict):
    program = f"  loop: {{dec: x, next: loop, zero: done}}\n  done: {last}\n"
    machine = f"kind: counter-machine\ncounters: {{x: 3000, y: 0}}\nstart: loop\nprogram:\n{program}"
    (tmp_path / "count.yaml").write_text(machine)
    assert decide(compiled("count.yaml"), Budget(20)).verdict == verdict


def test_not_halted_yet_is_not_never(compiled):
    result = decide(compiled("1RB1LC_1RC1RB_1RD0LE_1LA1LD_1RZ0LA"), Budget(0.5))
    assert (result.verdict, result.upper) == ("unknown", 1)
    assert result.lower <= NEVER_HALTS


def test_the_network_of_a_formula_is_consistent(compiled, tmp_path):
    (tmp_path / "f.cnf").write_text("p cnf 4 3\n1 -2 0\n2 3 -4 0\n-1 4 0\n")
    assert decide(compiled("f.cnf"), Budget(20)).verdict == "consistent"


@pytest.mark.parametrize("length", [0, 1, 30])
def test_the_chance_of_ending_falls_along_a_loop(compiled, length):
    bound = ending_bound(compiled("1RA1RZ"), (0,) * length, Budget())
    with mpmath.workdps(60):
        chance = 1 - 1 / mpmath.qp(-mpmath.exp(-2 * length - 2), mpmath.exp(-2))
        assert chance <= mpmath.mpf(str(bound)) <= chance * (1 + 1e-14)


@pytest.mark.parametrize("length", [3, 60, 200])
def test_a_machine_that_will_halt_is_sure_to_end(compiled, length):
    assert ending_bound(compiled("1RB1LB_1LA0LC_1RZ1LD_1RD0RA"), (0,) * length, Budget()) == 1
