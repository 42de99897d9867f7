"""Seeded families of automata whose best string of a fixed length is hard to find."""

from typing import NamedTuple

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights


class Matrices(NamedTuple):
    initial: np.ndarray
    transitions: np.ndarray
    final: np.ndarray

    def spec(self) -> AutomatonSpec:
        labels, sources, targets = np.nonzero(self.transitions)
        arcs = Arcs(sources, labels, targets, Numbers(self.transitions[labels, sources, targets]))
        initial, final = (
            StateWeights(v.nonzero()[0], Numbers(v[v != 0])) for v in (self.initial, self.final)
        )
        alphabet = Alphabet.of(chr(ord("a") + label) for label in range(len(self.transitions)))
        return AutomatonSpec(alphabet, range(len(self.initial)), initial, arcs, final)


def dense(states: int, symbols: int, concentration: float, seed: int = 1) -> Matrices:
    """Each state's arcs share 0.95 by a Dirichlet draw. A low concentration makes them uneven."""
    rng = np.random.default_rng(seed)
    rows = 0.95 * _shares(rng, concentration, (states, symbols * states))
    transitions = rows.reshape(states, symbols, states).transpose(1, 0, 2)
    return Matrices(_shares(rng, 1, (states,)), transitions, np.full(states, 0.05))


def thinned(states: int, symbols: int, share: float, seed: int = 1) -> Matrices:
    """Only a share of the arcs is there. This is the hardest family found, as little is ever forgotten."""
    rng = np.random.default_rng(seed)
    shape = (symbols, states, states)
    transitions = rng.random(shape) * (rng.random(shape) < share)
    transitions *= 0.95 / transitions.sum(axis=(0, 2))[:, None]
    return Matrices(_shares(rng, 1, (states,)), transitions, np.full(states, 0.05))


def hidden_markov(states: int, symbols: int, concentration: float, seed: int = 1) -> Matrices:
    rng = np.random.default_rng(seed)
    moves, emissions = (_shares(rng, concentration, (states, size)) for size in (states, symbols))
    return Matrices(_shares(rng, 1, (states,)), 0.95 * emissions.T[:, :, None] * moves, np.full(states, 0.05))


def satisfiability(variables: int, seed: int = 1) -> Matrices:
    """A string of a (false) and b (true) weighs how many clauses of a random 3-SAT formula it meets."""
    rng = np.random.default_rng(seed)
    clauses = round(4.26 * variables)
    arcs, starts, size = [], [], variables + 1
    # States 0 to `variables` count the position once a clause is met; each clause has its own before that.
    arcs += [(label, position, position + 1) for position in range(variables) for label in (0, 1)]
    for _ in range(clauses):
        literals = dict(zip(rng.choice(variables, 3, replace=False), rng.integers(2, size=3), strict=True))
        starts.append(size)
        for position in range(max(literals) + 1):
            for label in (0, 1):
                if literals.get(position) == label:
                    arcs.append((label, size, position + 1))
                elif position < max(literals):
                    arcs.append((label, size, size + 1))
            size += 1
    initial, transitions, final = np.zeros(size), np.zeros((2, size, size)), np.zeros(size)
    initial[starts], transitions[tuple(np.array(arcs).T)], final[variables] = 1, 1, 1
    return Matrices(initial, transitions, final)


def _shares(rng: np.random.Generator, concentration: float, shape: tuple[int, ...]) -> np.ndarray:
    draws = rng.gamma(concentration, size=shape)
    return draws / draws.sum(axis=-1, keepdims=True)
