"""Graphs of a network's runs under a decoder, for runs whose states never repeat.

- `trend`: where the neurons of a piecewise linear network never change sides along a loop, each lead of the
  loop's symbol over a rival has a closed form, which gives bounds for all rounds. If within them the decoder
  keeps no other symbol, the run never leaves the loop, though the state may grow without bound.
- `cycle`: the state, or the direction of a state that may explode, is followed until it settles.
- `boxes`: a box for each recent context is widened until the symbols that may be kept in it lead only into
  boxes. That succeeds where the network forgets quickly or saturates.

Source: interval analysis with widening (Cousot and Cousot 1977) for the boxes.
Cost: an exact run up to the loop for `trend`; one interval step for each edge and sweep for `boxes`.
"""

from collections.abc import Generator, Iterator
from functools import partial
from itertools import accumulate

import numpy as np
from flint import arb, fmpq

from rnnwa.algorithms.decoders import Decoder, Options, shares
from rnnwa.algorithms.decoding.cycles import followed_graphs
from rnnwa.algorithms.decoding.graphs import ROOT, Edges, Method, RunGraph, chosen, path_edges
from rnnwa.alphabet import String
from rnnwa.budget import STEP, Budget
from rnnwa.check.core import Core, ExactRun, is_piecewise_linear
from rnnwa.indices import Indices, Mask
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.balls import Enclosure, Rationals, float_bounds
from rnnwa.numeric.intervals import Interval
from rnnwa.numeric.numbers import Floats, Objects, object_array
from rnnwa.numeric.slopes import between
from rnnwa.recurrent.consistency.polynomial import closed_loop, least_period
from rnnwa.recurrent.model import Network
from rnnwa.recurrent.vectors import Directions, Neurons

_LONGEST_TREND = 2**13
_BOX_DEPTHS, _TRAP_DEPTHS = (1, 2, 3, 4, 6, 8, 12, 16), (1, 4, 16)
"""The lengths of the contexts for boxes from the start, and for boxes from some way along a run."""
_NUMBERS = 2**21
"""The most edges between boxes, times the size of a state."""
_SWEEPS = 200


def run_graphs(network: Network, decoder: Decoder, guide: String) -> Iterator[tuple[str, Method]]:
    neurons = Neurons(network)
    if piecewise_linear := all(map(is_piecewise_linear, network.spec.layers)):
        yield "trend", partial(_by_trend, network, decoder, guide)
    yield "cycle", partial(_by_cycle, neurons, decoder, guide)
    if piecewise_linear:
        yield "cycle", lambda budget: followed_graphs(Directions(network), decoder, guide, budget)
    yield "boxes", partial(_by_boxes, neurons, decoder)


def _by_cycle(neurons: Neurons, decoder: Decoder, guide: String, budget: Budget) -> Iterator[RunGraph | None]:
    traps = (partial(closed_boxes, neurons, decoder, depth, budget, leaving=False) for depth in _TRAP_DEPTHS)
    return followed_graphs(neurons, decoder, guide, budget, *traps)


def _by_boxes(neurons: Neurons, decoder: Decoder, budget: Budget) -> Iterator[RunGraph | None]:
    for depth in _BOX_DEPTHS:
        edges = yield from closed_boxes(neurons, decoder, depth, budget, neurons.start(), ROOT, leaving=True)
        yield (graph := RunGraph(edges or []))
        if graph.decides:
            return


def closed_boxes(
    neurons: Neurons, decoder: Decoder, depth: int, budget: Budget, root: Interval, first: int, leaving: bool
) -> Generator[None, None, list[Edges] | None]:
    """Edges that hold all runs from the states in `root`, whose node is `first`; later nodes follow it.

    Every sweep steps every box, and the one in which no box has to grow is the proof. Without `leaving`, the
    search is given up as soon as a run may end.
    """
    places: dict[String, int] = {(): 0}
    lower, upper = root.ends()
    for sweep in range(_SWEEPS + depth):
        yield None
        boxes, contexts = between(lower, upper), list(places)
        options = Options.of(neurons, boxes, decoder)
        rows, symbols = options.onward
        if len(rows) * max(root.shape[1], neurons.end) > _NUMBERS or (
            not leaving and options.possibly[:, -1].any()
        ):
            return None
        budget.spend(10 * STEP + len(rows) * (1000 + 8 * neurons.step_work) + 300 * options.upper.size)
        longer = [
            (*contexts[row], symbol) for row, symbol in zip(rows.tolist(), symbols.tolist(), strict=True)
        ]
        targets = np.array([places.setdefault(context[-depth:], len(places)) for context in longer], np.int64)
        least, most = neurons.extend(boxes, rows, symbols).ends()
        if not (np.isfinite(least).all() and np.isfinite(most).all()):
            return None
        needed = _highest(targets, -least, len(places)), _highest(targets, most, len(places))
        if len(places) == len(lower) and (needed[0] <= -lower).all() and (needed[1] <= upper).all():
            return [Edges.of(np.arange(len(lower)) + first, options, targets + first)]
        haste = max(0, sweep - depth) / 4
        lower, upper = -_raised(-lower, needed[0], haste), _raised(upper, needed[1], haste)
    return None


