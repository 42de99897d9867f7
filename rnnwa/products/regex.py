# mypy: disable-error-code="no-untyped-call"
"""A regular expression as a deterministic automaton over some characters.

Result: the automaton accepts just the texts that `re.fullmatch` does.
Method: Python's `re` parses the expression and says which characters each class holds, so escapes, flags and
Unicode mean what they do in Python. interegular builds the automaton. It lacks anchors and most lookarounds,
so each of those is first compiled as a marker letter, which is then erased wherever its condition holds
(Hulden, 2009, "Regular expressions and predicate logic in finite-state language processing").
Cost: the states can be exponential in the expression's length, so their number and time are limited.
"""

import re
import time
import warnings
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from interegular.fsm import FSM, Alphabet, OblivionError, crawl, epsilon

from rnnwa import limits
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError, checking_options, quoted
from rnnwa.indices import Indices, Mask
from rnnwa.products.minimal import DEAD, minimal

_parser, _compiler = import_module("re._parser"), import_module("re._compiler")

_FEW_STATES = 24
"""An automaton with no more states is not worth reducing."""

_HERE = 0
"""The letter that points at one place in a text. Markers are the numbers after it."""

_BOUNDARY = r"(?<=\w)(?!\w)|(?<!\w)(?=\w)"
_ANCHORS = {
    "AT_BEGINNING_STRING": r"(?<![\s\S])",
    "AT_END_STRING": r"(?![\s\S])",
    "AT_BEGINNING": r"(?<![\s\S])",
    "AT_END": r"(?![^\n]|\n[\s\S])",
    "AT_BOUNDARY": _BOUNDARY,
    # Before Python 3.14, `\B` does not match the empty text.
    "AT_NON_BOUNDARY": f"(?!{_BOUNDARY})" + ("" if re.match(r"\B", "") else r"(?:(?<=[\s\S])|(?=[\s\S]))"),
}
_LINE_ANCHORS = _ANCHORS | {"AT_BEGINNING": r"(?<![^\n])", "AT_END": r"(?![^\n])"}


def compile_regex(regex: str, characters: str, budget: Budget) -> tuple[Indices, Indices, Mask]:
    """The column of each character, a (states, columns) table of targets, and the accepting states.

    State 0 starts, and the last state is dead.
    """
    try:
        tree, classes = _parsed(regex, budget)
        members, kinds = _alike(characters, classes, budget)
        builder = _Builder(members, budget)
        machine = builder.unmarked(builder.sequence(tree, tree.state.flags))
    except RecursionError:
        raise LimitError("the groups of --match are nested too deeply") from None
    (table, accepting), known = _table_of(machine), dict(machine.alphabet)
    table = np.pad(table, (0, 1), constant_values=DEAD) % (len(table) + 1)
    columns = np.array([known.get(letter, table.shape[1] - 1) for letter in members], np.int64)
    return columns[kinds], table, np.append(accepting, False)


@checking_options()
def _parsed(regex: str, budget: Budget) -> tuple[Any, list[re.Pattern[str]]]:
    """The expression's tree, and for each of its classes of characters the expression for a run of them."""
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            tree = _parser.parse(regex)
        _compiler.compile(tree)  # it finds the faults that the parser does not
        classes = _Builder("", budget)  # with no characters, it only collects the classes
        classes.sequence(tree, tree.state.flags)
    except InputError:  # it is a ValueError too
        raise
    except (re.error, OverflowError, ValueError) as error:
        raise InputError(f"--match {quoted(regex)} is not a regular expression: {error}") from None
    return tree, classes.runs


def _table_of(machine: FSM) -> tuple[Indices, Mask]:
    table = np.full((len(machine.states), len(machine.alphabet.by_transition)), DEAD)
    for state, arcs in machine.map.items():
        table[state, list(arcs)] = list(arcs.values())
    return table, np.isin(np.arange(len(table)), list(machine.finals))


def _reduced(machine: FSM) -> FSM:
    """The minimal automaton in which the start stays apart. interegular's own way can be exponential."""
    table, accepting = _table_of(machine)
    table, kept = minimal(table, accepting + 2 * (np.arange(len(table)) == 0))
    arcs: Any = {
        state: {key: target for key, target in enumerate(row) if target != DEAD}
        for state, row in enumerate(table.tolist())
    }
    return FSM(machine.alphabet, range(len(kept)), 0, set(np.flatnonzero(accepting[kept]).tolist()), arcs)


