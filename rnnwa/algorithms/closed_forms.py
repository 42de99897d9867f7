"""Exact weights: rationals for automata with real weights, and SymPy closed forms for the rest."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.forward import forward
from rnnwa.alphabet import Strings
from rnnwa.automata.model import Automaton
from rnnwa.automata.sparse import SparseStepper
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import LimitError
from rnnwa.model import LanguageModel
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Formula
from rnnwa.numeric.wide import Wide
from rnnwa.spec.expressions import NAME, parse_expression

_FACTORED = 300
"""The most operations in a formula that is factored."""


def exact_weights(model: LanguageModel, strings: Strings, symbolic: bool = False) -> list[Any]:
    """Fractions or SymPy expressions. With `symbolic`, the spec's parameters stay unknowns."""
    known = strings.known()
    if model.rational and _digits(model, strings) > limits.NUMBER_DIGITS:
        raise _too_large(f"numbers of more than the limit of {limits.NUMBER_DIGITS:,} digits")
    if isinstance(model, Automaton) and model.rational and not symbolic:
        values = _rationals(model, strings.take(known))
    else:
        values = _closed_forms(model, strings.take(known), symbolic)
    found = dict(zip(known.tolist(), values, strict=True))
    return [found.get(number, Fraction(0)) for number in range(len(strings))]


def _rationals(automaton: Automaton, strings: Strings) -> list[Fraction]:
    from rnnwa.numeric.balls import Rationals, as_fraction

    return [as_fraction(value) for value in forward(automaton.stepper(Rationals()), strings)]


def _closed_forms(model: LanguageModel, strings: Strings, symbolic: bool) -> list[Any]:
    import sympy

    from rnnwa.numeric.symbolic import Symbolic, rational

    if _terms(model, strings) > limits.CLOSED_FORM_TERMS:
        raise _too_large(f"more than the limit of {limits.CLOSED_FORM_TERMS:,} terms")

    def read_formula(formula: Formula) -> Any:
        unknowns = {
            name: read_formula(value) if isinstance(value, Formula) else sympy.Symbol(name, real=True)
            for name in NAME.findall(formula.source)
            if (value := formula.parameters.get(name)) is not None
        }
        return parse_expression(formula.source, unknowns, rational)

    language = model.stepper(Symbolic(read_formula if symbolic else None))
    try:
        values = forward(language, strings, Budget(limits.CLOSED_FORM_SECONDS + len(strings)), piece=1)
    except OutOfTimeError:
        raise _too_large(f"so many terms that it was not found in {limits.CLOSED_FORM_SECONDS} s") from None
    if isinstance(model, Automaton) and model.rational:
        return [sympy.factor(value) if sympy.count_ops(value) <= _FACTORED else value for value in values]
    return list(values)


def _too_large(excess: str) -> LimitError:
    return LimitError(f"the exact weight could have {excess}; `--digits N` gives proved bounds instead")


def _digits(model: LanguageModel, strings: Strings) -> float:
    """About how long exact numbers get: each symbol multiplies them by the weights of one step."""
    parts = (
        [model.spec.arcs.weights]
        if isinstance(model, Automaton)
        else [layer.weights for layer in model.spec.layers]
    )
    longest = [
        max((max(abs(top), bottom) for top, bottom in part[part.signs != 0].ratios()), default=1)
        for part in parts
    ]
    return int(strings.lengths.max(initial=0)) * sum(map(math.log10, longest))


def _terms(model: LanguageModel, strings: Strings) -> float:
    """About how many terms the largest closed form has."""
    length = int(strings.lengths.max(initial=0))
    if isinstance(model, Automaton):
        return 0 if model.rational else _paths(model, strings)
    spec = model.spec
    growth = 1.0
    if not model.rational:
        for layer in spec.layers:
            fan_in = max(1, int(np.count_nonzero(layer.weights.signs, axis=1).max()))
            growth *= fan_in * len(layer.weights) // layer.units
    return (length + 1) * len(spec.prediction) * min(growth, 2.0**20) ** min(length + 1, 40)


def _paths(automaton: Automaton, strings: Strings) -> float:
    """The most paths that read one of the strings, with an epsilon cycle counted as one arc."""
    lifted = automaton.sparse(Doubles()).table
    ones = {
        name: Wide.of(np.ones(len(getattr(lifted, name))))
        for name in ("initial_weights", "weights", "final_weights")
    }
    with np.errstate(over="ignore"):
        counts = forward(SparseStepper(automaton, Doubles(), replace(lifted, **ones)), strings)  # type: ignore[arg-type]
        return float(counts.floats().max(initial=0))
