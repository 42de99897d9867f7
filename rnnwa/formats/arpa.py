"""Reading a back-off n-gram model as an automaton with failure arcs.

A state is a history that some n-gram continues, or that has a back-off weight. An n-gram is an arc to the
longest suffix of it that is a state, and backing off is a failure arc to the longest shorter one. So the
automaton is as large as the file, and time and memory are linear in it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

from rnnwa import limits
from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, LimitError, Location, quoted
from rnnwa.files import PathLike, display_name
from rnnwa.formats.text import Row, rows, weight_parser
from rnnwa.numeric.numbers import Exact
from rnnwa.spec.records import FAILURE, Arcs, AutomatonSpec, StateWeights

START, END = "<s>", "</s>"

_COUNT = re.compile(r"ngram([0-9]{1,3})=([0-9]{1,18})")
_IMPOSSIBLE = Decimal("-Infinity")


@dataclass
class _Ngrams:
    """Logarithms to base 10. A key is some words, with a space between each two."""

    probabilities: dict[str, Exact] = field(default_factory=dict)
    backoffs: dict[str, Exact] = field(default_factory=dict)

    def probability(self, ngram: str) -> Exact:
        """Of the last word after the others, backing off as far as need be."""
        terms = []
        while ngram and ngram not in self.probabilities:
            terms.append(self.backoffs.get(_history(ngram), 0))
            ngram = _shortened(ngram)
        terms.append(self.probabilities.get(ngram, _IMPOSSIBLE))
        if _IMPOSSIBLE in terms:
            return _IMPOSSIBLE
        return sum(Fraction(term) for term in terms)


def _history(ngram: str) -> str:
    return ngram.rpartition(" ")[0]


def _shortened(ngram: str) -> str:
    return ngram.partition(" ")[2]


def read_arpa(path: PathLike) -> AutomatonSpec:
    file = display_name(path)
    lines = rows(path, "if it is a binary model, use the ARPA file that it was built from")
    ngrams = _Ngrams()
    counts, heading = _read_counts(lines, file)
    for order, (line, count) in enumerate(counts, 1):
        if heading is None or heading[1] != [f"\\{order}-grams:"]:
            if count == 0:
                continue
            raise _missing(f"\\{order}-grams:", heading, Location(file, line))
        before = len(ngrams.probabilities)
        heading = _read_section(lines, order, order == len(counts), ngrams, file)
        if (found := len(ngrams.probabilities) - before) != count:
            advice = "the file is cut short" if heading is None and found < count else "mend the count"
            raise InputError(
                f"this line promises {count} {order}-grams, but there are {found}; {advice}",
                Location(file, line),
            )
    if heading is None or heading[1] != ["\\end\\"]:
        raise _missing("\\end\\", heading, Location(file, counts[-1][0]))
    if not any(ngram.endswith(END) for ngram in ngrams.probabilities):
        raise InputError(f"no n-gram ends in {END}, so no sentence could end; add one", Location(file, 1))
    return _automaton(ngrams)


def _missing(wanted: str, found: Row | None, promise: Location) -> InputError:
    if found is None:
        return InputError(f"the file is cut short: it has no line `{wanted}`", promise)
    message = f"expected the line `{wanted}` here, to match the `ngram N=COUNT` lines"
    return InputError(message, Location(promise.file, found[0]))


def _skip_preamble(lines: Iterator[Row], file: str) -> int:
    """Any text may precede `\\data\\`, but IRSTLM marks there its variants, whose numbers differ."""
    for line, fields in lines:
        if fields == ["\\data\\"]:
            return line
        if fields[0] in ("iARPA", "qARPA"):
            message = f"this is IRSTLM's {fields[0]} format; `compile-lm --text=yes` turns iARPA into ARPA"
            raise InputError(message, Location(file, line))
    raise InputError("there is no line `\\data\\`, so this is not an ARPA file", Location(file, 1))


def _read_counts(lines: Iterator[Row], file: str) -> tuple[list[tuple[int, int]], Row | None]:
    """The line and the count of each order, and the row after them."""
    start = _skip_preamble(lines, file)
    counts: list[tuple[int, int]] = []
    for line, fields in lines:
        if counts and fields[0].startswith("\\"):
            return counts, (line, fields)
        match = _COUNT.fullmatch("".join(fields))
        if not match or int(match[1]) != len(counts) + 1:
            raise InputError(f"expected `ngram {len(counts) + 1}=COUNT` here", Location(file, line))
        if len(counts) == limits.NGRAM_ORDER:
            raise LimitError(f"this order is past the limit of {limits.NGRAM_ORDER}", Location(file, line))
        counts.append((line, int(match[2])))
    raise InputError("the file is cut short: it has no n-grams", Location(file, start))


def _read_section(lines: Iterator[Row], order: int, last: bool, ngrams: _Ngrams, file: str) -> Row | None:
    """Add the n-grams of one order, and give the heading after them."""
    parse = weight_parser("log10")
    for line, fields in lines:
        if fields[0].startswith("\\"):
            return line, fields
        try:
            if not order + 1 <= len(fields) <= order + 2:
                raise InputError(f"a line here is a logarithm, {order} word(s) and perhaps a back-off weight")
            ngram = " ".join(fields[1 : order + 1])
            if ngram in ngrams.probabilities:
                raise InputError(f"the n-gram {quoted(ngram)} is listed twice; keep one")
            ngrams.probabilities[ngram] = parse(fields[0])
            if len(fields) == order + 2 and (backoff := parse(fields[-1])) and not last:
                ngrams.backoffs[ngram] = backoff
        except InputError as error:
            raise error.at(Location(file, line)) from None
    return None


def _can_occur(ngram: str) -> bool:
    """Some toolkits list n-grams with `<s>` past the start or `</s>` before the end."""
    return "s>" not in ngram or not (f" {START} " in f"{ngram} " or f" {END} " in f" {ngram}")


def _number_histories(ngrams: _Ngrams) -> dict[str, int]:
    """The states. Each prefix of one is a state too, or it could not be reached."""
    states = {"": 0}
    continued = map(_history, filter(_can_occur, ngrams.probabilities))
    weighted = (history for history in ngrams.backoffs if _can_occur(f"{history} {END}"))
    for histories in (continued, weighted):
        for history in histories:
            while history not in states:
                states[history] = len(states)
                history = _history(history)
    return states


def _automaton(ngrams: _Ngrams) -> AutomatonSpec:
    states = _number_histories(ngrams)

    def state_after(words: str) -> int:
        while words not in states:
            words = _shortened(words)
        return states[words]

    # Pruning can leave an n-gram without its prefix, which then needs an arc of its own to be entered.
    unlisted = {ngram: ngrams.probability(ngram) for ngram in states if ngram not in ngrams.probabilities}
    symbols: dict[str, int] = {}
    arcs, final = [], {}
    for table in (ngrams.probabilities, unlisted):
        for ngram, weight in table.items():
            history, _, word = ngram.rpartition(" ")
            if word in (START, "") or not _can_occur(ngram):
                continue
            if word == END:
                final[states[history]] = weight
            else:
                label = symbols.setdefault(word, len(symbols))
                arcs.append((states[history], label, state_after(ngram), weight))
    arcs += [
        (state, FAILURE, state_after(_shortened(history)), ngrams.backoffs.get(history, 0))
        for history, state in states.items()
        if history
    ]
    initial = StateWeights.of({state_after(START): 0})
    return AutomatonSpec(
        Alphabet.of(symbols), range(len(states)), initial, Arcs.of(arcs), StateWeights.of(final), "log10"
    )
