"""The theorems, on compiled networks."""

import itertools
import random

import pytest

import rnnwa
from rnnwa.api.machines import compile_formula, compile_machine

LIMIT_WEIGHT = 0.2570078055040979
"""2 / ((-1; e^-2) (-1; e^-1)), to which the best weight falls as the halting time grows."""


def test_the_best_string_of_a_halting_machine():
    weights = compile_machine("1RB1LB_1LA1RZ").weights(["a" * length for length in range(120)]).floats()
    assert weights.argmax() == 3 * 6 + 5
    assert weights.max() == pytest.approx(0.2570078557855617, rel=1e-12)
    assert weights.sum() == pytest.approx(1, rel=1e-12)


def test_the_mass_of_a_machine_that_never_halts():
    weights = compile_machine("0RB1RZ_0LA1RZ").weights(["a" * length for length in range(40)]).floats()
    assert weights.sum() == pytest.approx(0.13751846175701869, rel=1e-12)


@pytest.mark.parametrize("cells", [20, 27, 60, 600])
def test_default_evaluation_survives_a_tape_that_doubles_cannot_hold(cells):
    model = compile_machine("1LZ1RA", input="1" * cells)
    assert float(model.weight("a" * (3 * (cells + 1) + 5))) == pytest.approx(LIMIT_WEIGHT, rel=1e-10)


def random_clauses(rng, variables):
    literals = [sign * variable for variable in range(1, variables + 1) for sign in (1, -1)]
    lengths = rng.choices(range(5), [0.1, 2, 4, 4, 1], k=rng.randint(0, 2 * variables + 1))
    return [rng.choices(literals, k=length if literals else 0) for length in lengths]


def test_the_strings_above_the_threshold_are_the_solutions(tmp_path):
    rng = random.Random(3)
    for _ in range(80):
        variables = rng.randint(0, 5)
        clauses = random_clauses(rng, variables)
        lines = [f"p cnf {variables} {len(clauses)}", *(" ".join(map(str, [*c, 0])) for c in clauses)]
        (tmp_path / "f.cnf").write_text("\n".join(lines))
        model, threshold = compile_formula(tmp_path / "f.cnf")
        strings = ["".join(s) for size in range(variables + 3) for s in itertools.product("01", repeat=size)]
        weights = dict(zip(strings, model.weights(strings).floats(), strict=True))
        solutions = {
            string
            for string in strings
            if len(string) == variables
            and all(any(string[abs(k) - 1] == "01"[k > 0] for k in clause) for clause in clauses)
        }
        assert threshold == 2.0 ** -(variables + 1)
        assert {string for string in strings if weights[string] > 1.4 * threshold} == solutions
        assert {string for string in strings if weights[string] > 0.9 * threshold} == solutions
        if variables and not solutions:
            assert weights.pop("") > 1.5 * max(weights.values())


def test_a_large_network_goes_through_a_file_exactly(cli):
    """The input is too long for a double, and the matrix too large to stand in the YAML."""
    states = [f"q{number}" for number in range(60)] + ["done"]
    rules = [[here, read, read, "R", there] for here, there in itertools.pairwise(states) for read in (0, 1)]
    machine = f"kind: turing-machine\nblank: 0\nstart: q0\nrules: {rules}\n"
    assert cli(f"compile - --input {'10' * 40} -o big.yaml", machine).status == 0
    assert float(rnnwa.load("big.yaml").weight("a" * 185)) == pytest.approx(LIMIT_WEIGHT, rel=1e-10)


def test_a_formula_past_the_limit_is_refused_at_once(cli):
    outcome = cli("compile -", "p cnf 999999999999 0\n")
    assert outcome.status == 2
    assert "past the limit of 4,000" in outcome.err
