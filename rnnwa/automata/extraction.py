"""An automaton from any model or from a corpus, by the spectral method of `algorithms.extraction`.

Several blocks and sizes are tried, and validation strings choose among them. The report is on other strings.
Of the result, only the bounds on its mass and the sign of its negative string are proved.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.consistency import Consistency, total_mass
from rnnwa.algorithms.extraction.hankel import counted_blocks, counted_hankel
from rnnwa.algorithms.extraction.sources import Fidelity, HeldOut, ModelSource, split
from rnnwa.algorithms.extraction.spectral import Learnt, Spectrum
from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.union import strings_in_order
from rnnwa.alphabet import Alphabet, Strings
from rnnwa.automata.algebra.reduction import minimal
from rnnwa.automata.model import Automaton
from rnnwa.budget import SECOND, Budget, OutOfTimeError
from rnnwa.errors import InputError, LimitError
from rnnwa.model import LanguageModel
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats, Numbers, object_array
from rnnwa.numeric.weight import Weight
from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights
from rnnwa.spec.writing import INLINE_SCALARS

_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 50, 64)
"""What is tried when the number of states is not given."""
_NEGLIGIBLE_LOSS = 0.003
"""In nats a symbol. A smaller automaton is preferred if it is no worse than this."""
_RECOVERED = 1e-8
"""With relative errors below this, the automaton is the source itself."""
_LONGEST_CHECKED = 200
"""A longer string could take exact arithmetic minutes to confirm as negative."""
_MASS_WORK = 5 * SECOND


@dataclass(frozen=True)
class Extraction:
    automaton: Automaton
    learnt_from: str
    """`weights` or `counts`; or `exact algebra`, for a small automaton that doubles could not recover."""
    basis: tuple[int, int]
    """The rows and columns of the Hankel block."""
    singular_values: list[float]
    """Relative to the largest."""
    fidelity: Fidelity
    mass: Consistency
    negative: tuple[str, Weight] | None
    """The most negative weight that was found, and its string."""


@dataclass(frozen=True, eq=False)
class _Fit:
    spectrum: Spectrum
    learnt: Learnt
    loss: float
    """On the validation strings."""


def from_corpus(
    alphabet: Alphabet, strings: Strings, states: int | None, budget: Budget, seed: int = 0
) -> Extraction:
    """The choices are made and tested on parts of the corpus, and then applied to all of it."""
    _check(states, alphabet)
    if len(strings) < 2:
        raise InputError("a corpus needs at least two strings, so that one can be held out")
    rng, symbols = np.random.default_rng(seed), len(alphabet)
    rest, test = split(strings, rng)
    training, validation = split(rest, rng) if len(rest) > 1 else (rest, rest)
    contexts = {
        fit: count
        for count, hankel in counted_blocks(training, symbols, states or 0)
        for fit in _fits(Spectrum(hankel), symbols, states, HeldOut(validation), budget)
    }
    best = _best(contexts, states)
    spectrum = Spectrum(counted_hankel(strings, symbols, contexts[best]))
    automaton = learnt_automaton(spectrum.learn(states or best.learnt.size), alphabet)
    return _report(automaton, "counts", spectrum, HeldOut(test).fidelity(best.learnt), test, budget)


def from_model(model: LanguageModel, states: int | None, budget: Budget, seed: int = 0) -> Extraction:
    """The model's own weights recover an automaton in disguise. For a richer model, counts may do better."""
    _check(states, model.alphabet)
    try:
        source = ModelSource(model, _step_cost(model), budget, np.random.default_rng(seed))
        fit, learnt_from, copy = _learn(model, source, states, budget)
    except OutOfTimeError:
        raise LimitError("extraction was stopped before an automaton was learnt") from None
    fidelity = source.test.of_source() if copy else source.test.fidelity(fit.learnt)
    automaton = copy or learnt_automaton(fit.learnt, model.alphabet)
    return _report(automaton, learnt_from, fit.spectrum, fidelity, source.test.strings, budget)


def _step_cost(model: LanguageModel) -> float:
    """In multiplications. An automaton's `step_work` is for sparse vectors, and dense ones are quicker."""
    if isinstance(model, Automaton):
        return len(model.spec.arcs) / max(len(model.alphabet), 1)
    return 4 * model.step_work


def _learn(
    model: LanguageModel, source: ModelSource, states: int | None, budget: Budget
) -> tuple[_Fit, str, Automaton | None]:
    """The best fit, what it was learnt from, and an exact copy of the model if that takes its place."""
    validation, symbols = source.validation, len(model.alphabet)
    most = states or limits.EXTRACTED_STATES
    most = min(most, model.size) if isinstance(model, Automaton) else most
    queried: list[_Fit] = []
    for hankel in source.queried(states or 0):
        spectrum = Spectrum(hankel)
        rank = min(spectrum.rank, most)
        # A smooth model has no rank: its singular values only fade into the noise.
        has_rank = states or rank <= _SIZES[-1] or spectrum.ends_abruptly
        if has_rank and (learnt := _recovered(spectrum, rank, [validation, *source.long_walks()])):
            return _Fit(spectrum, learnt, 0), "weights", None
        queried += _fits(spectrum, symbols, states, validation, budget)
    if queried and source.has_full_basis and isinstance(model, Automaton):
        copy = minimal(model, budget) if model.rational else model
        if copy.size <= most:
            return queried[0], "exact algebra", copy
    blocks = source.counted(states or 0)
    counted = [fit for block in blocks for fit in _fits(Spectrum(block), symbols, states, validation, budget)]
    if not queried and not counted:
        raise InputError("the model's weights lie beyond the range of doubles; try `rnnwa normalize` first")
    best = _best(queried + counted, states)
    return best, "counts" if best in counted else "weights", None


