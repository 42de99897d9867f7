"""Splitting bytes at white space, and giving equal fields one number, with no Python object for a field.

A dictionary of fields is several times slower, and its time grows faster than the file, because each look-up
waits for memory. Here a field is a column of 64-bit words, padded with spaces. A hash only proposes which
fields to compare, so the result is exact. The expected time is linear in the bytes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rnnwa.indices import Indices

Words = NDArray[np.uint64]

_WORD = np.dtype("<u8")
_SPACES = np.frombuffer(b" " * 8, _WORD)
_LOW_BYTES = np.array([256**count - 1 for count in range(9)], _WORD)
_random = np.random.default_rng()


class Interned(NamedTuple):
    texts: bytes
    """Each distinct field, followed by a line end."""
    size: int
    """The number of distinct fields."""
    numbers: Indices
    """For each field, its place among the texts."""
    starts: Indices
    """Where each field starts in the bytes."""


def interned(content: bytes) -> Interned:
    """The fields that ASCII white space parts."""
    codes = np.frombuffer(b" " + content + b" ", np.uint8)
    space = (codes == ord(" ")) | (codes - np.uint8(ord("\t")) <= ord("\r") - ord("\t"))
    edges = np.flatnonzero(space[1:] != space[:-1])
    starts, lengths = edges[::2].copy(), edges[1::2] - edges[::2]
    numbers, texts, size = np.empty(len(starts), np.int64), [], 0
    padded = content + bytes(2 * lengths.max(initial=0) + 8)
    words_at = np.ndarray(len(padded) - 7, _WORD, padded, strides=1)
    waiting, width = np.arange(len(starts)), 8
    while len(waiting):  # fields of like length go together, so that padding at most doubles them
        fits = lengths[waiting] <= width
        if len(chosen := waiting[fits]):
            offsets = np.arange(0, width, 8)[:, None]
            kept = _LOW_BYTES.take(lengths[chosen] - offsets, mode="clip")
            words = (words_at[starts[chosen] + offsets] ^ _SPACES) & kept
            firsts = _first_equals(words)
            new = np.flatnonzero(firsts == np.arange(len(chosen)))
            places = np.empty(len(chosen), np.int64)
            places[new] = np.arange(size, size + len(new))
            numbers[chosen], size = places[firsts], size + len(new)
            texts.append(_lines(words.take(new, axis=1) ^ _SPACES))
        waiting, width = waiting[~fits], 2 * width
    return Interned(b"".join(texts), size, numbers, starts)


def _first_equals(words: Words) -> Indices:
    """For each column, the first column that equals it. Each round settles most of those that are left."""
    firsts, waiting = np.empty(words.shape[1], np.int64), np.arange(words.shape[1])
    while count := len(waiting):
        bits = count.bit_length()
        factors = _random.integers(2**64, size=(len(words), 1), dtype=np.uint64)
        slots = (((words ^ words >> 32) * factors).sum(axis=0) >> 64 - bits).view(np.int64)
        table = np.full(1 << bits, count)
        np.minimum.at(table, slots, np.arange(count))
        proposed = table[slots]
        firsts[waiting] = waiting[proposed]
        differing = np.flatnonzero((words.take(proposed, axis=1) != words).any(axis=0))
        waiting, words = waiting[differing], words.take(differing, axis=1)
    return firsts


def _lines(words: Words) -> bytes:
    """The columns as lines of text, without their padding."""
    rows = np.full((words.shape[1], 8 * len(words) + 1), ord("\n"), np.uint8)
    rows[:, :-1] = np.ascontiguousarray(words.T, _WORD).view(np.uint8)
    return rows.tobytes().translate(None, b" ")
