"""An automaton from a model or a corpus: several bases and sizes are tried, and held-out strings choose."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.consistency import Consistency, total_mass
from rnnwa.algorithms.extraction.counting import counted_hankel
from rnnwa.algorithms.extraction.fidelity import Fidelity, HeldOut
from rnnwa.algorithms.extraction.querying import is_small_automaton
from rnnwa.algorithms.extraction.sources import ModelSource, counted_blocks, split
from rnnwa.algorithms.extraction.spectral import Learnt, Spectrum
from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.scanning import strings_in_order
from rnnwa.algorithms.score import Scorer
from rnnwa.alphabet import Alphabet, Strings
from rnnwa.automata.algebra.minimization import minimal
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import InputError, LimitError
from rnnwa.model import LanguageModel
from rnnwa.numeric.weight import Weight

_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 50, 64)
"""What is tried when the number of states is not given."""
_NEGLIGIBLE_LOSS = 0.003
"""In nats a symbol. A smaller automaton is preferred if it is no worse than this."""
_RECOVERED = 1e-8
"""With relative errors below this, the automaton is the source itself."""
_LONGEST_CHECKED = 200
"""A longer string could take exact arithmetic minutes to confirm as negative."""
_MASS_SECONDS = 5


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
    fidelity: Fidelity
    loss: float

    @staticmethod
    def of(spectrum: Spectrum, learnt: Learnt, held_out: HeldOut) -> "_Fit":
        return _Fit(spectrum, learnt, *held_out.judge(learnt))


def from_corpus(
    alphabet: Alphabet, strings: Strings, states: int | None, budget: Budget, seed: int = 0
) -> Extraction:
    """Choices are made on a part of the corpus, judged on the rest, and then applied to all of it."""
    _check(states, alphabet)
    if len(strings) < 2:
        raise InputError("a corpus needs at least two strings, so that one can be held out")
    kept, held = split(strings, np.random.default_rng(seed))
    held_out, symbols = HeldOut(held), len(alphabet)
    contexts = {
        fit: count
        for count, hankel in counted_blocks(kept, symbols, states or 0)
        for fit in _fits(Spectrum(hankel), symbols, states, held_out, budget)
    }
    best = _best(contexts, states)
    spectrum = Spectrum(counted_hankel(strings, symbols, contexts[best]))
    automaton = spectrum.learn(states or best.learnt.size).automaton(alphabet)
    return _report(replace(best, spectrum=spectrum), "counts", automaton, held, budget)


def from_model(model: LanguageModel, states: int | None, budget: Budget, seed: int = 0) -> Extraction:
    """The model's own weights recover an automaton in disguise. For a richer model, counts may do better."""
    _check(states, model.alphabet)
    try:
        source = ModelSource(model, budget, np.random.default_rng(seed))
        fit, learnt_from, automaton = _learn(model, source, states, budget)
    except OutOfTimeError:
        raise LimitError("stopped before an automaton was learnt") from None
    return _report(fit, learnt_from, automaton, source.held_out.strings, budget)


def _learn(
    model: LanguageModel, source: ModelSource, states: int | None, budget: Budget
) -> tuple[_Fit, str, Automaton]:
    held_out, symbols = source.held_out, len(model.alphabet)
    queried: list[_Fit] = []
    for hankel in source.queried(states or 0):
        spectrum = Spectrum(hankel)
        if fit := _recovery(spectrum, model, states, source):
            return fit, "weights", fit.learnt.automaton(model.alphabet)
        queried += _fits(spectrum, symbols, states, held_out, budget)
    if queried and (copy := _exact_copy(model, states, budget)):
        return replace(queried[0], fidelity=held_out.of_source()), "exact algebra", copy
    blocks = source.counted(states or 0)
    counted = [fit for block in blocks for fit in _fits(Spectrum(block), symbols, states, held_out, budget)]
    if not queried and not counted:
        raise InputError("the model's weights lie beyond the range of doubles; try `rnnwa normalize` first")
    best = _best(queried + counted, states)
    return best, "counts" if best in counted else "weights", best.learnt.automaton(model.alphabet)


