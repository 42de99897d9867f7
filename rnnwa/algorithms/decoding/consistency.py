"""Do a model's runs end under a decoder? A consistent model may still loop for ever under one.

Each method builds graphs that hold every run, and `graphs` says what those prove. The methods take turns
until one of them gives a verdict. Failing that, a beam gives a lower bound and random runs an estimate.
Source: Welleck and others (2020) show that incomplete decoders can be inconsistent.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from rnnwa.algorithms.beam_masses import beam_masses, has_masses, proved_masses, step_work
from rnnwa.algorithms.consistency import Consistency, consistency, total_mass
from rnnwa.algorithms.decoders import Decoder, Options, has_one_run
from rnnwa.algorithms.decoding.graphs import END, ROOT, Loop, Method, RunGraph, merged_graphs
from rnnwa.algorithms.estimates import SampledLengths, batch_size, sampled_lengths
from rnnwa.algorithms.sample import sample
from rnnwa.alphabet import String
from rnnwa.budget import SECOND, Budget, OutOfTimeError
from rnnwa.check.claims import within, working_digits
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel
from rnnwa.numeric.balls import Balls, Rationals
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.precision import FIRST_BITS
from rnnwa.numeric.rounding import DEFAULT_DIGITS, round_down, round_up
from rnnwa.scheduler import Task, take_turns

_GUIDE = 128
"""The length of the random runs that look for a way into a loop."""
_HEAD_START = SECOND / 40
"""The work that each method may do before the next one starts."""
_QUICK_STEP = SECOND / 100
"""Exact numbers go before intervals if a step in them takes less work than this."""
_SHARPENING = 3 * SECOND
"""The work for tighter bounds, or for a loop to show, once it is proved that some runs never end."""
_EXACT_BITS = 4000
"""The longest fraction that is worth printing."""


@dataclass(frozen=True, kw_only=True)
class Decoded(Consistency):
    """The mass is the probability that a decoded run ends."""

    decoder: Decoder
    loop: Loop | None = None
    """A run that never ends, if one is known."""
    string: String | None = None
    """The string that the decoder gives, if it has no choice."""


def decoded_consistency(
    model: LanguageModel,
    decoder: Decoder,
    budget: Budget,
    digits: int = DEFAULT_DIGITS,
    tolerance: Fraction | None = None,
) -> Decoded:
    """The verdict, or `unknown` with true bounds. The model's mass must be finite, and not 0."""
    result = within(_decide(model, decoder, budget, working_digits(digits, tolerance)), tolerance)
    strings = {"string": result.string}
    if result.loop is not None:
        strings = {"prefix": result.loop.prefix, "loop": result.loop.cycle}
    texts = {name: model.alphabet.join(string) for name, string in strings.items() if string is not None}
    return replace(result, details={"decoder": decoder.name, **result.details, **texts})


def _decide(model: LanguageModel, decoder: Decoder, budget: Budget, digits: int) -> Decoded:
    keeps_all = decoder.keeps_all(len(model.alphabet))
    unchanged = keeps_all and decoder.temperature == 1
    if unchanged and model.may_leak:
        return Decoded(**vars(replace(consistency(model, budget, digits), certificate=None)), decoder=decoder)
    search = _Search(model, decoder, digits, budget)
    with np.errstate(all="ignore"), Balls(FIRST_BITS), suppress(OutOfTimeError):
        if budget.spent or not has_masses(model, Intervals(), budget):
            reason = "Time ran out before the model's prefix masses were found; try a longer `--timeout`."
            return replace(search.unknown(), reason=reason)
        _require_mass(model)
        if keeps_all and model.may_leak and _has_least_stopping_probability(model, budget):
            reason = "The probability of stopping is bounded away from 0, at any temperature."
            return search.consistent("bounded", reason)
        if unchanged and not model.signed:
            reason = "This decoder prunes nothing, and the model's total mass is finite, so every run ends."
            return search.consistent("structure", reason)
        search.run()
    return search.unknown() if search.verdict is None else search.verdict


def _has_least_stopping_probability(model: LanguageModel, budget: Budget) -> bool:
    """Whether one number above 0 bounds the probability of stopping after every prefix."""
    return total_mass(model, budget.share(1 / 8, SECOND / 10)).method == "bounded"


def _require_mass(model: LanguageModel) -> None:
    if not model.may_leak:
        stepper = model.stepper(model.exact_arithmetic(FIRST_BITS) if model.signed else Intervals())
        if not Options.of(stepper, stepper.start(), None).possibly.any():
            raise InputError("this model's weights sum to 0, so it has no next-symbol probabilities")


