"""Array work on two threads.

BLAS spreads only the matrix products over the cores, and a recurrent network spends as long on its
activations. So two threads each take a part of the work, with half of the BLAS threads.
"""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

Part = TypeVar("Part")
Result = TypeVar("Result")

_sharing = threading.Lock()
"""This is held while work is shared, since the limit on BLAS threads is one for the whole process."""


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def blas_threads() -> int:
    return int(min((library["num_threads"] for library in _blas().info()), default=1))


def map_on_threads(
    work: Callable[[Part], Result], parts: Sequence[Part], stop: Callable[[], None] = lambda: None
) -> list[Result]:
    """The results in order. There is one thread if BLAS may use only one, or other work is being shared.

    `stop` is called at the end, so that after an error or Ctrl-C the other thread does not hold up the exit.
    """
    if (threads := blas_threads()) < 2 or not _sharing.acquire(blocking=False):
        return list(map(work, parts))
    from concurrent.futures import ThreadPoolExecutor

    def in_turn(chosen: Sequence[Part]) -> list[Result]:
        with np.errstate(all="ignore"):
            return list(map(work, chosen))

    try:
        with _blas().limit(limits=threads // 2), ThreadPoolExecutor(1) as pool:
            try:
                second = pool.submit(in_turn, parts[len(parts) // 2 :])
                return in_turn(parts[: len(parts) // 2]) + second.result()
            finally:
                stop()
    finally:
        _sharing.release()
