"""Methods that build graphs of an automaton's runs under a decoder."""

from collections.abc import Iterator

from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding.methods import Method
from rnnwa.alphabet import String
from rnnwa.automata.model import Automaton


def run_graphs(automaton: Automaton, decoder: Decoder, guide: String) -> Iterator[tuple[str, Method]]:
    return iter(())
