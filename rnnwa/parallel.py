"""An ordered map over a stream of items, on several cores.

The workers are forked, so they share what the parent has loaded, and each keeps its caches from item to item.
An item is answered as soon as it has arrived, whether or not the next one has. A worker that outlasts
an item's time limit is killed and replaced. One job runs in this process, unless the budget is supervised.

Preconditions: items, results and errors can be pickled. The job need not be.
Cost: about 0.2 ms an item, and memory for one item a worker and `_WAITING_BYTES` of results.
"""

import os
import pickle
import select
import socket
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, TypeVar, cast

from rnnwa import limits
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.supervision import POLL_SECONDS, Item, Job, Result, Start, SupervisedBudget, Worker

Label = TypeVar("Label")

_WAITING_BYTES = 2**26
"""No item is begun while this much of later results waits for an earlier one."""


def ordered_map(
    job: Job[Item, Result],
    items: Iterable[tuple[Label, Item]],
    jobs: int | None,
    seconds: float,
    whole: Budget,
) -> Iterator[tuple[Label, Result | InputError]]:
    """Each item's label with its result, or with the error that its input caused.

    Each item gets `seconds`. Once `whole` is spent, the items that were begun are stopped, and the map ends.
    An error in reading the items is raised after the results of those before it.
    """
    jobs = worker_count(jobs)
    if jobs == 1 and not isinstance(whole, SupervisedBudget):
        for label, item in items:
            if not whole.spent:
                yield label, _outcome(job, item, partial(whole.lasting, seconds))
            if whole.spent:
                return
        return
    with ExitStack() as stack:
        yield from _Pool(job, _Reader(iter(items), stack), jobs, seconds, whole, stack).results()


def worker_count(jobs: int | None) -> int:
    """By default, the cores that this process may use."""
    if jobs is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    if not 1 <= jobs <= limits.JOBS:
        raise LimitError(f"--jobs must be from 1 to {limits.JOBS}")
    return jobs


def _outcome(job: Job[Item, Result], item: Item, start: Start) -> Result | InputError:
    try:
        return job(item, start)
    except InputError as error:
        return error


class _Reader(Generic[Item]):
    """A thread that reads one item ahead, so that waiting for input delays no result and no time limit."""

    def __init__(self, items: Iterator[Item], stack: ExitStack) -> None:
        self._arrived: SimpleQueue[Item | BaseException] = SimpleQueue()
        self._wanted: SimpleQueue[bool] = SimpleQueue()
        self._bell, self._ringer = socket.socketpair()
        stack.enter_context(self._bell)
        stack.callback(self._wanted.put, False)
        threading.Thread(target=self._read, args=(items, sys.stdin), daemon=True).start()

    def _read(self, items: Iterator[Item], _stdin: object) -> None:
        """Standard input is held, because Python aborts if it closes it at exit while a thread reads it."""
        with self._ringer, suppress(OSError):
            while True:
                try:
                    self._arrived.put(next(items))
                except BaseException as ending:
                    self._arrived.put(ending)
                self._ringer.send(b".", getattr(socket, "MSG_NOSIGNAL", 0))
                if not self._wanted.get():
                    return

    def fileno(self) -> int:
        """What `select` waits on until `take` has something to give."""
        return self._bell.fileno()

    def take(self) -> Item | BaseException:
        """The next item, or the exception with which they ended."""
        self._bell.recv(1)
        taken = self._arrived.get()
        self._wanted.put(not isinstance(taken, BaseException))
        return taken


class _Pool(Generic[Label, Item, Result]):
    def __init__(
        self,
        job: Job[Item, Result],
        reader: _Reader[tuple[Label, Item]],
        jobs: int,
        seconds: float,
        whole: Budget,
        stack: ExitStack,
    ) -> None:
        self._job, self._reader, self._jobs, self._stack = job, reader, jobs, stack
        self._seconds, self._whole = seconds, whole
        self._idle: list[Worker] = []
        self._busy: dict[Worker, int] = {}
        """The number of the item that each is working on."""
        self._labels: dict[int, Label] = {}
        self._outcomes: dict[int, bytes] = {}
        self._begun = self._waiting_bytes = 0
        self._ending: BaseException | None = None

    def results(self) -> Iterator[tuple[Label, Result | InputError]]:
        given = 0
        while given < self._begun or not (self._ending or self._whole.spent):
            self._step(0 if given in self._outcomes else POLL_SECONDS)
            if given in self._outcomes:
                self._waiting_bytes -= len(self._outcomes[given])
                yield self._labels.pop(given), _unpickled(self._outcomes.pop(given))
                given += 1
        if self._ending and not isinstance(self._ending, StopIteration):
            raise self._ending

    def _step(self, wait: float) -> None:
        """Attend to the workers, and give an item to one that is free."""
        sources: list[Any] = [*self._busy, *self._idle, *([self._reader] if self._has_room else [])]
        ready = select.select(sources, [], [], wait)[0]
        self._idle = [worker for worker in self._idle if worker not in ready]  # only its death wakes one
        for worker in list(self._busy):
            worker.attend(worker in ready)
            if worker.outcome is not None:
                self._store(self._busy.pop(worker), worker.outcome)
                self._idle += [worker] if worker.alive else []
        if self._reader in ready and self._has_room:
            taken = self._reader.take()
            if isinstance(taken, BaseException):
                self._ending = taken
            else:
                self._begin(*taken)

    @property
    def _has_room(self) -> bool:
        free = len(self._busy) < self._jobs and self._waiting_bytes < _WAITING_BYTES
        return free and not self._ending and not self._whole.spent

    def _store(self, number: int, outcome: bytes) -> None:
        self._outcomes[number] = outcome
        self._waiting_bytes += len(outcome)

    def _begin(self, label: Label, item: Item) -> None:
        number, self._begun = self._begun, self._begun + 1
        self._labels[number] = label
        if worker := self._idle.pop() if self._idle else self._new_worker():
            self._busy[worker] = number
            worker.submit(item)
        else:
            start = partial(self._whole.lasting, self._seconds)
            self._store(number, pickle.dumps(_outcome(self._job, item, start)))

    def _new_worker(self) -> Worker | None:
        limited = self._jobs == 1

        def job(item: Item, start: Start) -> Result | InputError:
            nonlocal limited
            if not limited:
                limited = _use_one_thread()
            return _outcome(self._job, item, start)

        return Worker.forked(job, self._whole, self._seconds, self._stack)


def _use_one_thread() -> bool:
    """The workers already fill the cores. The variables reach the libraries that are loaded later."""
    from threadpoolctl import threadpool_limits

    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)
    return True


def _unpickled(outcome: bytes) -> Result | InputError:
    """A worker's result. Its death counts as an error of that item, and any other exception is raised."""
    result = pickle.loads(outcome) if outcome else LimitError("the work was stopped before it had a result")
    if isinstance(result, MemoryError | ChildProcessError):
        return LimitError(str(result) if isinstance(result, ChildProcessError) else "out of memory")
    if isinstance(result, BaseException) and not isinstance(result, InputError):
        raise result
    return cast(Result, result)
