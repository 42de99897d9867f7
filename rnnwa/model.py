"""What the algorithms see of a model: an alphabet, and a way to step through its prefixes.

A new kind of model needs only these, and then has every algorithm in `rnnwa.algorithms`:

    LanguageModel   alphabet, stepper
    Stepper         start, extend, weight, children

All else is optional. Each optional member has a default that is right for a model with exact, non-negative
weights, and a kind overrides it where it knows a quicker or sharper way. Unless a docstring says otherwise,
None means that the kind has no such way.

The *weight* of a string is the model's number for exactly that string. The *mass* of a prefix is the total
weight of the strings that begin with it. docs/glossary.md defines the other terms.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from copy import copy
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from rnnwa.alphabet import Alphabet, String, Strings
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.indices import Indices, run_starts
from rnnwa.numeric.arithmetic import Arithmetic, Array, WeightArray
from rnnwa.numeric.doubles import Doubles

if TYPE_CHECKING:
    from rnnwa.algorithms.consistency import Consistency
    from rnnwa.algorithms.decoders import Decoder
    from rnnwa.algorithms.decoding.graphs import Method
    from rnnwa.algorithms.lengths import Lengths
    from rnnwa.algorithms.sample import Sampler
    from rnnwa.algorithms.search.bounds import Scope, SearchBounds
    from rnnwa.numeric.balls import Balls
    from rnnwa.numeric.numbers import Floats
    from rnnwa.numeric.weight import Weight
    from rnnwa.products.factor import Factor
    from rnnwa.products.model import Product
    from rnnwa.products.pattern import Pattern
    from rnnwa.spec.records import AutomatonSpec, Spec
    from rnnwa.trees import Derivation

State = TypeVar("State", bound=Sized)

Use: TypeAlias = Literal["weights", "probabilities", "sampling"]
"""What a stepper in doubles is wanted for. Sampling needs probabilities only to a small absolute error."""

Basis: TypeAlias = Literal["real", "floating-point"]
"""Whether weights are real numbers as written, or a program's floating-point outputs, rounding and all."""

FIRST_ROW = np.zeros(1, np.int64)
"""The rows of a batch that holds one prefix."""


class Children(NamedTuple):
    """The ways in which a batch of prefixes can go on, in order of row and then symbol.

    A child that is neither listed nor counted in `rest` leads only to strings that weigh exactly 0.
    """

    rows: Indices
    symbols: Indices
    masses: WeightArray
    """The prefix mass of each child: the total weight of the strings that begin with it."""
    rest: WeightArray | None = None
    """(batch,): at least the total mass of the children that each row left out as below the floor."""

    @staticmethod
    def of_table(masses: WeightArray, arithmetic: Arithmetic) -> "Children":
        """The children whose entries in a (batch, symbols) table may differ from 0."""
        rows, symbols = np.nonzero(arithmetic.may_be_nonzero(masses))
        return Children(rows, symbols, masses[rows, symbols])


class StateKey(NamedTuple):
    """Prefixes of equal direction have proportional completions, and equal ones if the factors are equal."""

    direction: Hashable
    factor: Any
    ordered: bool = False
    """Whether a larger factor makes every completion heavier."""
    parts: "tuple[StateKey, ...]" = ()
    """If there are any, each completion weighs the most of what it would weigh after each of these."""


class Comparison(NamedTuple):
    """What a comparison of two models has proved. Strings are over the union of their alphabets."""

    witness: String | None
    """A string whose two weights differ. None means that there is none."""
    first: bool = True
    """Whether every string before the witness has equal weights."""


