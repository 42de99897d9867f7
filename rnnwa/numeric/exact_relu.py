"""Exact runs of a one-layer ReLU network with rational weights.

Result: the states s(t) = relu(input[a(t)] + W s(t-1)), with no rounding.
Precondition: every weight is rational.
Cost: a step takes one integer operation for each weight between neurons that vary. The first
visit to an activation pattern also takes one for each weight that leaves an active neuron.

Three things make this faster than a loop over fractions.

1. All values are integers over one denominator, so no step takes a greatest common divisor, and
   dividing by a power of two is a shift. The denominator grows when a division is not exact.
2. A *layout* says how the active neurons follow from a few integer *registers*. A neuron that is
   0 or a constant 1 needs no register, and neurons with the same row of weights share one, so the
   saturating pair relu(x) - relu(x - 1) cancels before any long number is touched.
3. From a given layout a step is piecewise affine in the registers. Its *plan* lists the points
   where the pieces meet, and remembers each piece that a run has used.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import gcd, lcm
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

if TYPE_CHECKING:
    from rnnwa.spec.records import NetworkSpec

Rational = Fraction | int
SparseVector = Mapping[int, Rational]
Terms = tuple[tuple[int, int], ...]
"""A sum of registers, as (register, coefficient) pairs."""

_CACHE_WORDS = 2_000_000
"""About how much memory plans may take, since some runs never repeat a pattern."""


class _Source(NamedTuple):
    """The numerator of an active neuron is its register, if it has one, plus `offset`."""

    neuron: int
    register: int | None
    offset: int


class _Affine(NamedTuple):
    """(slope * sums[sum_index] + constant) / divisor, for the sums of a plan."""

    sum_index: int
    slope: int
    constant: int
    divisor: int


@dataclass(frozen=True, eq=False, slots=True)
class _Layout:
    sources: tuple[_Source, ...]
    denominator: int
    plans: dict[int, _Plan] = field(default_factory=dict, repr=False)


class _Piece(NamedTuple):
    layout: _Layout
    registers: list[_Affine]
    active: frozenset[int]


class _Plan(NamedTuple):
    """One step from a layout. Its sums are the registers, followed by those of `combinations`.

    Each pre-activation is listed once, with the neurons that have it. How many of its `cuts` each sum
    exceeds settles all their signs.
    """

    combinations: list[Terms]
    preactivations: list[tuple[_Affine, list[int]]]
    cuts: list[list[int]]
    pieces: dict[tuple[int, ...], _Piece]


class _InexactDivisionError(ArithmeticError):
    def __init__(self, divisor: int) -> None:
        self.divisor = divisor


@dataclass(frozen=True, eq=False, slots=True)
class ExactState:
    """The values of all neurons. States never change, so runs may branch from any of them."""

    size: int
    _layout: _Layout
    _registers: Sequence[int]

    @property
    def denominator(self) -> int:
        """A common denominator of the values, not always the least."""
        return self._layout.denominator

    def numerators(self) -> dict[int, int]:
        """The numerator of each neuron that is not zero. Its keys are the activation pattern."""
        return {
            neuron: offset if register is None else self._registers[register] + offset
            for neuron, register, offset in self._layout.sources
        }

    def values(self) -> list[Fraction]:
        """Every neuron's value in lowest terms, which costs far more than a step."""
        values = [Fraction(0)] * self.size
        for neuron, numerator in self.numerators().items():
            values[neuron] = Fraction(numerator, self.denominator)
        return values


