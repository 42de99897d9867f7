"""Reading a back-off n-gram model as an automaton with failure arcs, with the weights that KenLM gives.

A state is a history that some n-gram continues, or that has a back-off weight. An n-gram is an arc to the
longest suffix of it that is a state, and backing off is a failure arc to the longest shorter one. So the
automaton is as large as the file. The suffixes are found as Aho and Corasick find them, an order at a time.
Cost: one sort of the n-grams for each order.
"""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np

from rnnwa import limits
from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, LimitError, Location, quoted
from rnnwa.files import PathLike
from rnnwa.formats.fields import Rows, read_rows
from rnnwa.formats.text import weight_parser
from rnnwa.indices import Indices, Mask
from rnnwa.numeric.numbers import Numbers, Objects
from rnnwa.spec.records import FAILURE, Arcs, AutomatonSpec, StateWeights

UNKNOWN_WORD = "<unk>"
MISSING_UNKNOWN = Decimal(-100)
"""The logarithm that KenLM gives to `<unk>` in a model that does not list it."""

_START, _END, _UNKNOWN = range(3)
_SPECIAL_WORDS = {"<s>": _START, "</s>": _END, UNKNOWN_WORD: _UNKNOWN, "<UNK>": _UNKNOWN}
_COUNT = re.compile(r"ngram([0-9]{1,3})=([0-9]{1,18})")
_IMPOSSIBLE = Decimal("-Infinity")
_ROOT = 0


@dataclass(frozen=True)
class _Ngrams:
    """The n-grams of one order, with their logarithms to base 10."""

    rows: Rows
    words: Indices
    """(order, n-grams)"""
    probabilities: Objects
    backoffs: Objects


def read_arpa(path: PathLike) -> AutomatonSpec:
    sections = _sections(read_rows(path))
    unigrams = sections[0]
    listed, places = unigrams.distinct(unigrams.column(1))
    if {UNKNOWN_WORD, "<UNK>"} <= set(listed):
        message = "both <unk> and <UNK> are listed, which are one word to KenLM and two to SRILM; rename one"
        unigrams.refuse(unigrams.texts[unigrams.column(1)] == "<UNK>", message)
    numbers = dict(_SPECIAL_WORDS)
    ordinary = [word for word in listed if word not in numbers]
    numbers |= {word: number for number, word in enumerate(ordinary, _UNKNOWN + 1)}
    by_text = np.full(len(unigrams.texts), -1)
    by_text[unigrams.column(1)] = np.array([numbers[word] for word in listed], np.int64)[places]
    for word in _SPECIAL_WORDS.keys() - listed:
        by_text[unigrams.texts == word] = _SPECIAL_WORDS[word]
    orders = [_ngrams(rows, order, by_text) for order, rows in enumerate(sections, 1)]
    if not any((ngrams.words[-1] == _END).any() for ngrams in orders):
        raise InputError(
            "no n-gram ends in </s>, so no sentence could end; add one", Location(unigrams.file, 1)
        )
    orders[-1].backoffs[:] = 0  # no history is as long as these
    symbols = dict.fromkeys(numbers[word] for word in [*listed, UNKNOWN_WORD] if numbers[word] > _END)
    names = ["<s>", "</s>", UNKNOWN_WORD, *ordinary]
    return _Trie(orders, len(names)).automaton({number: names[number] for number in symbols})


# The parts of the file


def _sections(rows: Rows) -> list[Rows]:
    """The rows of each order."""
    marked = np.flatnonzero(rows.widths == 1)
    marked = marked[rows.where(rows.column(0)[marked], lambda text: text.startswith("\\"))]
    start = _skip_preamble(rows, marked)
    headings = [*marked[marked > start].tolist(), len(rows)]
    counts = _read_counts(rows, start, headings[0])
    sections = []
    for order, count in enumerate(counts, 1):
        promise, heading = rows.location(start + order), f"\\{order}-grams:"
        if count == 0 and (headings[0] == len(rows) or rows.row(headings[0]) != [heading]):
            sections.append(rows[:0])
            continue
        _expect(heading, rows, headings[0], promise)
        sections.append(rows[headings.pop(0) + 1 : headings[0]])
        if (found := len(sections[-1])) != count:
            cut = headings[0] == len(rows) and found < count
            advice = "the file is cut short" if cut else "mend the count"
            raise InputError(
                f"this line promises {count} {order}-grams, but there are {found}; {advice}", promise
            )
    _expect("\\end\\", rows, headings[0], rows.location(start + len(counts)))
    if len(headings) > 2:
        raise InputError("the model has ended; keep one model a file", rows.location(headings[1]))
    return sections


