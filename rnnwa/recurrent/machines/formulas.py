"""Satisfiability as a question about a consistent language model over {0, 1}.

Result: for a CNF formula in n variables, a consistent ReLU network whose strings of weight above 2^-(n+1)
are exactly the satisfying assignments. So the best string is NP-hard even at polynomial length.
Cost: 2n + m neurons for m clauses.

A one-hot clock counts to n and a shift register holds the symbols read, so at step n one neuron for each
clause can say whether it is violated. Both symbols always have the logit 0. That of `$` is

- a little below -n ln 2 at step 0, so the empty string weighs between 0.3 * 2^-n and 0.45 * 2^-n;
- -(n + 2) from then until step n, so another short string weighs less than e^-(n+2) / 2;
- 3 at step n if no clause is violated, so a solution weighs at least 0.7 * 2^-n;
- at most -3 at step n otherwise, so another assignment weighs less than 0.03 * 2^-n;
- 0 afterwards, so a longer string weighs at most 2^-n / 6, and the mass is 1.

So if there is no solution, the best string is the empty one, and no search has 2^n near ties to settle.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from rnnwa.recurrent.machines.circuit import END, Circuit, Linear, check_neurons, neuron, reading, total
from rnnwa.spec.records import NetworkSpec


@dataclass(frozen=True)
class Cnf:
    """A conjunction of clauses. The literal k is variable k, counted from 1, and -k is its negation."""

    variables: int
    clauses: tuple[tuple[int, ...], ...]


def threshold(formula: Cnf) -> Fraction:
    """Solutions weigh more than this, and all other strings less."""
    return Fraction(1, 2 ** (formula.variables + 1))


def threshold_text(formula: Cnf) -> str:
    return f"2^-{formula.variables + 1}"


def formula_spec(formula: Cnf) -> NetworkSpec:
    check_neurons(2 * formula.variables + len(formula.clauses))
    description = (
        f"A consistent network from a formula in {formula.variables} variable(s). Its strings of weight "
        f"above {threshold_text(formula)} are exactly the satisfying assignments, with variable 1 first."
    )
    return _circuit(formula).spec("", description)


def _circuit(formula: Cnf) -> Circuit:
    length = formula.variables
    steps = [neuron(f"step{time}") for time in range(length + 1)]
    # As seen by the step that reads a symbol: that symbol, the one before it, and so on.
    recent = [reading("1"), *(neuron(f"bit{age}") for age in range(length - 1))]

    def truth(literal: int) -> Linear:
        value = recent[length - abs(literal)]
        return value if literal > 0 else -1 * value + 1

    finishing = steps[-2] if length else Linear()
    violations = {
        f"violated{number}": finishing - total(map(truth, clause))
        for number, clause in enumerate(formula.clauses, 1)
    }
    updates = {f"step{time}": before for time, before in enumerate([Linear(), *steps[:-1]])}
    updates |= {f"bit{age}": before for age, before in enumerate(recent[:-1])}
    # With no variables there is no step to wait for, and every clause is empty.
    start = {"step0": 1} | dict.fromkeys(violations, int(length == 0))
    stop = 3 * steps[-1] - 6 * total(map(neuron, violations)) - (length + 2) * total(steps[1:-1])
    if length:
        stop -= steps[0] * Fraction(math.ceil(8 * length * math.log(2)) + 1, 8)
    return Circuit(("0", "1"), start, updates | violations, {"0": Linear(), "1": Linear(), END: stop})
