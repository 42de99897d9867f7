"""Time limits that hold inside library calls.

FLINT and LAPACK cannot be interrupted, and Python runs no signal handler until they return. So the work
runs in a forked child, which sends its progress, the results that it publishes and its final result down a
pipe. A child that outlasts its budget by `GRACE_SECONDS` is killed.

Preconditions: results and errors can be pickled. What the work changes in memory is lost, but what it
prints or writes is not. Only Linux can both fork safely and end a child with its parent; elsewhere the
work runs in this process, and stops when it next looks at its budget.
Cost: a few milliseconds, and pickling the results.
"""

import ctypes
import math
import os
import pickle
import select
import signal
import struct
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from enum import IntEnum, auto
from functools import partial
from typing import Any, BinaryIO, NoReturn, TypeAlias, TypeVar, cast

from rnnwa.budget import Budget
from rnnwa.signals import STOP_SIGNALS, on_stop_signals

Item = TypeVar("Item")
Result = TypeVar("Result")

Start: TypeAlias = Callable[[], Budget]
"""Starts an item's time limit and gives its budget. A job calls this once it has read its input."""
Job: TypeAlias = Callable[[Item, Start], Result]

GRACE_SECONDS = 1.2
"""The time that work has to stop by itself, once its budget is spent."""

POLL_SECONDS = 0.05
_HELD_UP_SECONDS = 0.5
"""A parent that has not attended to its child for this long was blocked, as on a full output pipe."""
_NEAR_CPU_LIMIT = 0.9
"""The system counts a process's time in ticks, so the time that it reports can fall short of its limit."""
_PR_SET_PDEATHSIG = 1
_HEADER = struct.Struct("BQ")
"""A message's kind, and the length of the pickle that follows."""


_forks_allowed = sys.platform == "linux"


class SupervisedBudget(Budget):
    """A budget whose limit holds inside library calls: a function that is given one forks for its work."""

    receiver: Callable[[Any], None]
    """What takes the values that the work gives to `relay`."""


def forbid_forks() -> None:
    """Keep all work in this process, because it holds something that a child cannot use, such as a GPU."""
    global _forks_allowed
    _forks_allowed = False


def supervise(work: Callable[[Budget], Result], budget: Budget, fallback: Result | BaseException) -> Result:
    """The result of `work`, or if it has to be killed, the last that it published, or else `fallback`.

    Only results of the type of `fallback` count as published. A fallback that is an exception is raised.
    """

    def job(_: None, start: Start) -> Result:
        return offering(fallback, work, start())

    with ExitStack() as stack:
        if (worker := Worker.forked(job, budget, math.inf, stack)) is None:
            return work(budget)
        budget.consulted = True  # from here on, Ctrl-C has the fallback to stop with
        worker.submit(None)
        while worker.outcome is None:
            worker.attend(bool(select.select([worker], [], [], POLL_SECONDS)[0]))
    outcome = pickle.loads(worker.outcome) if worker.outcome else fallback
    if isinstance(outcome, BaseException):
        raise outcome
    return cast(Result, outcome)


def offering(fallback: object, work: Callable[[Budget], Result], budget: Budget) -> Result:
    """Do the work here. If this is a worker and has to be killed, its parent is left with `fallback`."""
    if isinstance(budget, _ChildBudget):
        budget.fall_back_on(fallback)
    return work(budget)


def relay(budget: Budget, value: object) -> None:
    """Hand a value to the `receiver` of a supervised budget, in the process that made the budget."""
    if isinstance(budget, _ChildBudget):
        _send(budget.pipe, _Message.RELAYED, value)
    else:
        cast(SupervisedBudget, budget).receiver(value)


class _Message(IntEnum):
    RELAYED = auto()
    STARTED = auto()
    PROGRESS = auto()
    PUBLISHED = auto()
    FINISHING = auto()
    ENDED = auto()


class Worker:
    """The parent's end of a forked child, which does one job on one item after another."""

    def __init__(
        self, child: int, items: BinaryIO, messages: BinaryIO, budget: Budget, seconds: float
    ) -> None:
        self._child: int | None = child
        self._items, self._messages, self._budget, self._seconds = items, messages, budget, seconds
        self._reset()

    def _reset(self) -> None:
        self.outcome: bytes | None = None
        """The pickled result or error of the last item. It is empty if the child was killed with neither."""
        self._published, self._finishing = b"", False
        self._limit = self._deadline = self._attended = math.inf

    @staticmethod
    def forked(job: Job[Any, object], budget: Budget, seconds: float, stack: ExitStack) -> "Worker | None":
        """A worker that ends with `stack`, if one can be had. Each item gets `seconds` of `budget`."""
        if not _forks_allowed:
            return None
        _flush()  # or else both processes would print what is buffered
        parent, (items_out, items_in), (messages_out, messages_in) = os.getpid(), _pipe(), _pipe()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # until each process is ready for them
        try:
            with items_out, messages_in:
                if (child := os.fork()) == 0:
                    _Child(budget, seconds, messages_in).run(job, items_out, parent)
            worker = Worker(child, items_in, messages_out, budget, seconds)
            stack.callback(worker.end)
            return worker
        except OSError:  # the system has no process to spare
            items_in.close()
            messages_out.close()
            return None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    @property
    def alive(self) -> bool:
        return self._child is not None

    def fileno(self) -> int:
        """What `select` waits on for the child's next message."""
        return self._messages.fileno()

    def submit(self, item: object) -> None:
        self._reset()
        _send(self._items, _Message.STARTED, item)

    def attend(self, has_message: bool) -> None:
        """Take any waiting message, tell the child when its time is up, and kill it if it goes on."""
        if has_message:
            self._receive()
        if (now := time.monotonic()) > self._attended + _HELD_UP_SECONDS:
            self._deadline += now - self._attended  # the child may have had to wait too
        self._attended = now
        if self._child is None or self.outcome is not None:
            return
        if self._deadline == math.inf and (self._budget.spent or now > self._limit):
            self._deadline = now + GRACE_SECONDS
            os.kill(self._child, signal.SIGINT)
        elif now > self._deadline and not self._finishing:
            self.end()
            self.outcome = self._published

    def _receive(self) -> None:
        try:
            kind, content = _receive(self._messages)
        except EOFError:
            self.outcome = pickle.dumps(_cause_of_death(*self.end()))
            return
        match kind:
            case _Message.STARTED:
                self._limit, self._deadline = time.monotonic() + self._seconds, math.inf
            case _Message.RELAYED:
                relay(self._budget, pickle.loads(content))
            case _Message.PROGRESS:
                self._budget.report(pickle.loads(content))
            case _Message.PUBLISHED:
                self._published, self._finishing = content, False
            case _Message.FINISHING:
                self._finishing = True
            case _Message.ENDED:
                self.outcome = content

    def end(self) -> tuple[int, float]:
        """Kill the child if it still runs, and give its exit code and the processor seconds that it used."""
        child, self._child = self._child, None
        self._items.close()
        self._messages.close()
        with suppress(ProcessLookupError, ChildProcessError):
            if child is not None:  # where SIGCHLD is ignored, a child leaves no trace
                os.kill(child, signal.SIGKILL)
                _, status, usage = os.wait4(child, 0)
                return os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime
        return 1, 0


