"""Machines and formulas in the Python API. A `source` is a file, or the bbchallenge text of a machine."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from rnnwa.api.model import Model
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.files import PathLike, display_name, read_text
from rnnwa.formats.problems import parse_formula, read_machine
from rnnwa.recurrent.machines import formulas, halting
from rnnwa.recurrent.machines.halting import DEFAULT_STEPS, Simulation, Snapshot, simulate_machine
from rnnwa.recurrent.model import Network
from rnnwa.spec.reading import Overrides


class CompiledFormula(NamedTuple):
    model: Model
    threshold: Fraction
    """The strings that weigh more are exactly the satisfying assignments."""


def simulate(
    source: PathLike,
    *,
    input: str | None = None,
    max_steps: int = DEFAULT_STEPS,
    timeout: float | None = None,
    check: bool = False,
    on_step: Callable[[Snapshot], None] | None = None,
    parameters: Overrides | None = None,
) -> Simulation:
    """Run a machine on the network compiled from it, in exact arithmetic.

    `input` is a tape such as `"1011"`, or counters such as `"x=3,y=0"`. `check` compares every step with a
    direct interpreter, and `on_step` is shown every step.
    """
    if max_steps < 0:
        raise InputError("max_steps must be at least 0")
    machine = read_machine(source, input, parameters)
    return simulate_machine(machine, max_steps, Budget(timeout), check=check, on_step=on_step)


def compile_machine(
    source: PathLike, *, input: str | None = None, parameters: Overrides | None = None
) -> Model:
    """A network over {a} that is consistent exactly when the machine halts."""
    return Model(Network(halting.compile_machine(read_machine(source, input, parameters)).spec()))


def compile_formula(path: PathLike) -> CompiledFormula:
    """A consistent network over {0, 1} whose heavy strings solve the formula of a DIMACS file."""
    formula = parse_formula(read_text(path), display_name(path))
    return CompiledFormula(Model(Network(formulas.formula_spec(formula))), formulas.threshold(formula))
