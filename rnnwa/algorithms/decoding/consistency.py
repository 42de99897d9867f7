"""Do a model's runs end under a decoder? A consistent model may still loop for ever under one.

Each method builds a graph that holds every run, and `graphs` says what that proves. They take turns with
ever more time, until one of them gives a verdict.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from rnnwa.algorithms.consistency import Consistency, consistency
from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding.graphs import END, ROOT, Loop, RunGraph
from rnnwa.algorithms.decoding.methods import Method, methods_for
from rnnwa.algorithms.decoding.runs import Runs
from rnnwa.algorithms.estimates import batch_size
from rnnwa.algorithms.sample import sample
from rnnwa.algorithms.sampled import SampledLengths, sampled_lengths
from rnnwa.alphabet import Alphabet, String
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.check.claims import within, working_digits
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel
from rnnwa.numeric.balls import Balls, as_fraction
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.rounding import DEFAULT_DIGITS, round_down, round_up
from rnnwa.recurrent.model import Network
from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights

_TURNS = (0.1, 1.0, 600.0)
"""Seconds that each method gets in each round."""
_GUIDE = 128
"""The length of the random runs that look for a way into a loop."""
_SHARPENING = 3.0
"""Seconds for tightening the bounds once a loop is proved."""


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
    """The verdict, or `unknown` with true bounds. An automaton's total mass must be finite, and not 0."""
    result = within(_decide(model, decoder, budget, working_digits(digits, tolerance)), tolerance)
    strings = {"string": result.string}
    if result.loop is not None:
        strings = {"prefix": result.loop.prefix, "loop": result.loop.cycle}
    texts = {name: model.alphabet.join(string) for name, string in strings.items() if string is not None}
    return replace(result, details={"decoder": decoder.name, **result.details, **texts})


def _decide(model: LanguageModel, decoder: Decoder, budget: Budget, digits: int) -> Decoded:
    if isinstance(model, Network) and decoder.keeps_all(model.end):
        return Decoded(**vars(replace(consistency(model, budget, digits), certificate=None)), decoder=decoder)
    runs, found = Runs(model, decoder, budget), _Findings(decoder, digits)
    with Balls(), Doubles():
        if not runs.prepared():
            reason = "Time ran out before the masses of the states were found; try a longer `--timeout`."
            return replace(found.unknown(), reason=reason)
        if isinstance(model, Automaton) and (cause := _always_ends(model, runs, decoder)):
            return found.consistent("structure", cause)
        return _search(runs, found, budget)


def _search(runs: Runs, found: "_Findings", budget: Budget) -> Decoded:
    guide = () if runs.narrow else _longest_run(runs, _glance(budget, 0.5))
    if not runs.narrow and not budget.spent:
        # If all random runs ended, the tree of all runs may be finite, so the beam goes well past them.
        lengths = len(guide) + (8 if len(guide) == _GUIDE else _GUIDE)
        beam = runs.beam(lengths, _glance(budget, 0.5), effort=0.3)
        found.lower = beam.mass
        if not beam.dropped.any():
            return found.consistent("tree", f"Every run ends, after at most {len(beam.lower) - 1:,} symbols.")
    if (result := _take_turns(runs, methods_for(runs, found.decoder, guide), found, budget)) is not None:
        return result
    if not budget.spent:
        lengths = 8 + (_GUIDE if found.sampled is None else found.sampled.horizon)
        found.lower = max(found.lower, runs.beam(lengths, budget.portion(10), effort=16).mass)
    return found.unknown()