class ExactStepper:
    """It is built from the rows of W, the input of each symbol (the marker's last), and the state s(-1)."""

    def __init__(
        self, rows: Sequence[SparseVector], inputs: Sequence[SparseVector], initial: SparseVector
    ) -> None:
        self.size = len(rows)
        self._initial = initial
        self._inputs = inputs
        self._weight_scale = _common_denominator(w for row in rows for w in row.values())
        self._input_scale = _common_denominator(x for row in inputs for x in row.values())
        self._columns: list[list[tuple[int, int]]] = [[] for _ in rows]
        self._row_class: list[int] = []
        classes: dict[Terms, int] = {}
        for receiver, row in enumerate(rows):
            scaled = tuple(sorted(_over(self._weight_scale, row).items()))
            self._row_class.append(classes.setdefault(scaled, len(classes)))
            for sender, weight in scaled:
                self._columns[sender].append((receiver, weight))
        self._layouts: dict[tuple[tuple[_Source, ...], int], _Layout] = {}
        self._cached_words = 0

    @staticmethod
    def of(spec: NetworkSpec) -> ExactStepper | None:
        """The stepper of a network, or None unless it is one layer of ReLUs."""
        layer, *others = spec.layers
        if others or layer.cell != "plain" or layer.activation != "relu":
            return None
        inputs = layer.input.fractions().T
        if spec.embedding is not None:
            inputs = spec.embedding.fractions() @ inputs
        inputs = inputs + layer.bias.fractions() + layer.recurrent_bias.fractions()
        rows = [_sparse(row) for row in layer.weights.values]
        return ExactStepper(rows, [_sparse(row) for row in inputs], _sparse(layer.initial.values))

    def start(self) -> ExactState:
        """s(0), the state after the marker."""
        return self.step(self.load(self._initial), len(self._inputs) - 1)

    def load(self, values: SparseVector) -> ExactState:
        """The state with these values, which may be negative, and zero elsewhere."""
        denominator = lcm(self._input_scale, _common_denominator(values.values()))
        numerators = _over(denominator, values)
        sources = (_Source(neuron, register, 0) for register, neuron in enumerate(numerators))
        return ExactState(self.size, self._layout(sources, denominator), [*numerators.values()])

    def step(self, state: ExactState, symbol: int) -> ExactState:
        """The state after reading one symbol."""
        return self.run(state, symbol, 1)[0]

    def run(
        self, state: ExactState, symbol: int, steps: int, *, while_active: int | None = None
    ) -> tuple[ExactState, int]:
        """Read one symbol `steps` times, and return the last state and the steps taken.

        The run ends early after the first step that leaves the neuron `while_active` at zero.
        """
        layout, registers = state._layout, state._registers
        taken = 0
        while taken < steps:
            plan = layout.plans.get(symbol) or self._plan(layout, len(registers), symbol)
            combinations, _, cuts, pieces = plan
            sums = registers
            if combinations:
                sums = [*registers, *(_combine(terms, registers) for terms in combinations)]
            region = tuple(map(bisect_left, cuts, sums))
            piece = pieces.get(region)
            if piece is None:
                piece = pieces[region] = self._piece(plan, sums, layout.denominator)
            try:
                registers = _apply(piece.registers, sums)
            except _InexactDivisionError as error:
                layout, registers = self._widen(layout, registers, error.divisor)
                continue
            layout = piece.layout
            taken += 1
            if while_active is not None and while_active not in piece.active:
                break
        return ExactState(self.size, layout, registers), taken

    def _layout(self, sources: Iterable[_Source], denominator: int) -> _Layout:
        """The one shared copy of a layout, so that a run finds its plans again."""
        key = (tuple(sources), denominator)
        if key not in self._layouts:
            self._layouts[key] = _Layout(*key)
        return self._layouts[key]

    def _plan(self, layout: _Layout, registers: int, symbol: int) -> _Plan:
        """Find where each pre-activation changes sign, leaving out those that are never positive."""
        sums: dict[Terms, int] = {((register, 1),): register for register in range(registers)}
        cuts: dict[int, set[int]] = defaultdict(set)
        preactivations = []
        for (linear, constant), neurons in self._preactivations(layout, symbol).items():
            slope, terms = _factor(linear)
            index = sums.setdefault(terms, len(sums)) if slope else 0
            if slope:
                cuts[index].add(-constant // slope if slope > 0 else (constant - 1) // -slope)
            if slope or constant > 0:
                preactivations.append((_Affine(index, slope, constant, self._weight_scale), neurons))
        self._make_room(self.size + 10 * sum(map(len, sums)), len(preactivations), layout.denominator)
        ordered_cuts = [sorted(cuts[index]) for index in range(len(sums))]
        layout.plans[symbol] = _Plan([*sums][registers:], preactivations, ordered_cuts, {})
        return layout.plans[symbol]

    def _preactivations(self, layout: _Layout, symbol: int) -> dict[tuple[Terms, int], list[int]]:
        """The neurons that receive each sum of registers plus a constant, both times the weights' scale."""
        constants = defaultdict(int, _over(self._weight_scale * layout.denominator, self._inputs[symbol]))
        linear: dict[int, dict[int, int]] = defaultdict(dict)
        for sender, register, offset in layout.sources:
            for receiver, weight in self._columns[sender]:
                constants[receiver] += weight * offset
                if register is not None:
                    linear[receiver][register] = linear[receiver].get(register, 0) + weight
        receivers = defaultdict(list)
        for neuron, constant in constants.items():
            receivers[tuple(linear[neuron].items()), constant].append(neuron)
        return receivers

    def _piece(self, plan: _Plan, sums: Sequence[int], denominator: int) -> _Piece:
        """The affine map that a step is wherever the same neurons fire as at `sums`."""
        firing = {
            neuron: value
            for value, neurons in plan.preactivations
            if (value.slope * sums[value.sum_index] if value.slope else 0) + value.constant > 0
            for neuron in neurons
        }
        sources: list[_Source] = []
        registers: list[_Affine] = []
        shared: dict[int, tuple[int, int]] = {}
        for neuron, (index, slope, constant, scale) in sorted(firing.items()):
            if not slope and constant == scale * denominator:
                sources.append(_Source(neuron, None, denominator))
                continue
            row = self._row_class[neuron]
            if row not in shared:
                shared[row] = len(registers), constant
                common = gcd(scale, slope, constant)
                registers.append(_Affine(index, slope // common, constant // common, scale // common))
            # Equal rows differ only by their inputs, so this division is exact.
            register, first_constant = shared[row]
            sources.append(_Source(neuron, register, (constant - first_constant) // scale))
        self._make_room(0, len(sources), denominator)
        return _Piece(self._layout(sources, denominator), registers, frozenset(firing))

    def _widen(self, layout: _Layout, registers: Sequence[int], divisor: int) -> tuple[_Layout, list[int]]:
        """The same values over a denominator that leaves room for many more such divisions.

        Plans hold for one denominator, so it grows in proportion to its length.
        """
        bits = max(64, layout.denominator.bit_length() // 16)
        factor = divisor ** (1 + bits // (divisor - 1).bit_length())
        sources = (source._replace(offset=source.offset * factor) for source in layout.sources)
        return self._layout(sources, layout.denominator * factor), [x * factor for x in registers]

    def _make_room(self, words: int, numerators: int, denominator: int) -> None:
        """Count what is about to be kept, and forget all plans if that is too much."""
        self._cached_words += words + numerators * (30 + denominator.bit_length() // 32)
        if self._cached_words > _CACHE_WORDS:
            for layout in self._layouts.values():
                layout.plans.clear()
            self._layouts.clear()
            self._cached_words = 0


def _sparse(vector: NDArray[Any]) -> SparseVector:
    (positions,) = vector.nonzero()
    return dict(zip(positions.tolist(), map(Fraction, vector[positions].tolist()), strict=True))


def _common_denominator(values: Iterable[Rational]) -> int:
    return lcm(*{value.denominator for value in values})


def _over(denominator: int, vector: SparseVector) -> dict[int, int]:
    """The non-zero numerators of a vector, over a common denominator."""
    return {i: x.numerator * (denominator // x.denominator) for i, x in vector.items() if x}


def _factor(linear: Terms) -> tuple[int, Terms]:
    """Split a sum into a factor and terms that are the same for every multiple of that sum."""
    terms = sorted(term for term in linear if term[1])
    if not terms:
        return 0, ()
    factor = gcd(*(coefficient for _, coefficient in terms)) * (1 if terms[0][1] > 0 else -1)
    return factor, tuple((register, coefficient // factor) for register, coefficient in terms)


def _combine(terms: Terms, registers: Sequence[int]) -> int:
    return sum([coefficient * registers[register] for register, coefficient in terms])


def _apply(maps: list[_Affine], sums: Sequence[int]) -> list[int]:
    """Evaluate affine maps. Even adding 0 copies a long integer, so idle operations are skipped."""
    results = []
    for index, slope, constant, divisor in maps:
        value = sums[index] if slope else 0
        if slope != 1:
            value *= slope
        if constant:
            value += constant
        if divisor != 1:
            value = _divide(value, divisor)
        results.append(value)
    return results


def _divide(value: int, divisor: int) -> int:
    mask = divisor - 1
    if divisor & mask:
        quotient, remainder = divmod(value, divisor)
    else:
        quotient, remainder = value >> mask.bit_length(), value & mask
    if remainder:
        raise _InexactDivisionError(divisor)
    return quotient
