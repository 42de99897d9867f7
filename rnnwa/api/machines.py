"""Machines and formulas in the Python API.

A `source` is a file, the bbchallenge text of a machine, or what `load_problem` gives.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from rnnwa.api.boundary import Timeout, stopped_before, within
from rnnwa.api.model import Model
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.files import PathLike, display_name, read_text
from rnnwa.formats.dimacs import parse_formula
from rnnwa.formats.problems import read_machine, read_problem
from rnnwa.recurrent.machines import formulas, halting
from rnnwa.recurrent.machines.formulas import Cnf
from rnnwa.recurrent.machines.halting import DEFAULT_STEPS, Simulation, Snapshot, simulate_machine
from rnnwa.recurrent.machines.spec import Machine
from rnnwa.recurrent.model import Network
from rnnwa.spec.reading import Overrides


class CompiledFormula(NamedTuple):
    model: Model
    threshold: Fraction
    """The strings that weigh more are exactly the satisfying assignments."""


def load_problem(
    source: PathLike, *, input: str | None = None, parameters: Overrides | None = None
) -> Machine | Cnf:
    """Read a machine or a formula, in whichever format it is written."""
    return read_problem(source, input, parameters)


def load_machine(
    source: PathLike | Machine, *, input: str | None = None, parameters: Overrides | None = None
) -> Machine:
    """Read a machine. `input` is a tape such as `"1011"`, or counters such as `"x=3,y=0"`."""
    if not isinstance(source, Machine):
        return read_machine(source, input, parameters)
    if parameters:
        raise InputError("a machine's parameters are set when it is read from its file")
    return source if input is None else source.with_input(input)


def simulate(
    source: PathLike | Machine,
    *,
    input: str | None = None,
    max_steps: int = DEFAULT_STEPS,
    timeout: Timeout = None,
    check: bool = False,
    sample: bool = False,
    on_step: Callable[[Snapshot], None] | None = None,
    parameters: Overrides | None = None,
) -> Simulation:
    """Run a machine on the network compiled from it, in exact arithmetic.

    `check` compares every step with a direct interpreter, and `on_step` is shown every step. With `sample`,
    the result keeps a few hundred evenly spaced steps.
    """
    if max_steps < 0:
        raise InputError("max_steps must be at least 0")
    machine = load_machine(source, input=input, parameters=parameters)

    def run(budget: Budget) -> Simulation:
        return simulate_machine(machine, max_steps, budget, check=check, sample=sample, on_step=on_step)

    return within(timeout, run, stopped_before("the machine was compiled"))


def compile_machine(
    source: PathLike | Machine, *, input: str | None = None, parameters: Overrides | None = None
) -> Model:
    """A network over {a} that is consistent exactly when the machine halts."""
    return Model(
        Network(halting.compile_machine(load_machine(source, input=input, parameters=parameters)).spec())
    )


def compile_formula(path: PathLike | Cnf) -> CompiledFormula:
    """A consistent network over {0, 1} whose heavy strings solve the formula of a DIMACS file."""
    formula = path if isinstance(path, Cnf) else parse_formula(read_text(path), display_name(path))
    return CompiledFormula(Model(Network(formulas.formula_spec(formula))), formulas.threshold(formula))