def _check(states: int | None, alphabet: Alphabet) -> None:
    if states is not None and not 1 <= states <= limits.EXTRACTED_STATES:
        raise LimitError(f"the number of states must be from 1 to {limits.EXTRACTED_STATES:,}")
    if len(alphabet) * (states or 1) ** 2 > limits.EXTRACTED_ARCS:
        raise LimitError(
            f"{states} states over {len(alphabet):,} symbols make more arcs than the limit of "
            f"{limits.EXTRACTED_ARCS:,}; ask for fewer states"
        )


def _fits(
    spectrum: Spectrum, symbols: int, states: int | None, held_out: HeldOut, budget: Budget
) -> Iterator[_Fit]:
    budget.report("fitting a block of {} by {}".format(*spectrum.shape))
    sizes = (
        [states]
        if states
        else [size for size in _SIZES if size == 1 or symbols * size**2 <= limits.EXTRACTED_ARCS / 10]
    )
    largest = spectrum.learn(sizes[-1])
    for size in sorted({min(size, largest.size) for size in sizes}):
        yield _Fit.of(spectrum, largest.truncated(size), held_out)


def _best(fits: Collection[_Fit], states: int | None) -> _Fit:
    least = min(fit.loss for fit in fits)
    good = [fit for fit in fits if fit.loss <= least + (0 if states else _NEGLIGIBLE_LOSS)]
    return min(good, key=lambda fit: (fit.learnt.size, fit.loss))


def _recovery(
    spectrum: Spectrum, model: LanguageModel, states: int | None, source: ModelSource
) -> _Fit | None:
    """The automaton that the model is, if the block has a rank that the states allow."""
    rank = min(
        spectrum.rank,
        states or limits.EXTRACTED_STATES,
        model.size if isinstance(model, Automaton) else limits.EXTRACTED_STATES,
    )
    if not states and rank > _SIZES[-1] and not spectrum.ends_abruptly:
        return None  # a smooth network has no rank; its singular values only fade into the noise
    learnt, tests = spectrum.learn(rank), (source.held_out, source.long_strings())
    readable = spectrum.readable(learnt)
    sparser = [readable] if np.count_nonzero(readable.transitions) < 0.75 * readable.transitions.size else []
    # The last singular values may be rounding error after all.
    for option in [*sparser, *(learnt.truncated(size) for size in range(rank, max(rank - 3, 0), -1))]:
        if all(test.largest_error(option) < _RECOVERED for test in tests):
            return _Fit.of(spectrum, option, source.held_out)
    return None


def _exact_copy(model: LanguageModel, states: int | None, budget: Budget) -> Automaton | None:
    """A small automaton itself, as small as exact algebra makes it, if the states allow that."""
    if not is_small_automaton(model):
        return None
    copy = minimal(model, budget) if model.rational else model
    return copy if copy.size <= (states or limits.EXTRACTED_STATES) else None


def _report(fit: _Fit, learnt_from: str, automaton: Automaton, held: Strings, budget: Budget) -> Extraction:
    budget.report("summing the weights")
    mass = total_mass(automaton, budget.portion(_MASS_SECONDS), digits=12)
    count, negative = _negatives(automaton, held)
    fidelity = replace(fit.fidelity, negative=count)  # the fit may be from a part of the corpus only
    values = fit.spectrum.values[: 2 * automaton.size + 8].tolist()
    return Extraction(automaton, learnt_from, fit.spectrum.shape, values, fidelity, mass, negative)


def _negatives(automaton: Automaton, held: Strings) -> tuple[int, tuple[str, Weight] | None]:
    """How many held-out strings weigh less than 0, and the lowest among those and the shortest strings."""
    if not automaton.signed:
        return 0, None
    symbols = len(automaton.alphabet)
    short = islice(strings_in_order(symbols), 2_000 if symbols > 1 else _LONGEST_CHECKED)
    strings = Strings.of([*(held[number] for number in range(len(held))), *short])
    with np.errstate(all="ignore"):
        weights = forward(automaton.doubles, strings)
    negative = weights.mantissa < 0
    count, suspects = int(negative[: len(held)].sum()), negative & (strings.lengths <= _LONGEST_CHECKED)
    if not suspects.any():
        return count, None
    worst = strings.take(np.argmax(np.where(suspects, weights.log(), -np.inf), keepdims=True))
    weight = Scorer(automaton).weigh(worst)[0]
    return count, (automaton.alphabet.join(worst[0]), weight) if weight < 0 else None
