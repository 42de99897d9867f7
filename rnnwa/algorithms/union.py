"""Two models over the union of their alphabets. A model gives 0 to a string with a symbol that it lacks."""

from dataclasses import dataclass

import numpy as np

from rnnwa.algorithms.enclosures import enclose
from rnnwa.alphabet import UNKNOWN, Alphabet, Strings
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import LanguageModel
from rnnwa.numeric.balls import Enclosure


@dataclass(frozen=True)
class Pair:
    models: tuple[LanguageModel, LanguageModel]
    alphabet: Alphabet
    """The first model's symbols in their order, and then those that the second adds."""

    @staticmethod
    def of(first: LanguageModel, second: LanguageModel) -> "Pair":
        symbols = dict.fromkeys(first.alphabet.symbols + second.alphabet.symbols)
        spaced = any(symbol.split() != [symbol] for symbol in symbols)
        separator = "" if spaced else first.alphabet.separator or second.alphabet.separator
        return Pair((first, second), Alphabet.of(symbols, separator))

    def sides(self, strings: Strings) -> list[tuple[LanguageModel, Strings]]:
        """Each model, with the strings in its own alphabet."""
        return [(model, translated(strings, self.alphabet, model.alphabet)) for model in self.models]

    def enclose(self, strings: Strings, bits: int, budget: Budget | None = None) -> list[list[Enclosure]]:
        """For each model, the weights of the strings: exact, or with a relative error below 2^-bits."""
        return [enclose(model, own, bits, budget) for model, own in self.sides(strings)]


def positions(source: Alphabet, target: Alphabet) -> Indices:
    """Where each symbol of one alphabet stands in another, or `UNKNOWN`."""
    return np.array([target.index.get(symbol, UNKNOWN) for symbol in source.symbols], np.int64)


def translated(strings: Strings, source: Alphabet, target: Alphabet) -> Strings:
    return Strings(positions(source, target)[strings.symbols], strings.offsets)
