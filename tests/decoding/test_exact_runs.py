"""Verdicts on small automata, held to their decoded runs in Fractions. The weights make many ties."""

import random
from fractions import Fraction

import numpy as np
import pytest
from oracles import model_from

from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding.consistency import decoded_consistency
from rnnwa.budget import SECOND, Budget

SYMBOLS = "abc"


def stochastic_automaton(rng, states):
    """(symbols, states, states) and (states,) weights. Every state can stop, and has the mass 1."""
    counts = np.array([rng.choice([0, 0, 1, 2, 4]) for _ in range(3 * states**2)]).reshape(3, states, states)
    stops = np.array([rng.choice([1, 1, 2]) for _ in range(states)])
    shares = np.array([Fraction(1, int(total)) for total in counts.sum(axis=(0, 2)) + stops])
    return counts.astype(object) * shares[:, None], stops.astype(object) * shares


def kept(vector, transitions, final, count, share):
    """The decoded probabilities, with stopping as -1."""
    masses = {-1: vector @ final} | {
        symbol: (vector @ matrix).sum() for symbol, matrix in enumerate(transitions)
    }
    chosen = {}
    for symbol in sorted(masses, key=lambda symbol: (-masses[symbol], symbol))[:count]:
        if masses[symbol] and sum(chosen.values()) < share * sum(masses.values()):
            chosen[symbol] = masses[symbol]
    return {symbol: mass / sum(chosen.values()) for symbol, mass in chosen.items()}


def check(seed, rule, count, share):
    rng = random.Random(seed)
    transitions, final = stochastic_automaton(rng, rng.randint(1, 3))
    start = np.array([Fraction(1)] + [Fraction(0)] * (len(final) - 1))
    matrices = dict(zip(SYMBOLS, transitions.tolist(), strict=True))
    document = {"kind": "wfa", "alphabet": list(SYMBOLS), "initial": list(start), "final": list(final)}
    result = decoded_consistency(
        model_from(document | {"transitions": matrices}), Decoder.parse(rule), Budget().allowing(SECOND / 5)
    )

    ended, running = 0, [(start, Fraction(1))]
    for _ in range(5):
        steps = [
            (vector, chance, kept(vector, transitions, final, count, share)) for vector, chance in running
        ]
        ended += sum(chance * options.get(-1, 0) for _, chance, options in steps)
        running = [
            (v @ transitions[s], chance * p)
            for v, chance, options in steps
            for s, p in options.items()
            if s >= 0
        ]
    assert ended <= result.upper and result.lower <= ended + sum(chance for _, chance in running)

    run = (*result.string, -1) if result.string is not None else ()
    if result.loop is not None and result.loop.forced:
        run = result.loop.prefix + (result.loop.cycle * 40)[:40]
    for place, symbol in enumerate(run):
        options = kept(start, transitions, final, count, share)
        assert symbol in options
        assert len(options) == 1 or place < len(result.loop.prefix)
        start = start @ transitions[symbol]
    return result.verdict


@pytest.mark.parametrize(
    ("rule", "count", "share"), [("greedy", 1, 1), ("top-k:2", 2, 1), ("nucleus:2/3", 4, Fraction(2, 3))]
)
def test_verdicts_agree_with_exact_runs(rule, count, share):
    assert "inconsistent" in {check(seed, rule, count, share) for seed in range(8)}
