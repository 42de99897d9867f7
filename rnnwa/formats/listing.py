"""What OpenFst's text and its dialects share: lines that are arcs or final states, with numbered states."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, Location, quoted
from rnnwa.formats.fields import Rows
from rnnwa.indices import Indices, distinct
from rnnwa.numeric.numbers import Numbers, Scale
from rnnwa.spec.records import FAILURE, Arcs, AutomatonSpec, StateWeights, failure_fault

_EMPTY_LABEL = re.compile(r"^[0-9]+\t[0-9]+\t(?:\t|$|[^\t\n]+\t\t+\S)", re.MULTILINE)


def refuse_empty_labels(text: str, start: Location) -> None:
    """White space would close the gap that an empty label leaves between tabs, and so shift the columns."""
    if ("\t\t" in text or "\t\n" in text) and (match := _EMPTY_LABEL.search(text)):
        raise InputError(
            "a label's field is empty here; name the label (a tab is @_TAB_@), or remove the extra tab",
            Location(start.file, (start.line or 1) + text.count("\n", 0, match.start())),
        )


def _are_states(texts: list[str]) -> bool:
    return "".join(texts).encode().isdigit() and max(map(len, texts)) <= 18


@dataclass(frozen=True, eq=False)
class Listing:
    """The lines of one automaton. States are given as positions, in the order of their numbers."""

    arcs: Rows
    finals: Rows
    numbers: Indices
    """The number that the file gives each state."""
    first: int
    """The state of the first line."""
    sources: Indices
    targets: Indices
    final_states: Indices

    @staticmethod
    def of(rows: Rows) -> "Listing":
        """A row of one or two fields is a final state, and a longer one is an arc."""
        if not len(rows):
            raise InputError("the file is empty, and so has no automaton", Location(rows.file, 1))
        is_arc = rows.widths > 2
        texts, places = rows.distinct(np.stack([rows.column(0), rows.column(is_arc * 1)], axis=1).ravel())
        if not _are_states(texts):
            place, text = next(pair for pair in enumerate(texts) if not _are_states([pair[1]]))
            advice = (
                "keep one automaton a file" if text == "--" else "a line is `from to label [label] [weight]`"
            )
            message = f"{quoted(text)} is not the number of a state; {advice}"
            raise InputError(message, rows.location(int(np.argmax(places == place)) // 2))
        numbers = distinct(written := np.array(list(map(int, texts)), np.int64))
        sources, targets = numbers.searchsorted(written)[places].reshape(-1, 2).T
        return Listing(
            rows[is_arc],
            rows[~is_arc],
            numbers,
            int(sources[0]),
            sources[is_arc],
            targets[is_arc],
            sources[~is_arc],
        )

    def state_zero(self) -> int:
        """The start of the dialects that always start there."""
        if self.numbers[0] != 0:
            message = (
                "there is no state 0, where this format starts; `rnnwa import att` starts on the first line"
            )
            raise InputError(message, Location(self.arcs.file, 1))
        return 0

    def automaton(
        self,
        start: int,
        alphabet: Alphabet,
        labels: Indices,
        weights: Callable[[Rows, Indices], Numbers],
        weight_fields: Indices,
        scale: Scale = "neglog",
    ) -> AutomatonSpec:
        """`weights` reads a column: the arcs' `weight_fields`, and the second field of each final line."""
        arcs = Arcs(self.sources, labels, self.targets, weights(self.arcs, weight_fields))
        zero = Decimal(0 if scale == "real" else "Infinity")
        # An arc of weight 0 matters only where it keeps a failure arc from being taken.
        kept = np.flatnonzero((arcs.weights.values != zero) | ((labels >= 0) & (FAILURE in labels)))
        # A state's last line counts. A weight of 0 means that the state is not final, so it may back off.
        states, lasts = np.unique(self.final_states[::-1], return_index=True)
        stopping = weights(self.finals, self.finals.column(1))[::-1][lasts]
        is_final = stopping.values != zero
        size = len(self.numbers)
        names = range(size) if self.numbers[-1] < size else list(map(str, self.numbers.tolist()))
        initial = StateWeights.of({start: int(scale == "real")})
        final = StateWeights(states[is_final], stopping[is_final])
        spec = AutomatonSpec(alphabet, names, initial, arcs[kept], final, scale)
        if fault := failure_fault(spec):
            raise InputError(fault[1], self.arcs.location(kept[fault[0]]))
        return spec
