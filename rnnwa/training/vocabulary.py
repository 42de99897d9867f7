"""The alphabet of a corpus, for a model that is trained from scratch."""

from collections import Counter

from rnnwa.alphabet import EMPTY_SIGN, Alphabet, Strings
from rnnwa.formats.corpus import Corpus

RARE = "<unk>"


def encode_afresh(corpus: Corpus, tokens: bool, min_count: int) -> tuple[Alphabet, Strings]:
    """The corpus over its own symbols. Those seen fewer than `min_count` times become `<unk>`."""
    tokens = tokens or corpus.tokenized
    counts: Counter[str] = Counter()
    for text in map(str.strip, corpus.texts):  # a space that only ever pads a line is no symbol
        if text != EMPTY_SIGN:
            counts.update(text.split() if tokens else text)
    common = {symbol for symbol, count in counts.items() if count >= min_count}
    substitute = RARE if len(common) < len(counts) else None
    if substitute:
        common.add(substitute)
    symbols = sorted(common)
    if all(map(str.isdecimal, symbols)):
        symbols.sort(key=len)
    alphabet = Alphabet.of(symbols, None if tokens else "")
    return alphabet, corpus.encode(alphabet, substitute)
