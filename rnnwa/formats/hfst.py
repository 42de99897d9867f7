"""Reading the text of HFST and foma. Tabs part the fields, state 0 starts, and only `@0@` is epsilon.

Flag diacritics are obeyed by intersection: a state of the result is a state of the file together with the
features' values there. Only the pairs that can be reached are built, up to `limits.FLAG_ARCS` arcs.
"""

import re
from dataclasses import replace

import numpy as np

from rnnwa import limits
from rnnwa.errors import LimitError, Location, quoted
from rnnwa.files import PathLike
from rnnwa.formats.fields import ABSENT, Rows, read_rows
from rnnwa.formats.labels import ESCAPES, FLAG, HFST_EPSILONS, WILDCARDS, Labels, Side, one_side
from rnnwa.formats.listing import Listing, refuse_empty_labels
from rnnwa.formats.text import typable_alphabet, weight_parser
from rnnwa.indices import Indices, offsets_of
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import EPSILON, Arcs, AutomatonSpec, StateWeights

_LABELS = re.compile(r"^[0-9]+\t[0-9]+\t[^\t\n]+(?:\t[^\t\n]+)?", re.MULTILINE)
_OBEYED = re.compile(r"@([PNU]\.[^.]+\..+|[RD]\..+|C\.[^.]+)@")

_Setting = tuple[bool, str]
"""A feature is this value (True), or anything but this value (False)."""
_Features = frozenset[tuple[str, _Setting]]


def read_hfst(path: PathLike, project: Side | None) -> AutomatonSpec:
    listing = Listing.of(read_rows(path, _mark_spaces))
    arcs, parse = listing.arcs, weight_parser("neglog")
    arcs.refuse(arcs.widths > 5, "an arc is `from to input output [weight]`, with tabs between the fields")
    labels = Labels.of(arcs, _kept_labels(arcs, project))
    alphabet, codes = labels.encode(labels.in_order(), HFST_EPSILONS)

    def weights(rows: Rows, column: Indices) -> Numbers:
        return Numbers(rows.numbers(column, parse))

    spec = listing.automaton(listing.state_zero(), alphabet, codes, weights, arcs.column(4))
    return _obeying_flags(spec, arcs.file) if any(map(FLAG.fullmatch, alphabet.symbols)) else spec


def _mark_spaces(text: str, start: Location) -> str:
    refuse_empty_labels(text, start)
    return _LABELS.sub(_escaped, text) if " " in text else text


def _escaped(arc: re.Match[str]) -> str:
    """Spaces belong to a label, unless they trail a line whose two labels they alone would make differ."""
    *_, before, last = arc[0].split("\t")
    ends_line = arc.string[arc.end()] == "\n"
    return (arc[0].rstrip(" ") if ends_line and last != before == last.rstrip(" ") else arc[0]).replace(
        " ", ESCAPES[" "]
    )


def _kept_labels(arcs: Rows, project: Side | None) -> Indices:
    """A flag diacritic that is paired with epsilon counts on both sides."""
    inputs, outputs = arcs.column(2), arcs.column(3)
    outputs = np.where(outputs == ABSENT, inputs, outputs)
    for side, other in ((inputs, outputs), (outputs, inputs)):
        flags = arcs.where(side, FLAG.fullmatch)
        arcs.refuse(
            flags & (side != other) & ~arcs.where(other, HFST_EPSILONS.__contains__),
            "this arc pairs a flag diacritic with another label; give the flag an arc of its own",
        )
        arcs[flags].refuse(
            ~arcs.where(side[flags], _OBEYED.fullmatch),
            "this flag diacritic is not @P.F.V@, @N.F.V@, @U.F.V@, @R.F.V@, @D.F.V@, @R.F@, @D.F@ or @C.F@",
        )
        other[flags] = side[flags]
    kept = one_side(arcs, inputs, outputs, project)
    for name in WILDCARDS:
        message = f"{quoted(name)} stands for any other symbol; write arcs for the symbols that you need"
        arcs.refuse(arcs.where(kept, name.__eq__), message)
    return kept


def _after_flag(features: _Features, operation: str, feature: str, value: str | None) -> _Features | None:
    """The features after a flag diacritic, or None if it blocks the path."""
    settings = dict(features)
    current = settings.pop(feature, None)
    if operation in "RD":
        holds = current is not None if value is None else current == (True, value)
        return features if holds == (operation == "R") else None
    if operation == "U" and current is not None and current[0] != (current[1] == value):
        return None
    if value is not None:
        settings[feature] = (operation != "N", value)
    return frozenset(settings.items())


def _obeying_flags(spec: AutomatonSpec, file: str) -> AutomatonSpec:
    """The automaton of the paths whose flag diacritics agree, with epsilon in their place."""
    flags = {
        label: flag.groups()
        for label, name in enumerate(spec.alphabet.symbols)
        if (flag := FLAG.fullmatch(name))
    }
    arcs = spec.arcs[np.argsort(spec.arcs.sources, kind="stable")]
    offsets = offsets_of(np.bincount(arcs.sources, minlength=len(spec.states))).tolist()
    labels, targets = arcs.labels.tolist(), arcs.targets.tolist()
    pairs: list[tuple[int, _Features]] = [(int(spec.initial.states[0]), frozenset())]
    numbers, found = {pairs[0]: 0}, []
    for source, (state, features) in enumerate(pairs):
        for arc in range(offsets[state], offsets[state + 1]):
            after = _after_flag(features, *flags[labels[arc]]) if labels[arc] in flags else features
            if after is not None:
                if (pair := (targets[arc], after)) not in numbers:
                    numbers[pair] = len(pairs)
                    pairs.append(pair)
                found += [source, arc, numbers[pair]]
        if len(found) > 3 * (len(arcs) + limits.FLAG_ARCS):
            message = f"obeying the flag diacritics adds more than the limit of {limits.FLAG_ARCS:,} arcs"
            raise LimitError(message, Location(file, 1))
    sources, copied, ends = np.array(found, np.int64).reshape(-1, 3).T
    is_symbol = ~np.isin(np.arange(len(spec.alphabet)), list(flags))
    codes = np.append(np.where(is_symbol, is_symbol.cumsum() - 1, EPSILON), EPSILON)
    stopping = dict(spec.final.rows())
    return replace(
        spec,
        alphabet=typable_alphabet(
            [name for label, name in enumerate(spec.alphabet.symbols) if label not in flags]
        ),
        states=range(len(pairs)),
        initial=StateWeights.of({0: 0}),
        arcs=Arcs(sources, codes[arcs.labels[copied]], ends, arcs.weights[copied]),
        final=StateWeights.of({new: stopping[old] for new, (old, _) in enumerate(pairs) if old in stopping}),
    )
