"""From a table to a network's examples: which columns are inputs or targets, and numbers or words."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rnnwa import limits
from rnnwa.errors import InputError, LimitError, Location, quoted, suggestion
from rnnwa.formats.numerals import read_number
from rnnwa.formats.tables import Table
from rnnwa.indices import Mask
from rnnwa.numeric.numbers import Floats
from rnnwa.spec.feedforward import Columns, numbered
from rnnwa.training.descent import require_choice

# Choosing the columns

TASKS = ("classes", "numbers")
FEW_INTEGERS = 50


def choose_columns(
    table: Table, targets: Sequence[str], ignored: Sequence[str], task: str | None
) -> tuple[Columns, list[str]]:
    """The columns' parts, and notes on likely typing errors. The default target is the last."""
    require_choice("task", task, TASKS)
    inputs, chosen = _inputs_and_targets(table, targets, ignored)
    if task == "classes" and len(chosen) > 1:
        raise InputError("--task classes takes one target column")
    worded, target = [column for column in inputs if not table.holds_numbers(column)], chosen[0]
    texts = zip([*worded, target], table.read([], [*worded, target]).words, strict=True)
    counts = {column: _count_labels(words, table.decimal) for column, words in texts}
    if task is None and len(chosen) == 1 and _are_classes(table, target, counts[target]):
        task = "classes"
    used = {*inputs, *chosen}
    columns = Columns(
        table.names,
        targets=tuple(table.names[column] for column in chosen),
        ignored=tuple(name for column, name in enumerate(table.names) if column not in used),
        categories={table.names[column]: _categories(table, column, counts[column]) for column in worded},
        classes=_classes(table, target, counts[target]) if task == "classes" else (),
    )
    return columns, [
        note for column in counts for note in _near_duplicates(table.names[column], counts[column])
    ]


def _inputs_and_targets(
    table: Table, targets: Sequence[str], ignored: Sequence[str]
) -> tuple[list[int], list[int]]:
    skipped = {_find(table, name) for name in ignored} | ({0} if table.has_row_labels else set())
    usable = [column for column in range(len(table.names)) if column not in skipped]
    chosen = list(dict.fromkeys(_find(table, name) for name in targets)) or usable[-1:]
    inputs = [column for column in usable if column not in chosen]
    if not inputs:
        message = "no column is left as an input; separate the cells by commas, tabs or semicolons"
        raise InputError(message, table.location)
    return inputs, chosen


def _find(table: Table, name: str) -> int:
    column = table.find(name)
    if column is not None:
        return column
    if name.isdecimal() and len(name) < 10 and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    advice = suggestion(name, table.names) if table.header else f"give a number from 1 to {len(table.names)}"
    raise InputError(f"there is no column {quoted(name)}; {advice}", table.location)


def _count_labels(texts: list[str], decimal: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text, count in Counter(texts).items():
        counts[label(text, decimal)] += count
    return counts


def _are_classes(table: Table, column: int, counts: Counter[str]) -> bool:
    """Words are classes, and so are integers that are few and repeat."""
    few = len(counts) <= min(FEW_INTEGERS, max(2, 2 * counts.total() // 3))
    return not table.holds_numbers(column) or (few and len(counts) > 1 and all(map(is_integer, counts)))


def _classes(table: Table, column: int, counts: Counter[str]) -> tuple[str, ...]:
    where, name = Location(table.source, table.sample[0].line), quoted(table.names[column])
    if len(counts) == 1:
        raise InputError(f"the target {name} is the same in every row; choose another with --target", where)
    if len(counts) > limits.COLUMN_WORDS:
        raise LimitError(
            f"the target {name} has more than {limits.COLUMN_WORDS} classes; choose another with --target",
            where,
        )
    return tuple(sorted(counts, key=float if all(map(is_integer, counts)) else str))


def _categories(table: Table, column: int, counts: Counter[str]) -> tuple[str, ...]:
    """Words that hardly repeat are names or dates, or numbers with a unit, and teach nothing."""
    name, example = table.names[column], next(iter(counts))
    numeric_look = all(not word[0].isalpha() and any(map(str.isdecimal, word)) for word in counts)
    if len(counts) > min(limits.COLUMN_WORDS, max(3, counts.total() // (10 if numeric_look else 2))):
        raise InputError(
            f"column {quoted(name)} holds text such as {quoted(example)}, which is not a number and has too "
            "many values to be a category; write plain numbers, "
            f"or leave the column out with --ignore {quoted(name)}",
            Location(table.source, table.sample[0].line),
        )
    return tuple(sorted(counts))


def _near_duplicates(name: str, counts: Counter[str]) -> list[str]:
    commonest: dict[str, str] = {}
    notes = []
    for word, _ in counts.most_common():
        similar = commonest.setdefault(unicodedata.normalize("NFKC", word).casefold().rstrip("."), word)
        if similar != word and len(word) > 1:
            notes.append(
                f"Column {quoted(name)} has both {quoted(similar)} and {quoted(word)}, which differ."
            )
    return notes[:3]


# Reading the examples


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
        if list(names) == numeric:
            return cells.numbers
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