def _expect(wanted: str, rows: Rows, row: int, promise: Location) -> None:
    if row == len(rows):
        raise InputError(f"the file is cut short: it has no line `{wanted}`", promise)
    if rows.row(row) != [wanted]:
        message = f"expected the line `{wanted}` here, to match the `ngram N=COUNT` lines"
        raise InputError(message, rows.location(row))


def _skip_preamble(rows: Rows, marked: Indices) -> int:
    """Any text may precede `\\data\\`, but IRSTLM marks there its variants, whose numbers differ."""
    start = next((row for row in marked.tolist() if rows.row(row) == ["\\data\\"]), None)
    preamble = rows[:start]
    preamble.refuse(
        preamble.where(preamble.column(0), lambda text: text in ("iARPA", "qARPA")),
        lambda fields: f"this is IRSTLM's {fields[0]} format; `compile-lm --text=yes` turns iARPA into ARPA",
    )
    if start is None:
        raise InputError("there is no line `\\data\\`, so this is not an ARPA file", Location(rows.file, 1))
    return int(start)


def _read_counts(rows: Rows, start: int, end: int) -> list[int]:
    counts: list[int] = []
    for row in range(start + 1, min(max(end, start + 2), len(rows))):
        match = _COUNT.fullmatch("".join(rows.row(row)))
        if not match or int(match[1]) != len(counts) + 1:
            raise InputError(f"expected `ngram {len(counts) + 1}=COUNT` here", rows.location(row))
        if len(counts) == limits.NGRAM_ORDER:
            raise LimitError(f"this order is past the limit of {limits.NGRAM_ORDER}", rows.location(row))
        counts.append(int(match[2]))
    if end == len(rows):
        raise InputError("the file is cut short: it has no n-grams", rows.location(start))
    return counts


def _ngrams(rows: Rows, order: int, by_text: Indices) -> _Ngrams:
    """`by_text` has the word's number for each of `rows.texts`, or -1.

    Some toolkits list n-grams with `<s>` past the start or `</s>` before the end. Those are left out.
    """
    rows.refuse(
        (rows.widths <= order) | (rows.widths > order + 2),
        f"a line here must have a log probability, {order} word(s) and an optional back-off weight",
    )
    parse = weight_parser("log10")
    probabilities, backoffs = (rows.numbers(rows.column(place), parse) for place in (0, order + 1))
    rows.refuse(
        probabilities > Decimal(0),
        lambda fields: (
            f"the log probability {quoted(fields[0])} is positive; write 0 if that is a rounding error"
        ),
    )
    words = by_text[rows.fields[rows.starts + np.arange(1, order + 1)[:, None]]]
    unlisted = words < 0
    rows.refuse(
        faulty := unlisted.any(axis=0),
        lambda fields: (
            f"{quoted(fields[1 + unlisted[:, faulty.argmax()].argmax()])} is not among the 1-grams; "
            "add it there, or mend this line"
        ),
    )
    impossible = (words[1:] == _START).any(axis=0) | (words[:-1] == _END).any(axis=0)
    kept = ~impossible if impossible.any() else slice(None)
    return _Ngrams(rows[kept], words[:, kept], probabilities[kept], backoffs[kept])


# The automaton