def _check(states: int | None, alphabet: Alphabet) -> None:
    if states is not None and not 1 <= states <= limits.EXTRACTED_STATES:
        raise LimitError(f"the number of states must be from 1 to {limits.EXTRACTED_STATES:,}")
    if len(alphabet) * (states or 1) ** 2 > limits.EXTRACTED_ARCS:
        raise LimitError(
            f"{states} states over {len(alphabet):,} symbols make more arcs than the limit of "
            f"{limits.EXTRACTED_ARCS:,}; ask for fewer states"
        )


def _fits(
    spectrum: Spectrum, symbols: int, states: int | None, validation: HeldOut, budget: Budget
) -> Iterator[_Fit]:
    budget.report("fitting a block of {} by {}".format(*spectrum.shape))
    affordable = [size for size in _SIZES if size == 1 or symbols * size**2 <= limits.EXTRACTED_ARCS / 10]
    sizes = [states] if states else affordable
    largest = spectrum.learn(sizes[-1])
    for size in sorted({min(size, largest.size) for size in sizes}):
        learnt = largest.truncated(size)
        yield _Fit(spectrum, learnt, validation.loss(learnt))


def _best(fits: Collection[_Fit], states: int | None) -> _Fit:
    least = min(fit.loss for fit in fits)
    good = [fit for fit in fits if fit.loss <= least + (0 if states else _NEGLIGIBLE_LOSS)]
    return min(good, key=lambda fit: (fit.learnt.size, fit.loss))


def _recovered(spectrum: Spectrum, rank: int, checks: list[HeldOut]) -> Learnt | None:
    """An automaton of about `rank` states that has the model's very weights, if the block gives one."""
    learnt = spectrum.learn(rank)
    readable = spectrum.readable(learnt)
    sparser = [readable] if np.count_nonzero(readable.transitions) < 0.75 * readable.transitions.size else []
    # The last singular values may be rounding error after all.
    for option in [*sparser, *(learnt.truncated(size) for size in range(rank, max(rank - 3, 0), -1))]:
        if all(check.largest_error(option) < _RECOVERED for check in checks):
            return option
    return None


def learnt_automaton(learnt: Learnt, alphabet: Alphabet) -> Automaton:
    def numbers(values: Floats) -> Numbers:
        """Short decimals where people may read them, in place of all 50 digits of each double."""
        if 4 * learnt.transitions.size > INLINE_SCALARS:
            return Numbers(values)
        return Numbers(object_array([Decimal(repr(value)) for value in values.tolist()]))

    def ends(vector: Floats) -> StateWeights:
        return StateWeights(np.flatnonzero(vector), numbers(vector[vector != 0]))

    labels, sources, targets = np.nonzero(learnt.transitions)
    arcs = Arcs(sources, labels, targets, numbers(learnt.transitions[labels, sources, targets]))
    return Automaton(
        AutomatonSpec(alphabet, range(learnt.size), ends(learnt.initial), arcs, ends(learnt.final))
    )


def _report(
    automaton: Automaton,
    learnt_from: str,
    spectrum: Spectrum,
    fidelity: Fidelity,
    test: Strings,
    budget: Budget,
) -> Extraction:
    budget.report("summing the weights")
    mass = total_mass(automaton, budget.allowing(_MASS_WORK), digits=12)
    count, negative = _negatives(automaton, test)
    fidelity = replace(fidelity, negative=count)  # the rest of it may be on a part of the corpus only
    values = spectrum.values[: 2 * automaton.size + 8].tolist()
    return Extraction(automaton, learnt_from, spectrum.shape, values, fidelity, mass, negative)


def _negatives(automaton: Automaton, held: Strings) -> tuple[int, tuple[str, Weight] | None]:
    """How many held-out strings weigh less than 0, and the lowest among those and the shortest strings."""
    if not automaton.signed:
        return 0, None
    symbols = len(automaton.alphabet)
    short = islice(strings_in_order(symbols), 2_000 if symbols > 1 else _LONGEST_CHECKED)
    strings = Strings.of([*(held[number] for number in range(len(held))), *short])
    with np.errstate(all="ignore"):
        weights = forward(automaton.stepper(Doubles()), strings)
    negative = weights.mantissa < 0
    count, suspects = int(negative[: len(held)].sum()), negative & (strings.lengths <= _LONGEST_CHECKED)
    if not suspects.any():
        return count, None
    worst = strings.take(np.argmax(np.where(suspects, weights.log(), -np.inf), keepdims=True))
    weight = weigh(automaton, worst)[0]
    return count, (automaton.alphabet.join(worst[0]), weight) if weight < 0 else None
