"""Weights that are written as costs or as logarithms."""

from decimal import Decimal

from rnnwa import limits
from rnnwa.errors import InputError, LimitError, quoted
from rnnwa.numeric.numbers import Exact, Scale
from rnnwa.spec.expressions import Parse

_INFINITIES = {
    sign + word: Decimal("-Infinity" if sign in ("-", "−") else "Infinity")
    for sign in ("", "+", "-", "−")
    for word in ("inf", ".inf", "infinity", "∞")
}


def on_scale(scale: Scale, parse: Parse) -> Parse:
    """A parser for the weights of an automaton. Weight 0 is the cost `inf`, or the logarithm `-inf`."""
    if scale == "real":
        return parse
    known: dict[str, Exact] = {}

    def parse_logarithm(text: str) -> Exact:
        if text not in known:
            infinity = _INFINITIES.get(text.lower())
            if infinity is not None and (infinity > 0) != (scale == "neglog"):
                raise InputError(f"{quoted(text)} stands for an infinite weight; weights must be finite")
            known[text] = infinity or check_logarithm(parse(text), text)
        return known[text]

    return parse_logarithm


def check_logarithm(value: Exact, text: str) -> Exact:
    if not -limits.COST <= value <= limits.COST:
        raise LimitError(f"the logarithm {quoted(text)} is past the limit of ±{limits.COST:,}")
    return value
