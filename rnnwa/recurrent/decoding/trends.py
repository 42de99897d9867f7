"""Close the graph of a piecewise linear network along a loop, though its state may grow without bound.

Where the neurons never change sides along a loop, each lead of the loop's symbol over a rival has a closed
form, which gives bounds for all rounds. If within them the decoder keeps no other symbol, it never leaves.
Cost: an exact run up to the loop, and a few rounds of it.
"""

from contextlib import suppress
from itertools import accumulate

import numpy as np
from flint import arb, fmpq

from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding.graphs import ROOT, Edges, RunGraph, chosen, path_edges
from rnnwa.algorithms.decoding.options import Options, shares
from rnnwa.algorithms.decoding.views import ExactNetwork, exact_options
from rnnwa.alphabet import String
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.check.core import Core, ExactRun
from rnnwa.indices import Indices, Mask
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.balls import Enclosure, Rationals, float_bounds
from rnnwa.numeric.numbers import Objects, object_array
from rnnwa.recurrent.consistency.polynomial import closed_loop, least_period
from rnnwa.recurrent.model import Network

_LONGEST = 2**13


def trending_graph(network: Network, decoder: Decoder, guide: String, budget: Budget) -> RunGraph:
    """The run takes the symbols of `guide` where it can, and else the likeliest."""
    view, start = ExactNetwork(network, decoder), ExactRun.start(Core(network.spec, Rationals()))
    state, parts, word = view.start(), list[Edges](), list[int]()
    with suppress(OutOfTimeError):
        while (length := len(word)) <= _LONGEST:
            budget.check()
            if length >= 4 and length.bit_count() == 1 and (period := least_period(word[length // 2 :])):
                run = start.after(np.array(word), budget)
                trap = _trap(run, np.array(word[-period:]), decoder, length, budget)
                if trap and (graph := RunGraph(parts + trap)).decides:
                    return graph
            options = view.options(state)
            symbol = chosen(options, guide[length : length + 1])
            parts.append(path_edges(ROOT + length, options, symbol, ROOT + length + 1))
            if symbol is None:
                break
            state = view.extend(state, FIRST_ROW, np.array([symbol]))
            word.append(symbol)
    return RunGraph(parts)


def _trap(run: ExactRun, loop: Indices, decoder: Decoder, length: int, budget: Budget) -> list[Edges] | None:
    """One node for each place in the loop, which stands for the states there in all rounds."""
    found = closed_loop(run, loop, 12 + length // (2 * len(loop)), budget)
    if found is None:
        return None
    word, rates, trend = found
    own = np.arange(trend.coefficients.shape[2] + 1) == word[:, None]
    options = _options(trend.coefficients.reshape(len(rates), -1), rates, own, decoder)
    if (options.possibly != own)[:, :-1].any():
        return None
    nodes = ROOT + length + np.arange(len(word))
    return [Edges.of(nodes, options, np.roll(nodes, -1))]


def _options(coefficients: Objects, rates: list[Enclosure], own: Mask, decoder: Decoder) -> Options:
    """In all rounds, from the (rates, leads) coefficients of the leads of each place's `own` symbol.

    A lead is at least m for ever if its coefficients are at least those of the constant m.
    """
    steady = rates.index(1) + 1
    ones = list(accumulate(rates[: steady - 1], lambda one, rate: one * (1 - rate), initial=fmpq(1)))
    levels, growth = coefficients[:steady] / object_array(ones, (-1, 1)), coefficients[steady:]
    least, most = np.full((2, *own.shape), fmpq(0), object)  # the logits, less that of the own symbol
    least[~own], most[~own] = -levels.max(axis=0), -levels.min(axis=0)
    least_odds, most_odds = (each(lambda gap: arb(gap).exp(), gaps) for gaps in (least, most))
    # If the own symbol is kept alone when its rivals are at their best, it always is. That settles ties too.
    worst = exact_options(most, most_odds, decoder) if (growth >= 0).all() else None
    if worst is not None and (worst.possibly == own).all():
        return worst
    lower, upper = float_bounds(least_odds)[0].clip(0), float_bounds(most_odds)[1]
    lower[~own] *= (growth <= 0).all(axis=0)
    upper[~own] = np.where((growth >= 0).all(axis=0), upper[~own], np.inf)
    return Options.within(*shares(lower, upper), decoder)
