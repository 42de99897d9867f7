"""Quadratic: a Lyapunov function of `steps` successive states of h is positive and falls at every step.

The function is a quadratic form, which a certificate holds as `energy`. Both conditions are proved by the
S-procedure (Yakubovich, 1971), with the constraints on ReLUs of Fazlyab, Morari and Pappas (2019). With
`gated`, they need hold only while some symbol's gap is at least 0. The fall may be proved case by case, where
a case says on which side of its kink each of a few ReLUs is.

Proves: consistent.
Cost: for each case, products of ball matrices of the order 2 * steps * neurons.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rnnwa.budget import Budget
from rnnwa.check.claims import Claim, consistent, require
from rnnwa.check.core import Core, Request, is_positive_definite, times
from rnnwa.check.fields import Data, read_indices, read_integer, read_list, read_symmetric
from rnnwa.indices import Mask
from rnnwa.numeric.arithmetic import Arithmetic, Array
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import NetworkSpec

Case = Mapping[int, bool]
"""Whether each of some ReLUs is on. They are numbered in the order in which a `Window` meets them."""

_MOST_STEPS = 8


def relu_count(core: Core, steps: int, gated: bool) -> int:
    kinks = sum(layer.spec.units for layer in core.layers if layer.slope != 1)
    return steps * kinks + gated * (steps + 1) * (core.end - 1)


class Constraints:
    """Variables, and the linear forms in them that are known to be at least 0, for the S-procedure.

    A linear form is a column of coefficients, one for each variable. If y = relu(z), then y and y - z are at
    least 0 and their product is 0. So with the known forms as the columns of F, the quadratic form F M F' is
    at least 0 for any multipliers M that have no negative entry, except where they join such a pair.
    """

    def __init__(self, arithmetic: Arithmetic, variables: int) -> None:
        self.arithmetic = arithmetic
        self._unused = arithmetic.lift(Numbers(np.identity(variables)))
        self._forms = [self._unused[:, :0]]
        self.pairs: list[tuple[int, int]] = []
        """For each ReLU, the places of y and of y - z among the forms."""

    def new_variables(self, count: int) -> Array:
        forms, self._unused = np.split(self._unused, [count], axis=1)
        return forms

    def note_nonnegative(self, forms: Array) -> None:
        self._forms.append(forms)

    def note_relu(self, outputs: Array, inputs: Array) -> None:
        first, count = sum(known.shape[1] for known in self._forms), outputs.shape[1]
        self.pairs += [(place, place + count) for place in range(first, first + count)]
        self._forms += [outputs, outputs - inputs]

    @property
    def forms(self) -> Array:
        """(variables, forms): the forms that are at least 0."""
        return np.concatenate(self._forms, axis=1)

    @property
    def paired(self) -> Mask:
        """(forms, forms): the products that are 0."""
        paired = np.zeros((self.forms.shape[1],) * 2, bool)
        for one, other in self.pairs:
            paired[one, other] = paired[other, one] = True
        return paired

    def nonnegative_form(self, multipliers: Any) -> Array:
        """F M F', for an M from a certificate."""
        forms = self.forms
        matrix = read_symmetric(multipliers, "multipliers", forms.shape[1])
        require((self.paired | (matrix >= 0)).all(), "a multiplier has the wrong sign")
        return times(forms, self.arithmetic.lift(Numbers(matrix)), forms.T)


class Window(Constraints):
    """Some steps of h from any state. The variables are that state and the ReLUs outside the case."""

    def __init__(self, core: Core, steps: int, gated: bool, case: Case) -> None:
        super().__init__(core.arithmetic, core.size + relu_count(core, steps, gated) - len(case))
        self._case = case
        state = self.new_variables(core.size)
        for layer in core.layers:
            if layer.slope <= 0:
                self.note_nonnegative(state[:, layer.place])
        self.moments: list[Array] = []
        """For each time, the forms that the Lyapunov function depends on."""
        for time in range(steps + 1):
            state = core.step(state, relu=self._relu) if time else state
            self.moments.append(np.column_stack([state, *(self._gate(core.gaps(state)) if gated else [])]))

    def _relu(self, inputs: Array) -> Array:
        sides = [self._case.get(len(self.pairs) + place) for place in range(inputs.shape[1])]
        outputs = inputs * np.array([int(side is True) for side in sides])
        outputs[:, [side is None for side in sides]] = self.new_variables(sides.count(None))
        self.note_relu(outputs, inputs)
        return outputs

    def _gate(self, gaps: Array) -> list[Array]:
        """Note that the largest gap is at least 0. A maximum is a ReLU: max(x, y) = x + relu(y - x)."""
        lead, gains = gaps[:, :1], []
        for symbol in range(1, gaps.shape[1]):
            gains.append(self._relu(gaps[:, symbol : symbol + 1] - lead))
            lead = lead + gains[-1]
        self.note_nonnegative(lead)
        return gains


def check(spec: NetworkSpec, data: Data, request: Request) -> Claim:
    steps = read_integer(data.get("steps"), "steps", 1, _MOST_STEPS)
    gated = data.get("gated")
    require(isinstance(gated, bool), "`gated` must be true or false")
    with Balls() as balls:
        core = Core(spec, balls)
        items = read_list(data.get("cases"), "cases")
        cases = [_read_case(item, relu_count(core, steps, bool(gated))) for item in items]
        require(_exhaustive(cases, request.budget), "the cases do not cover every state")
        window = Window(core, steps - 1, bool(gated), {})
        size = steps * window.moments[0].shape[1]
        matrix = balls.lift(Numbers(read_symmetric(data.get("energy"), "energy", size)))
        floor = window.nonnegative_form(data.get("multipliers"))
        require(
            is_positive_definite(_lyapunov(matrix, window.moments) - floor),
            "the Lyapunov function is not proved positive",
        )
        for case, item in zip(cases, items, strict=True):
            request.budget.check()
            window = Window(core, steps, bool(gated), case)
            fall = _lyapunov(matrix, window.moments[:-1]) - _lyapunov(matrix, window.moments[1:])
            floor = window.nonnegative_form(item.get("multipliers"))
            require(is_positive_definite(fall - floor), "the Lyapunov function is not proved to decrease")
    if gated:
        return consistent(
            "A quadratic Lyapunov function decreases whenever the state is large and stopping is unlikely, "
            "so the probability of stopping cannot tend to 0."
        )
    return consistent(
        "A quadratic Lyapunov function decreases whenever the state is large, so the state is bounded."
    )


def _lyapunov(matrix: Array, moments: Sequence[Array]) -> Array:
    forms = np.concatenate(moments, axis=1)
    return times(forms, matrix, forms.T)


def _read_case(item: Any, relus: int) -> Case:
    require(isinstance(item, dict), "each of the `cases` must be an object")
    on, off = read_indices(item.get("on"), "on", relus), read_indices(item.get("off"), "off", relus)
    return dict.fromkeys(on, True) | dict.fromkeys(off, False)


def _exhaustive(cases: list[Case], budget: Budget) -> bool:
    """Whether merging cases that differ in the side of one ReLU leads to the case that assumes nothing."""
    known = {frozenset(case.items()) for case in cases}
    pending = list(known)
    while pending:
        budget.check()
        case = pending.pop()
        for relu, side in case:
            parent = case - {(relu, side)}
            if parent | {(relu, not side)} in known and parent not in known:
                known.add(parent)
                pending.append(parent)
    return frozenset() in known
