"""From the columns of a table to a network's features and targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rnnwa.errors import InputError, Location, quoted, suggestion
from rnnwa.formats.numerals import read_number
from rnnwa.formats.tables import Table
from rnnwa.indices import Mask
from rnnwa.numeric.numbers import Floats
from rnnwa.spec.feedforward import Columns, numbered


@dataclass(frozen=True)
class Examples:
    features: Floats
    """(rows, features), not scaled."""
    targets: Floats
    """(rows, targets); for classes, one-hot (rows, classes). It has no columns if they were not wanted."""
    source: str
    lines: Sequence[int]

    def refuse(self, faulty: Mask, message: str) -> None:
        """Raise an error at the first row, if any, that has a fault in some column."""
        for row in np.flatnonzero(faulty.any(axis=1)).tolist():
            raise InputError(message, Location(self.source, self.lines[row]))


def read_examples(table: Table, columns: Columns, with_targets: bool = True) -> Examples:
    """The table's rows, as the network that has these `columns` reads them."""
    targets = columns.targets if with_targets else ()
    position = _positions(table, columns, columns.inputs + targets)
    words = dict(columns.categories) | ({targets[0]: columns.classes} if targets and columns.classes else {})
    numeric = [name for name in position if name not in words]
    cells = table.read([position[name] for name in numeric], [position[name] for name in words])
    blocks = {name: cells.numbers[:, number : number + 1] for number, name in enumerate(numeric)}
    for (name, known), texts in zip(words.items(), cells.words, strict=True):
        blocks[name] = _one_hot(table, name, known, texts, cells.lines)

    def side_by_side(names: Sequence[str]) -> Floats:
        return np.hstack([np.empty((len(cells.lines), 0)), *(blocks[name] for name in names)])

    return Examples(side_by_side(columns.inputs), side_by_side(targets), table.source, cells.lines)


def _positions(table: Table, columns: Columns, wanted: Sequence[str]) -> dict[str, int]:
    """Where each wanted column is: by name if the table and the network both have names, else by place."""
    where = table.location
    if table.header and columns.names != numbered(len(columns.names)):
        found = {name: table.find(name) for name in wanted}
        for name in (name for name in wanted if found[name] is None):
            raise InputError(f"there is no column {quoted(name)}; {suggestion(name, table.names)}", where)
        return {name: column for name, column in found.items() if column is not None}
    without_targets = tuple(name for name in columns.names if name not in columns.targets)
    without_ignored = tuple(name for name in columns.names if name not in columns.ignored)
    layouts = [columns.names, without_targets, without_ignored, columns.inputs]
    for layout in layouts:
        if len(layout) == len(table.names) and set(wanted) <= set(layout):
            position = {name: column for column, name in enumerate(layout)}
            return {name: position[name] for name in wanted}
    raise InputError(
        f"the table has {len(table.names)} column(s), but the network reads {len(columns.inputs)} input(s), "
        f"and {len(columns.targets)} target(s) if it is to be scored or trained",
        where,
    )


def _one_hot(table: Table, name: str, known: Sequence[str], texts: list[str], lines: list[int]) -> Floats:
    index = {label(word, "."): number for number, word in enumerate(known)}
    numbers = {text: index.get(label(text, table.decimal)) for text in dict.fromkeys(texts)}
    for text in (text for text, number in numbers.items() if number is None):
        message = f"column {quoted(name)} holds {quoted(text)}, which the network has never seen"
        raise InputError(
            f"{message}; {suggestion(text, known)}", Location(table.source, lines[texts.index(text)])
        )
    one_hot = np.zeros((len(texts), len(known)))
    one_hot[np.arange(len(texts)), np.array([numbers[text] for text in texts])] = 1
    return one_hot


def label(text: str, decimal: str) -> str:
    """The name of a class or category. 1, 01 and 1.0 are the same."""
    number = read_number(text, decimal)
    return text if number is None else f"{number + 0.0:.15g}"


def is_integer(label: str) -> bool:
    return label.removeprefix("-").isdecimal()
