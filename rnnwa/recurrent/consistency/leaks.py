"""The finder of leaks, and a bound for searches that must see past a leak.

Result: a `ray` or `polynomial` certificate for a run that *escapes*: its state grows, and its chance of
stopping dies out. Such a run is far too rare to be sampled. So beam searches and repeated symbols first make
the state large, at any cost in probability, and runs go on from there by greedy decoding.
Cost: linear in the horizon, and an invariant cone for each of a few runs that escape.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import compress

import numpy as np

from rnnwa.algorithms.beam import Beam
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.check.claims import Certificate, InvalidCertificateError
from rnnwa.check.cones import Cone, Round, drifts_of, needed_depth, step_without_input
from rnnwa.check.core import Core, ExactRun, Leak, Request
from rnnwa.check.fields import write_word
from rnnwa.check.networks import bits_for, is_bounded, outcome_of, stopping_at_most
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import DEFAULT_DIGITS
from rnnwa.numeric.wide import Wide
from rnnwa.recurrent.consistency import Proposals, asymptotic_growth, polynomial, step_work
from rnnwa.recurrent.consistency.cones import ConeProblem, depths, find_attractor, find_cone
from rnnwa.recurrent.model import Network, NetworkState

_HORIZONS = (64, 256, 1024, 4096, 16384)
_LONGEST_PREFIX = 1024
_PREFIX_LENGTHS = {round(1.5**power) for power in range(18)}
_WIDTH = 32
_BRANCHES = 32
_PRICES = (1.0, 10.0, 100.0, 1e4)
"""What a beam pays in log-probability to make its measure of the state e times larger."""
_LOOK_AHEAD = 6
_EXPLODED = 1e9
_LITTLE_LOSS = 1e-2
"""A run that loses less log-probability than this in the second half of the horizon may never stop."""
_TRIES = 2
"""How many escaping runs are followed up for each horizon."""
_MOST_RAY_NEURONS = 600
_LONGEST_APPROACH = 30_000
_EXTEND_WORK = 50_000
"""The work of a step of the whole network, whatever the size of the batch."""


@dataclass(frozen=True, eq=False)
class _Run:
    word: Indices
    state: NetworkState
    """A batch of one, after the word."""


class LeakFinder:
    """`exact` is the start of an exact run, if the network may have exact loops."""

    def __init__(self, network: Network, core: Core, exact: ExactRun | None, request: Request) -> None:
        self._network, self._stepper, self._core = network, network.doubles, core
        self._exact, self._request, self._budget = exact, request, request.budget

    def from_start(self) -> Proposals:
        for horizon in _HORIZONS:
            if horizon <= _LONGEST_PREFIX:
                prefixes = yield from self._large_states(horizon)
            yield from self._follow_up((yield from self._escapes(prefixes, horizon)), horizon)

    def from_given(self) -> Proposals:
        """Proposals for the greedy run after the request's given symbols."""
        prefix = np.array(self._request.given, np.int64)
        horizon = max(_HORIZONS[0], len(prefix))
        if self._exact and self._core.end == 1:
            yield from polynomial.find(self._exact, prefix, np.zeros(1, np.int64), self._budget, horizon)
        run = _Run(prefix, self._stepper.run(self._stepper.start(), prefix))
        yield from self._follow_up((yield from self._escapes([run], horizon)), horizon)

    def _extend(self, state: NetworkState, rows: Indices, symbols: Indices) -> NetworkState:
        self._budget.count(_EXTEND_WORK + len(rows) * self._network.step_work / 3)
        return self._stepper.extend(state, rows, symbols)

    def _neurons(self, state: NetworkState) -> Floats:
        neurons: Floats = self._core.state_of(state.memories)
        return neurons

    def _sizes(self, state: NetworkState) -> Floats:
        sizes: Floats = np.abs(self._neurons(state)).max(axis=1)
        return sizes

    # Prefixes that make the state large

    def _large_states(self, horizon: int) -> Generator[None, None, list[_Run]]:
        runs = [_Run(np.zeros(0, np.int64), self._stepper.start())]
        if self._core.end > 1:
            beams = [self._beam(measure, price, horizon) for measure in (_norm, _lead) for price in _PRICES]
            for source in [self._repeats(horizon), *beams]:
                for found in source:
                    runs += found
                    yield None
        return runs

    def _repeats(self, horizon: int) -> Iterator[list[_Run]]:
        """Each symbol over and over, which makes a counter large."""
        state = self._stepper.start()
        symbols = _likeliest(state, _BRANCHES)[0]
        rows = np.zeros_like(symbols)
        for length in range(1, horizon + 1):
            state, rows = self._extend(state, rows, symbols), np.arange(len(symbols))
            exploded = not self._sizes(state).min() < _EXPLODED
            kept = range(len(symbols) if exploded or length in _PREFIX_LENGTHS else 0)
            yield [_Run(np.full(length, symbols[row]), _take(state, [row])) for row in kept]
            if exploded:
                return

    def _beam(
        self, measure: Callable[[Core, Floats], Floats], price: float, horizon: int
    ) -> Iterator[list[_Run]]:
        """The best prefix at some lengths, by its log-probability and a measure of its state."""

        def score(state: NetworkState, _: slice) -> Floats:
            likeliest = _likeliest(state, _BRANCHES)
            rows, symbols = np.arange(len(state)).repeat(likeliest.shape[1]), likeliest.ravel()
            children, table = self._extend(state, rows, symbols), np.full(state.log_next.shape, -np.inf)
            if measure is _lead:
                self._budget.count(_LOOK_AHEAD * (20_000 + step_work(self._core, len(rows))))
            bonus = price * np.arcsinh(measure(self._core, self._neurons(children)))
            table[rows, symbols] = children.weight.log() + bonus
            return table

        beam = Beam(self._stepper, self._budget, self._network.step_work)
        while beam.length < horizon and len((choices := beam.choose(score, _WIDTH)).rows):
            beam.advance(choices)
            state, place = beam.state(best := int(beam.scores.argmax()))
            exploded = not self._sizes(state)[place] < _EXPLODED
            kept = exploded or beam.length in _PREFIX_LENGTHS
            yield [_Run(np.array(beam.prefix(best)), _take(state, [place]))] if kept else []
            if exploded:
                return

    # Runs that escape

    def _escapes(self, runs: list[_Run], horizon: int) -> Generator[None, None, list[_Run]]:
        """The greedy continuations of the runs that seem to escape, the likeliest first."""
        state, live = _concatenate([run.state for run in runs]), np.arange(len(runs))
        symbols = np.zeros((len(runs), horizon), np.int64)
        halfway, peaks, escapes = np.zeros(len(runs)), np.zeros((2, len(runs))), []
        for time in range(horizon):
            if time == horizon // 2:
                halfway[live] = state.weight.log()
            symbols[live, time] = state.log_next[:, :-1].argmax(axis=1)
            state = self._extend(state, np.arange(len(live)), symbols[live, time])
            sizes, half = self._sizes(state), int(time >= horizon // 2)
            peaks[half, live] = np.maximum(peaks[half, live], sizes)
            done = ~(sizes < _EXPLODED)
            if time + 1 == horizon:
                done |= (halfway[live] - state.weight.log() < _LITTLE_LOSS) & (
                    peaks[1, live] > peaks[0, live]
                )
            if done.any():
                for row in np.flatnonzero(done & np.isfinite(sizes)).tolist():
                    word = np.concatenate([runs[live[row]].word, symbols[live[row], : time + 1]])
                    escapes.append(_Run(word, _take(state, [row])))
                state, live = _take(state, np.flatnonzero(~done)), live[~done]
                if not len(live):
                    break
            yield None
        return sorted(escapes, key=lambda run: -run.state.weight.log()[0])

    def _follow_up(self, escapes: list[_Run], horizon: int) -> Proposals:
        """Many runs only seem to escape, on their way to a large but bounded state, which h shrinks."""
        if not escapes:
            return
        core, states = self._core, np.concatenate([self._neurons(run.state) for run in escapes])
        growth, least_lead = yield from asymptotic_growth(core, states, self._budget)
        if self._exact and core.end > 1:
            for run in list(compress(escapes, growth > 0.999))[:_TRIES]:
                yield from self._loop(self._exact, run.word, horizon)
        if core.size <= _MOST_RAY_NEURONS:
            promising = (growth > 1) & (core.end == 1 or least_lead > 0)
            for run in list(compress(escapes, promising))[:_TRIES]:
                with suppress(np.linalg.LinAlgError):  # the next run may have a cone that doubles can find
                    yield from self._ray(run, min(max(horizon, 256), 2048))

    def _loop(self, exact: ExactRun, word: Indices, horizon: int) -> Proposals:
        """Proposals for the loop of symbols that the word ends in, if there is one."""
        given = len(self._request.given)
        tail = word[len(word) - min(len(word) - given, horizon) // 2 :]
        if period := polynomial.least_period(tail.tolist()):
            breaks = np.flatnonzero(word[period:] != word[:-period])
            first = max(breaks.max(initial=-1) + 1, given)
            yield from polynomial.find(exact, word[:first], word[first:][:period], self._budget, horizon // 4)

    def _ray(self, run: _Run, steps: int) -> Proposals:
        """Find the ray along which a run explodes, and follow the run until no input can turn it back."""
        core, state, budget = self._core, run.state, self._budget
        problem = ConeProblem(core, step_without_input(core), 1, partial(_deciding_gaps, core))
        attractor = yield from find_attractor(problem, self._neurons(state), steps, budget)
        if attractor is None or not attractor.growth > 1:
            return
        if not (cone := (yield from find_cone(problem, attractor, budget))):
            return
        words, to_cone, least = [run.word], np.linalg.inv(cone.frame), self._sizes(state)[0] / 1000
        depth = _safe_depth(core, cone, problem, self._request.bits)
        while not depths(self._neurons(state), to_cone)[0] > depth:
            if len(words) > _LONGEST_APPROACH or not least < self._sizes(state)[0] < 1e150:
                return
            words.append(state.log_next[:, :-1].argmax(axis=1))
            state = self._extend(state, FIRST_ROW, words[-1])
            yield None
        yield Certificate("ray", {"prefix": write_word(np.concatenate(words)), **cone.write()})


def ending_bound(network: Network, prefix: tuple[int, ...], budget: Budget) -> Decimal:
    """A proved bound from above on the probability that a run which has read the prefix ever stops.

    The bound is 1 unless the run escapes. The work is in proportion to the length of the prefix.
    """
    if is_bounded(network.spec):
        return Decimal(1)
    request = Request(budget, bits_for(DEFAULT_DIGITS), given=tuple(prefix))
    with suppress(OutOfTimeError), np.errstate(all="ignore"):
        core = Core(network.spec, Doubles())
        for certificate in LeakFinder(network, core, polynomial.exact_start(core), request).from_given():
            budget.check()
            try:
                outcome = certificate and outcome_of(network.spec, certificate, request)
            except InvalidCertificateError:
                continue
            if isinstance(outcome, Leak):
                return stopping_at_most(outcome.most_cost, DEFAULT_DIGITS)
            if outcome:
                break  # the network is consistent
    return Decimal(1)


def _take(state: NetworkState, rows: Indices | list[int]) -> NetworkState:
    memories = tuple(tuple(part[rows] for part in memory) for memory in state.memories)
    return NetworkState(memories, state.log_next[rows], state.weight[rows])


def _concatenate(states: Sequence[NetworkState]) -> NetworkState:
    layers = zip(*(state.memories for state in states), strict=True)
    memories = tuple(tuple(map(np.concatenate, zip(*layer, strict=True))) for layer in layers)
    log_next = np.concatenate([state.log_next for state in states])
    return NetworkState(memories, log_next, Wide.concatenate([state.weight for state in states]))


def _likeliest(state: NetworkState, count: int) -> Indices:
    """(batch, at most `count`): each row's likeliest next symbols."""
    symbols: Indices = np.argsort(-state.log_next[:, :-1], axis=1)[:, :count]
    return symbols


def _norm(_: Core, states: Floats) -> Floats:
    norms: Floats = np.linalg.norm(states, axis=1)
    return norms


def _lead(core: Core, states: Floats) -> Floats:
    """The least lead over stopping some steps ahead under h, which is large only near a ray that leaks."""
    leads = []
    for _ in range(_LOOK_AHEAD):
        states = core.step(states)
        leads.append(core.gaps(states).max(axis=1))
    least: Floats = np.min(leads[2:], axis=0)
    return least


def _deciding_gaps(core: Core, states: list[Floats]) -> Floats | None:
    """The largest gap at each step if all are positive. Failing that, with one symbol, minus the least."""
    gaps = [core.gaps(forms) for forms in states[:-1]]
    leads = np.column_stack([forms[:, forms[0].argmax()] for forms in gaps])
    if (leads[0] > 0).all():
        return leads
    return -leads[:, [leads[0].argmin()]] if core.end == 1 else None


def _safe_depth(core: Core, cone: Cone, problem: ConeProblem, bits: int) -> float:
    """A depth that the checker will accept, and at which the chance of stopping is lost in rounding."""
    round_ = Round(problem.step, cone.frame, cone.unsettled, Doubles())
    drifts = drifts_of(core, len(cone.unsettled))
    gaps = problem.positive(round_.states)
    lead = np.inf if gaps is None or not gaps.any() else round_.lowest(gaps).min()
    slack = np.abs(core.gaps(np.diag(drifts[-1]))).sum(axis=0).max() + np.abs(core.gap_bias).max()
    return float(2 * max(needed_depth(cone, core, drifts), (slack + bits) / lead))
