"""An automaton over characters as one that also reads single bytes, for tokens that split a character.

A byte that is not part of a whole character within its token is the letter that `surrogateescape` decodes it
to. A state is a state of the automaton with a node of a UTF-8 decoder, in which unfinished characters that
the automaton cannot tell apart share a node. Bad UTF-8 reads as U+FFFD, as it is printed.
"""

import numpy as np

from rnnwa.indices import Indices, Mask

CODE_POINTS = 0x110000
_ESCAPES = slice(0xDC80, 0xDD00)
_BAD = -1
_FORMS = ((0xC0, 0x80, 0x800, 64), (0xE0, 0x800, 0x10000, 64**2), (0xF0, 0x10000, CODE_POINTS, 64**3))
"""For characters of 2, 3 and 4 bytes: the first lead byte, the code points, and how many share a lead."""


def decoder(columns: Indices, width: int) -> Indices:
    """(nodes, 128): what each byte from 0x80 gives. It is a column, `width` plus the next node, or `_BAD`."""
    rows: list[list[int]] = [[_BAD] * 128]
    nodes: dict[bytes, int] = {}

    def entry(block: Indices) -> int:
        if len(block) == 1 or block.max() == _BAD:
            return int(block[0])
        if (key := block.tobytes()) not in nodes:
            row = [entry(part) for part in block.reshape(64, -1)]
            nodes[key] = width + len(rows)
            rows.append(row + [_BAD] * 64)
        return nodes[key]

    for lead, first, end, size in _FORMS:
        valid = np.full(end + -end % size, _BAD)
        valid[first:end] = columns[first:end]
        valid[0xD800:0xE000] = _BAD
        for byte, block in enumerate(valid.reshape(-1, size), lead):
            rows[0][byte - 0x80] = entry(block)
    return np.array(rows)


def with_bytes(
    columns: Indices, table: Indices, accepting: Mask, nodes: Indices
) -> tuple[Indices, Indices, Mask]:
    """The result of `compile_regex` for all code points, with more states and 128 more columns."""
    (size, width), states = table.shape, np.arange(len(table))[:, None]
    replaced = table[:, columns[0xFFFD]]

    def read(entries: Indices, if_bad: Indices) -> Indices:
        onward = np.where(
            entries < width, table[:, entries.clip(0, width - 1)], (entries - width) * size + states
        )
        return np.where(entries == _BAD, if_bad, onward)

    root = np.hstack([table, read(nodes[0], replaced[:, None])])
    afresh = root[replaced]  # after an unfinished character, which is replaced
    inner = [np.hstack([afresh[:, :width], read(entries, afresh[:, width:])]) for entries in nodes[1:]]
    columns = columns.copy()
    columns[_ESCAPES] = width + np.arange(128)
    return (
        columns,
        np.vstack([root, *inner]),
        np.concatenate([accepting, *[accepting[replaced]] * len(inner)]),
    )