class Stepper(ABC, Generic[State]):
    """A model in one arithmetic. A `State` is an opaque batch of prefixes of one length, and has a `len`.

    Every method runs inside `with stepper.arithmetic:`, and gives that arithmetic's weights.
    """

    def __init__(self, arithmetic: Arithmetic, symbols: int) -> None:
        self.arithmetic = arithmetic
        self.end = symbols
        """The size of the alphabet, and so the column that stands for stopping."""

    # Required

    @abstractmethod
    def start(self) -> State:
        """The batch that holds only the empty prefix."""

    @abstractmethod
    def extend(self, state: State, rows: Indices, symbols: Indices) -> State:
        """The batch whose row i is the prefix `rows[i]` followed by `symbols[i]`."""

    @abstractmethod
    def weight(self, state: State, rows: Indices) -> WeightArray:
        """The weights of some prefixes as whole strings."""

    @abstractmethod
    def children(self, state: State, floor: float = -np.inf) -> Children:
        """The prefix masses one symbol further on. Those with a logarithm below `floor` may be left out."""

    # Optional: the sizes of batches

    batch = 1024
    """How many prefixes a step should take at once, to be quick in bounded memory."""
    threads_from = np.inf
    """Strings with this many symbols in all are scored on two threads. Set it only if that is thread-safe."""
    work_per_length = 0
    """The extra `Budget` work of a step for each symbol already read, if steps slow down as prefixes grow."""

    def batch_after(self, state: State) -> int:
        """How many prefixes a step from this state should take at once."""
        return self.batch

    # Optional: quicker ways to what the four methods above give

    def probabilities(self, state: State) -> WeightArray:
        """(batch, symbols + 1): each child's share of its row's mass, with stopping last.

        A prefix of mass 0 has a row of zeros.
        """
        arithmetic, width, every = self.arithmetic, self.end + 1, np.arange(len(state))
        children = self.children(state)
        places = np.concatenate([children.rows * width + children.symbols, every * width + self.end])
        order = np.argsort(places, kind="stable")
        places = places[order]
        masses = arithmetic.concatenate([children.masses, self.weight(state, every)])[order]
        totals = arithmetic.sum_runs(masses, run_starts(places // width))[places // width]
        live = np.flatnonzero(arithmetic.may_be_nonzero(masses) & arithmetic.may_be_nonzero(totals))
        table = arithmetic.zeros(len(state) * width)
        table[places[live]] = masses[live] / totals[live]
        return table.reshape(len(state), width)

    def run(self, state: State, symbols: Indices) -> State:
        """Extend a batch that holds one prefix by many symbols."""
        for position in range(len(symbols)):
            state = self.extend(state, FIRST_ROW, symbols[position : position + 1])
        return state

    def whole_weights(self, strings: Strings, budget: Budget) -> WeightArray | None:
        """The weights of some strings, if there is a quicker way than stepping through their prefixes."""
        return None

    # Optional: ways to prove that two symbols or two prefixes are tied

    def logits_of(self, state: State) -> Array | None:
        """(batch, symbols + 1): the inputs of the softmax, by which a decoder can prove two symbols tied."""
        return None

    def keys(self, state: State) -> Sequence[StateKey | None] | None:
        """A key for each row, by which prefixes are merged. A row whose completions all weigh 0 has None."""
        return None


class LanguageModel(ABC):
    """A weight for every string over an alphabet. Only `alphabet` and `stepper` are required."""

    # Required

    alphabet: Alphabet

    @abstractmethod
    def stepper(self, arithmetic: Arithmetic) -> Stepper[Any]:
        """The model in one of the arithmetics of `rnnwa.numeric.precision`."""

    # Optional: names and files

    spec: "Spec | None" = None
    """The record that the model is saved as, if it has one."""

    @property
    def end_marker(self) -> str:
        """The name under which stopping is shown, which is no symbol."""
        name = "$"
        while name in self.alphabet.index:
            name = f"<{name}>"
        return name

    # Optional: what the weights are like

    basis: Basis = "real"
    """Nothing is called proved unless this is "real"."""
    signed = False
    """Whether a weight may be negative. Prefix masses then do not bound single strings."""
    may_leak = False
    """Whether prefix masses are probabilities of runs, and so also count the runs that never end."""
    rational_weights: bool | None = None
    """Whether exact weights are rationals and not formulas. None leaves it to be found out."""
    longest: int | None = None
    """The most symbols that the model's context holds, if any. A step past that is a `LimitError`."""
    tied_symbols: Indices | None = None
    """For each symbol and then the end, the first symbol that has the same probability after every prefix."""
    pattern: "Pattern | None" = None
    """The pattern that the model is restricted to. Other strings are no answers, even to a threshold of 0."""

    # Optional: what a step costs

    step_work = 25_000
    """About how many units of `Budget` work one symbol of one prefix takes in doubles, in a batch."""
    parameters = 0
    """How many nonzero numbers every step multiplies by. Higher precision is refused on too many."""
    amplifies_error = False
    """Whether a step can enlarge earlier rounding errors, so that intervals may need more limbs."""

    # Optional: arithmetic and precision

    def prepare_masses(self, arithmetic: Arithmetic, budget: Budget) -> None:
        """Compute within a budget whatever `children` needs. Infinite prefix masses are an `InputError`."""
        return

    def checked_steppers(self, use: Use) -> Iterable[Stepper[Any]]:
        """Steppers in doubles, the quickest first, whose results are NaN where rounding may have spoilt them.

        What none of them gives is computed in balls, unless the basis is floating-point.
        """
        return [self.stepper(Doubles())] if self.basis == "floating-point" else []

    def float32(self) -> "LanguageModel":
        """The model with no rounding check, and in single precision where that is quicker."""
        unchecked = copy(self)
        unchecked.basis = "floating-point"
        return unchecked

    def exact_arithmetic(self, bits: int) -> "Balls":
        """The arithmetic that keeps exact whatever of this model can be, and all else to `bits` bits."""
        from rnnwa.numeric.balls import Rationals

        return Rationals(bits)

    def restricted(self, strings: Strings, budget: Budget) -> "LanguageModel":
        """A model that gives these strings the same weights, and may be quicker to make exact."""
        return self

    def closed_form_size(self, strings: Strings) -> tuple[float, float]:
        """About how many digits and how many terms the exact weight of one of these strings may take."""
        return 0, 0

    # Optional: traces

    def states_along(self, string: Indices, budget: Budget) -> "Sequence[Mapping[str, Weight]]":
        """The named numbers of the state after each prefix of a string, for a trace."""
        return [{}] * (len(string) + 1)

    # Optional: search

    def search_bounds(self, budget: Budget) -> "SearchBounds | None":
        """Bounds on the heaviest completion of a prefix that are sharper than its mass."""
        return None

    def usual_beam(
        self, width: int, scope: "Scope", budget: Budget, factors: "Sequence[Factor]" = ()
    ) -> list[String] | None:
        """The results of the beam search that this kind's decoders use, best first, for `--compare`.

        By default the beam adds one symbol at a time. The `factors` take part in ranking its prefixes.
        """
        return None

    def best_paths(self, budget: Budget | None = None) -> "LanguageModel":
        """The model in the Viterbi semiring, where a string weighs its best path."""
        raise InputError("this model has one path for each string, so leave out --best-path")

    def derivations(self, strings: Strings, budget: Budget) -> "list[Derivation | None] | None":
        """The best derivation of each string that has one, if the kind derives its strings by trees."""
        return None

    # Optional: sampling and decoding

    def sampler(self, budget: Budget) -> "Sampler | None":
        """A way to draw strings that is quicker than a next-symbol distribution for each step."""
        return None

    def run_graphs(self, decoder: "Decoder", guide: String) -> "Iterator[tuple[str, Method]]":
        """Named methods that each build a finite graph of all runs under a decoder."""
        return iter(())

    # Optional: total mass

    def consistency(self, budget: Budget, digits: int, tolerance: Fraction | None) -> "Consistency | None":
        """What the kind's own finders and checkers prove of the total mass."""
        return None

    def total_mass(self, budget: Budget, digits: int) -> "Consistency | None":
        """The bounds of `consistency` with no explanation or certificate, which may be quicker."""
        return self.consistency(budget, digits, None)

    def normalized(self, budget: Budget, rounded: bool) -> "tuple[LanguageModel, bool] | None":
        """The model with the same proportions whose choices each sum to 1, and whether it is exact."""
        return None

    def lengths(self, total: "Consistency", budget: Budget) -> "Lengths | None":
        """The mass at each length, where it can be found without going through the prefixes."""
        return None

    # Optional: products with a pattern or a second model

    def matching(self, pattern: "Pattern", budget: Budget) -> "LanguageModel | None":
        """A model of the same kind in which only the strings that match keep their weights."""
        return None

    def with_bonuses(self, bonuses: "Floats", last: float) -> "LanguageModel | None":
        """A model whose weights are at least these times e^last, and e^bonuses[a] for each symbol a."""
        return None

    def product_bounds(self, product: "Product", budget: Budget) -> "SearchBounds | None":
        """For a product of this model and a factor, sharper bounds than the product of their two bounds."""
        return None

    def product_mass(self, product: "Product", prefix: String, budget: Budget) -> "Weight | None":
        """For the same product, the mass of the strings with a prefix, without listing them."""
        return None

    # Optional: the device of an outside model

    def use_device(self, device: str) -> None:
        """Choose where PyTorch runs the model, before its first use. Other models ignore this."""
        return

    # Optional: what a model can do if its weights are linear in a finite state vector, as an automaton's are

    def deterministic_automaton(self) -> "AutomatonSpec | None":
        """The model as an automaton with one path for each string and no negative weight, if it is one.

        It has one initial state and no epsilon arcs, and it may have failure arcs.
        """
        return None

    def open_ended(self) -> "LanguageModel | None":
        """The model with every final weight 1, from which `known_perplexity` takes the weight of one step.

        Without it, a step weighs the probability of its symbol.
        """
        return None

    def negated(self) -> "LanguageModel | None":
        """A signed model with every sign changed. Without it, nothing bounds the negative weights."""
        return None

    def reciprocal(self) -> "LanguageModel | None":
        """If no weight is positive, a model of -1 / weight, which ranks the strings in the same order."""
        return None

    def absolute_masses(self, budget: Budget) -> Stepper[Any] | None:
        """A stepper in intervals whose `children` bound a signed model's sums of absolute weights."""
        return None

    def compare_exactly(self, other: "LanguageModel", budget: Budget) -> Comparison | None:
        """Whether another model has the same weights, if the kind can decide that."""
        return None

    def minus(self, other: "LanguageModel", budget: Budget) -> "LanguageModel | None":
        """A model of this one's weights minus another's, whose bounds let equal parts cancel."""
        return None

    def hankel_basis(
        self, rng: "np.random.Generator", budget: Budget
    ) -> tuple[list[String], list[String]] | None:
        """Prefixes and suffixes on which the Hankel matrix of the weights has its full rank."""
        return None

    def random_walk(self, rng: "np.random.Generator", length: int) -> "LanguageModel | None":
        """A model whose samples have about `length` symbols and visit even the states of little weight."""
        return None