def _longest_run(runs: Runs, budget: Budget) -> String:
    """The longest of some random runs, which may lead into a loop. It is empty if they cannot be drawn."""
    count, rng = batch_size(runs.model, runs.decoder), np.random.default_rng(0)
    longest: String = ()
    with suppress(OutOfTimeError, InputError):
        for size in (count // 64, count, 4 * count):
            strings = sample(runs.model, size, rng, _GUIDE, runs.decoder, budget).strings
            longest = max(longest, strings[int(strings.lengths.argmax())], key=len)
            if len(longest) == _GUIDE:
                break
    return longest


def _glance(budget: Budget, seconds: float) -> Budget:
    """Time for work that proves little, which leaves most of the budget to the methods."""
    return budget.portion(min(seconds, budget.remaining / 8))


def _take_turns(runs: Runs, methods: dict[str, Method], found: "_Findings", budget: Budget) -> Decoded | None:
    leak = None  # a verdict that has no loop to show, which another method may soon find
    for seconds in _TURNS:
        if seconds == _TURNS[-1] and leak is None:  # the last round may leave no time for an estimate
            budget.report("sampling")
            found.sampled = sampled_lengths(runs.model, runs.decoder, budget.portion(0.6 * budget.remaining))
        for name, method in list(methods.items()):
            if budget.spent:
                return leak
            budget.report(name)
            turn = budget.portion(min(seconds, budget.remaining * 0.8 / len(methods)))
            if (result := found.attempt(name, method, turn)) is not None:
                if turn.spent and result.exact is None and seconds < _SHARPENING:
                    sharper = found.attempt(name, method, budget.portion(_SHARPENING))
                    result = result if sharper is None else sharper
                if result.verdict == "consistent" or result.loop is not None:
                    return result
                leak, budget = result, budget.portion(_SHARPENING)
            if not turn.spent:
                del methods[name]  # more time would not help it
    return leak


def _always_ends(automaton: Automaton, runs: Runs, decoder: Decoder) -> str | None:
    """A reason that needs no search."""
    if automaton.signed:
        return None
    if decoder.keeps_all(len(automaton.alphabet)):
        return "This decoder keeps every symbol, and ratios of prefix masses always lead to an end."
    arcs = automaton.spec.arcs
    arcs = arcs[automaton.useful[arcs.sources] & automaton.useful[arcs.targets]]
    acyclic = Graph(automaton.size, arcs.sources, arcs.targets).levels().min() >= 0
    return "The automaton has no cycle, so every run ends." if acyclic and not runs.narrow else None


@dataclass
class _Findings:
    decoder: Decoder
    digits: int
    lower: float = 0.0
    """The best lower bound on the mass so far."""
    sampled: SampledLengths | None = None

    def attempt(self, name: str, method: Method, budget: Budget) -> Decoded | None:
        """The verdict, if the method gives one in time."""
        try:
            graph = method(budget)
        except OutOfTimeError:
            return None
        if graph.ending[ROOT]:
            if graph.only_string is not None:
                reason = "The decoder has no choice at any step, and its one run ends."
            else:
                reason = "Wherever a run may get to, the decoder keeps a way to the end."
            return replace(self.consistent(name, reason), string=graph.only_string)
        self.lower = max(self.lower, graph.chance(np.arange(graph.size) == END))
        return self._inconsistent(name, graph, budget) if graph.leaks else None

    def _inconsistent(self, method: str, graph: RunGraph, budget: Budget) -> Decoded:
        loop = graph.loop
        lower = round_down(self.lower, self.digits)
        upper = round_up(1 - Fraction(graph.chance(graph.endless)), self.digits)
        prefix = "some prefix" if loop is None else "the prefix"
        exact, reason = None, f"Some runs never end: after {prefix}, the decoder never keeps the end marker."
        if graph.endless[ROOT]:
            exact, reason = "0", "No run ends: the decoder never keeps the end marker."
        elif graph.closed and graph.edges.exact is not None:
            mass = consistency(_automaton_of(graph), budget.portion(_SHARPENING), self.digits)
            lower, upper, exact = max(lower, mass.lower or lower), min(upper, mass.upper or upper), mass.exact
        if loop is None:
            reason += " The bounds do not show which symbols it takes, so no loop is given."
        elif not loop.forced:
            reason += " It still has choices, and the loop is one way to go."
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


def _automaton_of(graph: RunGraph) -> Automaton:
    """One with the same mass as a closed graph whose probabilities are exact."""
    edges, one = graph.edges, Numbers.of([1])
    assert edges.exact is not None
    weights = Numbers.of(list(map(as_fraction, edges.exact)))
    arcs = Arcs(edges.sources, np.zeros_like(edges.sources), edges.targets, weights)
    initial, final = (StateWeights(np.array([node]), one) for node in (ROOT, END))
    return Automaton(AutomatonSpec(Alphabet.of("a"), range(graph.size), initial, arcs, final))
