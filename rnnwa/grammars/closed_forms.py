"""A grammar's tables in SymPy, for closed forms and for weights as formulas in the parameters."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import sympy
from flint import fmpq

from rnnwa.check.grammars import equations_of, value
from rnnwa.errors import InputError
from rnnwa.grammars.fixed_points import strong_parts
from rnnwa.grammars.tables import Entries, Tables
from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.balls import Rationals
from rnnwa.numeric.numbers import object_array


class SymbolicTables(Tables):
    @cached_property
    def empty(self) -> WeightArray:
        """Beyond rationals, this solves linear systems and quadratic equations."""
        form, weights = self.form, self.arithmetic.weights(self.form.weights)
        numbers = self.totals().empty(self.bits, self.budget)  # this refuses a sum that diverges
        nullable = form.nullable_rules()
        equations = equations_of([form.rules[n] for n in nullable], list(weights[nullable]), form.nullable)
        constant = not any(weight.free_symbols for weight in weights[nullable])
        known: dict[int, Any] = {}
        for part in strong_parts(equations):
            if constant and all(isinstance(numbers[left], fmpq) for left in part):
                known |= {left: sympy.Rational(int(numbers[left].p), int(numbers[left].q)) for left in part}
                continue
            unknowns = {left: sympy.Dummy() for left in part}
            images = [value(equations[left], known | unknowns) for left in part]
            known |= dict(zip(part, _least_solution(images, list(unknowns.values())), strict=True))
        return object_array([known.get(left, sympy.S.Zero) for left in range(form.size)])

    def star(self, matrix: Callable[[Tables], Entries], names: Indices, places: Indices) -> WeightArray:
        if self.form.weights.signs.all():  # refuse a cycle that diverges at the parameters' present values
            with Rationals() as rationals:
                Tables(self.form, self.totals, rationals, self.semiring).star(matrix, names, places)
        rows, columns, weights = matrix(self).take(places)
        square = sympy.eye(len(names))
        for row, column, weight in zip(
            names.searchsorted(rows), names.searchsorted(columns), weights, strict=True
        ):
            square[row, column] -= weight
        return object_array(list(square.inv()))


def _least_solution(images: list[Any], unknowns: list[Any]) -> list[Any]:
    degree = max(sympy.Poly(image, *unknowns).total_degree() for image in images)
    if degree <= 1:
        polynomials = sympy.Matrix(images)
        constants = polynomials.subs(dict.fromkeys(unknowns, 0))
        return list((sympy.eye(len(images)) - polynomials.jacobian(unknowns)).LUsolve(constants))
    if degree == 2 and len(images) == 1:
        a, b, c = sympy.Poly(images[0] - unknowns[0], unknowns[0]).all_coeffs()
        return [(-b - sympy.sqrt(b * b - 4 * a * c)) / (2 * a)]
    raise InputError(
        "this grammar's empty rules give weights that have no simple closed form; "
        "`--digits N` gives proved bounds instead"
    )
