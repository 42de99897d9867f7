"""What `simulate` and `compile` take: a machine or a formula, in whichever format it is written."""

import os.path
from pathlib import Path

from rnnwa.errors import InputError, Location, quoted
from rnnwa.files import PathLike, display_name, read_text
from rnnwa.formats.bbchallenge import is_bbchallenge, parse_bbchallenge, parse_bbchallenge_file
from rnnwa.formats.dimacs import is_dimacs, parse_formula
from rnnwa.formats.turingmachine_io import is_turingmachine_io, read_turingmachine_io
from rnnwa.recurrent.machines.formulas import Cnf
from rnnwa.recurrent.machines.spec import Machine
from rnnwa.spec.nodes import parse_yaml
from rnnwa.spec.reading import Overrides, read_root

Problem = Machine | Cnf


def read_problem(source: PathLike, input: str | None = None, overrides: Overrides | None = None) -> Problem:
    """`source` is a file, or else the bbchallenge text of a machine. `input` replaces a machine's own."""
    problem = _read_source(source, overrides)
    if input is None:
        return problem
    if isinstance(problem, Cnf):
        raise InputError("a formula takes no input; leave it out", Location(display_name(source)))
    return problem.with_input(input)


def read_machine(source: PathLike, input: str | None = None, overrides: Overrides | None = None) -> Machine:
    problem = read_problem(source, input, overrides)
    if isinstance(problem, Cnf):
        raise InputError(
            "this is a formula and not a machine; solve it with `rnnwa compile FILE | rnnwa best-string`",
            Location(display_name(source)),
        )
    return problem


def _read_source(source: PathLike, overrides: Overrides | None) -> Problem:
    # Unlike Path.exists, this does not fail on a machine's text that is too long to name a file.
    if isinstance(source, str) and source != "-" and not os.path.exists(source):  # noqa: PTH110
        if not is_bbchallenge(source):
            raise InputError(
                "there is no such file, nor is this bbchallenge text such as 1RB1LB_1LA1RZ", Location(source)
            )
        return _without_parameters(parse_bbchallenge(source), overrides)
    text, file = read_text(source), display_name(source)
    if is_dimacs(text) or file.lower().removesuffix(".gz").endswith((".cnf", ".dimacs")):
        return _without_parameters(parse_formula(text, file), overrides)
    first = next((line for line in text.split("\n") if line.partition("#")[0].strip()), "")
    if is_bbchallenge(first):
        return _without_parameters(parse_bbchallenge_file(text, file), overrides)
    root = parse_yaml(text, file)
    if not root.is_mapping:
        raise root.error(
            "this is neither a machine nor a formula; give a spec, bbchallenge text such as 1RB1LB_1LA1RZ, "
            "turingmachine.io YAML or DIMACS CNF"
        )
    if is_turingmachine_io(root):
        return _without_parameters(read_turingmachine_io(root), overrides)
    spec = read_root(root, overrides, Path(source).resolve().parent)
    if not isinstance(spec, Machine):
        raise root.mapping()["kind"].error(
            f"`kind: {spec.kind}` is not a machine; give a `turing-machine` or a `counter-machine`"
        )
    return spec


def _without_parameters(problem: Problem, overrides: Overrides | None) -> Problem:
    if overrides:
        raise InputError(f"there is no parameter {quoted(min(overrides))} to set; only a spec has parameters")
    return problem