def _pipe() -> tuple[BinaryIO, BinaryIO]:
    source, sink = os.pipe()
    return open(source, "rb", buffering=0), open(sink, "wb", buffering=0)  # noqa: PTH123


def _send(pipe: BinaryIO, kind: _Message, value: object = None) -> None:
    content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    rest = memoryview(_HEADER.pack(kind, len(content)) + content)
    while rest:
        rest = rest[pipe.write(rest) :]


def _receive(pipe: BinaryIO) -> tuple[int, bytes]:
    kind, size = _HEADER.unpack(_read(pipe, _HEADER.size))
    return kind, _read(pipe, size)


def _read(pipe: BinaryIO, size: int) -> bytes:
    blocks = []
    while size:
        blocks.append(pipe.read(min(size, 2**16)))
        if not blocks[-1]:
            raise EOFError
        size -= len(blocks[-1])
    return b"".join(blocks)


def _cause_of_death(code: int, seconds: float) -> Exception:
    import resource  # only Unix has it

    if code == -signal.SIGPIPE:  # the child printed to a closed pipe, which would have ended this process
        signal.raise_signal(signal.SIGPIPE)
    if code == -signal.SIGKILL:  # the system sends this at the limit of `ulimit -t`, and to take memory back
        limit = resource.getrlimit(resource.RLIMIT_CPU)[1]
        if limit == resource.RLIM_INFINITY or seconds < _NEAR_CPU_LIMIT * limit:
            return MemoryError()
        return ChildProcessError(f"the system ended the computation at its limit of {limit:,} s of CPU time")
    cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    return ChildProcessError(f"the computation ended without a result ({cause})")


class _ChildBudget(Budget):
    """A worker's budget for one item, which passes on to the parent what the work tells it."""

    def __init__(self, seconds: float, watched: bool, pipe: BinaryIO) -> None:
        super().__init__(seconds, partial(_send, pipe, _Message.PROGRESS) if watched else None)
        self.pipe = pipe
        self._result_type: type | tuple[()] = ()

    def fall_back_on(self, fallback: object) -> None:
        """Name the outcome of work that is killed before it publishes a result of the same type."""
        self._result_type = type(fallback)
        self.publish(fallback)

    def publish(self, result: object) -> None:
        if isinstance(result, self._result_type):
            _send(self.pipe, _Message.PUBLISHED, result)

    def finish(self) -> None:
        _send(self.pipe, _Message.FINISHING)


class _Child:
    """The child's end of a `Worker`."""

    def __init__(self, whole: Budget, seconds: float, messages: BinaryIO) -> None:
        self._whole, self._seconds, self._messages = whole, seconds, messages
        self._budget = Budget()

    def run(self, job: Job[Any, object], items: BinaryIO, parent: int) -> NoReturn:
        try:
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() == parent:  # or else it died before the line above
                with on_stop_signals(lambda *_: self._budget.interrupt()):
                    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
                    while True:
                        self._answer(job, pickle.loads(_receive(items)[1]))
        finally:
            os._exit(1)  # the parent's stack and exit handlers are not the child's to run

    def _start(self) -> _ChildBudget:
        seconds = min(self._seconds, self._whole.remaining)
        self._budget = budget = _ChildBudget(seconds, self._whole.watched, self._messages)
        _send(self._messages, _Message.STARTED)
        return budget

    def _answer(self, job: Job[Any, object], item: object) -> None:
        try:
            try:
                result = job(item, self._start)
            finally:
                _flush()
            _send(self._messages, _Message.FINISHING)
            _send(self._messages, _Message.ENDED, result)
        except BaseException as error:
            error.add_note("In the child process:\n" + "".join(traceback.format_tb(error.__traceback__)))
            _send(self._messages, _Message.ENDED, error)


def _flush() -> None:
    sys.stdout.flush()
    with suppress(OSError):  # messages are lost with their terminal, but results are not
        sys.stderr.flush()