@dataclass
class _Search:
    """What the methods have found so far. All of it is true whenever the budget runs out."""

    model: LanguageModel
    decoder: Decoder
    digits: int
    budget: Budget
    lower: float = 0.0
    """The best lower bound on the mass."""
    sampled: SampledLengths | None = None
    verdict: Decoded | None = None
    _last_work: float = math.inf
    """The work at which the search ends, once it has a verdict."""

    def run(self) -> None:
        budget, guide = self.budget, tuple[int, ...]()
        if not has_one_run(len(self.model.alphabet), self.decoder):
            guide = self._longest_run(budget.share(1 / 8, SECOND / 2))
            first_beam = budget.share(1 / 8, SECOND / 2)
            self.lower = beam_masses(self.model, self.decoder, len(guide) + 8, SECOND / 10, first_beam).mass
        methods = self._methods(guide)
        head_start = min(_HEAD_START, budget.planned / 200)
        tasks = [
            Task(self._attempt(*method), work=place * head_start) for place, method in enumerate(methods)
        ]
        tasks[0].share = 3  # long runs that end, such as a compiled machine's, are quickest by their states
        tasks.append(Task(self._estimate(), work=min(SECOND, budget.planned / (2 * len(methods)))))
        for _ in take_turns(tasks, budget):
            return

    def _methods(self, guide: String) -> list[tuple[str, Method]]:
        """The methods by name, the quickest first. `guide` is a run that seems not to end."""
        model, decoder = self.model, self.decoder
        arithmetic, work = model.exact_arithmetic(FIRST_BITS), step_work(model, exact=True)

        def exactly(budget: Budget) -> Iterator[RunGraph | None]:
            batch = int(np.clip(_QUICK_STEP // work, 1, 16))
            return merged_graphs(model.stepper(arithmetic), decoder, work, budget, batch, growth=1 / 512)

        def in_intervals(budget: Budget) -> Iterator[RunGraph | None]:
            return merged_graphs(model.stepper(Intervals()), decoder, step_work(model, False), budget, 256)

        rungs: list[Method] = [in_intervals]
        if type(arithmetic) is Rationals:
            rungs.insert(0 if work < _QUICK_STEP else 1, exactly)
        first, *later = (("states", method) for method in rungs)
        return [first, *model.run_graphs(decoder, guide), *later]

    def _attempt(self, name: str, method: Method) -> Iterator[bool | None]:
        """The task of one method. It yields True once the verdict needs no more work."""
        self.budget.report(name)
        decisive = False
        for graph in method(self.budget):
            decisive |= graph is not None and self._learn(name, graph)
            if (verdict := self.verdict) is not None:
                shown = verdict.verdict == "consistent" or verdict.loop is not None
                if self.budget.work > self._last_work or (shown and verdict.exact is not None):
                    yield True
                if shown and not decisive:  # the method that found the loop tightens the bounds alone
                    return
            yield None

    def _estimate(self) -> Iterator[bool | None]:
        """The task that gives an unknown verdict its estimate and its lower bound."""
        if self.verdict is None:
            self.budget.report("sampling")
            self.sampled = sampled_lengths(self.model, self.decoder, self.budget.share(1 / 2))
        masses = proved_masses(self.model, self.budget, self.decoder)
        while self.verdict is None and (mass := next(masses, None)) is not None:
            self.lower = max(self.lower, mass)
            yield None

    def _longest_run(self, budget: Budget) -> String:
        """The longest of some random runs, which may lead into a loop. It is empty if none can be drawn."""
        count, rng = batch_size(self.model), np.random.default_rng(0)
        longest: String = ()
        with suppress(OutOfTimeError, InputError):
            for size in (count // 64, count, 4 * count):
                strings = sample(self.model, size, rng, _GUIDE, self.decoder, budget).strings
                longest = max(longest, strings[int(strings.lengths.argmax())], key=len)
                if len(longest) == _GUIDE:
                    break
        return longest

    def _learn(self, method: str, graph: RunGraph) -> bool:
        """Record what a graph proves, and say whether that is the verdict."""
        self.budget.count(2000 * len(graph.edges.sources))
        if graph.ending[ROOT]:
            reason = "From every prefix that the decoder can reach, it can still reach the end marker."
            if graph.only_string is not None:
                reason = "The decoder has no choice at any step, and its one run ends."
            self.verdict = replace(self.consistent(method, reason), string=graph.only_string)
            return True
        self.lower = max(self.lower, graph.chance(np.arange(graph.size) == END, self.budget))
        if not graph.leaks or (self.verdict is not None and self.verdict.loop and not graph.loop):
            return False
        self.verdict = self._inconsistent(method, graph)
        self._last_work = min(self._last_work, self.budget.work + _SHARPENING)
        return True

    def _inconsistent(self, method: str, graph: RunGraph) -> Decoded:
        loop, prefix = graph.loop, "the prefix" if graph.loop else "some prefix"
        lower = round_down(self.lower, self.digits)
        upper = round_up(1 - Fraction(graph.chance(graph.endless, self.budget)), self.digits)
        exact, reason = None, f"Some runs never end: after {prefix}, the decoder never keeps the end marker."
        if graph.endless[ROOT]:
            exact, reason = "0", "No run ends: the decoder never keeps the end marker."
        elif (mass := graph.exact_mass()) is not None:
            lower, upper = round_down(mass, self.digits), round_up(mass, self.digits)
            exact = str(mass) if mass.height_bits() <= _EXACT_BITS else None
        if loop is None:
            reason += " The bounds do not show which symbols it takes, so no loop is given."
        elif not loop.forced:
            reason += " The decoder still has choices, and the loop shows one of its runs."
        return Decoded(
            "inconsistent", lower, upper, exact, reason, method=method, decoder=self.decoder, loop=loop
        )

    def consistent(self, method: str, reason: str) -> Decoded:
        return Decoded("consistent", Decimal(1), Decimal(1), "1", reason, method=method, decoder=self.decoder)

    def unknown(self) -> Decoded:
        reason = "No proof was found that every run ends, nor any loop that a run cannot leave."
        lower = round_down(self.lower, self.digits)
        result = Decoded("unknown", lower, Decimal(1), None, reason, method="beam", decoder=self.decoder)
        return result if self.sampled is None else self.sampled.added_to(result)
