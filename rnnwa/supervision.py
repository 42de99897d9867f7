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
from contextlib import suppress
from enum import IntEnum, auto
from typing import BinaryIO, NoReturn, TypeVar, cast

from rnnwa.budget import Budget
from rnnwa.signals import STOP_SIGNALS, on_stop_signals

Result = TypeVar("Result")

GRACE_SECONDS = 1.2
"""The time that work has to stop by itself, once its budget is spent."""

_POLL_SECONDS = 0.05
_PR_SET_PDEATHSIG = 1
_HEADER = struct.Struct("BQ")
"""A message's kind, and the length of the pickle that follows."""


class SupervisedBudget(Budget):
    """A budget whose limit holds inside library calls: a function that is given one forks for its work."""


class _Message(IntEnum):
    PROGRESS = auto()
    PUBLISHED = auto()
    FINISHING = auto()
    ENDED = auto()


def supervise(work: Callable[[Budget], Result], budget: Budget, fallback: Result | BaseException) -> Result:
    """The result of `work`, or if it has to be killed, the last that it published, or else `fallback`.

    Only results of the type of `fallback` count as published. A fallback that is an exception is raised.
    """
    if sys.platform != "linux":
        return work(budget)
    _flush()  # or else both processes would print what is buffered
    parent, (source, sink) = os.getpid(), os.pipe()
    with open(source, "rb", buffering=0) as messages, open(sink, "wb") as pipe:  # noqa: PTH123
        child_budget = _ChildBudget(budget, pipe, type(fallback))
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # until each process is ready for them
        try:
            child = os.fork()
        except OSError:  # the system has no process to spare
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            return work(budget)
        if child == 0:
            _run_child(work, child_budget, parent)
        try:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            pipe.close()
            outcome = _listen(messages, child, budget, fallback)
        finally:
            code = _end(child)
    if isinstance(outcome, _ChildDiedError):
        _report_death(code)
    if isinstance(outcome, BaseException):
        raise outcome
    return cast(Result, outcome)


class _ChildDiedError(Exception):
    """The pipe was closed before the work's last message."""


def _listen(messages: BinaryIO, child: int, budget: Budget, fallback: object) -> object:
    """The result or the error with which the work ends. The child is told when the budget is spent."""
    published, deadline, finishing = None, math.inf, False
    while finishing or time.monotonic() < deadline:
        if budget.spent and deadline == math.inf:
            deadline = time.monotonic() + GRACE_SECONDS
            os.kill(child, signal.SIGINT)
        if not select.select([messages], [], [], _POLL_SECONDS)[0]:
            continue
        try:
            kind, size = _HEADER.unpack(_read(messages, _HEADER.size))
            content = _read(messages, size)
        except _ChildDiedError as death:
            return death
        match kind:
            case _Message.PROGRESS:
                budget.report(pickle.loads(content))
            case _Message.PUBLISHED:
                published, finishing = content, False
            case _Message.FINISHING:
                finishing = True
            case _Message.ENDED:
                return pickle.loads(content)
    return fallback if published is None else pickle.loads(published)


def _read(messages: BinaryIO, size: int) -> bytearray:
    content = bytearray()
    while len(content) < size:
        if not (block := messages.read(min(size - len(content), 2**16))):
            raise _ChildDiedError
        content += block
    return content


def _end(child: int) -> int:
    """Kill the child if it still runs, and give its exit code."""
    with suppress(ProcessLookupError, ChildProcessError):  # where SIGCHLD is ignored, a child leaves no trace
        os.kill(child, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return 1


def _report_death(code: int) -> NoReturn:
    if code == -signal.SIGPIPE:  # the child printed to a closed pipe, which would have ended this process
        signal.raise_signal(signal.SIGPIPE)
    if code == -signal.SIGKILL:  # this is how the system takes memory back
        raise MemoryError
    cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    raise ChildProcessError(f"the computation ended without a result ({cause})")


class _ChildBudget(Budget):
    """The child's copy of a budget, which passes on to the parent what the work tells it."""

    def __init__(self, budget: Budget, pipe: BinaryIO, result_type: type) -> None:
        super().__init__(budget.remaining, self._send_progress if budget.watched else None)
        self._pipe, self._result_type = pipe, result_type

    def send(self, kind: _Message, value: object = None) -> None:
        content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        self._pipe.write(_HEADER.pack(kind, len(content)) + content)
        self._pipe.flush()

    def _send_progress(self, progress: str) -> None:
        self.send(_Message.PROGRESS, progress)

    def publish(self, result: object) -> None:
        if isinstance(result, self._result_type):
            self.send(_Message.PUBLISHED, result)

    def finish(self) -> None:
        self.send(_Message.FINISHING)


def _run_child(work: Callable[[Budget], object], budget: _ChildBudget, parent: int) -> NoReturn:
    try:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() == parent:  # or else it died before the line above
            with on_stop_signals(lambda *_: budget.interrupt()):
                signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
                _work_and_send(work, budget)
    finally:
        os._exit(1)  # the parent's stack and exit handlers are not the child's to run


def _work_and_send(work: Callable[[Budget], object], budget: _ChildBudget) -> None:
    try:
        try:
            result = work(budget)
        finally:
            _flush()
        budget.finish()
        budget.send(_Message.ENDED, result)
    except BaseException as error:
        error.add_note("In the child process:\n" + "".join(traceback.format_tb(error.__traceback__)))
        budget.send(_Message.ENDED, error)


def _flush() -> None:
    sys.stdout.flush()
    with suppress(OSError):  # messages are lost with their terminal, but results are not
        sys.stderr.flush()