def _highest(targets: Indices, values: Floats, size: int) -> Floats:
    highest = np.full((size, values.shape[1]), -np.inf)
    np.maximum.at(highest, targets, values)
    return highest


def _raised(ends: Floats, needed: Floats, haste: float) -> Floats:
    """Upper ends that hold what is needed. One that must rise overshoots, so that the boxes come to rest."""
    raised, old = needed.copy(), needed[: len(ends)]
    raised[: len(ends)] = np.where(old > ends, old + (old - ends) * haste + 1e-12 * (1 + np.abs(old)), ends)
    return raised


def _by_trend(network: Network, decoder: Decoder, guide: String, budget: Budget) -> Iterator[RunGraph | None]:
    """The run takes the symbols of `guide` where it can, and else the likeliest."""
    stepper, start = network.stepper(Rationals()), ExactRun.start(Core(network.spec, Rationals()))
    state, parts, word = stepper.start(), list[Edges](), list[int]()
    while (length := len(word)) <= _LONGEST_TREND:
        budget.spend(6 * STEP + 20 * network.step_work * (1 + length / 32))
        if length >= 4 and length.bit_count() == 1 and (period := least_period(word[length // 2 :])):
            run = start.after(np.array(word), budget)
            cycle = _trend_cycle(run, np.array(word[-period:]), decoder, length, budget)
            if cycle and (graph := RunGraph(parts + cycle)).decides:
                yield graph
                return
        options = Options.of(stepper, state, decoder)
        symbol = chosen(options, guide[length : length + 1])
        parts.append(path_edges(ROOT + length, options, symbol, ROOT + length + 1))
        if symbol is None:
            break
        state = stepper.extend(state, FIRST_ROW, np.array([symbol]))
        word.append(symbol)
        yield None
    yield RunGraph(parts)


def _trend_cycle(
    run: ExactRun, loop: Indices, decoder: Decoder, length: int, budget: Budget
) -> list[Edges] | None:
    """One node for each place in the loop, which stands for the states there in all rounds."""
    found = closed_loop(run, loop, 12 + length // (2 * len(loop)), budget)
    if found is None:
        return None
    word, rates, trend = found
    own = np.arange(trend.coefficients.shape[2] + 1) == word[:, None]
    options = _trend_options(trend.coefficients.reshape(len(rates), -1), rates, own, decoder)
    if (options.possibly != own)[:, :-1].any():
        return None
    nodes = ROOT + length + np.arange(len(word))
    return [Edges.of(nodes, options, np.roll(nodes, -1))]


def _trend_options(coefficients: Objects, rates: list[Enclosure], own: Mask, decoder: Decoder) -> Options:
    """The options in all rounds, from the (rates, leads) coefficients of the leads of each `own` symbol.

    A lead is at least m for ever if its coefficients are at least those of the constant m.
    """
    steady = rates.index(1) + 1
    ones = list(accumulate(rates[: steady - 1], lambda one, rate: one * (1 - rate), initial=fmpq(1)))
    levels, growth = coefficients[:steady] / object_array(ones, (-1, 1)), coefficients[steady:]
    least, most = np.full((2, *own.shape), fmpq(0), object)  # the logits, less that of the own symbol
    least[~own], most[~own] = -levels.max(axis=0), -levels.min(axis=0)
    least_odds, most_odds = (each(lambda gap: arb(gap).exp(), gaps) for gaps in (least, most))
    # If the own symbol is kept alone when its rivals are at their best, it always is. That settles ties too.
    worst = Options.of_logits(most, decoder) if (growth >= 0).all() else None
    if worst is not None and (worst.possibly == own).all():
        return worst
    lower, upper = float_bounds(least_odds)[0].clip(0), float_bounds(most_odds)[1]
    lower[~own] *= (growth <= 0).all(axis=0)
    upper[~own] = np.where((growth >= 0).all(axis=0), upper[~own], np.inf)
    return Options.within(*shares(lower, upper), decoder)
