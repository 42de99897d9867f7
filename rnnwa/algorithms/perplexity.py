"""The perplexity of a corpus: exp(-log weight / symbols), where each string's end counts as a symbol."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rnnwa.algorithms.score import Scorer
from rnnwa.alphabet import Strings
from rnnwa.errors import InputError
from rnnwa.numeric.weight import Weight


@dataclass(frozen=True)
class Perplexity:
    strings: int
    symbols: int
    """End markers included."""
    weight: Weight
    """The product of the weights of the strings."""
    impossible: int
    """How many strings weigh 0. One is enough to make the perplexity infinite."""
    negative: int
    """How many strings weigh less than 0. They count by their absolute values."""

    @property
    def log_weight(self) -> float:
        return self.weight.log

    @property
    def bits_per_symbol(self) -> float:
        return -self.log_weight / self.symbols / math.log(2) + 0.0

    @property
    def perplexity(self) -> Weight | float:
        """A float where one can hold it."""
        if not self.weight:
            return math.inf
        whole, rest = divmod(-self.weight.exponent, self.symbols)
        root = Weight.of(2 ** ((rest - math.log2(self.weight.mantissa)) / self.symbols), whole)
        return float(root) if abs(root.exponent) < 1000 else root


def corpus_perplexity(scorer: Scorer, batches: Iterable[Strings]) -> Perplexity:
    """Takes memory for one batch at a time."""
    strings = symbols = impossible = negative = exponent = 0
    bits = 0.0
    for batch in batches:
        weights = scorer.weigh(batch)
        mantissas = weights.wide.mantissa
        strings, symbols = strings + len(batch), symbols + len(batch) + len(batch.symbols)
        impossible += int((mantissas == 0).sum())
        negative += int((mantissas < 0).sum())
        exponent += weights.total_exponent()
        bits += float(np.log2(np.abs(mantissas[mantissas != 0])).sum())
    if not strings:
        raise InputError("the corpus has no strings; give one on each line")
    product = Weight.of(0 if impossible else 2 ** (bits % 1), exponent + math.floor(bits))
    return Perplexity(strings, symbols, product, impossible, negative)