def _alike(characters: str, classes: Iterable[re.Pattern[str]], budget: Budget) -> tuple[str, Indices]:
    """One character of each kind that no class splits, and the kind of every character."""
    kinds, count = np.zeros(len(characters), np.int64), 1
    for runs in classes:
        budget.check()
        inside = np.concatenate([kinds[:0], *(np.arange(*run.span()) for run in runs.finditer(characters))])
        old, places = np.unique(kinds[inside], return_inverse=True)
        kinds[inside], count = count + places, count + len(old)
    _, firsts, kinds = np.unique(kinds, return_index=True, return_inverse=True)
    return "".join(characters[first] for first in firsts.tolist()), kinds


class _WatchedArcs(dict[Any, Any]):
    """Arcs that call `watch` as they are read, since interegular has no other way to be stopped."""

    watch: Callable[[], None]

    def __contains__(self, state: object) -> bool:
        self.watch()
        return super().__contains__(state)


class _Condition(NamedTuple):
    """What a marker stands for."""

    places: FSM
    """The texts with `_HERE` at a place where the lookaround matches."""
    wanted: bool
    settled: dict[Any, bool]
    """Whether the condition holds, for the states from which no more text can change that."""


class _Builder:
    """No arc enters the start state of an automaton that is built here, which interegular's repeats need."""

    def __init__(self, characters: str, budget: Budget) -> None:
        self._characters, self._budget = characters, budget
        self._steps, self._deadline = 0, time.process_time() + limits.PATTERN_SECONDS
        self._conditions: dict[int, _Condition] = {}
        self._markers: dict[tuple[str, int], int] = {}
        self._classes: dict[tuple[Any, str, int], FSM] = {}
        self.runs: list[re.Pattern[str]] = []
        """For each class of characters that has been met, the expression for a run of them."""

    def sequence(self, nodes: Iterable[Any], flags: int) -> FSM:
        return self._joined([self._node(operator, value, flags) for operator, value in nodes])

    def _node(self, operator: Any, value: Any, flags: int) -> FSM:
        match operator.name:
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
                if (name := (operator, repr(value), flags)) not in self._classes:
                    self._classes[name] = self._class((operator, value), flags)
                return self._classes[name]
            case "SUBPATTERN":
                _, added, removed, nodes = value
                return self.sequence(nodes, _compiler._combine_flags(flags, added, removed))
            case "BRANCH":
                return self._either([self.sequence(nodes, flags) for nodes in value[1]])
            case "MAX_REPEAT" | "MIN_REPEAT":
                return self._repeated(self.sequence(value[2], flags), *value[:2])
            case "AT":
                anchors = _LINE_ANCHORS if flags & re.MULTILINE else _ANCHORS
                return self.sequence(_parser.parse(anchors[value.name]), flags & ~re.IGNORECASE)
            case "ASSERT" | "ASSERT_NOT":
                return self._letter([self._marker(value[0], value[1], operator.name == "ASSERT", flags)])
            case "FAILURE":
                return self._letter([])
            case "GROUPREF" | "GROUPREF_EXISTS":
                raise InputError("--match takes no backreference, since that is not regular")
        raise InputError(
            "--match takes no atomic group or possessive repeat, which depend on the order of backtracking; "
            "write it with plain regular operators"
        )

    def _class(self, node: Any, flags: int) -> FSM:
        state = _parser.State()
        run = _parser.MAX_REPEAT, (1, _parser.MAXREPEAT, _parser.SubPattern(state, [node]))
        self.runs.append(_compiler.compile(_parser.SubPattern(state, [run]), flags))
        return self._letter("".join(self.runs[-1].findall(self._characters)))

    def _letter(self, letters: Iterable[str | int]) -> FSM:
        alphabet = Alphabet.from_groups(letters)
        return self._checked(FSM(alphabet, {0, 1}, 0, {1}, {0: dict.fromkeys(alphabet.by_transition, 1)}))

    def _joined(self, parts: list[FSM]) -> FSM:
        return parts[0] if len(parts) == 1 else self._checked(FSM.concatenate(*parts))

    def _either(self, parts: list[FSM]) -> FSM:
        """A union costs its states times its operands, so it is taken by halves."""
        if len(parts) == 1:
            return parts[0]
        return self._checked(self._either(parts[::2]) | self._either(parts[1::2]))

    def _repeated(self, unit: FSM, least: int, most: int) -> FSM:
        if most == _parser.MAXREPEAT:
            more = unit.star()
        else:
            more = self._either([unit, epsilon(unit.alphabet)]).times(most - least)
        parts = [unit.times(least), more] if least else [more]
        return self._joined(list(map(self._checked, parts)))

    def _marker(self, direction: int, nodes: Any, wanted: bool, flags: int) -> int:
        name = repr((direction, nodes, wanted)), flags
        if name not in self._markers:
            anything = self._checked(self._letter(self._characters).star())
            middle = [self._letter([_HERE]), self.sequence(nodes, flags)][::direction]
            places = self._checked(self.unmarked(self._joined([anything, *middle, anything])), reduce=True)
            sure = [state for state in places.finals if _absorbs(places, state, self._characters)]
            settled = dict.fromkeys([None], not wanted) | dict.fromkeys(sure, wanted)
            self._markers[name] = len(self._markers) + 1
            self._conditions[self._markers[name]] = _Condition(places, wanted, settled)
        return self._markers[name]

    def unmarked(self, machine: FSM) -> FSM:
        """The texts that can be given markers whose conditions all hold.

        Each condition reads the text from its start. A thread is a state of the machine, with the state of a
        copy of the condition for each marker that it has passed. That copy has read `_HERE` at the marker.
        """
        conditions = {mark: self._conditions[mark] for mark in machine.alphabet if mark in self._conditions}
        if not conditions:
            return machine
        shared, _ = Alphabet.union(machine.alphabet, *(each.places.alphabet for each in conditions.values()))
        letters = [[one for one in group if one not in conditions] for group in shared.by_transition.values()]
        letters = [group for group in letters if group]

        def advanced(copies: Iterable[tuple[int, Any]], letter: str | int) -> Any:
            if letter == _HERE:  # it belongs to an enclosing lookaround
                return copies
            return frozenset((mark, _follow(conditions[mark].places, at, letter)) for mark, at in copies)

        def closed(copies: Any, waiting: list[Any]) -> Any:
            threads = set()
            while waiting:
                self._watch()
                state, passed = waiting.pop()
                known = {(mark, at): conditions[mark].settled.get(at) for mark, at in passed}
                thread = state, frozenset(copy for copy, holds in known.items() if holds is None)
                if state is not None and False not in known.values() and thread not in threads:
                    threads.add(thread)
                    waiting += [
                        (target, thread[1] | {(mark, _follow(conditions[mark].places, at, _HERE))})
                        for mark, at in copies
                        if (target := _follow(machine, state, mark)) is not None
                    ]
            return copies, frozenset(threads)

        def follow(current: Any, group: int) -> Any:
            letter = letters[group][0]
            threads = [(_follow(machine, at, letter), advanced(passed, letter)) for at, passed in current[1]]
            if not (found := closed(advanced(current[0], letter), threads))[1]:
                raise OblivionError
            return found

        def final(current: Any) -> bool:
            return any(
                all((at in conditions[mark].places.finals) == conditions[mark].wanted for mark, at in passed)
                for state, passed in current[1]
                if state in machine.finals
            )

        start = closed(frozenset((mark, 0) for mark in conditions), [(0, frozenset())])
        return self._checked(crawl(Alphabet.from_groups(*letters), start, final, follow))

    def _checked(self, machine: FSM, reduce: bool = False) -> FSM:
        machine = _reduced(machine) if reduce or len(machine.states) > _FEW_STATES else machine
        if len(machine.states) > limits.PATTERN_STATES:
            raise _too_large(f"{limits.PATTERN_STATES:,} states")
        arcs = _WatchedArcs(machine.map)
        arcs.watch = self._watch
        return FSM(machine.alphabet, machine.states, 0, machine.finals, arcs, __no_validation__=True)

    def _watch(self) -> None:
        self._steps += 1
        if self._steps % 256 == 0:
            self._budget.check()
            if time.process_time() > self._deadline:
                raise _too_large(f"{limits.PATTERN_SECONDS} seconds of work")


def _follow(machine: FSM, state: Any, letter: str | int) -> int | None:
    target: int | None = machine.map.get(state, {}).get(machine.alphabet[letter])
    return target


def _absorbs(machine: FSM, state: int, characters: str) -> bool:
    return all(_follow(machine, state, letter) == state for letter in characters)


def _too_large(limit: str) -> LimitError:
    return LimitError(
        f"the automaton of --match is past the limit of {limit}; use smaller counts, or --among for a list"
    )
