"""Which symbols a decoder keeps after one prefix, where doubles cannot tell.

Rational probabilities, and the rational logits of a piecewise linear network, are compared exactly, as the
proofs about decoders compare them. No ball can show that two irrational numbers are equal, so those count as
equal when they agree to about 90 digits.
"""

from dataclasses import replace
from fractions import Fraction
from typing import Any

from flint import arb, fmpq

from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.predict import NetworkPredictor, Predictor
from rnnwa.numeric.balls import Balls, is_tight
from rnnwa.numeric.numbers import Objects

_TIE_BITS = 320
_SPARE_BITS = 64


def kept_symbols(
    decoder: Decoder, source: Predictor, state: Any, row: int, probabilities: Objects
) -> list[int] | None:
    """The kept symbols for one row of a state in balls or rationals. None if the balls are too wide."""
    odds = probabilities.tolist()
    if isinstance(source, NetworkPredictor):
        scores = source.language.logits(state.memories[-1][0][[row]])[0].tolist()
        top = max(scores, key=lambda logit: arb(logit).mid())
        odds = [arb(logit - top).exp() for logit in scores]
    else:
        scores = odds
    if all(isinstance(score, fmpq) for score in scores):
        possible = [None if chance <= 0 else score for score, chance in zip(scores, odds, strict=True)]
        return decoder.keeps_exactly(possible, odds)
    if not all(is_tight(chance, _TIE_BITS + _SPARE_BITS) for chance in odds):
        return None
    # The factor moves round numbers such as 1/4 off the edges between the values that they are rounded to.
    scaled = [arb.pi() * chance for chance in odds]
    with Balls(_TIE_BITS):
        rounded = [(+chance.mid()).mid() for chance in scaled]
    if decoder.share < 1:
        decoder = replace(decoder, share=decoder.share * (1 - Fraction(16, 2**_TIE_BITS)))
    return decoder.keeps_exactly([chance if chance > 0 else None for chance in rounded], rounded)
