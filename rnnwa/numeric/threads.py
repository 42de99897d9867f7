"""Array work on two threads.

BLAS spreads only the matrix products over the cores, and a recurrent network spends as long on its
activations. So two threads, each with half of the BLAS threads, take the parts of the work from one queue.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import numpy as np

Part = TypeVar("Part")
Result = TypeVar("Result")

_SHARED_BY_BLAS = 1 << 13
"""BLAS keeps the products of a matrix with fewer entries on one thread anyway."""
_LARGE_MATRIX, _LONG_PRODUCT = 1 << 20, 1 << 27
"""From this many entries, or this many multiplications, the threads of BLAS pay."""

_sharing = threading.Lock()
"""This is held while the threads of BLAS are limited, since there is one limit for the whole process."""


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def blas_threads() -> int:
    return int(min((library["num_threads"] for library in _blas().info()), default=1))


def keep_freed_memory() -> None:
    """Stop glibc from returning each batch's arrays to the system, which slows large batches by a third.

    Once a large block has been freed, its allocator holds on to twice that much spare memory.
    """
    np.empty(30 << 20, np.uint8)


def for_products(rows: int, entries: int) -> AbstractContextManager[Any]:
    """A context for the products of some rows with matrices of that many entries. Short ones get one thread.

    The threads of BLAS gain nothing on a short product, and on a busy machine they wait for each other
    through a whole time slice, which makes it tens of times slower.
    """
    short = _SHARED_BY_BLAS <= entries < _LARGE_MATRIX and rows * entries < _LONG_PRODUCT
    return _one_blas_thread() if short else nullcontext()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    if not _sharing.acquire(blocking=False):  # whoever holds the lock has set the limit
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _sharing.release()


def map_on_threads(
    work: Callable[[Part], Result], parts: Sequence[Part], stop: Callable[[], None] = lambda: None
) -> list[Result]:
    """The results in order. There is one thread if BLAS may use only one, or other work is being shared.

    `stop` is called at the end, so that after an error or Ctrl-C the other thread does not hold up the exit.
    """
    if len(parts) < 2 or (threads := blas_threads()) < 2 or not _sharing.acquire(blocking=False):
        return list(map(work, parts))
    from concurrent.futures import ThreadPoolExecutor

    keep_freed_memory()
    waiting, results = deque(enumerate(parts)), {}

    def take_parts() -> None:
        with np.errstate(all="ignore"):
            while True:
                try:
                    place, part = waiting.popleft()
                except IndexError:
                    return
                results[place] = work(part)

    try:
        with _blas().limit(limits=threads // 2), ThreadPoolExecutor(1) as pool:
            try:
                second = pool.submit(take_parts)
                take_parts()
                second.result()
            finally:
                waiting.clear()
                stop()
    finally:
        _sharing.release()
    return [results[place] for place in range(len(parts))]
