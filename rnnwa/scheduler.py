"""The one scheduler: tasks that may never end take turns, by counted work and not by the clock.

It is stride scheduling (Waldspurger and Weihl): the task that has done the least work for its share goes
next. So the same input takes the same turns on every machine, however busy.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from rnnwa.budget import Budget

Result = TypeVar("Result")


@dataclass(eq=False)
class Task(Generic[Result]):
    """An iterator that counts its work on the budget, and yields a result or None whenever it can pause."""

    steps: Iterator[Result | None]
    share: float = 1
    work: float = 0
    """The work that it has done. A task that starts above 0 waits for the others to catch up."""


def take_turns(tasks: Iterable[Task[Result]], budget: Budget) -> Iterator[Result]:
    """The results of the tasks as they come. A task is also charged for the use of its result."""
    waiting = list(tasks)
    while waiting:
        task, before = min(waiting, key=lambda each: each.work / each.share), budget.work
        budget.check()
        try:
            result = next(task.steps)
        except StopIteration:
            waiting.remove(task)
            continue
        if result is not None:
            yield result
        task.work += budget.work - before