class _Trie:
    """A node for each n-gram and each prefix of one. Nodes are sorted by length, parent and last word."""

    def __init__(self, orders: list[_Ngrams], words: int) -> None:
        self._width = words
        levels, nodes = [np.array([-1])], [np.full(len(ngrams.rows), _ROOT) for ngrams in orders]
        self._levels: list[slice] = []
        for place in range(len(orders)):
            keys = [
                at * words + ngrams.words[place]
                for at, ngrams in zip(nodes[place:], orders[place:], strict=True)
            ]
            level, inverse = np.unique(
                np.concatenate([*keys, np.arange(0 if place else words)]), return_inverse=True
            )
            first = sum(map(len, levels))
            nodes[place:] = np.split(first + inverse, np.cumsum(list(map(len, keys))))[:-1]
            levels.append(level)
            self._levels.append(slice(first, first + len(level)))
        self._keys = np.concatenate(levels)
        self._parents, self._words = np.divmod(self._keys.clip(0), words)
        self._suffixes = np.full(len(self._keys), _ROOT)
        for span in self._levels[1:]:
            self._link(np.arange(span.start, span.stop))
        self._fill(orders, nodes)

    def _link(self, nodes: Indices) -> None:
        """Find the longest proper suffix that is a node. Every single word is one."""
        histories = self._parents[nodes]
        while len(nodes):
            histories = self._suffixes[histories]
            keys = histories * self._width + self._words[nodes]
            self._suffixes[nodes] = found = self._keys.searchsorted(keys)
            missing = self._keys.take(found, mode="clip") != keys
            nodes, histories = nodes[missing], histories[missing]

    def _fill(self, orders: list[_Ngrams], nodes: list[Indices]) -> None:
        self._probabilities = np.full(len(self._keys), _IMPOSSIBLE, object)
        self._probabilities[1 + _UNKNOWN] = MISSING_UNKNOWN
        self._backoffs = np.full(len(self._keys), Decimal(0), object)
        firsts = np.full(len(self._keys), unlisted := np.iinfo(np.int64).max)
        for order, (ngrams, at) in enumerate(zip(orders, nodes, strict=True), 1):
            np.minimum.at(firsts, at, ngrams.rows.lines)
            ngrams.rows.refuse(
                firsts[at] != ngrams.rows.lines, f"this {order}-gram is listed twice; keep one"
            )
            self._probabilities[at], self._backoffs[at] = ngrams.probabilities, ngrams.backoffs
        # Pruning can leave an n-gram without its prefix, which then needs an arc of its own to be entered.
        for node in np.flatnonzero((firsts == unlisted) & (self._parents != _ROOT)).tolist():
            history, suffix = self._parents[node], self._suffixes[node]
            terms = [self._probabilities[suffix]]
            while history != self._parents[suffix]:
                terms.append(self._backoffs[history])
                history = self._suffixes[history]
            self._probabilities[node] = _IMPOSSIBLE if _IMPOSSIBLE in terms else sum(map(Fraction, terms))

    def _states(self) -> tuple[Mask, Indices]:
        """Which nodes are states, and for each node the state of its longest suffix that is one."""
        is_state = self._backoffs.astype(bool) & (self._words != _END)
        is_state[self._parents] = True
        states = is_state.cumsum() - 1
        for level in self._levels:
            states[level] = np.where(is_state[level], states[level], states[self._suffixes[level]])
        return is_state, states

    def automaton(self, symbols: dict[int, str]) -> AutomatonSpec:
        """`symbols` has the number and name of each word of the alphabet, in order."""
        is_state, states = self._states()
        labels = np.zeros(self._width, np.int64)
        labels[list(symbols)] = np.arange(len(symbols))
        reading, histories = np.flatnonzero(self._words > _END), np.flatnonzero(is_state)[1:]
        arcs = Arcs(
            states[np.concatenate([self._parents[reading], histories])],
            np.concatenate([labels[self._words[reading]], np.full(len(histories), FAILURE)]),
            states[np.concatenate([reading, self._suffixes[histories]])],
            Numbers(np.concatenate([self._probabilities[reading], self._backoffs[histories]])),
        )
        ending = np.flatnonzero(self._words == _END)
        final = StateWeights(states[self._parents[ending]], Numbers(self._probabilities[ending]))
        initial = StateWeights.of({int(states[1 + _START]): 0})
        alphabet = Alphabet.of(symbols.values())
        return AutomatonSpec(alphabet, range(len(histories) + 1), initial, arcs, final, "log10")
